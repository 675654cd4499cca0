"""Reads dates in cells.

`01/02/2024` has two readings, and `01/02/24` has three. Such a cell takes the order that the program states, or else
the one that the rest of its column shows. A column never shows that the year is first, since one mistyped day would
do that too: where it could be, the program must say.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from kavach.data import scalars
from kavach.interp.machine import current_machine, make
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
_MOMENT = re.compile(rf"{_WEEKDAY}{_PART}({_GAP}){_PART}{_GAP}{_PART}(?:(?:t|,? ){_TIME})?")
# Excel has put a year of two digits in 1930 to 2029, and also in 1950 to 2049.
_DISPUTED_YEARS = range(30, 50)

_DAY, _MONTH, _YEAR = "DayFirst", "MonthFirst", "YearFirst"  # the variants of `DateOrder`
_ANY = ""  # the order of a date that can be read in only one way


class _Readings(NamedTuple):
    """A cell's ISO date in each order that gives one, and its ISO time of day."""

    dates: dict[str, str]
    time: str = ""
    gap: str = ""  # the mark between its parts
    has_short_year: bool = False


def _readings(cell: str, stated: str | None) -> _Readings:
    found = _MOMENT.fullmatch(" ".join(cell.lower().split())) if len(cell) <= _LONGEST else None
    if found is None:
        return _Readings({})
    first, gap, second, third, hour, rest, half, zone = found.groups()
    if half and not 1 <= int(hour) <= 12:
        return _Readings({})
    time = ""
    if hour:
        hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
        time = f"T{hours:02}{rest}{zone if zone and zone[0] in '+-' else ''}"
    parts = {_DAY: (third, second, first), _MONTH: (third, first, second), _YEAR: (first, second, third)}
    is_long = len(third) == 4
    if len(first) == 4 and first.isdigit():
        parts, is_long = {_ANY: parts[_YEAR]}, True
    elif first in _MONTHS:
        parts = {_ANY: parts[_MONTH]}
    elif second in _MONTHS:
        parts = {_ANY: parts[_YEAR if stated == _YEAR and not is_long else _DAY]}
    dates = {order: date for order, each in parts.items() if (date := _iso(*each))}
    return _Readings(dates, time, gap[0], not is_long)


def _iso(year: str, month: str, day: str) -> str | None:
    if len(year) == 2:
        year = f"{20 if int(year) < _DISPUTED_YEARS.stop else 19}{year}"
    text = f"{year}-{_MONTHS.get(month, month):0>2}-{day:0>2}"
    return text if scalars.read_date(text) else None


def _shown_orders(column: Iterable[_Readings]) -> set[str]:
    """Whether the day or the month is first, in the cells where only one of them can be."""
    return {_DAY if _DAY in each.dates else _MONTH for each in column if (_DAY in each.dates) != (_MONTH in each.dates)}


def _year_may_be_first(column: Iterable[_Readings]) -> bool:
    """Excel puts a short year last. Dashes make that doubtful, as do first parts that vary less than last parts."""
    numeric = [each for each in column if each.dates and _ANY not in each.dates]
    if not numeric or not all(_YEAR in each.dates for each in numeric):
        return False
    if any(each.gap == "-" or each.dates.keys() == {_YEAR} for each in numeric):
        return True
    firsts, lasts = [{int(each.dates[_YEAR][part]) for each in numeric} for part in (slice(2, 4), slice(8, 10))]
    return len(firsts) < len(lasts) or max(firsts) - min(firsts) < max(lasts) - min(lasts)


def usual_dates(with_time: bool, cells: list[str]) -> list[Value]:
    """The value of each cell in ISO's form, which says nothing of the order in others, and None for any other."""
    record = current_machine().library_class(scalars.DATE_TIME if with_time else scalars.DATE)
    read = scalars.read_date_time if with_time else scalars.read_date
    known = {cell: record(fields) for cell in dict.fromkeys(cells) if len(cell) <= _LONGEST and (fields := read(cell))}
    return list(map(known.get, cells))


class DateColumn:
    """The reader of one column of dates. `order` is the variant of `DateOrder` that the program gave."""

    def __init__(self, with_time: bool, cells: Iterable[str], order: str | None) -> None:
        self._with_time, self._order = with_time, order
        self._readings = {cell: _readings(cell, order) for cell in cells}
        column = self._readings.values()
        self._shown = _shown_orders(column)
        self._shown_by_dotted = _shown_orders(each for each in column if each.gap == ".") or {_DAY}
        self._year_may_be_first = _year_may_be_first(column)

    def read(self, cell: str) -> Value:
        readings = self._readings.get(cell)  # a number in a workbook has none
        date = self._date(readings) if readings and readings.dates else None
        fields = scalars.read_date_time(date + (readings.time or "T00:00")) if readings and date else None
        if fields is None:
            raise BadCell(self._advice(cell))
        if self._with_time:
            return make(scalars.DATE_TIME, *fields)
        if any(fields[3:]) or fields[:3] != scalars.read_date(date or ""):
            raise BadCell("a `Date` has no time of day; remove the time, or make the field a `DateTime`")
        return make(scalars.DATE, *fields[:3])

    def _date(self, readings: _Readings) -> str:
        date = readings.dates.get(_ANY) or self._in_order(readings)
        if readings.has_short_year and int(year := date[2:4]) in _DISPUTED_YEARS:
            raise BadCell(f"the year could be 19{year} or 20{year}; write all four of its digits")
        return date

    def _in_order(self, readings: _Readings) -> str:
        dates = readings.dates
        if self._order:
            if self._order not in dates:
                raise BadCell(f"this date does not fit `date_order: DateOrder.{self._order}`")
            return dates[self._order]
        if self._year_may_be_first or dates.keys() == {_YEAR}:
            raise _ambiguous("the year could be first or last", dates)
        dates = {order: date for order, date in dates.items() if order != _YEAR}
        orders = (
            dates if len(set(dates.values())) == 1 else self._shown_by_dotted if readings.gap == "." else self._shown
        )
        if len({dates[order] for order in orders}) != 1:
            raise _ambiguous("the day could be first or second", dates)
        return dates[min(orders)]

    def _advice(self, cell: str) -> str:
        example = "`2026-11-04 09:30:00`" if self._with_time else "`2026-11-04`"
        if re.fullmatch(r"[0-9]{5}(?:[.,][0-9]+)?", cell):
            return f"this looks like a spreadsheet's count of days; format the column as a date, such as {example}"
        return f"expected a date that exists, such as {example}"


def _ambiguous(doubt: str, dates: dict[str, str]) -> BadCell:
    spellings = " or ".join([f"`{date}`" for date in dict.fromkeys(dates.values())])
    options = " or ".join([f"`date_order: DateOrder.{order}`" for order in dates])
    return BadCell(f"{doubt}; write {spellings}, or pass {options}")
