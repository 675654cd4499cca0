"""Code that only computes gives way to other events. Each program here would never end if it did not."""

import pytest

from kavach.natives.mail import reading
from tests.desk import eventually

# `rounds` counts what a second event computes, so `until_others_ran` returns only after several changes of task.
COMMON = """
fn count(rounds: Shared<Int>, over: Shared<Bool>) { while not over.get() { const _ = rounds.update(n => n + 1) } }

fn until_others_ran(rounds: Shared<Int>) {
    for _ in 0..3 {
        const seen = rounds.get()
        while rounds.get() == seen { }
    }
}
"""


def beside_a_counter(kavach, body, declarations="", rules="", start=""):
    """What a handler with this body returns, while another event computes."""
    code, out, err = kavach.run(f"""{declarations}{COMMON}
agent Desk {{
    {rules}
    on job(rounds: Shared<Int>) -> String ! Error {{
        {body}
    }}
    on other(rounds: Shared<Int>, over: Shared<Bool>) {{ count(rounds, over) }}
}}

fn main() ! Error {{
    const (rounds, over) = (Shared(0), Shared(false))
    const desk = Desk.start({start})
    const job = spawn desk.job(rounds)
    const other = spawn desk.other(rounds, over)
    print(job.wait() catch error => "{{error}}")
    over.set(true)
    try other.wait()
}}
""")
    assert (code, err) == (0, "")
    return out.strip()


DOOR = """
type DoorError = Denied(reason: String)
capability Door { fn open(key: Key) -> String ! DoorError }
type Key: Display {
    fn display(self) -> String { "key" }
}
"""


@pytest.mark.parametrize(
    "body",
    [
        "until_others_ran(rounds)",
        "for _ in 0..9_000_000_000_000 { if rounds.get() > 0 { break } }",
        "const _ = branch(rounds, 60)",
        "const all = (0..9_000).to_list()\nconst _ = all.any(_ => all.any(_ => all.any(_ => rounds.get() > 0)))",
        "try (spawn until_others_ran(rounds)).wait()",
    ],
    ids=["while", "for", "recursion", "callbacks", "a spawned task"],
)
def test_a_handler_gives_way(body, kavach):
    branch = """fn branch(rounds: Shared<Int>, n: Int) -> Bool {
        rounds.get() > 0 or (n > 0 and (branch(rounds, n - 1) or branch(rounds, n - 1)))
    }"""
    assert beside_a_counter(kavach, f'{body}\n"done"', branch) == "done"


def test_reading_a_mail_gives_way(kavach, monkeypatch):
    """The reading ends only once the other event has written a file."""
    read = reading.read
    monkeypatch.setattr(reading, "read", lambda data: eventually((kavach.folder / "ran").exists) and read(data))
    code, out, err = kavach.run("""
use std.fs
use std.mail

agent Desk {
    can Fs
    on slow(began: Shared<Bool>) -> String ! Error {
        const data = ("Subject: read\\n\\n" + "x".repeat(30_000)).bytes()
        began.set(true)
        (try mail.parse(data)).subject
    }
    on other(began: Shared<Bool>) ! Error {
        while not began.get() { }
        try fs.write_text("ran", "")
    }
}

const (desk, began) = (Desk.start(), Shared(false))
const slow = spawn desk.slow(began)
try desk.other(began)
print(try slow.wait())
""")
    assert (code, out, err) == (0, "read\n", "")


def test_its_own_tasks_keep_their_order(kavach):
    body = """
        const log = Shared("")
        const note = (text: String) => { const _ = log.update(so_far => so_far + text) }
        const (send, receive) = Channel<Int>()
        const woken = spawn { const _ = receive.take()\nnote("d") }
        const first = spawn { send.put(1)\nuntil_others_ran(rounds)\nnote("a") }
        const second = spawn { until_others_ran(rounds)\nnote("b") }
        const third = spawn note("c")
        for task in [woken, first, second, third] { try task.wait() }
        log.get()"""
    assert beside_a_counter(kavach, body) == "abcd"


