"""Requests to a model."""

import json
import re
from collections.abc import Iterator
from typing import Any

from benchmarks.bench import Bench, Command, Row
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


PARTS = [asks]
