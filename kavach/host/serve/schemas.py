"""The parts from which the OpenAPI description makes its JSON schemas."""

from typing import Any

from kavach.data.schema import Schema

LONGEST_PAGE = 1_000  # of a list

INT: Schema = {"type": "integer"}
TEXT: Schema = {"type": "string"}
TEXT_OR_NULL: Schema = {"type": ["string", "null"]}
BOOL: Schema = {"type": "boolean"}
MOMENT = TEXT | {"format": "date-time"}


def record(**fields: Any) -> Schema:
    return {"type": "object", "properties": fields, "required": list(fields)}


def array(item: Schema) -> Schema:
    return {"type": "array", "items": item}
