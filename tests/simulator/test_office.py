"""A quick share of the office's seeds, and the evidence that passing them means something."""

import pytest

from tests.simulator.office.faults import FAULTS
from tests.simulator.office.simulation import simulate
from tests.simulator.survey import survey

QUICK_SEEDS, THOROUGH_SEEDS = range(2, 10), range(300)
MOST_SEEDS_TO_FIND_A_FAULT = 3_000
COMMON = [
    "jobs: ended in a turn",
    "operator: events cancelled",
    "operator: events foretold as `own`",
    "operator: restores with a store lost",
    "other: parking",
    "process: stopped by a kill",
    "schedule: notes of due times",
    "steps: copy",
    "steps: hurry, gave up",
    "steps: pair",
    "steps: wait",
    "steps: wait, none",
]


def test_every_promise_holds(request):
    found = survey(THOROUGH_SEEDS if request.config.getoption("thorough") else QUICK_SEEDS, "office")
    assert not found.failures, str(found)
    assert [what for what in COMMON if not found.counts[what]] == []


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.put_in.__name__)
def test_a_fault_that_is_put_in_is_found(fault):
    seeds = range(fault.first_seed, fault.first_seed + MOST_SEEDS_TO_FIND_A_FAULT)
    with fault.put_in():
        found = next((seed for seed in seeds if fault.breaks in [b.promise for b in simulate(seed).breaches]), None)
    assert found is not None
    assert simulate(found).breaches == []


def test_a_seed_replays_exactly():
    assert str(simulate(554)) == str(simulate(554))
