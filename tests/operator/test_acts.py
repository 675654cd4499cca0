"""What operators do is in the audit log once, whenever a process is killed and whether or not an agent runs."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from kavach.agents.audit.acts import act_entry
from kavach.agents.audit.entries import FORMATS, as_line
from kavach.agents.audit.file import not_in_file, rewrite, snapshot
from kavach.agents.stores.rows import Note, PendingAuditRow
from kavach.host.operator.acts import Act, commit_act, deliver, logged
from kavach.host.operator.in_cluster import ClusterVisit
from kavach.host.operator.in_folder import InFolder
from kavach.host.operator.logs import rewrite_logs
from tests.command import Kavach
from tests.durability.project import AUDITED, Project, desk, until

PROGRAM = desk("try Bank.pay(id)", "can Bank")
BUSY = desk('for n in 0..100_000 { const _ = try Bank.pay("{id}{n}") }\n"done"', "can Bank")
KILLED = """
import os, sys
from kavach.host.operator.acts import Act, commit_act
from kavach.host.operator.in_folder import InFolder
from kavach.agents.stores.rows import Note

left = int(sys.argv[1])

def step(frame, event, function):
    global left
    is_write = event == "c_return" and function in (os.write, os.fsync)
    if is_write or (event == "return" and frame.f_code.co_name == "commit"):
        if (left := left - 1) < 0:
            os.kill(os.getpid(), 9)

with InFolder("agents/Desk").visit() as visit:
    sys.setprofile(step)
    commit_act(visit, Act("ada", "note", subject=sys.argv[1]), [Note(sys.argv[1], "")])
