"""A recorded deadline keeps its place among the outcomes, however slowly they are replayed."""

import time
from types import SimpleNamespace

import pytest

from kavach.agents.events.deadlines import Deadline
from kavach.agents.journal.journal import DEADLINE
from kavach.agents.journal.replay_order import ReplayOrder
from kavach.agents.stores.rows import Entry

CALLS = ["a", "b", "c"]


class Scheduler:
    """Always says that a task computes, and fires a timer or hands an outcome back only when it is told to."""

    def set_timer(self, _ns, action, is_limit):
        self.fire = action

    def when_quiet(self, _group, action):
        self.hand_back = action

    def is_computing(self, _group):
        return True


@pytest.fixture
def replay(monkeypatch):
    scheduler, seen = Scheduler(), []
    monkeypatch.setattr("kavach.agents.events.deadlines.current", lambda: SimpleNamespace(scheduler=scheduler, group=1))
    order = ReplayOrder(scheduler, 1, [*CALLS, "late"], [], pytest.fail, lambda _: None)
    for key in CALLS:
        order.expect(key, lambda key=key: seen.append(key), None)
    journal = SimpleNamespace(unclaimed={"late": Entry(1, "late", DEADLINE, state="ended")})
    gate = SimpleNamespace(journal=journal, storage=SimpleNamespace(now=None))
    Deadline(gate, order, set(), "late", 1, lambda: seen.append("late"), patient=False)
    return scheduler, seen


def compute():
    until = time.thread_time() + 0.03
    while time.thread_time() < until:
        pass


def test_it_waits_while_the_replay_gets_further(replay):
    scheduler, seen = replay
    for _ in CALLS:
        scheduler.hand_back()
        compute()
        scheduler.fire()
    scheduler.hand_back()
    assert seen == [*CALLS, "late"]


def test_it_waits_out_a_stall_but_stops_a_task_that_only_computes(replay):
    scheduler, seen = replay
    scheduler.fire()
    assert seen == []
    compute()
    scheduler.fire()
    assert seen == ["late"]
