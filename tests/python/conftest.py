import shutil
from pathlib import Path

import pytest

from kavach import load


@pytest.fixture(scope="session")
def shop_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "src").mkdir()
    (folder / "kavach.toml").write_text('[package]\nname = "shop"\n')
    shutil.copy(Path(__file__).with_name("shop.kav"), folder / "src" / "main.kav")
    return folder


@pytest.fixture
def shop(shop_folder):
    """shop.kav as a loaded project, whose agents have no past."""
    shutil.rmtree(shop_folder / "agents", ignore_errors=True)
    with load(shop_folder) as module:
        yield module


@pytest.fixture
def loaded(tmp_path):
    """Loads source text, in a project."""
    modules = []

    def load_text(source):
        (tmp_path / "kavach.toml").write_text('[package]\nname = "test"\n')
        (tmp_path / "main.kav").write_text(source)
        modules.append(load(tmp_path / "main.kav"))
        return modules[-1]

    yield load_text
    for module in modules:
        module.close()


@pytest.fixture(autouse=True)
def own_providers(monkeypatch):
    monkeypatch.setattr("kavach.ai.transport.custom._registered", {})
