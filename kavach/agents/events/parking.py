"""When an event that rests may be parked: let go of, and replayed when its wait ends."""

from kavach.agents.events.event import Event
from kavach.agents.started import Activity
from kavach.agents.stores.rows import KEPT_FOR_MS, PAUSED
from kavach.agents.wait import WaitKind
from kavach.interp.tasks.tasks import current
from kavach.named_tuple import NamedTuple

_SHORT_WAIT_MS = 1_000  # a timer that is due this soon is waited for in place, and 1 ms later for each step to replay


class Parked(NamedTuple):
    """How an event waits while no process has it in memory."""

    state: str  # "waiting", "sleeping" or `PAUSED`
    until: int  # when it is to be replayed, unless something wakes it sooner


def is_idle(event: Event) -> bool:
    """Whether it rests, and none of its tasks waits for a thread."""
    return event.is_resting and not any(task.group is event for task in current().scheduler.outside.in_threads)


def survives_a_stop(event: Event) -> bool:
    return all(gated.survives_a_stop for gated in event.calls.values())


def first_end(event: Event, now: int) -> int:
    """When the first of its waits ends by itself."""
    ends = [gated.step.wait.until for gated in event.calls.values() if gated.step.wait]
    ends += [deadline.until for deadline in event.deadlines]
    return min([end for end in ends if end is not None] + [now + KEPT_FOR_MS])


def parking(event: Event, now: int) -> Parked | None:
    """For one that `is_idle`. None if it had better stay."""
    until = first_end(event, now)
    if not survives_a_stop(event) or not all(deadline.survives_a_stop for deadline in event.deadlines):
        return None
    if until - now <= _SHORT_WAIT_MS + event.steps:
        return None
    if any(gated.step.wait and gated.step.wait.kind is WaitKind.OPERATOR for gated in event.calls.values()):
        return Parked(PAUSED, until)
    return Parked("waiting" if event.activity is Activity.WAITING else "sleeping", until)


def park(event: Event) -> None:
    """Stops it, unless it ends first. Its journal has all that a replay needs."""
    event.suspend()
    event.wait()
    for watcher in event.gate.watchers if event.ending is None else ():
        watcher.parked(event.gate.run)
