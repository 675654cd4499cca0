"""Recognises assignments that only add to what is there, so that they can be done in place."""

from kavach.check import tree
from kavach.check.symbols import Dispatch, Function
from kavach.check.types import Kind
from kavach.named_tuple import NamedTuple

_PURE_OWNERS = (Kind.INT, Kind.FLOAT, Kind.DECIMAL, Kind.CHAR, Kind.STRING)


class Update(NamedTuple):
    """An assignment read as `place op= operand`. With no `op`, it replaces the value."""

    op: str | None
    operand: tree.Expr
    fills_gap: bool = False  # the place is in a map, and a missing entry starts empty


def as_update(node: tree.Assign) -> Update:
    """Reads `s = s + a + b`, `s = "{s}{a}{b}"` and `m[k] = (m[k] ?? "") + a + b` as `+= a + b`, and lists likewise."""
    target, value = node.target, node.value
    as_written = Update(node.op, value)
    if node.op is not None or value.type.kind not in (Kind.STRING, Kind.LIST):
        return as_written
    first, rest = _split_join(value)
    if rest is None or first.type != value.type:
        return as_written
    in_map = isinstance(target, tree.Index) and target.target.type.kind is Kind.MAP
    if in_map:
        match first:
            case tree.Binary(op="??", right=tree.MakeList(items=[]) | tree.Value(value="")):
                first = first.left
            case _:
                return as_written
    variables = [part.local for part in tree.walk(target) if isinstance(part, tree.Load)]
    if not _same(target, first) or any(changes(rest, local) for local in variables):
        return as_written
    return Update("+", rest, in_map)


def root(place: tree.Expr) -> tree.Local:
    """The variable that a place is in."""
    while isinstance(place, (tree.Part, tree.Index)):
        place = place.target
    assert isinstance(place, tree.Load)
    return place.local


def changes(expr: tree.Expr, local: tree.Local) -> bool:
    for node in tree.walk(expr):
        if isinstance(node, tree.Assign) and root(node.target) is local:
            return True
        if isinstance(node, tree.Call) and node.function.changes_self and root(node.args[0]) is local:
            return True
    return False


def _split_join(value: tree.Expr) -> tuple[tree.Expr, tree.Expr | None]:
    """The first of the things that `value` joins, and the join of the rest."""
    if isinstance(value, tree.Text) and len(value.parts) > 1:
        return value.parts[0], tree.Text(value.span, value.type, value.parts[1:])
    if isinstance(value, tree.Binary) and value.op == "+":
        first, rest = _split_join(value.left)
        return first, tree.Binary(value.span, value.type, "+", rest, value.right) if rest else value.right
    return value, None


def _same(a: tree.Expr, b: tree.Expr) -> bool:
    """Whether both give the same value and do nothing else, so that one of them need not run."""
    match a, b:
        case tree.Load(), tree.Load():
            return a.local is b.local
        case tree.LoadConstant(), tree.LoadConstant():
            return a.constant is b.constant
        case tree.Value(), tree.Value():
            return repr(a.value) == repr(b.value)
        case tree.Part(), tree.Part():
            alike = a.index == b.index
        case tree.Binary(), tree.Binary():
            alike = a.op == b.op
        case tree.Compare(), tree.Compare():
            alike = a.ops == b.ops
        case tree.Call(), tree.Call():
            alike = a.function is b.function and _is_pure(a.function)
        case (tree.Index(), tree.Index()) | (tree.MakeTuple(), tree.MakeTuple()):
            alike = True
        case _:
            return False
    left, right = _operands(a), _operands(b)
    return alike and len(left) == len(right) and False not in [_same(x, y) for x, y in zip(left, right, strict=True)]


def _operands(node: tree.Expr) -> list[tree.Expr]:
    return [child for child in tree.children(node) if isinstance(child, tree.Expr)]


def _is_pure(function: Function) -> bool:
    """A built-in method of a number or of text, such as `word.lower()`."""
    return (
        function.dispatch is Dispatch.NATIVE
        and function.takes_self
        and function.owner is not None
        and function.owner.kind in _PURE_OWNERS
    )
