"""Requests to a model."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import streams
from benchmarks.bench import HERE, Bench, Command, Row
from benchmarks.peers.server import cpu_seconds
from tests.ai.fake_server import FakeServer


async def double(exchange: Any) -> None:
    """Answers each ask from its own prompt, so an answer that reaches the wrong task shows."""
    (number,) = re.findall(rb"#(\d+)#", exchange.body)
    exchange.say(json.dumps({"value": 2 * int(number)}))


def asks(bench: Bench) -> Iterator[Row]:
    size = bench.size(1000, tiny=20)
    one = Command(bench.program("asks", 1), [0])
    many = Command(bench.program("asks", size), [2 * n for n in range(size)])
    limited = many._replace(words=["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", *many.words])
    server: Any = FakeServer  # like all test code, it has no annotations
    with server(double) as fake:
        bench.environment["KAVACH_AI_URL"] = fake.url
        times = bench.times(one, many, limited)
    names = "one ask", f"{size:,} asks at once", f"{size:,} asks at once, under `ulimit -n 256`"
    for name, seconds in zip(names, times, strict=True):
        yield name, f"{seconds * 1000:.0f} ms", "a fake on loopback", ""


def cpu_for_an_ask(bench: Bench, words: Sequence[str | Path], count: int, notes: int) -> float:
    """In seconds. The fake reads the client's CPU clock at each request, and the first is left out."""
    clock: list[float] = []
    rest = [', "notes": [""', *[f', "note {n}"' for n in range(notes)], "]}"]
    whole, pieces = "".join(rest), b"".join([*map(streams.piece, rest), streams.closing()])

    async def answer(exchange: Any) -> None:
        clock.append(cpu_seconds(client.pid))
        (number,) = re.findall(rb"#(\d+)#", exchange.body)
        start = f'{{"value": {2 * int(number)}'
        if exchange.json.get("stream"):
            exchange.send(200, streams.opening() + streams.piece(start) + pieces, {"content-type": "text/event-stream"})
        else:
            exchange.say(start + whole)

    server: Any = FakeServer
    with server(answer) as fake:
        environment = bench.environment | {"KAVACH_AI_URL": fake.url}
        client = subprocess.Popen([*words, str(count)], cwd=bench.folder, env=environment, stdout=subprocess.PIPE)
        printed, _ = client.communicate()
    if (printed.strip(), len(clock)) != (b"%d" % (count * (count - 1)), count):
        sys.exit(f"wrong result, after {len(clock)} requests, from {words}: {printed!r}")
    return (clock[-1] - clock[1]) / (count - 2)


def ask_costs(bench: Bench) -> Iterator[Row]:
    if sys.platform != "linux":
        yield "CPU for an ask", "skipped: it needs Linux", "", ""
        return
    program, twin = HERE / "programs" / "in_turn.kav", [bench.python, HERE / "ask_twin.py"]
    many, few, long = bench.size(300, tiny=3), bench.size(20, tiny=3), bench.size(2000, tiny=5)
    cases: list[tuple[str, Sequence[str | Path], str, int, int]] = [
        ("a typed ask", bench.kavach(program, "plain"), "plain", many, 0),
        ("a typed ask, called from Python", [*twin, "kavach"], "plain", many, 0),
        ("a streamed ask of 20 pieces", bench.kavach(program, "streamed"), "streamed", many, 20),
        (f"a streamed ask of {long:,} pieces", bench.kavach(program, "streamed"), "streamed", few, long),
    ]
    for what, words, how, count, notes in cases[1::2] if bench.is_tiny else cases:
        sides = words, [*twin, how]
        turns = [[cpu_for_an_ask(bench, side, count, notes) for side in sides] for _ in range(min(bench.rounds, 3))]
        ours, floor = map(median, zip(*turns, strict=True))
        against = f"pyreqwest and pydantic alone: {floor * 1000:.2f} ms"
        yield f"CPU for {what}", f"{ours * 1000:.2f} ms", against, f"{ours / floor:.1f}"


PARTS = [ask_costs, asks]
