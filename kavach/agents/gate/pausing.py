"""Holds calls back while their agent is paused, or their event is being cancelled.

A call looks at the orders once its intent is in the store, and an operator reads the intents once the order is. So
either the call sees the order and does not start, or the operator sees the call and waits for it.
"""

from kavach.agents.journal.step import Step
from kavach.agents.stores.orders import holds_back
from kavach.agents.stores.storage import AgentStorage
from kavach.agents.wait import Wait, WaitKind
from kavach.interp.tasks.tasks import sleep, waiting_for_person

_FIRST_LOOK, _SLOWEST_LOOK = 0.05, 1.0  # seconds


def is_held_back(storage: AgentStorage, step: Step) -> bool:
    if not (storage.is_stored and step.call.traits.is_gated):
        return False
    storage.has_orders = holds_back(storage.requests.orders(), step.entry.event)
    return storage.has_orders


def wait_for_operator(storage: AgentStorage, step: Step) -> None:
    """The time does not count toward a tool's `timeout`. Unless an order has been seen, this costs no look."""
    if storage.has_orders and is_held_back(storage, step):
        with waiting_for_person(step.caller):
            seconds = _FIRST_LOOK
            while is_held_back(storage, step):
                step.rest(Wait(WaitKind.OPERATOR))
                sleep(seconds := min(seconds * 1.2, _SLOWEST_LOOK))
        step.rest(None)
