"""A call that may have happened never runs again unasked."""

import signal

import pytest

from tests.ai.fake_server import FakeServer, drops, hangs, says, sends
from tests.durability.project import Project, desk

RETRY = 'const _ = FIRST catch "lost"\nconst _ = try Bank.bonus("other")\ntry Bank.pay("again")'


@pytest.mark.parametrize("by", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("answer", ["approved", "denied"])
def test_a_call_that_was_cut_off_waits_for_an_operator_and_counts_once(project, by, answer):
    project.install(desk("try Bank.pay(id)", "can Bank\nlimit Bank.pay { count <= 2 per day }"))
    project.cut_off("pay a", "a", by=by)
    run = project.start("a", "b", "c")
    request = run.request()
    assert (request.role, request.call, project.effects()) == ("operator", 'Bank.pay(id: "a")', ["pay a"])
    project.answer(request, answer)
    first, second, third = run.end().out.splitlines()
    assert first == "r-a" if answer == "approved" else first.startswith('failed: Denied(reason: "not approved by oper')
    assert second == "r-b"
    assert "limit broken" in third
    assert project.effects() == ["pay a"] * (1 + (answer == "approved")) + ["pay b"]


def test_an_approval_covers_one_attempt(project):
    project.install(desk("try Bank.pay(id)"))
    project.cut_off("pay a", "a")
    project.run()
    project.answer(first := project.waiting()[0])
    project.cut_off("pay a")
    project.run()
    assert [request.id != first.id for request in project.waiting()] == [True]
    assert project.effects() == ["pay a"] * 2


@pytest.mark.parametrize(
    ("switch", "first"),
    [
        ("unknown-a", "Bank.pay(id)"),
        ("panic-a", "(spawn Bank.pay(id)).wait()"),
        ("hold-a", "(spawn Bank.pay(id) within 2.seconds).wait()"),  # a slow disk must have let it start by then
        ("hold-a", "cancelled(id)"),
    ],
    ids=["Unknown", "panic", "deadline", "cancel"],
)
def test_later_calls_of_a_method_in_doubt_wait_also_after_a_crash(project, switch, first):
    cancelled = """fn cancelled(id: String) -> String ! Error {
        const task = spawn Bank.pay(id)
        time.sleep(1.ms)    // so the next intent is committed after the payment's, which has then started
        const _ = try Bank.mark("meanwhile")
        task.cancel()
        try task.wait()
    }"""
    project.install(cancelled * ("cancelled" in first) + desk(RETRY.replace("FIRST", first)))
    project.set(switch)
    run = project.start("a")
    request = run.request()
    assert (request.role, request.call) == ("operator", 'Bank.pay(id: "again")')
    assert request.why == 'an earlier call may have happened: Bank.pay(id: "a")'
    run.stop()
    run = project.start("a")
    assert run.request() == request
    assert "pay again" not in project.effects()
    project.answer(request)
    assert run.end().out == "r-again\n"
    assert [effect for effect in project.effects() if "mark" not in effect] == ["pay a", "bonus other", "pay again"]


def test_a_plain_failure_leaves_no_doubt(project):
    project.install(desk(RETRY.replace("FIRST", "Bank.pay(id)")))
    project.set("decline-a")
    assert project.run("a") == (0, "r-again\n", "")


def test_one_answer_frees_the_calls_after_it(project):
    project.install(desk('for n in 1..=3 { const _ = Bank.pay("{id}{n}") catch "" }\nid'))
    project.set("unknown-a1")
    run = project.start("a")
    project.answer(run.request(), "denied")
    assert run.end().out == "a\n"
    assert project.effects() == ["pay a1", "pay a3"]


def test_each_of_two_calls_that_were_cut_off_together_stays_answered_after_a_crash(project):
    project.install(desk('const _ = ["x", "y"].parallel_map(each => Bank.pay(each) catch _ => "")\ntry Bank.mark(id)'))
    for name in ("hold-x", "hold-y", "hold-a"):
        project.set(name)
    project.start("a").until(lambda: len(project.effects()) == 2).stop()
    run = project.start("a")
    for request in [run.request(1), run.request(2)]:
        project.answer(request, "denied")
    run.until(lambda: "mark a" in project.effects()).stop()
    project.unset("hold-a")
    assert project.run("a") == (0, "r-a\n", "")


def test_a_call_in_doubt_waits_in_observe_mode_too(project):
    project.install(desk("try Bank.pay(id)").replace("AgentSettings(", "AgentSettings(mode: AgentMode.Observe, "))
    project.cut_off("pay a", "a")
    assert project.start("a").request().role == "operator"
    assert project.effects() == ["pay a"]


POSTING = """
use std.http
capability Mail { fn send() ! BankError }
type Post: Mail {
    fn send(self) ! BankError { const _ = http.post_json("URL", 1) catch fail BankError.Declined }
}
agent Desk {
    can Mail, Net
    on job() ! Error { for _ in 1..=2 { const _ = CALL catch _ => continue } }
}
fn main() ! Error { try Desk.start(Mail: Post()).job() }
"""


@pytest.mark.parametrize("call", ['http.post_json("URL", 1)', "Mail.send()"])
def test_a_request_that_may_have_left_is_in_doubt_whatever_its_error_becomes(project, call):
    with FakeServer(drops(), sends(200)) as server:
        project.install(POSTING.replace("CALL", call).replace("URL", server.url))
        run = project.start()
        request = run.request()
        assert (request.role, len(server.requests)) == ("operator", 1)
        project.answer(request)
        assert (run.end().code, len(server.requests)) == (0, 2)


def test_a_model_request_that_was_cut_off_simply_runs_again(project):
    with FakeServer(hangs, says("7")) as server:
        project.env = {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
        project.install(desk('try Bank.pay("{try ask<Int>(id)}")', "can Ai, Bank"))
        project.start("a").until(lambda: server.requests).stop()
        assert project.run("a") == (0, "r-7\n", "")


def test_a_call_key_is_the_same_on_every_attempt_and_differs_between_calls_and_stores(project, launcher):
    twin = Project(launcher, project.folder / "twin")
    for each in (project, twin):
        each.install(desk("const _ = try Bank.mark(id)\ntry Bank.mark(id)"))
    project.cut_off("mark a", "a")
    assert project.run("a", "a").code == twin.run("a").code == 0
    first, again, *others = [key for _, _, key in project.ledger() + twin.ledger()]
    assert first == again
    assert len({first, *others}) == 6


def test_without_a_journal_a_doubt_outlasts_a_kill_during_its_repeat(project):
    project.install(
        desk("try Bank.mark(id)", once="once by id").replace("Settings(audit", "Settings(journal: false, audit")
    )
    project.set("unknown-a")
    project.run("a")
    project.cut_off("mark a", "a")
    project.run()
    assert 'in doubt  Bank.mark(id: "a")' in project.do("events").out
