"""The keys of a state: the id that equal ones share, and their order. Stores keep the ids, so those may not change."""

from decimal import Decimal
from typing import Any

from kavach.agents.digests import hash_of_value
from kavach.check.types import Field, Kind
from kavach.interp.equality import equal, from_key
from kavach.interp.machine import current_machine
from kavach.interp.values import Record, Value


def id_of(state: str, key: Value) -> str:
    """`state` is the name that the store has for it."""
    return f"{state} {hash_of_value(_bare(key))}"


def _bare(key: Value) -> Value:
    """Without what an edit may change: the order of fields, those that hold their defaults, and the type of a number."""
    if type(key) is int:
        return Decimal(key)
    if isinstance(key, Record):
        if (variant := key.variant).owner.in_library:
            return key
        fields = zip(variant.fields, key, strict=True)
        given = {field.name: _bare(item) for field, item in fields if not _is_default(field, item)}
        return variant.name if variant.owner.kind is Kind.UNION else "", given
    if isinstance(key, list | tuple):
        return [_bare(item) for item in key]
    if isinstance(key, dict):
        return {hash_of_value(_bare(from_key(name))): _bare(item) for name, item in key.items()}
    return key


def _is_default(field: Field, value: Value) -> bool:
    return not field.required and equal(value, current_machine().default(field))


def rank(key: Value) -> tuple[Any, ...]:
    """What to sort keys by. `none` comes first, variants as they are declared, and containers part by part."""
    if key is None:
        return ()
    if isinstance(key, Record):
        return key.variant.owner.variants.index(key.variant), *map(rank, key)
    if isinstance(key, list | tuple):
        return 0, *map(rank, key)
    if isinstance(key, dict):
        return 0, *sorted([(rank(from_key(name)), rank(item)) for name, item in key.items()])
    return (key,)
