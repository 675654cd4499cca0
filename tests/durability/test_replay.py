"""An event that was cut off runs again from its first line, and does nothing twice."""

import os
import signal
import stat
from random import Random

import pytest

from kavach.agents.stores.rows import ApprovalRow, Charge, Entry, EventRow, PendingAuditRow
from tests.desk import eventually
from tests.durability.project import desk

HOUR = 3_600_000
TWO_STEPS = 'const first = try Bank.pay("{id}1")\nfirst + " " + try Bank.mark("{id}2")'


def test_start_finishes_an_event_that_nobody_sends_again(project):
    project.install(desk(TWO_STEPS))
    project.cut_off("mark a2", "a")
    assert project.run() == (0, "", "")
    assert project.effects() == ["pay a1", "mark a2", "mark a2"]
    assert project.unended() == []


def test_only_the_first_equal_send_joins_a_recovered_event(project):
    project.install(desk(TWO_STEPS))
    project.cut_off("mark a2", "a")
    assert project.run("b", "a", "a") == (0, "r-b1 r-b2\nr-a1 r-a2\nr-a1 r-a2\n", "")
    assert project.effects()[2:] == ["mark a2", "pay b1", "mark b2", "pay a1", "mark a2"]


def test_print_is_silent_until_the_replay_has_caught_up(project):
    project.install(
        desk('print("one")\nconst _ = try Bank.pay(id)\nprint("two")\nconst r = try Bank.mark("m")\nprint("three")\nr')
    )
    assert project.cut_off("mark m", "a").out == "one\ntwo\n"
    assert project.run("a") == (0, "three\nr-m\n", "")


def test_the_clock_and_chance_give_what_they_gave(project):
    values = '"{time.now_ms()},{time.monotonic_ms()},{random.float()},{random.uuid()},{random.int(0, 1_000_000)}"'
    project.install(
        desk(f'const values = {values}\nconst _ = try Bank.pay(values)\nconst _ = try Bank.mark("m")\nvalues')
    )
    project.cut_off("mark m", "a")
    assert project.run("a", shift_ms=HOUR) == (0, project.ledger()[0][1] + "\n", "")


def test_a_stopwatch_goes_on_across_a_restart(project):
    body = (
        'const start = time.monotonic_ms()\nconst _ = try Bank.mark(id)\n"{(time.monotonic_ms() - start) / 3_600_000}"'
    )
    project.install(desk(body))
    project.cut_off("mark a", "a")
    assert project.run("a", shift_ms=2 * HOUR).out == "2\n"


def test_a_sleep_waits_only_for_what_is_left(project):
    project.install(desk("time.sleep(10.hours)\ntry Bank.pay(id)"))
    project.start("a").until(lambda: project.rows(Entry)).stop()
    for hours in (0, 5, 9):
        assert project.run(shift_ms=hours * HOUR) == (0, "", "")
    assert project.effects() == []
    assert project.run(shift_ms=10 * HOUR) == (0, "", "")
    assert project.effects() == ["pay a"]
    assert [entry["call"] for entry in project.audit()] == ["Clock.sleep", "Bank.pay"]


def test_a_deadline_that_passed_while_nothing_ran_fires_and_withdraws_the_request(project):
    body = 'const task = spawn Bank.pay(id) within 1.hours\nconst _ = task.wait() catch "late"\ntry Bank.mark("m")'
    project.install(desk(body, 'can Bank\napprove Bank.pay by "finance"'))
    run = project.start("a")
    run.request()
    run.stop()
    project.cut_off("mark m", shift_ms=2 * HOUR)
    assert project.waiting() == []
    assert project.run("a", shift_ms=2 * HOUR) == (0, "r-m\n", "")
    assert [e["verdict"] for e in project.audit() if e["call"] == "Bank.pay"] == ["refused: the task was cancelled"]


def test_a_sleep_that_a_deadline_ends_after_a_crash_is_logged_once(project):
    body = (
        'const task = spawn time.sleep(5.hours) within 1.hours\ntask.wait() catch _ => print("late")\ntry Bank.mark(id)'
    )
    project.install(desk(body))
    project.start("a").until(lambda: project.rows(Entry, name="Clock.sleep")).stop()
    project.cut_off("mark a", shift_ms=2 * HOUR)
    assert project.run("a", shift_ms=2 * HOUR) == (0, "r-a\n", "")
    assert [entry["result"] for entry in project.audit() if entry["call"] == "Clock.sleep"] == ["cancelled"]


