"""Finds the stored event that a send is the same as, and runs stored events again."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

from kavach.agents.events.event import Ending, Event, failure
from kavach.agents.journal import outcomes
from kavach.agents.journal.journal import MOST_STRIKES, Journal, set_aside
from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.masking import Shown
from kavach.agents.stores.rows import KEPT_FOR_MS, Entry, EventRow, forget_event
from kavach.check.symbols import Function
from kavach.check.types import ERROR
from kavach.interp.equality import equal
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine
from kavach.interp.values import Value

if TYPE_CHECKING:
    from kavach.agents.instance import Instance

SENT = "sent as "  # starts a key that is a sending agent's `call_key`; no value prints so
_DIED = "the process died while it ran"


class Recovery:
    def __init__(self, agent: Instance) -> None:
        self._agent = agent
        self._writes = agent.storage.events
        self._unclaimed: dict[tuple[str, str], deque[Event | int]] = {}  # by handler and arguments
        self._recovered: dict[tuple[str, str], Event] = {}  # by handler and key, until a send claims it

    def run_unfinished(self) -> None:
        """An event that was running at two crashes goes alone, so that it takes no other down with it again."""
        rows = [row for state in ("unfinished", "aside") for row in self._writes.find(EventRow, state=state)]
        found: list[Event | Ending] = []
        for row in sorted(rows, key=lambda row: row.strikes < 2):
            found.append(revived := revive(self._agent, row))
            if row.once is None and isinstance(revived, Event):
                self.leave_unclaimed(revived.journal.row, revived)
            elif row.once is None:
                self.leave_unclaimed(row, row.id)
            elif isinstance(revived, Event) and not row.once.startswith(SENT):
                self._recovered[row.handler, row.once] = revived
            if row.strikes >= 2 and isinstance(revived, Event):
                revived.wait(or_rest=True)
        for each in found:
            if isinstance(each, Event):
                each.wait(or_rest=True)
            _warn_of(each)
        self._writes.sync()

    def leave_unclaimed(self, row: EventRow, event: Event | int) -> None:
        self._unclaimed.setdefault((row.handler, row.digest), deque()).append(event)

    def equal_to(self, handler: Function, shown: Shown) -> Event | Ending | None:
        """The first send that equals a recovered or unfinished event takes it up, and so does no work twice."""
        if not self._unclaimed or not (waiting := self._unclaimed.get(same := (handler.name, shown.digests.exact))):
            return None
        first = waiting.popleft()
        if not waiting:
            del self._unclaimed[same]
        if isinstance(first, Event):
            return first
        for row in self._writes.find(EventRow, id=first):  # unless an operator has dropped it
            if isinstance(revived := revive(self._agent, row), Ending):
                self.leave_unclaimed(row, row.id)
            return revived
        return None

    def with_key(self, handler: Function, args: list[Value], key: str, resumes: bool) -> Event | Ending | None:
        agent = self._agent
        recovered = self._recovered.pop((handler.name, key), None)
        event = agent.keyed.get((handler.name, key)) or (recovered if self._is_as_stored(recovered) else None)
        rows = [event.journal.row] if event else self._writes.find(EventRow, once=key)
        if (row := row_of_key(agent, handler, rows)) is None:
            return None
        if row.ended is not None and self._agent.storage.now() - row.ended >= KEPT_FOR_MS:
            self._writes.write(*forget_event(row.id))
            return None
        if refusal := clash(agent, row, handler, args):
            return refusal
        if event is None and (row.state == "done" or (row.state == "failed" and not resumes)):
            in_doubt = any(entry.doubt == "open" for entry in self._writes.find(Entry, event=row.id))
            return Ending(outcomes.load(row.result or "", handler.result, ERROR), in_doubt)
        return event or revive(self._agent, row)

    def _is_as_stored(self, event: Event | None) -> bool:
        """Whether a recovered event has ended, and no operator has forgotten it since."""
        return event is not None and self._writes.find(EventRow, id=event.journal.row.id) == [event.journal.row]

    def forget(self, key: str) -> None:
        if not self._agent.storage.is_closed:
            for row in self._writes.find(EventRow, once=key):
                if row.ended is not None:
                    self._writes.write(*forget_event(row.id))


def row_of_key(agent: Instance, handler: Function, rows: list[EventRow]) -> EventRow | None:
    """Of the events with one key, the one that counts for this handler."""
    rows = [row for row in rows if row.handler == handler.name or row.handler not in agent.declared.handlers]
    return min(rows, key=lambda row: row.handler != handler.name, default=None)


def clash(agent: Instance, row: EventRow, handler: Function, args: list[Value]) -> Ending | None:
    """Why a send with the key of this event is not the same as it."""
    if row.handler != handler.name:
        how = f"If `{handler.name}` is not that handler renamed, clear the key with `kavach events forget`"
        return Ending(failure(f"the key {row.once} was already sent to a handler that is gone: {row.shown}. {how}"))
    name, params, default = f"{agent.name}.{handler.name}", handler.params[1:], current_machine().default
    while Shown(name, params, args[: len(params)]).digests.exact != row.digest:
        # Last parameters that hold their defaults may have been added since.
        if not params or params[-1].required or not equal(args[len(params) - 1], default(params[-1])):
            return Ending(failure(f"the key {row.once} was already sent with other arguments: {row.shown}"))
        params = params[:-1]
    return None


def is_set_aside(row: EventRow) -> bool:
    return row.state == "aside" or row.strikes >= MOST_STRIKES


def set_aside_ending(agent: Instance, row: EventRow) -> Ending:
    id, program = f"{agent.name}-{row.id}", agent.deployment.program
    how = f"`kavach events retry {id}{program}` or `kavach events drop {id}{program}`"
    return Ending(failure(f"event {id} {set_aside(row)} ({row.note or _DIED}): use {how}"), True, True)


def revive(agent: Instance, row: EventRow, is_new: bool = False, is_foreign: bool = False) -> Event | Ending:
    """Runs a stored event, unless it cannot or should not run. One that `is_foreign` may be a newer program's."""
    writes = agent.storage.events
    if is_set_aside(row):
        writes.write(row._replace(state="aside", note=row.note or _DIED))
        return set_aside_ending(agent, row)
    try:
        if (handler := agent.declared.handlers.get(row.handler)) is None:
            raise Unreadable("the agent no longer has that handler")
        parameters = outcomes.load_fields(agent.declared.params, row.parameters)
        args = outcomes.load_fields(handler.params[1:], row.arguments)
        if is_foreign:
            outcomes.refuse_loss(agent.declared.params, row.parameters)
            outcomes.refuse_loss(handler.params[1:], row.arguments)
    except Unreadable as why:
        note = f"the program has changed. The event is {row.shown}, and {why}"
        writes.write(row._replace(note=note))
        return Ending(failure(f"event {agent.name}-{row.id} was stopped, and is kept: {note}"), True, True)
    send = Shown(f"{agent.name}.{handler.name}", handler.params[1:], args)
    row = row._replace(digest=send.digests.exact)  # the handler may have gained a parameter with a default
    return agent.launch(handler, Journal(writes, row, is_new), parameters, args)


def _warn_of(recovered: Event | Ending) -> None:
    """Nobody may be waiting to hear how a recovered event went."""
    ending = recovered.ending if isinstance(recovered, Event) else recovered
    if ending and isinstance(problem := ending.outcome.problem, Failure):
        words = Shown("", [], []).result(problem.error)
        if isinstance(recovered, Event) and recovered.id not in words:
            words = f"event {recovered.id} failed: {words}"
        current_machine().console.write_error(f"warning: {words}\n")
