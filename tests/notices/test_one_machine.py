"""Notices from real programs on one machine reach real receivers."""

import re

import pytest

from kavach import load
from kavach.agents.stores.rows import Notice
from tests import desk as small
from tests.durability.project import Project, until
from tests.notices.project import NOTIFY, PAGE, install, notice_of
from tests.notices.receivers import SECRET

LEAVES_IT_WAITING = """const _ = spawn pay(desk, "ada", 400)
    while agents.waiting().is_empty() { time.sleep(1.ms) }
    cli.exit(0)"""


def small_project(kavach, hook, *main, **parts):
    program = "use std.cli\n" + small.program(*main, **parts)
    variables = f"TO_FINANCE={hook.address}\nTO_OPS={hook.address}\n"
    kavach.write({"kavach.toml": NOTIFY, "src/main.kav": program, ".env": variables})


@pytest.fixture
def project(launcher, tmp_path):
    yield Project(launcher, tmp_path)
    launcher.kill_all()


def test_a_notice_outlasts_an_outage_and_a_kill_and_reaches_each_address_once(project, hook, mail):
    install(project, f"{hook.address}, {mail.address}", hook.address)
    hook.status = 503
    request = (run := project.start("acme-4711")).request()
    run.until(lambda: run.errors.count("has not reached") == 2)
    errors = run.stop().err
    assert "for finance has not reached address 1 in TO_FINANCE" in errors and "503" in errors and SECRET not in errors

    mail.start()
    tries, run = hook.tries, project.start("acme-4711")
    run.until(lambda: mail.got and hook.tries > tries)
    hook.status = 200
    run.until(lambda: "Notices for finance reach address 1 in TO_FINANCE again." in run.errors)
    project.answer(request)
    assert run.end().out == "r-acme-4711\n"
    assert hook.got == mail.got == [notice_of(request)]
    assert project.rows(Notice) == []


def test_a_short_run_gets_its_notice_out_and_the_next_does_not_repeat_it(kavach, hook):
    small_project(kavach, hook, LEAVES_IT_WAITING)
    assert [kavach("run").code for _ in range(2)] == [0, 0]
    [notice] = hook.got
    assert "Desk-1-1: Pay.send waits for finance" in notice and "ada" not in notice and "amount" not in notice


def test_a_request_that_ends_with_its_process_is_not_told(kavach, hook):
    small_project(kavach, hook, LEAVES_IT_WAITING, settings="journal: false")
    hook.status = 503
    assert kavach("run").code == 0
    hook.status = 200
    small_project(kavach, hook, "", settings="journal: false")
    assert kavach("run").code == 0
    assert hook.got == []


def test_the_operator_is_told_of_a_stopped_event_once_and_again_after_a_retry(kavach, hook):
    small_project(kavach, hook, 'pay(desk, "ada", 4)', body='panic("no account for {to}")')
    kavach("run")
    assert hook.got == [f"Desk: an event has stopped\nDesk-1: pay has stopped.\nSee why at {PAGE}#events/Desk-1"]
    small_project(kavach, hook, "", body='panic("no account for {to}")')
    kavach("run")
    assert len(hook.got) == 1
    kavach("run")
    assert "Desk-1: pay is set aside." in hook.got[1]
    assert kavach("events", "retry", "Desk-1").code == 0
    kavach("run")
    assert hook.got[2:] == hook.got[:1]


def test_from_python_a_receiver_that_hangs_holds_no_event_up(kavach, hook):
    class Bank:
        def send(self, to, amount):
            if to == "lost":
                raise OSError("no reply")
            return "paid"

    small_project(kavach, hook, body='Pay.send(to, amount) catch _ => "failed"')
    source = kavach.folder / "src/main.kav"
    source.write_text(re.sub(r"(?m)^(?=agent |capability |type PayError)", "pub ", source.read_text()))
    hook.is_awake.clear()
    with load(kavach.folder) as module, module.Desk.start(Pay=Bank()) as agent:
        assert agent.pay("lost", 1) == "failed"
        until(lambda: hook.got)
        assert agent.pay("ada", 2) == "paid"
        hook.is_awake.set()
    assert "Desk-1-1: Pay.send may have happened." in hook.got[0] and "lost" not in hook.got[0]


def test_tests_and_dry_runs_need_no_address_and_send_nothing(kavach, hook):
    small_project(kavach, hook)
    test = """test "it waits" with Pay = Bank() {
        const desk = Desk.start()
        assert (desk.pay("ada", 400) catch _ => "expired") == "expired"
    }"""
    kavach.write({"src/main.kav": small.program() + test, ".env": f"TO_FINANCE={hook.address}"})
    for words in (["test"], ["run", "--dry-run"]):
        code, out, err = kavach(*words)
        assert code == 0, out + err
    assert hook.tries == 0
