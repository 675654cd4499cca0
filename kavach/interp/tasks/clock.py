"""The clock of one run, which is real, or virtual in tests and dry runs."""

from collections.abc import Callable
from time import monotonic_ns, time_ns

NS_PER_MS = 1_000_000


class Clock:
    """A run's source of time. A virtual one moves only when the scheduler advances it, so waits are free and exact."""

    def __init__(self, virtual: bool = False) -> None:
        self.virtual = virtual
        self.on_freeze: Callable[[], None] = lambda: None
        self._started = monotonic_ns()
        self._advanced = 0
        self._wall_at_start = time_ns() if virtual else None

    def elapsed_ns(self) -> int:
        """Since the run began. Timers are set by this."""
        return self._advanced if self.virtual else monotonic_ns() - self._started

    def monotonic_ms(self) -> int:
        return self.elapsed_ns() // NS_PER_MS

    def now_ms(self) -> int:
        """Since the start of 1970, in UTC."""
        wall = time_ns() if self._wall_at_start is None else self._wall_at_start + self._advanced
        return wall // NS_PER_MS

    def freeze(self, ms: int) -> None:
        """Sets the time of day. From here on only the waits of a virtual clock move it."""
        self._wall_at_start = ms * NS_PER_MS - self._advanced
        self.on_freeze()

    def advance(self, ns: int) -> None:
        """Moves a virtual clock on. A real one moves by itself."""
        if self.virtual:
            self._advanced += ns
