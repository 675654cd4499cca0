"""The standard library on long texts, tables and vectors, beside `re`, `csv` with pydantic, and numpy."""

import csv
import subprocess
import sys
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from pathlib import Path
from random import Random
from statistics import median

from benchmarks.bench import HERE, Bench, Row

_ROUNDS = 2  # at most, since a round takes seconds
_ENGLISH = "the parcel arrived late and box was open please send a refund for our order with thanks".split()  # noqa: SIM905
_OTHER = "посылка пришла поздно größe café 荷物 が 届き ました late".split()  # noqa: SIM905

Times = dict[str, float]


def _measure(bench: Bench, kind: str, file: Path, turns: int, *more: int) -> tuple[Times, Times]:
    """The CPU time of each job, for Kavach and for Python. Both must give the same result."""
    arguments = [kind, str(file), *map(str, (1 if bench.is_tiny else turns, *more))]
    ours = bench.kavach(HERE / "programs" / "bulk.kav", *arguments)
    theirs: list[str | Path] = [sys.executable, HERE / "bulk_twin.py", *arguments]  # this Python has numpy
    environment = bench.environment | {"OPENBLAS_NUM_THREADS": "1"}  # its idle threads would count as CPU time
    hashes: dict[str, str] = {}

    def run(words: Sequence[str | Path]) -> Times:
        times = {}
        for line in subprocess.check_output(words, cwd=bench.folder, env=environment, text=True).splitlines():
            name, result, seconds = line.split("|")
            if hashes.setdefault(name, result) != result:
                sys.exit(f"wrong result for {name} from: {' '.join(map(str, words))}")
            times[name] = float(seconds)
        return times

    samples = [(run(ours), run(theirs)) for _ in range(min(bench.rounds, _ROUNDS))]
    first, second = [
        {name: median(times[name] for times in side) for name in side[0]} for side in zip(*samples, strict=True)
    ]
    return first, second


def _row(what: str, ours: float, theirs: float, against: str) -> Row:
    return what, f"{ours * 1000:.2f} ms", f"{against}: {theirs * 1000:.2f} ms", f"{ours / theirs:.1f}"


def _size(file: Path) -> str:
    size = file.stat().st_size
    return f"{size / 10**6:.0f} MB" if size > 500_000 else f"{size / 1000:.0f} kB"


def regexes(bench: Bench) -> Iterator[Row]:
    inputs = [(_ENGLISH, "ASCII", 20, 50), (_ENGLISH, "ASCII", 115_000, 1), (_OTHER, "several scripts", 88_000, 1)]
    for words, script, lines, turns in inputs[2:] if bench.is_tiny else inputs:
        random, file = Random(1), bench.folder / "log.txt"
        with file.open("w", encoding="utf-8") as log:
            for n in range(bench.size(lines, tiny=20)):
                remark = " ".join(random.choices(words, k=8))
                log.write(f"order {n}, user{random.randrange(9999)}@example.com paid {random.randrange(9999)}; ")
                log.write(f"{remark}\n")
        ours, theirs = _measure(bench, "patterns", file, turns)
        for job in ours:
            yield _row(f"{job}, {_size(file)} of {script}", ours[job], theirs[job], "`re`")


def _orders(count: int, random: Random) -> Iterator[Sequence[object]]:
    """Vendors and days recur, and no cell has quotes."""
    yield "id", "vendor", "day", "amount", "paid"
    for n in range(count):
        day = date(2024, 1, 1) + timedelta(days=random.randrange(1000))
        yield n + 1, f"Vendor {random.randrange(5000)}", day, f"{random.randrange(10**6) / 100:.2f}", n % 3 == 0


def _tickets(count: int, random: Random) -> Iterator[Sequence[object]]:
    """Hardly a cell recurs, and a third of the rows have quotes."""
    yield "sender", "opened", "subject", "score", "hours"
    for n in range(count):
        opened = datetime(2024, 1, 1) + timedelta(seconds=random.randrange(10**8))
        subject = ("Hello, " if n % 3 == 0 else "") + " ".join(random.choices(_ENGLISH, k=6))
        yield f"user{n}@example.com", f"{opened.isoformat()}Z", subject, random.randrange(1, 10**6) / 10**4, n % 9 or ""


def csv_text(bench: Bench) -> Iterator[Row]:
    inputs = [("orders", _orders, 25, 50), ("orders", _orders, 235_000, 1), ("tickets", _tickets, 115_000, 1)]
    for kind, rows, count, turns in inputs[1:] if bench.is_tiny else inputs:
        file = bench.folder / f"{kind}.csv"
        with file.open("w", newline="", encoding="utf-8") as table:
            csv.writer(table).writerows(rows(bench.size(count, tiny=20), Random(1)))
        ours, theirs = _measure(bench, kind, file, turns)
        for job in ours:
            yield _row(f"{job}, {_size(file)} of {kind}", ours[job], theirs[job], "`csv` and pydantic")


def similarity(bench: Bench) -> Iterator[Row]:
    inputs = [(10, 384, 50), (10_000, 384, 1), (10_000, 1536, 1)]
    for count, size, turns in inputs[:1] if bench.is_tiny else inputs:
        random, file = Random(1), bench.folder / "numbers.txt"
        file.write_text("".join(f"{random.gauss(0, size**-0.5):.9f}\n" for _ in range(2 * size)))
        ours, theirs = _measure(bench, "vectors", file, turns, count)
        ((job, seconds),) = ours.items()
        yield _row(f"{job}, {count:,} vectors of {size:,}", seconds, theirs[job], "numpy, given the same lists")
        yield _row("the same", seconds, theirs["from a matrix"], "numpy, given a matrix")


PARTS = [regexes, csv_text, similarity]
