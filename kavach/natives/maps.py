"""`Map` and `Set`. Keys go in through `to_key` and come out through `from_key`."""

import operator
from collections.abc import Callable

from kavach.interp.equality import from_key, to_key
from kavach.interp.values import KeySet, Value
from kavach.natives.registry import native

Entries = dict[Value, Value]


native("Map.len")(len)
native("Set.len")(len)
native("Map.is_empty")(operator.not_)
native("Set.is_empty")(operator.not_)


@native("Map.contains_key")
@native("Set.contains")
def contains(entries: Entries, key: Value) -> bool:
    return to_key(key) in entries


@native("Map.keys")
@native("Set.to_list")
def keys(entries: Entries) -> list[Value]:
    return [from_key(key) for key in entries]


@native("Map.get")
def get(entries: Entries, key: Value) -> Value:
    return entries.get(to_key(key))


@native("Map.values")
def values(entries: Entries) -> list[Value]:
    return list(entries.values())


@native("Map.remove")
def remove_key(entries: Entries, key: Value) -> Value:
    return entries.pop(to_key(key), None)


@native("Map.map_values")
def map_values(entries: Entries, f: Callable[[Value], Value]) -> Entries:
    return {key: f(value) for key, value in entries.items()}


@native("Set.of")
def set_of(items: list[Value]) -> KeySet:
    return KeySet((to_key(item), None) for item in items)


@native("Set.add")
def add(members: KeySet, item: Value) -> bool:
    before = len(members)
    members[to_key(item)] = None
    return len(members) > before


@native("Set.remove")
def remove_item(members: KeySet, item: Value) -> bool:
    before = len(members)
    members.pop(to_key(item), None)
    return len(members) < before
