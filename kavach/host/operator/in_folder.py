"""An operator's view of a store in an agent's folder."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from time import time_ns
from typing import TYPE_CHECKING, Any

from kavach.agents.stores import StoreError
from kavach.agents.stores.folder import unless_held
from kavach.agents.stores.rows import (
    RETRIED,
    UNDER_WAY,
    ApprovalRow,
    Change,
    Entry,
    EventRow,
    Notice,
    Remove,
    Setting,
    forget_event,
)
from kavach.agents.stores.sqlite import FILE_NAME, SqliteStore
from kavach.host.operator.visit import Visit

if TYPE_CHECKING:
    from kavach.observe.timelines.changes import Kept


class FolderVisit(Visit):
    """A visit to a folder. Unless its agent `is_live`, none can start until the visit ends."""

    idle, later = "is not running", "when it next starts"

    def __init__(self, folder: str, store: SqliteStore, is_live: bool) -> None:
        self.place, self.store, self.is_live = folder, store, is_live
        self.now = max([time_ns() // 1_000_000, *[int(row.value) for row in store.find(Setting, name="clock")]])

    def requests(self, **equal: int | str) -> list[ApprovalRow]:
        """Without a journal, a request ends with the process that made it."""
        return [
            r for r in super().requests(**equal) if self.is_live or r.about or self.store.find(EventRow, id=r.event)
        ]

    def cut_off_entries(self) -> list[Entry]:
        return [] if self.is_live else [entry for doubt in UNDER_WAY for entry in self.store.find(Entry, doubt=doubt)]

    def sends(self, events: Collection[int]) -> dict[int, str]:
        return {row.id: row.shown for event in events for row in self.store.find(EventRow, id=event)}

    def is_running(self, row: EventRow) -> bool:
        """A live agent runs every unfinished event, but for those that have stopped, which have a note."""
        return self.is_live and row.state == "unfinished" and not row.note

    def why_unfinished(self, row: EventRow) -> str:
        return row.note or "its process ended first; it goes on when the agent next starts"

    def retry(self, row: EventRow) -> str:
        again = row._replace(state="unfinished", strikes=0, ended=None, result=None)
        self.store.commit([again._replace(note=RETRIED), Remove(Notice, "event", row.id)])
        return f"when {row.agent} next starts, or is sent the same event"

    def remove(self, row: EventRow, changes: list[Change]) -> None:
        self.store.commit([*forget_event(row.id), *changes])


class InFolder:
    """A folder as a `Place`. Its store stays open, since opening checks all of it. It is locked only for a visit."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._store: SqliteStore | None = None
        self._inode: int | None = None

    def close(self) -> None:
        if self._store:
            self._store.close()
        self._store = None

    @contextmanager
    def visit(self) -> Iterator[Visit | None]:
        path, inode = os.path.join(self._folder, FILE_NAME), None
        try:
            inode = os.stat(path).st_ino
        except OSError as error:
            if not isinstance(error, FileNotFoundError) or os.path.lexists(path):
                raise StoreError(f"the store {path} can't be read: {error.strerror}") from None
        if inode != self._inode:
            self.close()
            self._inode = inode
        if inode is None:
            yield None
            return
        with unless_held(self._folder) as is_free:
            self._store = self._store or SqliteStore(path, is_in_use=not is_free)
            yield FolderVisit(self._folder, self._store, not is_free)

    @contextmanager
    def timelines(self) -> Iterator[Kept | None]:
        from kavach.observe.timelines import file

        if not os.path.exists(path := os.path.join(self._folder, file.FILE_NAME)):
            yield None
            return
        try:
            with closing(file.TimelineFile(self._folder)) as kept:
                kept.price()
                yield kept
        except sqlite3.Error as error:
            raise StoreError(f"{path} can't be read: {error}") from None

    def add_states(self, rows: list[dict[str, Any]]) -> None:
        if unended := [row for row in rows if row["ended"] is None]:
            with self.visit() as visit:
                state = "running" if visit and visit.is_live else "suspended"
                for row in unended:
                    row["state"] = "waiting" if visit and visit.waiting(event=row["id"]) else state
