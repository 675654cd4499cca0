"""`List` and `Range`.

A function value is called only from a plain loop or a list comprehension, so that it may wait or recurse deeply.
Items are compared by Kavach's equality, because Python would take two variants with the same fields for equal.
"""

import operator
from collections.abc import Callable
from decimal import Decimal
from functools import partial, reduce

from kavach.check.types import Kind, Type
from kavach.interp.arithmetic import checked, decimal_add
from kavach.interp.equality import equal, to_key
from kavach.interp.errors import Panic
from kavach.interp.machine import make
from kavach.interp.values import Value
from kavach.natives.registry import native
from kavach.natives.sizes import check_length, not_negative

Items = list[Value]
Callback = Callable[[Value], Value]


native("List.len")(len)
native("List.is_empty")(operator.not_)
native("List.push")(list.append)
native("Range.contains")(operator.contains)


@native("List.get")
def get(items: Items, index: int) -> Value:
    return items[index] if 0 <= index < len(items) else None


@native("List.first")
def first(items: Items) -> Value:
    return items[0] if items else None


@native("List.last")
def last(items: Items) -> Value:
    return items[-1] if items else None


@native("List.contains")
def contains(items: Items, wanted: Value) -> bool:
    return index_of(items, wanted) is not None


@native("List.index_of")
def index_of(items: Items, wanted: Value) -> int | None:
    if type(wanted) in (int, str):  # for which Python's equality is Kavach's
        try:
            return items.index(wanted)
        except ValueError:
            return None
    for index, item in enumerate(items):
        if equal(item, wanted):
            return index
    return None


@native("List.enumerate")
def numbered(items: Items) -> Items:
    return list(enumerate(items))


@native("List.pop")
def pop(items: Items) -> Value:
    return items.pop() if items else None


@native("List.filter")
def keep(items: Items, f: Callback) -> Items:
    return [item for item in items if f(item)]


@native("List.map")
def transform(items: Items, f: Callback) -> Items:
    return [f(item) for item in items]


@native("List.flat_map")
def flat_map(items: Items, f: Callback) -> Items:
    return [inner for item in items for inner in f(item)]


def _first_index(items: Items, f: Callback, wanted: bool) -> int | None:
    for index, item in enumerate(items):
        if f(item) is wanted:
            return index
    return None


@native("List.any")
def any_item(items: Items, f: Callback) -> bool:
    return _first_index(items, f, True) is not None


@native("List.all")
def all_items(items: Items, f: Callback) -> bool:
    return _first_index(items, f, False) is None


@native("List.find")
def find(items: Items, f: Callback) -> Value:
    index = _first_index(items, f, True)
    return None if index is None else items[index]


@native("List.count")
def count(items: Items, f: Callback) -> int:
    return len(keep(items, f))


@native("List.sum", typed=True)
def total(types: tuple[Type, ...], items: Items, f: Callback | None = None) -> Value:
    terms = items if f is None else transform(items, f)
    match types[0].kind:
        case Kind.INT:
            return checked(sum(terms))
        case Kind.FLOAT:
            return reduce(operator.add, terms, 0.0)  # as `+` would; Python's `sum` rounds differently from 3.12 on
        case Kind.DECIMAL:
            return reduce(decimal_add, terms, Decimal(0))
    return make("Duration", checked(sum(term[0] for term in terms)))


@native("List.take")
def take(items: Items, count: int) -> Items:
    return items[: not_negative(count, "the count")]


@native("List.skip")
def skip(items: Items, count: int) -> Items:
    return items[not_negative(count, "the count") :]


@native("List.zip")
def pairs(items: Items, other: Items) -> Items:
    return list(zip(items, other, strict=False))


@native("List.chunks")
def chunks(items: Items, size: int) -> list[Items]:
    if size < 1:
        raise Panic(f"the size of a chunk must be at least 1, and it is {size}")
    return [items[start : start + size] for start in range(0, len(items), size)]


@native("List.unique")
def unique(items: Items) -> Items:
    firsts: dict[Value, Value] = {}
    for item in items:
        firsts.setdefault(to_key(item), item)
    return list(firsts.values())


@native("List.group_by")
def group_by(items: Items, f: Callback) -> dict[Value, Items]:
    groups: dict[Value, Items] = {}
    for item in items:
        groups.setdefault(to_key(f(item)), []).append(item)
    return groups


@native("List.join")
def join(items: list[str], separator: str) -> str:
    check_length(sum(map(len, items)) + len(separator) * (len(items) - 1), "text", "characters")
    return separator.join(items)


@native("List.reverse")
def reverse(items: Items) -> Items:
    return items[::-1]


def _has_nan(values: Items | tuple[Value, ...]) -> bool:
    return any(_has_nan(value) if type(value) is tuple else value != value for value in values)


def _nan_last(value: Value) -> Value:
    """A key in a total order. Python's own order has no place for NaN, and one would leave the rest unsorted."""
    if type(value) is tuple:
        return tuple(map(_nan_last, value))
    return (0, value) if value == value else (1,)


def _sort_keys(values: Items) -> Items:
    may_have_nan = bool(values) and type(values[0]) in (float, tuple)
    return [_nan_last(value) for value in values] if may_have_nan and _has_nan(values) else values


def _in_order(items: Items, keys: Items) -> Items:
    return [items[index] for index in sorted(range(len(items)), key=keys.__getitem__)]


@native("List.sort")
def sort(items: Items) -> Items:
    keys = _sort_keys(items)
    return sorted(items) if keys is items else _in_order(items, keys)


@native("List.sort_by")
def sort_by(items: Items, f: Callback) -> Items:
    return _in_order(items, _sort_keys(transform(items, f)))


def _extreme(pick: Callable[[Items], Value], items: Items) -> Value:
    if not items:
        return None
    keys = _sort_keys(items)
    if keys is items:
        return pick(items)
    return float("nan") if type(items[0]) is float else items[keys.index(pick(keys))]


native("List.min")(partial(_extreme, min))
native("List.max")(partial(_extreme, max))


def _span(numbers: range) -> int:
    """`len`, which in Python overflows on the widest ranges."""
    return max(numbers.stop - numbers.start, 0)


@native("Range.to_list")
def range_to_list(numbers: range) -> list[int]:
    check_length(_span(numbers), "list", "items")
    return list(numbers)


@native("Range.len")
def range_length(numbers: range) -> int:
    return checked(_span(numbers))
