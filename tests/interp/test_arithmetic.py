"""Arithmetic against exact models."""

import decimal
import math
from decimal import Decimal
from fractions import Fraction
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kavach.interp import arithmetic
from kavach.interp.errors import Panic
from kavach.interp.printing import show
from kavach.interp.values import INT_MAX, INT_MIN
from tests.interp.harness import machine_for

EDGES = [INT_MIN, INT_MIN + 1, -7, -1, 0, 1, 2, 7, 2**32, INT_MAX - 1, INT_MAX]
MODELS = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "/": lambda a, b: math.trunc(Fraction(a, b)),
    "%": lambda a, b: a - b * math.trunc(Fraction(a, b)),
}


def modelled(op, a, b):
    if op in "/%" and b == 0:
        return "panic"
    result = MODELS[op](a, b)
    return result if INT_MIN <= result <= INT_MAX else "panic"


@pytest.mark.parametrize("op", MODELS)
def test_every_shape_of_an_int_operation_agrees_with_the_model(op):
    """An operand is a variable, a literal or other code, and each mix has a closure of its own."""
    lefts = {"a": None, "same(a)": None, "7": 7}
    rights = {"b": None, "same(b)": None, "2": 2, "0": 0, "-1": -1}
    shapes = [(f"{left} {op} {right}", lefts[left], rights[right]) for left, right in product(lefts, rights)]
    shapes += [(f"let x = a\n x {op}= {right}\n x", None, fixed) for right, fixed in rights.items()]
    shapes += [(f"let x = [a]\n x[0] {op}= b\n x[0]", None, None)]
    source = "".join(f"fn f{n}(a: Int, b: Int) -> Int {{ {code} }}\n" for n, (code, _, _) in enumerate(shapes))
    machine = machine_for(source + "fn same(n: Int) -> Int { n }")
    bodies = {function.name: body for function, body in machine.program.bodies.items()}

    def compare():
        for (n, (code, left, right)), a, b in product(enumerate(shapes), EDGES, EDGES):
            try:
                result = machine.evaluate(bodies[f"f{n}"], a, b)
            except Panic as panic:
                result = "panic" if panic.sites else "panic with no place"
            assert result == modelled(op, a if left is None else left, b if right is None else right), (code, a, b)

    machine.run(compare)


decimals = st.builds(
    lambda digits, places: Decimal(f"{digits}e-{places}"),
    st.integers(-(10**40), 10**40) | st.builds(lambda a, b: 2**a * 5**b, st.integers(0, 90), st.integers(0, 40)),
    st.integers(0, 25),
)


def ends(fraction):
    return 10**400 % fraction.denominator == 0


@settings(derandomize=True, deadline=None)
@given(decimals, decimals)
def test_decimals_are_exact_whatever_the_threads_context(a, b):
    x, y = Fraction(a), Fraction(b)
    with decimal.localcontext(prec=3, rounding=decimal.ROUND_UP, traps=[decimal.Rounded]):
        results = [
            (arithmetic.decimal_add(a, b), x + y),
            (arithmetic.decimal_sub(a, b), x - y),
            (arithmetic.decimal_mul(a, b), x * y),
            (arithmetic.decimal_neg(a), -x),
            (arithmetic.decimal_pow(a, 3), x**3),
        ]
        if b:
            cut = Fraction(math.trunc(x / y * 10**18), 10**18)
            results.append((arithmetic.decimal_div(a, b), x / y if ends(x / y) else cut))
            results.append((arithmetic.decimal_rem(a, b), x - y * math.trunc(x / y)))
        for result, exact in results:
            assert Fraction(show(result)) == exact
            assert set(show(result)) <= set("-.0123456789")
            assert result.is_signed() == (exact < 0)


@pytest.mark.parametrize("base", ["10", "0.1", "1.0", "0.0"])
def test_the_digit_limit_holds_on_both_sides_of_the_point(base):
    assert len(show(arithmetic.decimal_pow(Decimal(base), 99_999))) <= 100_001
    with pytest.raises(Panic, match="100,000 digits"):
        arithmetic.decimal_pow(Decimal(base), 100_001)


@pytest.mark.parametrize(
    ("base", "exponent", "power"),
    [
        (-0.0, -1, "-inf"),
        (-0.0, -2.0, "inf"),
        (-0.0, 3.0, "-0.0"),
        (-10.0, 401, "-inf"),
        (-1.0, INT_MAX, "-1.0"),
        (-1.0, math.inf, "1.0"),
        (-math.inf, 0.5, "inf"),
        (-2.0, 0.5, "NaN"),
        (-1.0, math.nan, "NaN"),
        (math.nan, 0.0, "1.0"),
    ],
)
def test_float_powers_follow_ieee(base, exponent, power):
    assert show(arithmetic.float_pow(base, exponent)) == power
