"""The errors for a JSON tree that does not fit its type: what is wrong, and where."""

from __future__ import annotations

from collections.abc import Sequence

from kavach.data.json_text import Tree, write

_LONGEST_QUOTE = 60


class Mismatch(Exception):
    """A place where JSON does not fit its type. `path` leads there (`lines[1].quantity`), and is empty for the root.

    For a model's answer, `found` describes what stood there, and `others` are the next few mismatches.
    `invariant` is the one that is broken there, as it is written.
    """

    def __init__(
        self, path: str, expected: str, found: str | None = None, others: Sequence[Mismatch] = (), invariant: str = ""
    ) -> None:
        super().__init__(path, expected)
        self.path = path
        self.expected = expected
        self.found = found
        self.others = others
        self.invariant = invariant

    def __str__(self) -> str:
        """One line for each mismatch, in words that can go back to a model."""
        place = f"{self.path}: " if self.path else ""
        found = f", found {self.found}" if self.found else ""
        return "\n".join([f"{place}expected {self.expected}{found}", *map(str, self.others)])


class Misfits(Exception):
    """Carries mismatches out of nested readers. Each adds its step, so a tree that fits never pays for paths."""

    def __init__(self, items: list[Mismatch]) -> None:
        self.items = items

    def under(self, step: str) -> list[Mismatch]:
        return [Mismatch(joined(step, each.path), each.expected, each.found, (), each.invariant) for each in self.items]


def misfit(expected: str, found: Tree) -> Misfits:
    return Misfits([Mismatch("", expected, _describe(found))])


def key_step(key: str) -> str:
    return key if key.isidentifier() else f"[{write(key)}]"


def joined(step: str, rest: str) -> str:
    """One path after another."""
    return step + rest if not step or not rest or rest.startswith("[") else f"{step}.{rest}"


def _describe(tree: Tree) -> str:
    if isinstance(tree, list):
        return "a list"
    if isinstance(tree, dict):
        keys = ", ".join([_describe(key) for key in list(tree)[:5]])
        return f"an object with the keys {keys}" if tree else "an empty object"
    text = write(tree)
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…"
