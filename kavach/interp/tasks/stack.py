"""The call stack of a run. It limits the depth of calls, and lets the scheduler interrupt running code.

A call compares `depth` with `limit`, and a loop reads `alarm`. Either goes to `check` only when something is up, so
the usual cost is one comparison. `ring` makes both go there, and is safe from a thread or a signal handler.

Calls between Python functions use no C stack, so deep recursion needs only a high enough recursion limit. That limit
also protects C code, such as a JSON reader, from input that is nested too deeply. So it is raised in steps, as far as
the program really goes, and put back when the run ends.
"""

import sys
from _thread import allocate_lock
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kavach.interp.errors import Panic, Site

MAX_DEPTH = 10_000

_FIRST_STEP = 64
_SPARE_FRAMES = 3_000  # for the host, the natives and the compiler
_FRAMES_PER_CALL = 24  # for the wrappers, natives and handlers between two bodies
_FRAMES_PER_LEVEL = 3  # of nesting in a body


class RecursionLimit:
    """Python's recursion limit, which all threads share: the most that anyone needs now, or else the host's own."""

    def __init__(self) -> None:
        self._lock = allocate_lock()
        self._needs: dict[object, int] = {}
        self._hosts = self._last_set = 0

    def need(self, who: object, frames: int) -> None:
        """Replaces what `who` needed before. Needing 0 ends the need."""
        with self._lock:
            if sys.getrecursionlimit() != self._last_set:
                self._hosts = sys.getrecursionlimit()
            self._needs = {each: most for each, most in (self._needs | {who: frames}).items() if most}
            self._last_set = max([self._hosts, *self._needs.values()])
            sys.setrecursionlimit(self._last_set)

    @contextmanager
    def exactly(self, frames: int) -> Iterator[None]:
        """For a short call of C code, which a limit that is too high would let overflow the stack."""
        with self._lock:
            before = sys.getrecursionlimit()
            sys.setrecursionlimit(frames)
            try:
                yield
            finally:
                sys.setrecursionlimit(before)


RECURSION_LIMIT = RecursionLimit()


class CallStack:
    """The depth of a run's calls, and its alarm. A run takes place inside `with stack:`."""

    __slots__ = ("_allowed", "_tallest", "alarm", "depth", "limit", "on_alarm")

    def __init__(self) -> None:
        self.depth = 0
        self.limit = self._allowed = _FIRST_STEP
        self.alarm = False
        self.on_alarm: Callable[[], None] = lambda: None
        self._tallest = 0

    def __enter__(self) -> None:
        self.limit = self._allowed = _FIRST_STEP
        self._make_room()

    def __exit__(self, *_: object) -> None:
        RECURSION_LIMIT.need(self, 0)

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
        RECURSION_LIMIT.need(self, _SPARE_FRAMES + self._allowed * per_call)
