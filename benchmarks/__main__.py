"""Measures Kavach as it is installed for users: `python -m benchmarks`, from the root of the repository.

Every figure but those of `limits`, `states`, `tool_steps` and `editing` is of whole processes.
The output of each is checked.
"""

import argparse
import json
import os
import platform
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, NamedTuple

from benchmarks import edits, served, table_files, twins
from benchmarks import waiting as long_queue
from tests.ai.fake_server import FakeServer

HERE = Path(__file__).parent


class Sizes(NamedTuple):
    rounds: int
    twins: dict[str, int]
    pushes: int
    asks: int
    steps: int
    calls_in_window: int
    events: int
    tool_steps: int
    load_seconds: int
    waiting: int
    edited_lines: int
    checked_lines: int
    table_rows: int
    project_files: int


FULL = Sizes(
    7,
    {"loops": 2_000_000, "calls": 30, "records": 400_000, "text": 800_000, "maps": 1_500_000},
    200_000,
    1000,
    10_000,
    1_000_000,
    100_000,
    300,
    5,
    100_000,
    1000,
    10_000,
    100_000,
    100_000,
)
TINY = Sizes(
    1,
    {"loops": 1000, "calls": 10, "records": 1000, "text": 1000, "maps": 1000},
    2000,
    20,
    200,
    2000,
    1000,
    30,
    1,
    50,
    50,
    500,
    100,
    100,
)

Row = tuple[str, str, str, str]


class Command(NamedTuple):
    words: Sequence[str | Path]
    prints: object


class Bench:
    """Runs commands in an empty folder, with a cache of their own and none of the caller's variables."""

    def __init__(self, python: Path, folder: Path, sizes: Sizes) -> None:
        self.python = python
        self.folder = folder
        self.sizes = sizes
        self.environment = {"PATH": os.defpath, "HOME": str(folder), "XDG_CACHE_HOME": str(folder / "cache")}

    def kavach(self, program: Path, *args: object) -> list[str | Path]:
        return [self.python.with_name("kavach"), "run", program, *(["--", *map(str, args)] if args else [])]

    def program(self, name: str, size: int) -> list[str | Path]:
        return self.kavach(HERE / "programs" / f"{name}.kav", size)

    def copy(self, name: str) -> Path:
        """For a program with an agent, which keeps its store beside the source."""
        return Path(shutil.copy(HERE / "programs" / f"{name}.kav", self.folder))

    def once(self, command: Command) -> float:
        started = time.perf_counter()
        done = subprocess.run(command.words, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        seconds = time.perf_counter() - started
        if (done.returncode, done.stdout.strip(), done.stderr) != (0, str(command.prints), ""):
            words = " ".join(map(str, command.words))
            sys.exit(f"wrong result, with exit code {done.returncode}, from: {words}\n{done.stdout[:500]}{done.stderr}")
        return seconds

    def times(self, *commands: Command) -> list[float]:
        """The median for each, after a run that fills the caches. They take turns, so a busy moment hits all alike."""
        samples = [[self.once(command) for command in commands] for _ in range(1 + self.sizes.rounds)]
        return [median(column) for column in zip(*samples[1:], strict=True)]


def install(folder: Path, extras: str = "serve,lsp") -> Path:
    """Builds a wheel, installs it with its bytecode compiled, and gives that environment's Python."""
    uv = shutil.which("uv") or sys.exit("building the wheel needs `uv`; or pass --installed")
    python = folder / "venv" / "bin" / "python"
    subprocess.run([uv, "build", "-q", "--out-dir", folder / "dist", HERE.parent], check=True)
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, folder / "venv"], check=True)
    (wheel,) = (folder / "dist").glob("*.whl")
    subprocess.run(
        [uv, "pip", "install", "-q", "--compile-bytecode", "--python", python, f"{wheel}[{extras}]"], check=True
    )
    return python


