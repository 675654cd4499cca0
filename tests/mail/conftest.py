import pytest

from tests.mail.servers import Certificate, Dovecot, Smtp


@pytest.fixture
def smtp():
    with Smtp() as server:
        yield server


@pytest.fixture
def imap():
    with Dovecot() as server:
        yield server


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("mail-tls"))
