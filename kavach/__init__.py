"""Kavach: a small language for AI agents that can be trusted with money, mail and files.

Every command imports this file, so each name's module is imported only when the name is first used.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kavach.ai.transport.custom import register_provider
    from kavach.host.python.errors import CheckError, Failure, Panic
    from kavach.host.python.implementations import call_key
    from kavach.host.python.module import Module, load
del TYPE_CHECKING

__all__ = ["CheckError", "Failure", "Module", "Panic", "__version__", "call_key", "load", "register_provider"]
__version__ = "0.1.0"

_HOMES = {
    "CheckError": "host.python.errors",
    "Failure": "host.python.errors",
    "Module": "host.python.module",
    "Panic": "host.python.errors",
    "call_key": "host.python.implementations",
    "load": "host.python.module",
    "register_provider": "ai.transport.custom",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'kavach' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"kavach.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
