"""Whatever is wrong with the disk, the store, the clock or the program is said, starts no effect and loses nothing."""

import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from kavach.agents.stores import StoreError
from kavach.agents.stores.folder import Folder
from kavach.agents.stores.rows import DAY_MS, Entry
from kavach.agents.stores.sqlite import FORMAT
from tests.command import COMMAND
from tests.durability.project import desk

STEPS = 'const first = try Bank.pay("{id}1")\nconst second = try Bank.mark("{id}2")\n"{first} {second}"'
PROGRAM = desk(STEPS)


@pytest.fixture
def midway(project):
    """An event has paid, and was cut off in a call that may run again."""
    project.install(PROGRAM)
    project.cut_off("mark a2", "a")
    return project


def assert_finishes(project):
    assert project.effects() == ["pay a1", "mark a2"]
    assert project.run("a") == (0, "r-a1 r-a2\n", "")
    assert project.effects() == ["pay a1", "mark a2", "mark a2"]


def unshared(project, options, *command):
    """Runs a command in a user namespace, where root is held to file modes and anyone may mount a tmpfs."""
    try:
        subprocess.run(["unshare", options, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("this system has no user namespaces")
    return subprocess.run(["unshare", options, *command], cwd=project.folder, capture_output=True, text=True)


@pytest.mark.parametrize("kilobytes", [4, 36, *range(56, 200, 16)])
def test_a_file_that_cannot_grow_stops_effects_and_loses_nothing(project, kilobytes):
    project.install(desk('for n in 1..=8 { const _ = Bank.pay("{id}{n}") catch "" }\nid', once="once by id"))
    if kilobytes > 4:
        project.run()
    code, out, err = project.run("a", "b", largest_file=kilobytes * 1024)
    assert code in (0, 1)
    assert "the store agents/Desk/store.db can't be" in out + err
    project.run()
    for request in project.waiting():
        assert request.call == f'Bank.pay(id: "{project.ledger()[-1][1]}")'
        project.answer(request, "denied")
    assert project.run("a", "b") == (0, "a\nb\n", "")
    assert project.effects() == [f"pay {id}{n}" for id in "ab" for n in range(1, 9)]


def test_a_full_disk_is_named(midway):
    script = """mv agents kept && mkdir agents && mount -t tmpfs -o size=1m none agents && cp -a kept/. agents
        cat /dev/zero > agents/filler; "$@"; echo "exit $?"
        rm agents/filler; cp -a agents after; umount agents; rmdir agents; mv after agents"""
    done = unshared(midway, "-rm", "sh", "-c", script, "sh", *COMMAND, "run", "--", "b")
    assert done.stdout == "exit 1\n"
    assert "cannot start: the store agents/Desk/store.db can't be written: database or disk is full" in done.stderr
    assert_finishes(midway)


@pytest.mark.parametrize("locked", [["."], ["store.db"], [".", "lock", "store.db", "audit.log"]], ids=" ".join)
def test_a_read_only_folder_or_store_is_named(midway, locked):
    midway.rows(Entry)  # closing the store folds its other files into it
    modes = {path: path.stat().st_mode for path in [midway.store.parent / name for name in locked]}
    for path, mode in modes.items():
        path.chmod(mode & 0o555)
    command = [*COMMAND, "run", "--", "b"]
    if os.getuid() == 0:
        done = unshared(midway, "-U", *command)
    else:
        done = subprocess.run(command, cwd=midway.folder, capture_output=True, text=True)
    for path, mode in modes.items():
        path.chmod(mode)
    assert (done.returncode, done.stdout) == (1, "")
    assert "agents/Desk" in done.stderr
    assert "Permission denied" in done.stderr or "readonly" in done.stderr
    assert_finishes(midway)


DAMAGE = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "overwritten": lambda data: b"not a database\n" * 999,
    "a page lost": lambda data: data[:8192] + bytes(4096) + data[12288:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_store_is_named_and_left_alone(midway, damage):
    midway.rows(Entry)
    good = midway.store.read_bytes()
    midway.store.write_bytes(bad := DAMAGE[damage](good))
    code, out, err = midway.run("b")
    assert (code, out) == (1, "")
    assert "the store agents/Desk/store.db is damaged" in err
    assert midway.store.read_bytes() == bad
    midway.store.write_bytes(good)
    assert_finishes(midway)


@pytest.mark.parametrize("damage", ["emptied", "overwritten", "removed"])
def test_the_log_of_a_damaged_store_is_left_alone_too(midway, damage):
    good, log = midway.store.read_bytes(), midway.store.with_name("store.db-wal")
    logged = log.read_bytes()
    midway.store.unlink() if damage == "removed" else midway.store.write_bytes(DAMAGE[damage](good))
    code, out, err = midway.run("b")
    assert (code, out) == (1, "")
    assert "the store agents/Desk/store.db is " in err
    assert log.read_bytes() == logged
    midway.store.write_bytes(good)
    assert_finishes(midway)


def edit_store(project, sql):
    with closing(sqlite3.connect(project.store)) as database:
        database.executescript(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE settings SET value = 'x' WHERE name = 'runs'",
        "UPDATE entries SET outcome = '{' WHERE outcome IS NOT NULL",
        "UPDATE entries SET outcome = '{}' WHERE outcome IS NOT NULL",
        "UPDATE events SET arguments = '['",
        "UPDATE unlogged SET fields = '{'",
        "INSERT INTO charges VALUES (1, 0, 'total', '', 0, 'x', 1, 0, '')",
    ],
)
def test_a_damaged_row_is_named(midway, sql):
    edit_store(midway, f"PRAGMA ignore_check_constraints = ON; {sql}")
    _, out, err = midway.run("a")
    assert "damaged" in out + err
    assert midway.effects() == ["pay a1", "mark a2"]


def test_a_newer_store_is_named_and_left_alone(midway):
    edit_store(midway, "PRAGMA user_version = 99")
    before = midway.store.read_bytes()
    code, _, err = midway.run("b")
    assert (code, midway.store.read_bytes()) == (1, before)
    assert f"has format 99, and this Kavach reads up to {FORMAT}: upgrade it" in err
    edit_store(midway, f"PRAGMA user_version = {FORMAT}")
    assert_finishes(midway)


def test_a_second_process_stops_and_names_the_folder(project):
    project.install(PROGRAM)
    project.set("hold-a1")
    first = project.start("a").until(project.effects)
    code, out, err = project.run("b")
    assert (code, out, project.effects()) == (1, "", ["pay a1"])
    assert "another process is running the agent in agents/Desk" in err
    third = project.start("c")
    project.unset("hold-a1")
    assert (first.end(), third.end()) == ((0, "r-a1 r-a2\n", ""), (0, "r-c1 r-c2\n", ""))


def test_a_file_in_place_of_the_folder_is_named(tmp_path):
    (tmp_path / "Desk").touch()
    with pytest.raises(StoreError, match=r"folder \S+/Desk can't be written: File exists"):
        Folder(str(tmp_path / "Desk"))


def test_a_clock_set_back_is_named_and_loosens_no_limit(project):
    project.install(desk("try Bank.pay(id)", "can Bank\nlimit Bank.pay { count <= 2 per day }"))
    project.run("a")
    _, out, err = project.run("b", "c", shift_ms=-3 * DAY_MS)
    assert out == 'r-b\nfailed: Denied(reason: "limit broken: count <= 2 per day")\n'
    assert "behind the last time that agent `Desk` saw" in err
    assert "limit broken" in project.run("d").out
    assert project.effects() == ["pay a", "pay b"]


def test_a_clock_set_back_makes_no_sleep_longer(project):
    project.install(desk("const _ = try Bank.mark(id)\ntime.sleep(700.ms)\nid"))
    project.cut_off("mark a", "a")
    project.run(shift_ms=3 * DAY_MS)
    assert project.rows(Entry, name="Clock.sleep", state="started")
    assert project.run("a").out == "a\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("const first", '// moved down\n\nprint("new")\nconst _ = time.now_ms()\nconst first'),
        ('Bank.pay("{id}1")', 'Bank.pay(id + "1")'),
        ("job(id: String)", "job(id: String, _urgent: Bool = false)"),
        ("can Bank,", "limit Bank { count <= 0 per day }\ncan Bank,"),
    ],
)
def test_an_edit_that_keeps_the_calls_is_harmless(midway, old, new):
    midway.install(PROGRAM.replace(old, new))
    assert_finishes(midway)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('pay("{id}1")', 'pay("{id}9")', 'has Bank.pay(id: "a1"), and it now calls Bank.pay(id: "a9")'),
        ("Bank.pay", "Bank.bonus", 'has Bank.pay(id: "a1"), and it now calls Bank.bonus(id: "a1")'),
        ('Bank.mark("{id}2")', 'Bank.pay("{id}2")', 'has Bank.mark(id: "a2"), and it now calls Bank.pay(id: "a2")'),
        ('Bank.pay("{id}1")', '(spawn Bank.pay("{id}1")).wait()', 'has Bank.pay(id: "a1"), and it no longer gets'),
        ('Bank.mark("{id}2")', '(spawn Bank.mark("{id}2")).wait()', 'has Bank.mark(id: "a2"), and it no longer gets'),
        (STEPS, "id", 'has Bank.pay(id: "a1"), and it now ends without that call'),
        ('try Bank.mark("{id}2")', '"none"', 'has Bank.mark(id: "a2"), and it now ends without that call'),
    ],
)
def test_an_edit_that_changes_the_calls_leaves_the_event_to_its_own_version(midway, old, new, complaint):
    midway.install(PROGRAM.replace(old, new))
    code, out, _ = midway.do("events", "check")
    assert code == 0 and "Desk-1 would finish on its own version" in out and complaint in out
    assert_finishes(midway)


