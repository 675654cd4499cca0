"""A quick share of the seeds, and the evidence that passing them means something."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulator.faults import FAULTS
from tests.simulator.plan import SHAPES
from tests.simulator.simulation import simulate
from tests.simulator.survey import survey
from tests.simulator.world import World

QUICK_SEEDS, PARTS = SHAPES // 2, 2
_STRIDE = 11  # so that the seeds have shapes of every sort
MOST_SEEDS_TO_FIND_A_FAULT = 50_000
COMMON = [
    "bank: 504 after paying",
    "bank: repeats with the same key",
    "clients: told `limit broken`",
    "histories: that must need no operator",
    "operator: events cancelled",
    "operator: events foretold as `own`",
    "operator: restores with a store lost",
    "other: parking behind another agent",
    "people: `denied` to an approval",
    "people: `happened` to a doubt",
    "people: events dropped",
    "process: payments cut off by a stop",
]


def simulator(*arguments, **variables):
    command = [sys.executable, "-m", "tests.simulator", *arguments]
    root = Path(__file__).parents[2]
    return subprocess.run(command, cwd=root, env=os.environ | variables, capture_output=True, text=True, check=True)


@pytest.mark.parametrize("part", range(PARTS))
def test_every_promise_holds(part):
    found = survey(range(part, QUICK_SEEDS * _STRIDE, PARTS * _STRIDE))
    assert not found.failures, str(found)
    assert [what for what in COMMON if not found.counts[what]] == []


@pytest.mark.parametrize("seed", [21191, 30882, 34641, 61423, 310418, 410284])
def test_every_promise_holds_in_a_rare_history(seed):
    assert simulate(seed).breaches == []


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.put_back.__name__)
def test_a_fault_that_is_put_back_is_found(fault):
    near = range(fault.first_seed, fault.first_seed + MOST_SEEDS_TO_FIND_A_FAULT)
    seeds = (seed for seed in near if fault.may_show(World(seed).plan))
    with fault.put_back():
        found = next((seed for seed in seeds if fault.breaks in [b.promise for b in simulate(seed).breaches]), None)
    assert found is not None
    assert simulate(found).breaches == []


def test_a_seed_replays_exactly():
    first = [str(simulate(seed)) for seed in range(6)]
    assert [str(simulate(seed)) for seed in reversed(range(6))] == first[::-1]
    longest = max(range(6), key=lambda seed: len(first[seed]))
    assert simulator(str(longest), PYTHONHASHSEED="1").stdout == first[longest] + "\n"


def test_the_command_counts_what_its_seeds_held():
    assert simulator("--from", "5", "--seeds", "4", "--jobs", "2").stdout == f"{survey(range(5, 9))}\n"
