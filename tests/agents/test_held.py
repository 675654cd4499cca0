"""`held` limits on one machine. Most of these run on a clock that jumps, so every time in them is exact."""

import io
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from kavach import load
from kavach.agents.gate.repeats import Repeats
from kavach.agents.settings import Deployment
from kavach.interp.console import Console
from kavach.interp.effects import Direct
from kavach.interp.machine import RunOptions
from kavach.project.entry import entry_for
from kavach.project.launch import Launch
from kavach.project.loader import Loader
from kavach.project.project import find_project

BANK = """
use std.agents
use std.time
type E = Declined | Denied(reason: String)
capability Pay { fn send(id: Int, to: String, ms: Int) ! E }
type Bank: Pay {
    fn send(self, id: Int, to: String, ms: Int) ! E uses Clock, Console {
        print("{id} at {time.monotonic_ms()}")
        time.sleep(ms.ms)
        if id % 7 == 5 { fail E.Declined }
        if id % 7 == 6 { panic("the bank is on fire") }
    }
}
agent Desk {
    can Pay
    RULES
    on pay(id: Int, to: String, ms: Int) -> String {
        Pay.send(id, to, ms) catch error => { return "{error}" }
        "paid"
    }
    on hurry(id: Int, to: String, ms: Int, limit: Int) ! Error {
        try (spawn Pay.send(id, to, ms) within limit.ms).wait()
    }
}
const desk = Desk.start(Pay: Bank())
"""


@pytest.fixture
def run(tmp_path):
    def run(rules, script, bank=BANK):
        """The lines that it prints, and its standard error."""
        (path := tmp_path / "main.kav").write_text(bank.replace("RULES", rules) + script)
        checked = (loader := Loader()).load(entry_for(str(path), with_tests=False))
        assert checked.program, [each.message for each in checked.diagnostics]
        launch = Launch(checked.program, checked.paths, find_project(str(path)), loader.cache.folder)
        out, err = io.StringIO(), io.StringIO()
        options, console = RunOptions([], virtual_clock=True), Console(out, err)
        problem = launch.run(
            lambda m: m.evaluate(m.program.main), Direct(), options, console, Deployment(str(tmp_path))
        )
        assert problem is None
        return out.getvalue().splitlines(), err.getvalue()

    return run


def crowd(run, rules, seed):
    """Sends 60 calls. Gives each as its customer, and when it came, started, and ended or gave up."""
    random, calls = Random(seed), []
    for id in range(60):
        limit = random.choice([10**7, random.randrange(1, 30_000)])
        calls.append((id, random.choice("abc"), random.randrange(50_000), random.randrange(1, 9_000), limit))
    script = f"""
        const _ = {str(calls).replace("'", '"')}.map(call => {{
            const (id, to, at, ms, limit) = call
            spawn {{ time.sleep(at.ms)
                desk.hurry(id, to, ms, limit) catch _ => {{}} }}
        }}).map(task => task.wait() catch _ => {{}})"""
    began = {int(id): int(at) for id, _, at in map(str.split, run(rules, script)[0])}
    return [
        (to, at, began.get(id), min(began.get(id, 10**9) + ms, at + limit), ms, at + limit)
        for id, to, at, ms, limit in sorted(calls, key=lambda call: call[2])
    ]


@pytest.mark.parametrize("seed", range(6))
def test_each_call_starts_when_a_plain_queue_would_start_it(run, seed):
    most, by = seed % 3 + 1, seed % 2
    free = defaultdict(lambda: [0] * most)  # when each seat is free
    for to, came, began, _, ms, deadline in crowd(run, f"limit Pay.send {{ held <= {most} {'by to' * by} }}", seed):
        seats = free[to * by]
        start = max(came, min(seats))
        assert began == (start if start < deadline else None)
        if began is not None:
            seats[seats.index(min(seats))] = min(start + ms, deadline)


@pytest.mark.parametrize("seed", range(4))
def test_several_limits_all_hold_and_every_patient_call_runs(run, seed):
    calls = crowd(run, "limit Pay { held < 5 }\nlimit Pay.send { held <= 2 by to, held <= 3, held <= 9 }", seed)
    assert all(began is not None for _, _, began, _, _, deadline in calls if deadline >= 10**7)
    ran = [(to, began, ended) for to, _, began, ended, _, _ in calls if began is not None]
    at_once = [(to, [other for other, start, end in ran if start <= began < end]) for to, began, _ in ran]
    assert max(len(others) for _, others in at_once) == 3
    assert max(others.count(to) for to, others in at_once) == 2


def test_the_line_of_one_customer_holds_up_no_other(run):
    script = """
        const tasks = [(0, "a"), (1, " A"), (2, "a"), (3, "b")].map(call => spawn desk.pay(call.0, call.1, 10))
        for task in tasks { const _ = try task.wait() }"""
    assert run("limit Pay.send { held <= 2, held <= 1 by to }", script)[0] == ["0 at 0", "3 at 0", "1 at 10", "2 at 20"]


def test_a_call_that_waits_for_a_person_holds_no_room(run):
    script = """
        const first = spawn desk.pay(0, "a", 10)
        time.sleep(5.ms)
        const second = spawn desk.pay(1, "b", 100)
        time.sleep(5.ms)
        try agents.answer(agents.waiting()[0].id, approved: true, by: "kim")
        print(try first.wait())"""
    rules = 'limit Pay.send { held <= 1 }\napprove Pay.send when to == "a" by "boss"'
    assert run(rules, script)[0] == ["1 at 5", "0 at 105", "paid"]


