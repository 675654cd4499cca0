from tests.ai.conftest import closed_port, no_real_provider, serve  # noqa: F401
