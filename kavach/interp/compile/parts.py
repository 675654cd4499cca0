"""Compiles the expressions that make values or read their parts: literals, variables, fields and indexes."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from typing import TYPE_CHECKING

from kavach.check import tree
from kavach.check.types import Kind, Variant
from kavach.interp.arithmetic import decimal_of
from kavach.interp.compile.code import Code, Frame, constant, several
from kavach.interp.equality import is_own_key, to_key
from kavach.interp.errors import SECRET, Panic
from kavach.interp.printing import show
from kavach.interp.values import Char, Record, Value

if TYPE_CHECKING:
    from kavach.interp.compile.compiler import Compiler


def literal(node: tree.Value) -> Value:
    type = node.type.args[0] if node.type.kind is Kind.OPTIONAL else node.type
    if node.value is not None and type.kind is Kind.CHAR:
        return Char(node.value)
    return decimal_of(node.value) if isinstance(node.value, Decimal) else node.value


def inlined(c: Compiler, node: tree.Expr) -> tree.Expr:
    """The literal, for a constant that is one."""
    if isinstance(node, tree.LoadConstant):
        written = c.linker.program.constants[node.constant].value
        if isinstance(written, tree.Value):
            return written
    return node


def value(c: Compiler, node: tree.Value) -> Code:
    try:
        return constant(literal(node))
    except Panic as panic:  # too long a `Decimal`
        raise panic.at(c.site(node.span)) from None


def load(c: Compiler, node: tree.Load) -> Code:
    slot = node.local.slot
    return lambda f: f[slot]


def load_state(c: Compiler, node: tree.LoadState) -> Code:
    c.state = node.state
    return constant(node.state)


def load_constant(c: Compiler, node: tree.LoadConstant) -> Code:
    cell = c.linker.constant(node.constant)
    site = c.site(node.span)
    return lambda f: cell.value if cell.known else cell.work_out(site)


def default(c: Compiler, node: tree.Default) -> Code:
    body = c.linker.program.defaults[node.of]
    if isinstance(body.value, tree.Value):
        return value(c, body.value)
    if isinstance(body.value, tree.MakeList) and not body.value.items:
        return several([])
    routine = c.linker.routine(body)
    site = c.site(node.span)
    return lambda f: routine.call((), site)


def text(c: Compiler, node: tree.Text) -> Code:
    fixed = [""]  # the text around the holes
    holes: list[Code] = []
    for part in node.parts:
        if isinstance(part, tree.Value):
            fixed[-1] += show(literal(part))
        else:
            holes.append(_hole(c, part))
            fixed.append("")
    match holes, fixed:
        case [a], [t0, t1]:
            return lambda f: f"{t0}{a(f)}{t1}"
        case [a, b], [t0, t1, t2]:
            return lambda f: f"{t0}{a(f)}{t1}{b(f)}{t2}"
        case [a, b, d], [t0, t1, t2, t3]:
            return lambda f: f"{t0}{a(f)}{t1}{b(f)}{t2}{d(f)}{t3}"
    start = fixed[0]
    pairs = list(zip(holes, fixed[1:], strict=True))
    return lambda f: start + "".join([f"{hole(f)}{after}" for hole, after in pairs])


def _hole(c: Compiler, node: tree.Expr) -> Code:
    """Gives something that Python formats as `print` shows the node's value."""
    code = c.value(node)
    if node.type.kind in (Kind.STRING, Kind.INT):
        return code
    site = c.site(node.span)

    def run(f: Frame) -> str:
        shown = code(f)
        try:
            return show(shown)
        except Panic as panic:  # in a `display` method
            panic.at(site)
            raise

    return run


def make_list(c: Compiler, node: tree.MakeList) -> Code:
    return several(c.values(node.items))


def make_tuple(c: Compiler, node: tree.MakeTuple) -> Code:
    match c.values(node.items):
        case []:
            return constant(None)
        case [a, b]:
            return lambda f: (a(f), b(f))
        case codes:
            items = several(codes)
            return lambda f: tuple(items(f))


