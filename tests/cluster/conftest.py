from contextlib import closing

import pytest

from tests.cluster import servers
from tests.cluster.project import ClusterProject
from tests.durability.harness import harness_in


@pytest.fixture
def project(launcher, tmp_path):
    """On servers that other tests share, with a database of its own."""
    project = ClusterProject(launcher, tmp_path, servers.shared_postgres(), servers.shared_temporal())
    with closing(project.database):
        yield project
    launcher.kill_all()


@pytest.fixture
def fragile(launcher, tmp_path):
    """On servers that the test may stop."""
    with servers.Postgres(thrifty=True) as postgres, servers.Temporal(thrifty=True) as temporal:
        project = ClusterProject(launcher, tmp_path, postgres, temporal)
        with closing(project.database):
            yield project
        launcher.kill_all()


@pytest.fixture
def model(project):
    """The crash harness's, which calls the tools that a prompt names."""
    with harness_in(project.launcher, project.folder) as harness:
        project.env |= harness.env
        yield
