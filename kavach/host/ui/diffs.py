"""A file write as a change to what the file held, which its request has kept.

It adds two kinds of outline that are never stored: `["change", facts, [lines, new content]]`, and
`["lines", items]`, whose items are `["line", facts, [text]]` or `["same", count]`.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kavach.data import outlines
from kavach.data.json_text import Tree
from kavach.data.outlines import Outline

_CONTEXT = 3  # unchanged lines on each side of a change
_MOST_LINES = 200_000
_MOST_PAIRS = 20_000**2  # of old and new lines. Comparing takes a bit of memory for each
_LINE = re.compile(r"[^\n]*\n|[^\n]+")

_Span = tuple[bool, range, range]
"""Whether some lines are the same, and their places in the old and the new text."""


class _Text(NamedTuple):
    """One side of a diff. Each line has its line break."""

    lines: list[str]
    masks: list[str]

    def to_compare(self) -> list[tuple[str, ...]]:
        """A line in which someone has typed `<secret>` is not the same as one that holds a secret."""
        return [(line, *sorted(mask for mask in self.masks if mask in line)) for line in self.lines]


def change_of(file: dict[str, Tree], content: Outline) -> Outline:
    """`content` is what the call writes. There are no lines if it or the file is no text, or is too long."""
    facts: dict[str, Tree] = {name: int(str(file[name])) for name in ("at", "size") if name in file}
    facts |= {"way": file["way"], "held": file["held"]}
    match content:
        case ["utf8", text] | (str() | ["masked", *_] as text) if "text" in file:
            (old, old_masks), (new, new_masks) = outlines.text_and_masks(file["text"]), outlines.text_and_masks(text)
        case _:
            return ["change", facts, [None, content]]
    if max(old.count("\n"), new.count("\n")) > _MOST_LINES:
        return ["change", facts | {"held": "too much"}, [None, content]]
    new = old + new if file["way"] == "append" else new
    before, after = _Text(_LINE.findall(old), old_masks), _Text(_LINE.findall(new), new_masks)
    items = list(_items(before, after, int(str(file.get("skipped", 0)))))
    signs = [item[1]["sign"] for item in items if item[0] == "line"]
    counts = {"removed": signs.count("-"), "added": signs.count("+"), "has_masks": bool(old_masks)}
    return ["change", facts | counts, [["lines", items], content]]


def _items(old: _Text, new: _Text, skipped: int) -> Iterator[Outline]:
    """`skipped` lines come before both texts."""

    def lines(sign: str, places: range) -> list[Outline]:
        text = new if sign == "+" else old
        return [_line(sign, skipped + place + 1, text.lines[place], text.masks) for place in places]

    spans = _spans(old, new)
    for number, (is_same, before, after) in enumerate(spans):
        if not is_same:
            yield from lines("-", before) + lines("+", after)
            continue
        first, last = _CONTEXT * (number > 0), _CONTEXT * (number < len(spans) - 1)
        if len(before) <= first + last + 1:
            yield from lines(" ", before)
        else:
            yield from lines(" ", before[:first])
            yield ["same", len(before) - first - last]
            yield from lines(" ", before[len(before) - last :])


def _line(sign: str, number: int, line: str, masks: list[str]) -> Outline:
    ending = "\r\n" if line.endswith("\r\n") else "\n" if line.endswith("\n") else ""
    facts = {"sign": sign, "number": number, "ending": ending}
    return ["line", facts, [outlines.masked(line.removesuffix(ending), masks)]]


def _spans(old: _Text, new: _Text) -> list[_Span]:
    """If too many lines lie between the first change and the last, they all count as replaced."""
    from rapidfuzz.distance import Indel, Postfix, Prefix

    numbers: dict[tuple[str, ...], int] = {}  # RapidFuzz would take lines with one hash for the same
    a, b = [[numbers.setdefault(key, len(numbers)) for key in text.to_compare()] for text in (old, new)]
    start = Prefix.similarity(a, b)
    end = Postfix.similarity(a[start:], b[start:])
    if (len(a) - start - end) * (len(b) - start - end) <= _MOST_PAIRS:
        return _joined(
            [(tag == "equal", range(i, j), range(k, m)) for tag, i, j, k, m in Indel.opcodes(a, b).as_list()]
        )
    middle = False, range(start, len(a) - end), range(start, len(b) - end)
    ends = (True, range(start), range(start)), (True, range(len(a) - end, len(a)), range(len(b) - end, len(b)))
    return [span for span in (ends[0], middle, ends[1]) if span[1] or span[2]]


def _joined(spans: list[_Span]) -> list[_Span]:
    """Changes that touch become one, so that its old lines all come before its new ones."""
    joined: list[_Span] = []
    for is_same, before, after in spans:
        if joined and joined[-1][0] == is_same:
            _, earlier, later = joined.pop()
            before, after = range(earlier.start, before.stop), range(later.start, after.stop)
        joined.append((is_same, before, after))
    return joined
