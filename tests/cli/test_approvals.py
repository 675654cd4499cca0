"""Requests in an agent's folder. `tests/operator` has what a cluster shares with it."""

import re
import shlex
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.desk import eventually, paid, program, project, running, waiting

LEAVE = 'const _ = spawn pay(desk, "ada", 400)\ntime.sleep(1.ms)'  # `main` ends while the request waits


def leave_request(kavach, **parts):
    project(kavach, LEAVE, **parts)
    code, _, err = kavach("run")
    assert (code, err[:19]) == (0, "waiting for finance")


def edit_store(kavach, sql):
    with closing(sqlite3.connect(kavach.folder / "agents/Desk/store.db")) as store, store:
        store.execute(sql)


def test_a_request_outlasts_a_kill_and_is_answered_while_nothing_runs(kavach):
    project(kavach, settings="audit: Audit()")
    for _ in range(2):
        with running(kavach) as child:
            assert "Desk-1-1" in child.stderr.readline()
    assert len(waiting(kavach)) == 1
    assert "Desk is not running" in kavach("deny", "Desk-1-1", "--as", "bo", "--reason", "no receipt").out
    assert kavach("approve", "Desk-1-1", "--as", "cy") == (
        1,
        "",
        "error: request `Desk-1-1` was already denied by bo\n",
    )
    assert kavach("run").out == 'Denied(reason: "not approved by finance (amount > 250): no receipt")\n'
    assert "(answered by bo)" in (kavach.folder / "agents/Desk/audit.log").read_text()


def test_an_answer_given_between_runs_is_acted_on_before_start_returns(kavach):
    leave_request(kavach)
    kavach("approve", "Desk-1-1", "--as", "bo")
    project(kavach, 'print(fs.exists("paid.txt"))')
    assert kavach("run").out == "true\n"


def test_a_cancelled_call_withdraws_its_request(kavach):
    body = """
        const first = spawn Pay.send(to, amount)
        const _ = try Pay.send(to, 1)
        first.cancel()
        try Pay.send(to, 500)
    """
    project(kavach, body=body)
    kavach.write({"stall": ""})
    with running(kavach):
        (first,) = eventually(lambda: waiting(kavach))
        (kavach.folder / "stall").unlink()
        eventually(lambda: ["500" in request["call"] for request in waiting(kavach)] == [True])
        assert "may have been answered or withdrawn" in kavach("approve", first["id"], "--as", "bo").err


def test_a_clock_set_back_does_not_revive_a_request(kavach):
    leave_request(kavach)
    edit_store(kavach, "UPDATE settings SET value = (SELECT until FROM requests) WHERE name = 'clock'")
    assert "ran out" in kavach("approve", "Desk-1-1", "--as", "bo").err


def test_without_a_journal_a_request_ends_with_its_process(kavach):
    project(kavach, settings="journal: false")
    with running(kavach) as child:
        child.stderr.readline()
        assert len(waiting(kavach)) == 1
    assert waiting(kavach) == []


@pytest.mark.parametrize("words", ["approvals", "events", "approve Desk-1-1 --as bo", "events drop Desk-1"])
def test_no_command_makes_a_store(words, kavach):
    project(kavach)
    assert kavach(*words.split()).code == ("Desk" in words)
    assert sorted(path.name for path in kavach.folder.iterdir()) == ["kavach.toml", "src"]


def test_stores_are_found_when_the_program_no_longer_checks(kavach):
    leave_request(kavach, manifest='[agents]\nfolder = "var"')
    kavach.write({"src/main.kav": "fn ("})
    code, out, err = kavach("approve", "Desk-1-1", "--as", "bo")
    assert (code, out[:17]) == (0, "approved Desk-1-1")
    assert "does not pass the check" in err


@pytest.mark.parametrize(
    ("file", "manifest"), [("my desk/d.kav", None), ("shop/src/main.kav", "shop/kavach.toml"), ("d.kav", "kavach.toml")]
)
def test_the_line_that_says_how_to_answer_works(file, manifest, kavach):
    kavach.write({file: program(LEAVE, settings='folder: "kept"')} | ({manifest: ""} if manifest else {}))
    line = re.search("`kavach (approve .*?)`", kavach("run", file).err)[1]
    assert kavach(*shlex.split(line)).out.startswith("approved Desk-1-1")
    kavach.write({file: program("", settings='folder: "kept"')})
    assert kavach("run", file).code == 0
    assert paid(kavach) == [400]


def test_an_id_in_two_stores_needs_its_folder(kavach):
    leave_request(kavach)
    shutil.copytree(kavach.folder / "agents/Desk", kavach.folder / "moved")
    project(kavach, LEAVE, settings='folder: "moved"')
    code, _, err = kavach("approve", "Desk-1-1", "--as", "bo")
    assert (code, err.splitlines()[0]) == (1, "error: moved and agents/Desk each have a request `Desk-1-1`")
    assert kavach("approve", "Desk-1-1", "--as", "bo", "moved").code == 0
    assert (len(waiting(kavach, "agents/Desk")), len(waiting(kavach, "moved"))) == (1, 0)


def test_a_damaged_store_does_not_hide_the_others(kavach):
    leave_request(kavach)
    kavach.write({"agents/Broken/store.db": "not a database, but long enough to be taken for one"})
    code, out, err = kavach("approvals")
    assert (code, out[:8]) == (1, "Desk-1-1")
    assert "agents/Broken/store.db is damaged" in err


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["approve", "Desk-1-1"], 2, "required: --as"),
        (["approve", "Desk-1-1", "--as", " "], 2, "needs the name"),
        (["deny", "Desk-1-1", "--as", "\udcff"], 2, "must be UTF-8"),
        (["events", "forget", "\udcff"], 2, "must be UTF-8"),
        (["events", "drop"], 2, "`drop` needs an id"),
        (["events", "--of", "Desk"], 2, "goes with `forget`"),
        (["approvals", ".", "more"], 2, "unrecognized arguments: more"),
        (["approvals", "gone.kav"], 1, "there is no file `gone.kav`"),
        (["approvals", "src"], 1, "neither a `kavach.toml` nor an agent's store"),
    ],
)
def test_a_wrong_command_says_what_is_wrong(words, code, said, kavach):
    project(kavach)
    result = kavach(*words)
    assert result.code == code
    assert said in result.err
