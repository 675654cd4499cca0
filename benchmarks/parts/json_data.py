"""JSON, a model's large answers and values from Python, against pydantic. `json_sides.py` does the timing."""

import json
import subprocess
from collections.abc import Iterator
from statistics import median
from typing import Any

from benchmarks.bench import HERE, Bench, Row, compared
from benchmarks.json_sides import document, order
from tests.ai.fake_server import FakeServer

_MOST_ROUNDS = 3


def _rows(bench: Bench, name: str, size: int, **variables: str) -> Iterator[Row]:
    words = [str(bench.python), str(HERE / "json_sides.py"), name, str(size), str(min(bench.rounds, _MOST_ROUNDS))]
    timings = json.loads(subprocess.check_output(words, cwd=bench.folder, env=bench.environment | variables))
    for what in dict.fromkeys(row[0] for row in timings):
        ours, theirs = map(median, zip(*[row[1:] for row in timings if row[0] == what], strict=True))
        yield compared(what, ours, theirs, "pydantic")


def json_texts(bench: Bench) -> Iterator[Row]:
    return _rows(bench, "texts", bench.size(10_000_000, tiny=10_000))


def large_answers(bench: Bench) -> Iterator[Row]:
    size = bench.size(1_000_000, tiny=2000)
    bare = document(order, size)
    fenced = f"Here are the orders:\n\n```json\n{bare}\n```\n\nLet me know if you need more."

    async def answer(exchange: Any) -> None:
        exchange.say(fenced if b"#fenced#" in exchange.body else bare)

    server: Any = FakeServer  # like all test code, it has no annotations
    with server(answer) as fake:
        yield from _rows(bench, "answers", size, KAVACH_AI_URL=fake.url)


def from_python(bench: Bench) -> Iterator[Row]:
    return _rows(bench, "from_python", bench.size(2000, tiny=2))


PARTS = [json_texts, large_answers, from_python]
