"""Pausing an agent and cancelling an event. Each test runs on one machine and in a cluster."""

import json

from kavach.agents.stores.rows import WHOLE_AGENT, ApprovalRow, EventRow, Order, Update
from tests.durability.project import AUDITED, desk, until

ASKS = 'can Bank\n    approve Bank.pay by "boss"'
BONUS_THEN_PAY = "const _ = try Bank.bonus(id)\ntry Bank.pay(id)"
TWO_AGENTS = f"""
agent Till {{
    {AUDITED}
    {ASKS}
    on pay(id: String) -> String ! Error {{ {BONUS_THEN_PAY} }}
}}

agent Desk {{
    {AUDITED}
    can Till
    on job(id: String) -> String ! Error once by id {{ try Till.pay(id) }}
}}

fn main() ! Error {{
    const desk = Desk.start(Till: Till.start(Bank: World()))
    for id in cli.args() {{ print(desk.job(id) catch e => "failed: {{e}}") }}
}}
"""


def acts(project):
    return [(each["call"], each["request"], each["by"]) for each in project.audit() if "act" in each]


def test_a_pause_lets_a_call_in_flight_end_and_no_other_start_even_after_a_restart(project):
    project.install(desk(BONUS_THEN_PAY, once="once by id"))
    project.set("hold-a")
    with project.live():
        project.start("a").until(lambda: project.effects() == ["bonus a"])
        pausing = project.command("pause", "Desk", "--as", "kim", "--reason", "the bank is down")
        pausing.until(lambda: project.rows(Order))
        project.unset("hold-a")
        assert pausing.end().out == "paused Desk: no call starts until `kavach resume Desk`\n"
    with project.live():
        run = project.start("a", "b")
        run.until(lambda: "Desk-1 is paused" in project.do("events").out)
        run.until(lambda: "warning: agent `Desk` was paused by kim at " in run.errors)
        assert "(the bank is down)" in project.do("pause", "Desk").out
        assert project.effects() == ["bonus a"]
        assert project.do("resume", "Desk", "--as", "bo").out.startswith("resumed Desk, which was paused by kim")
        assert run.end().out == "r-a\nr-b\n"
    assert project.effects() == ["bonus a", "pay a", "bonus b", "pay b"]
    assert project.do("resume", "Desk").out == "Desk is not paused\n"
    assert acts(project) == [("operator.pause", "Desk", "kim"), ("operator.resume", "Desk", "bo")]


def test_a_deadline_stands_still_in_a_pause_and_an_approved_call_waits_for_its_end(project):
    project.install(desk("try Bank.pay(id)", ASKS + " within 1.hours", "once by id"))
    with project.live():
        request = project.start("a").request()
    assert project.do("pause", "Desk").code == 0
    day, (order,) = 86_400_000, project.rows(Order)
    project.change(
        Order(WHOLE_AGENT, "kim", order.at - day),
        Update(ApprovalRow, {"id": request.id}, {"asked": request.asked - day, "until": request.until - day}),
    )
    assert [each["id"] for each in json.loads(project.do("approvals", "--format", "json").out)] == [request.id]
    assert project.do("resume", "Desk").code == 0
    (kept,) = project.waiting()
    assert (kept.until >= request.until, kept.within) == (True, request.within)
    project.do("pause", "Desk")
    assert "paused" in project.do("approve", request.id, "--as", "bo").out
    project.do("resume", "Desk")
    with project.live():
        assert project.run("a").out == "r-a\n"


def test_a_cancel_withdraws_requests_names_effects_and_reaches_other_agents(project):
    project.install(TWO_AGENTS)
    with project.live():
        run = project.start("a")
        until(project.waiting)
        assert project.do("events", "cancel", "Desk-1", "--as", "kim", "--reason", "a duplicate").out.splitlines() == [
            'cancelled Desk-1: Desk.job(id: "a")',
            "  it had made no call with an effect",
            'cancelled Till-1: Till.pay(id: "a")',
            '  done       Bank.bonus(id: "a")',
            "  withdrawn  Till-1-2",
        ]
        failed = "failed: event Desk-1 was cancelled by kim: a duplicate\n"
        assert (run.end().out, project.run("a").out) == (failed, failed)
    assert (project.effects(), project.unended(), project.rows(ApprovalRow)) == (["bonus a"], [], [])
    assert acts(project) == [("operator.cancel", "Desk-1", "kim"), ("operator.cancel", "Till-1", "kim")]
    assert "it has been cancelled" in project.do("events", "cancel", "Desk-1").err


def test_a_cancel_leaves_a_call_that_hangs_in_doubt(project):
    project.install(desk("try Bank.pay(id)"))
    project.set("hold-a")
    with project.live():
        run = project.start("a").until(project.effects)
        out = project.do("events", "cancel", "Desk-1", "--as", "kim").out
        assert out.splitlines()[1:] == ['  in doubt   Bank.pay(id: "a"): answer Desk-1-1 once you have looked']
        assert run.end().out == "failed: event Desk-1 was cancelled by kim\n"
    assert project.do("settle", "Desk-1-1", "--result", '"r-a"', "--as", "bo").code == 0
    assert acts(project) == [("operator.cancel", "Desk-1", "kim"), ("operator.settle", "Desk-1-1", "bo")]


def test_a_wrong_name_changes_nothing_and_a_cancel_that_was_cut_short_is_finished(project):
    project.install(desk(BONUS_THEN_PAY, ASKS, "once by id"))
    with project.live():
        project.start("a").request()
    for words, cause in [
        (["pause", "Dsek"], "there is no store of an agent `Dsek`"),
        (["resume", "desk"], "these have one: Desk"),
        (["events", "cancel", "Desk-2"], "there is no unfinished event `Desk-2`"),
        (["events", "cancel", "1"], "there is no unfinished event `1`"),
    ]:
        code, _, err = project.do(*words)
        assert (code, cause in err) == (1, True), err
    assert (project.rows(Order), acts(project)) == ([], [])
    project.change(Order(1, "kim", 0))
    assert "Desk-1 is being cancelled" in project.do("events").out
    assert project.do("events", "cancel", "Desk-1").code == 0
    assert ([row.state for row in project.rows(EventRow)], project.rows(Order)) == (["cancelled"], [])
