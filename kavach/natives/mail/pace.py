"""Holds a mailbox back while many of its events run here, so that a backlog takes bounded memory."""

from collections.abc import Callable

from kavach.agents.keys import Conflict
from kavach.agents.started import Activity, EventStatus, Started
from kavach.interp.tasks.tasks import sleep

_MOST_EVENTS = 50
_MOST_BYTES = 50_000_000
_LOOK_SECONDS = 0.02


class Pace:
    """An event that waits for a person or a timer does not count: it is soon parked, and holds no other back."""

    def __init__(self, agent: Started, has_room: Callable[[], bool]) -> None:
        """`has_room` says whether the server takes another event."""
        self._agent, self._has_room = agent, has_room
        self._sizes: dict[int, int] = {}  # of the messages, by their events
        self.is_posting = False

    def post(self, send: Callable[[], EventStatus | Conflict], size: int) -> EventStatus | Conflict:
        while self._agent.runs_here and not (self._has_room() and self._fits(size)):
            sleep(_LOOK_SECONDS)
        self.is_posting = True
        try:
            found = send()
        finally:
            self.is_posting = False
        if self._agent.runs_here and isinstance(found, EventStatus):
            self._sizes[found.row.id] = size
        sleep(0)
        return found

    def _fits(self, size: int) -> bool:
        if self._is_full(size):
            self._sizes = {event: size for event, size in self._sizes.items() if self._is_running(event)}
        return not self._is_full(size)

    def _is_full(self, size: int) -> bool:
        return bool(self._sizes) and (
            len(self._sizes) >= _MOST_EVENTS or sum(self._sizes.values()) + size > _MOST_BYTES
        )

    def _is_running(self, event: int) -> bool:
        status = self._agent.status(event)
        return status is not None and status.ending is None and status.activity is Activity.RUNNING
