"""Converts Python objects to Kavach values of a given type. Nothing is shared, and no message quotes a value."""

from collections.abc import Callable, Collection, Mapping, Sequence, Set
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from functools import partial
from math import isfinite
from numbers import Integral
from operator import countOf
from typing import Any

from kavach.check.types import STRING, UNIT, Field, Kind, Type, Variant
from kavach.data import scalars
from kavach.data.bulk import MANY, in_bulk
from kavach.data.json_text import NUMBER, compiled
from kavach.interp.equality import to_key
from kavach.interp.machine import current_machine, make
from kavach.interp.values import INT_MAX, INT_MIN, Char, KeySet, Record, Value

MILLISECOND = timedelta(milliseconds=1)
_MOST_DEPTH = 200
_OWN_VALUES = {Kind.FLOAT: float, Kind.BOOL: bool, Kind.BYTES: bytes}  # each object of such a class is a value


class Unfit(Exception):
    """The error for an object that is no value of the type that was asked for."""


class Modelled:
    """A base of the classes that stand for a record or a variant in Python."""

    __slots__ = ()
    __kavach_variant__: Variant
    __kavach_attributes__: Sequence[str]  # one for each field


def from_python(type: Type, given: object, name: str, closed: bool = False) -> Value:
    """`name` starts the path in a message. With `closed`, a key that names no field is refused, and not passed over."""
    try:
        return current_machine().local(_Closed if closed else _Readers)[type](given, 0)
    except _Fault as fault:
        raise Unfit(f"`{name}{fault.path}` {fault}") from None
    except _TooDeep:
        raise Unfit(f"`{name}` holds itself, or is nested more than {_MOST_DEPTH} deep") from None


def may_be_rounded(number: float) -> bool:
    """A float keeps any 15 digits as they were written, and no more."""
    return float(f"{number:.15g}") != number


def tag_of(variant: Variant) -> str:
    """The key under which a model of a union's variant holds that variant's name."""
    tag = "variant"
    while any(field.name == tag for each in variant.owner.variants for field in each.fields):
        tag += "_"
    return tag


class _Fault(Exception):
    """What is wrong with an object. Each reader that it passes on its way out adds a step to `path`."""

    path = ""

    def under(self, step: str) -> "_Fault":
        self.path = step + self.path
        return self


class _TooDeep(Exception):
    pass


def _must_be(wanted: str, given: object = ...) -> _Fault:
    found = "" if given is ... else f", not `{'None' if given is None else type(given).__name__}`"
    return _Fault(f"must be {wanted}{found}")


_Read = Callable[[Any, int], Value]
"""Converts an object, which lies so many levels down."""


def _part(step: str, read: _Read, given: object, depth: int) -> Value:
    if depth >= _MOST_DEPTH:
        raise _TooDeep
    try:
        return read(given, depth + 1)
    except _Fault as fault:
        raise fault.under(step) from None


def _items(read: _Read, items: Collection[object], depth: int, step: str = "") -> list[Value]:
    if items and depth >= _MOST_DEPTH:
        raise _TooDeep
    values = []
    try:
        for item in items:
            values.append(read(item, depth + 1))
    except _Fault as fault:
        raise fault.under(f"{step}[{len(values)}]") from None
    return values


