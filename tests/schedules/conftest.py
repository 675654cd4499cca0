from tests.cluster.conftest import fragile, launcher, project
from tests.notices.conftest import hook

__all__ = ["fragile", "hook", "launcher", "project"]
