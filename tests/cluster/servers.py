"""Real PostgreSQL and Temporal servers on loopback. Their programs are in `KAVACH_TEST_CLUSTER`, or on the path."""

import atexit
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from functools import cache
from itertools import count
from pathlib import Path
from random import SystemRandom

import pytest

from kavach.agents.stores.database import Database

_PATIENCE = 120  # seconds, which only a hang uses up
# A test kills a server, never its machine, so no write is lost that has not reached the disk. Nor is a server old.
_THRIFTY_POSTGRES = ("fsync=off", "full_page_writes=off", "autovacuum=off")
# Each test has new task queues, whose metrics would be added up every second from then on.
_THRIFTY_TEMPORAL = tuple(f"metrics.breakdownBy{what}=false" for what in ("TaskQueue", "Partition", "BuildID"))


def program(name):
    found = shutil.which(name, path=os.environ.get("KAVACH_TEST_CLUSTER"))
    return found or pytest.skip(f"`{name}` is not installed: docs/cluster.md says how to get it")


def free_port():
    """One below those that the system gives to clients, so that it is still free when a server restarts."""
    while True:
        port = SystemRandom().randrange(15_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


class Postgres:
    """It runs as an ordinary user, since it refuses root."""

    def __init__(self, thrifty=False):
        """A `thrifty` one does the same with less work, so it is not for benchmarks."""
        settings = _THRIFTY_POSTGRES if thrifty else ()
        self._settings = "".join(f" -c {setting}" for setting in settings)
        initdb, self._control = program("initdb"), program("pg_ctl")
        self._folder = Path(tempfile.mkdtemp(prefix="kavach-postgres-"))
        self._user = {}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
        self.port = free_port()
        self.log = self._folder / "log"
        self._names = count()
        self._is_up = False
        self._run(initdb, "-D", "data", "-U", "kavach", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        if not self._is_up:
            options = f"-p {self.port} -h 127.0.0.1 -k ''{self._settings}"
            self._run(self._control, "start", "-D", "data", "-l", "log", "-t", str(_PATIENCE), "-o", options)
            self._is_up = True

    def stop(self):
        """As a crash would, with no checkpoint."""
        if self._is_up:
            self._run(self._control, "stop", "-D", "data", "-m", "immediate")
            self._is_up = False

    def address(self, database="postgres"):
        return f"postgresql://kavach@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """Gives its address."""
        session, name = Database(self.address()).connect(), f"test{next(self._names)}"
        session.run(f"CREATE DATABASE {name}")
        session.close()
        return self.address(name)

    def _run(self, *words):
        done = subprocess.run(words, cwd=self._folder, capture_output=True, text=True, **self._user)
        assert done.returncode == 0, (done.stderr, self.log.exists() and self.log.read_text())


class Temporal:
    """It keeps its state in a database file, so it can be restarted."""

    def __init__(self, *settings, thrifty=False):
        """A `thrifty` one does the same with less work, so it is not for benchmarks."""
        self._thrifty = thrifty
        self._program = program("temporal")
        self._folder = Path(tempfile.mkdtemp(prefix="kavach-temporal-"))
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.settings = list(settings)  # dynamic configuration for its next start, each as `name=value`
        self._process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        if self._process is not None:
            return
        words = ["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(self.port)]
        words += ["--db-filename", "temporal.db", "--sqlite-pragma", "journal_mode=WAL"]
        words += ["--sqlite-pragma", f"synchronous={'OFF' if self._thrifty else 'FULL'}"]
        settings = [*self.settings, *(_THRIFTY_TEMPORAL if self._thrifty else ())]
        words += [word for setting in settings for word in ("--dynamic-config-value", setting)]
        options = {"cwd": self._folder, "env": os.environ | ({"GOGC": "400"} if self._thrifty else {})}
        with open(log := self._folder / "log", "ab") as file:
            self._process = subprocess.Popen([self._program, *words], stdout=file, stderr=file, **options)
        give_up = time.monotonic() + _PATIENCE
        while self.command("workflow", "count").returncode:
            assert self._process.poll() is None and time.monotonic() < give_up, log.read_text()
            time.sleep(0.1)

    def stop(self):
        if self._process is not None:
            self._process.send_signal(signal.SIGKILL)
            self._process.wait()
            self._process = None

    def command(self, *words):
        words = [self._program, *words, "--address", self.address]
        return subprocess.run(words, capture_output=True, text=True, timeout=_PATIENCE)


_until_exit = ExitStack()
atexit.register(_until_exit.close)


@cache
def shared_postgres():
    """This process's server, for the tests that leave it running."""
    return _until_exit.enter_context(Postgres(thrifty=True))


@cache
def shared_temporal():
    """Each test has new task queues, which it would otherwise split in four."""
    partitions = [f"matching.numTaskqueue{use}Partitions=1" for use in ("Read", "Write")]
    return _until_exit.enter_context(Temporal(*partitions, thrifty=True))


@cache
def shared_database():
    database = Database(shared_postgres().address())
    _until_exit.callback(database.close)
    return database
