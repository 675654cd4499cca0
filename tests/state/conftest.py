from tests.operator.conftest import project  # noqa: F401
