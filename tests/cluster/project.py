"""A project in a cluster, seen from outside."""

import json
import signal
from contextlib import closing

from kavach.agents.cluster.leases import Leases
from kavach.agents.stores import Answer
from kavach.agents.stores.database import Database
from kavach.agents.stores.postgres import PostgresStore
from tests.durability.project import Project

HEARTBEAT = 3  # seconds


class ClusterProject(Project):
    """Its `main` sends nothing when it has no arguments, so a worker only takes events."""

    def __init__(self, launcher, folder, postgres, temporal):
        super().__init__(launcher, folder)
        self.postgres = postgres
        self.temporal = temporal
        self.env = {"DATABASE_URL": postgres.new_database()}
        self.database = Database(self.env["DATABASE_URL"])

    def install(self, program, in_cluster=True, heartbeat=HEARTBEAT):
        super().install(program)
        if in_cluster:
            with open(self.folder / "kavach.toml", "a") as manifest:
                manifest.write(f'[cluster]\ntemporal = "{self.temporal.address}"\nheartbeat = {heartbeat}\n')

    def worker(self, *flags):
        worker = self.command("worker", *flags)
        return worker.until(lambda: "Taking events of Desk" in worker.errors)

    def stop(self, *workers):
        for worker in workers:
            worker.send(signal.SIGTERM)
        return [worker.end() for worker in workers]

    def shared(self, agent="Desk"):
        return PostgresStore(self.database, f"desk/{agent}")

    def state(self, event=1, agent="Desk"):
        standing = Leases(self.shared(agent)).standing(event)
        return standing and standing.state

    def rows(self, table, **equal):
        found = []
        for name in PostgresStore.names(self.database):
            with closing(PostgresStore(self.database, name)) as store:
                found += store.find(table, **equal)
        return found

    def audit(self):
        code, out, _ = self.command("audit", "--format", "json").end()
        assert code == 0
        return [json.loads(line) for line in out.splitlines()]

    def answer(self, request, answer="approved"):
        self.shared(request.agent).answer(Answer(request.id, answer, "olga"))

    def change(self, *changes):
        self.shared().commit(changes)
