"""Measures a cluster on this one machine: `python -m benchmarks.cluster`, from the root of the repository.

It starts PostgreSQL and Temporal's development server, from `KAVACH_TEST_CLUSTER` or the path. Every result is checked.
"""

import argparse
import asyncio
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import mean, median
from typing import Any, NamedTuple

import pytest

from benchmarks.bench import HERE, Row, install
from benchmarks.cluster import bare
from benchmarks.cluster.processes import cpu_seconds, machine_seconds
from benchmarks.cluster.project import Project, Site, kill
from benchmarks.parts.asking import double
from kavach.agents.answers import give
from kavach.agents.cluster.leases import Leases
from kavach.agents.settings import Cluster
from kavach.agents.stores.rows import Answer, ApprovalRow
from tests.ai import fake_server
from tests.cluster import servers

FakeServer: Any = fake_server.FakeServer  # like all test code, it has no annotations

DEFAULT_HEARTBEAT = Cluster("").heartbeat
HAS_PROC = sys.platform == "linux"


class Sizes(NamedTuple):
    workers: tuple[int, ...]
    delay: float  # of the slow model, in seconds
    cap: int  # of each worker, low enough that two cores have time to spare
    waves: int  # the events that are timed, for each place under a cap
    margin: int  # the waves at each end that are not
    busy_workers: int  # with no delay, and for reservations
    busy_cap: int
    busy_waves: int
    busy_warm_up: int  # the waves in which each connection prepares its statements, and caches fill
    turns: int  # against another commit
    heartbeats: tuple[int, ...]
    rounds: int
    few_calls: int
    many_calls: int  # past 2,000 rows the store merges a window's charges, so this many take in a whole cycle


FULL = Sizes((1, 2, 3), 1, 2, 14, 2, 3, 10, 10, 4, 3, (DEFAULT_HEARTBEAT, 2), 5, 300, 2_004)
TINY = Sizes((2,), 0.1, 1, 2, 1, 1, 2, 2, 1, 1, (2,), 1, 4, 8)


class Load(NamedTuple):
    """Keeps twice as many events sent as the workers may take, so that none of them waits for the sender."""

    workers: int
    cap: int
    delay: float
    waves: int  # that are timed
    warm_up: int  # the waves before those
    margin: int  # and after

    @property
    def setting(self) -> str:
        return f"{self.delay:g} s a reply" if self.delay else "no model delay"

    @property
    def places(self) -> int:
        return self.workers * self.cap

    @property
    def events(self) -> int:
        return self.places * (self.warm_up + self.waves + self.margin)


class SlowModel:
    """Notes when each ask comes, and the CPU time so far at the first and the last that are timed."""

    def __init__(self, load: Load) -> None:
        self.process_ids: dict[str, list[int]] = {}
        self.arrivals: list[float] = []
        self.most_at_once = 0
        self._load = load
        self._at_once = 0
        self._first, self._last = load.places * load.warm_up, load.places * (load.warm_up + load.waves)
        self._cpu: list[dict[str, float]] = []
        self._machine: list[float] = []

    async def answer(self, exchange: Any) -> None:
        self.arrivals.append(time.monotonic())
        if HAS_PROC and len(self.arrivals) - 1 in (self._first, self._last):
            self._cpu.append(cpu_seconds(self.process_ids))
            self._machine.append(machine_seconds())
        self._at_once += 1
        self.most_at_once = max(self.most_at_once, self._at_once)
        await asyncio.sleep(self._load.delay)
        self._at_once -= 1
        await double(exchange)

    def rate(self) -> float:
        """Asks come in waves, so this goes from the middle of one wave to the middle of another."""
        began, ended = (mean(self.arrivals[at : at + self._load.places]) for at in (self._first, self._last))
        return (self._last - self._first) / (ended - began)

    def cpu_ms_per_event(self) -> dict[str, float]:
        before, after = self._cpu
        return {name: (after[name] - before[name]) * 1000 / (self._last - self._first) for name in after}

    def cores(self) -> tuple[float, float]:
        """That the cluster kept busy, and that were busy at all. A rate is the machine's if those are all it has."""
        seconds = self.arrivals[self._last] - self.arrivals[self._first]
        before, after = (sum(cpu.values()) for cpu in self._cpu)
        return (after - before) / seconds, (self._machine[1] - self._machine[0]) / seconds


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


