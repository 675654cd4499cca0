"""A project in a cluster, seen from outside."""

import json
import signal
from contextlib import closing, contextmanager

from kavach.agents import answers
from kavach.agents.cluster.leases import Leases
from kavach.agents.stores.database import Database
from kavach.agents.stores.postgres import PostgresStore
from kavach.agents.stores.rows import Answer
from tests.durability.project import Project, until

HEARTBEAT = 3  # seconds


def manifest_table(temporal, heartbeat=HEARTBEAT):
    return f'[cluster]\ntemporal = "{temporal.address}"\nheartbeat = {heartbeat}\n'


class ClusterProject(Project):
    """Its `main` sends nothing when it has no arguments, so a worker only takes events."""

    def __init__(self, launcher, folder, postgres, temporal):
        super().__init__(launcher, folder)
        self.postgres = postgres
        self.temporal = temporal
        self.env = {"DATABASE_URL": postgres.new_database()}
        self.database = Database(self.env["DATABASE_URL"])
        self._has_killed = False

    def install(self, program, in_cluster=True, heartbeat=HEARTBEAT):
        super().install(program)
        if in_cluster:
            with open(self.folder / "kavach.toml", "a") as manifest:
                manifest.write(manifest_table(self.temporal, heartbeat))

    def worker(self, *flags):
        worker = self.command("worker", *flags)
        return worker.until(lambda: "Taking events of Desk" in worker.errors)

    @contextmanager
    def live(self):
        with super().live():
            self.worker()
            yield
        self._has_killed = True

    def _outlast_the_killed(self):
        """Their leases run out at once, as they would after a heartbeat. A renewal may still be on its way."""
        if self._has_killed:
            self._has_killed = False
            busy = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
            store = self.shared()
            until(lambda: not store.run(f"{busy} AND backend_type = 'client backend' AND state <> 'idle'"))
            store.run("UPDATE @.leases SET patience = 0 WHERE state = 'running'")
            store.run("UPDATE @.versions SET patience = 0")

    def command(self, *words, **options):
        self._outlast_the_killed()
        return super().command(*words, **options)

    def stop(self, *workers):
        for worker in workers:
            worker.send(signal.SIGTERM)
        return [worker.end() for worker in workers]

    def shared(self, agent="Desk"):
        self._outlast_the_killed()
        return PostgresStore(self.database, f"desk/{agent}")

    def state(self, event=1, agent="Desk"):
        leased = Leases(self.shared(agent)).find(event)
        return leased and leased.state

    def rows(self, table, **equal):
        self._outlast_the_killed()
        found = []
        for name in PostgresStore.names(self.database):
            with closing(PostgresStore(self.database, name)) as store:
                found += store.find(table, **equal)
        return found

    def count(self, rows):
        """Of a table of Desk's, such as `leases WHERE fence > 1`."""
        return self.shared().run(f"SELECT count(*) FROM @.{rows}")[0][0]

    def histories(self, events, running=0):
        """All that Temporal has of Desk's workflows, once so many have begun and so few run."""
        query = f"TaskQueue = '{Leases(self.shared()).queue}'"

        def settled():
            found = json.loads(self.temporal.command("workflow", "list", "-q", query, "-o", "json").stdout or "[]")
            is_settled = sum(each["status"].endswith("RUNNING") for each in found) == running
            return is_settled and len({each["execution"]["workflowId"] for each in found}) == events and found

        ids = [(each["execution"]["workflowId"], each["execution"]["runId"]) for each in until(settled)]
        return [self.temporal.command("workflow", "show", "-w", id, "-r", run, "-o", "json").stdout for id, run in ids]

    def audit(self):
        code, out, _ = self.command("audit", "--format", "json").end()
        assert code == 0
        return [json.loads(line) for line in out.splitlines()]

    def answer(self, request, answer="approved", result=None):
        given = Answer(request.id, answer, "olga", result=json.dumps({"ok": result}))
        answers.give(self.shared(request.agent), request, given, 0)

    def change(self, *changes):
        self.shared().commit(changes)
