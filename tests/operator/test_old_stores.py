"""Every later version must open these stores whole. Never write them again.

Each folder has one history twice: in SQLite, and as a `pg_dump`. `first_release` has their formats 2 and 1, and
`with_cases` their formats 3 and 2. The events, by their keys: `done`; `lost` failed with a call in doubt; `denied` by
finance; `waits` for finance; `later` waits behind a call in doubt; `cut` by a kill, and waits for an operator; `marked`
was cut off in an idempotent call.
"""

import fcntl
import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from kavach.agents.stores.closed_requests import ClosedRequest
from kavach.agents.stores.postgres import schema_for
from kavach.agents.stores.rows import EventRow
from tests.ui.site import client

WRITTEN_MS = {"first_release": 1_798_773_212_000, "with_cases": 1_798_777_465_000}
TIMES = {"events": "began ended", "charges": "at", "entries": "at", "requests": "asked until"}
each_format = pytest.mark.parametrize("name", WRITTEN_MS)


@pytest.fixture
def name():
    return "first_release"


@pytest.fixture
def old(project, in_cluster, name):
    """Its times are moved up to now, so that nothing in it has expired."""
    fixture = Path(__file__).parent / name
    project.install("")
    shutil.copy(fixture / "src/main.kav", project.folder / "src")
    shutil.copy(fixture / f"{'postgres' if in_cluster else 'sqlite'}_ledger.txt", project.folder / "ledger.txt")
    since, schema = time.time_ns() // 1_000_000 - WRITTEN_MS[name], f"{schema_for('desk/Desk')}." * in_cluster
    moves = [f"UPDATE {schema}{table} SET {c} = {c} + {since}" for table, cs in TIMES.items() for c in cs.split()]
    if name == "with_cases":
        attempts = f"'[[' || (CAST(substr(attempts, 3, 13) AS bigint) + {since}) || substr(attempts, 16)"
        moves += [f"UPDATE {schema}cases SET at = at + {since}", f"UPDATE {schema}keys SET ended = ended + {since}"]
        moves += [f"UPDATE {schema}cases SET attempts = {attempts} WHERE attempts <> '[]'"]
    if in_cluster:
        project.database.run(";".join([(fixture / "store.sql").read_text(), *moves, f"DELETE FROM {schema}versions"]))
    else:
        project.store.parent.mkdir(parents=True)
        with closing(sqlite3.connect(shutil.copy(fixture / "store.db", project.store))) as store:
            store.executescript(";".join(moves))
    return project


@each_format
def test_its_requests_doubts_keys_totals_and_unfinished_events_are_all_there(old, name):
    before = old.ledger()
    requests = {each["id"]: each for each in json.loads(old.do("approvals", "--format", "json").out)}
    assert {id: (each["by"], each.get("doubt", {}).get("call")) for id, each in requests.items()} == {
        "Desk-2-1": ("operator", 'Bank.pay(id: "lost")'),
        "Desk-4-1": ("finance", None),
        "Desk-5-2": ("operator", 'Bank.pay(id: "first")'),
        "Desk-6-1": ("operator", 'Bank.pay(id: "cut")'),
    } | ({"Desk-7-1": ("operator", 'Bank.mark(id: "marked")')} if name == "with_cases" else {})
    for words in ['settle Desk-2-1 --result "found"', "approve Desk-4-1", "approve Desk-5-2", "approve Desk-6-1"]:
        assert old.do(*words.split(), "--as", "olga").code == 0
    with old.live():
        out = old.run("done", "lost", "waits", "later", "cut", "marked", "new1", "new2", "new3").out.splitlines()
    assert out[:-1] == ["r-done", "found", "r-waits", "r-second", "r-cut", "r-marked", "r-new1", "r-new2"]
    assert "limit broken: count <= 7 per week" in out[-1]
    new = old.ledger()[len(before) :]
    assert sorted(id for _, id, _ in new) == ["cut", "marked", "new1", "new2", "second", "waits"]
    assert before[-1] in new  # the idempotent call, with its old key
    assert (old.unended(), old.do("approvals").out) == ([], "")
    fates = {closed.id: closed.fate for closed in old.rows(ClosedRequest)}
    assert [fates[id] for id in ("Desk-4-1", "Desk-5-2", "Desk-6-1")] == ["ran"] * 3


def test_the_page_shows_each_of_its_requests(old):
    page = old.command("ui")
    with client(page.until(lambda: "#login=" in page.output).output.strip()) as http:
        shown = [http.get(f"requests/Desk-{id}").json() for id in ("2-1", "4-1", "5-2", "6-1")]
    assert [each["kind"] for each in shown] == ["doubt", "call", "after_doubt", "repeat"]
    assert {each["status"]["stage"] for each in shown} == {"open"}
    assert [row["name"] for row in shown[2]["doubt"]["differences"]["rows"]] == ["id"]


@each_format
def test_its_requests_and_denials_stand_when_the_upgrade_also_removes_their_rule(old):
    main = old.folder / "src/main.kav"
    main.write_text(main.read_text().replace('approve Bank.bonus when id != "" by "finance"', ""))
    with old.live():
        assert old.run("denied").out == 'failed: Denied(reason: "not approved by finance (id != \\"\\"): fraud")\n'
    assert "Desk-4-1" in old.do("approvals").out and not any("bonus" in effect for effect in old.effects())


def test_it_is_not_upgraded_under_a_process_of_that_release(old, in_cluster):
    with open(old.folder / "lock" if in_cluster else old.store.parent / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if in_cluster:
            schema = schema_for("desk/Desk")
            old.database.run(f"INSERT INTO {schema}.versions VALUES (1, 'v', {schema}.now_ms(), 60000)")
        code, _, err = old.do("approvals")
    assert code == 1 and "an earlier Kavach is running" in err


def test_the_secret_arguments_of_its_failed_events_are_wiped_at_the_first_start(old):
    main = old.folder / "src/main.kav"
    program = main.read_text().replace("job(id: String)", "job(id: String, secret _pin: Int = 0)")
    main.write_text(program)
    with old.live():
        old.run()
    assert [row.arguments for row in old.rows(EventRow, state="failed")] == ["", ""]


@each_format
def test_a_deploy_is_checked_without_upgrading_a_folder(old, in_cluster):
    before = in_cluster or old.store.read_bytes()
    code, out, _ = old.do("events", "check", "--format", "json")
    assert code == 0 and {event["fate"] for event in json.loads(out)} == {"new"}
    assert in_cluster or old.store.read_bytes() == before