"""


@pytest.fixture
def local(launcher, tmp_path):
    yield Project(launcher, tmp_path)
    launcher.kill_all()


@contextmanager
def visiting(project):
    if hasattr(project, "shared"):
        yield ClusterVisit(project.shared())
        return
    with closing(InFolder(str(project.store.parent))) as place, place.visit() as visit:
        yield visit


def act(project, subject, **fields):
    with visiting(project) as visit:
        commit_act(visit, Act("ada", "note", subject=subject, **fields))


def printed(project, *flags):
    code, out, err = project.do("audit", "--format", "json", *flags)
    assert code == 0, err
    return [json.loads(line) for line in out.splitlines()]


def acts(entries):
    return [entry["shown"].removeprefix("operator.") for entry in entries if "act" in entry]


def test_acts_beside_an_agent_and_with_none_are_logged_filtered_and_rewritten(project):
    project.install(PROGRAM)
    with project.live():
        assert project.run("kim", "bo").code == 0
        act(project, "one", event=2, reason="x\ny")
    act(project, "two")
    with visiting(project) as visit:
        visit.store.commit([act_entry(Act("ada", "note", subject="left"), "Desk", visit.now)])
        assert acts(printed(project)) == ["note(one)", "note(two)", "note(left)"]
        deliver(visit)
        assert rewrite_logs([visit], lambda fields: json.loads(json.dumps(fields).replace("kim", "?"))) == 1
    entries = project.audit()
    assert printed(project, "--since", "1h", "--agent", "Desk") == entries and not project.rows(PendingAuditRow)
    assert acts(entries) == ["note(one)", "note(two)", "note(left)"] and entries[0]["result"] == '"r-?"'
    call, note = printed(project, "--event", "Desk-2")
    assert (call["request"], note["by"], note["reason"]) == ("Desk-2-1", "ada", "x\ny")
    assert printed(project, "--since", "2999-01-01") == [] and project.do("audit", "--event", "Desk-3").code == 1


@pytest.mark.parametrize("is_live", [False, True])
def test_a_command_that_is_killed_at_any_step_is_logged_once(local, is_live):
    local.install(PROGRAM)
    local.run("a")
    if is_live:
        local.set("hold-b")
        local.start("b").until(lambda: "pay b" in local.effects())
    step, expected = 0, []
    while code := subprocess.run([sys.executable, "-c", KILLED, str(step)], cwd=local.folder).returncode:
        expected.append(f"note({step})")
        shown = [json.loads(line) for line in Kavach(local.folder)("audit").out.splitlines()]
        assert code == -signal.SIGKILL and acts(shown) == expected and len(shown) == len(expected) + 1
        step += 1
    assert step >= 4 and len(local.rows(Note)) == step + 1
    assert acts(local.audit()) == [*expected, f"note({step})"]


def test_what_a_crash_left_in_the_store_is_shown_and_then_written_once(local):
    local.install(PROGRAM)
    local.run("a")
    local.cut_off("pay b", "b")
    with visiting(local) as visit:
        visit.store.commit([act_entry(Act("ada", "note"), "Desk", visit.now)])
    before = printed(local)
    assert before[1]["version"] == before[0]["version"] is not None
    assert [entry["result"] for entry in before] == ['"r-a"', "cut off: it may have happened", "done"]
    local.run(), local.run()
    assert local.audit() == before == printed(local)


def test_an_agent_with_no_log_keeps_acts_in_its_store_until_it_has_one(local):
    local.install(PROGRAM.replace(AUDITED, ""))
    local.run("a")
    act(local, "early")
    assert acts(printed(local)) == ["note(early)"] and "its calls are missing" in local.do("audit").err
    local.install(PROGRAM)
    local.run()
    assert acts(local.audit()) == ["note(early)"]


def test_a_log_that_is_the_agents_output_gets_acts_from_the_agent(local):
    local.install(PROGRAM.replace("Audit(format", 'Audit(file: "/dev/stdout", format'))
    kavach = Kavach(local.folder)
    assert kavach.process("run").code == 0
    act(local, "one")
    assert acts(printed(local)) == ["note(one)"] and "is not a file" in local.do("audit").err
    assert [kavach.process("run").out.count("operator.note(one)") for _ in range(2)] == [1, 0]


def test_a_call_that_is_approved_and_then_refused_by_a_limit_shows_both(project):
    rules = 'can Bank\nlimit Bank.pay { count <= 1 per day }\napprove Bank.pay when id == "big" by 2 of "finance"'
    body = 'const big = spawn Bank.pay("big")\nconst _ = [try Bank.mark(id), try Bank.pay(id)]\ntry big.wait()'
    project.install(desk(body, rules))
    project.set("hold-a")
    with project.live():
        run = project.start("a")
        request = until(project.waiting)[0]
        assert project.do("approve", request.id, "--as", "ada", "--reason", "checked").code == 0
        with visiting(project) as visit, logged(visit, Act("cy", "cancel", request.event)) as [uncommitted]:
            assert [each["by"] for each in json.loads(uncommitted.fields)["approvals"]] == ["ada"]
        project.unset("hold-a")
        until(lambda: "pay a" in project.effects())
        assert project.do("approve", request.id, "--as", "bo").code == 0
        assert "limit broken" in run.end().out
    *_, small, big = project.audit()
    assert big["verdict"].startswith("refused: limit broken") and big["version"] == small["version"] is not None
    assert [(each["by"], each["role"], each["answer"], each["reason"]) for each in big["approvals"]] == [
        ("ada", "finance", "approved", "checked"),
        ("bo", "finance", "approved", ""),
    ]
    assert big["approvals"][0]["at"] < big["approvals"][1]["at"] <= big["time"] and small["approvals"] == []
    assert [rule.split()[0] for rule in big["rules"]] == ["limit", "approve"] and small["rules"] == big["rules"][:1]


def test_a_restored_copy_of_the_store_does_not_log_an_act_again(local):
    local.install(PROGRAM)
    local.run("a")
    with visiting(local) as visit:
        with logged(visit, Act("ada", "note")) as entry:
            visit.store.commit(entry)
        visit.store.commit(entry)  # as a backup of that moment has it
        deliver(visit)
    assert acts(local.audit()) == ["note()"]


def test_a_busy_agent_loses_and_repeats_nothing_beside_acts_copies_and_rewrites(local):
    local.install(BUSY)
    run = local.start("kim").until(local.effects)
    log, copies = local.store.with_name("audit.log"), []

    def operate(number):
        seen = len(local.ledger())
        until(lambda: len(local.ledger()) > seen)
        act(local, str(number))
        with snapshot(str(log)) as (file, size), visiting(local) as visit:
            rewrite_logs([visit], lambda fields: json.loads(json.dumps(fields).replace("kim", "?")))
            copies.append(file.read(size))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(operate, range(12)))
    run.stop()
    entries = printed(local)
    calls = [entry["request"] for entry in entries if "act" not in entry]
    assert calls == [f"Desk-1-{n + 1}" for n in range(len(calls))] and len(calls) - len(local.ledger()) in (0, 1)
    assert sorted(acts(entries)) == sorted(f"note({n})" for n in range(12))
    assert all(copy.endswith(b"\n") and [*map(json.loads, copy.splitlines())] for copy in copies)
    assert "?" in entries[0]["shown"] and log.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("format", FORMATS)
def test_a_pending_entry_is_found_in_the_file_under_other_values_but_not_when_torn(tmp_path, format):
    written, torn, absent = [act_entry(Act("ada", "note", result="kim kim"), "Desk", 0) for _ in range(3)]
    lines = [as_line(json.loads(row.fields), format) for row in (written, torn)]
    (log := tmp_path / "audit.log").write_text(f"{lines[0].replace('kim', '?')}\n{lines[1][:-3]}")
    with snapshot(str(log)) as (file, size):
        assert not_in_file([absent, torn, written], file.fileno(), size) == [absent, torn]


def test_a_rewrite_takes_in_what_is_added_meanwhile_and_one_that_fails_changes_nothing(tmp_path):
    (log := tmp_path / "audit.log").write_bytes(b"a\nb\n")

    def adding(line):
        if line == b"a":
            with open(log, "ab") as file:
                file.write(b"c\n")
        return line.upper()

    assert rewrite(str(log), adding, lambda file, size: False) == 3
    with pytest.raises(ZeroDivisionError):
        rewrite(str(log), bytes.lower, lambda file, size: 1 / 0)
    assert log.read_bytes() == b"A\nB\nC\n" and os.listdir(tmp_path) == ["audit.log"]
