import pytest

from tests.durability.project import Project


@pytest.fixture
def project(launcher, tmp_path):
    yield Project(launcher, tmp_path)
    launcher.kill_all()
