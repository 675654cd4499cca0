import os
import socket
from contextlib import ExitStack

import pytest

from tests.ai.fake_server import FakeServer

_PREFIXES = ("ANTHROPIC_", "OLLAMA_", "KAVACH_AI_")


@pytest.fixture
def closed_port():
    """An address that we hold, and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch, closed_port):
    for name in list(os.environ):
        if name.startswith(_PREFIXES) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", closed_port)
    monkeypatch.setenv("OLLAMA_HOST", closed_port)


@pytest.fixture
def serve(monkeypatch):
    """Starts a fake server, which becomes every provider's address."""
    with ExitStack() as servers:

        def start(*steps, tls=None):
            server = servers.enter_context(FakeServer(*steps, tls=tls))
            monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
            monkeypatch.setenv("OLLAMA_HOST", server.url)
            return server

        yield start
