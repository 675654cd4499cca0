"""Reads and writes numbers, dates and names as text, for JSON and CSV. A reader gives None for unfit text."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from math import isinf

from kavach.data.json_text import compiled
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
    return None if isinf(number) else number


def read_decimal(digits: str) -> Decimal | None:
    """The exact number with its scale. Its size is judged before an exponent is multiplied out."""
    if len(digits) < DECIMAL_DIGITS and "e" not in digits and "E" not in digits and (number := Decimal(digits)):
        return number
    mantissa, _, exponent = digits.lower().partition("e")
    if len(mantissa) > DECIMAL_DIGITS + 3 or len(exponent.lstrip("+-0")) > len(str(DECIMAL_DIGITS)):
        return None
    try:
        return decimal_of(Decimal(digits))
    except Panic:
        return None


def read_date(text: str) -> tuple[int, ...] | None:
    """The fields of a `Date`, from `2026-11-04`."""
    import datetime

    if len(text) != 10 or text[4] != "-" or text[7] != "-":  # Python also reads `20261104` and `2026-W45-3`
        return None
    try:
        day = datetime.date.fromisoformat(text)
    except ValueError:
        return None
    return day.year, day.month, day.day


def read_date_time(text: str) -> tuple[int, ...] | None:
    """The fields of a `DateTime`: moved to UTC if the text has an offset, and cut at the millisecond."""
    import datetime

    if not compiled(_ISO_DATE_TIME).fullmatch(text):
        return None
    try:
        at = datetime.datetime.fromisoformat(text.upper())
        at = at.astimezone(datetime.UTC) if at.tzinfo else at
    except (ValueError, OverflowError):
        return None
    return at.year, at.month, at.day, at.hour, at.minute, at.second, at.microsecond // 1000


def iso(moment: Sequence[int]) -> str:
    """A `Date` or a `DateTime` as ISO 8601 text."""
    if len(moment) == 3:
        return "%04d-%02d-%02d" % tuple(moment)  # noqa: UP031 - twice as quick as `format`
    return ("%04d-%02d-%02dT%02d:%02d:%02d.%03dZ" % tuple(moment)).replace(".000Z", "Z")  # noqa: UP031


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
