"""Converts a Kavach value to new Python objects. The value alone decides its form."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from kavach.check.types import Kind, Variant
from kavach.data.json_text import NUMBER
from kavach.data.scalars import DATE, DATE_TIME
from kavach.interp.equality import from_key
from kavach.interp.errors import Panic
from kavach.interp.values import Char, KeySet, Record, Value

Build = Callable[[Variant, list[Any]], object]
"""Makes the object for a record or a variant, from its converted fields."""


def as_plain(variant: Variant, fields: list[Any]) -> object:
    """In the shape that it has in JSON."""
    named = {field.name: item for field, item in zip(variant.fields, fields, strict=True)}
    if variant.owner.kind is Kind.RECORD:
        return named
    return {variant.name: named} if named else variant.name


def to_python(value: Value, build: Build = as_plain) -> Any:
    if isinstance(value, Record):
        return _record(value, build)
    if isinstance(value, list | tuple):
        return type(value)([to_python(item, build) for item in value])
    if isinstance(value, KeySet):
        return {to_python(from_key(key), build) for key in value}
    if isinstance(value, dict):
        return {to_python(from_key(key), build): to_python(item, build) for key, item in value.items()}
    return str(value) if isinstance(value, Char) else value


def _record(record: Record, build: Build) -> object:
    variant = record.variant
    owner = variant.owner.qualified
    if owner == "Json":
        return _number(record[0]) if variant.name == "Number" else to_python(record[0], build) if record else None
    if owner == DATE:
        return date(*record)
    if owner == DATE_TIME:
        return datetime(*record[:6]).replace(microsecond=record[6] * 1000, tzinfo=UTC)
    if owner == "Duration":
        try:
            return timedelta(milliseconds=record[0])
        except OverflowError:
            raise Panic("this `Duration` is too long for Python's `timedelta`") from None
    return build(variant, [to_python(item, build) for item in record])


def _number(digits: str) -> object:
    """An `int` or a `float` where that loses nothing."""
    if not re.fullmatch(NUMBER, digits):
        return digits
    if re.fullmatch(r"-?[0-9]{1,4000}", digits):
        return int(digits)
    try:
        exact = Decimal(digits)
    except ArithmeticError:
        raise Panic("this JSON number is too large for Python") from None
    return float(digits) if Decimal(repr(float(digits))) == exact else exact
