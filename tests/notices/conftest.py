from contextlib import closing

import pytest

from tests.notices.receivers import Mail, Webhook


@pytest.fixture
def hook():
    with closing(Webhook()) as hook:
        yield hook


@pytest.fixture
def mail():
    with closing(Mail()) as mail:
        yield mail
