"""Schedules under real servers on one machine, each of which is shown the time that the test chooses."""

import re
import shutil
import signal
import sqlite3
import time
from contextlib import closing

import httpx
import pytest

from kavach.agents.stores.rows import EventRow, Key, Subject
from tests.durability.project import AUDITED, Project
from tests.schedules.test_times import ms

NINE = 'at "0 9 * * *" in "Europe/Berlin"'


def program(clauses=NINE, name="job", rules="", main="agents.serve(Desk.start(Bank: World()))"):
    return f"""
agent Desk {{
    {AUDITED}
    can Bank
    {rules}
    on {name}(due: DateTime) -> String ! Error {clauses} {{ try Bank.mark(due.format("%d-%H")) }}
}}

fn main() {{ {main} }}
"""


@pytest.fixture
def desk(launcher, tmp_path):
    yield Project(launcher, tmp_path)
    launcher.kill_all()


def start(desk, now, **options):
    """`now` is a day and a time of June 2030, in UTC."""
    return desk.command("serve", "--port", "0", shift_ms=ms(f"2030-06-{now}") - int(time.time() * 1000), **options)


def serve(desk, now, says="Serving"):
    server = start(desk, now)
    return server.until(lambda: "Serving" in server.errors and says in server.errors)


def has_run(desk, count):
    return len([row for row in desk.rows(EventRow) if row.ended]) == count


def test_each_time_fires_once_through_downtime_a_clock_set_back_and_expiry(desk):
    desk.install(program())
    assert "`Desk.job` is next due at 2030-06-02 09:00 Europe/Berlin." in serve(desk, "01 12:00").stop().err
    assert "`Desk.job` is next due at 2030-06-02 09:00 Europe/Berlin." in desk.do("events").err

    server = serve(desk, "05 06:59:59").until(lambda: "mark 05-07" in desk.effects() and not desk.unended())
    errors = server.stop(signal.SIGTERM).err
    assert re.search(r"`Desk.job` skips \d times, from 2030-06-02 09:00 Europe/Berlin to ", errors)
    ran = desk.effects()
    assert ran in (["mark 04-07", "mark 05-07"], ["mark 05-07"])  # the second, if the start took over a second

    assert desk.rows(Key) == []
    with closing(sqlite3.connect(desk.store)) as store, store:
        store.executescript("DELETE FROM events")  # as after 30 days
    serve(desk, "04 12:00", says="is not due until 2030-06-06 09:00 Europe/Berlin. The clock is").stop()
    serve(desk, "06 12:00").until(lambda: has_run(desk, 1))
    assert desk.effects() == [*ran, "mark 06-07"]


def test_a_kill_at_any_commit_leaves_one_event(desk):
    """Its `once by` lapses at once, so that no key helps."""
    desk.install(program(f"once by due within 1.ms in turn by due.day {NINE}"))
    serve(desk, "01 12:00").stop(signal.SIGTERM)
    shutil.copytree(desk.folder / "agents", desk.folder / "before")
    events_at_kill = set()
    for point in range(1, 100, 2):  # just after each commit
        shutil.rmtree(desk.folder / "agents")
        shutil.copytree(desk.folder / "before", desk.folder / "agents")
        (desk.folder / "ledger.txt").write_text("")
        doomed = start(desk, "02 12:00", kill_at=point)
        doomed.until(lambda doomed=doomed: doomed.has_ended or (desk.effects() and has_run(desk, 1))).stop()
        events_at_kill.add(len(found := desk.rows(EventRow)))
        server = serve(desk, "02 13:00").until(lambda: has_run(desk, 1))
        server.stop(signal.SIGTERM)
        assert len(desk.rows(EventRow)) == len(set(desk.ledger())) == 1, point  # a repeat has the same call key
        assert len(desk.rows(Subject)) == 1  # by which `kavach erase` finds it
        assert not found or found[0].id == desk.rows(EventRow)[0].id
        if found and found[0].ended:
            break
    assert events_at_kill == {0, 1}


