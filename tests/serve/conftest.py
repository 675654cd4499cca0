import pytest

from tests.command import Kavach
from tests.serve.served import Project


@pytest.fixture(scope="session")
def desk(tmp_path_factory, own_environment):
    """One server for the tests that leave it running."""
    with Project(Kavach(tmp_path_factory.mktemp("desk"))).serving("--allow-host", "desk.test") as project:
        yield project
