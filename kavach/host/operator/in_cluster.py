"""A project's stores in a cluster, for an operator. It needs no Temporal: workers pass each change on to that."""

from kavach.agents.cluster.leases import Leases, Standing
from kavach.agents.stores import StoreError
from kavach.agents.stores.database import Database, database_of
from kavach.agents.stores.postgres import PostgresStore
from kavach.agents.stores.rows import EventRow
from kavach.host.operator.places import Places, Visit
from kavach.project.project import Project

_WHY = {
    "queued": "it waits for a worker",
    "waiting": "it waits for a person, another agent or its turn in a conversation, and holds no worker",
    "sleeping": "it waits for a timer, and holds no worker",
}


class ClusterVisit(Visit):
    """It `is_live` while it has a worker. Nothing is locked, so a change is refused if a worker came first."""

    later = "when a worker starts"
    store: PostgresStore

    def __init__(self, store: PostgresStore) -> None:
        self._leases = Leases(store)
        self._seen: dict[int, Standing | None] = {}
        super().__init__(f"`{store.name}` in the cluster", store, bool(self._leases.versions()), store.now())

    def is_running(self, row: EventRow) -> bool:
        return self.state(row.id) == "running"

    def why_unfinished(self, row: EventRow) -> str:
        return _WHY.get(self.state(row.id), row.note)

    def version(self, row: EventRow) -> str:
        return standing.version if (standing := self._standing(row.id)) else ""

    def retry(self, row: EventRow, agent: str) -> str:
        if not self._leases.resume(self._unchanged(row), afresh=True):
            raise self._too_late()
        return f"as soon as a worker of {agent} is free"

    def remove(self, row: EventRow) -> None:
        if not self._leases.drop(self._unchanged(row)):
            raise self._too_late()

    def state(self, event: int) -> str:
        """As `Standing` has it, or `gone`."""
        return standing.state if (standing := self._standing(event)) else "gone"

    def _standing(self, event: int) -> Standing | None:
        if event not in self._seen:
            self._seen[event] = self._leases.standing(event)
        return self._seen[event]

    def _unchanged(self, row: EventRow) -> Standing:
        if not (standing := self._standing(row.id)) or standing.state == "running" or standing.row != row:
            raise self._too_late()
        return standing

    def _too_late(self) -> StoreError:
        return StoreError("a worker has taken that event meanwhile, so nothing was changed")


def database_for(project: Project) -> Database:
    assert project.deployment.cluster is not None
    return database_of(project.deployment.cluster, project.variables)


def shared_stores(places: Places, database: Database) -> list[PostgresStore]:
    assert places.project.deployment.cluster is not None
    if places.is_whole_project:
        prefix = f"{places.project.deployment.cluster.package}/"
        return [PostgresStore(database, name) for name in PostgresStore.names(database) if name.startswith(prefix)]
    names = dict.fromkeys([settings.shared_as for settings in places.agents.values()])
    return [store for name in names if name and (store := PostgresStore.existing(database, name))]