class _Readers(dict[Type, _Read]):
    """A machine's reader for each type. Those of a variant's fields are made when the first such value arrives."""

    closed = False

    def __missing__(self, type: Type) -> _Read:
        self[type] = self._compile(type)
        return self[type]

    def _compile(self, type: Type) -> _Read:
        if leaf := _LEAVES.get(type.definition.qualified):
            return _leaf(*leaf)
        match type.kind:
            case Kind.OPTIONAL:
                present = self[type.args[0]]
                return lambda given, depth: None if given is None else present(given, depth)
            case Kind.LIST:
                return self._list(type.args[0], (list, tuple), "a list")
            case Kind.SET:
                items = self._list(type.args[0], (Set, list, tuple), "a set")
                return lambda given, depth: KeySet({to_key(item): None for item in items(given, depth)})
            case Kind.TUPLE:
                return self._tuple(type)
            case Kind.MAP:
                return self._map(*type.args)
            case Kind.RECORD:
                return self._record(type, type.definition.variants[0])
            case Kind.UNION:
                return self._json if type.definition.qualified == "Json" else self._union(type)
        return _leaf(f"`{type}`", lambda _: None)

    def _list(self, item_type: Type, shapes: Any, wanted: str) -> _Read:
        read_item, own_class = self[item_type], _OWN_VALUES.get(item_type.kind)

        def read(given: Any, depth: int) -> Value:
            if not isinstance(given, shapes):
                raise _must_be(wanted, given)
            if own_class and countOf(map(type, items := list(given)), own_class) == len(items):
                return items
            if len(given) >= MANY:
                return in_bulk(given, partial(_items, read_item, given, depth))
            return _items(read_item, given, depth)

        return read

    def _tuple(self, type: Type) -> _Read:
        readers = [(f"[{index}]", self[item]) for index, item in enumerate(type.args)]

        def read(given: Any, depth: int) -> Value:
            if type == UNIT and given is None:
                return None
            if not (readers and isinstance(given, list | tuple) and len(given) == len(readers)):
                raise _must_be("`None`" if type == UNIT else f"a tuple `{type}`", given)
            return tuple([_part(*reader, item, depth) for reader, item in zip(readers, given, strict=True)])

        return read

    def _map(self, key_type: Type, value_type: Type) -> _Read:
        read_key, read_value = self[key_type], self[value_type]

        def read(given: Any, depth: int) -> Value:
            if not isinstance(given, Mapping):
                raise _must_be("a dict", given)
            keys = [to_key(_part(".keys()", read_key, key, depth)) for key in given]
            table = dict(zip(keys, _items(read_value, given.values(), depth, ".values()"), strict=True))
            if len(table) < len(keys):
                raise _must_be("a dict whose keys all differ")
            return table

        return read

    def _record(self, owner: Type, variant: Variant) -> _Read:
        machine, closed = current_machine(), self.closed
        make_record = machine.record_class(variant)
        known = {*make_record.indexes, *([tag_of(variant)] if owner.kind is Kind.UNION else [])}
        steps: list[tuple[str, _Read, Field]] = []

        def read(given: Any, depth: int) -> Record:
            fields = given if type(given) is dict else _fields_of(given, variant)
            if closed and fields is given and not known.issuperset(fields):
                stray = next(name for name in fields if name not in known)
                raise _Fault(f"has the key `{stray}`, which is no field of `{variant.name}`")
            if not steps and variant.fields:
                parts = zip(variant.fields, owner.field_types(variant), strict=True)
                steps.extend([(field.name, self[part], field) for field, part in parts])
            record = make_record()
            for name, read_field, field in steps:
                if name in fields:
                    if depth >= _MOST_DEPTH:
                        raise _TooDeep
                    try:
                        record.append(read_field(fields[name], depth + 1))
                    except _Fault as fault:
                        raise fault.under(f".{name}") from None
                elif field.required:
                    raise _Fault(f"lacks the field `{name}`")
                else:
                    record.append(machine.default(field))
            if variant.invariants and (broken := machine.broken_invariant(record)):
                raise _must_be(f"a value where `{broken}`")
            return record

        return read

    def _union(self, union: Type) -> _Read:
        readers = {variant.name: self._record(union, variant) for variant in union.definition.variants}
        tag = tag_of(union.definition.variants[0])

        def read(given: Any, depth: int) -> Value:
            name, fields = given.__class__.__name__, given
            if isinstance(given, Enum):
                name, fields = given._name_ if given._name_ in readers else given.value, {}
            elif isinstance(given, str):
                name, fields = given, {}
            elif isinstance(given, Modelled):
                name = given.__kavach_variant__.name
            elif isinstance(given, Mapping) and tag in given:
                name = given[tag]
            elif isinstance(given, Mapping) and len(given) == 1:
                [(name, fields)] = given.items()
            if not isinstance(name, str) or name not in readers:
                raise _must_be(scalars.one_of(readers))
            return readers[name](fields, depth)

        return read

    def _json(self, given: Any, depth: int) -> Record:
        if given is None:
            return make("Json.Null")
        if isinstance(given, bool):
            return make("Json.Boolean", given)
        if isinstance(given, str):
            return make("Json.Text", self[STRING](given, depth))
        if isinstance(given, float) and isfinite(given):
            return make("Json.Number", repr(float(given)))
        if isinstance(given, (int, Decimal)) and (exact := Decimal(given)).is_finite():
            return make("Json.Number", str(exact))
        if isinstance(given, (list, tuple)):
            return make("Json.Array", _items(self._json, given, depth))
        if isinstance(given, Mapping):
            text, json = self[STRING], self._json
            fields = {_part(".keys()", text, k, depth): _part(f".{k}", json, v, depth) for k, v in given.items()}
            return make("Json.Object", fields)
        raise _must_be("something that JSON can hold", given)


class _Closed(_Readers):
    closed = True


def _leaf(wanted: str, convert: Callable[[Any], Value]) -> _Read:
    def read(given: Any, _: int) -> Value:
        try:
            value = convert(given)
        except (ValueError, OverflowError):
            raise _must_be(wanted) from None
        if value is None:
            raise _must_be(wanted, given)
        return value

    return read


def _fields_of(given: Any, variant: Variant) -> Mapping[str, object]:
    if isinstance(given, Modelled):
        own = given.__kavach_variant__
        if own is variant or own.qualified == variant.qualified:  # by name, since a program may be loaded twice
            names = zip(own.fields, given.__kavach_attributes__, strict=True)
            return {field.name: getattr(given, attribute) for field, attribute in names}
    elif isinstance(given, Mapping):
        return given
    else:
        for listing in ("__dataclass_fields__", "__pydantic_fields__", "_fields"):
            if (declared := getattr(type(given), listing, None)) is not None:
                return {name: getattr(given, name) for name in declared if hasattr(given, name)}
        if hasattr(type(given), "keys") and hasattr(given, "__getitem__"):  # a database's row
            return dict(given)
    raise _must_be(f"a `{variant.name}`, or a dict, dataclass or pydantic model with its fields", given)


# Each gives None for an object of the wrong class, and raises `ValueError` for a wrong value.


def _valid(value: Value) -> Value:
    if value is None:
        raise ValueError
    return value


def _int(given: Any) -> Value:
    if isinstance(given, bool) or not isinstance(given, (int, Integral)):
        return None
    if not INT_MIN <= (number := int(given)) <= INT_MAX:
        raise ValueError
    return number


def _float(given: Any) -> Value:
    return float(given) if isinstance(given, (float, int)) and not isinstance(given, bool) else None


def _decimal(given: Any) -> Value:
    if isinstance(given, bool) or not isinstance(given, (Decimal, int, str)):
        return None
    digits = str(given)
    return _valid(scalars.read_decimal(digits) if compiled(NUMBER).fullmatch(digits) else None)


def _text(given: Any) -> Value:
    """A plain `str`, with no lone surrogate."""
    if type(given) is str and given.isascii():
        return given
    return given.encode().decode() if isinstance(given, str) else None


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
    at = given.astimezone(UTC)
    return make(scalars.DATE_TIME, at.year, at.month, at.day, at.hour, at.minute, at.second, at.microsecond // 1000)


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
