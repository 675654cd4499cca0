"""The standard library beside Python's usual tools."""

import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks import table_files
from benchmarks.bench import HERE, Bench, Command, Row, compared


def tables(bench: Bench) -> Iterator[Row]:
    for size in (10, bench.size(100_000, tiny=100)):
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
    size, program = bench.size(100_000, tiny=100), bench.copy("queries")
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
        samples = [[seconds(words, singly or size) for words in commands] for _ in range(bench.rounds)]
        plain, durable, theirs = map(median, zip(*samples, strict=True))
        yield compared(f"`query<T>`, {what}", plain, theirs, "`sqlite3` and pydantic")
        yield compared("the same, in a durable agent", durable, theirs, "`sqlite3` and pydantic")


def sandbox(bench: Bench) -> Iterator[Row]:
    """Starting `true` and waiting for its end, timed inside the process."""
    if not shutil.which("bwrap"):
        yield "a command in the sandbox", "skipped: `bwrap` is not installed", "", ""
        return
    for files in (10, bench.size(100_000, tiny=100)):
        words = [bench.python, HERE / "confined.py", str(files), str(3 * bench.rounds)]
        first, later, bare = map(float, subprocess.check_output(words, cwd=bench.folder, env=bench.environment).split())
        yield compared(f"`true` in the sandbox, {files:,} files, first call", first, bare, "`bwrap` alone")
        yield compared("the same, later calls", later, bare, "`bwrap` alone")


PARTS = [tables, queries, sandbox]
