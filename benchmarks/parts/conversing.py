"""Histories that grow with each step."""

import subprocess
from collections.abc import Iterator
from statistics import median
from typing import Any

from benchmarks.bench import HERE, Bench, Row
from tests.ai.fake_server import FakeServer


def tool_steps(bench: Bench) -> Iterator[Row]:
    def microseconds() -> tuple[int, int]:
        words = [bench.python, HERE / "tool_steps.py", HERE / "programs" / "tool_steps.kav", str(last)]
        early, late = map(int, subprocess.check_output(words, cwd=bench.folder, env=bench.environment).split())
        return early, late

    last = bench.size(300, tiny=30)
    server: Any = FakeServer
    with server(call_again) as fake:
        bench.environment["KAVACH_AI_URL"] = fake.url
        samples = [microseconds() for _ in range(bench.rounds)]
    early, late = (median(column) for column in zip(*samples, strict=True))
    yield f"CPU for an assistant's step {last}", f"{late} µs", f"step {last // 10}: {early} µs", f"{late / early:.2f}"


async def call_again(exchange: Any) -> None:
    """Calls the tool with the number of results so far, so a history that lacks one shows."""
    number, exchange.body = exchange.body.count(b'"tool_result"'), b""
    call = {"type": "tool_use", "id": f"toolu_{number}", "name": "read_page", "input": {"number": number}}
    exchange.send(200, {"content": [call], "stop_reason": "tool_use", "usage": {"input_tokens": 9, "output_tokens": 9}})


PARTS = [tool_steps]
