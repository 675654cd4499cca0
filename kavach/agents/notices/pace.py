"""When an address gets its next message. Times are in seconds."""

from math import inf

QUIET = 1.0  # for which nothing new must have come, so that a burst is one message
LONGEST_GATHERING = 10.0
LONGEST_GAP = 60.0
LONGEST_BACKOFF = 300.0


class Pace:
    """The pace of one address.

    While notices keep coming, the gap between two messages doubles. So does the wait after each failure in a row.
    """

    def __init__(self) -> None:
        self.has_news = False
        self._first = self._last = -inf  # of the arrivals that wait
        self._is_urgent = False
        self._gap = self._backoff = 0.0
        self._gap_ends = self._retry_at = -inf

    def arrived(self, now: float, time_left: float = inf) -> None:
        """`time_left` is until a deadline. One that is near waits for no gap."""
        self._first, self._last, self.has_news = self._first if self.has_news else now, now, True
        self._is_urgent |= time_left < 3 * LONGEST_GAP

    def is_due(self, now: float) -> bool:
        has_gathered = now >= min(self._last + QUIET, self._first + LONGEST_GATHERING)
        return self.has_news and has_gathered and now >= self._retry_at and (self._is_urgent or now >= self._gap_ends)

    def taken(self) -> None:
        """All that has arrived is in a message, or needs none."""
        self.has_news = self._is_urgent = False

    def sent(self, now: float) -> None:
        is_busy = now < self._gap_ends + LONGEST_GAP
        self._gap = min(2 * self._gap, LONGEST_GAP) if is_busy else QUIET
        self._gap_ends, self._backoff = now + self._gap, 0

    def failed(self, now: float) -> None:
        self._backoff = min(max(2 * self._backoff, 1), LONGEST_BACKOFF)
        self._retry_at, self._first, self.has_news = now + self._backoff, -inf, True
