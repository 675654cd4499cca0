"""The JSON Schema (draft 2020-12) of a type: what strict decoding reads, but for invariants."""

import re
from typing import Any

from kavach.check.types import Field, Kind, Type, Variant, tuple_of
from kavach.data.encoder import is_object_key
from kavach.data.json_text import NUMBER
from kavach.data.scalars import DATE, DATE_TIME

Schema = dict[str, Any]

_LEAVES: dict[str, Schema] = {
    "Int": {"type": "integer"},
    "Float": {"type": "number"},
    "Decimal": {"type": "number"},
    "Bool": {"type": "boolean"},
    "String": {"type": "string"},
    "Char": {"type": "string", "minLength": 1, "maxLength": 1},
    "Bytes": {"type": "string", "contentEncoding": "base64"},
    DATE: {"type": "string", "format": "date"},
    DATE_TIME: {"type": "string", "format": "date-time"},
    "Json": {},
}
_PORTABLE_NUMBER = NUMBER.replace("*+", "*").replace("++", "+")  # JavaScript has no possessive repeats
_KEY_PATTERNS = {Kind.INT: "-?(?:0|[1-9][0-9]*)", Kind.FLOAT: _PORTABLE_NUMBER, Kind.DECIMAL: _PORTABLE_NUMBER}


def schema(type: Type) -> Schema:
    """A new schema, with doc comments as descriptions. Only a type that holds itself goes into `$defs`."""
    writer = _Writer()
    root = writer.of(type)
    if not writer.definitions:
        return root
    if "$ref" in root:  # many readers want the root's own shape at the top
        root = writer.declared(type)
    return root | {"$defs": writer.definitions}


class _Writer:
    def __init__(self) -> None:
        self.definitions: dict[str, Schema] = {}
        self.names: dict[Type, str] = {}  # of the types found inside themselves
        self.under_way: set[Type] = set()

    def of(self, type: Type) -> Schema:
        if type.definition.qualified in _LEAVES:
            return dict(_LEAVES[type.definition.qualified])
        match type.kind:
            case Kind.OPTIONAL:
                return {"anyOf": [self.of(type.args[0]), {"type": "null"}]}
            case Kind.LIST | Kind.SET:
                return {"type": "array", "items": self.of(type.args[0])}
            case Kind.TUPLE if type.args:
                items = [self.of(item) for item in type.args]
                return {"type": "array", "prefixItems": items, "minItems": len(items), "maxItems": len(items)}
            case Kind.TUPLE:
                return {"type": "null"}
            case Kind.MAP:
                return self._map(*type.args)
            case Kind.RECORD | Kind.UNION:
                return self._inline_or_reference(type)
        return {"not": {}}

    def _map(self, key: Type, value: Type) -> Schema:
        if key.kind is Kind.OPTIONAL and is_object_key(key.args[0].definition):
            return {"anyOf": [self._map(key.args[0], value), {"type": "array", "items": self.of(tuple_of(key, value))}]}
        if not is_object_key(key.definition):
            pairs = {"type": "array", "items": self.of(tuple_of(key, value))}
            return {"anyOf": [pairs, {"type": "object", "maxProperties": 0}]}
        found: Schema = {"type": "object", "additionalProperties": self.of(value)}
        if key.kind in _KEY_PATTERNS:
            found["propertyNames"] = {"pattern": f"^{_KEY_PATTERNS[key.kind]}$"}
        elif key.kind is not Kind.STRING:
            found["propertyNames"] = self.of(key)
        return found

    def _inline_or_reference(self, type: Type) -> Schema:
        if type not in self.names and type in self.under_way:
            name = re.sub(r"[^A-Za-z0-9]+", "_", str(type)).strip("_") or "Type"
            self.names[type] = f"{name}_{len(self.names)}" if name in self.names.values() else name
        if type not in self.names:
            self.under_way.add(type)
            found = self.declared(type)
            self.under_way.remove(type)
            if type not in self.names:
                return found
            self.definitions[self.names[type]] = found
        return {"$ref": f"#/$defs/{self.names[type]}"}

    def declared(self, type: Type) -> Schema:
        definition = type.definition
        if type.kind is Kind.RECORD:
            return _described(self._fields(type, definition.variants[0]), definition.doc)
        plain = [variant for variant in definition.variants if not variant.fields]
        options = [self._tagged(type, variant) for variant in definition.variants if variant.fields]
        if plain:
            meanings = "\n".join([f"{variant.name}: {variant.doc}" for variant in plain if variant.doc])
            options.insert(0, _described({"type": "string", "enum": [variant.name for variant in plain]}, meanings))
        return _described(options[0] if len(options) == 1 else {"anyOf": options}, definition.doc)

    def _tagged(self, type: Type, variant: Variant) -> Schema:
        properties = {variant.name: self._fields(type, variant)}
        found = {"type": "object", "properties": properties, "required": [variant.name], "additionalProperties": False}
        return _described(found, variant.doc)

    def _fields(self, type: Type, variant: Variant) -> Schema:
        parts: list[tuple[Field, Type]] = list(zip(variant.fields, type.field_types(variant), strict=True))
        properties = {field.name: _described(self.of(part), field.doc) for field, part in parts}
        return {"type": "object", "properties": properties, "required": [f.name for f in variant.fields if f.required]}


def _described(found: Schema, doc: str) -> Schema:
    """What a field says of itself comes before what its type says."""
    if doc:
        found["description"] = f"{doc}\n{found['description']}" if "description" in found else doc
    return found
