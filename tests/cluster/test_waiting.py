"""An event that waits for a person, a timer, another agent or its turn holds no worker."""

from kavach.agents.stores import EventRow, Holder, Request, Said
from tests.durability.project import AUDITED, desk, until
from tests.durability.scenarios import program

APPROVED = 'can Bank, Clock\napprove Bank.pay when id.starts_with("big") by "finance"'
NESTED = f"""
agent Billing {{
    {AUDITED}
    can Bank
    approve Bank.pay when id == "big" by "finance"
    on charge(id: String) -> String ! Error once by id {{ try Bank.pay(id) }}
}}
agent Desk {{
    {AUDITED}
    can Billing.charge
    on job(id: String) -> String ! Error {{ try Billing.charge(id) }}
}}"""


def test_an_approval_is_answered_with_all_workers_down_and_ends_on_another(project):
    project.install(desk('const _ = try Bank.bonus("before")\ntry Bank.pay(id)', APPROVED))
    first = project.worker()
    request = (run := project.start("big")).request()
    first.stop()
    assert f"{request.id} waits for finance" in project.command("approvals").end().out
    assert project.command("approve", request.id, "--as", "ada").end().code == 0
    assert project.effects() == ["bonus before"]
    project.worker()
    assert run.end().out == "r-big\n"
    assert project.effects() == ["bonus before", "pay big"]
    assert project.audit()[-1]["verdict"] == "approved by ada (finance)"


def test_waiting_events_leave_the_only_place_free(project):
    project.install(desk('if id == "late" { time.sleep(1.days) }\ntry Bank.pay(id)', APPROVED))
    project.worker("--max-events", "1")
    waiting = [project.start(id) for id in ("big1", "big2", "late")]
    until(lambda: sorted([project.state(n) or "" for n in (1, 2, 3)]) == ["sleeping", "waiting", "waiting"])
    assert project.run("a").out == "r-a\n"
    denied = waiting[0].request()
    assert project.command("deny", denied.id, "--as", "ada", "--reason", "no").end().code == 0
    assert "not approved by finance" in waiting[0].end().out
    late = next(row for row in project.rows(EventRow) if "late" in row.shown)
    assert project.command("events", "drop", f"Desk-{late.id}").end().code == 0
    assert waiting[2].end().out == f"failed: event Desk-{late.id} was dropped\n"
    assert len(project.histories(4, running=1)) >= 4
    assert project.effects() == ["pay a"]


def test_a_timer_brings_back_a_sleep_a_deadline_and_a_request_that_ran_out(project):
    body = """
        if id == "sleep" { time.sleep(1_500.ms) }
        if id == "deadline" { try (spawn time.sleep(1.days) within 1_500.ms).wait() }
        try Bank.pay(id)
    """
    project.install(desk(body, APPROVED + " within 2.seconds"))
    project.worker()
    runs = [project.start(id) for id in ("sleep", "deadline", "big")]
    assert [run.end().out for run in runs] == [
        "r-sleep\n",
        "failed: timed out after 1500 ms\n",
        'failed: Denied(reason: "not approved by finance within 2 seconds")\n',
    ]


def test_an_event_that_waits_in_another_agent_holds_no_worker_and_is_asked_about_once(project):
    project.install(program(NESTED, "Desk.start(Billing: Billing.start(Bank: World()))"))
    project.worker("--max-events", "1")
    run = project.start("big")
    until(lambda: project.state() == "waiting")
    assert project.run("a").out == "r-a\n"
    [request] = project.waiting()
    project.answer(request, "denied")
    assert "not approved by finance" in run.end().out
    again = project.start("big")
    project.answer(*until(project.waiting))
    assert again.end().out == "r-big\n"
    assert project.effects() == ["pay a", "pay big"]
    assert project.rows(Request) == []
    assert [entry["result"] for entry in project.audit() if "cut off" in entry["result"]] == []


def test_runs_of_a_conversation_take_turns_across_workers(project, model):
    body = 'try ask<String>("Bank_pay {id}", tools: [Bank.pay], conversation: "ours")'
    project.install("use std.assistant\n" + desk(body, APPROVED.replace("can", "can Ai,")))
    project.worker("--max-events", "1")
    project.worker("--max-events", "1")
    request = (first := project.start("big")).request()
    later = []
    for number, id in enumerate("abc", 2):
        later.append(project.start(id))
        until(lambda number=number: project.state(number) == "waiting")
    project.answer(request)
    assert [run.end().out.split("-")[1] for run in (first, *later)] == ["3", "7", "11", "15"]
    assert project.effects() == ["pay big", "pay a", "pay b", "pay c"]
    assert [said.position for said in project.rows(Said)] == list(range(16))
    assert project.rows(Holder) == []


def test_code_lists_and_answers_the_requests_of_workers(project):
    answering = """
        for request in agents.waiting() { try agents.answer(request.id, true, "code") }
        for id in cli.args()"""
    project.install(desk("try Bank.pay(id)", APPROVED).replace("for id in cli.args()", answering))
    project.worker()
    (run := project.start("big")).request()
    assert project.run().code == 0
    assert run.end().out == "r-big\n"
    assert project.audit()[-1]["verdict"] == "approved by code (finance)"
