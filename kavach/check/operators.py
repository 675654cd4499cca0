"""Operators. Both sides have one type, so that the evaluator can choose the operation before it runs."""

from kavach.check import hints, tree
from kavach.check.context import Context, rule
from kavach.check.literals import number
from kavach.check.solver import FRACTION
from kavach.check.types import BOOL, FLOAT, INT, NEVER, NUMBERS, RANGE, UNKNOWN, Kind, Type, optional
from kavach.syntax import ast
from kavach.syntax.diagnostic import Note
from kavach.syntax.source import Span

_JOINABLE = (Kind.STRING, Kind.BYTES, Kind.LIST)
_NO_VALUE = (Kind.UNKNOWN, Kind.NEVER)


def _is_duration(c: Context, type: Type) -> bool:
    return c.solver.head(type).definition.qualified == "Duration"


def _require(c: Context, op: str, type: Type, span: Span) -> None:
    """Once the type is final, it must have this operator."""

    def verify() -> None:
        final = c.solver.resolve(type, settle=True)
        if final.kind is Kind.PARAMETER:
            c.demand(final, "Number" if op in "+-" else "Factor", span, f"`{op}`")
            return
        if final.kind in (*NUMBERS, *_NO_VALUE) or (op == "+" and final.kind in _JOINABLE):
            return
        if op in "+-" and _is_duration(c, final):
            return
        hint = None
        if final.kind is Kind.OPTIONAL:
            hint = "it may be `none`: take the value out with `??` or `if let`"
        elif final.kind is Kind.STRING and op == "*":
            hint = "write `text.repeat(n)`"
        elif final.definition.module == "std.time":
            hint = "use `days_until` or `add_days`"
        elif final.kind in (Kind.RECORD, Kind.UNION) and not final.definition.in_library:
            hint = "operator overloading is not supported: write a method"
        c.error(f"`{op}` does not work on `{final}`", span, hint)

    c.later.append(verify)


@rule(ast.Unary)
def _unary(c: Context, node: ast.Unary, expected: Type | None) -> tree.Expr:
    if node.op == "not":
        return tree.Unary(node.span, BOOL, "not", c.check(node.operand, BOOL))
    if isinstance(node.operand, ast.Number):
        return number(c, ast.Number(node.span, "-" + node.operand.digits, node.operand.whole), node, expected)
    operand = c.value(node.operand)
    _require(c, "-", operand.type, node.span)
    return tree.Unary(node.span, operand.type, "-", operand)


@rule(ast.Binary)
def _binary(c: Context, node: ast.Binary, expected: Type | None) -> tree.Expr:
    if node.op in ("and", "or"):
        return tree.Binary(node.span, BOOL, node.op, c.check(node.left, BOOL), c.check(node.right, BOOL))
    if node.op in ("..", "..="):
        return tree.Binary(node.span, RANGE, node.op, c.check(node.left, INT), c.check(node.right, INT))
    if node.op == "??":
        return _coalesce(c, node, expected)
    left = c.value(node.left, expected if expected and expected.kind is Kind.LIST else None)
    return arithmetic(c, node.op, left, node.right, node.span)


def arithmetic(c: Context, op: str, left: tree.Expr, right_node: ast.Expr, span: Span) -> tree.Expr:
    kind = c.solver.head(left.type).kind
    right = c.value(right_node, left.type if kind is Kind.LIST else None)
    type = left.type
    if kind is Kind.NEVER:
        return left
    if Kind.UNKNOWN in (kind, c.solver.head(right.type).kind):
        type = UNKNOWN
    elif op in ("*", "/") and _is_duration(c, left.type):
        right = c.fit(right, INT)
    elif op == "*" and _is_duration(c, right.type):
        type, left = right.type, c.fit(left, INT)
    elif op == "**":
        exponent = c.solver.head(right.type).definition
        if exponent.name == FRACTION and exponent.kind in (Kind.VARIABLE, Kind.FLOAT):
            left, right = c.fit(left, FLOAT), c.fit(right, FLOAT)
        else:
            right = c.fit(right, INT)
        _require(c, op, type, span)
    elif joined := _same(c, left, right):
        type = joined
        _require(c, op, type, span)
    else:
        _different(c, op, left, right, span)
        type = UNKNOWN
    return tree.Binary(span, type, op, left, right)