def test_an_answer_given_while_nothing_ran_is_acted_on_before_the_run_ends(project):
    project.install(desk(TWO_STEPS, 'can Bank\napprove Bank.pay by "finance"'))
    run = project.start("a")
    request = run.request()
    run.stop()
    assert project.command("approve", request.id, "--as", "olga").end().code == 0
    assert project.run() == (0, "", "")
    assert project.effects() == ["pay a1", "mark a2"]


STEPS = [
    'const _ = try Bank.mark("NAME")',
    "time.sleep(random.int(0, 4).ms)",
    "send.put(NUMBER)",
    'trace.set(trace.get() + "took {receive.take().timeout(SHORT.ms) catch -1};")',
    '(spawn time.sleep(random.int(0, 6).ms) within SHORT.ms).wait() catch _ => trace.set(trace.get() + "late;")',
    'const _ = (spawn fs.exists("NAME") within SHORT.ms).wait() catch e => trace.update(t => t + "cut;") == ""',
    "const _ = try [1, 2, 3].parallel_map(n => {\n"
    'const r = try Bank.mark("NAME-{n}")\ntrace.update(t => t + r) }, max: 2)',
    'const _ = try trace.update(t => t + try Bank.mark("NAME"))',
    'const NAME = spawn fs.exists("NAME")\ntime.sleep(1.ms)\nNAME.cancel()',
]


def racing_tasks(random):
    """A handler whose trace depends on which of its tasks' calls come back first."""
    lines = ['const trace = Shared("")', "const (send, receive) = Channel<Int>(capacity: 99)"]
    lines += ["send.put(0)", "const _ = receive.take()"]
    tasks = range(random.randint(2, 4))
    for task in tasks:
        lines.append(f"const task{task} = spawn {{")
        for number in range(10 * task, 10 * task + random.randint(2, 5)):
            step = random.choice(STEPS).replace("NAME", f"s{number}").replace("NUMBER", str(number))
            lines += [step.replace("SHORT", str(random.randint(1, 5))), f'const _ = trace.update(t => t + "{number};")']
        lines.append("}")
    lines += [f"try task{task}.wait()" for task in tasks]
    return "\n".join([*lines, 'const _ = try Bank.pay(trace.get().replace(" ", ""))', 'try Bank.mark("end")'])


@pytest.mark.parametrize("seed", range(12))
def test_concurrent_tasks_replay_exactly(project, seed):
    """The trace is an argument of a recorded call, so a replay that differed in any way would be stopped."""
    random = Random(seed)
    project.install(desk(racing_tasks(random), "can Bank, Clock, Fs.read, Random"))
    assert project.start("a", kill_at=random.randint(6, 11)).end().code == -signal.SIGKILL
    project.set("hold-end")
    run = project.start("a")
    run.until(lambda: "mark end" in project.effects() or run.announced)
    if run.announced:
        project.answer(run.request())
    run.until(lambda: "mark end" in project.effects()).stop()
    project.unset("hold-end")
    before = project.effects()
    code, out, err = project.run("a")
    assert (code, out) == (0, "r-end\n"), err
    assert project.effects() == [*before, "mark end"]


