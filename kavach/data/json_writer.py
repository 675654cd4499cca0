"""Writes a tree as JSON text.

A `Writer` serves one level of nesting, and holds a function for each class of item that it has met there. So an item
costs one look-up and one call, and the margins of an indented text are worked out once.

Each level joins the texts of the next, which would take too much stack and copying in a very deep tree. Such a tree
is written in pieces of `MAX_DEPTH` levels, which are then put together.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from operator import attrgetter
from typing import Any, Self

from kavach.data.trees import MAX_DEPTH, Number, Tree

Write = Callable[[Any], str]

_GAP = "\0"  # stands for a piece that is written later. In JSON's texts it is always escaped
_WORDS = {None: "null", True: "true", False: "false"}


class _TooDeep(Exception):
    """The signal that a tree must be written in pieces."""


class Writer(dict[type, Write]):
    """The functions that write the items of one level, by class. Threads may share it."""

    def __init__(self, indent: int = 0, level: int = 0, later: list[Tree] | None = None, is_deep: bool = False) -> None:
        """`later` collects the items that are left for other pieces. `is_deep` says that this is such a piece."""
        self._indent, self._level, self._later, self._is_deep = indent, level, later, is_deep
        # The margin stops growing, or the spaces would grow with the square of the depth.
        self._margin = "\n" + " " * indent * (MAX_DEPTH if is_deep else min(level, MAX_DEPTH)) if indent > 0 else ""
        self._colon = ": " if indent > 0 else ":"

    def write(self, tree: Tree, if_deep: Callable[[str], str] = str) -> str:
        """The text passes through `if_deep` if it may be nested more than `MAX_DEPTH` deep."""
        try:
            return well_formed(self[type(tree)](tree))
        except _TooDeep:
            return if_deep(well_formed("".join(self._pieces(tree))))

    def __missing__(self, kind: type) -> Write:
        is_left = self._level >= MAX_DEPTH and issubclass(kind, list | tuple | dict)
        self[kind] = self._leave if is_left else self.compile(kind)
        return self[kind]

    @cached_property
    def inner(self) -> Self:
        return type(self)(self._indent, self._level + 1, self._later, self._is_deep)

    def compile(self, kind: type) -> Write:
        from json.encoder import encode_basestring

        if issubclass(kind, str):
            return encode_basestring
        if issubclass(kind, dict):
            return self._object(encode_basestring)
        if issubclass(kind, list):
            return self._list()
        if kind is bool or kind is type(None):
            return _WORDS.__getitem__
        return attrgetter("digits") if kind is Number else repr if kind in (int, float) else str

    def fields(self, names: Iterable[str]) -> Write:
        """Writes a list as the object whose keys are `names`."""
        inner, quote = self.inner, self[str]
        blank: list[str] = []  # with an empty place after each key
        for name in names:
            blank += f"{',' if blank else '{'}{inner._margin}{quote(name)}{self._colon}", ""
        blank.append(self._margin + "}" if blank else "{}")

        def write(items: list[Tree]) -> str:
            parts, place = blank.copy(), 1
            for item in items:
                parts[place] = inner[type(item)](item)
                place += 2
            return "".join(parts)

        return write

    def _list(self) -> Write:
        inner = self.inner
        start, join, end = "[" + inner._margin, ("," + inner._margin).join, self._margin + "]"

        def write(items: list[Tree]) -> str:
            texts = []
            for item in items:  # most lists are short, and for those a comprehension costs more
                texts.append(inner[type(item)](item))
            return f"{start}{join(texts)}{end}" if texts else "[]"

        return write

    def _object(self, quote: Write) -> Write:
        inner, colon = self.inner, self._colon
        start, join, end = "{" + inner._margin, ("," + inner._margin).join, self._margin + "}"

        def write(fields: dict[str, Tree]) -> str:
            texts = [f"{quote(key)}{colon}{inner[type(item)](item)}" for key, item in fields.items()]
            return f"{start}{join(texts)}{end}" if texts else "{}"

        return write

    def _leave(self, item: Tree) -> str:
        if self._later is None:
            raise _TooDeep
        self._later.append(item)
        return _GAP

    def _pieces(self, tree: Tree) -> Iterable[str]:
        later: list[Tree] = []
        writer, deep = type(self)(self._indent, 0, later), type(self)(self._indent, 0, later, is_deep=True)
        pending = [(tree, "")]  # each item with the text that follows it, the next one last
        while pending:
            item, after = pending.pop()
            first, *others = (writer[type(item)](item) + after).split(_GAP)
            yield first
            pending += reversed(list(zip(later, others, strict=True)))
            later.clear()
            writer = deep


def well_formed(text: str) -> str:
    """`text` with U+FFFD for each lone surrogate, which UTF-8 cannot hold. Halves that a stream split are joined."""
    try:
        text.isascii() or text.encode("utf-16-le")
    except UnicodeEncodeError:
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text
