"""Keeps the tests away from the user's cache, keys and providers, and gives them the `kavach` command."""

import os

import pytest
from hypothesis import HealthCheck, settings

from tests.command import Kavach

_PROVIDER_PREFIXES = ("ANTHROPIC_", "AWS_", "GEMINI_", "GOOGLE_", "OLLAMA_", "OPENAI_", "OTEL_")

# Hypothesis times both examples and their making, and a busy machine fails either.
settings.register_profile("untimed", deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as environment:
        for name in list(os.environ):
            if name.startswith(_PROVIDER_PREFIXES) or name.lower().endswith("_proxy") or name == "NO_COLOR":
                environment.delenv(name)
        environment.setenv("AWS_EC2_METADATA_DISABLED", "true")
        environment.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", params=["local", "cluster"])
def in_cluster(request):
    """Runs a test twice: with agents in the process that starts them, and on the workers of a real cluster."""
    return request.param == "cluster"


@pytest.fixture
def kavach(tmp_path):
    """The command, in an empty folder."""
    return Kavach(tmp_path)
