"""Counts the depth of calls, and is where running code looks up from its work.

A call compares `depth` with `limit`, and a loop reads `alarm`. Either goes to `check` only when something is up, so
the usual cost is one comparison. `ring` makes both go there, and is safe from a thread or a signal handler.

Calls between Python functions use no C stack, so deep recursion needs only a high enough recursion limit. That limit
also protects C code, such as a JSON reader, from input that is nested too deeply. So it is raised in steps, as far as
the program really goes, and put back when no run is left.
"""

import sys
from _thread import allocate_lock
from collections.abc import Callable

from kavach.interp.errors import Panic, Site

MAX_DEPTH = 10_000

_FIRST_STEP = 64
_SPARE_FRAMES = 3_000  # for the host, the natives and the compiler
_FRAMES_PER_CALL = 24  # for the wrappers, natives and handlers between two bodies
_FRAMES_PER_LEVEL = 3  # of nesting in a body


class _RecursionLimit:
    """Python has one for all threads, so the runs that are under way share it."""

    def __init__(self) -> None:
        self._lock = allocate_lock()
        self._runs = 0
        self._before = 0

    def enter(self) -> None:
        with self._lock:
            if not self._runs:
                self._before = sys.getrecursionlimit()
            self._runs += 1

    def raise_to(self, frames: int) -> None:
        with self._lock:
            sys.setrecursionlimit(max(frames, sys.getrecursionlimit()))

    def leave(self) -> None:
        with self._lock:
            self._runs -= 1
            if not self._runs:
                sys.setrecursionlimit(self._before)


_recursion_limit = _RecursionLimit()


class CallStack:
    """A run takes place inside `with stack:`."""

    __slots__ = ("_allowed", "_tallest", "alarm", "depth", "limit", "on_alarm")

    def __init__(self) -> None:
        self.depth = 0
        self.limit = self._allowed = _FIRST_STEP
        self.alarm = False
        self.on_alarm: Callable[[], None] = lambda: None
        self._tallest = 0

    def __enter__(self) -> None:
        _recursion_limit.enter()
        self.limit = self._allowed = _FIRST_STEP
        self._make_room()

    def __exit__(self, *_: object) -> None:
        _recursion_limit.leave()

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
        per_call = _FRAMES_PER_CALL + _FRAMES_PER_LEVEL * self._tallest
        _recursion_limit.raise_to(_SPARE_FRAMES + self._allowed * per_call)
