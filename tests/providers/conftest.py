import socket
from contextlib import ExitStack

import pytest

from tests.ai.fake_server import FakeServer
from tests.providers.harness import FAKES


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch, tmp_path):
    """Every provider's address is one that we hold and where nothing listens, and AWS has no files to read."""
    monkeypatch.delenv("KAVACH_AI_URL", raising=False)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name))
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        for fake in FAKES:
            monkeypatch.setenv(fake.url_variable, f"http://127.0.0.1:{held.getsockname()[1]}")
        yield


@pytest.fixture(params=FAKES, ids=repr)
def fake(request):
    return request.param


@pytest.fixture
def serve(monkeypatch):
    """Starts a fake server, which becomes every provider's address."""
    with ExitStack() as servers:

        def start(*steps):
            server = servers.enter_context(FakeServer(*steps))
            for fake in FAKES:
                monkeypatch.setenv(fake.url_variable, server.url)
            return server

        yield start
