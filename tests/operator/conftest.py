from contextlib import closing

import pytest

from tests.cluster import servers
from tests.cluster.project import ClusterProject
from tests.durability.launcher import Launcher
from tests.durability.project import Project


@pytest.fixture(scope="session")
def launcher(own_environment):
    with Launcher() as launcher:
        yield launcher


@pytest.fixture
def project(launcher, tmp_path, in_cluster):
    if in_cluster:
        project = ClusterProject(launcher, tmp_path, servers.shared_postgres(), servers.shared_temporal())
        with closing(project.database):
            yield project
    else:
        yield Project(launcher, tmp_path)
    launcher.kill_all()
