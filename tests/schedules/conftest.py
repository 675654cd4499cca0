from tests.cluster.conftest import fragile, project
from tests.notices.conftest import hook

__all__ = ["fragile", "hook", "project"]
