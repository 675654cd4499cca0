"""Measures Kavach as it is installed for users: `python -m benchmarks`, from the root of the repository.

The result of everything that is timed is checked.
"""

import argparse
import os
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import benchmarks.parts
from benchmarks.bench import Bench, install


def main() -> None:
    modules = [import_module(f"benchmarks.parts.{found.name}") for found in iter_modules(benchmarks.parts.__path__)]
    parts = {part.__name__: part for module in modules for part in module.PARTS}
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="check the results at sizes too small to time")
    parser.add_argument("--installed", action="store_true", help="use this Python's Kavach instead of a new wheel")
    parser.add_argument("--only", choices=parts, action="append", help="run only this part")
    parser.add_argument("--rounds", type=int, default=7, metavar="N", help="7 by default")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        python = Path(sys.executable) if options.installed else install(folder)
        bench = Bench(python, folder, options.tiny, options.rounds)
        print(
            f"CPython {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores\n"
        )
        print("| What | Result | Against | Ratio |\n|---|---|---|---|")
        for part in options.only or parts:
            for row in parts[part](bench):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
