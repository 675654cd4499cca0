"""The crash harness's programs and promises, with workers that are killed in place of `kavach run`."""

import time
from random import Random

import pytest

from kavach.agents.stores.rows import EventRow
from tests.durability.harness import Trial
from tests.durability.project import until
from tests.durability.scenarios import SCENARIOS

KILLS = 2  # a third could set an event aside


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_killing_workers_breaks_no_promise(project, model, scenario):
    trial, random = Trial(project, scenario), Random(scenario.name)
    project.install(scenario.program, heartbeat=2)
    sender, workers = project.start(*scenario.jobs.split()), []

    def commits():
        return project.shared().run("SELECT coalesce(sum(fence * 1000 + commits), 0) FROM @.leases")[0][0]

    def attend(condition):
        until(lambda: trial._operate() or sender.has_ended or condition())

    for _ in range(KILLS):
        workers.append(project.worker())
        before = commits()
        attend(lambda before=before: commits() != before)
        time.sleep(random.uniform(0, 0.06))
        workers[-1].stop()
    workers.append(project.worker())
    attend(lambda: False)
    assert "failed" not in sender.end().out
    until(lambda: not project.rows(EventRow, state="unfinished"))
    trial.stops = KILLS + sum(worker.errors.count("has let go") for worker in workers)
    trial.check()
