"""The tasks in memory that wait until a store has a signal for their event, or has given it the turn."""

from collections.abc import Callable
from math import inf

from kavach.agents.stores.write_queue import WriteQueue
from kavach.interp.tasks.clock import NS_PER_MS
from kavach.interp.tasks.tasks import Line, current


class Wakes:
    """On one machine the agent reads whom its store wakes. A worker does not, so there a task looks every `poll_ms`."""

    def __init__(self, poll_ms: float = inf) -> None:
        self.on_commit: Callable[[], None] = lambda: None  # of something that may have ended a wait
        self._poll_ms = poll_ms
        self._lines: dict[int, Line] = {}

    def follow(self, writes: WriteQueue) -> None:
        """Says that what has just been written may end another event's wait."""
        writes.then(self.on_commit)

    def wake_in(self, event: int) -> None:
        for task in list(self._lines.get(event, ())):
            task.wake()

    def wait(self, event: int, is_over: Callable[[], object], ms_left: Callable[[], float] = lambda: inf) -> None:
        """Returns once `is_over`, or when no time is left."""
        task = current()
        while not is_over() and (left := ms_left()) > 0:
            ms, line = min(left, self._poll_ms), self._lines.setdefault(event, Line())
            timer = None if ms == inf else task.scheduler.set_timer(int(ms) * NS_PER_MS, task.wake)
            try:
                task.suspend(line)
            finally:
                if timer:
                    task.scheduler.clear_timer(timer)
                if not line and self._lines.get(event) is line:
                    del self._lines[event]