def test_an_edit_fires_no_past_time_and_a_renamed_handler_waits_for_its_last_run(desk):
    rules = 'approve Bank.mark when id == "05-01" by "finance"'
    desk.install(program(main="const _ = Desk.start(Bank: World())"))
    assert "Serving no handler" in serve(desk, "01 12:00").stop().err

    desk.install(program('at "0 9 * * *" in "Asia/Singapore"', rules=rules))
    errors = serve(desk, "03 12:00").stop().err
    assert "was edited, so the old one skips 2 times" in errors and "next due at 2030-06-04 09:00 Asia/Sing" in errors

    desk.install(program("", rules=rules))
    serve(desk, "03 13:00").stop()
    desk.install(program('at "0 9 * * *" in "Asia/Singapore"', rules=rules))
    assert "next due at 2030-06-05 09:00" in serve(desk, "04 12:00").stop().err
    assert desk.rows(EventRow) == []

    request = (server := serve(desk, "05 12:00")).request()
    server.stop()
    desk.install(program('at "0 9 * * *" in "Asia/Singapore"', "task", rules))
    assert "`Desk.task` is next due at 2030-06-06 09:00" in serve(desk, "05 13:00").stop().err
    server = serve(desk, "07 12:00", says="waits for its last run. Event Desk-1 is unfinished")
    desk.answer(request)
    server.until(lambda: has_run(desk, 2))
    assert desk.effects() == ["mark 05-01", "mark 07-01"]


def test_a_pause_and_a_stopped_run_are_said_and_lose_nothing(desk):
    desk.install(program())
    serve(desk, "01 12:00").stop()
    desk.do("pause", "Desk", "--as", "olga")
    serve(desk, "02 12:00", says="runs now as event Desk-1").stop(signal.SIGTERM)
    server = serve(desk, "03 12:00", says="Event Desk-1 is held by a pause, until `kavach resume Desk`")
    desk.set("panic-02-07")
    desk.do("resume", "Desk", "--as", "olga")
    server.until(lambda: "Event Desk-1 has stopped: use `kavach events retry Desk-1`" in server.errors)
    desk.unset("panic-02-07")
    assert "runs again in a moment" in desk.do("events", "retry", "Desk-1", "--as", "olga").out
    server.until(lambda: has_run(desk, 2))
    assert desk.effects() == ["mark 02-07", "mark 02-07", "mark 03-07"]


def test_no_client_can_take_a_time_and_a_failed_run_is_reported(desk, hook):
    desk.install(program())
    with open(desk.folder / "kavach.toml", "a") as manifest:
        manifest.write('[notify]\nroles = { operator = "TO_OPS" }\n')
    desk.env["TO_OPS"] = hook.address
    server = serve(desk, "01 12:00")
    url, token = re.search(r"http://127.0.0.1:\d+", server.errors)[0], re.search(r"again: (\S+)", server.errors)[1]
    headers = {"Authorization": f"Bearer {token}", "Idempotency-Key": "job 2030-06-02T07:00:00.000Z"}
    assert httpx.post(f"{url}/agents/Desk/job", json={"due": "2030-06-02T07:00:00Z"}, headers=headers).is_success
    server.stop(signal.SIGTERM)

    desk.set("decline-02-07")
    server = serve(
        desk, "02 12:00", says="event Desk-2 from the schedule of `job` failed: Declined. `kavach events retry"
    )
    server.until(lambda: hook.got)
    assert hook.got[0].startswith("Desk: job has failed\nDesk-2: job has failed.")
    assert "Failed, from a schedule: Desk-2." in desk.do("events").err
    desk.unset("decline-02-07")
    desk.do("events", "retry", "Desk-2", "--as", "olga")
    server.until(lambda: len(desk.rows(EventRow, state="done")) == 2)
    assert desk.effects() == ["mark 02-07"] * 3


@pytest.mark.parametrize("strikes", [0, 1], ids=["before the event is stored", "as its run begins"])
def test_a_store_that_cannot_be_written_is_said_and_loses_nothing(desk, strikes):
    desk.install(program())
    serve(desk, "01 12:00").stop()
    with closing(sqlite3.connect(desk.store, isolation_level=None)) as store:
        store.executescript(f"""
            CREATE TABLE no_room AS SELECT 1;
            CREATE TRIGGER refuse BEFORE INSERT ON events WHEN new.strikes = {strikes} OR new.note <> ''
            BEGIN SELECT RAISE(ABORT, 'no room') FROM no_room; END""")
        server = serve(desk, "02 12:00", says="`Desk.job` cannot fire for now, and will catch up")
        store.execute("DELETE FROM no_room")
    if strikes:
        server.stop(signal.SIGTERM)
        server = serve(desk, "02 13:00")
    server.until(lambda: has_run(desk, 1))
    assert desk.effects() == ["mark 02-07"] and len(desk.rows(EventRow)) == 1
