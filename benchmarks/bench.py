"""What every part uses: an installed Kavach, an empty folder, timed commands and rows of the table."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

HERE = Path(__file__).parent

Row = tuple[str, str, str, str]


class Command(NamedTuple):
    words: Sequence[str | Path]
    prints: object


class Bench:
    """Runs commands in an empty folder, with a cache of their own and none of the caller's variables."""

    def __init__(self, python: Path, folder: Path, is_tiny: bool, rounds: int) -> None:
        self.python = python
        self.folder = folder
        self.is_tiny = is_tiny
        self.rounds = 1 if is_tiny else rounds
        self.environment = {"PATH": os.defpath, "HOME": str(folder), "XDG_CACHE_HOME": str(folder / "cache")}

    def size(self, full: int, tiny: int) -> int:
        return tiny if self.is_tiny else full

    def kavach(self, program: Path, *args: object) -> list[str | Path]:
        return [self.python.with_name("kavach"), "run", program, *(["--", *map(str, args)] if args else [])]

    def program(self, name: str, size: int) -> list[str | Path]:
        return self.kavach(HERE / "programs" / f"{name}.kav", size)

    def copy(self, name: str) -> Path:
        """For a program with an agent, which keeps its store beside the source."""
        return Path(shutil.copy(HERE / "programs" / f"{name}.kav", self.folder))

    def once(self, command: Command) -> float:
        started = time.perf_counter()
        done = subprocess.run(command.words, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        seconds = time.perf_counter() - started
        if (done.returncode, done.stdout.strip(), done.stderr) != (0, str(command.prints), ""):
            words = " ".join(map(str, command.words))
            sys.exit(f"wrong result, with exit code {done.returncode}, from: {words}\n{done.stdout[:500]}{done.stderr}")
        return seconds

    def times(self, *commands: Command) -> list[float]:
        """The median for each, after a run that fills the caches. They take turns, so a busy moment hits all alike."""
        samples = [[self.once(command) for command in commands] for _ in range(1 + self.rounds)]
        return [median(column) for column in zip(*samples[1:], strict=True)]


def install(folder: Path, extras: str = "serve,lsp", source: Path = HERE.parent) -> Path:
    """Builds a wheel, installs it with its bytecode compiled, and gives that environment's Python."""
    uv = shutil.which("uv") or sys.exit("building the wheel needs `uv`; or pass --installed")
    python = folder / "venv" / "bin" / "python"
    subprocess.run([uv, "build", "-q", "--out-dir", folder / "dist", source], check=True)
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, folder / "venv"], check=True)
    (wheel,) = (folder / "dist").glob("*.whl")
    subprocess.run(
        [uv, "pip", "install", "-q", "--compile-bytecode", "--python", python, f"{wheel}[{extras}]"], check=True
    )
    return python


def compared(what: str, seconds: float, baseline: float, against: str) -> Row:
    ratio = f"{seconds / baseline:.1f}" if min(seconds, baseline) > 0 else "too short to tell"
    return what, f"{seconds * 1000:.0f} ms", f"{against}: {baseline * 1000:.0f} ms", ratio
