"""Compiles operators, each chosen by the static type of its operands.

Calling a closure costs more than the arithmetic in it, so an operand that is a variable or a literal is read in
place. In the closures here `a` and `b` are code, `i` and `j` are slots, and `k` is a literal.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NoReturn

from kavach.check import tree
from kavach.check.types import Kind, Type
from kavach.interp import arithmetic
from kavach.interp.arithmetic import checked
from kavach.interp.compile.code import Code, Frame
from kavach.interp.compile.parts import inlined, literal
from kavach.interp.equality import equal, is_own_key
from kavach.interp.errors import Panic, Site
from kavach.interp.values import INT_MAX, INT_MIN, Record, Value

if TYPE_CHECKING:
    from kavach.interp.compile.compiler import Compiler

Operation = Callable[[Any, Any], Any]

RING: dict[str, Operation] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
"""What Python does as Kavach does, but for the overflow of an `Int`."""

_INT: dict[str, Operation] = {
    "+": lambda a, b: checked(a + b),
    "-": lambda a, b: checked(a - b),
    "*": lambda a, b: checked(a * b),
    "/": arithmetic.int_div,
    "%": arithmetic.int_rem,
    "**": arithmetic.int_pow,
    "..": range,
    "..=": lambda a, b: range(a, b + 1),
}
_FLOAT: dict[str, Operation] = {
    **RING,
    "/": arithmetic.float_div,
    "%": arithmetic.float_rem,
    "**": arithmetic.float_pow,
}
_DECIMAL: dict[str, Operation] = {
    "+": arithmetic.decimal_add,
    "-": arithmetic.decimal_sub,
    "*": arithmetic.decimal_mul,
    "/": arithmetic.decimal_div,
    "%": arithmetic.decimal_rem,
    "**": arithmetic.decimal_pow,
}
_BY_CLASS = {int: _INT, float: _FLOAT, Decimal: _DECIMAL}
_BY_KIND = {Kind.INT: _INT, Kind.FLOAT: _FLOAT, Kind.DECIMAL: _DECIMAL}
_JOINED = (Kind.STRING, Kind.BYTES, Kind.LIST)
_ORDER: dict[str, Operation] = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def operation(op: str, left: Type, right: Type) -> Operation:
    """An arithmetic operator as a function. It may panic."""
    if left.kind in _JOINED:
        return operator.add
    if left.kind in _BY_KIND and right.kind in _BY_KIND:
        return _BY_KIND[left.kind][op]
    return lambda a, b: _by_class(op, a, b)


def _by_class(op: str, a: Value, b: Value) -> Value:
    """For durations, which are records of milliseconds, and for a type parameter that is some `Number`."""
    duration = a if isinstance(a, Record) else b
    if not isinstance(duration, Record):
        return _BY_CLASS[type(a)][op](a, b)
    left, right = [side[0] if isinstance(side, Record) else side for side in (a, b)]
    return type(duration)((_INT[op](left, right),))


def overflowed(site: Site | None) -> NoReturn:
    raise arithmetic.overflow().at(site)


def unary(c: Compiler, node: tree.Unary) -> Code:
    a = c.value(node.operand)
    if node.op == "not":
        return lambda f: not a(f)
    site = c.site(node.span)

    def negated(value: Value) -> Value:
        if isinstance(value, Record):
            return type(value)((negated(value[0]),))
        if isinstance(value, Decimal):
            return arithmetic.decimal_neg(value)
        return overflowed(site) if type(value) is int and value == INT_MIN else -value

    return lambda f: negated(a(f))


def binary(c: Compiler, node: tree.Binary, last: bool) -> Code:
    if node.op in ("and", "or", "??"):
        return _short_circuit(node.op, c.value(node.left), c.branch(node.right, last))
    left, right = c.resolve(node.left.type), c.resolve(node.right.type)
    if left.kind is Kind.INT and right.kind is Kind.INT:
        if node.op in RING:
            return _int_ring(c, node)
        divisor = inlined(c, node.right)
        if node.op in ("/", "%") and isinstance(divisor, tree.Value) and divisor.value > 0:
            return _int_by_literal(c, node, divisor.value)
    apply = operation(node.op, left, right)
    if left.kind in _JOINED or left.kind is Kind.FLOAT:
        return _applied(c, apply, node.left, node.right)
    a, b = c.value(node.left), c.value(node.right)
    site = c.site(node.span)

    def run(f: Frame) -> Value:
        x, y = a(f), b(f)
        try:
            return apply(x, y)
        except Panic as panic:
            panic.at(site)
            raise

    return run


def _short_circuit(op: str, a: Code, b: Code) -> Code:
    if op == "and":
        return lambda f: a(f) and b(f)
    if op == "or":
        return lambda f: a(f) or b(f)
    return lambda f: value if (value := a(f)) is not None else b(f)


def _slot(node: tree.Expr) -> int | None:
    return node.local.slot if isinstance(node, tree.Load) else None


def _applied(c: Compiler, apply: Operation, left: tree.Expr, right: tree.Expr) -> Code:
    """For an operation that cannot panic."""
    right = inlined(c, right)
    a, b, i, j = c.value(left), c.value(right), _slot(left), _slot(right)
    if isinstance(right, tree.Value):
        k = literal(right)
        return (lambda f: apply(a(f), k)) if i is None else (lambda f: apply(f[i], k))
    if j is not None:
        return (lambda f: apply(a(f), f[j])) if i is None else (lambda f: apply(f[i], f[j]))
    return (lambda f: apply(a(f), b(f))) if i is None else (lambda f: apply(f[i], b(f)))


def _int_ring(c: Compiler, node: tree.Binary) -> Code:
    left, right = inlined(c, node.left), inlined(c, node.right)
    if isinstance(left, tree.Value) and node.op != "-":
        left, right = right, left
    a, b, i, j = c.value(left), c.value(right), _slot(left), _slot(right)
    apply = RING[node.op]
    site = c.site(node.span)
    if isinstance(right, tree.Value):
        k = right.value
        if i is None:
            return lambda f: n if INT_MIN <= (n := apply(a(f), k)) <= INT_MAX else overflowed(site)
        if node.op == "*":
            return lambda f: n if INT_MIN <= (n := f[i] * k) <= INT_MAX else overflowed(site)
        step = k if node.op == "+" else -k
        if step >= 0:
            return lambda f: n if (n := f[i] + step) <= INT_MAX else overflowed(site)
        return lambda f: n if (n := f[i] + step) >= INT_MIN else overflowed(site)
    if i is not None and j is not None:
        return lambda f: n if INT_MIN <= (n := apply(f[i], f[j])) <= INT_MAX else overflowed(site)
    if i is not None:
        return lambda f: n if INT_MIN <= (n := apply(f[i], b(f))) <= INT_MAX else overflowed(site)
    if j is not None:
        return lambda f: n if INT_MIN <= (n := apply(a(f), f[j])) <= INT_MAX else overflowed(site)
    if node.op == "+":
        return lambda f: n if INT_MIN <= (n := a(f) + b(f)) <= INT_MAX else overflowed(site)
    return lambda f: n if INT_MIN <= (n := apply(a(f), b(f))) <= INT_MAX else overflowed(site)


def _int_by_literal(c: Compiler, node: tree.Binary, k: int) -> Code:
    """`/` and `%` by a positive number, which cannot panic."""
    a, i = c.value(node.left), _slot(node.left)
    if node.op == "/":
        if i is None:
            return lambda f: n // k if (n := a(f)) >= 0 else -(-n // k)
        return lambda f: n // k if (n := f[i]) >= 0 else -(-n // k)
    if i is None:
        return lambda f: n % k if (n := a(f)) >= 0 else -(-n % k)
    return lambda f: n % k if (n := f[i]) >= 0 else -(-n % k)


def comparison(op: str, left: Type, right: Type) -> Operation:
    """Python orders tuples, durations and dates as Kavach does: part by part."""
    if op in _ORDER:
        return _ORDER[op]
    if _python_can_compare(left) and _python_can_compare(right):
        return operator.eq if op == "==" else operator.ne
    return equal if op == "==" else lambda a, b: not equal(a, b)


def _python_can_compare(type: Type) -> bool:
    inner = type.args[0] if type.kind in (Kind.OPTIONAL, Kind.LIST) else type
    return is_own_key(inner) or (inner.kind is Kind.FLOAT and type.kind is not Kind.LIST)


def slot_test(c: Compiler, node: tree.Expr) -> tuple[Operation, int, Value] | None:
    """The test, the slot and the literal of a condition such as `n < 2`."""
    if not isinstance(node, tree.Compare) or len(node.ops) != 1:
        return None
    left, right = node.operands[0], inlined(c, node.operands[1])
    if not isinstance(left, tree.Load) or not isinstance(right, tree.Value):
        return None
    return comparison(node.ops[0], c.resolve(left.type), right.type), left.local.slot, literal(right)


def compare(c: Compiler, node: tree.Compare) -> Code:
    types = [c.resolve(operand.type) for operand in node.operands]
    tests = [comparison(op, types[n], types[n + 1]) for n, op in enumerate(node.ops)]
    if len(tests) == 1:
        return _is_variant(c, node) or _applied(c, tests[0], *node.operands)
    first, *rest = c.values(node.operands)
    links = list(zip(tests, rest, strict=True))

    def run(f: Frame) -> bool:
        left = first(f)
        for test, operand in links:
            right = operand(f)
            if not test(left, right):
                return False
            left = right
        return True

    return run


def _is_variant(c: Compiler, node: tree.Compare) -> Code | None:
    """`x == Status.Paid` needs only the class of `x`."""
    left, right = node.operands
    if node.ops[0] in _ORDER or not isinstance(right, tree.Construct) or right.values:
        return None
    a, wanted = c.value(left), c.linker.record_class(right.variant)
    return (lambda f: type(a(f)) is wanted) if node.ops[0] == "==" else (lambda f: type(a(f)) is not wanted)
