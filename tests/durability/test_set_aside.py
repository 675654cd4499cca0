"""What an event that is set aside does to those around it."""

import json

import pytest

from kavach.agents.stores.rows import Case, Holder, MessageRow
from tests.durability.harness import harness_in
from tests.durability.scenarios import SCENARIOS

PROGRAMS = {scenario.name: scenario.program for scenario in SCENARIOS}


@pytest.fixture
def talking(project, launcher, tmp_path):
    """Event `a` has crashed three times in its turn, in a tool that is repeated without a question."""
    with harness_in(launcher, tmp_path) as harness:
        project.env = harness.env
        project.install(PROGRAMS["conversation"].replace("Bank.pay]", "Bank.mark]").replace("Bank_pay", "Bank_mark"))
        for _ in range(3):
            project.cut_off("mark a", "a")
        yield project


def say_it_did_not_happen(project):
    """Until then, the call in doubt holds back the next turn of its conversation."""
    assert "event Desk-1 is set aside" in project.run().err
    assert project.do("approve", project.rows(Case)[0].asked_as, "--as", "olga").code == 0


def texts(project):
    """What each stored message says, or the tool that it calls."""
    parts = [json.loads(said.message)["parts"][0] for said in sorted(project.rows(MessageRow))]
    return [part.get("text") or part["name"] for part in parts]


def test_it_gives_up_its_turn_and_a_retry_adds_its_messages_last(talking):
    assert [holder.event for holder in talking.rows(Holder)] == [1]
    say_it_did_not_happen(talking)
    code, out, err = talking.run("b")
    assert (code, out) == (0, "r-b-saw-3-3\n")  # the model saw three messages, all of them b's
    assert "event Desk-1 is set aside" in err
    assert texts(talking) == (of_b := ["Bank_mark b", "Bank_mark", "r-b", "saw-3-3"])
    assert talking.command("events", "retry", "Desk-1").end().code == 0
    assert talking.run("a") == (0, "r-a-saw-3-4\n", "")
    assert texts(talking) == [*of_b, "Bank_mark a", "Bank_mark", "r-a", "saw-3-4"]
    assert talking.run("c") == (0, "r-c-saw-11-6\n", "")
    assert not talking.rows(Holder)


def test_a_send_to_it_fails_and_a_retry_does_not_bring_the_sender_back(project):
    project.install(PROGRAMS["calling"].replace("Bank.pay(id)", 'Bank.mark("{id}1")'))
    for _ in range(3):
        project.cut_off("mark a1", "a")
    code, _, err = project.run()
    assert code == 0
    assert "event Desk-1 failed: event Billing-1 is set aside" in err
    assert 'event Desk-1 has ended, and Billing.charge(id: "a") may have happened' in err
    assert project.command("events", "retry", "Billing-1").end().code == 0
    assert project.run() == (0, "", "")
    assert (project.effects(), project.unended()) == (["mark a1"] * 4, [])


def test_a_retry_that_ends_together_with_the_turns_holder_loses_no_message(talking):
    say_it_did_not_happen(talking)
    talking.cut_off("mark b", "b")
    assert talking.command("events", "retry", "Desk-1").end().code == 0
    assert talking.run("a", "b").code == 0
    assert [text for text in sorted(texts(talking)) if text.startswith("r-")] == ["r-a", "r-b"]
    assert len(texts(talking)) == 8