def test_a_call_that_is_held_behind_a_doubt_holds_no_room(run):
    script = """
        const tasks = [6, 6, 1].map(id => spawn desk.pay(id, "a", 10))
        print(try tasks[2].wait())
        print(agents.waiting().len() > 0)"""
    assert run("limit Pay.send { held <= 1 }", script)[0] == ["6 at 0", "1 at 10", "paid", "true"]


def test_a_call_that_gives_up_waiting_is_not_charged_and_in_no_doubt(run):
    script = """
        const first = spawn desk.pay(0, "a", 100)
        time.sleep(1.ms)
        desk.hurry(1, "a", 1, 10) catch error => print(error)
        for id in [1, 2] { print(try desk.pay(id, "a", 1)) }
        print(agents.waiting().len())"""
    refusal = 'Denied(reason: "limit broken: count <= 2 per minute")'
    assert run("limit Pay.send { held <= 1, count <= 2 per minute }", script) == (
        ["0 at 0", "timed out after 10 ms", "1 at 100", "paid", refusal, "0"],
        "",
    )


def test_a_call_that_could_never_run_does_not_wait(run):
    script = """
        const first = spawn desk.pay(1, "a", 100)
        time.sleep(1.ms)
        print([try desk.pay(0, "a", 1), try desk.pay(1, "x", 1), "{time.monotonic_ms()}"].join(" "))"""
    assert run('limit Pay.send { held <= id, to != "x" }', script)[0][1] == (
        'Denied(reason: "limit broken: held <= id") Denied(reason: "limit broken: to != \\"x\\"") 1'
    )


def test_an_agent_that_only_observes_makes_no_call_wait(run):
    script = 'const _ = try [0, 1].parallel_map(id => try desk.pay(id, "a", 10))'
    rules = "settings AgentSettings(mode: AgentMode.Observe)\nlimit Pay.send { held <= 1 }"
    assert run(rules, script)[0] == ["0 at 0", "1 at 0"]


def test_a_line_that_stands_still_is_reported_once(run):
    script = 'const _ = try [0, 1].parallel_map(id => try desk.pay(id, "a", 500_000))'
    (warning,) = run("limit Pay.send { held <= 1 }", script)[1].splitlines()
    assert "waited 1 minute for room under `Pay.send held`" in warning
    assert "held by Desk-1-1" in warning


TWO_AGENTS = """
use std.time
agent Billing {
    can Clock, Console
    on bill(id: Int, ms: Int) { print("{id} at {time.monotonic_ms()}")
        time.sleep(ms.ms) }
}
agent Desk {
    can Billing.bill
    RULES
    on pay(id: Int, ms: Int) ! Error { try Billing.bill(id, ms) }
}
const desk = Desk.start(Billing: Billing.start())
"""


def test_a_send_is_in_flight_until_its_event_ends_or_rests_for_long(run):
    script = "const _ = try [(0, 10), (1, 50_000), (2, 10)].parallel_map(call => try desk.pay(call.0, call.1))"
    assert run("limit Billing.bill { held <= 1 }", script, TWO_AGENTS)[0] == ["0 at 0", "1 at 10", "2 at 1010"]


NESTED = """
type E = Denied(reason: String)
capability Pay { fn send(depth: Int) -> String ! E }
agent Desk {
    can Pay
    RULES
    on pay(depth: Int) -> String { Pay.send(depth) catch error => "{error}" }
}
type Bank: Pay {
    again: Shared<(fn(Int) -> String)?>
    fn send(self, depth: Int) -> String ! E {
        const again = self.again.get() ?? panic("not set")
        if depth == 0 { "paid" } else { again(depth - 1) }
    }
}
const again: Shared<(fn(Int) -> String)?> = Shared(none)
const desk = Desk.start(Pay: Bank(again: again))
again.set(depth => desk.pay(depth) catch "failed")
"""


def test_a_call_inside_another_is_refused_where_it_would_wait_for_that(run):
    assert run("limit Pay.send { held <= 2 }", "print(try desk.pay(1))\nprint(try desk.pay(2))", NESTED)[0] == [
        "paid",
        'Denied(reason: "limit broken: held <= 2, and it was made inside a call that holds room under that limit")',
    ]


def test_a_long_line_is_served_in_order_and_each_call_is_woken_once(run, monkeypatch):
    judged, clear = [], Repeats.clear
    monkeypatch.setattr(Repeats, "clear", lambda *given: judged.append(1) or clear(*given))
    script = 'const _ = (0..500).map(n => spawn desk.pay(n * 7, "a", 1)).map(task => task.wait() catch "")'
    assert run("limit Pay.send { held <= 4 }", script)[0] == [f"{n * 7} at {n // 4}" for n in range(500)]
    assert len(judged) == 500 + 496


def test_room_stays_taken_while_the_thread_of_a_call_that_timed_out_runs(tmp_path):
    source = BANK.replace("RULES", "limit Pay.send { held <= 1 }").replace("const desk = Desk.start(Pay: Bank())", "")
    (tmp_path / "main.kav").write_text(source.replace("agent Desk", "pub agent Desk"))
    seen, may_end = [], threading.Event()

    class Slow:
        def send(self, id, to, ms):
            seen.append(f"{id} began")
            may_end.wait(60)
            seen.append(f"{id} ended")

    with load(tmp_path / "main.kav") as module, module.Desk.start(Pay=Slow()) as desk, ThreadPoolExecutor() as threads:
        for id, limit in ((0, 300), (1, 50)):
            with pytest.raises(Exception, match="timed out"):
                desk.hurry(id, "a", 0, limit)
        last = threads.submit(desk.pay, 2, "a", 0)
        may_end.set()
        assert last.result() == "paid"
    assert seen == ["0 began", "0 ended", "2 began", "2 ended"]
