"""Keeps secrets that a service has sent back out of tools' results and stored conversations."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kavach.data.secrets import Secrets
from kavach.interp.effects import Handler
from kavach.interp.machine import current_machine
from kavach.interp.running import current


class Screening:
    """A machine has one of these. The layer that knows agents and their secrets sets its two functions."""

    def __init__(self) -> None:
        self.secrets: Callable[[], Secrets] = Secrets  # those that the running task knows
        self.noticing: Callable[[Handler], Handler] = lambda parent: parent  # tells those of each call and its outcome


def known_secrets() -> Secrets:
    return current_machine().local(Screening).secrets()


@contextmanager
def noticing_echoes() -> Iterator[None]:
    """Around a tool's code."""
    task = current()
    before, task.handler = task.handler, current_machine().local(Screening).noticing(task.handler)
    try:
        yield
    finally:
        task.handler = before
