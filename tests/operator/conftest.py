from contextlib import closing

import pytest

from tests.ai.fake_server import FakeServer
from tests.cluster import servers
from tests.cluster.project import ClusterProject
from tests.durability.project import Project
from tests.operator.bank import Bank


@pytest.fixture
def project(launcher, tmp_path, in_cluster):
    if in_cluster:
        project = ClusterProject(launcher, tmp_path, servers.shared_postgres(), servers.shared_temporal())
        with closing(project.database):
            yield project
    else:
        yield Project(launcher, tmp_path)
    launcher.kill_all()


@pytest.fixture
def bank(project):
    bank = Bank()
    with FakeServer(bank) as server:
        bank.address = server.url
        project.env |= {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
        yield bank