def _same(c: Context, left: tree.Expr, right: tree.Expr) -> Type | None:
    if c.solver.head(left.type).kind is Kind.LIST and c.solver.head(right.type).kind is Kind.LIST:
        return c.solver.join(left.type, right.type)
    return left.type if c.solver.head(right.type) == NEVER or c.solver.unify(right.type, left.type) else None


def _different(c: Context, op: str, left: tree.Expr, right: tree.Expr, span: Span) -> None:
    a, b = c.solver.resolve(left.type, settle=True), c.solver.resolve(right.type, settle=True)
    hint = None
    if Kind.OPTIONAL in (a.kind, b.kind) and op not in ("==", "!="):
        code = hints.short((left if a.kind is Kind.OPTIONAL else right).span.text)
        hint = f"`{code}` may be `none`: write `({code} ?? …)`, or use `if let`"
    elif a.kind in NUMBERS and b.kind in NUMBERS:
        narrow, wide = (left, b) if NUMBERS.index(a.kind) < NUMBERS.index(b.kind) else (right, a)
        hint = f"nothing converts by itself: write `{wide}({hints.short(narrow.span.text)})`"
    elif op == "+" and Kind.STRING in (a.kind, b.kind):
        hint = 'put the value in braces inside the text: `"… {value}"`'
    elif op == "+" and a.kind is Kind.LIST:
        hint = f"write `[{hints.short(right.span.text)}]`, or use `push`"
    elif op == "*" and a.kind is Kind.STRING:
        hint = "write `text.repeat(n)`"
    elif a.definition.module == "std.time":
        hint = "move a date with `add_days` or `add_months`"
    elif {a.kind, b.kind} == {Kind.CHAR, Kind.STRING}:
        hint = "a `Char` is written in single quotes, and a `String` in double ones"
    c.error(f"`{op}` needs two values of one type, not `{c.show(left.type)}` and `{c.show(right.type)}`", span, hint)


def _coalesce(c: Context, node: ast.Binary, expected: Type | None) -> tree.Expr:
    if isinstance(node.right, ast.Compare) or (isinstance(node.right, ast.Binary) and node.right.op != "??"):
        right = node.right
        first = right.operands[0] if isinstance(right, ast.Compare) else right.left
        value, rest = hints.short(node.left.span.text), right.span.text.removeprefix(first.span.text)
        hint = f"write those brackets, or `({value} ?? {hints.short(first.span.text)}){hints.short(rest)}`"
        c.warn(f"this reads as `{value} ?? ({hints.short(right.span.text)})`", node.span, hint)
    left = c.value(node.left)
    if c.solver.is_open(left.type):
        c.solver.unify(left.type, optional(c.solver.fresh(node)))
    if c.solver.head(left.type).kind not in (Kind.OPTIONAL, Kind.UNKNOWN):
        c.warn(f"this `{c.show(left.type)}` is never `none`", left.span, "remove `??` and what follows it")
    present = c.solver.present(left.type)
    fallback = c.value(node.right, present)
    type = c.solver.join(present, fallback.type)
    if type is None and expected and c.solver.fits(present, expected) and c.solver.fits(fallback.type, expected):
        type = expected
    if type is None:
        c.mismatch(fallback, present, [Note("it stands in for this", left.span)])
    return tree.Binary(node.span, type or UNKNOWN, "??", left, fallback)


@rule(ast.Compare)
def _compare(c: Context, node: ast.Compare, expected: Type | None) -> tree.Expr:
    operands = [c.value(node.operands[0])]
    for op, before, after in zip(node.ops, node.operands, node.operands[1:], strict=False):
        left = operands[-1]
        is_json = c.solver.present(left.type).definition.qualified == "Json"
        right = c.value(after, left.type if is_json else None)
        operands.append(right)
        span = before.span.to(after.span)
        type = c.solver.join(left.type, right.type) if op in ("==", "!=") else _same(c, left, right)
        if type is None:
            _different(c, op, left, right, span)
        elif op not in ("==", "!="):
            c.demand(type, "Ordered", span, f"`{op}`")
        elif not isinstance(after, ast.Nothing):
            c.demand(type, "Data", span, f"`{op}`")
        elif (
            c.solver.head(left.type).kind not in (Kind.OPTIONAL, Kind.PARAMETER, Kind.VARIABLE, Kind.UNKNOWN)
            and not is_json
        ):
            c.warn(f"this `{c.show(left.type)}` is never `none`", left.span, "remove the comparison")
    return tree.Compare(node.span, BOOL, operands, node.ops)
