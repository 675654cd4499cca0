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
import time
from importlib import import_module
from itertools import count
from pkgutil import walk_packages

LIBRARIES = ("dotenv", "genai_prices.data", "hashlib", "tomllib", "uuid")


class Launcher:
    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._server = subprocess.Popen([sys.executable, "-X", "utf8", __file__], **pipes)
        self._live = set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill_all()
        self._server.communicate()

    def start(self, **order):
        """See `_become` for what an order holds. Gives the process's id, which is its own until `poll` sees it end."""
        self._live.add(pid := self._ask(order))
        return pid

    def poll(self, pid):
        if (code := self._ask(pid)) is not None:
            self._live.remove(pid)
        return code

    def kill_all(self):
        for pid in list(self._live):
            os.kill(pid, signal.SIGKILL)
            while self.poll(pid) is None:
                time.sleep(0.002)

    def _ask(self, question):
        print(json.dumps(question), file=self._server.stdin, flush=True)
        return json.loads(self._server.stdout.readline())


def _serve():
    shift = [0]
    real_ns = time.time_ns
    time.time_ns = lambda: real_ns() + shift[0]
    time.time = lambda: time.time_ns() / 1e9
    modules = walk_packages(import_module("kavach").__path__, "kavach.")
    for name in [*LIBRARIES, *[module.name for module in modules if not module.name.endswith(("__main__", "otlp"))]]:
        import_module(name)
    gc.freeze()
    for line in sys.stdin:
        question = json.loads(line)
        if isinstance(question, int):
            pid, status = os.waitpid(question, os.WNOHANG)
            answer = os.waitstatus_to_exitcode(status) if pid else None
        elif (answer := os.fork()) == 0:
            shift[0] = question.pop("shift_ms", 0) * 1_000_000
            try:
                os._exit(_become(**question))
            except SystemExit as exit:
                os._exit(exit.code)
        print(json.dumps(answer), flush=True)


def _become(folder, words, out, err, env, kill_at=None, largest_file=None):
    """`kill_at` 0 is just before the first commit, 1 just after it, 2 just before the second, and so on."""
    from kavach.cli import main

    os.chdir(folder)
    os.environ.update(env)
    for number, path in enumerate([os.devnull, out, err]):
        os.dup2(os.open(path, os.O_RDWR), number)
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

    def trace(statement):
        """SQLite calls this before a statement runs. The profiler then hears of the thread's next step."""
        if statement.strip().startswith("COMMIT") and next(commits) == chosen:
            sys.setprofile(die) if after else die()

    def traced(*args, **options):
        connection = connect(*args, **options)
        connection.set_trace_callback(trace)
        return connection

    sqlite3.connect = traced


if __name__ == "__main__":
    _serve()
