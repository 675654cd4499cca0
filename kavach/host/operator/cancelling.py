"""Cancels an event, with those that it has sent to other agents.

The order comes first, and from then on no call of the event starts. Whoever can then ends it: the process that has it,
or else this one. If this one is killed, the order stands, and the next start or the next `cancel` carries it out.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from kavach.agents.journal.happened import effects_of
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import SENT, ApprovalRow, Case, CaseState, Entry, EventRow, Order
from kavach.host.operator.acts import Act, commit_act
from kavach.host.operator.events import unfinished_event
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone


class Cancelled(NamedTuple):
    """An event that has been cancelled, and what it had done."""

    id: str
    shown: str
    done: list[str]  # its calls that had an effect
    in_doubt: list[Case]
    withdrawn: list[str]  # its requests, by id
    going_on: list[str]  # its sends whose events others may wait for too


class _HasEnded(NotDone):
    """The event came to its own end first."""


def cancel(visits: Sequence[Visit], id: str, who: str, reason: str = "") -> list[Cancelled]:
    """The event comes first."""
    return _cancel(visits, *unfinished_event(visits, id), who, reason)


def is_within_reach(visit: Visit, event: int, roles: Collection[str] | None) -> bool:
    """Whether an operator who sees only the requests for these `roles` may cancel it. With None they see all."""
    return roles is None or any(request.role in roles for request in visit.store.find(ApprovalRow, event=event))


def _cancel(visits: Sequence[Visit], visit: Visit, row: EventRow, who: str, reason: str) -> list[Cancelled]:
    find = visit.store.find
    requests = [request.id for request in find(ApprovalRow, event=row.id) if not request.answer]
    order = next(iter(find(Order, event=row.id)), None)
    if order is None:
        commit_act(visit, Act(who, "cancel", row.id, reason=reason), [order := Order(row.id, who, visit.now, reason)])
    visit.carry_out(order)
    if not (ended := find(EventRow, id=row.id, state="cancelled")):
        raise _HasEnded(f"event `{row.name}` has ended by itself meanwhile", f"see `kavach audit --event {row.name}`")
    with suppress(StoreError):  # nothing depends on timelines
        visit.end_timeline(ended[0], order)
    others: list[Cancelled] = []
    going_on = []
    for send in [entry for entry in find(Entry, event=row.id) if entry.is_open_send]:
        sent = [(each, it) for each in visits for it in each.store.find(EventRow, once=SENT + send.call_key)]
        if sent and sent[0][1].ended is None:
            with suppress(_HasEnded):
                others += _cancel(visits, *sent[0], who, reason)
                continue
        going_on.append(send.shown)
    done = [entry.shown for entry in effects_of(find, row)]
    doubts = find(Case, event=row.id, state=CaseState.OPEN)
    withdrawn = [request for request in requests if request not in [case.asked_as for case in doubts]]
    return [Cancelled(row.name, row.shown, done, doubts, withdrawn, going_on), *others]
