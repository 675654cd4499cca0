from tests.operator.conftest import project

__all__ = ["project"]
