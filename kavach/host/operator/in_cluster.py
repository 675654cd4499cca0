"""An operator's view of stores in a cluster. It needs no Temporal: workers pass each change on to that.

This module is imported without the extra `cluster` too, so that the page can say what is missing.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any

from kavach.agents.events.cancelling import GRACE_MS, cancelled, is_under_way, why_cancelled
from kavach.agents.stores import StoreError, needing_the_cluster_extra
from kavach.agents.stores.rows import NEVER, PAUSED, Change, Entry, EventRow, Notice, Order, Remove
from kavach.host.operator.visit import WHY_PARKED, Visit
from kavach.project.project import Project

if TYPE_CHECKING:
    from kavach.agents.cluster.leases import LeasedEvent
    from kavach.agents.stores.database import Database
    from kavach.agents.stores.postgres import PostgresStore
    from kavach.observe.timelines.changes import Kept

_WHY = {state: f"{why}, and holds no worker" for state, why in WHY_PARKED.items()} | {"queued": "it waits for a worker"}
_LOOK_SECONDS = 0.05
_TOO_LATE = "a worker has taken that event meanwhile, so nothing was changed"


class ClusterVisit(Visit):
    """A visit to a cluster's store. Nothing is locked, so a change is refused if a worker came first."""

    idle, later = "has no worker", "when a worker starts"

    def __init__(self, store: PostgresStore) -> None:
        from kavach.agents.cluster.leases import Leases

        self._leases = Leases(store)
        self._seen: dict[int, LeasedEvent | None] = {}
        self.place, self.store = f"`{store.name}` in the cluster", store
        self.is_live, self.now = bool(self._leases.versions()), store.now()

    def is_running(self, row: EventRow) -> bool:
        return (leased := self._leased(row)) is not None and leased.state == "running"

    def why_unfinished(self, row: EventRow) -> str:
        leased = self._leased(row)
        if leased and leased.state == "queued" and (refusals := self._leases.refusals([row.id])):
            return f"Temporal refuses to start its workflow: {refusals[0]}"
        return _WHY.get(leased.state, row.note) if leased else row.note

    def parked_as(self, row: EventRow) -> str:
        if (leased := self._leased(row)) is None or leased.state not in WHY_PARKED:
            return ""
        return PAUSED if leased.why == PAUSED else leased.state

    def under_way(self, event: int | None = None) -> list[Entry]:
        return [entry for entry in self._leases.started() if is_under_way(entry) and event in (None, entry.event)]

    def carry_out(self, order: Order) -> None:
        """A worker that has the event loses its right to write it."""
        give_up = monotonic() + GRACE_MS / 1000
        while self.under_way(order.event) and monotonic() < give_up:
            sleep(_LOOK_SECONDS)
        self._leases.end(order.event, lambda row: cancelled(self.store.find, row, order, self.now))

    def end_timeline(self, row: EventRow, order: Order) -> None:
        from kavach.observe.timelines.changes import Ended
        from kavach.observe.timelines.tables import TablesDestination

        with closing(TablesDestination(self._leases.store)) as timelines:
            timelines.write([Ended(row.id, self.now, "failed", why_cancelled(row, order), NEVER)], NEVER)

    def retry(self, row: EventRow, entry: Sequence[Change] = ()) -> str:
        if not self._leases.resume(self._unchanged(row), afresh=True):
            raise StoreError(_TOO_LATE)
        self.store.commit([Remove(Notice, "event", row.id)])
        self.store.commit(entry)
        return f"as soon as a worker of {row.agent} is free"

    def remove(self, row: EventRow, changes: list[Change]) -> None:
        if not self._leases.drop(self._unchanged(row), changes):
            raise StoreError(_TOO_LATE)

    def cut_off_entries(self) -> list[Entry]:
        return self._leases.cut_off()

    def _leased(self, row: EventRow) -> LeasedEvent | None:
        if row.id not in self._seen:
            self._seen[row.id] = self._leases.find(row.id)
        return self._seen[row.id]

    def _unchanged(self, row: EventRow) -> LeasedEvent:
        if not (leased := self._leased(row)) or leased.state == "running" or leased.row != row:
            raise StoreError(_TOO_LATE)
        return leased


class SharedStores:
    """A project's stores in its cluster. Each use tries afresh, so the page shows any trouble only while it lasts."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._cluster = project.deployment.cluster
        self._database: Database | None = None

    def close(self) -> None:
        if self._database:
            self._database.close()

    def database(self) -> Database:
        assert self._cluster is not None
        with needing_the_cluster_extra():
            from kavach.agents.stores.database import database_of
        self._database = self._database or database_of(self._cluster, self._project.variables)
        return self._database

    def names(self) -> list[str]:
        """Of all the project's stores, whether or not its program still declares their agents."""
        database, cluster = self.database(), self._cluster
        from kavach.agents.stores.postgres import PostgresStore

        return [name for name in PostgresStore.names(database) if cluster and name.startswith(f"{cluster.package}/")]

    def find(self, name: str) -> PostgresStore | None:
        database = self.database()
        from kavach.agents.stores.postgres import PostgresStore

        return PostgresStore.existing(database, name)


class InCluster:
    """A store in the cluster as a `Place`."""

    def __init__(self, stores: SharedStores, name: str) -> None:
        self._stores = stores
        self._name = name

    def close(self) -> None:
        """The database is shared."""

    @contextmanager
    def visit(self) -> Iterator[Visit | None]:
        yield ClusterVisit(store) if (store := self._stores.find(self._name)) else None

    @contextmanager
    def timelines(self) -> Iterator[Kept | None]:
        store = self._stores.find(self._name)
        from kavach.observe.timelines.tables import TimelineTables

        yield TimelineTables(store) if store else None

    def add_states(self, rows: list[dict[str, Any]]) -> None:
        """They came with the rows."""
