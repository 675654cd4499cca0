"""What the tests of backups do to a project, on one machine or in a cluster."""

import json
import shutil
import signal
from contextlib import closing, contextmanager

from kavach.agents.stores.postgres import PostgresStore, schema_for
from kavach.agents.stores.rows import Resume
from kavach.agents.stores.sqlite import SqliteStore
from tests.cluster.project import ClusterProject
from tests.durability.project import desk, until

RULES = 'can Bank\nlimit Bank.pay { count <= 3 per day }\napprove Bank.pay when id == "big" by "finance"'
PROGRAM = desk("try Bank.pay(id)", RULES, "once by id")


def done(project, *words):
    code, out, err = result = project.do(*words)
    assert code == 0, out + err
    return result


def back_up(project, name="b.backup"):
    return done(project, "store", "backup", name, "--as", "kim")


def restore(project, name="b.backup"):
    return done(project, "store", "restore", name, "--as", "kim")


def resume(project, agent="Desk"):
    if isinstance(project, ClusterProject):
        project.shared(agent).commit([Resume(0)])
    else:
        with closing(SqliteStore(str(project.folder / "agents" / agent / "store.db"))) as store:
            store.commit([Resume(0)])


def lose_everything(project):
    if isinstance(project, ClusterProject):
        project.shared()  # which waits until killed workers count as gone
        for name in PostgresStore.names(project.database):
            project.database.run(f"DROP SCHEMA {schema_for(name)} CASCADE")
    else:
        shutil.rmtree(project.folder / "agents")


def question(project, role="operator"):
    """Waits for a request to this role."""
    return until(lambda: [request for request in project.waiting() if request.role == role], 0.02)[0]


def acts(project):
    entries = map(json.loads, done(project, "audit", "--format", "json").out.splitlines())
    return [(entry["call"], entry["by"]) for entry in entries if entry["call"].startswith("operator.")]


def files(project):
    """The bytes of all that the agents keep. Any reader may leave or remove the two files beside a database."""
    kept = [path for path in (project.folder / "agents").rglob("*") if not path.name.endswith(("-wal", "-shm"))]
    return {path: path.is_file() and path.read_bytes() for path in kept}


@contextmanager
def running(project):
    """A worker that is stopped, and not killed, need not be outlasted."""
    workers = [project.worker()] if isinstance(project, ClusterProject) else []
    yield
    for worker in workers:
        worker.stop(signal.SIGTERM)
