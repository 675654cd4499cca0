"""Counts the depth of calls, and is where running code looks up from its work.

A call compares `depth` with `limit`, and a loop reads `alarm`. Either goes to `check` only when something is up, so
the usual cost is one comparison. `ring` makes both go there, and is safe from a thread or a signal handler.

Calls between Python functions use no C stack, so deep recursion needs only a high enough recursion limit. That limit
also protects C code, such as a JSON reader, from input that is nested too deeply. So it is raised in steps, as far as
the program really goes.
"""

import sys
from collections.abc import Callable

from kavach.interp.errors import Panic, Site

MAX_DEPTH = 10_000

_FIRST_STEP = 64
_SPARE_FRAMES = 3_000  # for the host, the natives and the compiler
_FRAMES_PER_CALL = 24  # for the wrappers, natives and handlers between two bodies
_FRAMES_PER_LEVEL = 3  # of nesting in a body


class CallStack:
    __slots__ = ("_allowed", "_tallest", "alarm", "depth", "limit", "on_alarm")

    def __init__(self) -> None:
        self.depth = 0
        self.limit = self._allowed = _FIRST_STEP
        self.alarm = False
        self.on_alarm: Callable[[], None] = lambda: None
        self._tallest = 0

    def ring(self) -> None:
        self.alarm = True
        self.limit = 0

    def answer(self) -> None:
        """Lets the scheduler act on the alarm. It may stop the running task."""
        self.alarm = False
        self.limit = self._allowed
        self.on_alarm()

    def check(self, site: Site | None) -> None:
        """For a call that finds `depth` at or past `limit`."""
        if self.depth >= MAX_DEPTH:
            raise Panic(f"recursion too deep: more than {MAX_DEPTH:,} calls are under way").at(site)
        if self.depth >= self._allowed:
            self._allowed = min(2 * self.depth, MAX_DEPTH)
            self._make_room()
        self.answer()

    def fit(self, height: int) -> None:
        """Makes room for a body whose expressions nest this deeply."""
        if height > self._tallest:
            self._tallest = height
            self._make_room()

    def _make_room(self) -> None:
        needed = _SPARE_FRAMES + self._allowed * (_FRAMES_PER_CALL + _FRAMES_PER_LEVEL * self._tallest)
        if needed > sys.getrecursionlimit():
            sys.setrecursionlimit(needed)
