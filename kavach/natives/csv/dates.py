"""Reads dates in CSV cells. `01/02/2024` has two readings, and takes the order that the rest of its column shows."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from kavach.data import scalars
from kavach.interp.machine import make
from kavach.interp.values import Value
from kavach.natives.csv.cells import BadCell

_LONGEST = 80
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {short: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for short in (name, name[:3])}
_MONTHS["sept"] = 9
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?,? )?"
_PART = r"([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_GAP = r"(?:[-/]|[.,]? |\.)"
_TIME = rf"([0-9]{{1,2}})(:[0-9]{{2}}(?::[0-9]{{2}}(?:\.[0-9]+)?)?) ?([ap]m)? ?(utc|gmt|{scalars.ISO_ZONE})?"
_MOMENT = re.compile(rf"{_WEEKDAY}{_PART}{_GAP}{_PART}{_GAP}{_PART}(?:(?:t|,? ){_TIME})?")


class _Readings(NamedTuple):
    """A cell's ISO date if the day comes before the month, and if it comes after; and its ISO time of day."""

    day_first: str | None = None
    month_first: str | None = None
    time: str = ""


def _readings(cell: str) -> _Readings:
    found = _MOMENT.fullmatch(" ".join(cell.lower().split())) if len(cell) <= _LONGEST else None
    if found is None:
        return _Readings()
    first, second, third, hour, rest, half, zone = found.groups()
    if half and not 1 <= int(hour) <= 12:
        return _Readings()
    time = ""
    if hour:
        hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
        time = f"T{hours:02}{rest}{zone if zone and zone[0] in '+-' else ''}"
    if len(first) == 4 and first.isdigit():
        return _Readings(_iso(first, second, third), _iso(first, second, third), time)
    day_first, month_first = _iso(third, second, first), _iso(third, first, second)
    if first in _MONTHS or second in _MONTHS:
        day_first = month_first = day_first or month_first
    return _Readings(day_first, month_first, time)


def _iso(year: str, month: str, day: str) -> str | None:
    text = f"{year}-{_MONTHS.get(month, month):0>2}-{day:0>2}"
    return text if scalars.read_date(text) else None


class DateColumn:
    """The reader of one column of dates."""

    def __init__(self, with_time: bool, cells: Iterable[str]) -> None:
        self._with_time = with_time
        self._readings = {cell: _readings(cell) for cell in cells}
        self._day_is_first = {bool(day) for day, month, _ in self._readings.values() if bool(day) != bool(month)}

    def read(self, cell: str) -> Value:
        day_first, month_first, time = self._readings[cell]
        date = day_first or month_first
        if day_first and month_first and day_first != month_first:
            if len(self._day_is_first) != 1:
                raise BadCell(f"the day could be first or second; write `{day_first}` or `{month_first}`")
            date = day_first if True in self._day_is_first else month_first
        fields = scalars.read_date_time(date + (time or "T00:00")) if date else None
        if fields is None:
            raise BadCell(self._advice(cell))
        if self._with_time:
            return make(scalars.DATE_TIME, *fields)
        if any(fields[3:]) or fields[:3] != scalars.read_date(date or ""):
            raise BadCell("a `Date` has no time of day; remove the time, or make the field a `DateTime`")
        return make(scalars.DATE, *fields[:3])

    def _advice(self, cell: str) -> str:
        example = "`2026-11-04 09:30:00`" if self._with_time else "`2026-11-04`"
        if re.fullmatch(r"[0-9]{5}(?:[.,][0-9]+)?", cell):
            return f"this looks like a spreadsheet's count of days; format the column as a date, such as {example}"
        return f"expected a date that exists, with all four digits of its year, such as {example}"
