"""Turns and signals on real workers."""

from kavach.agents.stores.rows import EventRow
from kavach.agents.stores.signals import Signal, Waiter
from kavach.agents.stores.turns import QUEUED, Turn
from tests.durability.project import until
from tests.durability.test_turns_and_signals import PROGRAM, marks

KEYS = "abc"


def test_three_workers_with_one_killed_keep_the_order_and_lose_no_signal(project, request):
    each = 25 if request.config.option.thorough else 2
    project.install(PROGRAM)
    project.set(hold := "hold-begin-d-1")
    doomed = project.worker("--max-events", "2")
    senders = [project.start("d-1").until(lambda: "begin-d-1" in marks(project))]
    for _ in range(2):
        project.worker("--max-events", "2")
    jobs = [[f"{key}-{server}{number}" for number in range(each) for key in KEYS] for server in "xy"]
    senders += [project.start(*ids) for ids in jobs]
    until(lambda: project.count("events") == 6 * each + 1, pause=0.05)
    senders.append(project.start("d-2", "+d-p", "+d-q"))
    tells = [f"{key}-s{number}" for number in range(2 * each) for key in KEYS]
    senders.append(project.start(*[f"+{id}" for id in tells]))
    until(lambda: sum(mark.startswith("end") for mark in marks(project)) >= 2, pause=0.05)
    doomed.stop()
    project.unset(hold)
    for made in range(12 * each + 5):  # in steps, each of which has its own patience
        until(lambda made=made: len(marks(project)) >= made, pause=0.05)
    assert [sender.end().code for sender in senders] == [0] * 5
    accepted = [row.once.strip('"') for row in project.rows(EventRow, handler="job")]
    for key in KEYS + "d":
        seen = [mark.split("-") for mark in marks(project) if mark.split("-")[1] == key]
        in_order = [[step, *id.split("-")] for id in accepted if id[0] == key for step in ("begin", "end")]
        assert [mark[:3] for mark in seen] == in_order
    taken = [mark.split("-", 3)[3] for mark in marks(project) if mark.startswith("end")]
    assert sorted(taken) == sorted([*tells, "d-p", "d-q"])
    assert (project.rows(Signal), project.rows(Waiter), project.rows(Turn)) == ([], [], [])


def test_a_start_with_a_new_clause_puts_waiting_events_in_line(project):
    project.install(PROGRAM.replace(" in turn by group(id)", ""))
    with project.live():
        project.start("a-1").until(lambda: project.rows(Waiter))
    unrun = project.start("a-2").until(lambda: project.count("events") == 2)
    project.install(PROGRAM)
    project.worker()
    assert [(turn.event, turn.state == QUEUED) for turn in project.rows(Turn)] == [(1, False), (2, True)]
    assert project.run("+a-p").code == project.run("+a-q").code == unrun.end().code == 0
    assert marks(project) == ["begin-a-1", "end-a-1-a-p", "begin-a-2", "end-a-2-a-q"]
