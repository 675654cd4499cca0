"""Exact decimal arithmetic for SQLite, which has only integers and floats.

A float stands for the decimal that it prints as, if that has at most 15 digits: no two such decimals share a float.
These functions compute with those decimals. Where a result has more digits, they give a float that stands for no
decimal, so that reading it as a `Decimal` is an error and never a rounded amount.

A trigger, a generated column or another program computes in floats, and 100.1 - 100 is then 0.0999999999999943. Some
such errors have only 15 digits. So a float of more than 8 places stands for a decimal only up to 12 digits.
"""

import math
import re
from collections import Counter
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import NamedTuple

SAFE_DIGITS = 12  # with any number of places
_MOST_PLACES = 8  # with more digits than that
KEPT = "15 digits, or 12 with over 8 places"
_WIDE = Context(prec=700, traps=[])  # which holds the sum of any two floats
_NUMBER = re.compile(r"\s*[+-]?(?:[0-9]+(\.[0-9]*)?|(\.[0-9]+))([eE][+-]?[0-9]{1,3})?\s*")
_OPERATIONS = {"+": _WIDE.add, "-": _WIDE.subtract, "*": _WIDE.multiply, "/": _WIDE.divide}

Cell = int | float | str | bytes | None


class Inexact(Exception):
    """A statement cannot be worked out without changing an amount."""


def too_long(number: Decimal) -> str:
    return f"SQLite's numbers keep {KEPT}, and {number:f} has more"


def decimal_in(number: float) -> Decimal | None:
    """The decimal that a float stands for, if it stands for one."""
    text = f"{number:.15g}"
    if not math.isfinite(number):
        return None
    near = Decimal(text)
    _, digits, exponent = near.as_tuple()
    if len(digits) > SAFE_DIGITS and -int(exponent) > _MOST_PLACES:
        return None
    if float(text) == number:
        return near
    # SQLite reads a few numbers with five or more places as the float next to the nearest.
    is_misread = abs(float(text) - number) <= math.ulp(number) and int(exponent) <= -5
    return near if is_misread else None


def fits(number: Decimal) -> bool:
    """Whether SQLite can hold it as a number."""
    return decimal_in(float(number)) == number


def _number(cell: int | float | str | bytes) -> tuple[int | Decimal, bool]:
    """Its value, and whether that is exact."""
    if isinstance(cell, int):
        return cell, True
    if isinstance(cell, float):
        exact = decimal_in(cell)
        return (Decimal(cell), False) if exact is None else (exact, True)
    if isinstance(cell, bytes) or not (parts := _NUMBER.fullmatch(cell)):
        raise Inexact(f"{cell[:40]!r} is not a number, so nothing can be computed from it")
    return (Decimal(cell) if parts.lastindex or len(cell) > 18 else int(cell)), True


def _cell(number: int | Decimal, is_exact: bool) -> Cell:
    if isinstance(number, int) and -(2**63) <= number < 2**63:
        return number
    near = float(Decimal(number))
    if is_exact and decimal_in(near) == number:
        return near
    while near and decimal_in(near) is not None:
        near = math.nextafter(near, math.copysign(math.inf, near))
    return near


def compute(operator: str, left: Cell, right: Cell, needs_remainder: int) -> Cell:
    """`left operator right`. With `needs_remainder`, whole numbers may be amounts."""
    if left is None or right is None:
        return None
    (a, is_a_exact), (b, is_b_exact) = _number(left), _number(right)
    if operator == "/" and not b:
        return None
    result, is_exact = _OPERATIONS[operator](a, b), is_a_exact and is_b_exact
    if isinstance(a, int) and isinstance(b, int):
        if needs_remainder and result != int(result):  # and SQLite keeps the amount 10.00 as the integer 10
            raise Inexact(f"SQLite would drop the remainder of {a} / {b}: multiply by 1.0 first")
        return _cell(int(result), True)
    if is_exact and operator != "/" and str in (type(left), type(right)) and not fits(result):
        raise Inexact(too_long(result))  # a text column would take the float's first digits, and show no sign of it
    return _cell(result, is_exact)


def rounded(cell: Cell, places: int) -> Cell:
    """For SQLite's `round` to finish. Alone, some versions of it take 1.005 for the float just below."""
    number = decimal_in(cell) if isinstance(cell, float) else None
    if isinstance(cell, str) and _NUMBER.fullmatch(cell):
        number = Decimal(cell)
    if number is None or -int(number.as_tuple().exponent) <= places:
        return cell
    return float(number.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP, _WIDE))


class _Total(NamedTuple):
    sum: Decimal = Decimal(0)
    values: int = 0
    is_whole: bool = True
    is_exact: bool = True


class Sums:
    """`sum` and `avg`, of the values that `group_concat(quote(…))` has listed.

    They are no aggregates of Python's, which crash the process on a window that has no rows.
    """

    def __init__(self) -> None:
        self._last = "", _Total()  # a running total lists the same values again, and one more

    def sum(self, listed: str | None) -> Cell:
        total = self._total(listed)
        return _cell(int(total.sum) if total.is_whole else total.sum, total.is_exact) if total.values else None

    def average(self, listed: str | None) -> Cell:
        total = self._total(listed)
        return _cell(_WIDE.divide(total.sum, total.values), total.is_exact) if total.values else None

    def _total(self, listed: str | None) -> _Total:
        listed = f"{listed}," if listed else ""
        known, total = self._last if listed.startswith(self._last[0]) else ("", _Total())
        sum, values, is_whole, is_exact = total
        for text, times in Counter(listed[len(known) :].split(",")[:-1]).items():
            if text != "NULL":
                number, is_one_exact = _number(_unquoted(text))
                sum, values = _WIDE.fma(number, times, sum), values + times
                is_whole, is_exact = is_whole and isinstance(number, int), is_exact and is_one_exact
        self._last = listed, _Total(sum, values, is_whole, is_exact)
        return self._last[1]


def _unquoted(text: str) -> int | float | str:
    if len(text) > 1 and text[0] == text[-1] == "'":
        return text[1:-1]
    parts = _NUMBER.fullmatch(text)
    return text if parts is None else float(text) if parts.lastindex else int(text)


def in_order(left: str, right: str) -> int:
    """The collation for amounts in a text column: numbers by their value, and then any other text."""
    a, b = [(0, Decimal(text), "") if _NUMBER.fullmatch(text) else (1, Decimal(0), text) for text in (left, right)]
    return (a > b) - (a < b)


def against_number(left: str, right: str) -> int:
    """The collation for a text column that is compared with a number. What is no number, such as a date, stays text."""
    if _NUMBER.fullmatch(left) and _NUMBER.fullmatch(right):
        return in_order(left, right)
    return (left > right) - (left < right)
