"""`std.json`, and the methods of `Json`."""

from collections.abc import Callable
from functools import partial

from kavach.check.types import Type
from kavach.data import codec, json_text, scalars
from kavach.data.bulk import in_bulk
from kavach.data.schema import schema
from kavach.data.trees import as_bytes
from kavach.interp.errors import Failure
from kavach.interp.machine import make
from kavach.interp.values import Record, Value
from kavach.natives.registry import native

_WIDEST_INDENT = 16


def _tree(text: str) -> json_text.Tree:
    try:
        return json_text.parse(text, number=as_bytes)
    except json_text.JsonError as error:
        raise Failure(make(f"std.json.JsonError.{type(error).__name__}", *error.args)) from None


def _value(type: Type, tree: json_text.Tree) -> Value:
    try:
        return codec.decode(type, tree)
    except codec.Mismatch as error:
        raise Failure(make("std.json.JsonError.Mismatch", error.path, error.expected)) from None


@native("std.json.parse")
def parse(text: str) -> Record:
    return in_bulk(text, lambda: codec.to_json(_tree(text)))


@native("std.json.decode", typed=True)
def decode(types: tuple[Type, ...], text: str) -> Value:
    return in_bulk(text, lambda: _value(types[0], _tree(text)))


@native("std.json.decode_value", typed=True)
def decode_value(types: tuple[Type, ...], value: Record) -> Value:
    tree = codec.encode(value)
    if json_text.depth(tree) > json_text.MAX_DEPTH:
        raise Failure(make("std.json.JsonError.TooDeep", json_text.MAX_DEPTH))
    return _value(types[0], tree)


@native("to_json")
@native("std.json.of")
def of(value: Value) -> Record:
    return codec.to_json(codec.encode(value))


@native("std.json.stringify")
def stringify(value: Value, indent: int) -> str:
    return codec.stringify(value, min(indent, _WIDEST_INDENT))


@native("std.json.schema", typed=True)
def schema_of(types: tuple[Type, ...]) -> Record:
    return codec.to_json(schema(types[0]))


def _inside(json: Record, variant: str) -> Value:
    return json[0] if json.variant.name == variant else None


def _number(json: Record, read: Callable[[str], Value]) -> Value:
    digits = _inside(json, "Number")
    return read(digits) if digits and json_text.compiled(json_text.NUMBER).fullmatch(digits) else None


native("Json.text")(partial(_inside, variant="Text"))
native("Json.int")(partial(_number, read=scalars.read_int))
native("Json.float")(partial(_number, read=scalars.read_float))
native("Json.decimal")(partial(_number, read=scalars.read_decimal))
native("Json.bool")(partial(_inside, variant="Boolean"))
native("Json.list")(partial(_inside, variant="Array"))
native("Json.object")(partial(_inside, variant="Object"))


@native("Json.get")
def get(json: Record, key: str) -> Value:
    return (_inside(json, "Object") or {}).get(key)


@native("Json.at")
def at(json: Record, place: str | int) -> Value:
    if isinstance(place, str):
        found = get(json, place)
    else:
        items = _inside(json, "Array") or []
        found = items[place] if 0 <= place < len(items) else None
    return make("Json.Null") if found is None else found


@native("Json.is_null")
def is_null(json: Record) -> bool:
    return json.variant.name == "Null"


@native("Json.len")
def length(json: Record) -> int:
    return len(json[0]) if json.variant.name in ("Array", "Object") else 0
