"""Lets someone outside the program, such as a server's client, hear a model while an agent's event runs."""

from kavach.ai.messages import Delta
from kavach.interp.running import current
from kavach.interp.tasks.tasks import Live


def live_outside() -> Live | None:
    group = current().group
    return group.live if group else None


class Relay:
    """The listener of one request. Make it in the task that sends that."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._speaker = current()
        self._has_spoken = False

    def restart(self) -> None:
        if self._has_spoken:
            self._live("restart", "", self._speaker)

    def delta(self, delta: Delta) -> None:
        if delta.kind == "text":
            self._has_spoken = True
            self._live("text", delta.text, self._speaker)
