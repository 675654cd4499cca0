"""Histories that grow with each step."""

import re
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


def conversations(bench: Bench) -> Iterator[Row]:
    def hold(turns: int, words: int, window: int, *twin: str) -> tuple[Provider, list[int]]:
        server: Any = FakeServer
        with server(provider := Provider()) as fake:
            given = [bench.python, HERE / "turns.py", bench.copy("conversation"), *map(str, (turns, words, window))]
            environment = bench.environment | {"KAVACH_AI_URL": fake.url}
            printed = subprocess.check_output([*given, *twin], cwd=bench.folder, env=environment)
        return provider, list(map(int, printed.split()))

    turns = bench.size(2000, tiny=24)
    provider, (first, _, last, twins_first, _, twins_last) = hold(turns, 20, 1_000_000, "twin")
    if provider.last != provider.twins_last:
        raise SystemExit("plain Python sent other messages")
    for what, ours, twins in [("an early turn", first, twins_first), (f"turn {turns:,}", last, twins_last)]:
        what = f"CPU for {what} of a stored conversation that fits its window"
        yield what, f"{ours} µs", f"sqlite3 and httpx: {twins} µs", f"{ours / twins:.2f}"

    turns //= 2
    provider, (_, early, late) = hold(turns, 200, bench.size(30_000, tiny=5_000))
    what = "a conversation that has outgrown its window"
    yield f"CPU for turn {turns:,} of {what}", f"{late} µs", f"turn {turns // 10}: {early} µs", f"{late / early:.2f}"
    requests = (provider.turns + provider.summaries) / provider.turns
    yield f"requests for a turn of {what}", f"{requests:.3f}", "the least: 1", f"{requests:.3f}"
    cached, most = provider.repeated / provider.sent, provider.old / provider.sent
    yield (
        "of its turns' bytes, a repeated prefix",
        f"{cached:.1%}",
        f"all but the new: {most:.1%}",
        f"{cached / most:.2f}",
    )


class Provider:
    """Answers each question, and writes the longest summary that is asked for. It counts from the first summary on."""

    def __init__(self) -> None:
        self.turns = self.summaries = 0
        self.sent = self.old = self.repeated = 0  # bytes of messages. The repeated ones are all of the request before
        self.last = self.twins_last = b""

    async def __call__(self, exchange: Any) -> None:
        body, exchange.body = exchange.body, b""
        if b'"system":"Summarise' in body:
            self.summaries += 1
            exchange.say("So far. " * (int(re.findall(rb"at most (\d+) characters", body)[0]) // 8))
            return
        messages, asked = body[body.index(b'"messages":[') : body.rindex(b"]")], body.rindex(b"question ")
        if exchange.path == "/twin":
            self.twins_last = messages
        else:
            if self.summaries:
                self.turns += 1
                self.sent += len(messages)
                self.old += messages.rindex(b'{"role":"assistant"')
                self.repeated += len(self.last) * messages.startswith(self.last)
            self.last = messages
        exchange.say("answer" + body[asked + len("question") : body.index(b'"', asked)].decode())


PARTS = [tool_steps, conversations]
