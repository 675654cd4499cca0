"""`kavach serve` under load."""

import shutil
import sys
from collections.abc import Iterator

from benchmarks import served
from benchmarks import waiting as long_queue
from benchmarks.bench import Bench, Row


def requests(bench: Bench) -> Iterator[Row]:
    what = "a served durable handler with one gated call"
    if (wrk := shutil.which("wrk")) is None:
        yield what, "skipped: `wrk` is not installed", "", ""
        return
    rounds, seconds = min(bench.rounds, 3), bench.size(5, tiny=1)
    ours, bare = served.rates(wrk, bench.python, bench.copy("served"), bench.environment, rounds, seconds)
    yield what, f"{ours:,.0f} a second", f"a bare Starlette route: {bare:,.0f} a second", f"{ours / bare:.2f}"


def waiting(bench: Bench) -> Iterator[Row]:
    if sys.platform != "linux":
        yield "events that wait for approval", "skipped: it needs Linux", "", ""
        return
    full, empty = [long_queue.Site(bench.python, bench.folder / name, bench.environment) for name in ("full", "empty")]
    yield from long_queue.rows(full, empty, bench.size(100_000, tiny=50), bench.rounds, bench.size(5, tiny=1))


PARTS = [requests, waiting]
