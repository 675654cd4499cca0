"""Literals. Each takes the type that its place expects, `Json` included."""

from collections.abc import Hashable
from functools import partial

from kavach.check import tree
from kavach.check.context import Context, rule
from kavach.check.solver import FRACTION, WHOLE
from kavach.check.types import (
    BOOL,
    CHAR,
    DECIMAL,
    INT,
    STRING,
    UNIT,
    UNKNOWN,
    Kind,
    Type,
    list_of,
    map_of,
    optional,
    tuple_of,
)
from kavach.syntax import ast
from kavach.syntax.diagnostic import Note
from kavach.syntax.source import Span

_MOST_DECIMAL_DIGITS = 100_000
_SQL_PARAM = "std.sql.Param"


class Alternatives:
    """Values that must share a type: the items of a list, the branches of an `if`."""

    def __init__(self, c: Context, expected: Type | None) -> None:
        self.c = c
        self.expected = None if expected is None or c.solver.is_open(expected) else expected
        self.joined: Type | None = None
        self.first: Span | None = None

    def add(self, node: ast.Expr) -> tree.Expr:
        c = self.c
        value = c.infer(node) if self.expected is None else c.check(node, self.expected)
        if c.solver.head(value.type).kind is Kind.NEVER:
            return value
        if self.expected is not None or self.joined is None:
            self.joined, self.first = self.expected or value.type, value.span
        elif joined := c.solver.join(self.joined, value.type):
            self.joined = joined
        else:
            last = value.items[-1] if isinstance(value, tree.Block) and value.items else value
            c.mismatch(last, self.joined, [Note("it must have the same type as this", self.first)])
        return value


def _part(c: Context, expected: Type | None, kind: Kind, index: int = 0) -> Type | None:
    present = expected and c.solver.present(expected)
    if present and present.kind is Kind.UNKNOWN:
        return UNKNOWN
    return present.args[index] if present and present.kind is kind else None


def _wants_json(c: Context, expected: Type | None) -> bool:
    return expected is not None and c.solver.present(expected).definition.qualified == "Json"


def _json(c: Context, span: Span, name: str, *values: tree.Expr) -> tree.Expr:
    json = c.library_type("Json")
    return tree.Construct(span, json.type, next(v for v in json.variants if v.name == name), list(values))


def _json_part(c: Context, node: ast.Expr) -> tree.Expr:
    """Inside a `Json` literal, any value that can be encoded stands for its encoding."""
    json = c.library_type("Json").type
    is_negative = isinstance(node, ast.Unary) and node.op == "-" and isinstance(node.operand, ast.Number)
    if is_negative or isinstance(node, ast.Number | ast.Text | ast.Bool | ast.Nothing | ast.ListOf | ast.MapOf):
        return c.check(node, json)
    value = c.infer(node)
    c.demand(value.type, "Encodable", node.span, "a `Json` literal")
    return tree.Call(node.span, json, c.world.program.library_functions["to_json"], [value.type], [value])


def _sql_param(c: Context, node: ast.Expr) -> tree.Expr:
    """In a map of `Param`s any value that a database takes stands for one, and a fraction is a `Decimal`."""
    param, value = c.library_type(_SQL_PARAM), c.value(node)

    def settle(type: Type) -> None:
        type = c.solver.head(type)
        if type.kind is Kind.VARIABLE and not isinstance(value, tree.Load):
            c.solver.unify(type, DECIMAL if type.definition.name == FRACTION else INT)
        for part in type.args:
            settle(part)

    settle(value.type)
    c.demand(value.type, "Bindable", node.span, "a statement")
    return tree.Call(node.span, param.type, c.world.methods[param]["new"][0], [value.type], [value])


@rule(ast.Number)
def _number(c: Context, node: ast.Number, expected: Type | None) -> tree.Expr:
    return number(c, node, node, expected)


def number(c: Context, node: ast.Number, origin: Hashable, expected: Type | None) -> tree.Expr:
    if _wants_json(c, expected):
        sign, digits = ("-", node.digits[1:]) if node.digits.startswith("-") else ("", node.digits)
        digits = digits.lstrip("0")
        return _json(
            c, node.span, "Number", tree.Value(node.span, STRING, sign + "0" * (not digits[:1].isdigit()) + digits)
        )
    value = tree.Value(node.span, c.solver.fresh(origin, WHOLE if node.whole else FRACTION), None)
    if expected is not None:
        c.solver.unify(value.type, c.solver.present(expected))
    c.later.append(lambda: _read_digits(c, value, node.digits))
    return value


