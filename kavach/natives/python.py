"""Runs `extern python` functions. Each call is an effect, so it gets here only once the handlers have allowed it."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from hashlib import blake2b
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from threading import Lock
from typing import Any, NoReturn

from kavach.agents.context import AgentContext
from kavach.agents.masking import Masks
from kavach.check.symbols import Function
from kavach.check.types import NEVER, UNIT
from kavach.data.from_python import Unfit, from_python
from kavach.data.to_python import to_python
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import current_machine
from kavach.interp.python_calls import Raised, call_python, described
from kavach.interp.values import ErrorValue, Value

_path_lock = Lock()


class _Found(dict[str, Callable[..., Any]]):
    """A run's Python functions, by their dotted names. While it has them, their folder is on `sys.path`.

    It goes last, so that none of its files replaces a module that Kavach or its host needs. Each run adds an entry of
    its own, and removes the last such one.
    """

    def __init__(self) -> None:
        self.folder = os.path.realpath(current_machine().local(AgentContext).deployment.root)
        with _path_lock:
            sys.path.append(self.folder)

    def close(self) -> None:
        with _path_lock, suppress(ValueError):
            del sys.path[-1 - sys.path[::-1].index(self.folder)]


def call_extern(function: Function, *args: Value) -> Value:
    name = function.foreign or ""

    def fail(message: str) -> NoReturn:
        masks = Masks(current_machine().local(Masks))
        masks.learn(function.params, args)
        message = masks.hide(message)
        raise (Panic(message) if function.error == NEVER else Failure(ErrorValue(message))) from None

    try:
        result = call_python(_function(name), *[to_python(arg) for arg in args])
        return None if function.result == UNIT else from_python(function.result, result, "result")
    except Raised as raised:
        fail(f"`{name}` raised {described(raised.error)}")
    except Unfit as unfit:
        fail(f"`{name}` did not return `{function.result}`: {unfit}")


def _function(name: str) -> Callable[..., Any]:
    """One that cannot be found is a mistake in the program, so it panics whatever error is declared."""
    found = current_machine().local(_Found)
    if name not in found:
        try:
            target = call_python(_import, name, found.folder)
        except Raised as raised:
            hint = f"a module is looked for in {found.folder}, then in the environment of {sys.executable}"
            raise Panic(f"cannot import `{name}`: {described(raised.error)}", hint=hint) from None
        if not callable(target):
            raise Panic(f"`{name}` is no function, but of the class `{type(target).__name__}`")
        found[name] = target
    return found[name]


def _import(name: str, folder: str) -> object:
    invalidate_caches()
    first, *rest = name.split(".")
    module = import_module(_import_name(first, folder))
    while len(rest) > 1 and hasattr(module, "__path__") and find_spec(f"{module.__name__}.{rest[0]}"):
        module = import_module(f"{module.__name__}.{rest.pop(0)}")
    return reduce(getattr, rest, module)


def _import_name(name: str, folder: str) -> str:
    """The project's module wins. If another has its name, it is imported inside a package made for the folder."""
    own = PathFinder.find_spec(name, [folder])
    if own is None or own.origin is None:
        return name
    usual = getattr(sys.modules[name], "__spec__", None) if name in sys.modules else find_spec(name)
    if usual and usual.origin and os.path.realpath(usual.origin) == os.path.realpath(own.origin):
        return name
    package = ModuleSpec(f"_kavach_{blake2b(os.fsencode(folder), digest_size=8).hexdigest()}", None, is_package=True)
    package.submodule_search_locations = [folder]
    sys.modules.setdefault(package.name, module_from_spec(package))
    return f"{package.name}.{name}"
