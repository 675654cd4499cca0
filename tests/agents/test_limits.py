"""Totals under concurrency, across restarts, against a naive model, and with model requests in flight."""

import asyncio
import io
import json
from contextlib import closing
from decimal import Decimal
from sqlite3 import connect

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from kavach.agents.settings import Deployment
from kavach.ai.messages import Fault, Reply, Request, Usage, assistant, user
from kavach.ai.meter import RequestMeter
from kavach.ai.settings import parse_model
from kavach.interp.console import Console
from kavach.interp.effects import Direct, Tokens
from kavach.interp.machine import RunOptions
from kavach.project.entry import entry_for
from kavach.project.launch import Launch
from kavach.project.loader import Loader
from kavach.project.project import find_project
from tests.ai.fake_server import FakeServer, anthropic_reply, drops, fails, says, sends

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000

DESK = """
use std.cli
use std.time
type E = Denied(reason: String)
capability Pay { fn refund(customer: String, amount: Int) ! E }
type Bank: Pay { fn refund(self, customer: String, amount: Int) ! E uses Clock { time.sleep(PAUSE.ms) } }
agent Desk {
    settings AgentSettings(folder: "desk")
    can Pay
    limit Pay.refund {
        RULES
    }
    on claim(customer: String, amount: Int) -> Bool {
        Pay.refund(customer, amount) catch { return false }
        true
    }
}
"""
CROWD = """
const desk = Desk.start(Pay: Bank())
const claims = (0..try Int(cli.args()[0])).map(n => spawn desk.claim("c{n % 10}", 7))
print(try claims.filter(claim => try claim.wait()).len())
"""


def let_through(kavach, rule, events):
    code, out, err = kavach.run(DESK.replace("RULES", rule).replace("PAUSE", "1") + CROWD, "--", events)
    assert (code, err) == (0, "")
    return int(out)


@pytest.mark.parametrize(
    ("rule", "events", "allowed"),
    [
        ("count <= 100 per day", 1000, 100),
        ("sum(amount) <= 100 per week", 100, 14),
        ("count <= 3 per hour by customer", 100, 30),
    ],
)
def test_a_crowd_gets_exactly_the_limit_and_a_restart_no_more(kavach, rule, events, allowed):
    assert let_through(kavach, rule, events) == allowed
    assert let_through(kavach, rule, 50) == 0


def test_editing_a_bound_keeps_the_total(kavach):
    assert let_through(kavach, "count <= 10 per day", 20) == 10
    assert let_through(kavach, "count<=15 per day", 20) == 5
    assert let_through(kavach, "count <= 5 per day", 20) == 0
    assert let_through(kavach, "amount > 0\ncount < 17 per day", 20) == 1


MODELLED = """
time.freeze(try Int(cli.args()[0]))
const desk = Desk.start(Pay: Bank())
for step in cli.args()[1].split(" ") {
    const parts = step.split(",")
    time.freeze(try Int(parts[0]))
    print(try desk.claim(parts[1], try Int(parts[2])))
}
"""
RULES = "count <= 2 per hour by customer\nsum(amount) <= 20 per day"
# Steps of 7 minutes never come near a window's edge, so the time that the disk takes cannot matter.
STEP = 7 * MINUTE
MOVES = [0, 0, 1, 8, 9, 100, 205, 206, -1, -9, -400]
calls = st.tuples(st.sampled_from(MOVES), st.sampled_from("ab"), st.integers(-5, 12))


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    """Only a test may set the clock, and `kavach test` keeps no store, so this runs the program without the command."""
    path = tmp_path_factory.mktemp("program") / "main.kav"
    path.write_text(DESK.replace("RULES", RULES).replace("PAUSE", "0") + MODELLED)
    loader = Loader()
    checked = loader.load(entry_for(str(path), with_tests=False))
    return Launch(checked.program, checked.paths, find_project(str(path)), loader.cache.folder)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.lists(calls, min_size=1, max_size=12), min_size=1, max_size=4))
