"""A restore repeats no effect of agents that send to each other, whichever of their stores and logs are lost."""

import shutil

import pytest

from kavach.host.operator.backups import actions
from kavach.host.operator.places import Places
from tests.backups.steps import back_up, done, question, resume
from tests.durability.project import Project, until

AGENTS = ("Desk", "Hub", "Depot")
PROGRAM = """
agent Depot {
    settings AgentSettings(audit: Audit())
    can Bank
    on ship(id: String) -> String ! Error { try Bank.pay(id) }
}
agent Hub {
    settings AgentSettings(audit: Audit(format: AuditFormat.JsonLines))
    can Depot.ship
    on route(id: String) -> String ! Error { try Depot.ship(id) }
}
agent Desk {
    settings AgentSettings(audit: Audit())
    can Hub.route
    on job(id: String) -> String ! Error once by id { try Hub.route(id) }
}
fn main() ! Error {
    const desk = Desk.start(Hub: Hub.start(Depot: Depot.start(Bank: World())))
    for id in cli.args() { print(try desk.job(id)) }
}
"""


@pytest.fixture(scope="module")
def paid(launcher, tmp_path_factory):
    """The folder of a project that has paid `b` since its backup."""
    (project := Project(launcher, tmp_path_factory.mktemp("paid"))).install(PROGRAM)
    project.run("a")
    back_up(project)
    assert project.run("b").out == "r-b\n"
    return project.folder


@pytest.fixture
def restored(paid, launcher, tmp_path):
    project = Project(launcher, shutil.copytree(paid, tmp_path / "copy"))

    def restore(lost_stores, logs, reconciled=AGENTS):
        for agent in AGENTS:
            if agent in lost_stores:
                (project.folder / "agents" / agent / "store.db").write_bytes(b"ruined" * 1000)
            if agent not in logs:
                (project.folder / "agents" / agent / "audit.log").unlink()
        actions.restore(Places(str(project.folder)), str(project.folder / "b.backup"), "kim")
        for agent in AGENTS:
            resume(project, agent)
        for agent in reconciled:
            actions.reconcile(Places(str(project.folder)), agent, "kim")
        return project

    yield restore
    launcher.kill_all()


def first_question(project, *ids):
    run = project.start(*ids)
    until(lambda: project.waiting() or run.has_ended, 0.02)
    assert project.effects().count("pay b") == 1
    return run, question(project)


@pytest.mark.parametrize("lost", [["Desk"], AGENTS], ids=["sender", "all"])
@pytest.mark.parametrize(
    ("log", "call", "named"),
    [
        ("Depot", "Bank.pay", "has an equal call: Depot-2-1"),
        ("Hub", "Bank.pay", "the send of an equal event: Hub-2-1"),
        ("Desk", "Depot.ship", "the send of an equal event: Desk-2-1"),
    ],
    ids=["Depot", "Hub", "Desk"],
)
def test_any_one_log_stops_a_repeat_after_all_are_reconciled(restored, lost, log, call, named):
    project = restored(lost, [log])
    run, asked = first_question(project, "c", "b")
    assert asked.call == f'{call}(id: "b")' and named in asked.why
    done(project, "settle", asked.id, "--result", '"by hand"', "--as", "olga")
    assert run.end().out == "r-c\nby hand\n"


def test_a_sender_that_is_not_reconciled_asks_once_its_receiver_no_longer_does(restored):
    project = restored(["Desk"], [], reconciled=["Hub", "Depot"])
    asked = first_question(project, "b")[1]
    assert asked.call == 'Hub.route(id: "b")'
    assert f"still need an answer: 1 ({asked.id})" in done(project, "store", "reconciled", "Desk").out


def test_a_sender_that_has_survived_needs_no_question(restored):
    project = restored(["Hub", "Depot"], [])
    assert project.run("b").out == "r-b\n" and project.effects() == ["pay a", "pay b"]
