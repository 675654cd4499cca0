"""Finds the Python function behind each `extern fn`. A module of natives is imported when it is first needed."""

from collections.abc import Callable
from functools import cached_property, partial
from importlib import import_module
from typing import TypeVar

from kavach.check.symbols import Agent, Function, Grant, file_grants, hosts_of
from kavach.interp.effects import Handler
from kavach.interp.errors import Panic
from kavach.interp.library import Native, RunningAgent
from kavach.interp.values import Value

F = TypeVar("F", bound=Callable[..., Value])

_PRELUDE_MODULES = {
    "numbers": ("Int", "Float", "Decimal", "Bool", "Duration"),
    "strings": ("String", "Char", "Bytes"),
    "lists": ("List", "Range"),
    "maps": ("Map", "Set"),
    "json": ("Json", "to_json"),
    "tasks": ("Task", "Shared", "Channel", "Sender", "Receiver", "List.parallel_map"),
    "state": ("State",),
    "ai": ("ask",),
    "secrets": ("env", "reveal", "with_secret_entries"),
    "rules": ("place_equals", "place_is_among", "place_starts_with", "place_ends_with", "place_contains"),
}
_FOLDERS = ("ai", "csv", "fs", "mail", "mcp", "sql", "workspace")  # modules whose natives are in `functions.py` there
_MODULE_OF = {name: module for module, names in _PRELUDE_MODULES.items() for name in names}

_natives: dict[str, Native] = {}


def native(
    name: str, *, typed: bool = False, effect: str | None = None, composite: bool = False, spawns: bool = False
) -> Callable[[F], F]:
    """Registers a function of positional values under the `qualified` name of its declaration. See `Native`."""

    def register(run: F) -> F:
        _natives[name] = Native(run, typed, effect, composite, spawns)
        return run

    return register


class StandardLibrary:
    """The `Library` that a `Machine` is given."""

    def native(self, function: Function) -> Native:
        if function.foreign is not None:
            from kavach.natives.python import call_extern

            return Native(partial(call_extern, function))
        name = function.qualified
        if name not in _natives and function.in_library:
            module = _module_of(function)
            import_module(f"kavach.natives.{module}{'.functions' * (module in _FOLDERS)}")
        if name not in _natives:
            raise Panic(f"`{name}` is declared `extern`, but nothing implements it")
        return _natives[name]

    def confine(self, parent: Handler, grants: tuple[Grant, ...]) -> Handler:
        if files := file_grants(grants):
            from kavach.natives.fs.functions import Confined

            parent = Confined(parent, files)
        if hosts_of(grants):
            from kavach.net.confined import ConfinedHosts

            parent = ConfinedHosts(parent)
        return parent

    def peek(self, path: str, most: int) -> tuple[int, int, bytes] | None:
        from kavach.natives.fs.functions import peek

        return peek(path, most)

    def start(self, agent: Agent, args: list[Value], implementations: dict[str, Value]) -> RunningAgent:
        from kavach.agents.starting import start

        return start(agent, args, implementations)

    def show_json(self, value: Value) -> str:
        return self._write_json(value)

    @cached_property
    def _write_json(self) -> Callable[[Value], str]:
        """Each library has its own, as that holds the classes of its machine's records."""
        from kavach.data.encoder import ValueWriter

        return ValueWriter().write


def _module_of(function: Function) -> str:
    if function.module != "prelude":
        return function.module.removeprefix("std.")
    owner = function.owner.name if function.owner else ""
    return _MODULE_OF.get(function.title) or _MODULE_OF.get(owner, "prelude")
