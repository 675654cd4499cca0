"""What natives, agents and hosts rely on: the clock, paths, real waits, effects and the ways a run ends."""

import asyncio
import io
import signal
import sys
import threading
import time

import pytest

from kavach.interp.console import Console
from kavach.interp.effects import Direct, refuse
from kavach.interp.errors import AssertionFailed, Exit, Failure, Interrupted, Panic
from kavach.interp.machine import Machine, current_machine
from kavach.interp.tasks import tasks
from kavach.natives.registry import StandardLibrary
from tests.interp.harness import checked, machine_for, run


class Recording:
    def __init__(self, note):
        self.note = note
        self.notes = []

    def perform(self, call):
        self.notes.append(self.note(call))
        return Direct().perform(call)


def test_a_virtual_clock_jumps_to_each_timer_in_turn():
    program = """
    use std.time
    time.freeze(1000)
    const long = spawn time.sleep(3.days) within 2.days
    const short = spawn { time.sleep(1.ms)
        time.now_ms() }
    long.wait() catch e => print(e)
    print((try short.wait(), time.monotonic_ms(), time.now_ms()))
    """
    assert run(program, virtual_clock=True) == ["timed out after 172800000 ms", "(1001, 172800000, 172801000)"]


def test_a_virtual_deadline_still_stops_a_task_that_only_computes():
    program = "fn spin() { while true { } }\n(spawn spin() within 5.ms).wait() catch e => print(e)"
    assert run(program, virtual_clock=True) == ["timed out after 5 ms"]


def test_a_virtual_clock_does_not_jump_over_real_io():
    def work():
        with tasks.Scope() as scope:
            task = tasks.current().spawn(lambda: tasks.wait_for(asyncio.sleep(0.01, "arrived")), scope)
            task.set_deadline(3_600_000)
            return task.wait()

    assert machine_for(virtual_clock=True).run(work) == "arrived"


@pytest.mark.parametrize("delays", ["[1, 2, 3]", "[9, 1, 1]"])
def test_paths_do_not_depend_on_timing(delays):
    program = f"""
    use std.time
    fn work(name: Int) ! Error {{
        time.sleep_ms({delays}[name])
        try (spawn print(name)).wait()
    }}
    const first = spawn print(-1)
    const _ = try (0..3).parallel_map(n => try work(n), max: 2)
    try first.wait()
    """
    handler = Recording(lambda call: (call.name, *call.arguments, tasks.current().path))
    run(program, handler, virtual_clock=True)
    printed = {note[1:] for note in handler.notes if note[0] == "Console.print"}
    assert printed == {(-1, (0,)), (0, (1, 0)), (1, (2, 0)), (2, (3, 0))}


def test_whatever_reaches_outside_is_a_call_with_its_types():
    program = """
    use std.time
    type PayError = Denied(reason: String)
    capability Payments { fn refund(amount: Int) -> String ! PayError }
    fn main() uses Payments {
        const _ = ["pure"].map(.upper())
        const _ = time.now_ms()
        const _ = [5].map(Payments.refund) catch []
        const _ = env("KAVACH_NEVER_SET") catch ""
    }
    """
    handler = Recording(lambda call: f"{call.name}{list(call.arguments)} -> {call.result} ! {call.error}")
    run(program, handler)
    assert handler.notes == [
        "Time.now_ms[] -> Int ! Never",
        "Payments.refund[5] -> String ! PayError",
        "Env.env['KAVACH_NEVER_SET'] -> String ! EnvError",
    ]


def test_a_refusal_takes_the_form_that_the_call_allows():
    class Strict:
        def perform(self, call):
            return call.run() if call.method == "print" else refuse(call, "no")

    reads = 'use std.fs\nprint(fs.read_text("a") catch e => "{e}")\nprint(env("A") catch e => "{e}")'
    assert run(reads, Strict()) == ['Failed(path: "a", message: "no")', 'Denied(reason: "no")']
    with pytest.raises(Panic, match=r"`Fs\.exists` was refused: no"):
        run('use std.fs\nprint(fs.exists("a"))', Strict())


def test_cancelling_a_task_cancels_its_coroutine_and_waits_for_the_clean_up():
    events = []

    async def hang():
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            events.append("cleaned up")

    def work():
        with tasks.Scope() as scope:
            tasks.current().spawn(lambda: tasks.wait_for(hang()), scope)
            tasks.wait_for(asyncio.sleep(0.001))
        events.append("scope closed")

    machine_for().run(work)
    assert events == ["cleaned up", "scope closed"]


def test_a_thread_blocks_only_its_task_and_passes_on_its_error():
    released = threading.Event()

    def blocked():
        released.wait()
        raise Failure(current_machine().options.args)

    def work():
        with tasks.Scope() as scope:
            tasks.current().spawn(released.set, scope)
            tasks.in_thread(blocked)

    with pytest.raises(Failure) as caught:
        machine_for(args=["seen"]).run(work)
    assert caught.value.value == ["seen"]


def test_a_run_does_not_end_while_another_thread_is_waking_its_loop():
    events = []

    async def woken_slowly():
        loop = asyncio.get_running_loop()
        reply = loop.create_future()

        def dawdle(frame, event, _):
            if event == "return" and frame.f_code.co_name == "_write_to_self":
                time.sleep(0.05)
                events.append("back from waking")

        def deliver():
            sys.setprofile(dawdle)
            loop.call_soon_threadsafe(reply.set_result, None)

        threading.Thread(target=deliver).start()
        await reply

    machine_for().run(lambda: tasks.wait_for(woken_slowly()))
    assert events == ["back from waking"]


