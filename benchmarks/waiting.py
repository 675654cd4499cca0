"""Fills a server with events that wait for approval, and measures what they cost it and its operator. Needs Linux."""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

Row = tuple[str, str, str, str]

MOST_MEGABYTES, MOST_START_RATIO, MOST_APPROVAL_SECONDS = 150, 2, 0.3
_PROGRAM = Path(__file__).with_name("programs") / "waiting.kav"
_SENDERS = 20
_PATIENCE_SECONDS = 60
_PARKED_SECONDS = 3.5  # by when an event that waits has left memory


class Site:
    """A folder with the program, its store and its tokens."""

    def __init__(self, python: Path, folder: Path, environment: dict[str, str]) -> None:
        folder.mkdir(exist_ok=True)
        self.python, self.folder, self.environment = python, folder, environment
        self.program = folder / _PROGRAM.name
        self.program.write_text(_PROGRAM.read_text())
        self.sender = self.run("token", "new", "shop", "--send").text.strip()
        self.approver = self.run("token", "new", "ada", "--role", "finance", "--watch").text.strip()

    def run(self, *words: str) -> "Finished":
        """Runs a command of `kavach` on the program."""
        launcher = [self.python, "-IS", Path(__file__).with_name("launcher.py")]
        command = [*launcher, self.python.with_name("kavach"), *words, self.program]
        _, code, seconds, _, held = subprocess.check_output(command, cwd=self.folder, env=self.environment).split()
        if int(code):
            sys.exit(f"`kavach {' '.join(words)}` ended with {int(code)}:\n{(self.folder / 'err').read_text()}")
        return Finished((self.folder / "out").read_text(), float(seconds), int(held) * 1024 // 1_000_000)

    @contextmanager
    def serving(self) -> Iterator["Server"]:
        """The server is stopped as a service manager stops it, and must end with 0."""
        log, began = self.folder / "served.log", time.perf_counter()
        words: list[str | Path] = [self.python.with_name("kavach"), "serve", self.program, "--port", "0"]
        with log.open("w") as out, subprocess.Popen(words, env=self.environment, stdout=out, stderr=out) as child:
            try:
                while not (address := re.search(r"http://127.0.0.1:(\d+)\D", log.read_text())):
                    if child.poll() is not None or time.perf_counter() - began > _PATIENCE_SECONDS:
                        sys.exit(f"the server did not start:\n{log.read_text()}")
                    time.sleep(0.005)
                server = Server(child.pid, int(address[1]), 0)
                server.ask("/healthz", "")
                yield server._replace(start_seconds=time.perf_counter() - began)
                child.terminate()
                if child.wait(_PATIENCE_SECONDS):
                    sys.exit(f"the server ended with {child.returncode}:\n{log.read_text()[-2000:]}")
            finally:
                child.kill()


class Finished(NamedTuple):
    """A command that has succeeded."""

    text: str
    seconds: float
    megabytes: int


class Server(NamedTuple):
    """A running `kavach serve`."""

    pid: int
    port: int
    start_seconds: float  # until its first answer to `/healthz`

    def connect(self) -> HTTPConnection:
        return HTTPConnection("127.0.0.1", self.port, timeout=_PATIENCE_SECONDS)

    def ask(self, path: str, token: str, body: object = None) -> str:
        with closing(self.connect()) as connection:
            method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
            connection.request(method, path, text, {"Authorization": f"Bearer {token}"})
            reply = connection.getresponse()
            said = reply.read().decode()
        return said if reply.status == 200 else sys.exit(f"{path} gave {reply.status}: {said}")

    def peak_megabytes(self) -> int:
        return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]) * 1024 // 1_000_000

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def fill(site: Site, server: Server, events: int) -> None:
    """Every other send has an `Idempotency-Key`."""

    def send(first: int) -> None:
        with closing(server.connect()) as connection:
            for number in range(first, events, _SENDERS):
                key = {"Idempotency-Key": f"key-{number}"} if number % 2 else {}
                body = json.dumps({"invoice": f"INV-{number}", "amount": 500 + number}).encode()
                connection.request(
                    "POST", "/agents/Payables/pay", body, {"Authorization": f"Bearer {site.sender}"} | key
                )
                if b'"waiting"' not in (reply := connection.getresponse().read()):
                    sys.exit(f"wrong result for an event that should wait: {reply!r}")

    with ThreadPoolExecutor(_SENDERS) as pool:
        list(pool.map(send, range(_SENDERS)))


def _expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"wrong {what}: {found}, where it should be {wanted}")


def _count(site: Site, server: Server, events: int) -> float:
    """Checks that so many wait, and gives the seconds that `/metrics` took to say so."""
    began, text = time.perf_counter(), server.ask("/metrics", site.approver)
    seconds = time.perf_counter() - began
    found = re.findall(r"(?m)^kavach_(?:events_running|approvals_waiting) (\S+)", text)
    _expect("counts of events and requests", list(map(float, found)), [events, events])
    return seconds


