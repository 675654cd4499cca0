import pytest

from tests.durability.launcher import Launcher
from tests.durability.project import Project


@pytest.fixture(scope="session")
def launcher(own_environment):
    with Launcher() as launcher:
        yield launcher


@pytest.fixture
def project(launcher, tmp_path):
    yield Project(launcher, tmp_path)
    launcher.kill_all()
