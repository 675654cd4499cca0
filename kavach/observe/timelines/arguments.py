"""An event's arguments as its timeline keeps them: by name, as JSON, and in full up to `LONGEST_ARGUMENT`."""

import sys
from collections.abc import Iterable, Mapping

from kavach.data import json_text
from kavach.data.json_text import Tree
from kavach.named_tuple import NamedTuple

LONGEST_ARGUMENT = 100_000  # characters
_DEEPEST = 100  # a deeper value is kept as text, so that no reader runs out of stack


class Argument(NamedTuple):
    """One argument. If characters are `left_out`, its `value` is the start of its text, or else of its JSON."""

    name: str
    value: Tree
    left_out: int = 0  # at least so many


def kept_arguments(trees: Mapping[str, Tree]) -> str:
    """The text to store. Secrets must have been masked."""
    return written([_fitted(name, tree) for name, tree in trees.items()])


def _fitted(name: str, tree: Tree) -> Argument:
    text = tree if isinstance(tree, str) else json_text.write(tree)
    if len(text) <= LONGEST_ARGUMENT and json_text.depth(tree) <= _DEEPEST:
        return Argument(name, tree)
    return Argument(name, text[:LONGEST_ARGUMENT], max(len(text) - LONGEST_ARGUMENT, 0))


def written(arguments: Iterable[Argument]) -> str:
    return json_text.write([list(argument) for argument in arguments])


def arguments_in(stored: str) -> list[Argument] | None:
    """None for an event whose arguments were not kept, as before format 3."""
    if not stored:
        return None
    return [Argument(name, value, int(str(more))) for name, value, more in json_text.parse(stored, sys.maxsize)]
