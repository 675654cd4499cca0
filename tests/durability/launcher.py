"""Starts real `kavach` processes that can die at a chosen commit, run out of disk, or see another date.

Run as a script, this loads Python and the libraries once and forks for each command, which makes thousands of runs
affordable. All that it changes lies below the product: SQLite's connections, the system's clock and a resource limit.
"""

import gc
import json
import os
import resource
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from functools import cache, partial
from importlib import import_module
from itertools import count
from math import inf
from pathlib import Path
from pkgutil import walk_packages

LIBRARIES = ("dotenv", "genai_prices.data", "hashlib", "tomllib", "uuid")
# A fork costs as much as its parent is large. So a command that needs one of these imports it itself...
RARE = (
    "kavach.__main__",
    "kavach.agents.audit.otlp",
    "kavach.authoring",
    "kavach.cli.doc",
    "kavach.cli.lsp",
    "kavach.host.serve.mcp_tools",
    "kavach.natives.mcp",
    "kavach.observe.telemetry",
    "kavach.testing.generated",
)
# ...and servers and clusters have a parent of their own, which has these too.
FOR_SERVERS = (
    "kavach.agents.cluster",
    "kavach.agents.notices.addresses",
    "kavach.agents.stores.database",
    "kavach.agents.stores.postgres",
    "kavach.host.operator.backups.in_cluster",
    "kavach.host.serve",
    "kavach.host.ui",
    "kavach.host.worker",
    "kavach.natives.mail",
    "kavach.natives.sql.postgres",
)


class Launcher:
    def __init__(self):
        self._environment = dict(os.environ)
        self._parents = {}  # by whether it is for servers
        self._live = {}  # each process's parent

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill_all()
        for parent in self._parents.values():
            parent.close()

    def start(self, env, **order):
        """See `_become` for what an order holds. Gives the process's id, which is its own until `poll` sees it end."""
        parent = self._parent("DATABASE_URL" in env or order["words"][0] in ("serve", "ui", "worker"))
        pid = parent.ask(order | {"env": self._environment | env})
        self._live[pid] = parent
        return pid

    def server(self, folder, words, log):
        """Starts one with this moment's environment. It outlasts `kill_all`, and ends as any Python process does."""
        parent = self._parent(for_servers=True)
        order = {"folder": str(folder), "words": words, "out": str(log), "err": str(log), "env": dict(os.environ)}
        return Forked(parent, parent.ask(order | {"ends_fully": True}))

    def poll(self, pid):
        if (code := self._live[pid].ask(pid)) is not None:
            del self._live[pid]
        return code

    def kill_all(self):
        for pid in list(self._live):
            os.kill(pid, signal.SIGKILL)
            while self.poll(pid) is None:
                time.sleep(0.002)

    def _parent(self, for_servers):
        if for_servers not in self._parents:
            self._parents[for_servers] = _Parent(RARE if for_servers else RARE + FOR_SERVERS, self._environment)
        return self._parents[for_servers]


@cache
def shared_launcher():
    """That of this process's tests."""
    return Launcher()


class Forked:
    """As much of a `Popen` as the tests of a server use."""

    def __init__(self, parent, pid):
        self._parent = parent
        self.pid = pid
        self.returncode = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.wait()

    def poll(self):
        if self.returncode is None:
            self.returncode = self._parent.ask(self.pid)
        return self.returncode

    def wait(self, timeout=inf):
        give_up = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > give_up:
                raise subprocess.TimeoutExpired("kavach", timeout)
            time.sleep(0.01)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class _Parent:
    """The process that forks. It answers an order with a process's id, and an id with that one's exit code."""

    def __init__(self, left_out, environment):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": environment}
        self._process = subprocess.Popen([sys.executable, "-X", "utf8", __file__, *left_out], **options)
        self._turn = threading.Lock()

    def ask(self, question):
        with self._turn:
            print(json.dumps(question), file=self._process.stdin, flush=True)
            return json.loads(self._process.stdout.readline())

    def close(self):
        self._process.communicate()


def _serve(left_out):
    shift = [0]
    real_ns = time.time_ns
    time.time_ns = lambda: real_ns() + shift[0]
    time.time = lambda: time.time_ns() / 1e9
    gc.disable()
    _load(left_out)
    gc.freeze()
    gc.enable()
    for line in sys.stdin:
        question = json.loads(line)
        if isinstance(question, int):
            pid, status = os.waitpid(question, os.WNOHANG)
            answer = os.waitstatus_to_exitcode(status) if pid else None
        elif (answer := os.fork()) == 0:
            shift[0] = question.pop("shift_ms", 0) * 1_000_000
            end = sys.exit if question.pop("ends_fully", False) else os._exit
            try:
                code = _become(**question)
            except SystemExit as exit:
                code = exit.code
            end(code)
        print(json.dumps(answer), flush=True)


def _load(left_out):
    """Does once what each command would do first."""
    from kavach.cache import fingerprint
    from kavach.cli import prepare_imports
    from kavach.project.entry import LIBRARY_FOLDER, PACKAGE_FOLDER, library_modules
    from kavach.project.loader import Loader
    from kavach.syntax.source import Source

    prepare_imports()
    modules = [module.name for module in walk_packages([PACKAGE_FOLDER], "kavach.")]
    for name in [*LIBRARIES, *[name for name in modules if not name.startswith(left_out)]]:
        import_module(name)
    fingerprint(LIBRARY_FOLDER)
    front_end = Loader().front_end
    for name in library_modules():
        front_end.library_module(name)
    world = Source("world.kav", Path(__file__).with_name("world.kav").read_text())
    front_end.check_text("main", lambda name: [world] if name == "main" else [])


def _become(folder, words, out, err, env, kill_at=None, largest_file=None):
    """`kill_at` 0 is just before the first commit, 1 just after it, 2 just before the second, and so on."""
    from kavach.cli import main

    os.chdir(folder)
    for name in os.environ.keys() - env.keys():
        del os.environ[name]
    os.environ.update(env)
    for number, path in enumerate([os.devnull, out, err]):
        os.dup2(os.open(path, os.O_RDWR | os.O_APPEND), number)
    if kill_at is not None:
        _die_at_commit(*divmod(kill_at, 2))
    if largest_file is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    sys.argv[1:] = words
    return main()


def _die_at_commit(chosen, after):
    commits, connect = count(), sqlite3.connect

    def die(frame=None, *_):
        if frame is None or frame.f_code is not trace.__code__:
            os.kill(os.getpid(), signal.SIGKILL)

    def trace(connection, statement):
        """SQLite calls this before a statement runs. The profiler then hears of the thread's next step."""
        committing = "COMMIT" if connection.in_transaction else ("INSERT", "UPDATE", "DELETE")
        if statement.strip().startswith(committing) and next(commits) == chosen:
            sys.setprofile(die) if after else die()

    def traced(*args, **options):
        connection = connect(*args, **options)
        connection.set_trace_callback(partial(trace, connection))
        return connection

    sqlite3.connect = traced


if __name__ == "__main__":
    _serve(tuple(sys.argv[1:]))
