"""Finds an unfinished event, and says where it stands."""

import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from kavach.agents.events.cancelling import is_under_way
from kavach.agents.stores.orders import pause_in
from kavach.agents.stores.rows import DAY_MS, NEVER, PAUSED, Entry, EventRow, Order
from kavach.agents.stores.signals import WAIT_FOR, Signal, Waiter
from kavach.agents.stores.turns import GIVEN, QUEUED, TAKEN, Turn
from kavach.agents.wording import when
from kavach.check.built_in import STORE
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone

UNENDED = ("unfinished", "aside")
_MOST_MISFITS = 3  # that are shown for one wait
_ENDLESS_MS = 100 * 365 * DAY_MS
_ID = re.compile(r".+-([1-9][0-9]{0,17})")


class State(StrEnum):
    """Of an event that has not ended."""

    RUNNING = "running"
    WAITING = "waiting"  # for a person, a timer, a signal, its turn, a worker or the next start
    PAUSED = "paused"
    CANCELLING = "cancelling"
    STOPPED = "stopped"
    ASIDE = "aside"


class Standing(NamedTuple):
    """Where an unfinished event stands."""

    state: State
    why: str = ""


def standing(visit: Visit, row: EventRow) -> Standing:
    for order in visit.store.find(Order, event=row.id):
        return Standing(State.CANCELLING, f"{order.who} has begun to cancel it; `kavach events cancel` finishes that")
    if row.is_set_aside and not visit.is_running(row):
        return Standing(State.ASIDE, row.why_set_aside)
    if row.has_stopped and not visit.is_running(row):
        return Standing(State.STOPPED, row.note)
    started = visit.store.find(Entry, event=row.id, state="started")
    if visit.parked_as(row) == PAUSED or (visit.is_running(row) and not started and _is_held_by_a_pause(visit, row)):
        return Standing(State.PAUSED, "its next call waits for `kavach resume`")
    if holders := _holders(visit, row):
        return Standing(State.WAITING, f"it waits for its turn, which {holders}")
    if awaited := "; ".join([words for entry in started for words in _awaited(visit, entry)]):
        is_running = visit.is_running(row) and any(map(is_under_way, started))
        if visit.is_running(row) or visit.parked_as(row) or any(entry.name == WAIT_FOR for entry in started):
            return Standing(State.RUNNING if is_running else State.WAITING, awaited)
    return Standing(State.RUNNING) if visit.is_running(row) else Standing(State.WAITING, visit.why_unfinished(row))


def _is_held_by_a_pause(visit: Visit, row: EventRow) -> bool:
    return pause_in(visit.store.find) is not None and not visit.waiting(event=row.id)


def _holders(visit: Visit, row: EventRow) -> str:
    """Says who has the turn that it waits for, if it does."""
    find = visit.store.find
    keys = [turn.key for turn in find(Turn, event=row.id) if turn.state == QUEUED]
    turns = [turn for key in keys for state in (TAKEN, GIVEN) for turn in find(Turn, key=key, state=state)]
    holders = [holder for turn in turns for holder in find(EventRow, id=turn.event)]
    words = " and ".join([holder.name for holder in holders]) + (" has" if len(holders) == 1 else " have")
    stuck = [each.name for each in holders if each.state == "aside" or each.has_stopped]
    return words + f". {', '.join(stuck)} cannot go on: retry or cancel it" * bool(stuck) if holders else ""


def _awaited(visit: Visit, entry: Entry) -> Iterator[str]:
    if entry.is_open_send:
        yield f"it waits for another agent to finish {entry.shown}"
    if entry.name == f"{STORE}.open":
        yield "it waits for its turn in a conversation"
    for waiter in visit.store.find(Waiter, event=entry.event, step=entry.key) if entry.name == WAIT_FOR else ():
        until = f" until {when(waiter.until)}" if waiter.until - waiter.since < _ENDLESS_MS else ""
        yield f"it waits for a signal{until}, in {entry.shown}"
        first = visit.store.first(Signal, _MOST_MISFITS, "place", 0, NEVER, key=waiter.key)
        agent = "".join([row.agent for row in visit.store.find(EventRow, id=entry.event)])
        for signal in [signal for signal in first if waiter.type in signal.misfits]:
            yield f"it has left one from {agent}-{signal.event}, as {signal.why}"


def unfinished_from(visit: Visit, low: int, most: int) -> list[EventRow]:
    """The oldest of the unfinished events whose number is at least `low`."""
    rows = [row for state in UNENDED for row in visit.store.first(EventRow, most, "id", low, NEVER, state=state)]
    return sorted({row.id: row for row in rows}.values())[:most]


def event_named(visit: Visit, id: str) -> EventRow | None:
    """The stored event with an id such as `Desk-7`, whether or not it has ended."""
    number = int(match[1]) if (match := _ID.fullmatch(id)) else 0
    return next((row for row in visit.store.find(EventRow, id=number) if row.name == id), None)


def unfinished_event(visits: Sequence[Visit], id: str, states: Sequence[str] = UNENDED) -> tuple[Visit, EventRow]:
    known = [(visit, row) for visit in visits if (row := event_named(visit, id))]
    found = [(visit, row) for visit, row in known if row.state in states]
    if not found:
        how = {"cancelled": ": it has been cancelled", "failed": ": it has failed", "done": ": it is done"}
        why = how.get(known[0][1].state, "") if known else ""
        raise NotDone(f"there is no unfinished event `{id}`{why}", "`kavach events` lists them")
    if len(found) > 1:
        folders = " and ".join([visit.place for visit, _ in found])
        raise NotDone(f"{folders} each have an unfinished event `{id}`", "name the folder that you mean, after the id")
    return found[0]
