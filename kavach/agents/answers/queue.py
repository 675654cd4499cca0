"""The requests that wait, read a page at a time and counted, so that a long queue is never loaded whole."""

import heapq
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from kavach.agents.answers import is_in_hand
from kavach.agents.answers.deadlines import Deadlines, unattended
from kavach.agents.stores import Store
from kavach.agents.stores.cases import as_request
from kavach.agents.stores.orders import pause_in, standing_still
from kavach.agents.stores.rows import NEVER, ApprovalRow, Case

Mark = tuple[int, str]
"""A place in the queue: when a request was made, and its id."""

START: Mark = (0, "")
_BATCH = 256


def mark_of(request: ApprovalRow) -> Mark:
    return request.asked, request.id


def in_order(
    store: Store, now: int, roles: Collection[str] | None = None, after: Mark = START, cut_off: Sequence[Case] = ()
) -> Iterator[ApprovalRow]:
    """Those that can be answered, calls in doubt included, the oldest first. With no `roles`, those of every role."""
    pause = pause_in(store.find)
    doubts = sorted(map(as_request, unattended(store, now, roles, cut_off)), key=mark_of)
    stored = [_stored(store, after[0], **equal) for equal in _filters(roles)]
    seen = {doubt.id for doubt in doubts}
    for found in heapq.merge(doubts, *stored, key=mark_of):
        request = standing_still(found, pause, now)
        is_listed = request.id in seen and request.until != NEVER  # a call has come to wait for it meanwhile
        if mark_of(request) <= after or request.until <= now or is_listed:
            continue
        if request.until == NEVER or not is_in_hand(store.find, request):
            yield request


def oldest(
    store: Store, now: int, most: int, roles: Collection[str] | None = None, after: Mark = START
) -> list[ApprovalRow]:
    return list(islice(in_order(store, now, roles, after), most))


def count_waiting(store: Store, now: int, roles: Collection[str] | None = None) -> int:
    return Deadlines(store, now, roles).count()


def _filters(roles: Collection[str] | None) -> list[dict[str, str]]:
    return [{"answer": ""}] if roles is None else [{"answer": "", "role": role} for role in set(roles)]


def _stored(store: Store, since: int, **equal: str) -> Iterator[ApprovalRow]:
    """A batch may end among the requests of one millisecond, so those are read together."""
    while len(batch := store.first(ApprovalRow, _BATCH, "asked", since, NEVER, **equal)) == _BATCH:
        last = batch[-1].asked
        batch = [request for request in batch if request.asked < last]
        batch += store.first(ApprovalRow, NEVER, "asked", last, last, **equal)  # `find` would go through all that wait
        yield from sorted(batch, key=mark_of)
        since = last + 1
    yield from sorted(batch, key=mark_of)
