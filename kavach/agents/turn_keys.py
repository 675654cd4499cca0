"""The keys of `in turn by` as a store has them, and the turns that are held while the running code waits."""

from kavach.agents.config import AgentConfig
from kavach.agents.digests import hashed
from kavach.check.symbols import Function
from kavach.interp.running import current, current_machine
from kavach.interp.tasks.tasks import Task
from kavach.interp.values import Value


class HeldTurns(dict[Task, str]):
    """By the task of a call, the marks of the turns whose holders wait for it. Get it from `machine.local`."""


def line_of(agent: AgentConfig, handler: Function, args: list[Value]) -> str | None:
    """The key of the line in which this send is to wait, if its handler has one. The program's code may panic."""
    key = agent.turn_of(handler, args)
    return None if key is None else hashed(key)


def mark_of(store: str, line: str) -> str:
    """Names a turn among those of all agents, given the identity of its `store`."""
    return hashed(store, line)


def held_by_running_code() -> str:
    """The marks of the turns whose holders wait for it: as it implements their call, or is in an event they sent."""
    held = current_machine().local(HeldTurns)
    return held.get(current().lineage()[-1], "") if held else ""