@example([[(0, "a", 12), (206, "a", 12)], [(-400, "b", 12), (206, "b", 8), (0, "b", 1)]])
def test_totals_agree_with_a_list_of_every_call(launch, tmp_path_factory, runs):
    """Each run is a restart. Time as limits see it moves on with the clock only past the latest that was seen."""
    folder = str(tmp_path_factory.mktemp("model"))
    clock, now, made = 1_900_000_000_000, 0, []
    for run in runs:
        steps, expected = [], []
        for move, customer, amount in run:
            clock += move * STEP
            now = max(now, clock)
            same = [1 for at, who, _ in made if who == customer and now - at < HOUR]
            spent = sum(paid for at, _, paid in made if now - at < DAY)
            expected.append(len(same) < 2 and spent + abs(amount) <= 20)
            made += [(now, customer, abs(amount))] * expected[-1]
            steps.append(f"{clock},{customer},{amount}")
        out = io.StringIO()
        options = RunOptions([steps[0].partition(",")[0], " ".join(steps)], virtual_clock=True)
        assert (
            launch.run(lambda m: m.evaluate(m.program.main), Direct(), options, Console(out), Deployment(folder))
            is None
        )
        assert [json.loads(word) for word in out.getvalue().split()] == expected


THINKER = """
agent Thinker {
    model Model(name: "claude-haiku-4-5", api_url: "URL", max_tokens: 20, retries: 0)
    settings AgentSettings(folder: "thinker", asks_under_way: UnderWay.MODE)
    can Ai
    limit Ai { RULE per day }
    on think() -> String { ask<String>("Say something") catch error => "{error}" }
}
const thinker = Thinker.start()
const tasks = (0..30).map(_ => spawn thinker.think())
const answers = try tasks.map(task => try task.wait())
print(answers.filter(answer => answer.contains("limit broken")).len())
"""


def think(kavach, server, mode, rule):
    """Gives how many of 30 asks at once were refused."""
    code, out, err = kavach.run(THINKER.replace("URL", server.url).replace("MODE", mode).replace("RULE", rule))
    assert (code, err) == (0, "")
    return int(out)


def charged(kavach):
    with closing(connect(kavach.folder / "thinker" / "store.db")) as store:
        return sum(Decimal(amount) for (amount,) in store.execute("SELECT amount FROM charges"))


@pytest.mark.parametrize(
    ("mode", "rule", "sent", "total"),
    [
        ("Average", "tokens <= 100", 5, 90),  # each answer is 11 tokens in and 7 out
        ("Largest", "tokens <= 100", 4, 72),  # each could be 13 bytes and 20 tokens
        ("NotCounted", "tokens <= 100", 30, 540),
        ("Average", "cost <= 0.0002", 4, Decimal("0.000184")),  # at $1 and $5 a million
        ("Largest", "cost <= 0.0002", 2, Decimal("0.000092")),
        ("Average", "tokens <= 1000", 30, 540),
        ("Largest", "tokens <= 600", 30, 540),  # only 18 may be in flight, and the others wait
    ],
)
def test_requests_in_flight(kavach, mode, rule, sent, total):
    async def answer(exchange):
        while mode == "NotCounted" and len(server.requests) < 30:
            await asyncio.sleep(0.005)
        exchange.say("Hi")

    with FakeServer(answer) as server:
        assert think(kavach, server, mode, rule) == 30 - sent
        assert (len(server.requests), charged(kavach)) == (sent, total)
        if sent < 30 or mode == "NotCounted":
            assert think(kavach, server, mode, rule) == 30


def test_an_answer_without_usage_counts_as_an_estimate(kavach):
    async def answer(exchange):
        exchange.send(200, {name: part for name, part in anthropic_reply("a" * 30).items() if name != "usage"})

    with FakeServer(answer) as server:
        assert think(kavach, server, "Average", "tokens <= 40") == 28
    assert charged(kavach) == 2 * (5 + 11)


def test_a_failed_first_request_does_not_open_the_gate(kavach):
    async def refuse(exchange):
        exchange.fail(400)

    with FakeServer(refuse, says("Hi")) as server:
        think(kavach, server, "Average", "tokens <= 100")
    assert 100 - 18 <= charged(kavach) <= 100 + 18


