"""Runs the `kavach` command for a test. Ask for the fixture `kavach`."""

import gc
import io
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from kavach.cli.commands import execute

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "kavach"]


class Result(NamedTuple):
    code: int
    out: str
    err: str


class Kavach:
    def __init__(self, folder):
        self.folder = Path(folder)

    def __call__(self, *words, cwd="."):
        """Runs a command line in this process, which is quick."""
        out, err = io.StringIO(), io.StringIO()
        thresholds = gc.get_threshold()
        with chdir(self.folder / cwd), redirect_stdout(out), redirect_stderr(err):
            code = execute([str(word) for word in words])
        gc.set_threshold(*thresholds)  # those of `serve` would slow every later test
        return Result(code, out.getvalue(), err.getvalue())

    def write(self, files):
        """Writes files, given as text or bytes by path."""
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def run(self, source, *words):
        """Runs source text as `main.kav`, in this process."""
        self.write({"main.kav": source})
        return self("run", "main.kav", *words)

    def start(self, *words, **popen):
        """Starts a real process, for what needs one: signals, streams, the locale."""
        popen = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL} | popen
        return subprocess.Popen([*COMMAND, *words], cwd=self.folder, encoding="utf-8", **popen)

    def process(self, *words, **popen):
        """Runs a real process to its end."""
        with self.start(*words, **popen) as child:
            try:
                out, err = child.communicate(timeout=120)
            finally:
                child.kill()
        return Result(child.returncode, out, err)
