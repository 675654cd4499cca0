"""`python -m tests.simulator --seeds 20000` runs that many histories. `python -m tests.simulator 17` prints one."""

import gc
import os
import sys
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.simulator.plan import SHAPES
from tests.simulator.programs import checked, checked_as_kept
from tests.simulator.survey import FAMILIES, Survey, survey


def _survey_one_shape(of: str, seeds: range) -> Survey:
    """Only each seed's own garbage is collected, since a full collection walks all the programs that are cached."""
    found = Survey()
    gc.disable()
    for seed in seeds:
        found.add(survey([seed], of))
        gc.collect(0)
    checked.cache_clear()
    checked_as_kept.cache_clear()
    gc.collect()
    return found


def main() -> int:
    parser = ArgumentParser(prog="python -m tests.simulator", description="Runs simulated histories, and judges them.")
    parser.add_argument("seed", type=int, nargs="?", help="print the program and the history of this seed alone")
    parser.add_argument("--of", choices=FAMILIES, default="desk", help="payments, or state, turns and signals")
    parser.add_argument("--seeds", type=int, default=1000, help="how many to run (default: 1000)")
    parser.add_argument("--from", type=int, default=0, dest="first", help="the first seed (default: 0)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, help="processes (default: one for each core)")
    options = parser.parse_args()
    if options.seeds < 1 or options.jobs < 1:
        parser.error("--seeds and --jobs must be at least 1")
    if options.seed is not None:
        print(outcome := FAMILIES[options.of](options.seed))
        return int(bool(outcome.breaches))
    seeds, whole = range(options.first, options.first + options.seeds), Survey()
    parts = SHAPES if options.of == "desk" else options.jobs  # the office has only a few programs
    shapes = [seeds[part::parts] for part in range(min(parts, len(seeds)))]
    with ProcessPoolExecutor(options.jobs) as pool:
        for part in pool.map(partial(_survey_one_shape, options.of), shapes):
            whole.add(part)
    print(whole)
    return int(bool(whole.failures))


if __name__ == "__main__":
    sys.exit(main())
