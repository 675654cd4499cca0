import os
import socket
from contextlib import ExitStack

import pytest

from tests.ai.fake_server import FakeServer

_PREFIXES = ("ANTHROPIC_", "OLLAMA_", "KAVACH_AI_")
_ADDRESSES = (
    "ANTHROPIC_BASE_URL",
    "OLLAMA_HOST",
    "OPENAI_BASE_URL",
    "GOOGLE_GEMINI_BASE_URL",
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
)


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
    for name in _ADDRESSES:
        monkeypatch.setenv(name, closed_port)


@pytest.fixture
def serve(monkeypatch):
    """Starts a fake server, which becomes Anthropic's and Ollama's address."""
    with ExitStack() as servers:

        def start(*steps, tls=None):
            server = servers.enter_context(FakeServer(*steps, tls=tls))
            monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
            monkeypatch.setenv("OLLAMA_HOST", server.url)
            return server

        yield start