@pytest.mark.parametrize("by", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_suspends_an_event_and_is_no_crash(project, by):
    project.install(desk(TWO_STEPS))
    for _ in range(4):
        assert project.cut_off("mark a2", "a", by=by) == (128 + by, "", "")
    assert project.run("a") == (0, "r-a1 r-a2\n", "")
    assert project.effects().count("pay a1") == 1


def test_a_signal_in_a_handler_that_computes_leaves_its_request_waiting(project):
    body = """const task = spawn Bank.pay(id)
        const _ = try Bank.mark("m")
        const _ = debug("busy")
        while id != "" { }
        try task.wait()"""
    project.install(desk(body, 'can Bank\napprove Bank.pay by "finance"'))
    run = project.start("a")
    assert run.until(lambda: "busy" in run.errors).stop(signal.SIGTERM).code == 143
    assert [request.call for request in project.waiting()] == ['Bank.pay(id: "a")']


def test_three_crashes_without_progress_set_an_event_aside(project):
    project.install(desk(TWO_STEPS))
    for _ in range(3):
        project.cut_off("mark a2", "a")
    code, out, err = project.run("b")
    assert (code, out) == (0, "r-b1 r-b2\n")
    assert "event Desk-1 is set aside after 3 tries (the process died while it ran)" in err
    assert project.effects().count("mark a2") == 3
    assert "Desk-1" in project.command("events").end().out
    assert project.command("events", "retry", "Desk-1").end().code == 0
    assert project.run("a") == (0, "r-a1 r-a2\n", "")
    assert project.effects().count("pay a1") == 1


def test_crashes_that_get_further_set_nothing_aside(project):
    project.install(desk('for n in 1..=5 { const _ = try Bank.mark("{id}{n}") }\nid'))
    for n in range(1, 6):
        project.cut_off(f"mark a{n}", "a")
    assert project.run("a") == (0, "a\n", "")


def test_crashes_while_an_event_only_waits_set_nothing_aside(project):
    project.install(desk("try Bank.pay(id)", 'can Bank\napprove Bank.pay by "finance"'))
    for _ in range(4):
        run = project.start("a")
        request = run.request()
        run.until(lambda: project.unended()[0].strikes == 0).stop()
    project.answer(request)
    assert project.run("a") == (0, "r-a\n", "")


def test_three_panics_set_an_event_aside_and_it_can_be_dropped(project):
    project.install(desk('const _ = try Bank.pay(id)\npanic("oh no")'))
    assert "failed: panicked: oh no" in project.run("a").out
    assert all("panic: oh no" in project.run().err for _ in range(2))
    assert "set aside after 3 tries (panicked: oh no" in project.run().err
    assert project.command("events", "drop", "Desk-1").end().code == 0
    assert project.run() == (0, "", "")
    assert project.effects() == ["pay a"]


def test_without_a_journal_an_event_is_forgotten_but_totals_last(project):
    program = desk("try Bank.pay(id)", "can Bank\nlimit Bank.pay { count <= 1 per day }")
    project.install(program.replace("AgentSettings(", "AgentSettings(journal: false, "))
    project.cut_off("pay a", "a")
    assert project.rows(EventRow) == project.rows(Entry) == []
    assert project.run("b") == (0, 'failed: Denied(reason: "limit broken: count <= 1 per day")\n', "")
    assert project.effects() == ["pay a"]


def test_ended_events_leave_the_store(project):
    project.install(desk(TWO_STEPS, "can Bank\nlimit Bank.pay { count <= 1 per event }"))
    project.set("decline-b1")
    assert project.run("a", "b").out == "r-a1 r-a2\nfailed: Declined\n"
    assert [project.rows(table) for table in (EventRow, Entry, Charge, ApprovalRow, PendingAuditRow)] == [[]] * 5


SECRET_KEEPER = """
agent Desk {
    settings AgentSettings(audit: Audit())
    can Bank, Env
    on job(id: String, secret pin: String) -> String ! Error {
        const _ = try env("BANK_KEY")
        try Bank.pay(id)
    }
}
fn main() ! Error { print(try Desk.start(Bank: World()).job("a", try env("PIN"))) }
"""


def test_a_secret_argument_lives_only_in_the_store_and_only_until_its_event_ends(project):
    def holders(text):
        return {path.name for path in project.folder.rglob("*") if path.is_file() and text in path.read_bytes()}

    project.install(SECRET_KEEPER)
    project.env = {"PIN": "pin-4711-pin", "BANK_KEY": "key-0815-key"}
    project.cut_off("pay a")
    run = project.start()
    request = run.request()
    assert "Desk-1" in project.command("events").end().out
    eventually(lambda: "timelines.db-wal" in os.listdir(project.store.parent))
    assert {"store.db", "store.db-wal"} >= holders(b"pin-4711") != set()
    assert holders(b"key-0815") == set()
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in project.store.parent.iterdir()}
    assert set(modes.values()) == {0o600}
    timelines = {"timelines.db", "timelines.db-shm", "timelines.db-wal"}
    assert set(modes) == {"audit.log", "lock", "store.db", "store.db-shm", "store.db-wal", *timelines}
    assert stat.S_IMODE(project.store.parent.stat().st_mode) == 0o700
    project.answer(request)
    assert run.end().out == "r-a\n"
    assert holders(b"pin-4711") == set()


def test_a_program_that_reads_another_number_and_is_stopped_leaves_the_recorded_one(project):
    program = desk('const _ = try Bank.pay("{random.int(0, 1_000_000)}")\ntry Bank.mark(id)')
    project.install(program)
    project.cut_off("mark a", "a")
    project.lose_sources()
    project.install(program.replace("random.int(0, 1_000_000)", "random.int(-9, -1)"))
    assert "Run the program as it was to finish the event" in project.run().err
    project.install(program)
    assert project.run("a") == (0, "r-a\n", "")
