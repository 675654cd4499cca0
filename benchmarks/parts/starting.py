"""How long a process takes to start."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from benchmarks import served
from benchmarks.bench import HERE, Bench, Command, Row, compared

_HOST = """
import kavach
with kavach.load("orders.kav") as orders:
    print(orders.total([orders.Item(price=2, count=3)]))
"""
_HOST_TWIN = """
from decimal import Decimal
from pydantic import BaseModel
class Item(BaseModel, frozen=True):
    price: Decimal
    count: int = 1
print(sum(item.price * item.count for item in [Item(price=2, count=3)]))
"""


def start_up(bench: Bench) -> Iterator[Row]:
    def hello(number: int) -> Command:
        file = bench.folder / f"hello{number}.kav"
        file.write_text(f'fn main() {{\n    print("Hello, world {number}")\n}}\n')
        return Command(bench.kavach(file), f"Hello, world {number}")

    bare = Command([bench.python, "-c", "pass"], "")
    cold = bench.once(hello(0))
    samples = []
    for number in range(1, 1 + 3 * bench.rounds):
        new = hello(number)
        samples.append([bench.once(command) for command in (bare, new, new)])
    python, first, repeat = (median(column) for column in zip(*samples, strict=True))
    yield compared("hello world, once after installing", cold, python, "`python -c pass`")
    yield compared("hello world, first run of a new file", first, python, "`python -c pass`")
    yield compared("hello world, repeat run", repeat, python, "`python -c pass`")


def commands(bench: Bench) -> Iterator[Row]:
    """On the project that `kavach new` makes."""
    kavach, project = bench.python.with_name("kavach"), bench.folder / "shop"
    subprocess.run([kavach, "new", project], env=bench.environment, check=True, capture_output=True)
    main = project / "src" / "main.kav"

    def seconds(words: str, says: str, edits: bool = False) -> float:
        if edits:
            main.write_text(main.read_text() + "// edited\n")
        began = time.perf_counter()
        done = subprocess.run([kavach, *words.split()], cwd=project, env=bench.environment, capture_output=True)
        if done.returncode or (done.stdout + done.stderr).decode().strip() != says:
            sys.exit(f"wrong result from `kavach {words}`: {done}")
        return time.perf_counter() - began

    runs = {
        "`kavach check` after an edit": partial(seconds, "check", "", edits=True),
        "`kavach check` again": partial(seconds, "check", ""),
        "`kavach test`": partial(seconds, "test", "1 passed, 0 failed"),
        "`kavach approvals`": partial(seconds, "approvals", "No request is waiting."),
    }
    python, *ours = _medians(bench, partial(bench.once, Command([bench.python, "-c", "pass"], "")), *runs.values())
    for what, taken in zip(runs, ours, strict=True):
        yield compared(f"{what}, in a new project", taken, python, "`python -c pass`")


def loading(bench: Bench) -> Iterator[Row]:
    bench.copy("orders")
    ours, twin = bench.times(*[Command([bench.python, "-c", script], "6") for script in (_HOST, _HOST_TWIN)])
    yield compared("Python loads a program and makes one call", ours, twin, "a pydantic model and a function")


def first_answer(bench: Bench) -> Iterator[Row]:
    def seconds(status: int, *words: str | Path) -> float:
        began = time.perf_counter()
        with (
            served.started(words, bench.folder / "first_answer.log", bench.environment) as server,
            closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection,
        ):
            connection.request("GET", "/healthz")
            if (given := connection.getresponse().status) != status:
                sys.exit(f"/healthz gave {given}, from {words}")
            return time.perf_counter() - began

    serve = partial(seconds, 200, bench.python.with_name("kavach"), "serve", bench.copy("served"), "--port", "0")
    ours, bare = _medians(bench, serve, partial(seconds, 404, bench.python, HERE / "bare_route.py"))
    yield compared("`kavach serve` until `/healthz` answers", ours, bare, "a bare Starlette route")


def _medians(bench: Bench, *runs: Callable[[], float]) -> list[float]:
    """They take turns. At full size, a first round fills the caches."""
    samples = [[run() for run in runs] for _ in range(bench.size(1, tiny=0) + bench.rounds)]
    return [median(column) for column in zip(*samples[-bench.rounds :], strict=True)]


PARTS = [start_up, commands, loading, first_answer]
