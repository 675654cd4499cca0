import pytest

from tests.telemetry.collector import Collector


@pytest.fixture
def collector(monkeypatch):
    """Runs send to it."""
    with Collector() as server:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.url)
        yield server
