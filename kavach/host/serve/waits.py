"""What an unfinished event waits for, as far as its sender may know."""

from functools import partial
from typing import NamedTuple

from kavach.agents import answers
from kavach.agents.started import Activity, EventStatus, Started
from kavach.agents.stores import Store
from kavach.agents.stores.orders import pause_in
from kavach.agents.stores.rows import Entry, Order
from kavach.agents.stores.signals import WAIT_FOR
from kavach.agents.stores.turns import QUEUED, Turn
from kavach.check.built_in import STORE


class Awaited(NamedTuple):
    """One thing that an event waits for. It names no call, no person and no other event."""

    kind: str  # "person", "doubt", "pause", "cancel", "turn", "signal", "agent", "timer", "worker" or "other"
    role: str = ""  # of the person


def awaited_by(agent: Started, status: EventStatus) -> list[Awaited]:
    """Empty while it is at work."""
    event = status.row.id
    if status.activity is Activity.RUNNING:
        return [] if agent.versions_at_work() else [Awaited("worker")]
    if status.activity is Activity.SLEEPING:
        return [Awaited("timer")]
    found = agent.read(partial(_people, event, agent.now())) + agent.read_events(partial(_other_events, event))
    return list(dict.fromkeys(found)) or [Awaited("other")]


def _people(event: int, now: int, store: Store) -> list[Awaited]:
    if store.find(Order, event=event):
        return [Awaited("cancel")]
    requests = [each for each in answers.requests(store.find, now, event=event) if not each.answer]
    asked = [Awaited("doubt") if answers.is_about_a_doubt(each) else Awaited("person", each.role) for each in requests]
    return asked + [Awaited("pause")] * bool(pause_in(store.find))


def _other_events(event: int, store: Store) -> list[Awaited]:
    started = store.find(Entry, event=event, state="started")
    names = {entry.name for entry in started}
    waits = {
        "turn": f"{STORE}.open" in names or any(turn.state == QUEUED for turn in store.find(Turn, event=event)),
        "signal": WAIT_FOR in names,
        "agent": any(entry.is_open_send for entry in started),
    }
    return [Awaited(kind) for kind, is_awaited in waits.items() if is_awaited]
