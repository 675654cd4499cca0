"""What a user is told when a cluster is set up wrongly. None of these needs a server."""

import subprocess
import sys

import pytest

from tests.cluster.servers import free_port

PROGRAM = """
agent Desk {
    SETTINGS
    on job(id: String) -> String { id }
}
fn main() ! Error { print(try Desk.start().job("a")) }
test "it answers" { assert (try Desk.start().job("a")) == "a" }
"""
MANIFEST = '[package]\nname = "desk"\n'


def run(kavach, command):
    """A worker sets signal handlers and an alarm, so it needs a process of its own."""
    return (kavach.process if command == "worker" else kavach)(*command.split())


@pytest.fixture
def clustered(kavach, monkeypatch):
    monkeypatch.delenv("DATABASE_URL", raising=False)
    cluster = f'[cluster]\ntemporal = "127.0.0.1:{free_port()}"\n'
    kavach.write({"kavach.toml": MANIFEST + cluster, "src/main.kav": PROGRAM.replace("SETTINGS", "")})
    return kavach


@pytest.mark.parametrize("command", ["run", "worker", "approvals", "events", "audit", "store migrate"])
def test_the_address_is_missing_or_wrong_and_its_password_is_not_shown(clustered, command):
    code, _, err = run(clustered, command)
    assert code == 1 and "in the variable DATABASE_URL or in `.env`" in err
    clustered.write({".env": "DATABASE_URL=hunter2 hunter2"})
    code, _, err = run(clustered, command)
    assert code == 1 and "DATABASE_URL is no PostgreSQL address" in err and "hunter2" not in err


def test_a_store_that_is_not_there_is_named(clustered):
    clustered.write({".env": f"DATABASE_URL=postgresql://me:hunter2@127.0.0.1:{(port := free_port())}/shop"})
    cause = f"the store (PostgreSQL at 127.0.0.1:{port}) can't be reached: Connection refused"
    assert clustered("run") == (1, "", f"error: agent `Desk` cannot start: {cause}\n")


def test_tests_and_dry_runs_need_no_cluster(clustered):
    assert clustered("test").code == 0
    assert clustered("run", "--dry-run")[:2] == (0, "a\n")


def test_an_agent_that_keeps_nothing_runs_where_it_is_started(clustered):
    nothing = "settings AgentSettings(state: false, journal: false)"
    clustered.write({"src/main.kav": PROGRAM.replace("SETTINGS", nothing)})
    assert clustered("run") == (0, "a\n", "")
    code, _, err = clustered.process("worker")
    assert code == 1 and "this worker would have nothing to do" in err


def test_totals_without_a_journal_are_refused(clustered):
    clustered.write({"src/main.kav": PROGRAM.replace("SETTINGS", "settings AgentSettings(journal: false)")})
    code, _, err = clustered("run")
    assert code == 1 and "it has `journal: false`" in err


@pytest.mark.parametrize(
    "words", ["run --model ollama:a", "serve --model ollama:a", "run --replay a", "run --record a"]
)
def test_a_flag_that_would_not_reach_the_workers_is_refused(clustered, words):
    code, _, err = clustered(*words.split())
    assert code == 1 and "would not reach the agents" in err


@pytest.mark.parametrize("command", ["run", "worker", "approvals", "audit", "store migrate"])
def test_the_extra_is_named(clustered, command):
    hidden = "import sys; sys.modules['psycopg'] = None; from kavach.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", hidden, *command.split()], cwd=clustered.folder, capture_output=True)
    assert done.returncode == 1 and b"needs the extra `cluster`" in done.stderr


@pytest.mark.parametrize(
    ("command", "said"),
    [("worker", "a worker needs a cluster"), ("store migrate", "no cluster")],
)
def test_commands_for_a_cluster_say_that_there_is_none(clustered, command, said):
    clustered.write({"kavach.toml": MANIFEST})
    code, _, err = run(clustered, command)
    assert code == 1 and said in err


def test_explain_says_where_things_are_kept(clustered):
    clustered.write({"src/main.kav": PROGRAM.replace("SETTINGS", "settings AgentSettings(audit: Audit())")})
    out = clustered("check", "--explain").out
    assert out.count("the cluster's store `desk/Desk`") == 2 and "agents/" not in out
