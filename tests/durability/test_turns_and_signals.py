"""On one machine, turns and signals outlast kills and edits."""

import signal
from itertools import count

from kavach.agents.stores.rows import Entry, EventRow
from kavach.agents.stores.signals import Signal, Waiter
from kavach.agents.stores.turns import QUEUED, Turn
from tests.durability.project import Project

DAY_MS = 86_400_000
PROGRAM = """
type Reply { text: String }
fn group(id: String) -> String { id.split("-")[0] }

agent Desk {
    can Bank, Clock
    on job(id: String) -> String ! Error once by id in turn by group(id) {
        const _ = try Bank.mark("begin-{id}")
        const reply = agents.wait_for<Reply>(group(id), within: 3.days)
        try Bank.mark("end-{id}-{reply?.text}")
    }
    on tell(id: String) once by id { agents.signal(group(id), Reply(text: id)) }
    on either() -> String ! Error once by 1 {
        const (send, receive) = Channel<String>(capacity: 2)
        for key in ["x", "y"] { spawn send.put(agents.wait_for<Reply>(key, within: 3.days)?.text ?? "") }
        receive.take() ?? ""
    }
}

fn main() ! Error {
    const desk = Desk.start(Bank: World())
    const sends = cli.args().map(word => spawn {
        if word == "either" { print(try desk.either()) }
        else if word.starts_with("+") { try desk.tell(word.replace("+", "")) }
        else { print(try desk.job(word)) }
    })
    for send in sends { try send.wait() }
}
"""


def marks(project):
    """An idempotent call that a kill cuts off is made again."""
    return list(dict.fromkeys(id for _, id, _ in project.ledger()))


def leave_waiting(project, *words, waiters, queued=0):
    run = project.start(*words)
    run.until(lambda: len(project.rows(Waiter)) == waiters and len(project.rows(Turn, state=QUEUED)) == queued)
    run.stop()


def test_a_kill_at_any_commit_loses_no_signal_and_keeps_the_order(launcher, tmp_path, request):
    words, step = ["a-1", "a-2", "+a-p", "+a-q", "+x-r", "+y-s", "either"], 1 if request.config.option.thorough else 11
    for point in count(0, step):
        (folder := tmp_path / str(point)).mkdir()
        (project := Project(launcher, folder)).install(PROGRAM)
        first = project.run(*words, kill_at=point)
        again = project.run(*words)
        assert again.code == 0, (point, again)
        assert marks(project) == ["begin-a-1", "end-a-1-a-p", "begin-a-2", "end-a-2-a-q"], point
        taken, (left,) = {"x-r", "y-s"} & {*again.out.split()}, project.rows(Signal)
        assert len(taken) == 1 and taken.pop() not in left.value, point
        assert (project.rows(Waiter), project.rows(Turn), project.unended()) == ([], [], []), point
        if first.code != -signal.SIGKILL:
            break
    assert point > 20


def test_a_signal_in_time_wins_though_its_event_goes_on_only_after_the_deadline(project):
    project.install(PROGRAM)
    leave_waiting(project, "a-1", "b-1", waiters=2)
    assert project.do("pause", "Desk").code == 0
    assert project.run("+a-early", shift_ms=DAY_MS).code == 0
    assert project.run("+b-late", shift_ms=4 * DAY_MS).code == 0
    assert project.do("resume", "Desk").code == 0
    assert project.run(shift_ms=5 * DAY_MS).code == 0
    assert sorted(marks(project)[2:]) == ["end-a-1-a-early", "end-b-1-none"]
    assert project.run("b-2", shift_ms=6 * DAY_MS).out == "r-end-b-2-b-late\n"


def test_an_edit_of_the_type_lets_a_waiting_event_take_a_signal_that_it_had_left(project):
    strict = PROGRAM.replace("{ text: String }", "{ text: String }\ntype Long { text: String, more: Int }")
    project.install(strict := strict.replace("wait_for<Reply>(group", "wait_for<Long>(group"))
    run = project.start("a-1", "+a-p").until(lambda: any(each.misfits for each in project.rows(Signal)))
    run.until(lambda: "leaves a signal from Desk-2" in run.errors).stop()
    assert "it has left one from Desk-2, as it is no `Long`" in project.do("events").out
    assert project.run().err == ""
    project.install(strict.replace("more: Int", "more: Int = 0"))
    assert project.run().code == 0
    assert marks(project) == ["begin-a-1", "end-a-1-a-p"]


def test_events_that_wait_are_put_in_line_when_the_clause_is_added_and_stay_there_when_it_is_removed(project):
    project.install(plain := PROGRAM.replace(" in turn by group(id)", ""))
    leave_waiting(project, "a-1", waiters=1)
    leave_waiting(project, "a-2", waiters=2)
    project.install(PROGRAM)
    leave_waiting(project, "a-3", "a-4", waiters=2, queued=2)
    assert "it waits for its turn, which Desk-1 and Desk-2 have" in project.do("events").out
    project.run("+a-p")
    assert marks(project)[2:] == ["end-a-1-a-p"]
    project.install(plain)
    project.run("+a-q")
    assert marks(project)[3:] == ["end-a-2-a-q", "begin-a-3"]


def test_a_changed_key_splits_a_line_and_joins_two(project):
    project.install(PROGRAM.replace("in turn by group(id)", 'in turn by id.split("-")[1]'))
    leave_waiting(project, "a-1", waiters=1)
    leave_waiting(project, "b-1", "a-2", "a-1-more", waiters=2, queued=2)
    project.install(PROGRAM)
    project.run("+a-p")
    assert sorted(marks(project)) == ["begin-a-1", "begin-a-2", "begin-b-1", "end-a-1-a-p"]
    project.run("+a-q")
    assert marks(project)[4:] == ["end-a-2-a-q", "begin-a-1-more"]


def test_an_event_that_was_parked_in_line_prints_from_its_first_line(project):
    loud = PROGRAM.replace("can Bank", "can Console, Bank").replace("const _ = try", 'print("go {id}")\nconst _ = try')
    project.install(loud)
    ids = [f"a-{number}" for number in range(210)]  # so many that they are parked at once
    run = project.start(*ids).until(lambda: sum(bool(row.parked_until) for row in project.rows(EventRow)) > 100)
    assert {entry.event for entry in project.rows(Entry)} <= {1}
    run.until(lambda: project.rows(Waiter)).stop()
    assert project.run("+a-p", "+a-q").out == "go a-1\ngo a-2\n"


def test_a_holder_that_stays_on_its_own_version_keeps_its_turn_and_gets_its_signal(project):
    project.install(PROGRAM)
    leave_waiting(project, "a-1", "a-2", waiters=1, queued=1)
    project.install(PROGRAM.replace("begin-", "open-"))
    assert project.do("events", "check").code == project.run().code == 0
    assert marks(project) == ["begin-a-1"]
    assert project.run("+a-p").err == ""
    assert marks(project) == ["begin-a-1", "end-a-1-a-p", "open-a-2"]
