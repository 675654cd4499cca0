"""The moments at which a schedule is due, in milliseconds since 1970 began in UTC.

`cronsim` gives the local times, and is told of no zone: with one, it misses times where clocks change by half an hour,
and can give a moment that has passed.

A schedule for every hour of the day keeps its pace when clocks change: it is due whenever they show one of its times.
Any other is due once for each of its times, when the clocks first show that time or a later one.
"""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from cronsim import CronSim

from kavach.data.zones import MILLISECOND, local_at, moment_of, moments_of, zone_named


class Times:
    """The due times of one cron text in one zone, both of which the checker has accepted."""

    def __init__(self, cron: str, zone: str) -> None:
        self._cron, self._zone = cron, zone_named(zone)
        self._is_for_every_hour = len(CronSim(cron, datetime.min).hours) == 24
        self._last: tuple[int, int | None] | None = None  # a schedule asks the same at each look

    def next_after(self, moment: int) -> int | None:
        """None if there is none in the next 50 years, or before the year 10000."""
        if self._last is None or self._last[0] != moment:
            self._last = moment, self._search(moment)
        return self._last[1]

    def _search(self, moment: int) -> int | None:
        found = []
        with suppress(OverflowError):
            now = local_at(moment, self._zone)
            set_back = moments_of(now, self._zone)[-1] - moment  # earlier times that the clocks are about to show again
            for local in CronSim(self._cron, now - set_back * MILLISECOND):
                moments = moments_of(local, self._zone) if self._is_for_every_hour else [moment_of(local, self._zone)]
                found += [each for each in moments if each > moment]
                if moments and moments[0] > moment:
                    break
        return min(found, default=None)

    def latest(self, first: int, now: int) -> int:
        """The last one up to `now`, given one that is not after it. It takes a few dozen steps for any span."""

        def is_last(moment: int) -> bool:
            return (due := self.next_after(moment)) is None or due > now

        return first if is_last(first) else first + bisect_left(range(first, now), True, key=is_last)

    def between(self, first: int, end: int) -> Iterator[int]:
        """From a due time, up to but not including `end`."""
        due: int | None = first
        while due is not None and due < end:
            yield due
            due = self.next_after(due)

    def shown(self, moment: int) -> str:
        return f"{local_at(moment, self._zone).isoformat(' ', 'minutes')} {self._zone.key}"
