"""Finds an unfinished event, and says where it stands."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from kavach.agents.events.cancelling import is_open_send, is_under_way
from kavach.agents.stores.orders import pause_in
from kavach.agents.stores.rows import PAUSED, RETRIED, Entry, EventRow, Order
from kavach.check.built_in import STORE
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone

UNENDED = ("unfinished", "aside")
_ID = re.compile(r".+-([1-9][0-9]{0,17})")


class State(StrEnum):
    """Of an event that has not ended."""

    RUNNING = "running"
    WAITING = "waiting"  # for a person, a timer, a worker or the next start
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
    if row.note and row.note != RETRIED and not visit.is_running(row):
        return Standing(State.STOPPED, row.note)
    started = visit.store.find(Entry, event=row.id, state="started")
    if visit.parked_as(row) == PAUSED or (visit.is_running(row) and not started and _is_held_by_a_pause(visit, row)):
        return Standing(State.PAUSED, "its next call waits for `kavach resume`")
    if awaited := "; ".join(filter(None, map(_awaited, started))):
        is_running = visit.is_running(row) and any(map(is_under_way, started))
        if visit.is_running(row) or visit.parked_as(row):
            return Standing(State.RUNNING if is_running else State.WAITING, awaited)
    return Standing(State.RUNNING) if visit.is_running(row) else Standing(State.WAITING, visit.why_unfinished(row))


def _is_held_by_a_pause(visit: Visit, row: EventRow) -> bool:
    return pause_in(visit.store.find) is not None and not visit.waiting(event=row.id)


def _awaited(entry: Entry) -> str:
    if is_open_send(entry):
        return f"it waits for another agent to finish {entry.shown}"
    return "it waits for its turn in a conversation" if entry.name == f"{STORE}.open" else ""


def unfinished_event(visits: Sequence[Visit], id: str, states: Sequence[str] = UNENDED) -> tuple[Visit, EventRow]:
    number = int(match[1]) if (match := _ID.fullmatch(id)) else 0
    known = [(visit, row) for visit in visits for row in visit.store.find(EventRow, id=number) if row.name == id]
    found = [(visit, row) for visit, row in known if row.state in states]
    if not found:
        how = {"cancelled": ": it has been cancelled", "failed": ": it has failed", "done": ": it is done"}
        why = how.get(known[0][1].state, "") if known else ""
        raise NotDone(f"there is no unfinished event `{id}`{why}", "`kavach events` lists them")
    if len(found) > 1:
        folders = " and ".join([visit.place for visit, _ in found])
        raise NotDone(f"{folders} each have an unfinished event `{id}`", "name the folder that you mean, after the id")
    return found[0]
