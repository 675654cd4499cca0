"""Outlines: values as JSON for a person to read. Unlike a value's own JSON, an outline says what kind each part is.

Text, numbers, booleans and `none` are themselves. Anything else is a list that begins with its kind. Requests store
outlines, so a form may be added here, but none may change.

| Outline | Is |
|---|---|
| `["list", items]` | also with `set` or `tuple` |
| `["record", name, {field: outline}]` | also with `variant`. A JSON object and a call's arguments have no name |
| `["map", [[key, value]]]` | |
| `["bytes", base64]`, `["utf8", outline]` | bytes, and bytes that are text |
| `["duration", ms]`, `["time", iso]` | |
| `["secret"]`, `["masked", text, masks]` | a secret, and a text in which these masks stand for secrets |
| `["code", text]` | a value as code writes it, for one that is no plain data or is too deep |
| `["cut", outline]` | a value of which only this much was stored |
"""

import re
from binascii import b2a_base64
from collections.abc import Callable
from decimal import Decimal

from kavach.check.types import Kind
from kavach.data import json_text
from kavach.data.encoder import encode
from kavach.data.json_text import Number, Tree
from kavach.data.scalars import DATE, DATE_TIME, iso
from kavach.interp.equality import from_key
from kavach.interp.errors import SECRET
from kavach.interp.printing import show_code, show_plainly
from kavach.interp.values import KeySet, Record, Value

Outline = Tree
Hide = Callable[[str], str]

DEEPEST = 30  # each level takes up to three of JSON's, which is read to a depth of 128
MASK = re.compile(rf"{SECRET}|<env [^<>\s]+>")
FIELD_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,39}")


def of_value(value: Value, hide: Hide = str, depth: int = 0) -> Outline:
    """Secret fields are masked, each text passes through `hide`, and no `Display` has a say."""
    if isinstance(value, str):
        return of_text(value, hide)
    if value is None or type(value) is bool:
        return value
    if type(value) in (int, float, Decimal):
        digits = show_code(value)
        return Number(digits) if digits[-1].isdigit() else ["code", digits]
    if type(value) is bytes:
        return of_bytes(value, hide)
    if isinstance(value, Record) and value.variant.owner.qualified == "Json":
        return of_json(encode(value), hide, depth)
    if depth >= DEEPEST or not isinstance(value, list | tuple | dict):
        return ["code", show_plainly(value, hide)]
    if isinstance(value, Record):
        return _of_record(value, hide, depth + 1)
    if isinstance(value, KeySet):
        return ["set", [of_value(from_key(key), hide, depth + 1) for key in value]]
    if isinstance(value, dict):
        pairs = [(from_key(key), item) for key, item in value.items()]
        return ["map", [[of_value(part, hide, depth + 1) for part in pair] for pair in pairs]]
    return ["list" if isinstance(value, list) else "tuple", [of_value(item, hide, depth + 1) for item in value]]


def _of_record(record: Record, hide: Hide, depth: int) -> Outline:
    owner = record.variant.owner
    if owner.qualified == "Duration":
        return ["duration", Number(str(record[0]))]
    if owner.qualified in (DATE, DATE_TIME):
        return ["time", iso(record)]
    if owner.qualified == "std.sql.Param":  # as it is written in a statement's map
        return of_value(record[0] if record else None, hide, depth)
    fields = {f.name: ["secret"] if f.secret else of_value(item, hide, depth) for f, item in record.listed()}
    if owner.qualified == "std.ai.Attachment":  # `with` can give it any `size`
        fields["size"] = Number(str(len(record.get("data"))))
    return ["variant" if owner.kind is Kind.UNION else "record", record.variant.name, fields]


def of_text(text: str, hide: Hide = str) -> Outline:
    """Only what `hide` puts in is a mask, so typing `<secret>` does not make one."""
    if (shown := hide(text)) == text:
        return str(text)
    masks = [mask for mask in dict.fromkeys(MASK.findall(shown)) if shown.count(mask) > text.count(mask)]
    return masked(shown, masks)


def masked(text: str, masks: list[str]) -> Outline:
    """A text in which any of these masks stands for a secret."""
    present = [mask for mask in masks if mask in text]
    return ["masked", text, present] if present else text


def text_and_masks(outline: Outline) -> tuple[str, list[str]]:
    """Of a text, masked or not."""
    return (outline, []) if isinstance(outline, str) else (outline[1], outline[2])


def of_bytes(data: bytes, hide: Hide = str) -> Outline:
    try:
        return ["utf8", of_text(data.decode(), hide)]
    except UnicodeDecodeError:
        text = data.decode(errors="surrogateescape")  # a key in Base64 would pass any mask
        return ["bytes", b2a_base64(data, newline=False).decode()] if hide(text) == text else ["secret"]


def of_json(tree: Tree, hide: Hide = str, depth: int = 0) -> Outline:
    """An object is a record if its keys could be the names of fields, and otherwise a map."""
    if isinstance(tree, str):
        return of_text(tree, hide)
    if not isinstance(tree, list | dict):
        return Number(str(tree)) if type(tree) in (int, float) else tree
    if depth >= DEEPEST:
        return ["code", hide(json_text.write(tree))]
    if isinstance(tree, list):
        return ["list", [of_json(item, hide, depth + 1) for item in tree]]
    if all(FIELD_NAME.fullmatch(key) and hide(key) == key for key in tree):
        return of_fields({key: of_json(item, hide, depth + 1) for key, item in tree.items()})
    return ["map", [[of_text(key, hide), of_json(item, hide, depth + 1)] for key, item in tree.items()]]


def of_fields(fields: dict[str, Outline]) -> Outline:
    return ["record", "", fields]
