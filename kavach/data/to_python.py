"""Converts a Kavach value to new Python objects. The value alone decides its form."""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from kavach.check.types import Kind, Variant
from kavach.data.bulk import MANY, in_bulk
from kavach.data.json_text import NUMBER, compiled
from kavach.data.scalars import DATE, DATE_TIME
from kavach.interp.equality import from_key
from kavach.interp.errors import Panic
from kavach.interp.values import Char, KeySet, Record, Value

Build = Callable[[list[Any]], object]
"""Makes the object for a record or a variant, from its converted fields."""

_SAME = frozenset([type(None), bool, int, float, Decimal, str, bytes])  # in Kavach and in Python


def as_plain(variant: Variant) -> Build:
    """In the shape that it has in JSON."""
    names = [field.name for field in variant.fields]
    if variant.owner.kind is Kind.RECORD:
        return lambda fields: dict(zip(names, fields, strict=True))
    return lambda fields: {variant.name: dict(zip(names, fields, strict=True))} if names else variant.name


def to_python(value: Value) -> Any:
    """With each record as `as_plain` makes it."""
    return Converters().convert(value)


class Converters(dict[type, Callable[[Value], object]]):
    """The function that converts each class of value, made when the first such value arrives."""

    def __init__(self, builder: Callable[[Variant], Build] = as_plain) -> None:
        self._builder = builder

    def convert(self, value: Value) -> Any:
        return value if type(value) in _SAME else self[type(value)](value)

    def __missing__(self, kind: type) -> Callable[[Value], object]:
        self[kind] = self._record(kind.variant) if issubclass(kind, Record) else self._other(kind)
        return self[kind]

    def _items(self, items: list[Value]) -> list[Any]:
        if _SAME.issuperset(map(type, items)):
            return list(items)
        if len(items) >= MANY:
            return in_bulk(items, lambda: [self.convert(item) for item in items])
        return [item if type(item) in _SAME else self[type(item)](item) for item in items]

    def _other(self, kind: type) -> Callable[[Value], object]:
        convert = self.convert
        if kind is list:
            return self._items
        if kind is tuple:
            return lambda items: tuple(self._items(items))
        if kind is KeySet:
            return lambda keys: {convert(from_key(key)) for key in keys}
        if kind is dict:
            return lambda table: {convert(from_key(key)): convert(item) for key, item in table.items()}
        return str if kind is Char else lambda value: value

    def _record(self, variant: Variant) -> Callable[[Record], object]:
        owner = variant.owner.qualified
        if owner == "Json":
            inside = _number if variant.name == "Number" else self.convert
            return lambda json: inside(json[0]) if json else None
        if owner == DATE:
            return lambda day: date(*day)
        if owner == DATE_TIME:
            return lambda at: datetime(at[0], at[1], at[2], at[3], at[4], at[5], at[6] * 1000, UTC)
        if owner == "Duration":
            return _duration
        build, items = self._builder(variant), self._items
        return lambda record: build(items(record))


def _duration(record: Record) -> timedelta:
    try:
        return timedelta(milliseconds=record[0])
    except OverflowError:
        raise Panic("this `Duration` is too long for Python's `timedelta`") from None


def _number(digits: str) -> object:
    """An `int` or a `float` where that loses nothing."""
    if not compiled(NUMBER).fullmatch(digits):
        return digits
    if compiled(r"-?[0-9]{1,4000}").fullmatch(digits):
        return int(digits)
    try:
        exact = Decimal(digits)
    except ArithmeticError:
        raise Panic("this JSON number is too large for Python") from None
    return float(digits) if Decimal(repr(float(digits))) == exact else exact
