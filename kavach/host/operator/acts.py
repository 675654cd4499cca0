"""Puts what an operator does in the audit log."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from kavach.agents.answers import approvals_of
from kavach.agents.audit.acts import Act, act_entry, marking, pending_acts, write_acts
from kavach.agents.audit.file import LogFile, is_plain, mark_of
from kavach.agents.finished_call import Approval
from kavach.agents.stores import Store, StoreError
from kavach.agents.stores.rows import ApprovalRow, Change, PendingAuditRow, Remove
from kavach.agents.stores.running import Logged
from kavach.agents.stores.sqlite import SqliteStore
from kavach.host.operator.logs import agent_of, log_of
from kavach.host.operator.visit import Visit

__all__ = ["Act", "commit_act", "deliver", "deliver_to", "logged"]

_DISCARDING = ("cancel", "drop")


def commit_act(visit: Visit, act: Act, changes: Sequence[Change] = ()) -> None:
    """Makes the changes, and with them the audit log's entry."""
    with logged(visit, act) as entry:
        visit.store.commit([*changes, *entry])


@contextmanager
def logged(visit: Visit, act: Act) -> Iterator[list[Change]]:
    """Gives the entry as changes, for an action that makes its own commit."""
    if act.name in _DISCARDING:
        act = act._replace(discarded=_answers_of(visit, act.event))
    row = act_entry(act, agent_of(visit), visit.now)
    if log := log_of(visit):
        with suppress(OSError):  # marked from the start, so that a restored copy of the store does not write it again
            row = row._replace(start=mark_of(os.stat(log.path)) if os.path.exists(log.path) else 0)
    yield [row if isinstance(visit.store, SqliteStore) else Logged(row.id, row.fields)]
    deliver(visit)


def deliver(visit: Visit) -> None:
    """Moves operators' entries from the store to the log.

    It never fails, since the actions are done. What it cannot move is safe in the store, where `kavach audit` finds it.
    """
    with suppress(StoreError):
        if isinstance(visit.store, SqliteStore):
            deliver_to(log_of(visit), visit.store)
        elif rows := pending_acts(visit.store):
            visit.store.commit([c for r in rows for c in (Remove(PendingAuditRow, "id", r.id), Logged(r.id, r.fields))])


def deliver_to(log: LogFile | None, store: Store) -> None:
    """A log such as `/dev/stdout` is left to the agent, since here that name means something else."""
    with suppress(OSError, StoreError):
        if log is None or (os.path.exists(log.path) and not is_plain(log.path)) or not (rows := pending_acts(store)):
            return
        if not os.path.exists(log.path) and os.stat(os.path.dirname(log.path) or os.curdir).st_uid != os.geteuid():
            return  # the agent could not write a file that another user has made
        store.commit(marking(rows, log.path))
        store.commit([Remove(PendingAuditRow, "id", row.id) for row in write_acts(store, log)])


def _answers_of(visit: Visit, event: int) -> tuple[tuple[ApprovalRow, Approval], ...]:
    """Those that people have given to calls of this event which will now never run."""
    requests = visit.store.find(ApprovalRow, event=event)
    return tuple((request, each) for request in requests for each in approvals_of(request, visit.now) if each.by)
