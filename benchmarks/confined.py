"""`confined.py FILES ROUNDS` prints the seconds that `true` takes: confined at first, later, and by `bwrap` alone.

The command may write a repository of that many files, ten to a folder, with a `.env` in it.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from kavach.sandbox.child import start
from kavach.sandbox.policy import Policy


def seconds(run: Callable[[], object]) -> float:
    started = time.perf_counter()
    run()
    return time.perf_counter() - started


def main(files: int, rounds: int) -> None:
    def confined() -> None:
        with start(Policy(write=(root,)), ["true"], os.environ, root) as child:
            code = child.wait()
            child.close()
        if code:
            sys.exit(f"wrong result: exit code {code}")

    def bare() -> None:
        mounts = "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "--bind", root, root
        subprocess.run(["bwrap", "--unshare-all", *mounts, "true"], cwd=root, check=True, capture_output=True)

    with tempfile.TemporaryDirectory() as root:
        subprocess.run(["git", "init", "--quiet", root], check=True)
        Path(root, ".env").touch()
        for number in range(files):
            folder = Path(root, str(number // 1000), str(number // 10))
            if number % 10 == 0:
                folder.mkdir(parents=True)
            (folder / str(number)).touch()
        first = seconds(confined)
        samples = [(seconds(confined), seconds(bare)) for _ in range(rounds)]
    print(first, *map(median, zip(*samples, strict=True)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
