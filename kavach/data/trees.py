"""The tree: JSON as plain Python objects, in which a number keeps its digits."""

from typing import Any

Tree = Any  # dict, list, str, bool, None or Number

as_bytes = str.encode
"""Holds a number as the `bytes` of its digits, which Python makes several times faster than a `Number`.

It is for a tree that goes from `json_text.parse` straight to `codec.decode` or `codec.to_json`, and nowhere else.
"""

MAX_DEPTH = 128


class Number:
    """A JSON number as it was written."""

    __slots__ = ("digits",)

    def __init__(self, digits: str) -> None:
        self.digits = digits

    def __eq__(self, other: object) -> bool:
        return type(other) is Number and other.digits == self.digits

    def __hash__(self) -> int:
        return hash(self.digits)

    def __str__(self) -> str:
        return self.digits

    def __repr__(self) -> str:
        return f"Number({self.digits!r})"


def depth(tree: Tree) -> int:
    """How deeply lists and objects are nested in a tree."""
    levels, nodes = 0, [tree]
    while nodes := [node for node in nodes if isinstance(node, dict | list)]:
        levels += 1
        nodes = [item for node in nodes for item in (node.values() if isinstance(node, dict) else node)]
    return levels
