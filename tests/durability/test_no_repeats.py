"""Ways in which an edit, a second agent or a refusal could have led to paying twice."""

import pytest

from kavach.agents import answers
from kavach.agents.stores.rows import MOST_STRIKES, ApprovalRow, EventRow, Holder, MessageRow, Update
from tests.ai.fake_server import FakeServer, anthropic_reply, sends
from tests.durability.project import WORLD, desk

TWO_AGENTS = """
agent Billing {
    can Bank
    on both(id: String) -> String ! Error { try Bank.pay("{id}1") + " " + try Bank.pay("{id}2") }
}
agent Desk {
    can Billing
    on job(id: String) -> String ! Error once by id { try Billing.both(id) }
}
fn main() ! Error {
    const desk = Desk.start(Billing: Billing.start(Bank: World()))
    for id in cli.args() { print(desk.job(id) catch e => "failed: {e}") }
}
"""
PAY = "try Bank.pay(id)"
ONCE = desk(PAY, once="once by id")
APPROVED = desk(PAY, rules='can Bank\napprove Bank.pay by "finance"', once="once by id")


def test_a_refusal_that_no_person_gave_keeps_the_doubt(kavach):
    retries = 'for _ in 0..6 { const _ = Bank.pay(id) catch continue }\n"gave up"'
    kavach.write({"unknown-a": ""})
    code, out, err = kavach.run(WORLD + desk(retries), "--", "a")
    assert (code, out, (kavach.folder / "ledger.txt").read_text()) == (0, "gave up\n", "pay a -\n")
    assert 'Desk-1 has ended, and Bank.pay(id: "a") may have happened' in err


def test_resuming_a_send_resumes_the_other_agents_event(project):
    project.install(TWO_AGENTS)
    project.set("decline-a2")
    assert project.run("a", "a").out == "failed: Declined\n" * 2
    project.unset("decline-a2")
    assert project.run("a") == (0, "r-a1 r-a2\n", "")
    assert project.effects() == ["pay a1", "pay a2", "pay a2", "pay a2"]


def test_a_denied_doubt_in_another_agent_stays_denied(project):
    project.install(TWO_AGENTS)
    project.cut_off("pay a1", "a")
    project.run()
    project.answer(*project.waiting(), "denied")
    project.run()
    assert "not approved by operator" in project.run("a").out
    assert (project.effects(), project.waiting()) == (["pay a1"], [])


def test_a_denial_outlasts_an_edit_of_its_rule_and_is_the_first_sends_result(project):
    project.install(APPROVED)
    run = project.start("a")
    request = run.request()
    run.stop()
    project.answer(request, "denied")
    project.install(APPROVED.replace('by "finance"', 'when id == "z" by "finance"'))
    assert project.run("a").out == 'failed: Denied(reason: "not approved by finance")\n'
    assert (project.effects(), project.waiting()) == ([], [])
    assert [entry["verdict"] for entry in project.audit()] == ["refused: not approved by finance (answered by olga)"]


def test_a_denial_in_another_agent_outlasts_a_drop_and_a_rename_of_its_handler(project):
    program = TWO_AGENTS.replace("    can Bank\n", '    can Bank\n    approve Bank.pay by "finance"\n')
    project.install(program)
    run = project.start("a")
    request = run.request()
    run.stop()
    project.answer(request, "denied")
    for event in ("Billing-1", "Desk-1"):
        assert project.do("events", "drop", event).code == 0
    project.install(TWO_AGENTS.replace("both(", "twice("))
    assert project.run("a").out == 'failed: Denied(reason: "not approved by finance")\n'
    assert project.effects() == []


def test_a_request_stands_at_a_start_while_its_limit_has_no_room(project):
    rules = 'can Bank\nlimit Bank.pay { count <= 1 per day }\napprove Bank.pay when id == "a" by "finance"'
    project.install(desk(PAY, rules, once="once by id"))
    run = project.start("a")
    request = run.request()
    run.stop()
    assert project.run("b").out == "r-b\n"
    project.run()
    assert project.waiting() == [request]
    project.answer(request)
    assert "limit broken" in project.run("a").out
    assert project.effects() == ["pay b"]


