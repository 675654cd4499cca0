"""Converts a Kavach value to a JSON tree or text. The value alone decides its form, as a record knows its variant."""

import sys
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from math import isfinite

from kavach.check.types import Definition, Kind
from kavach.data.json_text import MAX_DEPTH, NUMBER, Number, Tree, compiled
from kavach.data.json_writer import Write, Writer
from kavach.data.scalars import DATE, DATE_TIME, iso
from kavach.interp.equality import from_key
from kavach.interp.errors import SECRET
from kavach.interp.machine import current_machine
from kavach.interp.values import Char, KeySet, Record, Value

NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}  # JSON has no such numbers, so they are text
NO_DATA: Tree = object()
_DEEPEST_SHOWN = MAX_DEPTH - 8  # which leaves room for the JSON around it
_SHOWN = (str, int, list, Decimal, type(None), float, bytes, tuple, dict)
_OWN_TREES = frozenset([str, bool, type(None)])
_MODEL = "std.ai.Model"
_KEY_KINDS = (Kind.STRING, Kind.CHAR, Kind.INT, Kind.FLOAT, Kind.DECIMAL)

_Form = Callable[[Value], Tree]
"""Gives a value's top level: a finished leaf, or a new list or dict whose items are still values."""


def encode(value: Value, mask: bool = False, for_store: bool = False) -> Tree:
    """Works one level at a time, replacing the values in each new container, so that no depth is too great.

    With `mask`, secret fields are hidden. A `Model` can be written as JSON, so its headers are, unless `for_store`.
    """
    root = [value]
    pending: list[Tree] = [root]
    forms: dict[type, _Form] = {}
    for holder in pending:
        for place, item in enumerate(holder) if type(holder) is list else holder.items():
            if (kind := type(item)) not in _OWN_TREES:
                if kind not in forms:
                    forms[kind] = _form(kind, mask, for_store)
                node = holder[place] = forms[kind](item)
                if type(node) is list or type(node) is dict:
                    pending.append(node)
    return root[0]


def stringify(value: Value, indent: int = 0, for_store: bool = False, if_deep: Callable[[str], str] = str) -> str:
    """The text of `encode(value)`, written without that tree. Call it in a task. `if_deep` is for `Writer.write`."""
    writer: Writer = current_machine().local(_Writers).of(_StoreWriter if for_store else ValueWriter, indent)
    return writer.write(value, if_deep)


class _Writers:
    """Those of one machine, as they hold the classes of its records."""

    def __init__(self) -> None:
        self.of = lru_cache(maxsize=16)(lambda kind, indent: kind(indent))


class ValueWriter(Writer):
    """Writes values as well as trees. A value that is not its own tree is written as its top level is."""

    for_store = False

    def compile(self, kind: type) -> Write:
        if kind is Decimal:
            return _decimal_digits
        if kind in _OWN_TREES or kind in (int, list, Number, _Fields):
            return super().compile(kind)
        if kind is tuple:
            return super().compile(list)
        if issubclass(kind, Record) and _is_plain(kind):
            return self.fields(kind.indexes)
        if issubclass(kind, Record) and kind.variant.owner.qualified == "Json" and kind.indexes:
            is_bare = compiled(NUMBER).fullmatch if kind.variant.name == "Number" else None
            return lambda json: json[0] if is_bare and is_bare(json[0]) else self[type(json[0])](json[0])
        form, as_object = _form(kind, for_store=self.for_store), super().compile(dict)

        def write(value: Value) -> str:
            node = form(value)
            return as_object(node) if type(node) is dict else self[type(node)](node)

        if kind is float:
            return lambda value: repr(value) if isfinite(value) else write(value)
        if form is iso:
            return lambda value: f'"{iso(value)}"'
        if issubclass(kind, Record) and not kind.indexes:
            word = write(kind())
            return lambda _: word
        return write


class _StoreWriter(ValueWriter):
    for_store = True


def shown_as_json(value: Value, hide: Callable[[str], str], most: int = sys.maxsize) -> Tree:
    """For a person, with secret fields masked and each text passed through `hide`.

    It is `NO_DATA` if the value holds what JSON cannot, such as a function, or is too deep to be read back.
    JSON of more than `most` characters stays longer than that, but is right only so far.
    """
    room = most + _DEEPEST_SHOWN  # a part takes off no more than its length, with a bracket that is yet to come
    forms: dict[type, tuple[_Form | None, bool]] = {}

    def shown(item: Value, depth: int) -> Tree:
        nonlocal room
        if depth > _DEEPEST_SHOWN:
            raise _NoData
        if (kind := type(item)) is bytes:  # a key in Base64 would pass any mask
            text = item.decode(errors="surrogateescape")
            return _base64(item) if hide(text) == text else SECRET
        form, has_own_names = forms.get(kind) or forms.setdefault(kind, _shown_form(kind))
        node = form(item) if form else item
        if (kind := type(node)) is str:
            node = node if has_own_names else hide(node)[: most + 1]
            room -= len(node) + 1
        elif kind is Number:
            room -= len(node.digits) - 1
        elif kind is list or kind is dict:
            node, kept = _with_hidden_keys(node, hide) if kind is dict and not has_own_names else node, {}
            for place, inner in node.items() if type(node) is dict else enumerate(node):
                if room < 0:
                    break
                room -= len(place) + 5 if type(place) is str else 2
                kept[place] = shown(inner, depth + 1)
            return kept if type(node) is dict else list(kept.values())
        return node

    try:
        return shown(value, 0)
    except _NoData:
        return NO_DATA


