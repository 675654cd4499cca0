"""Finds what needs no capability and still is not pure: the clock, the log, cells, tasks and an agent's state.

Most code that must be pure may do these. A key of a turn, and the function of a state's `update`, may not: they are
worked out again, or not at all, when an event is replayed.
"""

from typing import NamedTuple

from kavach.check import tree
from kavach.check.symbols import Function
from kavach.check.world import World
from kavach.syntax.source import Span

_BY_NAME = {
    **dict.fromkeys(("std.time.now_ms", "std.time.monotonic_ms"), "reads the clock"),
    "std.time.freeze": "sets the clock",
    "std.ai.spent": "reads what models have cost",
    "std.agents.signal": "sends a signal",
    **dict.fromkeys(("std.agents.call_key", "std.agents.nothing_happened", "std.agents.serve"), "acts on an agent"),
    "std.agents.is_serving": "asks how the program is run",
    "List.parallel_map": "waits for tasks",
}
_BY_OWNER = {
    "std.log": "writes to the log",
    "State": "uses a state",
    "Shared": "uses a `Shared`",
    "Task": "uses a task",
    **dict.fromkeys(("Sender", "Receiver"), "uses a channel"),
}


class QuietEffect(NamedTuple):
    """`does` ends the sentence "this …". `span` is the part of the code in hand that leads to it."""

    does: str
    span: Span


def quiet_effect_of(function: Function) -> str | None:
    if not function.in_library:
        return None
    return _BY_NAME.get(function.qualified) or _BY_OWNER.get(function.qualified.rpartition(".")[0])


def first_quiet_effect(world: World, code: tree.Node) -> QuietEffect | None:
    """In `code`, or in any function, constant or default that it leads to."""
    seen: set[tree.Body] = set()
    for start in [node for node in tree.walk(code) if isinstance(node, tree.Expr)]:
        pending: list[tree.Node] = [start]
        for node in pending:
            if isinstance(node, tree.Call | tree.FunctionValue) and (does := quiet_effect_of(node.function)):
                return QuietEffect(does, start.span)
            if isinstance(node, tree.Spawn):
                return QuietEffect("starts a task", start.span)
            for body in _bodies_behind(world, node):
                if body and body not in seen:
                    seen.add(body)
                    pending += tree.walk(body)
    return None


def _bodies_behind(world: World, node: tree.Node) -> list[tree.Body | None]:
    program = world.program
    match node:
        case tree.Call(function=function) | tree.FunctionValue(function=function):
            return [program.bodies.get(each) for each in world.implementers.get(function, [function])]
        case tree.LoadConstant():
            return [program.constants.get(node.constant)]
        case tree.Default():
            return [program.defaults.get(node.of)]
    return []
