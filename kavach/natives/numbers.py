"""`Int`, `Float`, `Decimal`, `Bool` and `Duration`: conversions and methods.

Python reads far more as a number than a program should (`1_0`, `nan`, digits of other scripts), so text must match
one of the patterns here first. Decimals are never touched by an operator, which would round to the thread's context.
"""

import math
import re
from decimal import MAX_PREC, ROUND_HALF_EVEN, ROUND_HALF_UP, Context, Decimal
from functools import partial

from kavach.interp.arithmetic import DECIMAL_DIGITS, checked, decimal_add, decimal_of, int_div
from kavach.interp.errors import Failure, OverLimit, Panic
from kavach.interp.machine import make
from kavach.interp.values import INT_MAX, INT_MIN, Char, Value
from kavach.natives.registry import native

_WHOLE = r"([+-]?)([0-9]+)"
_NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_NO_TRAPS = Context(traps=[])
_INT_DIGITS = len(str(INT_MAX))


def _invalid(text: str, expected: str) -> Failure:
    return Failure(make("ParseError.Invalid", text, expected))


def _number_text(text: str) -> str:
    if not (found := re.fullmatch(_NUMBER, text.strip())):
        raise _invalid(text, "a number")
    return found[0]


def _parse_int(text: str) -> int:
    if not (found := re.fullmatch(_WHOLE, text.strip())):
        raise _invalid(text, "a whole number")
    sign, digits = found[1], found[2].lstrip("0") or "0"
    if len(digits) > _INT_DIGITS or (number := _if_fits(int(sign + digits))) is None:
        raise _invalid(text, "a whole number that fits `Int`")
    return number


def _if_fits(number: int) -> int | None:
    return number if INT_MIN <= number <= INT_MAX else None


def _need_finite(value: Value, target: str) -> None:
    if type(value) is float and not math.isfinite(value):
        raise Panic(f"`{target}` cannot hold {'NaN' if math.isnan(value) else 'infinity'}")


@native("Int.new")
def new_int(value: Value) -> int:
    if isinstance(value, str):
        return ord(value) if type(value) is Char else _parse_int(value)
    _need_finite(value, "Int")
    if not INT_MIN - 1 < value < INT_MAX + 1:
        raise OverLimit("integer overflow: the number does not fit the 64 bits of an `Int`")
    return int(value)


@native("Float.new")
def new_float(value: Value) -> float:
    if not isinstance(value, str):
        return float(value)
    number = float(_number_text(value))
    if math.isinf(number):
        raise _invalid(value, "a number that fits `Float`")
    return number


@native("Decimal.new")
def new_decimal(value: Value) -> Decimal:
    _need_finite(value, "Decimal")
    if isinstance(value, str):
        return decimal_of(_parse_decimal(value))
    return decimal_of(Decimal(repr(value) if type(value) is float else value))


def _parse_decimal(text: str) -> Decimal:
    number = Decimal(_number_text(text), _NO_TRAPS)  # NaN when the exponent is absurd
    if not number.is_finite() or max(number.adjusted() + 1, 0) + max(_places(number), 0) > DECIMAL_DIGITS:
        raise _invalid(text, f"a number of at most {DECIMAL_DIGITS:,} digits")
    return number


def _places(number: Decimal) -> int:
    return -int(number.as_tuple().exponent)


@native("Bool.new")
def new_bool(text: str) -> bool:
    word = text.strip().lower()
    if word not in ("true", "false"):
        raise _invalid(text, "true or false")
    return word == "true"


@native("Int.abs")
def int_abs(number: int) -> int:
    return checked(abs(number))


native("Float.abs")(abs)
native("Decimal.abs")(Decimal.copy_abs)
native("Int.min")(min)
native("Decimal.min")(min)
native("Duration.min")(min)
native("Int.max")(max)
native("Decimal.max")(max)
native("Duration.max")(max)


@native("Float.min")
def smaller_float(a: float, b: float) -> float:
    return b if b < a or math.isnan(b) else a


@native("Float.max")
def larger_float(a: float, b: float) -> float:
    return b if b > a or math.isnan(b) else a


@native("Int.clamp")
@native("Float.clamp")
@native("Decimal.clamp")
def clamp(number: Value, low: Value, high: Value) -> Value:
    if not low <= high:
        raise Panic("`clamp` needs `low <= high`")
    return low if number < low else high if number > high else number


@native("Int.checked_add")
def checked_add(a: int, b: int) -> int | None:
    return _if_fits(a + b)


@native("Int.checked_sub")
def checked_sub(a: int, b: int) -> int | None:
    return _if_fits(a - b)


@native("Int.checked_mul")
def checked_mul(a: int, b: int) -> int | None:
    return _if_fits(a * b)


@native("Int.checked_div")
def checked_div(a: int, b: int) -> int | None:
    return None if b == 0 or (a, b) == (INT_MIN, -1) else int_div(a, b)


def _divisor(number: int) -> int:
    if number == 0:
        raise Panic("division by zero")
    return number


@native("Int.div_floor")
def div_floor(a: int, b: int) -> int:
    return checked(a // _divisor(b))


@native("Int.mod")
def mod(a: int, b: int) -> int:
    return a % _divisor(b)


@native("Float.near")
def near(a: float, b: float, tolerance: float) -> bool:
    return a == b or abs(a - b) <= tolerance


def _round(number: Decimal, places: int, rounding: str) -> Decimal:
    if places >= _places(number):
        return number
    unit = Decimal((0, (1,), min(-places, DECIMAL_DIGITS + 1)))
    return decimal_of(number.quantize(unit, rounding, Context(prec=MAX_PREC)))


native("Decimal.round")(partial(_round, rounding=ROUND_HALF_UP))
native("Decimal.round_even")(partial(_round, rounding=ROUND_HALF_EVEN))


@native("Decimal.fixed")
def fixed(number: Decimal, places: int) -> Decimal:
    zero = Decimal((0, (0,), -min(max(places, 0), 2 * DECIMAL_DIGITS)))
    return decimal_add(_round(number, places, ROUND_HALF_UP), zero)
