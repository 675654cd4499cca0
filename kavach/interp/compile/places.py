"""Compiles assignments, which change a variable or a part of one without any other variable seeing it.

Values are passed by reference and copied only on a change. On the way from the variable to the place, each container
that something else refers to is replaced by a shallow copy. The copy adds a reference to each of its children, so the
next step down finds those shared in turn. CPython's reference count says what is shared, and errs only toward a
needless copy.

That makes a change in a loop linear only while no stray reference is left about. So the indexes and the new value are
worked out before the walk starts, no closure keeps a container in a Python variable while it runs other code, and
`aliases` clears variables that are no longer needed.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import setitem
from sys import getrefcount
from typing import TYPE_CHECKING, Any

from kavach.check import tree
from kavach.check.types import Kind
from kavach.interp.compile import parts
from kavach.interp.compile.code import Code, Frame, Signal, constant, several
from kavach.interp.compile.operators import RING, operation, overflowed
from kavach.interp.compile.updates import as_update, changes, root
from kavach.interp.errors import Panic
from kavach.interp.values import INT_MAX, INT_MIN, Value

if TYPE_CHECKING:
    from kavach.interp.compile.compiler import Compiler

Change = Callable[[Any, Any, Value], Value]
"""Changes `holder[key]`, where nothing else refers to the holder, given the operand that was worked out for it."""


def _count_when_unshared(holder: list[list[None]]) -> int:
    """What `getrefcount` says of a value in one container and one Python variable. It differs between versions."""
    item = holder[0]
    return getrefcount(item)


_UNSHARED = _count_when_unshared([[]])


def own(holder: Any, key: Any) -> Any:
    """The container at `holder[key]`, which is first replaced by a copy if it is shared."""
    item = holder[key]
    if getrefcount(item) > _UNSHARED:
        item = holder[key] = type(item)(item)
    return item


def store(c: Compiler, slot: int, node: tree.Expr) -> Code:
    value, jumps = c.jumping(node)

    def run(f: Frame) -> None:
        f[slot] = value(f)

    def run_or_jump(f: Frame) -> Signal | None:
        result = value(f)
        if type(result) is Signal:
            return result
        f[slot] = result
        return None

    return run_or_jump if jumps else run


def assign(c: Compiler, node: tree.Assign) -> Code:
    target = node.target
    op, operand, fills_gap = as_update(node)
    if op is None:
        if isinstance(target, tree.Load):
            return store(c, target.local.slot, operand)
        return _set_item(c, node) or _changing(c, target, c.value(operand), setitem)
    combine = _at_site(c, node, operation(op, c.resolve(target.type), c.resolve(operand.type)))
    if changes(operand, root(target)):
        return _update_from_earlier(c, node, combine)
    if op == "+" and operand.type.kind in (Kind.STRING, Kind.LIST):
        return _append(c, target, operand, fills_gap)
    if op in RING and target.type.kind is Kind.INT and isinstance(target, tree.Load):
        return _update_int(c, node, op, target.local.slot)

    def update(holder: Any, key: Any, value: Value) -> None:
        holder[key] = combine(holder[key], value)

    return _changing(c, target, c.value(operand), update)


def call_changing(c: Compiler, node: tree.Call, method: Callable[..., Value], blame: Callable[[Panic], object]) -> Code:
    """A native with `inout self`."""
    target, *rest = node.args

    def change(holder: Any, key: Any, args: list[Value]) -> Value:
        try:
            return method(own(holder, key), *args)
        except Panic as panic:
            blame(panic)
            raise

    if not isinstance(target, tree.Load) or len(rest) != 1:
        return _changing(c, target, several(c.values(rest)), change)
    slot, argument = target.local.slot, c.value(rest[0])

    def run(f: Frame) -> Value:
        value = argument(f)
        receiver = f[slot]
        if getrefcount(receiver) > _UNSHARED:
            receiver = f[slot] = type(receiver)(receiver)
        try:
            return method(receiver, value)
        except Panic as panic:
            blame(panic)
            raise

    return run


def _at_site(c: Compiler, node: tree.Expr, apply: Callable[[Value, Value], Value]) -> Callable[[Value, Value], Value]:
    site = c.site(node.span)

    def combine(old: Value, operand: Value) -> Value:
        try:
            return apply(old, operand)
        except Panic as panic:
            panic.at(site)
            raise

    return combine


def _update_int(c: Compiler, node: tree.Assign, op: str, slot: int) -> Code:
    operand, apply, site = c.value(node.value), RING[op], c.site(node.span)
    written = parts.inlined(c, node.value)
    step = written.value if isinstance(written, tree.Value) and op == "+" and written.value >= 0 else None

    def count(f: Frame) -> None:
        f[slot] = n = f[slot] + step
        if n > INT_MAX:
            overflowed(site)

    def add(f: Frame) -> None:
        f[slot] = n = f[slot] + operand(f)
        if not INT_MIN <= n <= INT_MAX:
            overflowed(site)

    def update(f: Frame) -> None:
        f[slot] = n = apply(f[slot], operand(f))
        if not INT_MIN <= n <= INT_MAX:
            overflowed(site)

    return count if step is not None else add if op == "+" else update


def _append(c: Compiler, target: tree.Expr, operand: tree.Expr, fills_gap: bool) -> Code:
    def to_list(holder: Any, key: Any, items: list[Value]) -> None:
        if fills_gap and holder.get(key) is None:
            holder[key] = []
        own(holder, key).extend(items)

    def to_text(holder: Any, key: Any, more: str) -> None:
        text = (holder.get(key) or "") if fills_gap else holder[key]
        holder[key] = None  # CPython grows a string in place when one Python variable is all that refers to it
        text += more
        holder[key] = text

    return _changing(c, target, c.value(operand), to_list if operand.type.kind is Kind.LIST else to_text)


def _set_item(c: Compiler, node: tree.Assign) -> Code | None:
    """`xs[i] = v` and `m[k] = v`, on a variable."""
    target = node.target
    if not isinstance(target, tree.Index) or not isinstance(target.target, tree.Load):
        return None
    slot = target.target.local.slot
    in_map = target.target.type.kind is Kind.MAP
    position = parts.key(c, target.index) if in_map else c.value(target.index)
    value = c.value(node.value)
    out_of_range = parts.index_panic(c, target)

    def run(f: Frame) -> None:
        key, new = position(f), value(f)
        items = f[slot]
        if getrefcount(items) > _UNSHARED:
            items = f[slot] = type(items)(items)
        if not (in_map or 0 <= key < len(items)):
            raise out_of_range(key, len(items))
        items[key] = new

    return run


def _changing(c: Compiler, place: tree.Expr, operand: Code, change: Change) -> Code:
    slot = root(place).slot
    if isinstance(place, tree.Load):
        return lambda f: change(f, slot, operand(f))
    path = _Path(c, place)
    if isinstance(place, tree.Part) and isinstance(place.target, tree.Load) and path.is_plain:
        field = place.index

        def change_field(f: Frame) -> Value:
            value = operand(f)
            return change(own(f, slot), field, value)

        return change_field
    keys, follow = path.keys, path.follow if path.is_plain else path.follow_with_care
    return lambda f: follow(f, keys(f), change, operand(f))


def _update_from_earlier(c: Compiler, node: tree.Assign, combine: Callable[[Value, Value], Value]) -> Code:
    """For `xs[0] += xs.pop()`, where the old value must be read before the operand changes it."""
    path = _Path(c, node.target)
    operand = c.value(node.value)

    def run(f: Frame) -> None:
        keys = path.keys(f)
        old = path.follow_with_care(f, keys, lambda holder, key, _: holder[key], None)
        path.follow_with_care(f, keys, setitem, combine(old, operand(f)))

    return run


class _Path:
    """The steps from a variable to a place."""

    def __init__(self, c: Compiler, place: tree.Expr) -> None:
        self.slot = root(place).slot
        steps: list[tree.Part | tree.Index] = []
        whole = place
        while isinstance(place, (tree.Part, tree.Index)):
            steps.insert(0, place)
            place = place.target
        keys: list[Code] = []
        self.bounds: list[Callable[[int, int], Panic] | None] = []
        self.invariants: list[Callable[[Value], Value] | None] = []
        for step in steps:
            holder = step.target.type
            if isinstance(step, tree.Part):
                key, bound = constant(step.index), None
            elif holder.kind is Kind.MAP:
                key, bound = parts.key(c, step.index), None
            else:
                key, bound = c.value(step.index), parts.index_panic(c, step)
            keys.append(key)
            self.bounds.append(bound)
            variants = holder.definition.variants
            self.invariants.append(parts.invariant_check(c, variants[0], whole) if variants else None)
        self.keys = several(keys)
        self.is_plain = not any(self.invariants) and all(step.target.type.kind is not Kind.TUPLE for step in steps)

    def follow(self, f: Frame, keys: list[Any], change: Change, operand: Value) -> Value:
        holder: Any = f
        key = self.slot
        for step, out_of_range in enumerate(self.bounds):
            holder, key = own(holder, key), keys[step]
            if out_of_range is not None and not 0 <= key < len(holder):
                raise out_of_range(key, len(holder))
        return change(holder, key, operand)

    def follow_with_care(self, f: Frame, keys: list[Any], change: Change, operand: Value) -> Value:
        """Also checks invariants, and passes through tuples, each of which is a list for the time of the change."""
        holder: Any = f
        key = self.slot
        passed = []
        for step, out_of_range in enumerate(self.bounds):
            is_tuple = type(holder[key]) is tuple
            if is_tuple:
                holder[key] = list(holder[key])
            passed.append((holder, key, is_tuple, self.invariants[step]))
            holder, key = own(holder, key), keys[step]
            if out_of_range is not None and not 0 <= key < len(holder):
                raise out_of_range(key, len(holder))
        result = change(holder, key, operand)
        for holder, key, is_tuple, check in reversed(passed):
            if is_tuple:
                holder[key] = tuple(holder[key])
            elif check is not None:
                check(holder[key])
        return result
