"""`std.regex`, on RE2. A `Regex` holds only its pattern, so it is plain data; the compiled form is cached here.

RE2 works on UTF-8 bytes, and so does this module. `\\B` and `\\C` can match inside a character: the first is skipped
there, and the second is refused.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import make
from kavach.interp.values import Record, Value
from kavach.natives.patterns import BadPattern, Pattern, Span
from kavach.natives.registry import native
from kavach.natives.sizes import MAX_LENGTH, check_length

_REFERENCE = re.compile(r"\$(?:\$|\{(\w+)\}|([0-9]+|\w+))")
_ESCAPE = re.compile(r"\\Q.*?(?:\\E|\Z)|\\.", re.DOTALL)


@lru_cache(maxsize=128)
def _compiled(pattern: str, with_groups: bool) -> Pattern:
    """Only a `Regex` that was decoded from data, and never went through `new`, can be invalid."""
    try:
        if r"\C" in _ESCAPE.findall(pattern):
            raise BadPattern(r"\C would match part of a character: use . instead")
        return Pattern(pattern, with_groups)
    except BadPattern as bad:
        raise Panic("the pattern of this `Regex` is not valid: make it with `regex.new`") from bad


def _first(pattern: Pattern, data: bytes, at: int = 0) -> list[Span] | None:
    """The spans of the first match from the byte `at` on."""
    size = len(data)
    while at <= size:
        spans = pattern.search(data, at, size)
        start, end = spans[0]
        if start < 0:
            break
        if start < end or end == size or data[end] & 0xC0 != 0x80:
            return spans
        at = end + 1
    return None


def _matches(pattern: Pattern, data: bytes) -> Iterator[list[Span]]:
    """An empty match that touches the match before it is skipped."""
    at, previous = 0, -1
    while spans := _first(pattern, data, at):
        start, end = spans[0]
        if end != previous:
            yield spans
        previous, at = end, end if start < end else end + 1


@native("std.regex.new")
def new(pattern: str) -> Value:
    try:
        _compiled(pattern, True)
    except Panic as panic:
        raise Failure(make("std.regex.RegexError.Invalid", pattern, str(panic.__cause__))) from None
    return make("std.regex.Regex", pattern)


@native("std.regex.Regex.is_match")
def is_match(regex: Record, text: str) -> bool:
    return _first(_compiled(regex[0], False), text.encode()) is not None


@native("std.regex.Regex.find")
def find(regex: Record, text: str) -> str | None:
    spans = _first(_compiled(regex[0], False), data := text.encode())
    return None if spans is None else data[spans[0][0] : spans[0][1]].decode()


@native("std.regex.Regex.find_all")
def find_all(regex: Record, text: str) -> list[str]:
    data = text.encode()
    return [data[spans[0][0] : spans[0][1]].decode() for spans in _matches(_compiled(regex[0], False), data)]


@native("std.regex.Regex.captures")
def captures(regex: Record, text: str) -> list[str] | None:
    spans = _first(_compiled(regex[0], True), data := text.encode())
    return None if spans is None else [data[start:end].decode() for start, end in spans]


@native("std.regex.Regex.named_captures")
def named_captures(regex: Record, text: str) -> dict[str, str] | None:
    pattern, data = _compiled(regex[0], True), text.encode()
    if (spans := _first(pattern, data)) is None:
        return None
    return {name: data[slice(*spans[at])].decode() for name, at in pattern.group_numbers.items() if spans[at][0] >= 0}


def _template(pattern: Pattern, replacement: str) -> list[str | int]:
    """The replacement as literal text and the numbers of groups."""
    groups = {str(number): number for number in range(pattern.group_count + 1)} | pattern.group_numbers
    parts: list[str | int] = []
    end = 0
    for reference in _REFERENCE.finditer(replacement):
        name = reference[1] or reference[2]
        parts += [replacement[end : reference.start()], groups.get(name, reference[0]) if name else "$"]
        end = reference.end()
    return [part for part in (*parts, replacement[end:]) if part != ""]


@native("std.regex.Regex.replace_all")
def replace_all(regex: Record, text: str, replacement: str) -> str:
    template, data = _template(_compiled(regex[0], True), replacement), text.encode()
    pieces: list[str] = []
    end = length = 0
    for spans in _matches(_compiled(regex[0], any(type(part) is int for part in template)), data):
        pieces.append(piece := data[end : spans[0][0]].decode())
        length += len(piece)
        for part in template:
            pieces.append(piece := part if isinstance(part, str) else data[spans[part][0] : spans[part][1]].decode())
            if (length := length + len(piece)) > MAX_LENGTH:
                check_length(length, "text", "characters")
        end = spans[0][1]
    return "".join([*pieces, data[end:].decode()])


@native("std.regex.Regex.split")
def split(regex: Record, text: str) -> list[str]:
    data = text.encode()
    pieces: list[str] = []
    at, size = 0, len(data)
    for spans in _matches(_compiled(regex[0], False), data):
        start, end = spans[0]
        if end > 0 and start < size:  # an empty match at either end separates nothing
            pieces.append(data[at:start].decode())
            at = end
    return [*pieces, data[at:].decode()]
