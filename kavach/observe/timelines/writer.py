"""The thread that writes an agent's timelines, a few times a second.

If it falls behind or fails, timelines lose steps, and no event learns of it. A batch that a cluster's database surely
did not get waits until that is back.
"""

import threading
from collections import deque
from collections.abc import Callable

from kavach.agents.stores import Unreachable
from kavach.observe.timelines.changes import Called, Change, Destination

_MOST_QUEUED = 50_000
_MOST_QUEUED_WITH_TEXT = 10_000
_PAUSE = 0.25  # seconds between batches


class Writer:
    """A queue of changes, and the thread that empties it. A step that ends within one pause is written only once."""

    def __init__(self, agent: str, destination: Destination, history: int) -> None:
        self.agent = agent
        self.recovered: set[int] | None = set()  # the events of earlier runs that went on, until a new one begins
        self.trouble = ""
        self.has_warned = False
        self._queue: deque[Change] = deque()
        self._under_way: dict[tuple[int, str], Called] = {}  # by `identity`
        self._destination = destination
        self._history = history
        self._has_work = threading.Event()
        self._is_closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="kavach timelines", daemon=True)
        self._thread.start()

    @property
    def has_room(self) -> bool:
        return len(self._queue) < _MOST_QUEUED

    @property
    def has_room_for_text(self) -> bool:
        return len(self._queue) < _MOST_QUEUED_WITH_TEXT

    def add(self, change: Change) -> None:
        if type(change) is Called and self._under_way:
            self._under_way.pop(change.identity, None)
        self._queue.append(change)
        self._wake()

    def add_under_way(self, step: Called) -> None:
        """For a step that has not ended."""
        self._under_way[step.identity] = step
        self._wake()

    def safely(self, record: Callable[..., object], *args: object) -> None:
        """Calls a function that describes a step. Its failure costs that step, and never the event."""
        try:
            record(*args)
        except Exception as error:  # such as a value too deep to show. Its words might hold a secret
            self.trouble = f"a step could not be described ({type(error).__name__})"

    def close(self) -> None:
        self._is_closing.set()
        self._has_work.set()
        self._thread.join()

    def _wake(self) -> None:
        if not self._has_work.is_set():
            self._has_work.set()

    def _take(self) -> list[Change]:
        """Steps under way are taken first, so that the start of their event, and any later end, is in the queue."""
        taken = {key: self._under_way.pop(key, None) for key in list(self._under_way)}
        batch = [self._queue.popleft() for _ in range(len(self._queue))]
        for change in batch if taken else ():
            if type(change) is Called:
                taken.pop(change.identity, None)
        return [*batch, *filter(None, taken.values())]

    def _work(self) -> None:
        while True:
            is_last = self._is_closing.wait(_PAUSE)
            self._has_work.clear()
            batch = self._take()
            try:
                self._destination.write(batch, self._history)
            except Exception as error:  # whatever it is, the agent goes on
                self._destination.close()
                may_wait = not is_last and len(batch) + len(self._queue) < _MOST_QUEUED_WITH_TEXT
                if may_wait and isinstance(error, Unreachable) and not error.maybe_done:
                    self._queue.extendleft(reversed(batch))
                    continue
                self.trouble = str(error)
            if is_last:
                return self._destination.close()
            if not self._is_closing.is_set():
                self._has_work.wait()