def test_no_outcome_is_handed_back_to_an_event_that_has_given_way(kavach):
    body = """
        const log = Shared("")
        const sleeper = spawn { time.sleep(1.ms)\nlog.set(log.get() + "slept") }
        const computer = spawn { until_others_ran(rounds)\nlog.set(log.get() + "computed ") }
        for task in [sleeper, computer] { try task.wait() }
        log.get()"""
    assert beside_a_counter(kavach, body, "use std.time\n", "can Clock") == "computed slept"


def test_an_update_is_whole_although_it_gives_way(kavach):
    body = """
        const before = Shared(0)
        const after = rounds.update(n => {
            for _ in 0..200_000 { before.set(n) }
            n - 1_000_000_000
        })
        until_others_ran(rounds)
        "{after - before.get()} {rounds.get() < 0}\""""
    assert beside_a_counter(kavach, body) == "-1000000000 true"


@pytest.mark.parametrize("wait", ["(spawn spin() within 200.ms).wait()", "(spawn spin()).wait().timeout(200.ms)"])
def test_a_time_limit_still_stops_it(wait, kavach):
    assert beside_a_counter(kavach, f'try {wait}\n""', "fn spin() { while true { } }") == "timed out after 200 ms"


def test_an_implementation_gives_way(kavach):
    lock = """type Lock: Door {
        rounds: Shared<Int>
        fn open(self, key: Key) -> String ! DoorError { until_others_ran(self.rounds)\n"open" }
    }"""
    start = "Door: Lock(rounds: rounds)"
    assert beside_a_counter(kavach, "try Door.open(Key())", DOOR + lock, "can Door", start) == "open"


STILL = """
fn stays(rounds: Shared<Int>) -> Bool {
    const seen = rounds.get()
    for _ in 0..1_000_000 { if rounds.get() != seen { return false } }
    true
}
"""


def test_a_rule_never_gives_way(kavach):
    lock = 'type Lock: Door { fn open(self, key: Key) -> String ! DoorError { "open" } }'
    rules = "can Door\nlimit Door { stays(event.rounds) }"
    assert beside_a_counter(kavach, "try Door.open(Key())", DOOR + lock + STILL, rules, "Door: Lock()") == "open"


def test_a_display_never_gives_way_but_its_caller_does(kavach):
    slow = 'type Slow: Display {\nrounds: Shared<Int>\nfn display(self) -> String { "{stays(self.rounds)}" }\n}'
    body = """
        const seen = rounds.get()
        let shown = ""
        while rounds.get() == seen { shown = "{Slow(rounds: rounds)}" }
        shown"""
    assert beside_a_counter(kavach, body, slow + STILL) == "true"


def test_main_gives_way_to_events(kavach):
    source = """
use std.time
agent Desk {
    can Clock
    on ring(rung: Shared<Bool>) { time.sleep(5.ms)\nrung.set(true) }
}
const rung = Shared(false)
const desk = Desk.start()
const _ = spawn desk.ring(rung)
time.sleep(1.ms)
while not rung.get() { }
print("rung")
"""
    assert kavach.run(source).out == "rung\n"


def test_nothing_gives_way_on_the_virtual_clock(kavach):
    source = f"""{STILL}
agent Desk {{
    on watch(rounds: Shared<Int>) -> Bool {{ stays(rounds) }}
    on bump(rounds: Shared<Int>) {{ rounds.set(1) }}
}}
test "one after the other" {{
    const (desk, rounds) = (Desk.start(), Shared(0))
    const watch = spawn desk.watch(rounds)
    const bump = spawn desk.bump(rounds)
    assert try watch.wait()
    try bump.wait()
}}
"""
    kavach.write({"main.kav": source})
    assert "1 passed, 0 failed" in kavach("test", "main.kav").out