def compared(what: str, seconds: float, baseline: float, against: str) -> Row:
    ratio = f"{seconds / baseline:.1f}" if min(seconds, baseline) > 0 else "too short to tell"
    return what, f"{seconds * 1000:.0f} ms", f"{against}: {baseline * 1000:.0f} ms", ratio


def start_up(bench: Bench) -> Iterator[Row]:
    def hello(number: int) -> Command:
        file = bench.folder / f"hello{number}.kav"
        file.write_text(f'fn main() {{\n    print("Hello, world {number}")\n}}\n')
        return Command(bench.kavach(file), f"Hello, world {number}")

    bare = Command([bench.python, "-c", "pass"], "")
    cold = bench.once(hello(0))
    samples = []
    for number in range(1, 1 + 3 * bench.sizes.rounds):
        new = hello(number)
        samples.append([bench.once(command) for command in (bare, new, new)])
    python, first, repeat = (median(column) for column in zip(*samples, strict=True))
    yield compared("hello world, once after installing", cold, python, "`python -c pass`")
    yield compared("hello world, first run of a new file", first, python, "`python -c pass`")
    yield compared("hello world, repeat run", repeat, python, "`python -c pass`")


def evaluator(bench: Bench) -> Iterator[Row]:
    """Each side's time at size 0 is taken off, which leaves the work without the start-up."""
    ratios = []
    for name, size in bench.sizes.twins.items():
        commands = []
        for n in (size, 0):
            result = getattr(twins, name)(n)
            commands += [
                Command(bench.program(name, n), result),
                Command([bench.python, HERE / "twins.py", name, str(n)], result),
            ]
        kavach, python, kavach_idle, python_idle = bench.times(*commands)
        ratios.append((kavach - kavach_idle, python - python_idle))
        yield compared(f"{name} ({size:,})", *ratios[-1], "CPython")
    if min(map(min, ratios)) > 0:
        yield "geometric mean of those", "", "", f"{geometric_mean([ours / theirs for ours, theirs in ratios]):.1f}"


def pushes(bench: Bench) -> Iterator[Row]:
    """The program fills a new list several times, since the smaller one takes less time than start-up varies by."""
    many, few = bench.sizes.pushes, bench.sizes.pushes // 10
    repeats = 5 * bench.sizes.rounds
    idle, long, short = bench.times(
        *[
            Command(bench.kavach(HERE / "programs" / "pushes.kav", size, repeats), repeats * size)
            for size in (0, many, few)
        ]
    )
    yield compared(f"{many:,} pushes", (long - idle) / repeats, (short - idle) / repeats, f"{few:,} pushes")


async def double(exchange: Any) -> None:
    """Answers each ask from its own prompt, so an answer that reaches the wrong task shows."""
    (number,) = re.findall(rb"#(\d+)#", exchange.body)
    exchange.say(json.dumps({"value": 2 * int(number)}))


def asks(bench: Bench) -> Iterator[Row]:
    size = bench.sizes.asks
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


def tool_steps(bench: Bench) -> Iterator[Row]:
    def microseconds() -> tuple[int, int]:
        words = [bench.python, HERE / "tool_steps.py", HERE / "programs" / "tool_steps.kav", str(last)]
        early, late = map(int, subprocess.check_output(words, cwd=bench.folder, env=bench.environment).split())
        return early, late

    last = bench.sizes.tool_steps
    server: Any = FakeServer
    with server(call_again) as fake:
        bench.environment["KAVACH_AI_URL"] = fake.url
        samples = [microseconds() for _ in range(bench.sizes.rounds)]
    early, late = (median(column) for column in zip(*samples, strict=True))
    yield f"CPU for an assistant's step {last}", f"{late} µs", f"step {last // 10}: {early} µs", f"{late / early:.2f}"


