"""The rule of keys: whether a send with a `once by` key or an `Idempotency-Key` is new, known or in conflict."""

from typing import NamedTuple

from kavach.agents.config import AgentConfig
from kavach.agents.stores.rows import EventRow
from kavach.check.symbols import Function
from kavach.interp.equality import equal
from kavach.interp.machine import current_machine
from kavach.interp.values import Value

# The keys that Kavach makes up begin with one of these. No value prints so.
SENT = "sent as "  # for a send of a program or of another agent
SERVED = "served as "  # to keep a result for a server's client


class Accepted(NamedTuple):
    """The send makes a new event. An event that had the key too long ago is to be forgotten first."""

    expired: EventRow | None


class Known(NamedTuple):
    """The send is the same as this event. With `runs_again`, the event is to be resumed unless it is running."""

    row: EventRow
    runs_again: bool


class Conflict(NamedTuple):
    """This event has the key, and other arguments or a handler that `is_gone`. Nothing runs."""

    row: EventRow
    is_gone: bool

    @property
    def summary(self) -> str:
        """It leaves out the other send, which may be another client's."""
        how = "to a handler that is gone" if self.is_gone else "with other arguments"
        return f"the key {self.row.once} was already sent {how}"

    def explain(self, handler: Function) -> str:
        how = f". If `{handler.name}` is not that handler renamed, clear the key with `kavach events forget`"
        return f"{self.summary}: {self.row.shown}{how if self.is_gone else ''}"


def decide(
    agent: AgentConfig, handler: Function, args: list[Value], rows: list[EventRow], now: int, resumes: bool
) -> Accepted | Known | Conflict:
    """`rows` are the events with the send's key. With `resumes` a failed one goes on, and otherwise fails again."""
    rows = [row for row in rows if row.handler == handler.name or row.handler not in agent.declared.handlers]
    row = min(rows, key=lambda row: row.handler != handler.name, default=None)
    if row is None or row.has_expired(now):
        return Accepted(row)
    if row.handler != handler.name or not _has_arguments(row, agent, handler, args):
        return Conflict(row, is_gone=row.handler != handler.name)
    return Known(row, not row.is_set_aside and row.state != "done" and (resumes or row.ended is None))


def _has_arguments(row: EventRow, agent: AgentConfig, handler: Function, args: list[Value]) -> bool:
    """Last parameters that hold their defaults may have been added since the event was sent."""
    while agent.shown(handler, args).digests.exact != row.digest:
        last = handler.params[len(args)]
        if not args or last.required or not equal(args[-1], current_machine().default(last)):
            return False
        args = args[:-1]
    return True
