"""Lets code that only computes give way to the rest of the process, in a way that it cannot notice.

A family is the tasks of one run of a handler, of an implementation or of `main`. When one of them has computed for
long, the whole family is paused: its tasks wait in a line behind that one, in the order they became ready. So they
take the same turns as if nothing had come between, which a replay depends on.

Kavach's own tasks, such as the gate's and the server's, have no family and are never paused. Nor is the code that
they call, such as a rule or a `Display`: it runs `undivided`, since its caller may be in the middle of a commit.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from time import monotonic_ns
from typing import TYPE_CHECKING, TypeVar

from greenlet import getcurrent

from kavach.interp.running import Fiber

if TYPE_CHECKING:
    from kavach.interp.tasks.tasks import Task

T = TypeVar("T")

_LONG_TICKS = 5  # in one round. Less computing is never interrupted, so that quick programs keep one order
_OTHERS_NS = 10_000_000  # how long the other tasks may go on before a paused family has its next tick


class Family:
    """Tasks that keep their order among themselves."""

    __slots__ = ("line", "round", "ticks")

    def __init__(self) -> None:
        self.line: deque[Task] | None = None  # while it is paused, those that are ready
        self.round = 0  # the last in which it heard a tick
        self.ticks = 0  # that it heard then


class PausedFamilies:
    """Decides when a family gives way, and when it goes on. They go on in turn, each for one tick."""

    def __init__(self) -> None:
        self.families: deque[Family] = deque()
        self._round = 0
        self._ticks = 0
        self._others_until = 0

    def end_round(self) -> None:
        self._round += 1
        self._ticks = 0

    def count_tick(self, family: Family | None) -> bool:
        """For a tick that a task of this family has heard. Says whether the round has gone on for long."""
        self._ticks += 1
        if family is not None:
            family.ticks = family.ticks + 1 if family.round == self._round else 1
            family.round = self._round
        return self._ticks >= _LONG_TICKS

    def has_had_its_time(self, family: Family) -> bool:
        return family.round == self._round and family.ticks >= _LONG_TICKS

    def pause(self, family: Family, running: Task) -> None:
        family.line = deque([running])
        self.families.append(family)
        self._others_until = monotonic_ns() + _OTHERS_NS

    def tasks(self) -> Iterator[Task]:
        for family in self.families:
            yield from family.line or ()

    def resume_one(self, ready: deque[Task]) -> None:
        """Between rounds, unless others are ready and still have time. Its line goes before its tasks in `ready`."""
        if not ready or monotonic_ns() >= self._others_until:
            family = self.families.popleft()
            ready.extendleft(reversed(family.line or ()))
            family.line, family.round, family.ticks = None, self._round, _LONG_TICKS - 1
            self._others_until = monotonic_ns() + _OTHERS_NS


def as_family(work: Callable[[], T]) -> T:
    """Runs `work` in the current task, as a new family with the tasks that it spawns. Inside one, it joins that."""
    task = _task()
    if task is None or task.family is not None or not task.scheduler.share_time():
        return work()
    task.family = Family()
    try:
        return work()
    finally:
        task.family = None


def undivided(work: Callable[[], T]) -> T:
    """Runs `work`, and no other task gets a turn unless it waits."""
    task = _task()
    if task is None or task.is_undivided:
        return work()
    task.is_undivided = True
    try:
        return work()
    finally:
        task.is_undivided = False
        task.scheduler.ring_if_put_off()


def _task() -> Task | None:
    fiber = getcurrent()
    return fiber.task if type(fiber) is Fiber else None
