"""`kavach events`. Each test runs on one machine and in a cluster."""

from kavach.agents.stores.rows import EventRow
from tests.durability.project import desk, until

PAY = "try Bank.pay(id)"
PANICS = "const receipt = try Bank.pay(id)\n[receipt][id.len()]"
EVENT = '  event     Desk.job(id: "a")'
IN_DOUBT = '  in doubt  Bank.pay(id: "a")'


def listed(project):
    return [line for line in project.do("events").out.splitlines() if not line.startswith(("  began", "  version"))]


def test_a_running_event_is_left_alone_and_a_killed_one_is_in_doubt(project, in_cluster):
    project.install(desk(PAY))
    project.set("hold-a")
    with project.live():
        project.start("a").until(project.effects)
        assert listed(project) == ["Desk-1 is running", EVENT]
        for action in ("drop", "retry"):
            code, _, err = project.do("events", action, "Desk-1")
            assert (code, err.splitlines()[0]) == (1, "error: a live process is running event `Desk-1`")
    why = "it waits for a worker" if in_cluster else "its process ended first; it goes on when the agent next starts"
    assert listed(project) == ["Desk-1 is unfinished", EVENT, f"  why       {why}", IN_DOUBT]
    with project.live():
        project.start("a").request()
        assert listed(project)[-2:] == ["  waits     for operator to answer Desk-1-1", IN_DOUBT]
    dropped = project.do("events", "drop", "Desk-1").out
    assert dropped.splitlines()[1:] == ['in doubt, and may have happened: Bank.pay(id: "a")']
    assert listed(project) == ["Desk-1 has ended", IN_DOUBT]
    assert project.do("deny", "Desk-1-1", "--as", "olga").code == 0
    assert project.do("events") == (0, "", "No event is unfinished.\n")
    assert project.do("approvals").out == ""


def test_a_set_aside_event_waits_for_a_retry(project):
    project.install(desk(PANICS))
    with project.live():
        first, second, _, last = project.run(*"aaaa").out.splitlines()
    assert first == second and first.startswith("failed: panicked: ")
    assert "`kavach events retry Desk-1`" in last
    state, _, why = listed(project)
    assert state == "Desk-1 is set aside after 3 tries"
    assert "panicked: " in why
    project.install(desk(PAY))
    with project.live():
        assert "set aside" in project.run("a").out
        assert project.do("events", "retry", "Desk-1").code == 0
        assert project.run("a").out == "r-a\n"
    assert (project.effects(), listed(project)) == (["pay a"], [])


def test_an_event_that_has_stopped_can_be_dropped_beside_a_live_process(project):
    project.install(desk(PANICS))
    project.set("hold-b")
    with project.live():
        project.start("a", "b").until(lambda: "pay b" in project.effects())
        warning = 'warning: Bank.pay(id: "a") has happened. Sending the event again repeats it\n'
        assert project.do("events", "drop", "Desk-1") == (0, 'dropped Desk-1: Desk.job(id: "a")\n', warning)
        assert listed(project) == ["Desk-2 is running", EVENT.replace('"a"', '"b"')]


def test_a_failed_event_is_listed_while_a_call_of_it_is_in_doubt(project):
    project.install(desk(PAY, once="once by id"))
    project.set("unknown-a")
    with project.live():
        project.run("a")
    assert listed(project)[::2] == ["Desk-1 has failed", IN_DOUBT]


def test_a_forgotten_key_runs_again(project):
    project.install(desk(PAY, once="once by id"))
    with project.live():
        project.run("a", "b")
        assert project.do("events", "forget", "a").out == 'forgot the key "a": Desk.job(id: "a")\n'
        assert project.do("events", "forget", "a") == (1, "", "error: no event has the key a\n")
        project.run("a", "b")
    assert project.effects() == ["pay a", "pay b", "pay a"]


def test_the_key_of_an_unfinished_event_is_not_forgotten(project):
    project.install(desk(PANICS, once="once by id"))
    with project.live():
        project.run("a")
    code, _, err = project.do("events", "forget", "a")
    assert code == 1
    assert "`kavach events drop Desk-1`" in err


def test_a_key_of_two_handlers_needs_one_named(project):
    source = desk(PAY, "can Bank\non note(id: String) once by id {}", "once by id")
    project.install(source.replace("{ print(desk.job", "{\ntry desk.note(id)\nprint(desk.job"))
    with project.live():
        project.run("a")
        assert "add `--of Desk.job` or `--of Desk.note`" in project.do("events", "forget", "a").err
        forgot = project.do("events", "forget", "a", "--of", "Desk.note")
        assert forgot.out == 'forgot the key "a": Desk.note(id: "a")\n'
        until(lambda: [row.handler for row in project.rows(EventRow)] == ["job"])
        project.run("a")
    assert project.effects() == ["pay a"]
