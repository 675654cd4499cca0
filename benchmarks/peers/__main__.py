"""Runs the same work on a Kavach wheel and on its peers, checks every result, and prints ratios. Needs Linux."""

import argparse
import os
import platform
import resource
import sys
import tempfile
from pathlib import Path

from benchmarks.peers import chart, report
from benchmarks.peers.environments import KAVACH, PINS, install
from benchmarks.peers.report import Result
from benchmarks.peers.rows import FULL, TINY, Row, rows
from benchmarks.peers.runner import Runner, WrongResult


def measure(runner: Runner, row: Row, rounds: int) -> list[Result]:
    """Entries take turns, in an order that flips each round, so a busy moment hits all alike."""
    results = [Result(figure, {}) for figure in row.figures]
    for number in range(rounds):
        entries = row.close if number else row.distant | row.close
        for label, (name, job) in list(entries.items())[:: -1 if number % 2 else 1]:
            run = runner.run(name, job)
            for figure, samples in results:
                samples.setdefault(label, []).append(figure.read(run))
    return results


def warm_up(runner: Runner, chosen: list[Row]) -> None:
    """Fills the caches, Kavach's of checked programs among them, for the entries that run in every round."""
    small = {job.work: job for row in rows(TINY).values() for _, job in row.close.values()}
    for name, work in {(name, job.work) for row in chosen for name, job in row.close.values()}:
        runner.run(name, small[work])


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--envs", type=Path, metavar="DIR", help="keep the environments here, and use them again")
    parser.add_argument("--only", choices=rows(FULL), action="append", help="run only this row")
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="5 by default")
    parser.add_argument("--close", action="store_true", help="leave out the peers that are far behind")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--chart", type=Path, metavar="FILE", help="write an SVG chart")
    output.add_argument("--tiny", action="store_true", help="check the closest peers at small sizes; time nothing")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    if options.chart and not options.chart.parent.is_dir():
        parser.error(f"there is no folder {options.chart.parent}")
    return options


def compare(options: argparse.Namespace, scratch: Path) -> None:
    every = rows(TINY if options.tiny else FULL)
    wanted = {name: every[name] for name in options.only or every}
    chosen = [row._replace(distant={}) if options.tiny or options.close else row for row in wanted.values()]
    names = sorted({name for row in chosen for name, _ in (row.close | row.distant).values()})
    runner = Runner((options.envs or scratch / "envs").resolve(), scratch)
    for name in names:
        install(name, runner.envs, scratch, compiled=not options.tiny)
    if options.tiny:
        for name, row in zip(wanted, chosen, strict=True):
            results = measure(runner, row, 1)
            print(f"{name}: right results from {', '.join(results[0].samples)}", flush=True)
        return
    warm_up(runner, chosen)
    print(f"CPython {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores")
    print(f"Rounds: {options.rounds}. Peers: {', '.join(PINS[name][0] for name in names if name != KAVACH)}\n")
    print(report.HEADER)
    results = []
    for row in chosen:
        for result in measure(runner, row, options.rounds):
            results.append(result)
            print(report.line(result), flush=True)
    if options.chart:
        options.chart.write_text(chart.svg(results))


def main() -> None:
    options = arguments()
    if sys.platform != "linux":
        print("skipped: reading the CPU clock of another process needs Linux")
        return
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with tempfile.TemporaryDirectory() as scratch:
        try:
            compare(options, Path(scratch))
        except WrongResult as wrong:
            sys.exit(str(wrong))


if __name__ == "__main__":
    main()
