"""Converts between moments and the times that the clocks of a time zone show, for `std.time` and for schedules.

A moment is milliseconds since 1970 began in UTC, and a local time is a `datetime` with no zone. Outside the years 1 to
9999 the functions raise `OverflowError`.
"""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo

MILLISECOND = timedelta(milliseconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@cache
def zone_named(name: str) -> ZoneInfo:
    """For a name that `check.zones` accepts. The rules are the `tzdata` package's, so all workers have the same."""
    with files("tzdata").joinpath("zoneinfo", *name.split("/")).open("rb") as file:
        return ZoneInfo.from_file(file, name)


def local_at(moment: int, zone: ZoneInfo) -> datetime:
    return (_EPOCH + moment * MILLISECOND).astimezone(zone).replace(tzinfo=None, fold=0)


def moments_of(local: datetime, zone: ZoneInfo) -> list[int]:
    """When the clocks show this time, in order: never if they skip it, and twice if they go back over it."""
    before, after = _by_each_offset(local, zone)
    return [] if before > after else sorted({before, after})


def moment_of(local: datetime, zone: ZoneInfo) -> int:
    """The first moment at which the clocks show this time or a later one. So it keeps times in their order."""
    before, after = _by_each_offset(local, zone)
    if before <= after:
        return before
    return after + bisect_left(range(after, before), local, key=lambda moment: local_at(moment, zone))


def _by_each_offset(local: datetime, zone: ZoneInfo) -> list[int]:
    """The moment by the offset from before the clocks change, and by that from after."""
    return [(local.replace(tzinfo=zone, fold=fold) - _EPOCH) // MILLISECOND for fold in (0, 1)]
