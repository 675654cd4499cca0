"""Where the page finds an agent's store and timelines: in a folder, or in a cluster's database."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from kavach.agents.stores import StoreError, needing_the_cluster_extra
from kavach.agents.stores.rows import ApprovalRow, EventRow
from kavach.agents.stores.sqlite import FILE_NAME, SqliteStore
from kavach.host.operator import places
from kavach.host.operator.places import Visit
from kavach.observe.timelines import file
from kavach.observe.timelines.changes import Kept
from kavach.observe.timelines.file import TimelineFile
from kavach.project.project import Project

if TYPE_CHECKING:
    from kavach.agents.stores.database import Database
    from kavach.agents.stores.postgres import PostgresStore


class InFolder:
    """Its store stays open, since opening checks all of it, but the folder is locked only for a moment."""

    idle = "is not running"  # is said of an agent that is not live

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
        """None until the agent has made its store."""
        path, inode = os.path.join(self._folder, FILE_NAME), None
        try:
            with suppress(FileNotFoundError):
                inode = os.stat(path).st_ino
        except OSError as error:
            raise StoreError(f"the store {path} can't be read: {error.strerror}") from None
        if inode != self._inode:
            self.close()
            self._inode = inode
        if inode is None:
            yield None
            return
        self._store = self._store or SqliteStore(path)
        with places.visit(self._folder, self._store) as found:
            yield found

    @contextmanager
    def timelines(self) -> Iterator[Kept | None]:
        if not os.path.exists(path := os.path.join(self._folder, file.FILE_NAME)):
            yield None
            return
        try:
            with closing(TimelineFile(self._folder)) as kept:
                kept.price()
                yield kept
        except sqlite3.Error as error:
            raise StoreError(f"{path} can't be read: {error}") from None

    def waiting(self, visit: Visit) -> list[ApprovalRow]:
        """Without a journal, a request ends with the process that made it."""
        return [r for r in _unanswered(visit) if visit.is_live or visit.store.find(EventRow, id=r.event)]

    def sends(self, visit: Visit, events: Collection[int]) -> dict[int, str]:
        return {row.id: row.shown for event in events for row in visit.store.find(EventRow, id=event)}

    def add_states(self, rows: list[dict[str, Any]]) -> None:
        """The store says whether an event without an end runs, waits for a person, or waits for its process."""
        if unended := [row for row in rows if row["ended"] is None]:
            with self.visit() as visit:
                asking = {request.event for request in self.waiting(visit)} if visit else set()
                state = "running" if visit and visit.is_live else "suspended"
            for row in unended:
                row["state"] = "waiting" if row["id"] in asking else state


class SharedStores:
    """A project's stores in its cluster. Each use tries afresh, so the page shows any trouble only while it lasts."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._database: Database | None = None

    def close(self) -> None:
        if self._database:
            self._database.close()

    def names(self) -> list[str]:
        database, cluster = self._open(), self._project.deployment.cluster
        from kavach.agents.stores.postgres import PostgresStore

        return [name for name in PostgresStore.names(database) if cluster and name.startswith(f"{cluster.package}/")]

    def find(self, name: str) -> PostgresStore | None:
        database = self._open()
        from kavach.agents.stores.postgres import PostgresStore

        return PostgresStore.existing(database, name)

    def _open(self) -> Database:
        with needing_the_cluster_extra():
            from kavach.host.operator.in_cluster import database_for
        self._database = self._database or database_for(self._project)
        return self._database


class InCluster:
    """The database may be far away, so no method makes a query for each row."""

    idle = "has no worker"

    def __init__(self, stores: SharedStores, name: str) -> None:
        self._stores = stores
        self._name = name

    def close(self) -> None:
        pass

    @contextmanager
    def visit(self) -> Iterator[Visit | None]:
        store = self._stores.find(self._name)
        from kavach.host.operator.in_cluster import ClusterVisit

        yield ClusterVisit(store) if store else None

    @contextmanager
    def timelines(self) -> Iterator[Kept | None]:
        store = self._stores.find(self._name)
        from kavach.observe.timelines.tables import TimelineTables

        yield TimelineTables(store) if store else None

    def waiting(self, visit: Visit) -> list[ApprovalRow]:
        return _unanswered(visit)

    def sends(self, visit: Visit, events: Collection[int]) -> dict[int, str]:
        from kavach.host.operator.in_cluster import ClusterVisit

        assert isinstance(visit, ClusterVisit)
        return dict(visit.store.run("SELECT id, shown FROM @.events WHERE id = ANY (%s::bigint[])", list(events)))

    def add_states(self, rows: list[dict[str, Any]]) -> None:
        """They came with the rows."""


Place = InFolder | InCluster


def _unanswered(visit: Visit) -> list[ApprovalRow]:
    return [request for request in visit.store.find(ApprovalRow, answer="") if request.until > visit.now]