def make_map(c: Compiler, node: tree.MakeMap) -> Code:
    entries = [(key(c, k), c.value(v)) for k, v in zip(node.items[::2], node.items[1::2], strict=True)]
    return lambda f: {k(f): v(f) for k, v in entries}


def key(c: Compiler, node: tree.Expr) -> Code:
    """The node's value as the key of a map."""
    code = c.value(node)
    return code if is_own_key(c.resolve(node.type)) else lambda f: to_key(code(f))


def construct(c: Compiler, node: tree.Construct) -> Code:
    made = c.linker.record_class(node.variant)
    code: Code
    match c.values(node.values):
        case []:
            code = constant(made())  # nothing in it can change, so one will do
        case [a]:
            code = lambda f: made((a(f),))  # noqa: E731
        case [a, b]:
            code = lambda f: made((a(f), b(f)))  # noqa: E731
        case codes:
            literals = [_as_literal(c, each) for each in node.values]
            usual = [each and literal(each) for each in literals]
            given = [(index, codes[index]) for index, each in enumerate(literals) if each is None]
            code = _changed(made, constant(usual), given)
    return _checked(c, code, node.variant, node)


def _as_literal(c: Compiler, node: tree.Expr) -> tree.Value | None:
    written = c.linker.program.defaults[node.of].value if isinstance(node, tree.Default) else node
    return written if isinstance(written, tree.Value) else None


def with_(c: Compiler, node: tree.With) -> Code:
    target = c.value(node.target)
    changes = list(zip(node.indexes, c.values(node.values), strict=True))
    variant = node.target.type.definition.variants[0]
    return _checked(c, _changed(c.linker.record_class(variant), target, changes), variant, node)


def _changed(made: type[Record], target: Code, changes: list[tuple[int, Code]]) -> Code:
    """Gives a new record with the fields of `target`, but for those at the indexes of `changes`."""

    def run(f: Frame) -> Record:
        record = made(target(f))
        for index, new in changes:
            record[index] = new(f)
        return record

    return run


def invariant_check(c: Compiler, variant: Variant, node: tree.Expr) -> Callable[[Value], Value] | None:
    """Panics at `node` for a record that breaks an invariant. None if the variant has none."""
    body = c.linker.program.invariants.get(variant)
    if body is None:
        return None
    routine = c.linker.routine(body, in_library=variant.owner.in_library)
    site = c.site(node.span)
    return lambda record: routine.call((record,), site)


def _checked(c: Compiler, make: Code, variant: Variant, node: tree.Expr) -> Code:
    check = invariant_check(c, variant, node)
    if check is None:
        return make

    def run(f: Frame) -> Value:
        record = make(f)
        check(record)
        return record

    return run


def part(c: Compiler, node: tree.Part) -> Code:
    position = node.index
    if isinstance(node.target, tree.Load):
        slot = node.target.local.slot
        return lambda f: f[slot][position]
    target = c.value(node.target)
    return lambda f: target(f)[position]


def index(c: Compiler, node: tree.Index) -> Code:
    target = c.value(node.target)
    slot = node.target.local.slot if isinstance(node.target, tree.Load) else None
    if node.target.type.kind is Kind.MAP:
        wanted = key(c, node.index)
        if slot is not None:
            return lambda f: f[slot].get(wanted(f))
        return lambda f: target(f).get(wanted(f))
    position = c.value(node.index)
    position_slot = node.index.local.slot if isinstance(node.index, tree.Load) else None
    out_of_range = index_panic(c, node)

    def run(f: Frame) -> Value:
        items = target(f) if slot is None else f[slot]
        i = position(f) if position_slot is None else f[position_slot]
        if 0 <= i < len(items):
            return items[i]
        raise out_of_range(i, len(items))

    return run


def index_panic(c: Compiler, node: tree.Index) -> Callable[[int, int], Panic]:
    site = c.site(node.span)

    def panic(position: int, size: int) -> Panic:
        shown = SECRET if node.index.secret else position
        count = f"{SECRET} items" if node.target.secret else "1 item" if size == 1 else f"{size} items"
        return Panic(f"index {shown} is out of range: the list has {count}").at(site)

    return panic
