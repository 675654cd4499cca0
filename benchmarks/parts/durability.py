"""An agent's steps, rules and state."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from itertools import count
from statistics import median

from benchmarks.bench import HERE, Bench, Command, Row


def steps(bench: Bench) -> Iterator[Row]:
    """Each side's time for no steps is taken off. A step is on disk before it runs, as a commit is before the next."""
    size, program = bench.size(10_000, tiny=200), bench.copy("steps")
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


def sends(bench: Bench) -> Iterator[Row]:
    """Each side's time for none is taken off. Each run begins with no store, so that no key is known."""
    size, program = bench.size(2000, tiny=20), bench.copy("sends")
    kinds = {
        "steps": "a durable step with a limit and an audit log",
        "plain": "a whole event of one such step",
        "keyed": "the same with a key",
    }

    def seconds(kind: str, n: int) -> float:
        shutil.rmtree(bench.folder / "sends", ignore_errors=True)
        if kind == "commits":
            return bench.once(Command([bench.python, HERE / "commits.py", str(n)], n))
        taken = bench.once(Command(bench.kavach(program, kind, n), n))
        log = bench.folder / "sends" / "audit.log"
        if n and len(log.read_text().splitlines()) != n:
            sys.exit(f"wrong result: the audit log does not have {n} entries")
        return taken

    seconds("plain", 0)  # fills the caches
    runs = [("commits", 0), ("commits", size), ("plain", 0), *[(kind, size) for kind in kinds]]
    samples = [[seconds(*run) for run in runs] for _ in range(bench.rounds)]
    raw_idle, raw, idle, *times = map(median, zip(*samples, strict=True))
    floor = (raw - raw_idle) / size * 1e6
    for what, micros in zip(kinds.values(), [(each - idle) / size * 1e6 for each in times], strict=True):
        ratio = f"{micros / floor:.1f}" if min(micros, floor) > 0 else "too short to tell"
        yield what, f"{micros:.0f} µs", f"a SQLite commit: {floor:.0f} µs", ratio


def histories(bench: Bench) -> Iterator[Row]:
    """Each side's time for no steps is taken off, and with it the 100 calls that fill the history."""
    size, program = bench.size(10_000, tiny=200) // 4, bench.copy("histories")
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

    program, folder, size = bench.copy("states"), bench.folder / "agents" / "Tally", bench.size(10_000, tiny=200) // 5
    rows = bench.python, HERE / "states.py", folder / "store.db"
    for keys in (bench.size(1_000_000, tiny=2000) // 1000, bench.size(1_000_000, tiny=2000)):
        shutil.rmtree(folder, ignore_errors=True)
        output(*bench.kavach(program, 0, 0, 0, keys))
        output(*rows, keys)
        firsts = count(0, size)
        for name, events in (("all in one event", 1), ("one in each event", size)):
            runs = [(next(firsts), events, size // events, keys) for _ in range(bench.rounds)]
            times = [output(*bench.kavach(program, *args)) for args in runs]
            step, update = [median(ms) / size * 1000 for ms in zip(*times, strict=True)]
            ratio = f"{update / step:.2f}" if step else "too short to tell"
            yield f"a state update, {keys:,} keys, {name}", f"{update:.0f} µs", f"a durable step: {step:.0f} µs", ratio
        if (total := output(*rows, "sum")) != [next(firsts)]:
            sys.exit(f"wrong result: the state adds up to {total[0]}")


def limits(bench: Bench) -> Iterator[Row]:
    def nanoseconds(calls: int) -> int:
        words = [bench.python, HERE / "windows.py", str(calls), str(bench.size(10_000, tiny=200))]
        taken, total = map(int, subprocess.check_output(words, cwd=bench.folder, env=bench.environment).split())
        return taken if total == calls else sys.exit(f"wrong result: a total of {total} after {calls} calls")

    size = bench.size(1_000_000, tiny=2000)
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

    size = bench.size(100_000, tiny=1000)
    kilobytes(0)  # fills the caches
    for name, many, few in zip(("peak memory", "the store"), kilobytes(size), kilobytes(size // 10), strict=True):
        yield f"{name}, {size:,} ended events", f"{many:,} KB", f"{size // 10:,}: {few:,} KB", f"{many / few:.2f}"


PARTS = [steps, sends, histories, states, limits, events]
