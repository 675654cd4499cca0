"""The keys of a state: the id that equal ones share, and their order. Stores keep the ids, so those may not change."""

from decimal import Decimal
from functools import lru_cache
from typing import Any

from kavach.agents.digests import hash_of_value
from kavach.check import tree
from kavach.check.types import Field, Kind
from kavach.interp.equality import equal
from kavach.interp.machine import current_machine
from kavach.interp.values import Record, Value

_LITERALS = (tree.Body, tree.Value, tree.MakeList, tree.MakeTuple, tree.Construct, tree.Unary)


def id_of(state: str, key: Value) -> str:
    """`state` is the name that the store has for it."""
    return f"{state} {hash_of_value(_bare(key))}"


def _bare(key: Value) -> Value:
    """Without what an edit may change: the order of fields, those that hold their defaults, and a number's type."""
    if type(key) is int:
        return Decimal(key)
    if isinstance(key, Record):
        if (variant := key.variant).owner.in_library:
            return key
        fields = zip(variant.fields, key, strict=True)
        given = {field.name: _bare(item) for field, item in fields if not _is_default(field, item)}
        return variant.name if variant.owner.kind is Kind.UNION else "", given
    return [_bare(item) for item in key] if isinstance(key, list | tuple) else key


def _is_default(field: Field, value: Value) -> bool:
    return not field.required and _has_fixed_default(field) and equal(value, current_machine().default(field))


@lru_cache(maxsize=256)
def _has_fixed_default(field: Field) -> bool:
    """One that is worked out, such as today's date, may be another next time."""
    code = tree.walk(current_machine().default_code(field)) if field.has_default else ()
    return all(isinstance(node, _LITERALS) for node in code)


def rank(key: Value) -> tuple[Any, ...]:
    """What to sort keys by. `none` comes first, variants as they are declared, and the rest part by part."""
    if isinstance(key, Record):
        return key.variant.owner.variants.index(key.variant), *map(rank, key)
    if isinstance(key, list | tuple):
        return 0, *map(rank, key)
    return () if key is None else (key,)
