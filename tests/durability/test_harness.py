"""A share of the crash harness, and proof that it notices each kind of broken promise."""

import signal
from time import monotonic
from types import SimpleNamespace

import pytest

from kavach.agents.stores.rows import Charge, Entry, EventRow, Holder, Remove
from tests.durability.harness import Broken, Trial, harness_in
from tests.durability.scenarios import SCENARIOS

each_scenario = pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
NAMED = {scenario.name: scenario for scenario in SCENARIOS}
SEQUENTIAL, CALLING, CONVERSATION = NAMED["sequential"], NAMED["calling"], NAMED["conversation"]


@pytest.fixture
def harness(launcher, tmp_path):
    with harness_in(launcher, tmp_path) as harness:
        yield harness
    launcher.kill_all()


@each_scenario
def test_a_kill_at_any_commit_breaks_no_promise(harness, scenario, pytestconfig):
    step = 1 if scenario is SEQUENTIAL or pytestconfig.getoption("thorough") else 3
    assert harness.at_commits(scenario, step) >= 12


@each_scenario
@pytest.mark.parametrize("by", [signal.SIGKILL, signal.SIGTERM], ids=lambda by: by.name)
def test_a_stop_at_a_random_moment_breaks_no_promise(harness, scenario, by):
    assert harness.at_moments(scenario, 3, by=by) >= 3


@pytest.mark.parametrize("scenario", [CALLING, CONVERSATION], ids=lambda scenario: scenario.name)
def test_an_event_set_aside_at_any_commit_breaks_no_promise(harness, scenario):
    assert harness.at_strikes(scenario) >= 3


def test_signals_still_come_in_time_when_the_measured_run_was_slow(harness, monkeypatch):
    run, runs = Trial.run, []

    def second_is_slow(trial, **options):
        runs.append(options)
        assert len(runs) < 200, "no signal comes before its run has ended"
        if len(runs) == 2:
            monkeypatch.setattr("tests.durability.harness.time", SimpleNamespace(monotonic=lambda: monotonic() + 600))
        return run(trial, **options)

    monkeypatch.setattr(Trial, "run", second_is_slow)
    assert harness.at_moments(SEQUENTIAL, 1) >= 1


def test_the_harness_notices_a_turn_that_is_lost_with_no_event_set_aside(harness):
    with pytest.raises(Broken, match="a replay went another way"), harness.trial(CONVERSATION) as trial:
        trial.project.cut_off("pay a", "a")
        trial.project.change(Remove(Holder, "conversation", "ours"))


@pytest.mark.parametrize(
    ("lost", "complaint"),
    [
        (Remove(Entry, "name", "Bank.pay"), "`pay a` was repeated"),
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
