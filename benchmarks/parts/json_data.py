"""JSON, a model's large answers and values from Python, against pydantic. `json_sides.py` does the timing."""

import json
import subprocess
from collections.abc import Iterator
from statistics import median
from typing import Any

from benchmarks.bench import HERE, Bench, Row, compared
from benchmarks.json_documents import document, order
from tests.ai.fake_server import FakeServer

_MOST_ROUNDS = 3


def json_data(bench: Bench) -> Iterator[Row]:
    sizes = bench.size(10_000_000, tiny=4000), bench.size(1_000_000, tiny=1000), bench.size(2000, tiny=2)
    bare = document(order, sizes[1])
    fenced = f"Here are the orders:\n\n```json\n{bare}\n```\n\nLet me know if you need more."

    async def answer(exchange: Any) -> None:
        exchange.say(fenced if b"#fenced#" in exchange.body else bare)

    words = [bench.python, HERE / "json_sides.py", *sizes, min(bench.rounds, _MOST_ROUNDS)]
    server: Any = FakeServer  # like all test code, it has no annotations
    with server(answer) as fake:
        environment = bench.environment | {"KAVACH_AI_URL": fake.url}
        timings = json.loads(subprocess.check_output(list(map(str, words)), cwd=bench.folder, env=environment))
    for what in dict.fromkeys(row[0] for row in timings):
        ours, theirs = map(median, zip(*[row[1:] for row in timings if row[0] == what], strict=True))
        yield compared(what, ours, theirs, "pydantic")


PARTS = [json_data]