def _read_digits(c: Context, value: tree.Value, digits: str) -> None:
    kind = c.solver.resolve(value.type, settle=True).kind
    if kind is Kind.INT:
        digits = digits.lstrip("0") or "0"
        if len(digits) > 25 or not -(2**63) <= int(digits) < 2**63:
            c.error("this number does not fit `Int`, which has 64 bits", value.span, "give it the type `Decimal`")
        else:
            value.value = int(digits)
    elif kind is Kind.FLOAT:
        value.value = float(digits)
        if abs(value.value) == float("inf"):
            c.error("this number does not fit `Float`", value.span, "give it the type `Decimal`")
    elif kind is Kind.DECIMAL:
        from decimal import Decimal

        mantissa, _, exponent = digits.lower().partition("e")
        if len(exponent) > 7 or len(mantissa) + abs(int(exponent or 0)) > _MOST_DECIMAL_DIGITS:
            c.error(f"a `Decimal` has {_MOST_DECIMAL_DIGITS:,} digits at most", value.span)
        else:
            exact = Decimal(format(Decimal(digits), "f"))
            value.value = exact if exact else exact.copy_abs()


@rule(ast.Text)
def _text(c: Context, node: ast.Text, expected: Type | None) -> tree.Expr:
    parts = [tree.Value(node.span, STRING, p) if isinstance(p, str) else c.value(p) for p in node.parts]
    value: tree.Expr = tree.Text(node.span, STRING, parts)
    if all(isinstance(p, str) for p in node.parts):
        value = tree.Value(node.span, STRING, "".join(map(str, node.parts)))
    return _json(c, node.span, "Text", value) if _wants_json(c, expected) else value


@rule(ast.Char)
def _char(c: Context, node: ast.Char, expected: Type | None) -> tree.Expr:
    return tree.Value(node.span, CHAR, node.value)


@rule(ast.Bool)
def _bool(c: Context, node: ast.Bool, expected: Type | None) -> tree.Expr:
    value = tree.Value(node.span, BOOL, node.value)
    return _json(c, node.span, "Boolean", value) if _wants_json(c, expected) else value


@rule(ast.Nothing)
def _none(c: Context, node: ast.Nothing, expected: Type | None) -> tree.Expr:
    if expected is not None and expected.kind is Kind.OPTIONAL:
        return tree.Value(node.span, expected, None)
    if _wants_json(c, expected):
        return _json(c, node.span, "Null")
    return tree.Value(node.span, optional(c.solver.fresh(node)), None)


@rule(ast.Invalid)
def _invalid(c: Context, node: ast.Invalid, expected: Type | None) -> tree.Expr:
    c.unread.clear()
    return c.invalid(node.span)


@rule(ast.Group)
def _group(c: Context, node: ast.Group, expected: Type | None) -> tree.Expr:
    return c.infer(node.inner, expected)


@rule(ast.TupleOf)
def _tuple(c: Context, node: ast.TupleOf, expected: Type | None) -> tree.Expr:
    if not node.items:
        return tree.Value(node.span, UNIT, None)
    wanted = expected and c.solver.present(expected)
    if wanted and wanted.kind is Kind.TUPLE and len(wanted.args) == len(node.items):
        items = [c.check(item, type) for item, type in zip(node.items, wanted.args, strict=True)]
        return tree.MakeTuple(node.span, wanted, items)
    items = [c.value(item) for item in node.items]
    return tree.MakeTuple(node.span, tuple_of(*[item.type for item in items]), items)


@rule(ast.ListOf)
def _list(c: Context, node: ast.ListOf, expected: Type | None) -> tree.Expr:
    if _wants_json(c, expected):
        type = list_of(c.library_type("Json").type)
        return _json(c, node.span, "Array", tree.MakeList(node.span, type, [_json_part(c, i) for i in node.items]))
    if not node.items and _part(c, expected, Kind.MAP) not in (None, UNKNOWN):
        c.error("`[]` is an empty list, and a map is expected", node.span, "write `[:]`")
        return c.invalid(node.span)
    item = Alternatives(c, _part(c, expected, Kind.LIST))
    items = [item.add(i) for i in node.items]
    return tree.MakeList(node.span, list_of(item.joined or item.expected or c.solver.fresh(node)), items)


@rule(ast.MapOf)
def _map(c: Context, node: ast.MapOf, expected: Type | None) -> tree.Expr:
    written: set[tuple[object, ...]] = set()
    for key_node, _ in node.entries:
        if isinstance(key_node, ast.Text) and all(isinstance(p, str) for p in key_node.parts):
            if tuple(key_node.parts) in written:
                c.error(f"the key {key_node.span.text} is given twice", key_node.span, "remove one of them")
            written.add(tuple(key_node.parts))
    if _wants_json(c, expected):
        items = [part for k, v in node.entries for part in (c.check(k, STRING), _json_part(c, v))]
        type = map_of(STRING, c.library_type("Json").type)
        return _json(c, node.span, "Object", tree.MakeMap(node.span, type, items))
    key, value = Alternatives(c, _part(c, expected, Kind.MAP)), Alternatives(c, _part(c, expected, Kind.MAP, 1))
    is_of_params = value.expected is not None and c.solver.head(value.expected).definition.qualified == _SQL_PARAM
    add_value = partial(_sql_param, c) if is_of_params else value.add
    items = [part for k, v in node.entries for part in (key.add(k), add_value(v))]
    key_type = key.joined or key.expected or c.solver.fresh((node, "key"))
    c.demand(key_type, "Data", node.span, "a map's key")
    return tree.MakeMap(node.span, map_of(key_type, value.joined or value.expected or c.solver.fresh(node)), items)
