"""The model against one machine, and the evidence that passing it means something."""

import os
from collections import Counter
from unittest.mock import patch

import pytest

from kavach.agents.gate.admission import Admission
from kavach.agents.gate.histories import recall
from kavach.agents.gate.histories.calls import Calls, Listing
from kavach.agents.gate.histories.recall import Recall
from kavach.agents.stores.past_calls import PastCall
from tests.history_model.alone import judged
from tests.simulator.disk import SimulatedQueue

SEEDS = int(os.environ.get("KAVACH_HISTORY_SEEDS", "16"))


def test_earlier_and_tried_agree_with_the_model():
    counts = Counter()
    for seed in range(SEEDS):
        model = judged(seed)
        assert model.breaches == [], seed
        counts.update(model.counts)
    assert [what for what, count in counts.items() if not count] == ["items too old, event"]


def around(owner, name, wrapper):
    """`wrapper` is given the real function, and then its arguments."""
    real = getattr(owner, name)
    return patch.object(owner, name, lambda *args, **named: wrapper(real, *args, **named))


def a_call_is_tried_only_when_it_ends():
    start, end = Recall.start, Recall.end

    def late(self, value, has_succeeded):
        start(self, self._all.storage.now())
        end(self, value, has_succeeded)

    return patch.multiple(Recall, start=lambda *_: None, end=late)


def a_kill_loses_stored_calls():
    return around(
        SimulatedQueue, "write", lambda real, queue, *rows: real(queue, *[r for r in rows if type(r) is not PastCall])
    )


def a_replay_leaves_out_results():
    return around(Recall, "hand_back", lambda real, self, *args: self._identities and real(self, *args))


def a_refused_call_is_tried():
    def refusal(real, admission, *why):
        if admission._recall:
            admission._recall.read(None)
            admission._recall.start(admission._gate.storage.now())
        return real(admission, *why)

    return around(Admission, "refusal", refusal)


def no_call_grows_old():
    return around(Calls, "drop_until", lambda *_: None)


def all_users_share_a_history():
    return patch.object(recall, "show_plainly", lambda _: "anyone")


def the_newest_is_first():
    return around(
        Recall,
        "listing",
        lambda real, self, history, *args, **named: _reversed(real(self, history, *args, **named), history),
    )


def _reversed(listing, history):
    other = Listing(history, [])
    other.first, other.last = listing.first[::-1], listing.last[::-1]
    return other


@pytest.mark.parametrize(
    ("fault", "breach"),
    [
        (a_call_is_tried_only_when_it_ends, "two calls pass"),
        (a_kill_loses_stored_calls, "a call is missing"),
        (a_replay_leaves_out_results, "a call is missing"),
        (a_refused_call_is_tried, "a call is too many"),
        (no_call_grows_old, "a call is too many"),
        (all_users_share_a_history, "a call is too many"),
        (the_newest_is_first, "the order is wrong"),
    ],
)
def test_a_fault_that_is_put_in_is_found(fault, breach):
    with fault():
        assert any(breach in [each.kind for each in judged(seed).breaches] for seed in range(SEEDS))
