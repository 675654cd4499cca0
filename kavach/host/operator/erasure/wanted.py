"""The value that is to be erased, and how it is known in stored text."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from urllib.parse import quote, quote_plus

from kavach.agents.gate.limit_keys import normal_key
from kavach.agents.journal.outcomes import Unreadable, write
from kavach.agents.state import values
from kavach.agents.subjects import hash_of, normal
from kavach.agents.wording import one_line
from kavach.data.call_text import unescaped
from kavach.data.json_text import Tree
from kavach.interp.printing import show_code
from kavach.syntax.hidden import as_first_written

ERASED = "<erased>"

_QUOTINGS: tuple[Callable[[str], str], ...] = (
    lambda text: show_code(text)[1:-1],
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    one_line,
    as_first_written,
)
_DEEPEST_QUOTING = 3  # as of JSON in a call's argument in a line of JSON
_LETTER = r"[0-9A-Za-z_\u00c0-\u052f]"  # of the scripts that put spaces between words
# A value begins after an escape such as `\n` or `%20`, or else where no word or address goes on to its left.
_AFTER_ESCAPE = r"(?<=\\[nrt\\])|(?<=%[0-9A-F]{2})|(?<=\\u[1-9a-f][0-9a-f]{3})"
_BEGINS = rf"(?:{_AFTER_ESCAPE}|(?<!{_LETTER}|\\)(?<!{_LETTER}[-.+']))"
_ENDS = rf"(?![-.@]?{_LETTER})"
_QUANTITY = re.compile(r"-?\d{1,7}|-?\d+\.\d+|\d{4}-\d\d-\d\d")  # a count, an amount or a date
_JSON_TEXT = re.compile(r'"(?:[^"\\]|\\.)*+"')
_TOKEN = re.compile(
    r'(?P<name>\w+): |"(?P<key>[^\W\d]+)": ?|"(?P<text>(?:[^"\\]|\\.)*+)"'
    r"|(?P<number>(?<![\w.])-?\d+(?:\.\d+)?(?=[],)}]))"
    r"|(?P<opens>[(\[{])|(?P<closes>[)\]}])"
)
_CUT = re.compile(r"….(?=, \w+: )")  # ends an argument that was too long to show


class Wanted:
    """A value, with the name under which events have it."""

    def __init__(self, name: str, value: str) -> None:
        self.name, self.value, self.hash = name, normal(value), hash_of(value)
        value = self.value
        self.is_searchable = len(value) >= 4 and not _QUANTITY.fullmatch(value)
        # Wherever such a value stands, it means the same person or thing: an address, or an id such as `C-1042`.
        self.is_distinctive = self.is_searchable and len(value) >= 6 and re.search(r"[@\d]", value) is not None
        # Every spelling holds these, so they pick out the few rows and lines that are worth a closer look.
        runs = {run.lower() for run in re.findall("[A-Za-z0-9]+", value)}
        self.anchors = sorted(runs, key=lambda run: (-len(run), run))[:3]

    @cached_property
    def folded(self) -> "Wanted":
        """The value as a limit spells it in a key."""
        texts = [text for _, text in values_shown(f"({normal_key(show_code(self.value))})")]
        return Wanted(self.name, texts[0]) if texts and texts[0] else self

    def is_at(self, place: str) -> bool:
        """Whether the name is that of a place such as `refund.order.customer`, or of its last parts."""
        return f".{place}".endswith(f".{self.name}")

    def equals(self, text: str) -> bool:
        return normal(text) == self.value

    def may_be_in(self, text: str) -> bool:
        lowered = text.lower()
        return all(anchor in lowered for anchor in self.anchors)

    def is_in(self, text: str) -> bool:
        """Whether it stands there by itself, and not as a part of a longer word or address."""
        return self.may_be_in(text) and next(self._alone(text), None) is not None

    def is_part_of(self, text: str) -> bool:
        return self.may_be_in(text) and self._spelled.search(text) is not None

    def without(self, text: str) -> str:
        """For what others have left: the text without the value, where that surely means the same."""
        return self._blanked(text, self.is_distinctive)

    def without_in_reason(self, text: str) -> str:
        """For an operator's own words, in which a name has no quotes."""
        return self._blanked(text, True)

    def _blanked(self, text: str, is_sure: bool) -> str:
        if not self.is_searchable or not self.may_be_in(text):
            return text
        parts, start = [], 0
        for found in self._alone(text):
            if is_sure or self._is_quoted(found):
                parts.append(text[start : found.start()])
                start = found.end()
        return ERASED.join([*parts, text[start:]])

    def without_in_json(self, text: str) -> str:
        """Its numbers stay, so it is still JSON. So do plain words, which might be part of its structure."""
        return _JSON_TEXT.sub(lambda found: self.without(found[0]), text) if self.is_distinctive else text

    def without_in_value(self, text: str) -> str:
        """For the JSON of a value that a program reads again. A map loses its entries under the value."""
        with suppress(Unreadable):  # the search at the end reports a damaged one
            if self.without(text) != text and (new := self._without_in(old := values.parse(text))) != old:
                return write(new)
        return text

    def _without_in(self, tree: Tree) -> Tree:
        if isinstance(tree, str):
            return ERASED if self.equals(tree) else self.without(tree)
        if isinstance(tree, list):
            return [self._without_in(item) for item in tree]
        if isinstance(tree, dict):  # what looks like the name of a field may be one
            kept = [name for name in tree if name.isidentifier() or self._without_in(name) == name]
            return {name: self._without_in(tree[name]) for name in kept}
        return tree

    def _is_quoted(self, found: re.Match[str]) -> bool:
        return found.string.endswith('"', 0, found.start()) and found.string.startswith(('"', '\\"'), found.end())

    def _alone(self, text: str) -> Iterator[re.Match[str]]:
        return filter(None, (self._bounded.match(text, found.start()) for found in self._spelled.finditer(text)))

    @cached_property
    def _spelled(self) -> re.Pattern[str]:
        forms = {self.value, quote(self.value, safe=""), quote_plus(self.value)}
        for _ in range(_DEEPEST_QUOTING):
            forms |= {quoted(form) for form in forms for quoted in _QUOTINGS}
        either = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
        return re.compile(f"(?i:{either})" if "@" in self.value else f"(?:{either})")

    @cached_property
    def _bounded(self) -> re.Pattern[str]:
        return re.compile(_BEGINS + self._spelled.pattern + _ENDS)


def values_shown(shown: str) -> Iterator[tuple[str, str]]:
    """Each text and number in a call or a send as people see it, with its place: `order.customer` and its value."""
    for piece in _CUT.split(shown.partition("(")[2]):
        names = [""]
        for token in _TOKEN.finditer(piece):
            if name := token["name"] or token["key"]:
                names[-1] = name
            elif token["opens"]:
                names.append("")
            elif token["closes"]:
                names = names[:-1] or [""]
            else:
                yield ".".join(filter(None, names)), token["number"] or unescaped(token["text"])
