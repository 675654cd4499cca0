"""Tells a run's events to its reader, its hooks and the run that delegated to it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

from kavach.ai.assistant.records import record
from kavach.ai.assistant.team import Team
from kavach.interp.tasks.tasks import Scope, current
from kavach.interp.values import Record, Value

_ENDS = ("Finished", "Failed")
_TEXTS = ("TextDelta", "ThinkingDelta")


class Events:
    """A hook may wait, and several tasks emit. So hooks' calls queue, and one task at a time works the queue off."""

    def __init__(self, team: Team, reader: Callable[[Record], None] | None, above: Events | None) -> None:
        self._team = team
        self._reader = reader
        self._above = above
        self._queue: deque[tuple[Callable[[Record], None], Record]] = deque()
        self._is_telling = False
        self.has_reader: bool = reader is not None or (above is not None and above.has_reader)

    @property
    def are_heard(self) -> bool:
        return self.has_reader or bool(self._team.all("hooks")) or (self._above is not None and self._above.are_heard)

    @property
    def holds_text(self) -> bool:
        return bool(self._team.all("output_guards"))

    def emit(self, name: str, *fields: Value) -> None:
        if self.are_heard:
            self._pass_on(name, record(f"Event.{name}", *fields))

    def give_way(self) -> None:
        """Lets the reader act on what it has been told, before the run does something that cannot be undone."""
        if self.has_reader:
            with Scope() as scope:
                current().spawn(lambda: None, scope).join()
        current().stop_if_cancelled()

    def _pass_on(self, name: str, event: Record) -> None:
        if self._reader:
            self._reader(event)
        self._queue.extend([(hook, event) for hook in self._team.all("hooks")])
        if self._above and name not in _ENDS and not (name in _TEXTS and self._above.holds_text):
            self._above._pass_on(name, event)
        if self._is_telling:
            return
        self._is_telling = True
        try:
            while self._queue and not current().cancelled:  # the task that ends the run tells the rest
                hook, event = self._queue.popleft()
                hook(event)
        finally:
            self._is_telling = False
