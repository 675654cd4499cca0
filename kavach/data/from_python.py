"""Converts Python objects to Kavach values of a given type. Nothing is shared, and no message quotes a value."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Integral
from typing import Any

from kavach.check.types import STRING, UNIT, Kind, Type, Variant
from kavach.data import scalars
from kavach.data.json_text import NUMBER
from kavach.interp.equality import to_key
from kavach.interp.machine import current_machine, make
from kavach.interp.values import INT_MAX, INT_MIN, Char, KeySet, Record, Value

MILLISECOND = timedelta(milliseconds=1)
_MOST_DEPTH = 200


class Unfit(Exception):
    """The error for an object that is no value of the type that was asked for."""


class Modelled:
    """A base of the classes that stand for a record or a variant in Python."""

    __slots__ = ()
    __kavach_variant__: Variant
    __kavach_attributes__: Sequence[str]  # one for each field


def from_python(type: Type, given: object, name: str, closed: bool = False) -> Value:
    """`name` starts the path in a message. With `closed`, a key that names no field is refused, and not passed over."""
    return _Reading(name, closed).read(type, given)


def may_be_rounded(number: float) -> bool:
    """A float keeps any 15 digits as they were written, and no more."""
    return float(f"{number:.15g}") != number


def tag_of(variant: Variant) -> str:
    """The key under which a model of a union's variant holds that variant's name."""
    tag = "variant"
    while any(field.name == tag for each in variant.owner.variants for field in each.fields):
        tag += "_"
    return tag


class _Reading:
    def __init__(self, name: str, closed: bool) -> None:
        self._path = [name]
        self._closed = closed
        self._machine = current_machine()

    def _unfit(self, wanted: str, given: object = ...) -> Unfit:
        found = "" if given is ... else f", not `{'None' if given is None else type(given).__name__}`"
        return Unfit(f"`{''.join(self._path)}` must be {wanted}{found}")

    def _part(self, step: str, type: Type, given: object) -> Value:
        if len(self._path) > _MOST_DEPTH:
            raise Unfit(f"`{self._path[0]}` holds itself, or is nested more than {_MOST_DEPTH} deep")
        self._path.append(step)
        value = self.read(type, given)
        self._path.pop()
        return value

    def _items(self, type: Type, items: Iterable[object]) -> list[Value]:
        return [self._part(f"[{index}]", type, item) for index, item in enumerate(items)]

    def read(self, type: Type, given: Any) -> Value:
        if leaf := _LEAVES.get(type.definition.qualified):
            wanted, convert = leaf
            try:
                value = convert(given)
            except (ValueError, OverflowError):
                raise self._unfit(wanted) from None
            if value is None:
                raise self._unfit(wanted, given)
            return value
        match type.kind:
            case Kind.OPTIONAL:
                return None if given is None else self.read(type.args[0], given)
            case Kind.LIST if isinstance(given, list | tuple):
                return self._items(type.args[0], given)
            case Kind.SET if isinstance(given, Set | list | tuple):
                return KeySet({to_key(item): None for item in self._items(type.args[0], given)})
            case Kind.TUPLE if type == UNIT and given is None:
                return None
            case Kind.TUPLE if type.args and isinstance(given, list | tuple) and len(given) == len(type.args):
                return tuple([self._part(f"[{i}]", item, given[i]) for i, item in enumerate(type.args)])
            case Kind.MAP if isinstance(given, Mapping):
                keys = [to_key(self._part(".keys()", type.args[0], key)) for key in given]
                values = [self._part(f".values()[{i}]", type.args[1], v) for i, v in enumerate(given.values())]
                if len(table := dict(zip(keys, values, strict=True))) < len(keys):
                    raise self._unfit("a dict whose keys all differ")
                return table
            case Kind.RECORD:
                return self._record(type, type.definition.variants[0], given)
            case Kind.UNION:
                return self._json(type, given) if type.definition.qualified == "Json" else self._union(type, given)
        shapes = {Kind.LIST: "a list", Kind.SET: "a set", Kind.MAP: "a dict", Kind.TUPLE: f"a tuple `{type}`"}
        raise self._unfit("`None`" if type == UNIT else shapes.get(type.kind, f"`{type}`"), given)

    def _record(self, type: Type, variant: Variant, given: Any) -> Record:
        fields = _fields_of(given)
        # By name, since a program may be loaded twice.
        if fields is None or (isinstance(given, Modelled) and given.__kavach_variant__.qualified != variant.qualified):
            raise self._unfit(f"a `{variant.name}`, or a dict, dataclass or pydantic model with its fields", given)
        if self._closed and isinstance(given, Mapping):
            known = {field.name for field in variant.fields} | ({tag_of(variant)} if type.kind is Kind.UNION else set())
            if strays := [name for name in fields if name not in known]:
                raise Unfit(f"`{''.join(self._path)}` has the key `{strays[0]}`, which is no field of `{variant.name}`")
        record = self._machine.record_class(variant)()
        for field, field_type in zip(variant.fields, type.field_types(variant), strict=True):
            if field.name in fields:
                record.append(self._part(f".{field.name}", field_type, fields[field.name]))
            elif field.required:
                raise Unfit(f"`{''.join(self._path)}` lacks the field `{field.name}`")
            else:
                record.append(self._machine.default(field))
        if broken := self._machine.broken_invariant(record):
            raise self._unfit(f"a value where `{broken}`")
        return record

    def _union(self, type: Type, given: Any) -> Record:
        variants = {variant.name: variant for variant in type.definition.variants}
        tag = tag_of(type.definition.variants[0])
        name, fields = given.__class__.__name__, given
        if isinstance(given, Enum):
            name, fields = given.name if given.name in variants else given.value, {}
        elif isinstance(given, str):
            name, fields = given, {}
        elif isinstance(given, Modelled):
            name = given.__kavach_variant__.name
        elif isinstance(given, Mapping) and tag in given:
            name = given[tag]
        elif isinstance(given, Mapping) and len(given) == 1:
            [(name, fields)] = given.items()
        if not isinstance(name, str) or name not in variants:
            raise self._unfit(scalars.one_of(variants))
        return self._record(type, variants[name], fields)

    def _json(self, type: Type, given: Any) -> Record:
        if given is None:
            return make("Json.Null")
        if isinstance(given, bool):
            return make("Json.Boolean", given)
        if isinstance(given, str):
            return make("Json.Text", self.read(STRING, given))
        if isinstance(given, int | float | Decimal) and (exact := Decimal(given)).is_finite():
            return make("Json.Number", repr(float(given)) if isinstance(given, float) else str(exact))
        if isinstance(given, list | tuple):
            return make("Json.Array", self._items(type, given))
        if isinstance(given, Mapping):
            fields = {self._part(".keys()", STRING, k): self._part(f".{k}", type, v) for k, v in given.items()}
            return make("Json.Object", fields)
        raise self._unfit("something that JSON can hold", given)


def _fields_of(given: Any) -> Mapping[str, object] | None:
    if isinstance(given, Modelled):
        names = zip(given.__kavach_variant__.fields, given.__kavach_attributes__, strict=True)
        return {field.name: getattr(given, attribute) for field, attribute in names}
    if isinstance(given, Mapping):
        return given
    for listing in ("__dataclass_fields__", "__pydantic_fields__", "_fields"):
        if (declared := getattr(type(given), listing, None)) is not None:
            return {name: getattr(given, name) for name in declared if hasattr(given, name)}
    return dict(given) if hasattr(type(given), "keys") and hasattr(given, "__getitem__") else None  # a database's row


# Each gives None for an object of the wrong class, and raises `ValueError` for a wrong value.


def _valid(value: Value) -> Value:
    if value is None:
        raise ValueError
    return value


def _int(given: Any) -> Value:
    if isinstance(given, bool) or not isinstance(given, Integral):
        return None
    return _valid(int(given) if INT_MIN <= int(given) <= INT_MAX else None)


def _float(given: Any) -> Value:
    return float(given) if isinstance(given, int | float) and not isinstance(given, bool) else None


def _decimal(given: Any) -> Value:
    if isinstance(given, bool) or not isinstance(given, Decimal | int | str):
        return None
    digits = str(given)
    return _valid(scalars.read_decimal(digits) if re.fullmatch(NUMBER, digits) else None)


def _text(given: Any) -> Value:
    return given.encode().decode() if isinstance(given, str) else None  # a plain `str`, with no lone surrogate


def _char(given: Any) -> Value:
    return _valid(Char(_text(given)) if len(given) == 1 else None) if isinstance(given, str) else None


def _duration(given: Any) -> Value:
    return make("Duration", given // MILLISECOND) if isinstance(given, timedelta) else None


def _date(given: Any) -> Value:
    if isinstance(given, str):
        return make(scalars.DATE, *_valid(scalars.read_date(given)))
    is_date = isinstance(given, date) and not isinstance(given, datetime)
    return make(scalars.DATE, given.year, given.month, given.day) if is_date else None


def _date_time(given: Any) -> Value:
    if isinstance(given, str):
        return make(scalars.DATE_TIME, *_valid(scalars.read_date_time(given)))
    if not isinstance(given, datetime):
        return None
    _valid(given.utcoffset())
    moment = given.astimezone(UTC)
    return make(scalars.DATE_TIME, *moment.timetuple()[:6], moment.microsecond // 1000)


_LEAVES: dict[str, tuple[str, Callable[[Any], Value]]] = {
    "Int": ("an `int` that fits 64 bits", _int),
    "Float": ("a `float`", _float),
    "Decimal": ("an exact, finite number: a `Decimal`, an `int` or digits as text", _decimal),
    "Bool": ("a `bool`", lambda given: given if isinstance(given, bool) else None),
    "String": ("a `str` that UTF-8 can hold", _text),
    "Char": ("a `str` of one character", _char),
    "Bytes": ("`bytes`", lambda given: bytes(given) if isinstance(given, bytes | bytearray | memoryview) else None),
    "Duration": ("a `timedelta`", _duration),
    scalars.DATE: ("a `date`, or text such as `2026-11-04`", _date),
    scalars.DATE_TIME: ("a `datetime` with a time zone, or text such as `2026-11-04T09:30:00Z`", _date_time),
}
