"""Reads the time from which an operator wants to see the audit log."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from kavach.interp.errors import NotDone

_SECONDS = {"second": 1, "minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800}
_UNITS = {spelling: size for unit, size in _SECONDS.items() for spelling in (unit[0], unit, f"{unit}s")}
_UNITS |= {"sec": 1, "min": 60}
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,6})?)[ .]?([a-z]+) ?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?=$|[T ][0-9]{2}:)")
_TIME_OF_DAY = re.compile(r"[0-9]{2}:[0-9]{2}")
_REGIONAL_DATE = re.compile(r"([0-9]{1,2})[-/.]([0-9]{1,2})[-/.]([0-9]{4}|[0-9]{2})(?![0-9])")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FORMS = "give a date such as 2027-01-31, a time such as 2027-01-31T09:30+01:00, or a length such as 90m, 2h or 7d"


def moment_of(text: str, now: int) -> int:
    """In milliseconds. A date or a time with no offset is in UTC, as the log is. Raises `NotDone`."""
    text = text.strip()
    parts = _PART.findall(text)
    if parts and not _PART.sub("", text) and all(unit in _UNITS for _, unit in parts):
        return max(now - round(sum(float(number) * _UNITS[unit] for number, unit in parts) * 1000), 0)
    if regional := _REGIONAL_DATE.match(text):
        raise _ambiguous(text, *regional.groups())
    if _DATE.match(text):
        return max(_ms(_parsed(text, text)), 0)
    if _TIME_OF_DAY.match(text):  # the last time that a clock showed it
        return now - (now - _ms(_parsed(f"1970-01-01T{text}", text))) % (_SECONDS["day"] * 1000)
    raise NotDone(f"`{text}` is not a date, a time or a length of time", _FORMS)


def _parsed(iso: str, text: str) -> datetime:
    try:
        found = datetime.fromisoformat(iso.removesuffix(" UTC"))
    except ValueError:
        raise NotDone(f"there is no date or time `{text}`", _FORMS) from None
    return found if found.tzinfo else found.replace(tzinfo=UTC)


def _ms(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(milliseconds=1)


def _ambiguous(text: str, first: str, second: str, year: str) -> NotDone:
    readings = set()
    for month, day in [(first, second), (second, first)] if len(year) == 4 else []:
        with suppress(ValueError):
            readings.add(date(int(year), int(month), int(day)).isoformat())
    hint = f"write {' or '.join(sorted(readings))}" if readings else _FORMS
    return NotDone(f"`{text}` is ambiguous: a date needs its year first, then its month, then its day", hint)