def test_a_call_that_may_run_again_takes_the_result_of_an_equal_one_that_it_waited_for(project):
    project.install(desk('try Bank.pay("a")'))
    project.cut_off("pay a", "first")
    assert project.do("approve", "Desk-1-1", "--as", "olga").code == 0
    project.change(Update(EventRow, {"id": 1}, {"state": "aside", "strikes": MOST_STRIKES}))
    project.cut_off("pay a", "second")
    assert project.do("events", "retry", "Desk-1").code == 0
    project.run()
    project.answer(*[request for request in project.waiting() if request.event == 1], "happened", "r-a")
    project.run()
    assert (project.effects(), project.unended()) == (["pay a"] * 2, [])


def wait_for_finance_to_repeat(project):
    """Leaves an event unfinished whose call may run in the place of one in doubt, and gives its request."""
    project.install(ONCE)
    project.cut_off("pay a", "a")
    assert project.do("events", "drop", "Desk-1").code == 0
    assert project.do("approve", "Desk-1-1", "--as", "olga").code == 0
    project.install(APPROVED)
    run = project.start("a")
    request = run.request()
    run.stop()
    return request


def test_an_approved_repeat_that_an_edit_has_moved_does_not_wait_for_itself(project):
    project.answer(wait_for_finance_to_repeat(project))
    project.install(APPROVED.replace(PAY, "try (spawn Bank.pay(id)).wait()"))
    assert project.run("a").out == "r-a\n"
    assert project.effects() == ["pay a"] * 2


@pytest.mark.parametrize(("answer", "body"), [("denied", PAY), ("approved", '"edited away"')])
def test_an_approved_repeat_that_never_runs_holds_back_no_later_call(project, answer, body):
    project.answer(wait_for_finance_to_repeat(project), answer)
    project.install(APPROVED.replace(PAY, body))
    project.run()
    assert project.unended() == []
    project.install(desk(PAY))
    assert project.do("store", "forget", "Desk.job").code == 0
    assert project.run("a").out == "r-a\n"


def test_a_failed_event_with_a_call_in_doubt_is_listed(project):
    project.install(ONCE)
    project.set("unknown-a")
    project.run("a")
    listed = project.command("events").end().out
    assert "Desk-1 has failed" in listed
    assert 'in doubt  Bank.pay(id: "a")' in listed


def test_a_doubt_stays_listed_while_a_call_begins_to_wait_for_it(project):
    project.install(ONCE)
    project.cut_off("pay a", "a")
    project.run()

    def find(table, **equal):
        is_first_look = table is ApprovalRow and "about" not in equal
        return [] if is_first_look else project.rows(table, **equal)

    assert [request.id for request in answers.requests(find, 0, answer="")] == ["Desk-1-1"]


def test_a_key_outlasts_a_new_default_and_stops_a_renamed_handler(project):
    project.install(ONCE)
    project.run("a")
    project.install(ONCE.replace("job(id: String)", "job(id: String, tries: Int = 1)"))
    assert project.run("a").out == "r-a\n"
    project.install(ONCE.replace("job(", "work("))
    assert "`kavach store rename Desk.job Desk.work`" in project.run("a").err
    assert project.effects() == ["pay a"]


def test_a_path_that_a_guard_refuses_is_logged_as_refused(project):
    project.install(
        desk('const _ = fs.read_text("absent") catch ""\ntry fs.read_text(".env")', rules="can Bank, Fs.read")
    )
    project.run("a")
    assert [entry["verdict"] for entry in project.audit()] == ["allowed", "refused: the agent may not use this path"]


def test_a_cancelled_run_leaves_what_it_paid_in_its_conversation(project):
    body = """
        const pay = Tool.of(() => try Bank.pay(id), name: "pay")
        const (send, receive) = Channel<Int>(capacity: 1)
        const slow = Tool.of(() => { send.put(1)
            time.sleep(1.hours) }, name: "slow")
        const run = spawn ask<String>("go", tools: [pay, slow], conversation: "ours")
        const _ = receive.take()
        run.cancel()
        run.wait() catch e => "{e}"
    """
    project.install("use std.assistant\n" + desk(body, rules="can Ai, Bank, Clock"))
    calls = [{"type": "tool_use", "id": name, "name": name, "input": {}} for name in ("pay", "slow")]
    with FakeServer(*[sends(200, anthropic_reply("", "tool_use") | {"content": [call]}) for call in calls]) as model:
        project.env = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
        assert project.run("a") == (0, "the task was cancelled\n", "")
    _, _, paid, _, stopped = [said.message for said in project.rows(MessageRow)]
    assert ("r-a" in paid, "may have had its effect" in stopped, project.rows(Holder)) == (True, True, [])
