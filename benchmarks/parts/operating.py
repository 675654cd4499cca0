"""Turns, signals, schedules, webhooks and an operator's commands, each beside the least that plain Python needs."""

import hmac
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.bench import HERE, Bench, Row, compared
from benchmarks.served import started

_SECRET = "a long shared secret"
_PATIENCE_SECONDS = 60


class _Office:
    """Runs `programs/office.kav` and its twin, as whole processes."""

    def __init__(self, bench: Bench) -> None:
        self.bench, self.program = bench, bench.copy("office")
        self.kavach = [bench.python.with_name("kavach")]
        self.twin = [bench.python, HERE / "operating_twin.py"]
        self.fill_cache()

    def fill_cache(self) -> None:
        if not self.bench.is_tiny:
            self.seconds([*self.kavach, "check", self.program])

    def clear(self) -> None:
        for left in ("office", "copy", "restored", "agents"):
            shutil.rmtree(self.bench.folder / left, ignore_errors=True)

    def seconds(self, words: list[str | Path], prints: str = "", times: int = 1) -> float:
        """The command must succeed, and print that text so many times."""
        began = time.perf_counter()
        done = subprocess.run(words, cwd=self.bench.folder, env=self.bench.environment, capture_output=True, text=True)
        seconds = time.perf_counter() - began
        if done.returncode or (prints and done.stdout.count(prints) != times):
            sys.exit(f"wrong result from {words}:\n{done.stdout[-500:]}{done.stderr[-500:]}")
        return seconds

    def row(self, what: str, ours: list[str | Path], prints: str, times: int, twin: list[str]) -> Row:
        seconds = self.seconds([*self.kavach, *ours], prints, times)
        return compared(what, seconds, self.seconds([*self.twin, *twin]), "plain Python")

    def deliveries(self, words: list[str | Path], count: int) -> float:
        """The seconds from the first delivery until the last has been handled."""
        log = self.bench.folder / "served.log"
        with started(words, log, self.bench.environment) as server:
            began = time.perf_counter()
            with closing(HTTPConnection("127.0.0.1", server.port, timeout=_PATIENCE_SECONDS)) as connection:
                for number in range(count):
                    body = json.dumps({"number": f"A-{number}", "amount": number}).encode()
                    signed = {"X-Hub-Signature-256": "sha256=" + hmac.new(_SECRET.encode(), body, "sha256").hexdigest()}
                    connection.request("POST", "/hooks/Office/invoice", body, signed)
                    connection.getresponse().read()
            while (handled := log.read_text().count("took A-")) != count:
                if time.perf_counter() - began > _PATIENCE_SECONDS:
                    sys.exit(f"{handled} of {count} deliveries were handled")
                time.sleep(0.002)
            return time.perf_counter() - began


def _sizes(bench: Bench, large: int) -> list[int]:
    return [3] if bench.is_tiny else [large // 10, large]


def senders(bench: Bench) -> Iterator[Row]:
    office = _Office(bench)
    for size in _sizes(bench, 1_000):
        for what, name, events in (("events in turn, in 3 lines", "turns", 1), ("waits for a signal", "signals", 2)):
            office.clear()
            words: list[str | Path] = ["run", office.program, "--", name, str(size)]
            yield office.row(f"{size:,} {what}", words, f"{size}\n", 1, ["events", str(size * events)])
        (test := bench.copy("schedule")).write_text(test.read_text().replace("TIMES = 1", f"TIMES = {size}"))
        what = f"{size:,} times of a schedule, in a test"
        yield office.row(what, ["test", test], "1 passed", 1, ["events", str(size), ":memory:"])
        ours = office.deliveries([*office.kavach, "serve", office.program, "--port", "0"], size)
        theirs = office.deliveries([*office.twin, "webhooks", _SECRET], size)
        yield compared(f"{size:,} signed webhooks, one after another", ours, theirs, "Starlette and SQLite")


def operator_commands(bench: Bench) -> Iterator[Row]:
    office, person = _Office(bench), "paid-1@example.com"
    for size in _sizes(bench, 2_500):
        office.clear()
        office.seconds([*office.kavach, "run", office.program, "--", "fill", str(size)], f"{size}\n")
        office.program.write_text(office.program.read_text() + "// An edit, so that `events check` replays.\n")
        office.fill_cache()
        for words, prints, times, twin in (
            ("events", "waits     for finance", size, "listing events"),
            ("approvals", "waits for finance", size, "listing requests"),
            ("events check", "would go on under this version", size, "journals"),
            ("audit", "Bank.pay(", size, "audit"),
            ("store backup saved.zip", "Office", 1, "backup"),
            (f"erase customer={person}", "erased 1 event", 1, f"erase {person}"),
            ("store restore saved.zip", "restored", 1, "restore"),
        ):
            what = f"`kavach {words}`, with {size:,} ended events and as many that wait"
            yield office.row(what, [*words.split(), office.program], prints, times, twin.split())


PARTS = [senders, operator_commands]
