"""The folders and hosts of the function that sends an event bind every run of that event."""

import json
import sqlite3
from contextlib import closing

import pytest

from kavach.agents.stores.sqlite import _SCHEMA, _UPGRADES
from tests.ai.fake_server import FakeServer, sends
from tests.desk import waiting

PROGRAM = """
use std.agents
use std.cli
use std.fs
use std.http
use std.time

fn read(name: String) -> String { fs.read_text("{name}/a.txt") catch _ => "-" }

agent Desk {
    can Fs, Net, Env
    approve Fs.write_text by "boss"
    on job(id: String) -> String ! Error once by id {
        if id == "asks" { try fs.write_text("both/asked.txt", "") }
        if id == "fails" { const _ = try fs.read_text("both/ready.txt") }
        if id == "panics" { const _ = fs.read_text("both/ready.txt") catch _ => panic("not ready") }
        "{read("both")} {read("left")} {read("right")} {http.get(try env("URL")).status catch _ => 0}"
    }
}

fn left(desk: Desk, id: String) -> String ! Error uses Env, Fs("both", "left"), Net("pay.example") { try desk.job(id) }
fn right(desk: Desk, id: String) -> String ! Error uses Env, Fs("both", "right"), Net { try desk.job(id) }
fn start_right() -> Desk uses Fs("both", "right") { Desk.start() }

fn send(desk: Desk, sender: String, id: String) {
    const job = () => if sender == "left" { try left(desk, id) } else if sender == "right" {
        try right(desk, id)
    } else { try desk.job(id) }
    print(job() catch _ => "failed")
}

fn main() ! Error {
    const words = cli.args()
    const desk = if words.contains("start_right") { start_right() } else { Desk.start() }
    const job = spawn send(desk, words[0], words[1])
    if words.contains("leave") {
        while agents.waiting().is_empty() { time.sleep_ms(5) }
        job.cancel()
    } else { try job.wait() }
}
"""
FILES = {f"{name}/a.txt": name for name in ("both", "left", "right")}
LEFT, ALL = "both left - 0\n", "both left right 200\n"


@pytest.fixture
def run(kavach, monkeypatch):
    kavach.write({"kavach.toml": "", "src/main.kav": PROGRAM, **FILES})
    with FakeServer(sends(200), sends(200)) as server:
        monkeypatch.setenv("URL", server.url)
        yield lambda *words: kavach("run", "--", *words).out


def leave_approved(kavach, run, sender):
    assert run(sender, "asks", "leave") == ""
    [request] = waiting(kavach)
    assert kavach("approve", request["id"], "--as", "kim").code == 0


def in_store(kavach, *statements):
    with closing(sqlite3.connect(kavach.folder / "agents/Desk/store.db")) as store, store:
        return [row for statement in statements for row in store.execute(statement)]


def as_format_4(path):
    """Puts in its place a store with the tables and columns of that format."""
    today = path.rename(path.with_name("today.db"))
    with closing(sqlite3.connect(path)) as old, old:
        old.executescript(";".join([_SCHEMA, *_UPGRADES[1], *_UPGRADES[2], *_UPGRADES[3], "PRAGMA user_version = 4"]))
        old.execute("ATTACH ? AS today", [str(today)])
        for (table,) in old.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
            columns = ", ".join(row[1] for row in old.execute(f"PRAGMA main.table_info({table})"))
            old.execute(f"INSERT INTO main.{table} SELECT {columns} FROM today.{table}")


def test_an_unconfined_send_stores_nothing(kavach, run):
    assert (run("left", "a"), run("anyone", "b")) == (LEFT, ALL)
    [(confined,), (free,)] = in_store(kavach, "SELECT confined FROM events ORDER BY id")
    assert (json.loads(confined), free) == (
        [[["Fs", "both", []], ["Fs", "left", []], ["Net", None, ["pay.example"]]]],
        "",
    )


@pytest.mark.parametrize(("sender", "sees"), [("left", LEFT), ("anyone", ALL)])
def test_after_a_restart_the_sender_counts_and_not_whoever_starts_the_agent_or_joins(kavach, run, sender, sees):
    leave_approved(kavach, run, sender)
    assert run("right", "asks", "start_right") == sees


def test_they_move_with_the_project_and_come_back_from_a_backup(kavach, run, tmp_path_factory):
    assert run("left", "fails") == "failed\n"
    backup = tmp_path_factory.mktemp("backups") / "backup"
    assert kavach("store", "backup", backup).code == 0
    moved = type(kavach)(tmp_path_factory.mktemp("moved"))
    moved.write({"kavach.toml": "", "src/main.kav": PROGRAM, "both/ready.txt": "", **FILES})
    assert moved("store", "restore", backup).code == 0
    assert moved("resume", "Desk").code == 0
    assert moved("run", "--", "anyone", "fails").out == LEFT


def test_an_operators_retry_is_confined(kavach, run):
    run("left", "panics")
    kavach.write({"both/ready.txt": ""})
    assert kavach("events", "retry", "Desk-1").code == 0
    assert run("anyone", "panics") == LEFT


@pytest.mark.parametrize(
    ("senders", "sees"),
    [("left anyone", LEFT), ("anyone left", LEFT), ("left right", "both - - 0\n"), ("anyone left anyone", LEFT)],
)
def test_a_failed_event_is_bound_by_each_sender_that_has_resumed_it(kavach, run, senders, sees):
    *earlier, last = senders.split()
    assert {run(sender, "fails") for sender in earlier} == {"failed\n"}
    kavach.write({"both/ready.txt": ""})
    assert run(last, "fails") == sees


def test_an_event_whose_confinements_cannot_be_read_does_not_run(kavach, run):
    leave_approved(kavach, run, "left")
    in_store(kavach, """UPDATE events SET confined = '[[["Net", null, ["*"]]]]'""")
    assert run("anyone", "asks") == "failed\n"
    assert "its sender was confined" in kavach("events").out
    assert not (kavach.folder / "both/asked.txt").exists()


def test_an_event_of_an_earlier_format_is_confined_as_the_start_of_its_agent_is(kavach, run):
    leave_approved(kavach, run, "right")
    as_format_4(kavach.folder / "agents/Desk/store.db")
    assert run("anyone", "asks", "start_right") == "both - right 200\n"


@pytest.mark.sandbox
def test_a_child_process_is_confined_after_a_restart(kavach, run):
    child = 'return try process.run("sh", ["-c", "cat both/a.txt left/a.txt right/a.txt"]).stdout'
    program = PROGRAM.replace('asked.txt", "") }', f'asked.txt", "")\n{child} }}').replace("Env", "Env, Process")
    kavach.write({"src/main.kav": "use std.process" + program})
    leave_approved(kavach, run, "left")
    assert run("anyone", "asks") == "bothleft\n"
