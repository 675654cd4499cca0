"""Reads an outline back from a call's text, such as `Bank.pay(to: "kim", amount: 4.50)`.

It is for calls of which nothing else is stored: the earlier call of a doubt, and the requests and timelines of earlier
releases. A text that cannot be read with certainty stays one piece of code.
"""

import re
from collections.abc import Callable, Iterator
from typing import TypeVar

from kavach.data import json_text, outlines
from kavach.data.json_text import NUMBER, Number
from kavach.data.outlines import DEEPEST, MASK, Outline
from kavach.data.scalars import iso
from kavach.interp.errors import SECRET

T = TypeVar("T")

_MOST_VALUES = 20_000  # more would take seconds to read
_SHORTEST_CUT = 200  # no argument is cut to fewer characters
# A cut that may have left a quote open, after which the next text would be read as code.
_CUT_INSIDE = re.compile(r'…(?:[^"](?:, \w+: |\)\Z)|\)?\Z)')
_TEXT = r'"((?:[^"\\]++|\\.)*+)"'
_ESCAPE = re.compile(r"\\(?:u\{([0-9A-F]{1,5}|10[0-9A-F]{4})\}|u([0-9a-f]{4})|(.))")
_LETTERS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_TIME_FIELDS = ("year", "month", "day", "hour", "minute", "second", "millisecond")


class _Unreadable(Exception):
    """The text is not as Kavach writes a call."""


def outline_of_call(text: str) -> Outline:
    """Its arguments. One that was cut short when the text was made is marked so."""
    if len(text) >= _SHORTEST_CUT and _CUT_INSIDE.search(text):
        return ["cut", ["code", text]]
    try:
        return _Reader(text).call()
    except _Unreadable:
        return ["code", text]


def with_masks(text: str) -> Outline:
    """For a text that was stored with its secrets hidden. Whatever looks like a mask is taken for one."""
    return outlines.masked(text, list(dict.fromkeys(MASK.findall(text))))


class _Reader:
    """A place in a call's text."""

    def __init__(self, text: str) -> None:
        self._text, self._at, self._values = text, 0, 0

    def call(self) -> Outline:
        self._expect(r"[\w.-]+\(")
        arguments = _unique(self._until(r"\)", self._argument))
        self._expect(r"\Z")
        return outlines.of_fields(arguments)

    def _argument(self) -> tuple[str, Outline]:
        start = self._at
        name, value = self._field(0)
        is_cut = self._at - start >= _SHORTEST_CUT and self._text[self._at - 2] == "…"
        return name, ["cut", value] if is_cut else value

    def _field(self, depth: int) -> tuple[str, Outline]:
        return self._expect(r"(\w+): ")[1], self._value(depth)

    def _value(self, depth: int) -> Outline:
        self._values += 1
        if depth >= DEEPEST or self._values > _MOST_VALUES:
            raise _Unreadable
        if text := self._take(_TEXT) or self._take(r"'((?:[^'\\]|\\.)*+)'"):
            shown = with_masks(unescaped(text[1]))
            return ["utf8", shown] if self._take(r"\.bytes\(\)") else shown
        if number := self._take(NUMBER):
            return Number(number[0])
        if self._take(SECRET):
            return ["secret"]
        if data := self._take(r"Bytes\(((?:[0-9a-f]{2})*+)\)"):
            return outlines.of_bytes(bytes.fromhex(data[1]))
        if opening := self._take(r"(Set\.of)?\("):
            return ["set" if opening[1] else "tuple", self._until(r"\)", lambda: self._value(depth + 1))]
        if self._take(r"\["):
            return self._list_or_map(depth + 1)
        if self._take(r"\{"):
            return _of_object(self._until(r"\}", lambda: self._entry(depth + 1)))
        name = self._expect(r"\w+")[0]
        if self._take(r"\("):
            return _of_record(name, _unique(self._until(r"\)", lambda: self._field(depth + 1))))
        return _WORDS.get(name, ["variant", name, {}])

    def _entry(self, depth: int) -> list[Outline]:
        """A key and its value, or a value alone."""
        first = self._value(depth)
        return [first, self._value(depth)] if self._take(": ?") else [first]

    def _list_or_map(self, depth: int) -> Outline:
        if self._take(r":\]"):
            return ["map", []]
        entries = self._until(r"\]", lambda: self._entry(depth))
        return ["list", [item for (item,) in entries]] if all(len(each) == 1 for each in entries) else _map(entries)

    def _until(self, closing: str, read: Callable[[], T]) -> list[T]:
        found: list[T] = []
        while not self._take(closing):
            if found:
                self._expect(", ?")
            found.append(read())
        return found

    def _take(self, pattern: str) -> re.Match[str] | None:
        if found := re.compile(pattern).match(self._text, self._at):
            self._at = found.end()
        return found

    def _expect(self, pattern: str) -> re.Match[str]:
        if found := self._take(pattern):
            return found
        raise _Unreadable


def unescaped(text: str) -> str:
    """With each escape replaced by its character."""

    def character(escape: re.Match[str]) -> str:
        return _LETTERS.get(escape[3], escape[3]) if escape[3] else chr(int(escape[1] or escape[2], 16))

    return json_text.well_formed(_ESCAPE.sub(character, text))


def readings(text: str) -> Iterator[str]:
    """A text that may be code or JSON: as it is, and without the escapes, as people remember it."""
    yield text
    if "\\" in text:
        yield unescaped(text)


def _unique(pairs: list[tuple[str, Outline]]) -> dict[str, Outline]:
    if len(fields := dict(pairs)) < len(pairs):
        raise _Unreadable
    return fields


def _map(entries: list[list[Outline]]) -> Outline:
    if any(len(entry) != 2 for entry in entries):
        raise _Unreadable
    return ["map", entries]


def _of_object(entries: list[list[Outline]]) -> Outline:
    as_map = _map(entries)
    if all(isinstance(key, str) and outlines.FIELD_NAME.fullmatch(key) for key, _ in entries):
        return outlines.of_fields(_unique([(key, item) for key, item in entries]))
    return as_map


def _of_record(name: str, fields: dict[str, Outline]) -> Outline:
    if name == "Duration" and list(fields) == ["ms"] and re.fullmatch(r"-?\d{1,19}", str(fields["ms"])):
        return ["duration", Number(str(fields["ms"]))]
    is_time = (name, tuple(fields)) in (("Date", _TIME_FIELDS[:3]), ("DateTime", _TIME_FIELDS))
    if is_time and all(re.fullmatch(r"\d{1,4}", str(each)) for each in fields.values()):
        return ["time", iso([int(str(each)) for each in fields.values()])]
    return ["record", name, fields]
