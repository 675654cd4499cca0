"""An operator's view of a store in an agent's folder."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from time import monotonic, sleep, time_ns
from typing import TYPE_CHECKING, Any

from kavach.agents.events.cancelling import carried_out, is_under_way, senders_are_due, why_cancelled
from kavach.agents.stores import StoreError
from kavach.agents.stores.folder import RESTORING, taken_at, unless_held
from kavach.agents.stores.rows import (
    NEVER,
    RETRIED,
    UNDER_WAY,
    ApprovalRow,
    Change,
    Entry,
    EventRow,
    Notice,
    Order,
    Remove,
    Setting,
    forget_event,
)
from kavach.agents.stores.sqlite import FILE_NAME, SqliteStore
from kavach.host.operator.event_states import is_open, set_states
from kavach.host.operator.visit import WHY_PARKED, Visit
from kavach.interp.errors import NotDone

if TYPE_CHECKING:
    from kavach.observe.timelines.changes import Kept

_LOOK_SECONDS, _IDLE_SECONDS, _PATIENCE_SECONDS = 0.02, 1, 20


class FolderVisit(Visit):
    """A visit to a folder. Unless its agent `is_live`, none can start until the visit ends."""

    idle, later = "is not running", "when it next starts"

    def __init__(self, folder: str, store: SqliteStore, is_live: bool) -> None:
        self.place, self.store, self.is_live = folder, store, is_live
        self.may_have_orphans = not is_live
        self.now = max([time_ns() // 1_000_000, *[int(row.value) for row in store.find(Setting, name="clock")]])

    def requests(self, **equal: int | str) -> list[ApprovalRow]:
        """Without a journal, a request ends with the process that made it."""
        return [
            r for r in super().requests(**equal) if self.is_live or r.about or self.store.find(EventRow, id=r.event)
        ]

    def cut_off_entries(self) -> list[Entry]:
        return [] if self.is_live else [entry for doubt in UNDER_WAY for entry in self.store.find(Entry, doubt=doubt)]

    def is_running(self, row: EventRow) -> bool:
        """A live agent runs every unfinished event that is not parked, and has no note of why it stopped."""
        return self.is_live and row.state == "unfinished" and not row.note and not row.parked_until

    def parked_as(self, row: EventRow) -> str:
        return row.parked_as

    def under_way(self, event: int | None = None) -> list[Entry]:
        rows = self.store.find(EventRow, state="unfinished", parked_until=0) if self.is_live else []
        events = [row.id for row in rows if not row.note and event in (None, row.id)]
        return [entry for id in events for entry in self.store.find(Entry, event=id) if is_under_way(entry)]

    def carry_out(self, order: Order) -> None:
        """A live agent does that itself. But one with nothing to run or wake does not look for orders."""
        began = monotonic()
        while self.store.find(Order, event=order.event):
            with unless_held(self.place) as is_free:  # its process may have ended since the visit began
                rows = [row for row in self.store.find(EventRow, id=order.event) if row.ended is None]
                is_held, waited = any(self.is_running(row) or row.parked_until for row in rows), monotonic() - began
                if is_free or (waited > _IDLE_SECONDS and not is_held):
                    self.store.commit(carried_out(self.store.find, order, self.now))
                    return
            if waited > _PATIENCE_SECONDS:
                why = f"the process that runs the agent in {self.place} has not ended the event yet"
                raise NotDone(why, "it makes no further call, and ends when that process goes on or starts again")
            sleep(_LOOK_SECONDS)

    def end_timeline(self, row: EventRow, order: Order) -> None:
        from kavach.observe.timelines import file
        from kavach.observe.timelines.changes import Ended

        if os.path.exists(os.path.join(self.place, file.FILE_NAME)):
            with suppress(sqlite3.Error), closing(file.FileDestination(self.place)) as timelines:
                timelines.write([Ended(row.id, self.now, "failed", why_cancelled(row, order))], NEVER)

    def why_unfinished(self, row: EventRow) -> str:
        if row.parked_until:
            return WHY_PARKED[row.parked_as] + f"; it goes on when {row.agent} next starts" * (not self.is_live)
        return row.note or "its process ended first; it goes on when the agent next starts"

    def retry(self, row: EventRow, entry: Sequence[Change] = ()) -> str:
        again = row._replace(state="unfinished", strikes=0, ended=None, result=None, parked_until=0, parked_as="")
        is_woken = row.origin and self.is_live  # since nobody will send it again
        again = (
            again._replace(note="", parked_until=1, parked_as="sleeping") if is_woken else again._replace(note=RETRIED)
        )
        self.store.commit([again, Remove(Notice, "event", row.id), senders_are_due(row.id), *entry])
        if is_woken:
            return "in a moment"
        return f"when {row.agent} next starts, or is sent the same event"

    def remove(self, row: EventRow, changes: list[Change]) -> None:
        self.store.commit([*forget_event(row.id), senders_are_due(row.id), *changes])


class InFolder:
    """A folder as a `Place`. Its store stays open, and is locked only for a visit."""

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
        if os.path.lexists(os.path.join(self._folder, RESTORING)):
            raise StoreError(f"a restore into {self._folder} is unfinished: wait for it, or run it again")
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
            self._store = self._store or SqliteStore(path, is_in_use=not is_free, in_a_hurry=True)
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
        if timelines := list(filter(is_open, rows)):
            with self.visit() as visit:
                if visit:
                    set_states(timelines, visit, taken_at(self._folder))
                for timeline in [] if visit else timelines:
                    timeline["state"] = "ended"
