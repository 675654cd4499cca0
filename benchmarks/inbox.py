"""Opens and searches the inbox in Chromium while many requests wait: `python -m benchmarks.inbox`.

A server accepts the events into SQLite. `kavach store migrate` then moves them to PostgreSQL.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import pytest
from playwright.sync_api import Browser, Page

from benchmarks.bench import install
from benchmarks.waiting import Row, Site, fill
from tests.cluster import servers
from tests.ui.browser import chromium, phone

MOST_SECONDS = 1
_PAGE = 50
_MANIFEST = '[package]\nname = "payables"\nversion = "0.1.0"\n'
# Gives the time since the navigation began, once the frame with that count and so many rows has been painted.
_DRAWN = """async ([count, rows]) => {
    const frame = () => new Promise(requestAnimationFrame);
    const isDrawn = () => document.querySelector(".results:not([aria-busy]) .inbox-bar p")?.textContent === count
        && document.querySelectorAll(".request-row").length === rows;
    for (const giveUp = performance.now() + 60_000; !isDrawn(); await frame()) {
        if (performance.now() > giveUp) throw new Error(`no "${count}" in: ${document.body.innerText.slice(0, 500)}`);
    }
    await frame();
    return performance.now();
}"""
_POLL = """async (path) => {
    const { call } = await import(new URL("api.js", document.querySelector("script[type=module]").src));
    const began = performance.now();
    await call("frame");
    await call(path);
    return performance.now() - began;
}"""


def _drawn(page: Page, total: int) -> float:
    rows = min(total, _PAGE)
    return float(page.evaluate(_DRAWN, [f"1 to {rows} of {total:,}", rows])) / 1000


def _measured(browser: Browser, address: str, token: str, requests: int, rounds: int) -> Iterator[Row]:
    """Each search is one that the server has not had."""

    def opening(_: int) -> float:
        page.goto("about:blank")
        page.goto(f"{base}#inbox", wait_until="commit")
        return _drawn(page, requests)

    def opening_afresh(round: int) -> float:
        page.context.new_cdp_session(page).send("Network.clearBrowserCache")
        return opening(round)

    def searching(words: str) -> float:
        page.get_by_role("searchbox").fill(words)
        typed = float(page.evaluate("performance.now()")) / 1000
        return _drawn(page, sum([words in f"inv-{number}" for number in range(requests)])) - typed

    def row(what: str, measure: Callable[[int], float]) -> Row:
        samples = [measure(round) for round in range(rounds)]
        holds = "holds" if max(samples) < MOST_SECONDS else "MISSED"
        against = f"the slowest of {rounds}: {max(samples) * 1000:.0f} ms; under {MOST_SECONDS} s: {holds}"
        return what, f"{median(samples) * 1000:.0f} ms", against, ""

    base = address.partition("#")[0]
    with phone(browser) as page:
        page.goto(address)
        if token:
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
        page.get_by_role("button", name="Log out").wait_for()
        yield row("from navigation to rows", opening)
        yield row("the same with no file cached", opening_afresh)
        yield row("from the last key of a search to its rows", lambda round: searching(f"inv-{round + 1}"))
        for what, path in (("a poll", "inbox"), ("a poll of a search", "inbox?q=inv-1")):
            yield row(what, lambda _: page.evaluate(_POLL, path) / 1000)  # noqa: B023


@contextmanager
def _page_of(site: Site) -> Iterator[str]:
    """The address that `kavach ui` prints."""
    words: list[str | Path] = [site.python.with_name("kavach"), "ui", site.program]
    with subprocess.Popen(words, env=site.environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        try:
            assert child.stdout
            yield child.stdout.readline().decode().strip() or sys.exit("`kavach ui` did not start")
        finally:
            child.kill()


def rows(site: Site, browser: Browser, database: str, requests: int, rounds: int) -> Iterator[tuple[str, ...]]:
    with site.serving() as server:
        fill(site, server, requests)
    with site.serving() as server:
        address = f"http://127.0.0.1:{server.port}/ui/"
        yield from [("SQLite", *row) for row in _measured(browser, address, site.approver, requests, rounds)]
    (site.folder / "kavach.toml").write_text(f"{_MANIFEST}[cluster]\n")
    site.environment["DATABASE_URL"] = database
    site.run("store", "migrate")
    with _page_of(site) as address:
        yield from [("PostgreSQL", *row) for row in _measured(browser, address, "", requests, rounds)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.inbox", description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="check the results at sizes too small to time")
    parser.add_argument("--installed", action="store_true", help="use this Python's Kavach instead of a new wheel")
    options = parser.parse_args()
    requests, rounds = (60, 1) if options.tiny else (10_000, 7)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))  # PostgreSQL would outlive this process
    try:
        with tempfile.TemporaryDirectory() as name, chromium() as browser, servers.Postgres() as postgres:
            python = Path(sys.executable) if options.installed else install(Path(name), "cluster,serve")
            (folder := Path(name) / "payables").mkdir()
            (folder / "kavach.toml").write_text(_MANIFEST)
            site = Site(python, folder, {"PATH": os.defpath, "HOME": name, "XDG_CACHE_HOME": f"{name}/cache"})
            print(f"{requests:,} requests wait\n\n| Store | What | Result | Against |\n|---|---|---|---|")
            for row in rows(site, browser, postgres.new_database(), requests, rounds):
                print(f"| {' | '.join(row[:4])} |", flush=True)
    except pytest.skip.Exception as missing:
        print(f"skipped: {missing}", file=sys.stderr)
        sys.exit(0 if options.tiny else 1)


if __name__ == "__main__":
    main()
