"""`desk.kav` as a project with a database of its own, and the processes that run it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from kavach.agents.stores.database import Database
from kavach.agents.stores.postgres import PostgresStore, schema_for

T = TypeVar("T")

_STORE = "desk/desk"
_PATIENCE = 300  # seconds, which only a hang uses up


class Site(NamedTuple):
    python: Path
    folder: Path
    postgres: Any  # like all test code, these two have no annotations
    temporal: Any
    against: tuple[str, Path] | None = None  # another commit, and the Python that has it


class Process(NamedTuple):
    child: subprocess.Popen[bytes]
    out: Path
    errors: Path


class Project:
    """Its processes have none of the caller's variables, and are killed when it is closed."""

    def __init__(self, site: Site, model_url: str = "", heartbeat: int | None = None) -> None:
        self.workers: list[Process] = []
        self.sender: Process | None = None
        self._site = site
        self._began = datetime.now(UTC)
        self._started: list[Process] = []
        self._folder = Path(tempfile.mkdtemp(dir=site.folder))
        self._address = site.postgres.new_database()
        self._database = Database(self._address)
        self._environment = {
            "PATH": os.defpath,
            "HOME": str(site.folder),
            "XDG_CACHE_HOME": str(site.folder / "cache"),
            "AWS_EC2_METADATA_DISABLED": "true",
            "KAVACH_AI_URL": model_url,
        }
        manifest = f'[package]\nname = "desk"\nversion = "0.1.0"\n[cluster]\ntemporal = "{site.temporal.address}"\n'
        (self._folder / "kavach.toml").write_text(manifest + (f"heartbeat = {heartbeat}\n" if heartbeat else ""))
        (self._folder / "src").mkdir()
        (self._folder / "ledger.txt").touch()
        shutil.copy(Path(__file__).with_name("desk.kav"), self._folder / "src" / "main.kav")

    def close(self) -> None:
        for process in self._started:
            kill(process)
        self._database.close()

    def add_workers(self, count: int, most_events: int) -> None:
        new = [self._start("worker", "--max-events", most_events) for _ in range(count)]
        self.workers += new
        self.until("the workers' start", lambda: all("Taking events" in worker.errors.read_text() for worker in new))

    def send(self, *batches: tuple[str, int, int]) -> None:
        """One after another. Each has what to send, in how many lanes, and how much in each."""
        self.sender = self._start("run", "--", *[word for batch in batches for word in batch])

    def answers(self) -> list[list[list[int]]]:
        """By batch and lane, once the sender has ended."""
        sender = self.sender
        assert sender
        self.until("the sender's end", lambda: sender.child.poll() is not None)
        self.sender = None
        return [json.loads(line) for line in sender.out.read_text().splitlines()]

    def ledger(self) -> list[tuple[int, float]]:
        """The argument of each call that has a line, and its time in seconds since 1970."""
        lines = (self._folder / "ledger.txt").read_text().splitlines()
        return [(int(n), int(ms) / 1000) for n, ms in map(str.split, lines)]

    def check(self, events: int, limited_calls: int) -> None:
        """Each event has given twice its number and left one line, and the limit has counted each call once."""
        right = [2 * n for n in range(events)]
        self.expect("answers", [answer for lanes in self.answers() for lane in lanes for answer in lane], right)
        self.expect("ledger", sorted(n for n, _ in self.ledger()), right)
        self.expect("total of the limit", self.counted(), limited_calls)

    def expect(self, what: str, found: object, right: object) -> None:
        if found != right:
            sys.exit(f"wrong {what}: {str(found)[:500]} instead of {str(right)[:500]}\n{self._said()}")

    def until(self, what: str, find: Callable[[], T | None]) -> T:
        give_up = time.monotonic() + _PATIENCE
        while True:
            found = find()
            lost_worker = any(worker.child.poll() is not None for worker in self.workers)
            if lost_worker or (self.sender and self.sender.child.poll()) or time.monotonic() > give_up:
                sys.exit(f"a process failed or hung before {what}:\n{self._said()}")
            if found:
                return found
            time.sleep(0.05)

    def store(self) -> PostgresStore:
        return PostgresStore(self._database, _STORE)

    def counted(self) -> int:
        """Without opening the store, which would upgrade that of an earlier commit."""
        return int(self._database.run(f"SELECT coalesce(sum(calls), 0) FROM {schema_for(_STORE)}.charges")[0][0])

    def process_ids(self) -> dict[str, list[int]]:
        assert self.sender
        [(postmaster,)] = self._database.run("SELECT pg_read_file('postmaster.pid')")
        return {
            "the workers": [worker.child.pid for worker in self.workers],
            "the sender": [self.sender.child.pid],
            "Temporal": [self._site.temporal._process.pid],
            "PostgreSQL": [int(postmaster.split()[0])],
        }

    def connections(self) -> int:
        """The workers', which never close one that works."""
        sql = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'worker'"
        return int(self._database.run(sql)[0][0])

    def writes(self) -> int:
        """The server's transactions so far that wrote."""
        return int(self._database.run("SELECT pg_snapshot_xmax(pg_current_snapshot())::text")[0][0])

    def history_events(self, workflows: int) -> int:
        """Temporal's list lags behind its workflows."""

        def lengths() -> list[int] | None:
            listed = self._site.temporal.command("workflow", "list", "--query", query, "--output", "json")
            self.expect("list of workflows", listed.returncode and listed.stderr, 0)
            found = [int(workflow["historyLength"]) for workflow in json.loads(listed.stdout)]
            return found if len(found) >= workflows else None

        query = f"StartTime > '{self._began.isoformat()}' AND ExecutionStatus = 'Completed'"
        return sum(self.until("the workflows' end", lengths))

    def final_transactions(self) -> int:
        """Closes the project, since a connection may report its counts only when it ends."""
        self.close()
        self.workers, name = [], self._address.rpartition("/")[2]
        with closing(Database(self._site.postgres.address())) as server:
            sql = "SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = %s AND numbackends = 0"
            return int(self.until("the connections' end", lambda: server.run(sql, name))[0][0])

    def _start(self, command: str, *args: object) -> Process:
        out, errors = (self._folder / f"{command}{len(self._started)}.{stream}" for stream in ("out", "err"))
        words = [self._site.python.with_name("kavach"), command, *map(str, args)]
        environment = self._environment | {"DATABASE_URL": f"{self._address}?application_name={command}"}
        with out.open("w") as stdout, errors.open("w") as stderr:
            child = subprocess.Popen(
                words, cwd=self._folder, env=environment, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
            )
        self._started.append(process := Process(child, out, errors))
        return process

    def _said(self) -> str:
        return "".join(f"{process.errors.stem}: {process.errors.read_text()[-2000:]}\n" for process in self._started)


def kill(process: Process) -> None:
    process.child.kill()
    process.child.wait()
