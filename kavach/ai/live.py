"""Lets someone outside the program, such as a server's client, hear a model while an agent's event runs."""

from collections.abc import Callable

from kavach.ai.messages import Delta
from kavach.interp.running import current

Live = Callable[[str, str], None]


def live_outside() -> Live | None:
    group = current().group
    return group.live if group else None


class Relay:
    """The listener of one request."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._has_spoken = False

    def restart(self) -> None:
        if self._has_spoken:
            self._live("restart", "")

    def delta(self, delta: Delta) -> None:
        if delta.kind == "text":
            self._has_spoken = True
            self._live("text", delta.text)
