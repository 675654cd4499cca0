"""One agent's event sends to another's, and each runs on whichever worker is free."""

import signal

from kavach.agents.stores.rows import ApprovalRow
from tests.durability.project import AUDITED, until
from tests.durability.scenarios import program


def two_agents(billing="", desk="", charge_once="", job_once=""):
    return program(
        f"""
        agent Billing {{
            {AUDITED}
            can Bank
            {billing}
            on charge(id: String) -> String ! Error {charge_once} {{
                const _ = try Bank.bonus("for-{{id}}")
                try Bank.pay(id)
            }}
        }}
        agent Desk {{
            {AUDITED}
            can Billing.charge
            {desk}
            on job(id: String) -> String ! Error {job_once} {{ try Billing.charge(id) }}
        }}""",
        "Desk.start(Billing: Billing.start(Bank: World()))",
    )


def test_an_event_that_waits_in_another_agent_holds_no_worker_and_is_asked_about_once(project):
    project.install(two_agents('approve Bank.pay when id == "big" by "finance"', charge_once="once by id"))
    project.worker("--max-events", "1")
    run = project.start("big")
    until(lambda: project.state() == "waiting")
    assert project.run("a").out == "r-a\n"
    [request] = project.waiting()
    project.answer(request, "denied")
    assert "not approved by finance" in run.end().out
    project.do("events", "retry", "Billing-1")
    again = project.start("big")
    project.answer(*until(project.waiting))
    assert again.end().out == "r-big\n"
    assert project.effects() == ["bonus for-big", "bonus for-a", "pay a", "pay big"]
    assert project.rows(ApprovalRow) == []
    assert [entry["result"] for entry in project.audit() if "cut off" in entry["result"]] == []


def test_an_inner_event_that_is_dropped_does_not_begin_again(project):
    project.install(two_agents('approve Bank.pay by "finance"'))
    project.worker()
    run = project.start("a")
    until(lambda: project.state() == "waiting")
    assert project.command("events", "drop", "Billing-1").end().code == 0
    assert run.end().out == "failed: event Billing-1 was dropped\n"
    assert project.effects() == ["bonus for-a"]


def test_a_key_that_is_sent_again_resumes_its_send_with_the_approval_that_it_had(project):
    project.install(two_agents(desk='approve Billing.charge by "finance"', job_once="once by id"))
    project.worker()
    project.set("decline-a")
    project.answer((run := project.start("a")).request())
    assert "Declined" in run.end().out
    project.unset("decline-a")
    assert project.run("a") == (0, "r-a\n", "")
    assert project.effects() == ["bonus for-a", "pay a", "pay a"]


def test_a_stopping_worker_does_not_wait_for_an_event_that_it_has_let_go_of(project):
    project.install(two_agents())
    worker = project.worker()
    project.set("hold-for-a")
    run = project.start("a").until(project.effects)
    worker.send(signal.SIGTERM)
    worker.until(lambda: "Stopping" in worker.errors)
    project.unset("hold-for-a")
    assert worker.end().code == 0
    project.worker()
    assert run.end().out == "r-a\n"
    assert project.effects() == ["bonus for-a", "pay a"]
