"""The keys and values of a state as JSON, which several versions of a program may read and write.

A version reads the fields that it knows. When it writes a value, those that it does not know stay as they were.
"""

import sys
from collections import defaultdict, deque
from collections.abc import Iterator

from kavach.agents.journal.outcomes import MOST_DEPTH, Unreadable
from kavach.check.types import Type, Variant
from kavach.data import codec, json_text
from kavach.data.json_text import Tree
from kavach.interp.machine import current_machine
from kavach.interp.values import Value


class _ByName(codec.Stored):
    """Reads the fields that a type has. Whether one was renamed is settled at the start, in `edits/states.py`."""

    def tidier(self, owner: Type, variant: Variant) -> None:
        return None


def parse(text: str) -> Tree:
    """Raises `Unreadable`."""
    try:
        return json_text.parse(text, sys.maxsize, MOST_DEPTH)
    except json_text.JsonError:
        raise Unreadable("is damaged") from None


def read(type: Type, tree: Tree, decoder: codec.Decoder | None = None) -> Value:
    """Raises `Unreadable`, with words that can follow "the value"."""
    try:
        return (decoder or current_machine().local(_ByName)).decode(type, tree)
    except codec.Mismatch as mismatch:
        where = f" at `{mismatch.path}`" if mismatch.path else ""
        raise Unreadable(f"is no `{type}`: expected {mismatch.expected}{where}") from None


def unknown_fields(stored: Tree, known: Tree) -> Iterator[str]:
    """Those that a stored value has, and that were left out when it was read as `known`."""
    if isinstance(stored, dict) and isinstance(known, dict):
        for name, item in stored.items():
            yield from unknown_fields(item, known[name]) if name in known else [name]
    elif isinstance(stored, list) and isinstance(known, list):
        for pair in zip(stored, known, strict=False):
            yield from unknown_fields(*pair)


def with_unknown_fields(new: Tree, stored: Tree, known: Tree) -> Tree:
    """The value that takes the place of `stored`, with its `unknown_fields`. Raises `Unreadable`."""
    if isinstance(new, dict) and isinstance(stored, dict) and isinstance(known, dict):
        both = [name for name in new if name in stored and name in known]
        unknown = {name: item for name, item in stored.items() if name not in known and name not in new}
        return new | {name: with_unknown_fields(new[name], stored[name], known[name]) for name in both} | unknown
    if isinstance(new, list) and isinstance(stored, list) and isinstance(known, list):
        return _items_with_unknown_fields(new, stored, known)
    return new


def _items_with_unknown_fields(new: list[Tree], stored: list[Tree], known: list[Tree]) -> list[Tree]:
    """An item is an earlier one if it is equal, has the same key in a map, or has taken its place."""
    left = dict(enumerate(zip(stored, known, strict=False)))
    earlier: dict[int, tuple[Tree, Tree]] = {}
    for identity, form in ((json_text.write, 0), (json_text.write, 1), (_key_of_pair, 1)):
        places = defaultdict[str, deque[int]](deque)
        for place, forms in left.items():
            places[identity(forms[form])].append(place)
        for place, item in enumerate(new):
            if place not in earlier and (name := identity(item)) and places[name]:
                earlier[place] = left.pop(places[name].popleft())
    if len(new) == len(known):
        earlier |= {place: left.pop(place) for place in range(len(new)) if place not in earlier and place in left}
    if len(earlier) < len(new):
        for name in [name for pair in left.values() for name in unknown_fields(*pair)][:1]:
            raise Unreadable(f"would lose `{name}`, as it is not known which item of a list has become which")
    return [with_unknown_fields(item, *earlier[place]) if place in earlier else item for place, item in enumerate(new)]


def _key_of_pair(item: Tree) -> str:
    return json_text.write(item[0]) if isinstance(item, list) and len(item) == 2 else ""
