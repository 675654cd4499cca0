"""What a restore means for states, signals, turns and mailboxes."""

import json

import pytest

from kavach.agents.stores.rows import Declared, EventRow
from kavach.agents.stores.seen_mail import POSITION
from kavach.agents.stores.signals import Signal, Waiter
from kavach.agents.stores.states import StateRow
from kavach.agents.stores.turns import Turn
from tests.backups.steps import back_up, done, lose_everything, question, restore, resume
from tests.durability.project import AUDITED, Project

ADA = "ada@example.com"
PROGRAM = f"""
use std.agents

agent Desk {{
    {AUDITED}
    can Clock
    state seen: [String: Int]
    on job(id: String) -> String once by id in turn by "all" {{
        if id.starts_with("count") {{ seen.update("jobs", n => (n ?? 0) + 1) }}
        if id.ends_with("!") {{ id }} else {{ agents.wait_for<String>("go", within: 1.days) ?? "nothing" }}
    }}
    on go(id: String) -> String {{
        agents.signal("go", id)
        "sent"
    }}
}}

fn main() ! Error {{
    const desk = Desk.start()
    const sends = cli.args().map(id => spawn if id == "go" {{ try desk.go(id) }} else {{ try desk.job(id) }})
    for send in sends {{ print(send.wait() catch error => "failed: {{error}}") }}
}}
"""
BEHIND_A_FRONT = """
agent Depot {
    can Clock
    STATE
    on ship(id: String) { WORK }
}
agent Desk {
    can Depot
    on job(id: String) ! Error once by id { try Depot.ship(id) }
}
fn main() ! Error { try Desk.start(Depot: Depot.start()).job(cli.args()[0]) }
"""


@pytest.fixture
def local(launcher, tmp_path):
    (project := Project(launcher, tmp_path)).install(PROGRAM)
    yield project
    launcher.kill_all()


def leave_waiting(project, *ids):
    """The first waits for a signal, and the others for their turn."""
    run = project.start(*ids)
    run.until(lambda: project.rows(Waiter))
    run.until(lambda: len(project.rows(Turn)) == len(ids))
    run.stop()


def mailbox(name, after):
    return Declared(POSITION + name, json.dumps({"began": 1, "after": after}))


def mailboxes(project):
    rows = [row for row in project.rows(Declared) if row.name.startswith(POSITION)]
    return {row.name.removeprefix(POSITION): json.loads(row.value)["after"] for row in rows}


def jobs_seen(project):
    return [json.loads(row.value) for row in project.rows(StateRow)]


@pytest.mark.parametrize("is_lost", [False, True], ids=["survived", "lost"])
def test_states_signals_turns_and_mailboxes_come_from_the_same_store_as_the_journals(local, is_lost):
    leave_waiting(local, "count1", "count2!")
    local.change(mailbox("mail", 5))
    back_up(local)
    local.run("go", "go", "count3!")
    local.change(mailbox("mail", 9))
    if is_lost:
        lose_everything(local)
    _, out, err = restore(local)
    assert ("the states of Desk lack the changes" in err, "and its states" in out) == (is_lost, not is_lost)
    found = jobs_seen(local), len(local.rows(Signal)), len(local.rows(Turn)), mailboxes(local)["mail"]
    assert found == (([1], 0, 2, 5) if is_lost else ([3], 1, 0, 9))
    resume(local)
    assert local.run("go", "count1", "count2!", "count3!").out.splitlines()[1:] == ["go", "count2!", "count3!"]
    assert jobs_seen(local) == [3]


def test_another_store_gives_only_the_mailboxes_that_the_backup_lacks(local):
    local.run("a!")
    local.change(mailbox("old", 5))
    back_up(local)
    lose_everything(local)
    local.run("b!")
    local.change(mailbox("old", 9), mailbox("new", 7))
    restore(local)
    assert mailboxes(local) == {"new": 0, "old": 5}


def test_a_dropped_event_comes_back_unless_it_had_used_a_state(local):
    leave_waiting(local, "count1", "b!")
    back_up(local)
    for id in ("Desk-1", "Desk-2"):
        done(local, "events", "drop", id)
    restore(local)
    resume(local)
    assert [row.id for row in local.unended()] == [2]
    assert local.run("b!").out == "b!\n" and jobs_seen(local) == [1] and not local.rows(Turn)


def test_an_erased_event_that_waited_in_the_backup_hands_its_turn_on_and_keeps_its_key(local):
    leave_waiting(local, ADA, "b!")
    back_up(local)
    local.run("go", ADA, "b!")
    done(local, "erase", f"id={ADA}")
    local.store.unlink()
    restore(local)
    resume(local)
    again, other = local.run(ADA, "b!").out.splitlines()
    assert "its result is no longer kept" in again and other == "b!"
    assert not local.rows(Waiter) and [row.id for row in local.rows(EventRow)] == [2]


@pytest.mark.parametrize(
    ("state", "work"), [("state sent: [String: Int]", "sent.set(id, 1)"), ("", 'agents.signal("sent", id)')]
)
def test_a_lost_sender_asks_before_it_sends_again_to_an_agent_whose_state_or_signals_have_survived(local, state, work):
    local.install("use std.agents\n" + BEHIND_A_FRONT.replace("STATE", state).replace("WORK", work))
    local.run("a")
    back_up(local)
    local.run("b")
    local.store.unlink()
    restore(local)
    for agent in ("Desk", "Depot"):
        resume(local, agent)
    local.start("b")
    assert question(local).call == 'Depot.ship(id: "b")'
