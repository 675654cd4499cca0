"""Moves an agent's store from its folder into a cluster's database.

The rows go in one transaction, and the file is renamed after it. Until then this machine starts the agent in neither
place, and a second try finds that the rows are there and only renames.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple, TypeVar

from kavach.agents.audit.log import not_in_log
from kavach.agents.cluster.leases import Leases
from kavach.agents.settings import Settings
from kavach.agents.stores import Store, StoreError
from kavach.agents.stores.database import Database, Session
from kavach.agents.stores.folder import RETIRED, Folder
from kavach.agents.stores.lasting import LASTING_TABLES
from kavach.agents.stores.postgres import PostgresStore, steps
from kavach.agents.stores.rows import (
    SENT,
    ApprovalRow,
    Change,
    Charge,
    EventRow,
    Holder,
    MessageRow,
    PendingAuditRow,
    Reader,
    Setting,
)
from kavach.agents.stores.running import Logged
from kavach.agents.stores.sqlite import FILE_NAME

T = TypeVar("T")

_MOVED = "moved"  # the setting that says which state of the file was moved
_BATCH = 500
_NO_SENDER = 0  # whose lock nobody holds, so that the first equal send takes the event up
_LEASES = """
    INSERT INTO @.leases (event, workflow, state, sender, parked, version, fence)
    SELECT *, '', 1 FROM unnest(%s::bigint[], %s::text[], %s::text[], %s::bigint[], %s::boolean[])"""


class Moved(NamedTuple):
    """How many rows of each kind a migration has moved."""

    unfinished: int
    keys: int
    requests: int
    charges: int
    conversations: int


def migrate(settings: Settings, database: Database, more: Callable[[PostgresStore, Session], None]) -> Moved | None:
    """None if only the rename was left. `more` copies what lies beside the store, in the same transaction."""
    assert settings.shared_as is not None
    path = os.path.join(settings.folder, FILE_NAME)
    with ExitStack() as stack:
        stack.callback((folder := Folder(settings.folder)).release)
        if os.path.lexists(path + RETIRED):
            raise StoreError(f"{path}{RETIRED} is in the way, from an earlier move: put it elsewhere first")
        with closing(folder.open_store()) as old:
            moved = _copy(old, PostgresStore.create(database, settings.shared_as), settings, more)
        try:
            for suffix in ("-wal", "-shm", ""):  # the first two are there while another program reads the file
                if os.path.lexists(path + suffix):
                    os.rename(path + suffix, path + RETIRED + suffix)
        except OSError as error:
            raise StoreError(f"{path} was copied, but can't be renamed ({error.strerror}): try again") from None
    return moved


def _copy(
    old: Store, new: PostgresStore, settings: Settings, more: Callable[[PostgresStore, Session], None]
) -> Moved | None:
    counters = dict(old.find(Setting))
    mark = Setting(_MOVED, f"{counters['identity']} {counters.get('runs', 0)}")
    events, charges, said = old.find(EventRow), old.find(Charge), old.find(MessageRow)
    unfinished = {row.id for row in events if row.ended is None}
    known = {row.id for row in events}  # the requests of others died with their process
    requests = [request for request in old.find(ApprovalRow) if request.event in known]
    moved = Moved(
        len(unfinished),
        sum(row.once is not None for row in events),
        sum(not request.answer for request in requests),
        len(charges),
        len({row.conversation for row in said}),
    )
    if new.find(Setting, name=_MOVED) == [mark]:
        return None
    unlogged = not_in_log(old.find(PendingAuditRow), settings.audit_file or "", settings.audit_format)
    changed: dict[type, Sequence[Change]] = {  # the tables that are not copied as they are
        Setting: [Setting("identity", counters["identity"]), mark],
        EventRow: [_in_cluster(row) for row in events],
        ApprovalRow: requests,
        Reader: [reader for reader in old.find(Reader) if reader.event in known],
        Holder: [holder for holder in old.find(Holder) if holder.event in unfinished],
        PendingAuditRow: [Logged(row.id, row.fields) for row in unlogged],
    }
    leases = Leases(new)
    with new.database.transaction() as session:
        session.run("SET LOCAL idle_in_transaction_session_timeout = '10min'")
        _take_unused(new, session, int(counters.get("events", 0)), int(counters.get("runs", 0)))
        for table in LASTING_TABLES:
            for batch in _batches(changed[table] if table in changed else old.find(table)):
                new.run("SELECT @.apply(%s)", steps(batch), session=session)
        for some in _batches(events):
            made = [
                (
                    r.id,
                    leases.workflow(r.handler, _key(r)),
                    _state(r),
                    None if r.once else _NO_SENDER,
                    bool(r.parked_until),
                )
                for r in some
            ]
            new.run(_LEASES, *map(list, zip(*made, strict=True)), session=session)
        new.run("SELECT @.wake(event) FROM @.leases WHERE state = 'queued'", session=session)
        more(new, session)
    return moved


def _take_unused(new: PostgresStore, session: Session, events: int, runs: int) -> None:
    """Two histories of one agent cannot be merged: their events have the same numbers."""
    new.run("LOCK TABLE @.leases, @.versions IN EXCLUSIVE MODE", session=session)
    if new.run("SELECT 1 FROM @.versions WHERE @.time_left(renewed, patience) > 0", session=session):
        raise StoreError(f"a worker is running `{new.name}` in the cluster: stop it first")
    used = "SELECT 1 FROM @.settings WHERE name = 'moved' UNION SELECT 1 FROM @.event_numbers WHERE is_called"
    if new.run(used, session=session):
        is_used = new.run("SELECT is_called FROM @.event_numbers", session=session)[0][0]
        holds = "has accepted events in the cluster" if is_used else "was filled from another copy of this store"
        raise StoreError(
            f"`{new.name}` {holds}, and the two can't be merged",
            "whichever you give up, its keys, totals and unfinished events are forgotten, so its effects can be "
            f"repeated. To give up the cluster's, run `DROP SCHEMA {new.schema} CASCADE`, and move the file again. To "
            "give up the file, put it elsewhere",
        )
    numbers = "SELECT setval('@.event_numbers', %s, false), setval('@.runs', %s, false)"
    new.run(numbers, events + 1, runs + 1, session=session)


def _in_cluster(row: EventRow) -> EventRow:
    """There its lease says how it waits."""
    awaits_resend = row.awaits_resend * (row.ended is not None)
    return row._replace(once=_key(row), awaits_resend=awaits_resend, parked_until=0, parked_as="")


def _key(row: EventRow) -> str:
    return f"{SENT}moved {row.id}" if row.once is None else row.once


def _state(row: EventRow) -> str:
    return "ended" if row.ended is not None else "stopped" if row.is_set_aside else "queued"


def _batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))
