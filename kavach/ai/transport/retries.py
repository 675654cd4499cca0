"""Retries of model requests: when one is sent again, and how long it waits first."""

import math
from collections.abc import Callable, Mapping
from typing import TypeVar

from kavach.ai.messages import Fault
from kavach.interp.tasks import tasks
from kavach.net.waits import LONGEST_WAIT, backoff, wait_asked

T = TypeVar("T")


def with_retries(attempt: Callable[[], T | Fault], retries: int, chance: Callable[[], float]) -> T | Fault:
    """Runs in a task, and waits on its clock. `chance` gives a random number from 0 to 1."""
    spent = 0
    while True:
        outcome = attempt()
        if not isinstance(outcome, Fault) or not outcome.transient or retries == 0:
            return outcome
        if outcome.wait is not None and outcome.wait > LONGEST_WAIT:
            note = "" if math.isinf(outcome.wait) else f" (the provider asks for a wait of {outcome.wait:.0f} seconds)"
            return outcome._replace(message=outcome.message + note)
        if spent == retries and not outcome.crowded:
            return outcome
        usual = backoff(spent, chance)
        tasks.sleep(usual if outcome.wait is None else outcome.wait)
        spent += not outcome.crowded


def as_headers_say(fault: Fault, headers: Mapping[str, str], now: float) -> Fault:
    """The fault, with what its response's headers say about sending the request again."""
    if fault.wait == math.inf or fault.overflow or fault.change:  # the same request is sure to fail again
        return fault
    if headers.get("x-should-retry", "").lower() == "true" and fault.status >= 400:
        fault = fault._replace(transient=True)
    wait = wait_asked(headers, now)
    return fault if wait is None else fault._replace(wait=wait)
