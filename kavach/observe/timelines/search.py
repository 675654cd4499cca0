"""Finds words in timelines: in an event's id, arguments and result, and in every text of its steps.

Nothing is stored for a search, so it costs an agent's calls nothing, and erasure has no second copy to clear. A search
reads the timelines themselves, and remembers what it found in each until that one changes.
"""

import json
import re
from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from kavach.data.call_text import readings
from kavach.data.folding import Terms, folded
from kavach.data.json_text import Number, Tree
from kavach.observe.timelines.arguments import arguments_in
from kavach.observe.timelines.changes import NOT_TEXT, Kept

Row = dict[str, Any]

_BEFORE, _AFTER = 30, 90  # characters around a match
_WINDOW = 2_000  # characters
_MOST_REMEMBERED = 200_000


class Match(NamedTuple):
    """Where a search found most, with the text around it."""

    part: str  # "id", "argument", "sent", "outcome", or "step"
    name: str  # of the argument or the step's field
    before: str
    found: str
    after: str


class _Hit(NamedTuple):
    """A text that holds some of a search's terms."""

    terms: list[str]
    part: str
    name: str
    text: str

    def match(self) -> Match:
        """It marks the terms if they stand together as they were typed, and else the longest."""
        together = re.search('[ ",]*+'.join(map(re.escape, self.terms)), folded(self.text))
        marked = together[0] if together else max(self.terms, key=len)
        return Match(self.part, self.name, *around(marked, self.text))


class Search:
    """One search of one agent's timelines."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._known: dict[int, tuple[object, Match | None]] = {}

    def unread(self, rows: Sequence[Row]) -> list[Row]:
        """Those of these events that are new to it, or have changed."""
        return [row for row in rows if self._known.get(row["id"], [None])[0] != _version(row)]

    def has_met(self, row: Row) -> bool:
        return row["id"] in self._known

    def read(self, kept: Kept, rows: Sequence[Row]) -> None:
        contents = kept.contents([row["id"] for row in rows])
        for row in rows:
            self._known[row["id"]] = _version(row), _best_match(self._terms, row, *contents.get(row["id"], ()))

    def match(self, row: Row) -> Match | None:
        """In an event that has been read."""
        return self._known[row["id"]][1]

    def forget_if_large(self) -> None:
        """A search that stays open for days gathers events that are long gone."""
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()


def _version(row: Row) -> object:
    return row["began"], row["revision"], hash(row["result"])


def _best_match(terms: Terms, row: Row, arguments: str = "", *steps: str) -> Match | None:
    """If the timeline holds all the terms, the first of its texts that holds most."""
    missing = {term for term in terms if not _is_in_id(term, folded(row["name"]))}
    if not missing:
        return Match("id", "", "", row["name"], "")
    wanted, best = set(missing), _Hit([], "", "", "")
    for part, name, stored in _texts(row, arguments, steps):
        for text in readings(stored):
            searched = folded(text)
            held = [term for term in terms if term in wanted and term in searched]
            missing.difference_update(held)
            if len(held) > len(best.terms):
                best = _Hit(held, part, name, text)
        if wanted.issubset(best.terms):
            break
    return None if missing else best.match()


def _is_in_id(term: str, id: str) -> bool:
    """A whole id finds its own event only, and so does the id of one of its calls or requests."""
    agent = id.rpartition("-")[0]
    named = re.fullmatch(rf"({re.escape(agent)}-\d+)(-\d*)?", term)
    return named[1] == id if named else term in id


def _texts(row: Row, arguments: str, steps: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Each with its part and name. A text that steps repeat comes once."""
    for argument in arguments_in(arguments) or ():
        yield from [("argument", argument.name, text) for text in _leaves(argument.value, has_keys=True)]
    yield from [("sent", "", row["shown"]), ("outcome", "", row["result"] or "")]
    seen: set[str] = set()
    for step in steps:
        for name, text in _in_step(json.loads(step)):
            if text not in seen:
                seen.add(text)
                yield "step", name, text


def _leaves(tree: Tree, has_keys: bool = False) -> Iterator[str]:
    """`has_keys` says that the keys of its objects are text too, as those of a map are."""
    if isinstance(tree, str | Number):
        yield str(tree)
    elif isinstance(tree, list | dict):
        for item in tree if isinstance(tree, list) else [*tree.values(), *(tree if has_keys else ())]:
            yield from _leaves(item, has_keys)


def _in_step(fields: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Its own numbers, such as times and tokens, are no text. Answers and statuses are found as the page words them."""
    for each in fields.get("answers", ()):
        if each["by"]:
            yield "answers", f"{each['answer']} by {each['by']}"
    if fields.get("status"):
        yield "error", f"status {fields['status']}"
    for name, value in fields.items():
        if name not in (*NOT_TEXT, "id"):
            yield from [(name, text) for text in _leaves(value)]


def around(phrase: str, whole: str) -> tuple[str, str, str]:
    """What comes before the phrase, the phrase as the text spells it, and what comes after, each on one line."""
    start, end = _span(phrase, whole)
    before = "…" * (start > _BEFORE) + whole[max(start - _BEFORE, 0) : start]
    after = whole[end : end + _AFTER] + "…" * (end + _AFTER < len(whole))
    return _flat(before), _flat(whole[start:end])[:_WINDOW], _flat(after)


def _span(phrase: str, whole: str) -> tuple[int, int]:
    """Folding changes lengths, so the ends are found by halving, in the first window that has the phrase."""
    windows = ((at, whole[at : at + 2 * _WINDOW]) for at in range(0, len(whole), _WINDOW))
    offset, text = next((window for window in windows if phrase in folded(window[1])), (0, whole))
    end = bisect_left(range(len(text)), True, key=lambda end: phrase in folded(text[:end]))
    length = bisect_left(range(end), True, key=lambda length: phrase in folded(text[end - length : end]))
    start = end - length
    while end < len(text) and not folded(f"a{text[end]}a")[1:-1]:  # the accents of its last letter
        end += 1
    return offset + start, offset + end


def _flat(text: str) -> str:
    return re.sub(r"\s+", " ", text)


@lru_cache(64)
def search_for(terms: Terms, place: Hashable) -> Search:
    """The same one again for the same terms and place, while people ask for it. For one thread."""
    return Search(terms)
