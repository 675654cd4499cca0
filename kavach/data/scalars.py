"""Reads and writes numbers, dates and names as text, for JSON and CSV. A reader gives None for unfit text."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from kavach.interp.arithmetic import DECIMAL_DIGITS, decimal_of
from kavach.interp.errors import Panic
from kavach.interp.values import INT_MAX, INT_MIN

DATE = "std.time.Date"
DATE_TIME = "std.time.DateTime"

ISO_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
ISO_ZONE = r"(?:[Zz]|[+-][0-9]{2}(?::?[0-5][0-9])?)"
_ISO_DATE_TIME = rf"{ISO_DATE}[Tt ][0-9]{{2}}:[0-9]{{2}}(?::[0-9]{{2}}(?:\.[0-9]+)?)?{ISO_ZONE}?"
_JOINT = r"(?<=[^\W_])(?:(?<!\d)[\s_./-]++(?=[^\W_])|[\s_./-]++(?=[^\W\d_]))"


def read_int(digits: str) -> int | None:
    """`digits` is a JSON number, here and below. Only one with no fraction and no exponent is an `Int`."""
    if len(digits) > 20 or not digits.removeprefix("-").isdigit():
        return None
    number = int(digits)
    return number if INT_MIN <= number <= INT_MAX else None


def read_whole(digits: str) -> int | None:
    """As `read_int`, for any spelling of a whole number: `7.0`, `1e3`."""
    if (plain := read_int(digits)) is not None:
        return plain
    number = read_decimal(digits)
    if number is None or not INT_MIN <= number <= INT_MAX or number != number.to_integral_value():
        return None
    return int(number)


def read_float(digits: str) -> float | None:
    number = float(digits)
    return None if abs(number) == float("inf") else number


def read_decimal(digits: str) -> Decimal | None:
    """The exact number with its scale. Its size is judged before an exponent is multiplied out."""
    mantissa, _, exponent = digits.lower().partition("e")
    if len(mantissa) > DECIMAL_DIGITS + 3 or len(exponent.lstrip("+-0")) > len(str(DECIMAL_DIGITS)):
        return None
    try:
        return decimal_of(Decimal(digits))
    except Panic:
        return None


def read_date(text: str) -> tuple[int, ...] | None:
    """The fields of a `Date`, from `2026-11-04`."""
    from datetime import date

    try:
        return date.fromisoformat(text).timetuple()[:3] if re.fullmatch(ISO_DATE, text) else None
    except ValueError:
        return None


def read_date_time(text: str) -> tuple[int, ...] | None:
    """The fields of a `DateTime`: moved to UTC if the text has an offset, and cut at the millisecond."""
    from datetime import UTC, datetime

    if not re.fullmatch(_ISO_DATE_TIME, text):
        return None
    try:
        moment = datetime.fromisoformat(text.upper())
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None
    return *moment.timetuple()[:6], moment.microsecond // 1000


def iso(moment: Sequence[int]) -> str:
    """A `Date` or a `DateTime` as ISO 8601 text."""
    day = "{:04}-{:02}-{:02}".format(*moment)
    if len(moment) == 3:
        return day
    hour, minute, second, millisecond = moment[3:]
    fraction = f".{millisecond:03}" if millisecond else ""
    return f"{day}T{hour:02}:{minute:02}:{second:02}{fraction}Z"


def fold(name: str) -> str:
    """A name without its case and the joints between its words. `A-` and `1.2` keep their marks."""
    if name.isascii() and name.isalnum():
        return name.lower()
    from unicodedata import normalize

    return re.sub(_JOINT, "", normalize("NFKC", name).replace("\ufeff", "").strip()).casefold()


class Names:
    """Finds which of some names a text means: the one it equals, or else the only one it equals when folded."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = {name: index for index, name in enumerate(names)}
        self._folded: dict[str, int | None] = {}

    def find(self, text: str) -> int | None:
        if text in self._exact:
            return self._exact[text]
        if not self._folded:
            for name, index in self._exact.items():
                self._folded[fold(name)] = None if fold(name) in self._folded else index
        return self._folded.get(fold(text))


def one_of(names: Iterable[str]) -> str:
    """`a`, `b` or `c`, for a message."""
    *most, last = [f"`{name}`" for name in names]
    return f"one of {', '.join(most)} or {last}" if most else last
