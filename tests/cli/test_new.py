"""`kavach new`."""

import re
import tomllib

import pytest

from kavach.cli.new import FILES
from tests.command import ROOT


def test_a_new_project_works_with_no_key(kavach):
    assert kavach("new", "shop").code == 0
    assert kavach("check", cwd="shop") == (0, "", "")
    code, out, err = kavach("test", cwd="shop")
    assert (code, err) == (0, "") and "1 passed, 0 failed" in out
    code, out, _ = kavach("run", "--dry-run", cwd="shop")
    assert code == 0 and out.startswith("Ticket(")
    assert {".env", "/agents/"} <= set((kavach.folder / "shop/.gitignore").read_text().split("\n"))


@pytest.mark.parametrize("name", ['a "b" \\ $c', "दुकान", "deep/er/"])
def test_the_name_stays_text(kavach, name):
    assert kavach("new", name).code == 0
    manifest = tomllib.loads((kavach.folder / name / "kavach.toml").read_text(encoding="utf-8"))
    assert manifest["package"]["name"] == (kavach.folder / name).name


@pytest.mark.parametrize("name", ["shop", "shop/.gitignore", "shop/.gitignore/below", ".", "", "a\nb"])
def test_nothing_is_overwritten(kavach, name):
    kavach.write({"shop/.gitignore": "mine"})
    before = sorted(kavach.folder.rglob("*"))
    code, out, err = kavach("new", name)
    assert (code, out) == (1, "") and err.startswith("error: ")
    assert sorted(kavach.folder.rglob("*")) == before
    assert (kavach.folder / "shop/.gitignore").read_text() == "mine"


def test_a_fresh_repository_counts_as_empty(kavach):
    kavach.write({"shop/.git/HEAD": ""})
    assert kavach("new", ".", cwd="shop").code == 0
    assert 'name = "shop"' in (kavach.folder / "shop/kavach.toml").read_text()


def test_a_wheel_gets_every_template():
    patterns = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-data"]
    found = {path.name for each in patterns["kavach.authoring"] for path in (ROOT / "kavach/authoring").glob(each)}
    assert set(FILES.values()) <= {name for name in found if not name.startswith(".")}


def test_the_tutorial_s_two_files_pass_together(kavach):
    main, tests = re.findall(r"```kav(?:ach)?\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    kavach("new", "shop")
    kavach.write({"shop/src/main.kav": main, "shop/src/main.test.kav": tests})
    assert kavach("test", cwd="shop") == (0, "3 passed, 0 failed\n", "")