class _NoData(Exception):
    """A value cannot be shown as JSON."""


def _shown_form(kind: type) -> tuple[_Form | None, bool]:
    """The masked form of a class, if it needs one, and whether its keys or its word are the program's, and no data."""
    if not issubclass(kind, _SHOWN):
        raise _NoData
    has_own_names = kind.variant.owner.qualified != "Json" if issubclass(kind, Record) else kind is _Fields
    return None if kind in _OWN_TREES else _form(kind, mask=True), has_own_names


def _with_hidden_keys(table: dict[str, Value], hide: Callable[[str], str]) -> Tree:
    """As pairs, if masks make two keys alike."""
    pairs = [(hide(key), item) for key, item in table.items()]
    return hidden if len(hidden := dict(pairs)) == len(table) else pairs


def _masked(record: Record) -> Record:
    hidden = [field for field, _ in record.listed() if field.secret]
    if not hidden:
        return record
    return type(record)(
        [SECRET if f in hidden else item for f, item in zip(record.variant.fields, record, strict=True)]
    )


def is_object_key(definition: Definition) -> bool:
    """Whether a map with such keys is a JSON object. Any other map is a list of pairs."""
    return definition.kind in _KEY_KINDS or _is_one_word(definition)


def _is_one_word(definition: Definition) -> bool:
    if definition.kind is Kind.UNION:
        return not any(variant.fields for variant in definition.variants)
    return definition.qualified in (DATE, DATE_TIME)


class _Fields(dict[str, Value]):
    """The fields of a variant, on their way to being an object."""


def _decimal_digits(value: Decimal) -> str:
    digits = str(value)  # quicker than `format`, and the same unless it has an exponent
    return format(value, "f") if "E" in digits or "e" in digits else digits


def _base64(value: bytes) -> str:
    import binascii

    return binascii.b2a_base64(value, newline=False).decode()


def _no_form(value: Value) -> Tree:
    raise TypeError(f"a `{type(value).__name__}` has no JSON")


def _top_level(value: Value) -> Tree:
    return value if type(value) in _OWN_TREES else _form(type(value))(value)


def _form(kind: type, mask: bool = False, for_store: bool = False) -> _Form:
    """For the values of one class."""
    if not issubclass(kind, Record):
        return _FORMS.get(kind, _no_form)
    variant = kind.variant
    owner = variant.owner.qualified
    if owner == "Json":
        return _json_number if variant.name == "Number" else lambda json: _top_level(json[0]) if json else None
    if owner in (DATE, DATE_TIME):
        return iso
    if owner == _MODEL:
        hides = mask or not for_store
        return lambda model: {field.name: item for field, item in (_masked(model) if hides else model).listed()}
    if mask and any(field.secret for field in variant.fields):
        form = _form(kind)
        return lambda record: form(_masked(record))
    names = [field.name for field in variant.fields]
    if variant.owner.kind is Kind.RECORD:
        return lambda record: dict(zip(names, record, strict=True))
    return lambda record: {variant.name: _Fields(zip(names, record, strict=True))} if names else variant.name


def _is_plain(kind: type[Record]) -> bool:
    """Whether its form is just the object of its fields."""
    owner = kind.variant.owner
    return owner.kind is Kind.RECORD and owner.qualified not in (DATE, DATE_TIME, _MODEL)


def _json_number(json: Record) -> Tree:
    """A program can put any text there, and it must not become syntax."""
    return Number(json[0]) if compiled(NUMBER).fullmatch(json[0]) else json[0]


def _keyed(table: dict[Value, Value]) -> Tree:
    if type(table) is dict and {str}.issuperset(map(type, table)):
        return table.copy()
    keys = [from_key(key) for key in table]
    if type(table) is KeySet:
        return keys
    if all(_names_a_field(key) for key in keys):
        fields = {str(_top_level(key)): item for key, item in zip(keys, table.values(), strict=True)}
        if len(fields) == len(keys):  # two keys that are both NaN would be one field
            return fields
    return list(zip(keys, table.values(), strict=True))


def _names_a_field(key: Value) -> bool:
    if isinstance(key, Record):
        return _is_one_word(key.variant.owner)
    return key is not None and not isinstance(key, bool | bytes | list | tuple | dict)


_FORMS: dict[type, _Form] = {
    int: lambda value: Number(repr(value)),
    float: lambda value: Number(repr(value)) if isfinite(value) else NOT_FINITE[repr(value)],
    Decimal: lambda value: Number(_decimal_digits(value)),
    Char: str,
    bytes: _base64,
    list: list,
    tuple: list,
    _Fields: dict,
    dict: _keyed,
    KeySet: _keyed,
}
