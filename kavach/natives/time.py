"""`std.time`. `Date`, `DateTime` and `LocalTime` all start with year, month and day, so they share methods."""

import re
from datetime import MAXYEAR, MINYEAR, date, datetime, timedelta, timezone
from typing import TYPE_CHECKING

from kavach.data import scalars
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import current_machine, make
from kavach.interp.tasks import tasks
from kavach.interp.values import Record, Value
from kavach.natives.registry import native

if TYPE_CHECKING:
    from zoneinfo import ZoneInfo

_EPOCH = datetime(1970, 1, 1)
_MILLISECOND = timedelta(milliseconds=1)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = "January February March April May June July August September October November December"
_OUT_OF_RANGE = f"the date would be outside the years {MINYEAR} to {MAXYEAR}"


@native("std.time.now_ms", effect="Time")
def now_ms() -> int:
    return current_machine().clock.now_ms()


@native("std.time.monotonic_ms", effect="Time")
def monotonic_ms() -> int:
    return current_machine().clock.monotonic_ms()


@native("std.time.freeze", effect="Time")
def freeze(ms: int) -> None:
    clock = current_machine().clock
    if not clock.virtual:
        raise Panic("`time.freeze` is for tests: the real clock cannot be set")
    clock.freeze(ms)


@native("std.time.sleep")
def sleep(duration: Record) -> None:
    sleep_ms(duration.get("ms"))


@native("std.time.sleep_ms")
def sleep_ms(ms: int) -> None:
    tasks.sleep(max(ms, 0) / 1000)


@native("std.time.is_real_date")
def is_real_date(year: int, month: int, day: int) -> bool:
    try:
        date(year, month, day)
    except (ValueError, OverflowError):
        return False
    return True


@native("std.time.parse_date")
def parse_date(text: str) -> Value:
    if (parts := scalars.read_date(text.strip())) is None:
        raise Failure(make("std.time.DateError.Invalid", text))
    return make("std.time.Date", *parts)


@native("std.time.utc")
def utc(ms: int) -> Value:
    try:
        moment = _EPOCH + ms * _MILLISECOND
    except OverflowError:
        raise Panic(_OUT_OF_RANGE) from None
    return make("std.time.DateTime", *moment.timetuple()[:6], moment.microsecond // 1000)


def _day(value: Record) -> date:
    return date(value[0], value[1], value[2])


def _moved(value: Record, year: int, month: int, day: int) -> Record:
    return type(value)([year, month, day, *value[3:]])


native("std.time.Date.iso")(scalars.iso)
native("std.time.DateTime.iso")(scalars.iso)


@native("std.time.DateTime.to_ms")
def to_ms(value: Record) -> int:
    return (datetime(*value[:6]) - _EPOCH) // _MILLISECOND + int(value[6])


@native("std.time.Date.add_days")
@native("std.time.DateTime.add_days")
def add_days(value: Record, days: int) -> Record:
    try:
        later = _day(value) + timedelta(days)
    except OverflowError:
        raise Panic(_OUT_OF_RANGE) from None
    return _moved(value, later.year, later.month, later.day)


@native("std.time.Date.add_months")
@native("std.time.DateTime.add_months")
def add_months(value: Record, months: int) -> Record:
    from calendar import monthrange

    start = _day(value)
    year, months_in = divmod(start.year * 12 + start.month - 1 + months, 12)
    if not MINYEAR <= year <= MAXYEAR:
        raise Panic(_OUT_OF_RANGE)
    _, last_day = monthrange(year, months_in + 1)
    return _moved(value, year, months_in + 1, min(start.day, last_day))


@native("std.time.Date.days_until")
@native("std.time.DateTime.days_until")
def days_until(value: Record, other: Record) -> int:
    return (_day(other) - _day(value)).days


@native("std.time.Date.weekday")
@native("std.time.DateTime.weekday")
@native("std.time.LocalTime.weekday")
def weekday(value: Record) -> Value:
    return make(f"std.time.Weekday.{_WEEKDAYS[_day(value).weekday()]}")


@native("std.time.Date.format")
@native("std.time.DateTime.format")
@native("std.time.LocalTime.format")
def formatted(value: Record, pattern: str) -> str:
    """`strftime` depends on the system and the locale, and a replay needs the same text everywhere."""
    month, day = _MONTHS.split()[value[1] - 1], _WEEKDAYS[_day(value).weekday()]
    codes: dict[str, str] = {"%Y": f"{value[0]:04}", "%B": month, "%b": month[:3], "%A": day, "%a": day[:3], "%%": "%"}
    numbers = dict(zip("mdHMS", value[1:], strict=False))
    if (hour := numbers.get("H")) is not None:
        numbers["I"], codes["%p"] = hour % 12 or 12, "AM" if hour < 12 else "PM"
    for letter, number in numbers.items():
        codes |= {f"%{letter}": f"{number:02}", f"%-{letter}": str(number)}

    def written(code: re.Match[str]) -> str:
        if code[0] not in codes:
            raise Panic(f"a `{value.variant.name}` has no code `{code[0]}`", hint=f"it has `{' '.join(codes)}`")
        return codes[code[0]]

    return re.sub(r"%-?.?", written, pattern)


def _zone(name: str) -> "ZoneInfo":
    from kavach.check.zones import is_zone, zone_hint
    from kavach.data.zones import zone_named

    if not is_zone(name):
        raise Failure(make("std.time.ZoneError.Unknown", name, zone_hint(name[:100])))
    return zone_named(name)


@native("std.time.DateTime.local")
def local(value: Record, zone: str) -> Value:
    from kavach.data.zones import local_at

    try:
        shown = local_at(moment := to_ms(value), _zone(zone))
    except OverflowError:
        raise Panic(_OUT_OF_RANGE) from None
    offset = make("Duration", (shown - _EPOCH) // _MILLISECOND - moment)
    return make("std.time.LocalTime", *shown.timetuple()[:6], shown.microsecond // 1000, offset)


@native("std.time.Date.at")
def at(day: Record, hour: int, minute: int, second: int, zone: str) -> Value:
    from kavach.data.zones import moment_of

    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60):
        raise Panic(f"{hour:02}:{minute:02}:{second:02} is no time of day")
    return utc(moment_of(datetime(day[0], day[1], day[2], hour, minute, second), _zone(zone)))


@native("std.time.LocalTime.utc")
def local_to_utc(value: Record) -> Value:
    return utc(to_ms(value) - value[7][0])


@native("std.time.LocalTime.iso")
def local_iso(value: Record) -> str:
    shown = datetime(*value[:6]).replace(microsecond=value[6] * 1000, tzinfo=timezone(value[7][0] * _MILLISECOND))
    return shown.isoformat(timespec="milliseconds" if value[6] else "seconds")