async def call_again(exchange: Any) -> None:
    """Calls the tool with the number of results so far, so a history that lacks one shows."""
    number, exchange.body = exchange.body.count(b'"tool_result"'), b""
    call = {"type": "tool_use", "id": f"toolu_{number}", "name": "read_page", "input": {"number": number}}
    exchange.send(200, {"content": [call], "stop_reason": "tool_use", "usage": {"input_tokens": 9, "output_tokens": 9}})


def steps(bench: Bench) -> Iterator[Row]:
    """Each side's time for no steps is taken off. A step is on disk before it runs, as a commit is before the next."""
    size, program = bench.sizes.steps, bench.copy("steps")
    idle, one, hundred, raw_idle, raw = bench.times(
        *[Command(bench.kavach(program, tasks, n // tasks), n) for tasks, n in ((1, 0), (1, size), (100, size))],
        *[Command([bench.python, HERE / "commits.py", str(n)], n) for n in (0, size)],
    )
    for name, seconds in (("1 task", one - idle), ("100 tasks", hundred - idle)):
        what, floor = f"{size:,} durable steps, {name}", raw - raw_idle
        if min(seconds, floor) > 0:
            against = f"SQLite commits: {size / floor:,.0f} a second"
            yield what, f"{size / seconds:,.0f} a second", against, f"{floor / seconds:.2f}"
        else:
            yield what, "", "", "too short to tell"


def histories(bench: Bench) -> Iterator[Row]:
    """Each side's time for no steps is taken off, and with it the 100 calls that fill the history."""
    size, program = bench.sizes.steps // 4, bench.copy("histories")
    kinds = {"plain": "", "event": "of one event", "by": "with `by`"}
    times = bench.times(*[Command(bench.kavach(program, kind, n), n) for kind in kinds for n in (size, 0)])
    plain, *ruled = [(long - idle) / size * 1e6 for long, idle in zip(times[::2], times[1::2], strict=True)]
    for name, micros in zip(list(kinds.values())[1:], ruled, strict=True):
        ratio = f"{micros / plain:.2f}" if min(micros, plain) > 0 else "too short to tell"
        what = f"a durable step whose rule reads 100 calls, {name}"
        yield what, f"{micros:.0f} µs", f"with no rule: {plain:.0f} µs", ratio


def states(bench: Bench) -> Iterator[Row]:
    """Both sides are timed in one process. An event ends only once its changes are on disk."""

    def output(*words: object) -> list[int]:
        printed = subprocess.check_output(list(map(str, words)), cwd=bench.folder, env=bench.environment)
        return list(map(int, printed.split()))

    program, folder, size = bench.copy("states"), bench.folder / "agents" / "Tally", bench.sizes.steps // 5
    rows = bench.python, HERE / "states.py", folder / "store.db"
    for keys in (bench.sizes.calls_in_window // 1000, bench.sizes.calls_in_window):
        shutil.rmtree(folder, ignore_errors=True)
        output(*bench.kavach(program, 0, 0, 0, keys))
        output(*rows, keys)
        firsts = count(0, size)
        for name, events in (("all in one event", 1), ("one in each event", size)):
            runs = [(next(firsts), events, size // events, keys) for _ in range(bench.sizes.rounds)]
            times = [output(*bench.kavach(program, *args)) for args in runs]
            step, update = [median(ms) / size * 1000 for ms in zip(*times, strict=True)]
            ratio = f"{update / step:.2f}" if step else "too short to tell"
            yield f"a state update, {keys:,} keys, {name}", f"{update:.0f} µs", f"a durable step: {step:.0f} µs", ratio
        if (total := output(*rows, "sum")) != [next(firsts)]:
            sys.exit(f"wrong result: the state adds up to {total[0]}")


def limits(bench: Bench) -> Iterator[Row]:
    def nanoseconds(calls: int) -> int:
        words = [bench.python, HERE / "windows.py", str(calls), str(bench.sizes.steps)]
        taken, total = map(int, subprocess.check_output(words, cwd=bench.folder, env=bench.environment).split())
        return taken if total == calls else sys.exit(f"wrong result: a total of {total} after {calls} calls")

    size = bench.sizes.calls_in_window
    many, few = nanoseconds(size), nanoseconds(10)
    yield f"checking a limit, {size:,} calls in its window", f"{many} ns", f"10 calls: {few} ns", f"{many / few:.2f}"


def events(bench: Bench) -> Iterator[Row]:
    def kilobytes(size: int) -> tuple[int, int]:
        """The most memory that the process held, and the store that it left."""
        store = bench.folder / "clerk"
        shutil.rmtree(store, ignore_errors=True)
        words = [bench.python, "-IS", HERE / "launcher.py", *bench.kavach(bench.copy("events"), size)]
        _, code, _, _, held = subprocess.check_output(words, cwd=bench.folder, env=bench.environment).split()
        if int(code) or (bench.folder / "out").read_text() != f"{size}\n":
            sys.exit(f"wrong result from {size} events")
        peak = int(held) // (1024 if sys.platform == "darwin" else 1)
        return peak, sum(file.stat().st_size for file in store.iterdir()) // 1024

    size = bench.sizes.events
    kilobytes(0)  # fills the caches
    for name, many, few in zip(("peak memory", "the store"), kilobytes(size), kilobytes(size // 10), strict=True):
        yield f"{name}, {size:,} ended events", f"{many:,} KB", f"{size // 10:,}: {few:,} KB", f"{many / few:.2f}"


def requests(bench: Bench) -> Iterator[Row]:
    what = "a served durable handler with one gated call"
    if (wrk := shutil.which("wrk")) is None:
        yield what, "skipped: `wrk` is not installed", "", ""
        return
    rounds, seconds = min(bench.sizes.rounds, 3), bench.sizes.load_seconds
    ours, bare = served.rates(wrk, bench.python, bench.copy("served"), bench.environment, rounds, seconds)
    yield what, f"{ours:,.0f} a second", f"a bare Starlette route: {bare:,.0f} a second", f"{ours / bare:.2f}"


def waiting(bench: Bench) -> Iterator[Row]:
    if sys.platform != "linux":
        yield "events that wait for approval", "skipped: it needs Linux", "", ""
        return
    full, empty = [long_queue.Site(bench.python, bench.folder / name, bench.environment) for name in ("full", "empty")]
    yield from long_queue.rows(full, empty, bench.sizes.waiting, bench.sizes.rounds, bench.sizes.load_seconds)


def editing(bench: Bench) -> Iterator[Row]:
    """Each `kavach check` gets a text that it has not seen, as each edit is."""
    lines, kavach, file = bench.sizes.edited_lines, bench.python.with_name("kavach"), bench.folder / "edited.kav"
    checks = []
    for number in range(1 + bench.sizes.rounds):
        file.write_text(edits.program(lines, str(number)))
        checks.append(bench.once(Command([kavach, "check", file], "")))
    seconds = median(edits.seconds(kavach, file, lines, bench.environment, 3 * bench.sizes.rounds))
    yield compared(f"from an edit to its diagnostics, {lines:,} lines", seconds, median(checks[1:]), "`kavach check`")


def checking(bench: Bench) -> Iterator[Row]:
    """Each check gets a text that it has not seen. The second row takes off the time for a file of one line."""

    def seconds(lines: int, number: int) -> float:
        file = bench.folder / "checked.kav"
        file.write_text(edits.program(lines, str(number)))
        return bench.once(Command([bench.python.with_name("kavach"), "check", file], ""))

    many, few = bench.sizes.checked_lines, bench.sizes.checked_lines // 10
    samples = [[seconds(lines, number) for lines in (0, many, few)] for number in range(1 + bench.sizes.rounds)]
    idle, long, short = (median(column) for column in zip(*samples[1:], strict=True))
    yield compared(f"`kavach check`, {many:,} lines", long, short, f"{few:,} lines")
    yield compared("the same without start-up", long - idle, short - idle, f"{few:,} lines")


def tables(bench: Bench) -> Iterator[Row]:
    for size in (10, bench.sizes.table_rows):
        files, prints = table_files.write(bench.folder, size)
        for format, file in files.items():
            ours, theirs = bench.times(
                Command(bench.kavach(HERE / "programs" / "tables.kav", file), prints),
                Command([bench.python, HERE / "table_twin.py", file], prints),
            )
            against = f"{'`csv`' if format == 'CSV' else 'calamine'} and pydantic"
            yield compared(f"`csv.read`, {size:,} rows of {format}", ours, theirs, against)


def queries(bench: Bench) -> Iterator[Row]:
    """Timed inside each process, from an open connection until the rows are records, and in an agent on the disk."""
    size, program = bench.sizes.table_rows, bench.copy("queries")
    orders = [
        (n, f"Vendor {n % 977}", f"2026-{n % 12 + 1:02}-{n % 28 + 1:02}", n * 37 / 100, n % 2) for n in range(size)
    ]
    with closing(sqlite3.connect(bench.folder / "orders.db")) as database, database:
        database.execute("create table orders (id integer primary key, vendor text, day text, amount numeric, paid)")
        database.executemany("insert into orders values (?, ?, ?, ?, ?)", orders)

    def seconds(words: Sequence[str | Path], rows: int) -> float:
        found, cents, ms = subprocess.check_output(words, cwd=bench.folder, env=bench.environment).split()
        if (int(found), int(cents)) != (rows, 37 * sum(range(rows))):
            sys.exit(f"wrong result from: {' '.join(map(str, words))}")
        return float(ms) / 1000

    few = min(size, 250)  # in an agent, each waits for the disk
    for singly, what in ((0, f"{size:,} rows"), (few, f"{few:,} queries of one row")):
        commands = [bench.kavach(program, where, singly) for where in ("plain", "agent")]
        commands.append([bench.python, HERE / "query_twin.py", str(singly)])
        samples = [[seconds(words, singly or size) for words in commands] for _ in range(bench.sizes.rounds)]
        plain, durable, theirs = map(median, zip(*samples, strict=True))
        yield compared(f"`query<T>`, {what}", plain, theirs, "`sqlite3` and pydantic")
        yield compared("the same, in a durable agent", durable, theirs, "`sqlite3` and pydantic")


def sandbox(bench: Bench) -> Iterator[Row]:
    """Starting `true` and waiting for its end, timed inside the process."""
    if not shutil.which("bwrap"):
        yield "a command in the sandbox", "skipped: `bwrap` is not installed", "", ""
        return
    for files in (10, bench.sizes.project_files):
        words = [bench.python, HERE / "confined.py", str(files), str(3 * bench.sizes.rounds)]
        first, later, free = map(float, subprocess.check_output(words, cwd=bench.folder, env=bench.environment).split())
        yield compared(f"`true` in the sandbox, {files:,} files, first call", first, free, "unconfined")
        yield compared("the same, later calls", later, free, "unconfined")


def main() -> None:
    parts = {part.__name__: part for part in (start_up, evaluator, pushes, asks, tool_steps, steps, histories)}
    parts |= {part.__name__: part for part in (limits, events, requests, waiting, editing, checking, tables, sandbox)}
    parts |= {part.__name__: part for part in (states, queries)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="check the results at sizes too small to time")
    parser.add_argument("--installed", action="store_true", help="use this Python's Kavach instead of a new wheel")
    parser.add_argument("--only", choices=parts, action="append", help="run only this part")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        python = Path(sys.executable) if options.installed else install(folder)
        bench = Bench(python, folder, TINY if options.tiny else FULL)
        print(
            f"CPython {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores\n"
        )
        print("| What | Result | Against | Ratio |\n|---|---|---|---|")
        for part in options.only or parts:
            for row in parts[part](bench):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