def _approve(site: Site, server: Server, number: int, is_over_http: bool) -> float:
    """The seconds from the answer until the call. The audit log has a time just before the answer's commit."""
    event, request = f"Payables-{number}", f"Payables-{number}-1"
    if is_over_http:
        server.ask(f"/approvals/{request}", site.approver, {"approved": True})
    else:
        site.run("approve", request, "--as", "ada")
    give_up = time.monotonic() + _PATIENCE_SECONDS

    def entries() -> list[Any]:
        lines = (site.folder / "payables" / "audit.log").read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if entry["request"] == request]

    while not (found := entries()) and time.monotonic() < give_up:  # asking the server might wake it
        time.sleep(0.02)
    _expect(f"number of calls of {event}", len(found), 1)
    return int(found[0]["result"]) / 1000 - datetime.fromisoformat(found[0]["approvals"][0]["at"]).timestamp()


def _busy_share(server: Server, seconds: float) -> str:
    before = server.cpu_seconds()
    time.sleep(seconds)
    return f"{(server.cpu_seconds() - before) / seconds:.1%}"


def _held(what: str, megabytes: int) -> Row:
    return what, f"{megabytes} MB", _target(megabytes, MOST_MEGABYTES, "MB"), ""


def _target(figure: float, most: float, unit: str) -> str:
    return f"under {most} {unit}: {'holds' if figure < most else 'MISSED'}"


def _started(what: str, seconds: float, empty: float) -> Row:
    against = f"none: {empty * 1000:.0f} ms; {_target(seconds / empty, MOST_START_RATIO, 'times')}"
    return what, f"{seconds * 1000:.0f} ms", against, f"{seconds / empty:.2f}"


def _starts(sites: list[Site], rounds: int, is_deploy: bool = False) -> list[float]:
    """The median for each. They take turns, so a busy moment hits all alike. A deploy adds a parameter."""

    def seconds(site: Site, round: int) -> float:
        if is_deploy:
            more = f", added_{round}: Int = 0) -> Int ! Error"
            site.program.write_text(site.program.read_text().replace(") -> Int ! Error", more))
        with site.serving() as server:
            return server.start_seconds

    samples = [[seconds(site, round) for site in sites] for round in range(rounds)]
    return [median(column) for column in zip(*samples, strict=True)]


def _approvals(site: Site, server: Server, numbers: list[int], when: str) -> Iterator[Row]:
    for how, is_over_http in (("over HTTP", True), ("by `kavach approve`", False)):
        samples = [_approve(site, server, number, is_over_http) for number in numbers[is_over_http::2]]
        against = (
            f"the slowest of {len(samples)}: {max(samples):.3f} s; {_target(max(samples), MOST_APPROVAL_SECONDS, 's')}"
        )
        yield f"from an approval {how} until its call starts{when}", f"{median(samples):.3f} s", against, ""


def _commands(full: Site, empty: Site, events: int) -> Iterator[Row]:
    for words, each in (("approvals", "waits for finance"), ("events", "waits     for finance")):
        _expect(f"length of `kavach {words}`", (done := full.run(words)).text.count(each), events)
        yield _ran(f"`kavach {words}`, which lists them all", done, empty.run(words))
    for word in ("pause", "resume"):
        yield _ran(f"`kavach {word}`", full.run(word, "Payables"), empty.run(word, "Payables"))


def _ran(what: str, *both: Finished) -> Row:
    full, empty = [f"{each.seconds * 1000:,.0f} ms, {each.megabytes} MB" for each in both]
    return what, full, f"none: {empty}", f"{both[0].seconds / both[1].seconds:.1f}"


def rows(full: Site, empty: Site, events: int, rounds: int, idle_seconds: float) -> Iterator[Row]:
    """`full` gets the events, and `empty` none."""
    with full.serving() as server:
        began = time.perf_counter()
        fill(full, server, events)
        rate = events / (time.perf_counter() - began)
        _count(full, server, events)
        accepted = server.peak_megabytes()
    stored = (full.folder / "payables" / "store.db").stat().st_size / 1e6
    yield f"accepting {events:,} events that wait", f"{rate:,.0f} a second", f"the store: {stored:.0f} MB", ""
    yield _held("the server's peak memory by then", accepted)
    yield from once_filled(full, empty, events, rounds, idle_seconds)


def once_filled(full: Site, empty: Site, events: int, rounds: int, idle_seconds: float) -> Iterator[Row]:
    with empty.serving() as server:
        yield "peak memory with no event", f"{server.peak_megabytes()} MB", "", ""
        counted = median([_count(empty, server, 0) for _ in range(rounds)])
    yield _started("a start", *_starts([full, empty], rounds))
    numbers = [events - place * (events // (4 * rounds + 1)) for place in range(4 * rounds)]
    with full.serving() as server:
        time.sleep(min(idle_seconds, _PARKED_SECONDS))
        yield "idle CPU", _busy_share(server, idle_seconds), "of one core", ""
        seconds = median([_count(full, server, events) for _ in range(rounds)])
        yield "`/metrics`", f"{seconds * 1000:.0f} ms", f"none: {counted * 1000:.0f} ms", ""
        yield from _commands(full, empty, events)
        yield from _approvals(full, server, numbers[::2], "")
        yield _held("peak memory after a restart and all that", server.peak_megabytes())
    yield _started("the first start after a deploy", *_starts([full, empty], min(rounds, 3), is_deploy=True))
    with full.serving() as server:
        yield "CPU while events go over to the new program", _busy_share(server, idle_seconds), "of one core", ""
        yield from _approvals(full, server, numbers[1::2], ", meanwhile")
        yield _held("peak memory meanwhile", server.peak_megabytes())
