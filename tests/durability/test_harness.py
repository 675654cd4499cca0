"""A share of the crash harness, and proof that it notices each kind of broken promise."""

import signal

import pytest

from kavach.agents.stores import Charge, Entry, EventRow, Remove
from tests.durability.harness import Broken, harness_in
from tests.durability.scenarios import SCENARIOS

each_scenario = pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
SEQUENTIAL = SCENARIOS[0]


@pytest.fixture
def harness(launcher, tmp_path):
    with harness_in(launcher, tmp_path) as harness:
        yield harness
    launcher.kill_all()


@each_scenario
def test_a_kill_at_any_commit_breaks_no_promise(harness, scenario):
    assert harness.at_commits(scenario) >= 12


@each_scenario
@pytest.mark.parametrize("by", [signal.SIGKILL, signal.SIGTERM], ids=lambda by: by.name)
def test_a_stop_at_a_random_moment_breaks_no_promise(harness, scenario, by):
    assert harness.at_moments(scenario, 3, by=by) >= 3


@pytest.mark.parametrize(
    ("lost", "complaint"),
    [
        (Remove(Entry, "name", "Bank.pay"), "`pay a` was repeated without an operator's word"),
        (Remove(EventRow, "id", 1), "`bonus a1` was lost"),
        (Remove(Entry, "name", "Random.uuid"), "the program has changed"),
    ],
)
def test_the_harness_notices_a_store_that_forgets(harness, lost, complaint):
    with pytest.raises(Broken, match=complaint), harness.trial(SEQUENTIAL) as trial:
        trial.project.cut_off("pay a", "a")
        trial.project.change(lost)


def test_the_harness_notices_a_passed_limit(harness):
    with pytest.raises(Broken, match="2 calls of `bonus` got through"), harness.trial(SEQUENTIAL) as trial:
        trial.project.cut_off("bonus a1", "a")
        trial.project.change(Remove(Charge, "event", 0))
        trial.stops = 1


@pytest.mark.parametrize(("copies", "complaint"), [(0, "has 0 calls of `Bank.pay`"), (2, "is in the log twice")])
def test_the_harness_notices_a_wrong_audit_log(harness, copies, complaint):
    with pytest.raises(Broken, match=complaint), harness.trial(SEQUENTIAL) as trial:
        trial.finish()
        log = trial.project.store.with_name("audit.log")
        lines = log.read_text().splitlines(keepends=True)
        log.write_text("".join(line * (copies if "Bank.pay" in line else 1) for line in lines))
        trial.check()
