"""Several approvers and reviews, across restarts and in the audit log. Each runs on one machine and in a cluster."""

import json

from kavach.agents.stores.rows import WHOLE_AGENT, EventRow, Order, Update
from tests.durability.project import AUDITED, desk

RULES = """can Bank
    limit Bank.pay { count <= 1 per day }
    approve Bank.pay when id != "small" by 2 of "finance"
    approve Bank.pay when id == "huge" by "board"
"""
REVIEW = f"""
type Payment {{
    amount: Decimal
    memo: String
    secret card: String
    invariant amount > 0
}}

agent Desk {{
    {AUDITED}
    can Review, Env, Bank
    approve Bank.pay by "boss"
    on job() -> String ! Error {{
        const payment = Payment(amount: 90, memo: "by {{try env("OFFICE_KEY")}}", card: "card-4111")
        const checked = try agents.review(payment, by: "finance", about: "Check it.")
        const _ = try Bank.pay("a")
        "{{checked.amount}} {{checked == payment with {{ amount: checked.amount }}}}"
    }}
}}

fn main() ! Error {{ print(try Desk.start(Bank: World()).job()) }}
"""


def leave_request(project, *args):
    with project.live():
        return project.start(*args).request()


def people_in(entry):
    return [(each["by"], each["role"], each["answer"], each["reason"]) for each in entry["approvals"]]


def test_two_approvals_outlast_a_restart_and_a_refusal_by_a_limit_shows_them(project):
    project.install(desk("try Bank.pay(id)", RULES))
    leave_request(project, "a")
    first = project.do("approve", "Desk-1-1", "--as", "Kim", "--reason", "fine")
    assert first.out.splitlines()[1:] == ["That is 1 of 2 approvals. It waits for 1 more person."]
    again = project.do("approve", "Desk-1-1", "--as", "kim ")
    assert again.code == 1
    assert "has already approved `Desk-1-1`, which has 1 of 2 approvals" in again.err
    (listed,) = json.loads(project.do("approvals", "--format", "json").out)
    assert (listed["needed"], [each["by"] for each in listed["answers"]]) == (2, ["Kim"])
    with project.live():
        assert project.run("small").out == "r-small\n"
    assert "That is 2 of 2 approvals.\n" in project.do("approve", "Desk-1-1", "--as", "bo").out
    with project.live():
        assert "limit broken" in project.run("a").out
    small, refused = project.audit()
    limit = "limit Bank.pay { count <= 1 per day }"
    assert (small["rules"], small["approvals"]) == ([limit], [])
    assert refused["rules"] == [limit, 'approve Bank.pay when id != "small" by 2 of "finance"']
    assert people_in(refused) == [("Kim", "finance", "approved", "fine"), ("bo", "finance", "approved", "")]
    assert refused["approvals"][0] == listed["answers"][0]
    assert refused["verdict"] == "refused: limit broken: count <= 1 per day (approved by Kim, bo)"


def test_an_edit_that_asks_for_more_people_binds_a_request_that_waits(project):
    project.install(desk("try Bank.pay(id)", 'can Bank\napprove Bank.pay by "finance"'))
    project.answer(leave_request(project, "a"))
    project.install(desk("try Bank.pay(id)", 'can Bank\napprove Bank.pay by 2 of "finance"'))
    with project.live():
        second = (run := project.start("a")).request()
        assert "under another rule" in project.do("approve", second.id, "--as", "olga").err
        assert project.do("deny", second.id, "--as", "bo", "--reason", "no").code == 0
        assert "not approved by finance: no" in run.end().out
    assert people_in(project.audit()[-1]) == [("olga", "finance", "approved", ""), ("bo", "finance", "denied", "no")]


def test_an_answer_says_why_nothing_will_run_yet(project):
    project.install(desk("try Bank.pay(id)", RULES))
    leave_request(project, "a")
    project.change(Order(WHOLE_AGENT, "olga", 1, "an audit"))
    said = project.do("approve", "Desk-1-1", "--as", "kim").out
    assert said.endswith("Nothing will run yet, as olga has paused Desk: an audit\n")
    project.change(Update(EventRow, {"id": 1}, {"note": "its method is gone"}))
    said = project.do("approve", "Desk-1-1", "--as", "bo").out
    assert said.endswith("Nothing will run yet, as its event is stopped: its method is gone\n")


def test_a_corrected_value_keeps_its_secrets_through_restarts(project):
    project.install(REVIEW)
    project.env |= {"OFFICE_KEY": "key-77881"}
    id = leave_request(project).id
    listing = project.do("approvals", "--format", "json").out
    shown = {"amount": 90, "memo": "by <env OFFICE_KEY>", "card": "<secret>"}
    assert json.loads(listing)[0]["review"] == {"type": "Payment", "value": shown}
    for value, cause in [('{"amount": -1}', "`amount > 0`"), ("{amount", "the value is not JSON"), ("", "is empty")]:
        refused = project.do("approve", id, "--as", "kim", "--value", value)
        assert (refused.code, cause in refused.err) == (1, True), refused
    assert project.do("approve", id, "--as", "kim", "--value", json.dumps(shown | {"amount": 80.5})).code == 0
    call = leave_request(project)
    assert "cannot be changed" in project.do("approve", call.id, "--as", "bo", "--value", '{"id": "b"}').err
    project.answer(call)
    with project.live():
        assert project.run().out == "80.5 true\n"
    (review,) = [entry for entry in project.audit() if entry["call"] == "Review.review"]
    assert (review["verdict"], "amount: 90" in review["shown"]) == ("approved by kim (finance)", True)
    assert review["result"].startswith("Payment(amount: 80.5")
    assert not any(secret in listing + json.dumps(project.audit()) for secret in ("key-77881", "card-4111"))
