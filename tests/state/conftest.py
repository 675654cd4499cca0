from tests.operator.conftest import launcher, project  # noqa: F401