def test_io_is_collected_while_other_tasks_keep_taking_turns():
    def work():
        with tasks.Scope() as scope:
            reader = tasks.current().spawn(lambda: tasks.wait_for(asyncio.sleep(0.001, "read")), scope)
            while not reader.done:
                tasks.sleep(0)
            return reader.wait()

    assert machine_for().run(work) == "read"


def test_a_detached_task_outlives_a_cancelled_sender():
    def event():
        tasks.sleep(10)
        return tasks.current().path, tasks.current().model

    def work():
        events = []

        def send():
            events.append(tasks.detach(event, Direct(), "the agent's model"))
            return events[0].wait()

        with tasks.Scope() as scope:
            tasks.current().spawn(send, scope)
            tasks.sleep(1)
        return events[0].wait()

    assert machine_for(virtual_clock=True).run(work) == ((), "the agent's model")


@pytest.mark.parametrize("ending", [Failure("no"), Panic("bug"), Exit(3), KeyError("a fault of ours")])
def test_every_way_out_closes_locals_and_flushes(ending):
    raw = io.BytesIO()
    machine = Machine(checked(""), StandardLibrary(), console=Console(io.TextIOWrapper(raw), io.StringIO()))

    class Client:
        def close(self):
            machine.console.write(tasks.wait_for(asyncio.sleep(0, "closed")))

    def work():
        assert machine.local(Client) is machine.local(Client)
        raise ending

    with pytest.raises(type(ending)):
        machine.run(work)
    assert raw.getvalue() == b"closed"


def test_output_is_flushed_before_an_error_and_before_waiting():
    raw = io.BytesIO()
    console = Console(io.TextIOWrapper(raw), io.TextIOWrapper(raw))

    def work():
        console.write("a")
        buffered = raw.getvalue()
        console.write_error("b")
        console.write("c")
        tasks.sleep(0.05)
        return buffered, raw.getvalue()

    assert Machine(checked(""), StandardLibrary(), console=console).run(work) == (b"", b"abc")


def test_an_exit_in_any_task_ends_the_run_at_once():
    program = """
    use std.cli
    use std.time
    fn leave() {
        const _ = spawn time.sleep(1.hours)
        cli.exit(7)
    }
    const tasks = [spawn leave(), spawn print("too late")]
    for task in tasks { task.wait() catch print("caught") }
    """
    machine = machine_for(program)
    with pytest.raises(Exit) as caught:
        machine.run(lambda: machine.evaluate(machine.program.main))
    assert (caught.value.code, machine.console.out.getvalue()) == (7, "")


@pytest.mark.skipif(threading.current_thread() is not threading.main_thread(), reason="only the main thread gets them")
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
@pytest.mark.parametrize("busy", ["while true { }", "time.sleep(1.hours)"])
def test_a_signal_stops_the_tasks_silently_and_then_runs_the_hook(number, code, busy):
    class Signalling:
        def perform(self, call):
            if list(call.arguments) == ["ready"]:
                threading.Timer(0.01, signal.pthread_kill, (threading.get_ident(), number)).start()
            return call.run()

    machine = machine_for(f"""
    use std.cli
    use std.time
    cli.on_interrupt(() => print("hook"))
    const _ = spawn Int("unread")
    try (spawn {{ print("ready")
        {busy} }}).wait()
    """)
    before = signal.getsignal(number)
    with pytest.raises(Interrupted) as caught:
        machine.run(lambda: machine.evaluate(machine.program.main), Signalling())
    assert caught.value.code == code
    assert (machine.console.out.getvalue(), machine.console.err.getvalue()) == ("ready\nhook\n", "")
    assert signal.getsignal(number) is before


def test_machines_on_two_threads_do_not_meet():
    program = "use std.time\nuse std.cli\nfor _ in 0..20 { time.sleep_ms(1)\n print(cli.args()[0]) }"
    checked(program)
    printed = {}
    threads = [threading.Thread(target=lambda n=n: printed.update({n: run(program, args=[n])})) for n in "ab"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert printed == {"a": ["a"] * 20, "b": ["b"] * 20}


@pytest.mark.parametrize(
    ("clause", "message", "notes"),
    [
        ("example half(4) == 3", "half(4) == 3", ["left:  2", "right: 3"]),
        ("example half(4) fails Bad.Odd(n: 4)", "half(4) should fail, but gave 2", []),
        ("example half(3) fails Bad.Odd(n: 4)", "half(3) should fail with Odd(n: 4), but failed with Odd(n: 3)", []),
        ("example half(3) fails Bad.Huge", "half(3) should fail with Huge, but failed with Odd(n: 3)", []),
        (
            'example Key(text: "abc").text != "abc"',
            'Key(text: "abc").text != "abc"',
            ["left:  <secret>", "right: <secret>"],
        ),
    ],
)
def test_a_failed_example_says_what_happened(clause, message, notes):
    machine = machine_for(f"""
    type Bad = Odd(n: Int) | Huge
    type Key {{ secret text: String }}
    fn half(n: Int) -> Int ! Bad
        {clause}
        example half(3) fails Bad.Odd(n: 3)
    {{ if n % 2 == 1 {{ fail Bad.Odd(n: n) }} else {{ n / 2 }} }}
    """)
    failing, passing = machine.program.tests
    machine.run(lambda: machine.evaluate(passing.body))
    with pytest.raises(AssertionFailed) as caught:
        machine.run(lambda: machine.evaluate(failing.body))
    assert (caught.value.message, caught.value.notes) == (f"assertion failed: {message}", notes)