def test_an_event_whose_source_was_not_kept_is_stopped_until_its_program_is_back(midway):
    midway.lose_sources()
    midway.install(PROGRAM.replace("Bank.pay", "Bank.bonus"))
    for _ in range(4):
        code, _, err = midway.run()
        assert code == 0, err
        assert "event Desk-1 was stopped, and is kept: the program has changed" in err
        assert 'has Bank.pay(id: "a1"), and it now calls Bank.bonus(id: "a1")' in err
    midway.install(PROGRAM)
    assert_finishes(midway)


def test_a_renamed_handler_with_an_unfinished_event_stops_the_start(midway):
    midway.install(PROGRAM.replace("job(", "work("))
    code, _, err = midway.run()
    assert code == 1 and "its store has events of the handler `job`, which is gone, and `work` is new" in err
    assert midway.do("store", "rename", "Desk.job", "Desk.work").code == 0
    assert_finishes(midway)


def test_a_signal_between_an_approval_and_its_call_keeps_the_approval(project):
    project.install(desk("try Bank.pay(id)", 'can Bank\napprove Bank.pay by "finance"'))
    request = (run := project.start("a")).request()
    with closing(sqlite3.connect(project.store, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")  # first, so that the run is not stopped with the lock in its hands
        run.send(signal.SIGSTOP)
        other.execute("UPDATE requests SET answer = 'approved', who = 'olga' WHERE id = ?", [request.id])
        time.sleep(0.1)
        other.execute("COMMIT")
        other.execute("BEGIN IMMEDIATE")  # which keeps the intent from the disk
        run.send(signal.SIGCONT)
        time.sleep(0.6)
        run.send(signal.SIGTERM)
        time.sleep(0.2)
    run.end()
    assert project.run("a") == (0, "r-a\n", "")
    assert project.effects() == ["pay a"]
