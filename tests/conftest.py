"""Keeps the tests away from the user's cache, keys and providers, and gives them the `kavach` command."""

import gc
import os
import shutil
import ssl
import subprocess
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

from tests.command import Kavach
from tests.durability.launcher import shared_launcher

_PROVIDER_PREFIXES = (
    "ANTHROPIC_",
    "AWS_",
    "AZURE_",
    "CLOUD",
    "GEMINI_",
    "GOOGLE_",
    "IDENTITY_",
    "MSI_",
    "OLLAMA_",
    "OPENAI_",
    "OTEL_",
)

# Hypothesis times both examples and their making, and a busy machine fails either.
settings.register_profile("untimed", deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")

# As the `kavach` command does. With Python's own threshold, collecting garbage takes a third of the tests' CPU time.
gc.set_threshold(50_000)


def pytest_addoption(parser):
    parser.addoption(
        "--thorough", action="store_true", help="run every case in a cluster too, and kill at every commit"
    )


def pytest_collection_modifyitems(config, items):
    """A test's cases differ in rules that are written once, so only its last runs in a cluster too."""
    if not config.getoption("thorough"):
        clustered = [
            item for item in items if hasattr(item, "callspec") and item.callspec.params.get("in_cluster") == "cluster"
        ]
        left_out = set(clustered) - set({item.function: item for item in clustered}.values())
        config.hook.pytest_deselected(items=list(left_out))
        items[:] = [item for item in items if item not in left_out]


def pytest_collection_finish():
    gc.freeze()  # the tests and their imports last to the end


@cache
def why_no_sandbox():
    from kavach.sandbox.child import start
    from kavach.sandbox.policy import Policy, Unavailable

    try:
        with start(Policy(), ["true"], {}, "/") as child:
            child.close()
    except Unavailable as error:
        return str(error)
    return None


def pytest_runtest_setup(item):
    if item.get_closest_marker("sandbox") and (why := why_no_sandbox()):
        (pytest.fail if os.environ.get("KAVACH_TEST_SANDBOX") else pytest.skip)(why)


@pytest.fixture(scope="session", autouse=True)
def own_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as environment:
        for name in list(os.environ):
            if name.startswith(_PROVIDER_PREFIXES) or name.lower().endswith("_proxy") or name == "NO_COLOR":
                environment.delenv(name)
        environment.setenv("AWS_EC2_METADATA_DISABLED", "true")
        environment.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        environment.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session", params=["local", "cluster"])
def in_cluster(request):
    """Runs a test twice: with agents in the process that starts them, and on the workers of a real cluster."""
    return request.param == "cluster"


@pytest.fixture(scope="session", autouse=True)
def launcher(own_environment):
    """Starts real processes. A copy of this in another folder would load every module again."""
    with shared_launcher() as launcher:
        yield launcher


@pytest.fixture
def kavach(tmp_path):
    """The command, in an empty folder."""
    return Kavach(tmp_path)


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """The file of a throw-away CA, and a server's context with a certificate from it for 127.0.0.1."""
    if not shutil.which("openssl"):
        pytest.skip("the `openssl` program is needed to make certificates")
    folder = tmp_path_factory.mktemp("tls")
    new = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    for rest in (
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ):
        subprocess.run(f"{new} {rest}".split(), cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    return folder / "ca.pem", context
