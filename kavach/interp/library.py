"""What the evaluator needs from the layers above it."""

from collections.abc import Callable
from typing import Protocol

from kavach.check.symbols import Agent, Function, Grant
from kavach.interp.effects import Handler
from kavach.interp.values import Value
from kavach.named_tuple import NamedTuple


class Native(NamedTuple):
    """The Python half of an `extern fn`."""

    run: Callable[..., Value]
    typed: bool = False  # it first takes the arguments for its `Number`, `Decodable`, `Answer` and `Row` parameters
    effect: str | None = None  # the capability of its `Call`, when its declaration has no `uses`
    composite: bool = False  # it makes its own `Call`s
    spawns: bool = False  # its last argument is the `Scope` that a `spawn` in its caller would use


class RunningAgent(Protocol):
    def send(self, function: Function, args: list[Value]) -> Value:
        """Runs the handler `function` as an event, and waits for it. `args` do not include the agent."""


class Library(Protocol):
    def native(self, function: Function) -> Native: ...

    def confine(self, parent: Handler, grants: tuple[Grant, ...]) -> Handler:
        """A handler that keeps calls within the folders and hosts of `grants`."""

    def peek(self, path: str, most: int) -> tuple[int, int, bytes] | None:
        """A plain file's size, time of change and first bytes, or None if there is no file. It may raise `Failure`."""

    def start(self, agent: Agent, args: list[Value], implementations: dict[str, Value]) -> RunningAgent: ...

    def show_json(self, value: Value) -> str: ...
