"""Listing and answering requests, by command and on the page. Each test runs on one machine and in a cluster."""

import json
from datetime import datetime, timedelta

import pytest

from kavach.agents.stores.rows import ApprovalRow
from tests.durability.project import desk, until
from tests.ui.site import client, give_answer

CALL = 'Bank.pay(id: "a")'


def install(project, by='"finance"', body="try Bank.pay(id)"):
    project.install(desk(body, f'can Bank\napprove Bank.pay when id != "small" by {by}'))


def leave_request(project, **parts):
    """Nothing runs once this returns."""
    install(project, **parts)
    with project.live():
        return project.start("a").request()


def test_a_running_agent_notices_an_answer(project):
    install(project)
    with project.live():
        (run := project.start("a")).request()
        assert run.errors.endswith(
            "Answer with `kavach approve Desk-1-1 --as NAME` or `kavach deny Desk-1-1 --as NAME`\n"
        )
        assert project.effects() == []
        assert project.do("approve", "Desk-1-1", "--as", "bo") == (0, f"approved Desk-1-1: {CALL}\n", "")
        assert run.end().out == "r-a\n"
    assert project.do("approvals") == (0, "", "No request is waiting.\n")
    assert project.audit()[-1]["verdict"] == "approved by bo (finance)"


def test_the_listing(project):
    leave_request(project, by='"finance" within 2.days')
    (request,) = json.loads(project.do("approvals", "--format", "json").out)
    asked, last = (datetime.fromisoformat(request.pop(name)) for name in ("asked", "until"))
    assert last - asked == timedelta(days=2)
    call = {"call": CALL, "method": "Bank.pay", "arguments": {"id": "a"}, "doc": ""}
    rule = {"by": "finance", "why": 'id != "small"', "needed": 1, "answers": [], "approved_before": []}
    event = {"id": "Desk-1", "handler": "job", "arguments": {"id": "a"}}
    assert request == {"id": "Desk-1-1", "agent_name": "Desk", "event": event} | call | rule
    assert project.do("approvals").out.splitlines() == [
        "Desk-1-1 waits for finance",
        f"  call   {CALL}",
        '  event  Desk-1 job {"id":"a"}',
        '  why    id != "small"',
        f"  asked  {asked:%F %T} UTC",
        f"  until  {last:%F %T} UTC",
    ]


def test_a_request_is_answered_while_nothing_runs(project, in_cluster):
    leave_request(project)
    idle = "Desk has no worker" if in_cluster else "Desk is not running"
    assert idle in project.do("deny", "Desk-1-1", "--as", "bo", "--reason", "no receipt").out
    late = project.do("approve", "Desk-1-1", "--as", "cy")
    assert late == (1, "", "error: request `Desk-1-1` was already denied by bo\n")
    with project.live():
        out = project.run("a").out
    assert out == 'failed: Denied(reason: "not approved by finance (id != \\"small\\"): no receipt")\n'
    assert project.audit()[-1]["verdict"].endswith("(answered by bo)")
    assert project.effects() == []


@pytest.mark.parametrize("role", ["after hours", "again"])
def test_a_denial_stands_whatever_the_role_is_called(project, role):
    leave_request(project, by=f'"{role}"')
    assert project.do("deny", "Desk-1-1", "--as", "bo").code == 0
    project.install(desk("try Bank.pay(id)", "can Bank"))
    with project.live():
        assert f"not approved by {role}" in project.run("a").out
    assert project.effects() == []


def test_of_answers_that_race_exactly_one_is_told_that_it_won(project):
    install(project)
    words = ["approve", "deny"] * 2
    with project.live():
        (run := project.start("a")).request()
        codes = [each.end().code for each in [project.command(word, "Desk-1-1", "--as", "bo") for word in words]]
        run.end()
    assert sorted(codes) == [0, 1, 1, 1]
    assert project.effects() == (["pay a"] if words[codes.index(0)] == "approve" else [])


def test_an_approval_does_not_pass_to_a_changed_call(project):
    leave_request(project)
    assert project.do("approve", "Desk-1-1", "--as", "bo").code == 0
    install(project, body='try Bank.pay("{id}2")')
    with project.live():
        assert project.run("a").out == "r-a\n"
    assert project.effects() == ["pay a"]


def test_an_expired_request_cannot_be_approved(project):
    project.change(leave_request(project)._replace(asked=0, until=1000))
    assert project.do("approvals").out == ""
    code, _, err = project.do("approve", "Desk-1-1", "--as", "bo")
    assert (code, err) == (1, "error: request `Desk-1-1` ran out at 1970-01-01 00:00:01 UTC, so its call is refused\n")


def test_an_id_that_is_not_text_is_not_found(project):
    leave_request(project)
    code, _, err = project.do("approve", "\udcff", "--as", "bo")
    assert code == 1 and err.startswith("error: no request")


def test_stored_text_is_escaped(project):
    project.change(leave_request(project)._replace(call="\x1b\x9b\n\u202e", role="\r", why="\n\x7f"))
    commands = ["approvals", "approvals --format json", "approve Desk-1-1 --as b"]
    shown = [project.do(*words.split()).out for words in commands]
    assert [out.count("\n") for out in shown] == [6, 26, 2]
    assert all(out.replace("\n", "").isprintable() for out in shown)


def test_requests_are_found_when_the_program_no_longer_checks(project):
    leave_request(project)
    project.install("fn (")
    code, out, _ = project.do("approve", "Desk-1-1", "--as", "bo")
    assert (code, out[:17]) == (0, "approved Desk-1-1")


def test_the_page_shows_a_request_and_its_event_and_takes_the_first_answer(project):
    install(project)
    with project.live():
        project.start("a").request()
        page = project.command("ui", "--as", "pat")
        with client(page.until(lambda: "#login=" in page.output).output.strip()) as http:
            (request,) = http.get("inbox").json()["requests"]
            assert (request["id"], request["values"]) == ("Desk-1-1", [["id", "a"]])
            until(lambda: [event["state"] for event in http.get("events").json()["events"]] == ["waiting"])
            counted = [give_answer(http, request, approved=word).json()["counted"] for word in (True, False)]
            assert counted == [True, False]
            until(lambda: [event["state"] for event in http.get("events").json()["events"]] == ["done"])
            step = until(lambda: [s for s in http.get("events/Desk-1").json()["steps"] if "answers" in s])[0]
    assert (step["state"], step["verdict_kind"], step["answers"][0]["by"]) == ("done", "approved", "pat")
    assert project.rows(ApprovalRow) == []
