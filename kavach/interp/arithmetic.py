"""Arithmetic where Kavach and Python differ. No message here holds an operand, which might be a secret."""

import math
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Clamped, Context, Decimal, DecimalException, Inexact, Rounded

from kavach.interp.errors import OverLimit, Panic
from kavach.interp.values import INT_MAX, INT_MIN

DECIMAL_DIGITS = 100_000
DIVISION_PLACES = 18

# Any result with more digits than the limit, before or after the point, would be rounded or clamped, and so raises.
_EXACT = Context(prec=DECIMAL_DIGITS, Emax=DECIMAL_DIGITS - 1, Emin=-1, clamp=0, traps=[Rounded, Clamped])
_UNBOUNDED = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN, clamp=0, traps=[])
_ZERO = Decimal(0)
_ONE = Decimal(1)


def overflow() -> Panic:
    return OverLimit("integer overflow: the result does not fit the 64 bits of an `Int`")


def _by_zero() -> Panic:
    return Panic("division by zero")


def _too_long() -> Panic:
    return OverLimit(f"a `Decimal` may have at most {DECIMAL_DIGITS:,} digits")


def checked(n: int) -> int:
    if INT_MIN <= n <= INT_MAX:
        return n
    raise overflow()


def int_div(a: int, b: int) -> int:
    """Cuts toward zero."""
    if not b:
        raise _by_zero()
    return checked(a // b if (a < 0) == (b < 0) else -(-a // b))


def int_rem(a: int, b: int) -> int:
    """Has the sign of `a`."""
    if not b:
        raise _by_zero()
    return a % abs(b) if a >= 0 else -(-a % abs(b))


def int_pow(base: int, exponent: int) -> int:
    if exponent < 0:
        raise Panic("an `Int` cannot be raised to a negative power: use a `Float` or a `Decimal`")
    if exponent >= 64 and abs(base) > 1:
        raise overflow()
    return checked(base**exponent)


def float_div(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def float_rem(a: float, b: float) -> float:
    return math.fmod(a, b) if b and not math.isinf(a) else math.nan


def float_pow(base: float, exponent: float) -> float:
    odd = exponent % 2 == 1  # asked first, since a large `Int` loses its last digit as a float
    if -math.inf < base < 0 and not math.isinf(exponent) and exponent % 1 != 0:
        return math.nan
    try:
        size = math.pow(abs(base), exponent)
    except (OverflowError, ValueError):  # too large, or zero to a negative power
        size = math.inf
    return math.copysign(size, base) if odd else size


def decimal_of(number: Decimal) -> Decimal:
    """`number` as Kavach holds it: within the limit, with no positive exponent, and never -0."""
    return decimal_add(number, _ZERO)


def decimal_add(a: Decimal, b: Decimal) -> Decimal:
    try:
        return _EXACT.add(a, b)
    except DecimalException:
        raise _too_long() from None


def decimal_sub(a: Decimal, b: Decimal) -> Decimal:
    try:
        return _EXACT.subtract(a, b)
    except DecimalException:
        raise _too_long() from None


def decimal_neg(a: Decimal) -> Decimal:
    return a.copy_negate() if a else a


def decimal_mul(a: Decimal, b: Decimal) -> Decimal:
    try:
        product = _EXACT.multiply(a, b)
    except DecimalException:
        raise _too_long() from None
    return product or product.copy_abs()


def decimal_div(a: Decimal, b: Decimal) -> Decimal:
    """Exact when the division ends, and otherwise cut at 18 places."""
    if not b:
        raise _by_zero()
    # A quotient that ends gains at most log2(10) digits for each digit of the divisor.
    context = _UNBOUNDED.copy()
    context.prec = len(str(a)) + 4 * len(str(b))
    context.clear_flags()
    quotient = context.divide(a, b)
    if context.flags[Inexact]:
        whole = _UNBOUNDED.divide_int(_UNBOUNDED.scaleb(a, DIVISION_PLACES), b)
        quotient = _UNBOUNDED.scaleb(whole, -DIVISION_PLACES)
    return decimal_of(quotient)


def decimal_rem(a: Decimal, b: Decimal) -> Decimal:
    """Has the sign of `a`."""
    if not b:
        raise _by_zero()
    return decimal_of(_UNBOUNDED.remainder(a, b))


def decimal_pow(base: Decimal, exponent: int) -> Decimal:
    """By repeated squaring, so a power that is too long is refused within a few steps."""
    power = _ONE
    for bit in f"{abs(exponent):b}":
        power = decimal_mul(power, power)
        if bit == "1":
            power = decimal_mul(power, base)
    return power if exponent >= 0 else decimal_div(_ONE, power)
