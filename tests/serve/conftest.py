import pytest

from tests.command import Kavach
from tests.serve.served import Project


@pytest.fixture(scope="session")
def desk(tmp_path_factory, own_environment, in_cluster):
    """One server for the tests that leave it running."""
    project = Project(Kavach(tmp_path_factory.mktemp("desk")), in_cluster=in_cluster, cold=True)
    with project.serving("--allow-host", "desk.test"):
        yield project
