"""What is left in the store of an event that an operator gives up. No process may be running it."""

from kavach.agents.answers.closing import Sequel, closing
from kavach.agents.ending import failure
from kavach.agents.journal import outcomes
from kavach.agents.journal.happened import effects_of
from kavach.agents.journal.journal import DEADLINE, is_timer
from kavach.agents.journal.stopping import left_behind
from kavach.agents.stores import Find
from kavach.agents.stores.cases import cut_off, denials, key_row
from kavach.agents.stores.closed_requests import Fate
from kavach.agents.stores.closing import losing_track
from kavach.agents.stores.rows import (
    FILED,
    ApprovalRow,
    Case,
    CaseState,
    Change,
    Entry,
    EventRow,
    Holder,
    Order,
    Remove,
    Update,
    clear_journal,
)
from kavach.agents.stores.running import ParkedSender
from kavach.agents.stores.signals import Waiter, Withdraw
from kavach.agents.stores.turns import LeaveLine
from kavach.check.built_in import STORE

GRACE_MS = 3_000  # for which a call in flight may still end, before it is cut off and left in doubt


def given_up(find: Find, row: EventRow, now: int) -> list[Change]:
    """Its doubts go to an operator, its denials stand, and it holds no turn and no signal."""
    entries = find(Entry, event=row.id)
    return [
        *[change for each in cut_off(find, entries, now) for change in each.changes],
        *left_behind(find, row, now),
        *denials(find, row, entries, now),
        *_closing_requests(find, row, now),
        Update(Case, {"event": row.id, "state": CaseState.OPEN}, {"quiet_until": 0}),
        Remove(Holder, "event", row.id),
        *places_given_up(find, row.id),
        Remove(Order, "event", row.id),
    ]


def _closing_requests(find: Find, row: EventRow, now: int) -> list[Change]:
    orders = find(Order, event=row.id)
    sequel = Sequel(Fate.CANCELLED, orders[0].reason, orders[0].who) if orders else Sequel(Fate.DROPPED)
    return [losing_track(event=row.id), *closing(find(ApprovalRow, event=row.id), sequel, now)]


def places_given_up(find: Find, event: int) -> list[Change]:
    """Its turn goes to the next event, and a signal that is held for it to the next waiter."""
    return [LeaveLine(event), *[Withdraw(waiter.id, waiter.key) for waiter in find(Waiter, event=event)]]


def cancelled(find: Find, row: EventRow, order: Order, now: int) -> list[Change]:
    """It ends with a failure, which a resend of its key gets too. Its journal keeps only the names of its effects."""
    effects = effects_of(find, row)
    sends = [entry for entry in find(Entry, event=row.id) if entry.is_open_send]
    why = why_cancelled(row, order)
    ended = row._replace(state="cancelled", ended=now, result=outcomes.save(failure(why)), effects=len(effects))
    ended = ended._replace(arguments="{}", parameters="{}", strikes=0, note="", ended_by="", awaits_resend=0)
    return [
        *given_up(find, row, now),
        *clear_journal(row.id),
        *[entry._replace(state="ended", doubt="", outcome=None) for entry in effects],
        *sends,
        ended._replace(parked_until=0, parked_as=""),
        *[key_row(ended)] * row.has_lasting_key,
    ]


def carried_out(find: Find, order: Order, now: int) -> list[Change]:
    """The commit of a cancel on one machine. If the event has ended by itself, only the order goes."""
    rows = [row for row in find(EventRow, id=order.event) if row.ended is None]
    changes = [change for row in rows for change in [*cancelled(find, row, order, now), senders_are_due(row.id)]]
    return [*changes, Remove(Order, "event", order.event)]


def why_cancelled(row: EventRow, order: Order) -> str:
    return f"event {row.name} was cancelled by {order.who}" + f": {order.reason}" * bool(order.reason)


def is_under_way(entry: Entry) -> bool:
    """Whether its call has started and not ended, and is no mere wait."""
    is_wait = entry.name in (DEADLINE, f"{STORE}.open") or is_timer(entry) or entry.is_open_send
    return entry.state == "started" and entry.doubt != FILED and not is_wait


def senders_are_due(event: int) -> Update:
    """On one machine, wakes the parked events that wait for this one."""
    return Update(ParkedSender, {"event": event}, {"is_due": 1})
