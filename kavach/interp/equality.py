"""`==` on contents, and values as the keys of maps and sets.

Python's own `==` will not do: it takes two variants with equal fields for one, finds a NaN equal to itself inside a
list, and recurses. Both walks here keep their own stack, so a value may be as deep as memory allows.
"""

from typing import Any

from kavach.check.types import Kind, Type
from kavach.interp.values import Char, ErrorValue, Value

_ATOMS = frozenset({int, str, bool, Char, bytes, type(None)})
_ATOM_KINDS = (Kind.INT, Kind.STRING, Kind.BOOL, Kind.CHAR, Kind.BYTES, Kind.DECIMAL)
_CONTAINERS = (list, tuple, dict, ErrorValue)


class Key:
    """A container as a key. It refers to the value, so the evaluator will copy that rather than change it."""

    __slots__ = ("hash", "value")

    def __init__(self, value: Value) -> None:
        self.value = value
        self.hash = _hash(value)

    def __hash__(self) -> int:
        return self.hash

    def __eq__(self, other: object) -> bool:
        return type(other) is Key and equal(self.value, other.value)


def to_key(value: Value) -> Any:
    """What stands for `value` in a `dict`. An `Int`, `Bool`, `Char`, text or `Bytes` stands for itself."""
    kind = type(value)
    if kind in _ATOMS or (kind is tuple and _ATOMS.issuperset(map(type, value))):
        return value
    if isinstance(value, _CONTAINERS) or value != value:  # a `dict` would find a bare NaN by its identity
        return Key(value)
    return value


def is_own_key(type: Type) -> bool:
    """Whether `to_key` leaves every value of this type as it is. Python's `==` is right for those too."""
    return (type.args[0] if type.kind is Kind.OPTIONAL else type).kind in _ATOM_KINDS


def from_key(key: Any) -> Value:
    return key.value if type(key) is Key else key


def equal(a: Value, b: Value) -> bool:
    if not isinstance(a, _CONTAINERS):
        return a == b  # type: ignore[no-any-return]
    pending = [(a, b)]
    while pending:
        a, b = pending.pop()
        if type(a) is not type(b):
            return False
        if type(a) is ErrorValue:
            a, b = (a.context, a.value), (b.context, b.value)
        if len(a) != len(b):
            return False
        if isinstance(a, dict):
            paired = _pair_entries(a, b)
            if paired is None:
                return False
            a, b = paired
        for x, y in zip(a, b):  # noqa: B905 - the lengths are equal, and the keyword is slow
            if isinstance(x, _CONTAINERS):
                pending.append((x, y))
            elif x != y:
                return False
    return True


def _pair_entries(a: dict[Any, Value], b: dict[Any, Value]) -> tuple[list[Value], list[Value]] | None:
    """Two lists that are equal just when the maps are, or None if a key is missing.

    A `Key` is paired by its hash and left to the caller to compare, because a lookup would recurse into it.
    """
    by_hash: dict[int, list[tuple[Key, Value]]] = {}
    for key, value in b.items():
        if type(key) is Key:
            by_hash.setdefault(key.hash, []).append((key, value))
    left: list[Value] = []
    right: list[Value] = []
    for key, value in a.items():
        if type(key) is Key and len(found := by_hash.get(key.hash, [])) == 1:
            left += key.value, value
            right += found[0][0].value, found[0][1]
        elif key in b:
            left.append(value)
            right.append(b[key])
        else:
            return None
    return left, right


def _hash(value: Value) -> int:
    """The sum of a hash for each part, mixed with the way to that part. So the order of a map does not count."""
    if isinstance(value, list) and _ATOMS.issuperset(map(type, value)):
        return hash((type(value), *value))
    total = 0
    pending = [(0, value)]
    while pending:
        way, value = pending.pop()
        if isinstance(value, dict):
            total += hash((way, len(value)))
            pending += [(hash((way, key)), item) for key, item in value.items()]
        elif isinstance(value, (list, tuple)):
            total += hash((way, type(value)))
            pending += [(hash((way, index)), item) for index, item in enumerate(value)]
        elif type(value) is ErrorValue:
            pending.append((hash((way, value.context)), value.value))
        else:
            total += hash((way, value))
    return hash(total)
