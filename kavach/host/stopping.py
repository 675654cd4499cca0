"""How a server or a worker hears that it should stop."""

import signal
from collections.abc import Callable

from kavach.interp.tasks.tasks import current

GRACE_SECONDS = 30
STOPPING = f"Stopping. Calls in flight have {GRACE_SECONDS} seconds, unless another signal comes.\n"


def on_first_signal(stop: Callable[[], None]) -> Callable[..., None]:
    """`stop` runs between two turns. A second signal, or the end of the grace, ends the run.

    Gives a function that does as the first signal would.
    """
    scheduler = current().scheduler

    def begin_to_stop(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, scheduler.on_signal)
        signal.alarm(GRACE_SECONDS)  # a timer of the scheduler would not reach a long call of a library function
        scheduler.outside.post(stop)

    signal.signal(signal.SIGALRM, lambda _, frame: scheduler.on_signal(signal.SIGTERM, frame))
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, begin_to_stop)
    return begin_to_stop
