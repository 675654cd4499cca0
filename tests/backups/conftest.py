from tests.operator.conftest import launcher, project

__all__ = ["launcher", "project"]
