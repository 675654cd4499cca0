from contextlib import closing

import pytest

from tests.durability.launcher import Launcher
from tests.notices.receivers import Mail, Webhook


@pytest.fixture(scope="session")
def launcher(own_environment):
    with Launcher() as launcher:
        yield launcher


@pytest.fixture
def hook():
    with closing(Webhook()) as hook:
        yield hook


@pytest.fixture
def mail():
    with closing(Mail()) as mail:
        yield mail
