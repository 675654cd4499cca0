"""Finds a store's audit log, and changes the entries in it."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from kavach.agents.audit.entries import Fields, as_line
from kavach.agents.audit.file import LogFile, not_in_file, recorded_log, rewrite
from kavach.agents.audit.parsing import fields_of, torn_fields
from kavach.agents.edits.declaration import recorded
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import NEVER, Change, PendingAuditRow, Remove, Update
from kavach.agents.stores.running import Logged
from kavach.agents.stores.sqlite import SqliteStore
from kavach.host.operator.visit import Visit

if TYPE_CHECKING:
    from kavach.agents.stores.postgres import PostgresStore

Rewording = Callable[[Fields], Fields]
"""Gives the same dict for an entry that stays, and otherwise a new one."""

_PAGE = 1_000


def agent_of(visit: Visit) -> str:
    """The name of the agent whose store it is."""
    if record := recorded(visit.store.find):
        return record.agent
    store = visit.store
    return os.path.basename(os.path.abspath(visit.place) if isinstance(store, SqliteStore) else store.name)


def log_of(visit: Visit) -> LogFile | None:
    """None in a cluster, where the log is a table, and if the store has not been told of one."""
    return recorded_log(visit.store.find, visit.place) if isinstance(visit.store, SqliteStore) else None


def rewrite_logs(visits: Sequence[Visit], change: Rewording, paths: Iterable[str] = ()) -> int:
    """Changes each entry of these stores, of their logs and of the logs at `paths`. Gives how many it has changed.

    Agents may run meanwhile. A line that is no whole entry comes as `torn_fields` gives it.
    """
    stores = [visit.store for visit in visits if isinstance(visit.store, SqliteStore)]
    named = [*paths, *[log.path for log in map(log_of, visits) if log]]
    changed = 0
    for path in filter(os.path.isfile, dict.fromkeys(map(os.path.realpath, named))):
        try:
            changed += rewrite(path, partial(_changed_line, change), partial(_fit_pending, stores, change))
        except OSError as error:
            raise StoreError(f"the audit log {path} can't be rewritten: {error.strerror}") from None
    for store in [visit.store for visit in visits]:
        changed += _change_rows(store, PendingAuditRow, change)
        if not isinstance(store, SqliteStore):
            changed += _change_rows(store, Logged, change)
    return changed


def _changed_line(change: Rewording, line: bytes) -> bytes:
    text = line.decode(errors="surrogateescape")
    fields = fields_of(text) or torn_fields(text)
    if (new := change(fields)) == fields:
        return line
    text = new["torn"] if "torn" in fields else as_line(new, "JsonLines" if text.startswith("{") else "Text")
    return text.encode(errors="surrogateescape")


def _fit_pending(stores: list[SqliteStore], change: Rewording, file: int, size: int) -> bool:
    """A pending entry whose line is about to change would otherwise be written again after a crash."""
    changed = 0
    for store in stores:
        rows = store.find(PendingAuditRow)
        if written := set(rows) - set(not_in_file(rows, file, size)):
            store.commit([Remove(PendingAuditRow, "id", row.id) for row in written])
        changed += _change_rows(store, PendingAuditRow, change)
    return changed > 0


def _change_rows(store: SqliteStore | PostgresStore, table: type[PendingAuditRow | Logged], change: Rewording) -> int:
    changed, low = 0, -NEVER
    while rows := store.first(table, _PAGE, "id", low, NEVER):
        updates: list[Change] = []
        for row in rows:
            if (new := change(fields := json.loads(row.fields))) != fields:
                updates.append(Update(table, {"id": row.id, "fields": row.fields}, {"fields": json.dumps(new)}))
        if updates:
            store.commit(updates)
        changed, low = changed + len(updates), rows[-1].id + 1
    return changed