class Costs(NamedTuple):
    """Of one run under load. The counts are for each event."""

    rate: float
    cpu_ms: dict[str, float]  # empty without Linux
    cores: tuple[float, float]
    transactions: float
    writes: float
    history_events: float
    connections: float  # of each worker

    @property
    def own_ms(self) -> float:
        return self.cpu_ms["the workers"] + self.cpu_ms["PostgreSQL"]

    @property
    def shares(self) -> str:
        return "; ".join(f"{name}: {ms:.1f}" for name, ms in self.cpu_ms.items())


def under_load(site: Site, load: Load) -> Costs:
    model = SlowModel(load)
    with FakeServer(model.answer) as fake, closing(Project(site, fake.url)) as project:
        project.add_workers(load.workers, load.cap)
        writes = project.writes()
        project.send(("pay", 2 * load.places, load.events // (2 * load.places)))
        model.process_ids = project.process_ids()
        project.check(load.events, load.events)
        project.expect("number of asks", len(model.arrivals), load.events)
        project.expect("number of asks above the caps", max(0, model.most_at_once - load.places), 0)
        writes, connections = project.writes() - writes, project.connections()
        history, transactions = project.history_events(load.events), project.final_transactions()
    cpu, cores = (model.cpu_ms_per_event(), model.cores()) if HAS_PROC else ({}, (0.0, 0.0))
    counts = transactions / load.events, writes / load.events, history / load.events, connections / load.workers
    return Costs(model.rate(), cpu, cores, *counts)


def rate_row(load: Load, rate: float) -> Row:
    what = f"events, {counted(load.workers, 'worker')} with a cap of {load.cap}, {load.setting}"
    if not load.delay:
        return what, f"{rate:.1f} a second", "", ""
    ideal = load.places / load.delay
    return what, f"{rate:.1f} a second", f"ideal: {ideal:.1f} a second", f"{rate / ideal:.2f}"


def cost_rows(setting: str, costs: Costs) -> Iterator[Row]:
    if HAS_PROC:
        yield f"CPU for an event, {setting}", f"{sum(costs.cpu_ms.values()):.1f} ms", costs.shares, ""
        ours, busy = costs.cores
        yield f"cores in use, {setting}", f"{ours:.2f}", f"by all processes: {busy:.2f} of {os.cpu_count()}", ""
    else:
        yield f"CPU for an event, {setting}", "skipped: it needs Linux", "", ""
    what = f"PostgreSQL transactions for an event, {setting}, polls and start-up included"
    yield what, f"{costs.transactions:.1f}", f"those that write: {costs.writes:.1f}", ""
    yield f"PostgreSQL connections of a worker, {setting}", f"{costs.connections:.1f}", "", ""
    yield f"Temporal history events for an event, {setting}", f"{costs.history_events:.1f}", "", ""


def scaling(site: Site, sizes: Sizes) -> Iterator[Row]:
    for workers in sizes.workers:
        load = Load(workers, sizes.cap, sizes.delay, sizes.waves, sizes.margin, sizes.margin)
        costs = under_load(site, load)
        yield rate_row(load, costs.rate)
    yield from cost_rows(load.setting, costs)


def ceiling(site: Site, sizes: Sizes) -> Iterator[Row]:
    """Against another commit, the two take turns, and each gives its middle turn."""
    load = Load(sizes.busy_workers, sizes.busy_cap, 0, sizes.busy_waves, sizes.busy_warm_up, sizes.margin)
    sites = [site, site._replace(python=site.against[1])] if site.against else [site]
    turns = [[under_load(each, load) for each in sites] for _ in range(sizes.turns if site.against else 1)]
    ours, *others = [
        sorted(runs, key=lambda costs: costs.own_ms if HAS_PROC else costs.rate)[len(runs) // 2]
        for runs in zip(*turns, strict=True)
    ]
    yield rate_row(load, ours.rate)
    yield from cost_rows(load.setting, ours)
    if site.against:
        name, [theirs] = site.against[0], others
        yield f"events of {name}", f"{theirs.rate:.1f} a second", "", ""
        yield from cost_rows(name, theirs)
        if HAS_PROC:
            yield cpu_row("CPU of workers and PostgreSQL for an event", ours.own_ms, name, theirs.own_ms)
    if HAS_PROC:
        floor = "a bare workflow with one activity"
        yield cpu_row("CPU of workers for an event", ours.cpu_ms["the workers"], floor, bare_ms(site, load))


def cpu_row(what: str, ms: float, against: str, theirs: float) -> Row:
    return what, f"{ms:.1f} ms", f"{against}: {theirs:.1f} ms", f"{ms / theirs:.2f}" if theirs else "too short to tell"


def bare_ms(site: Site, load: Load) -> float:
    """The CPU of as many workers, for each workflow."""
    given = site.temporal.address, "bare"
    with ExitStack() as stack:
        workers = []
        for _ in range(load.workers):
            worker = stack.enter_context(subprocess.Popen([site.python, bare.__file__, *given], env={}))
            stack.callback(worker.kill)
            workers.append(worker.pid)
        cpu = partial(cpu_seconds, {"workers": workers})
        before, after = asyncio.run(bare.send(*given, load.places, (load.warm_up, load.waves), cpu))
    return (after["workers"] - before["workers"]) * 1000 / (load.places * load.waves)


def fail_over(site: Site, sizes: Sizes) -> Iterator[Row]:
    """The spare starts once the ask is out, so it is known who holds it. The kills are spread between two beats."""

    def seconds(heartbeat: int) -> list[float]:
        asked: list[float] = []
        samples = []

        async def hang_once(exchange: Any) -> None:
            asked.append(time.monotonic())
            await (fake_server.hangs if len(asked) % 2 else double)(exchange)

        with FakeServer(hang_once) as fake, closing(Project(site, fake.url, heartbeat)) as project:
            project.add_workers(1, 1)
            project.send(("pay", 1, sizes.rounds))
            for round in range(sizes.rounds):
                project.until("the ask", lambda round=round: len(asked) > 2 * round)
                project.add_workers(1, 1)
                beat = heartbeat / 4
                time.sleep(beat + (asked[-1] + beat * (round + 0.5) / sizes.rounds - time.monotonic()) % beat)
                project.expect("number of asks before the kill", len(asked), 2 * round + 1)
                killed = time.monotonic()
                kill(project.workers.pop(0))
                project.until("the second ask", lambda round=round: len(asked) > 2 * round + 1)
                samples.append(asked[2 * round + 1] - killed)
            project.check(sizes.rounds, sizes.rounds)
            project.expect("number of asks", len(asked), 2 * sizes.rounds)
        return samples

    for heartbeat in sizes.heartbeats:
        what = f"from SIGKILL until another worker asks again, `heartbeat = {heartbeat}`"
        yield spread(what, seconds(heartbeat))


def approval(site: Site, sizes: Sizes) -> Iterator[Row]:
    """The event has let go of its worker. The answer is written as `kavach approve` does, without that start-up."""
    rounds, answered = 3 * sizes.rounds, []
    with closing(Project(site)) as project:
        project.add_workers(1, 1)
        project.send(("refund", 1, rounds))
        store = project.store()

        def parked() -> ApprovalRow | None:
            waiting = store.find(ApprovalRow, answer="")
            return next((r for r in waiting if Leases(store).states([r.event])[r.event][0] == "waiting"), None)

        for round in range(rounds):
            request = project.until("the request", parked)
            time.sleep(0.3 + 0.2 * round / rounds)  # the workflow comes to rest, and answers fall between two polls
            project.expect("number of calls before the approval", len(project.ledger()), round)
            answered.append(time.time())
            give(store, request, Answer(request.id, "approved", "ada"), store.now())
        project.check(rounds, 0)
        samples = [started - at for (_, started), at in zip(project.ledger(), answered, strict=True)]
    yield spread("from an approval until the call starts", samples)


def spread(what: str, seconds: list[float]) -> Row:
    return what, f"{median(seconds):.2f} s", f"{len(seconds)} from {min(seconds):.2f} to {max(seconds):.2f} s", ""


def reservations(site: Site, sizes: Sizes) -> Iterator[Row]:
    """Two handlers on each worker make calls that do nothing. They read the clock, which leaves out dispatch."""
    lanes = 2 * sizes.busy_workers
    few, many = sizes.few_calls // lanes, sizes.many_calls // lanes
    warm_up, unlimited = ("free", lanes, 1), ("free", lanes, 2 * few)
    batches = [warm_up, unlimited, *[("limited", lanes, each) for each in (few, many - few, many)]]
    rates = []
    with closing(Project(site)) as project:
        project.add_workers(sizes.busy_workers, 2)
        project.send(*batches)
        for (_, _, each), answers in zip(batches, project.answers(), strict=True):
            made, began, ended = zip(*answers, strict=True)
            project.expect("numbers of calls", made, (each,) * lanes)
            rates.append(sum(made) * 1000 / (max(ended) - min(began)))
        project.expect("total of the limit", project.counted(), 2 * many * lanes)
    _, free, *limited = rates
    for (low, high), rate in zip(pairwise((0, few, many, 2 * many)), limited, strict=True):
        what = f"reservations of one limit by {lanes} handlers, {low * lanes:,} to {high * lanes:,} calls in its window"
        yield what, f"{rate:,.0f} a second", f"calls with no limit: {free:,.0f} a second", f"{rate / free:.2f}"


def install_commit(commit: str, folder: Path) -> Path:
    """Gives the Python of an environment that has this commit of the repository."""
    folder.mkdir()
    if subprocess.run(["git", "archive", "--output", folder / "source.zip", commit], cwd=HERE.parent).returncode:
        sys.exit(f"`--against` needs a commit of this repository, and git gives none for `{commit}`")
    shutil.unpack_archive(folder / "source.zip", folder / "source")
    return install(folder, "cluster", folder / "source")


def main() -> None:
    parts = {part.__name__: part for part in (scaling, ceiling, fail_over, approval, reservations)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="check the results at sizes too small to time")
    parser.add_argument("--installed", action="store_true", help="use this Python's Kavach instead of a new wheel")
    parser.add_argument("--only", choices=parts, action="append", help="run only this part")
    parser.add_argument("--against", metavar="COMMIT", help="in `ceiling`, take turns with this commit of Kavach")
    options = parser.parse_args()
    try:
        for program in ("initdb", "pg_ctl", "temporal"):
            servers.program(program)
    except pytest.skip.Exception as missing:
        print(f"skipped: {missing}", file=sys.stderr)
        sys.exit(0 if options.tiny else 1)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))  # PostgreSQL would outlive this process
    with tempfile.TemporaryDirectory() as name, servers.Postgres() as postgres, servers.Temporal() as temporal:
        python = Path(sys.executable) if options.installed else install(Path(name), "cluster")
        against = (commit, install_commit(commit, Path(name, "against"))) if (commit := options.against) else None
        site = Site(python, Path(name), postgres, temporal, against)
        print(
            f"CPython {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores\n"
        )
        print("| What | Result | Against | Ratio |\n|---|---|---|---|")
        for part in options.only or parts:
            for row in parts[part](site, TINY if options.tiny else FULL):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
