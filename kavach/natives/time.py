"""`std.time`. A `Date` and a `DateTime` both start with year, month and day, so they share their calendar methods."""

from datetime import MAXYEAR, MINYEAR, date, datetime, timedelta

from kavach.data import scalars
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import current_machine, make
from kavach.interp.tasks import tasks
from kavach.interp.values import Record, Value
from kavach.natives.registry import native

_EPOCH = datetime(1970, 1, 1)
_MILLISECOND = timedelta(milliseconds=1)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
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
def weekday(value: Record) -> Value:
    return make(f"std.time.Weekday.{_WEEKDAYS[_day(value).weekday()]}")
