"""`kavach serve` under load."""

import shutil
import sys
from collections.abc import Iterator

from benchmarks import served
from benchmarks import waiting as long_queue
from benchmarks.bench import Bench, Row, compared
from benchmarks.streams import Crowd, Model, cpu_for


def requests(bench: Bench) -> Iterator[Row]:
    what = "a served durable handler with one gated call"
    if (wrk := shutil.which("wrk")) is None:
        yield what, "skipped: `wrk` is not installed", "", ""
        return
    rounds, seconds = min(bench.rounds, 3), bench.size(5, tiny=1)
    ours, bare = served.rates(wrk, bench.python, bench.copy("served"), bench.environment, rounds, seconds)
    yield what, f"{ours:,.0f} a second", f"a bare Starlette route: {bare:,.0f} a second", f"{ours / bare:.2f}"


def streams(bench: Bench) -> Iterator[Row]:
    if sys.platform != "linux":
        yield "event streams", "skipped: it needs Linux", "", ""
        return
    many, long, short = bench.size(500, tiny=5), bench.size(2000, tiny=10), bench.size(100, tiny=3)
    crowds = {
        f"{long:,} pieces to 2 clients": Crowd(1, 2, long, 0.001),
        f"{long:,} pieces to {many} clients": Crowd(1, many, long, 0.001),
        f"{short} pieces each, of {many} events with a client each": Crowd(many, 1, short, 0.02),
        f"{long:,} pieces to {many} clients that come late": Crowd(1, many, long, 0, is_late=True),
        f"{10 * long:,} pieces to {many} clients that come late": Crowd(1, many, 10 * long, 0, is_late=True),
    }
    model = Model()
    with model.server as fake:
        environment = bench.environment | {"KAVACH_AI_URL": fake.url, "ANTHROPIC_API_KEY": "sk-" + "k3y" * 30}
        with served.side_by_side(bench.python, bench.copy("talking"), "bare_streams.py", environment) as servers:
            for server in servers:
                cpu_for(server, model, Crowd(1, 1, 1, 0))
            for what, crowd in crowds.items():
                turns = [[cpu_for(server, model, crowd) for server in servers] for _ in range(min(bench.rounds, 2))]
                ours, bare = map(min, zip(*turns, strict=True))
                yield compared(f"a server's CPU for {what}", ours, bare, "a bare Starlette fan-out")


def waiting(bench: Bench) -> Iterator[Row]:
    if sys.platform != "linux":
        yield "events that wait for approval", "skipped: it needs Linux", "", ""
        return
    full, empty = [long_queue.Site(bench.python, bench.folder / name, bench.environment) for name in ("full", "empty")]
    yield from long_queue.rows(full, empty, bench.size(100_000, tiny=50), bench.rounds, bench.size(5, tiny=1))


PARTS = [requests, streams, waiting]