SIZED = """
agent Thinker {
    model Model(name: "claude-haiku-4-5", api_url: "URL", retries: 0)
    settings AgentSettings(folder: "thinker")
    can Ai
    limit Ai { RULE per day }
    on think(text: String) -> Bool {
        const _ = ask<String>(text) catch { return false }
        true
    }
}
const thinker = Thinker.start()
const _ = try thinker.think("hello")
print((0..20).to_list().parallel_map(_ => thinker.think("abc".repeat(SIZE)) catch false, max: 20).count(ran => ran))
"""


@pytest.mark.parametrize("rule", ["tokens <= 10_000", "cost <= 0.01"])
@pytest.mark.parametrize(("size", "ran"), [(40_000, 0), (3_000, 3)])
def test_a_request_counts_as_its_own_prompt_however_small_the_others_were(kavach, rule, size, ran):
    async def answer(exchange):
        usage = {"input_tokens": size if len(server.requests) > 1 else 2, "output_tokens": 7}
        exchange.send(200, anthropic_reply("Hi") | {"usage": usage})

    with FakeServer(answer) as server:
        source = SIZED.replace("URL", server.url).replace("RULE", rule).replace("SIZE", str(size))
        assert kavach.run(source) == (0, f"{ran}\n", "")
    assert len(server.requests) == 1 + ran


RESENDING = """
use std.ai
agent Thinker {
    model Model(name: "claude-haiku-4-5", api_url: "URL", retries: 2)
    settings AgentSettings(folder: "thinker")
    can Ai
    limit Ai { tokens <= 10_000 per day }
    on think() -> String ! Error { try ASK }
}
print(Thinker.start().think() catch "failed")
"""
ASK, STREAM = 'ask<String>("Say something")', 'ai.stream<String>("Say something").wait()'
CUT_STREAM = [
    {"type": "message_start", "message": {"usage": {"input_tokens": 400, "output_tokens": 1}}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "a" * 30}},
]
CUT = sends(
    200,
    "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in CUT_STREAM),
    {"content-type": "text/event-stream", "retry-after": 0},
)


@pytest.mark.parametrize(
    ("ask", "steps", "total"),
    [
        (ASK, [fails(500), fails(529), says("Hi")], 5 + 5 + 18),  # the prompt's estimate is 5
        (ASK, [drops(), says("Hi")], 5 + 18),
        (ASK, [fails(429), fails(429), says("Hi")], 18),
        (ASK, [fails(500)], 3 * 5),
        (ASK, [fails(429)], 5),
        (STREAM, [CUT, says("Hi")], 400 + 10 + 18),
    ],
)
def test_tries_that_broke_off_count_unless_they_were_turned_away(kavach, ask, steps, total):
    with FakeServer(*steps) as server:
        code, _, err = kavach.run(RESENDING.replace("URL", server.url).replace("ASK", ask))
    assert (code, charged(kavach)) == (0, total), err


def meter(model):
    return RequestMeter(Request(parse_model(model), (user("Say something"),)))


def test_prices():
    cached = Tokens(input=1_000_000, output=100_000, cache_read=500_000, cache_write=200_000)
    assert meter("anthropic:claude-haiku-4-5").measure(True, cached) == Decimal("1.1")  # 0.3 + 0.05 + 0.25 + 0.5
    assert meter("anthropic:claude-haiku-4-5-20251001").measure(True, cached) == Decimal("1.1")
    assert meter("anthropic:gpt-4o").measure(True, cached) is None
    assert meter("ollama:gpt-4o").measure(True, cached) == 0


def test_a_count_that_was_left_out_is_estimated():
    one = meter("ollama:any")
    assert one.used(Reply(assistant("a" * 30), usage=Usage(output=9))) == Tokens(5, 9)
    assert one.used(Reply(assistant("a" * 30), usage=Usage(input=4))) == Tokens(4, 11)
    assert one.used(Fault(500, "down")) is None
