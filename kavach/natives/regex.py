"""`std.regex`, on RE2. A `Regex` holds only its pattern, so it is plain data; the compiled form is cached here.

RE2 works on UTF-8 bytes, and so does this module. Its Python wrapper miscounts characters once a match falls inside
one, which `\\B` and `\\C` can do: the first is skipped there, and the second is refused.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import re2  # type: ignore[import-untyped]

from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import make
from kavach.interp.values import Record, Value
from kavach.natives.registry import native
from kavach.natives.sizes import check_length

_REFERENCE = re.compile(r"\$(?:\$|\{(\w+)\}|([0-9]+|\w+))")
_ESCAPE = re.compile(r"\\Q.*?(?:\\E|\Z)|\\.", re.DOTALL)


@lru_cache(maxsize=128)
def _compile(pattern: str) -> Any:
    if r"\C" in _ESCAPE.findall(pattern):
        raise re2.error(rb"\C would match part of a character: use . instead")
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern.encode(), options)


def _compiled(regex: Record) -> Any:
    try:
        return _compile(regex[0])
    except re2.error:  # it was decoded from data, and never went through `new`
        raise Panic("the pattern of this `Regex` is not valid: make it with `regex.new`") from None


def _matches(regex: Record, data: bytes) -> Iterator[Any]:
    """An empty match that touches the match before it is skipped. `finditer` also reports some empty ones twice."""
    end = -1
    for match in _compiled(regex).finditer(data):
        inside_a_character = match.end() < len(data) and data[match.end()] & 0xC0 == 0x80
        if match.end() != end and not inside_a_character:
            end = match.end()
            yield match


def _first(regex: Record, text: str) -> Any:
    return next(_matches(regex, text.encode()), None)


def _names(regex: Record) -> dict[str, int]:
    """The numbers of the named groups, in the order written."""
    groups = sorted(_compiled(regex).groupindex.items(), key=lambda group: group[1])
    return {name.decode(): number for name, number in groups}


@native("std.regex.new")
def new(pattern: str) -> Value:
    try:
        _compile(pattern)
    except re2.error as error:
        message = error.args[0].decode(errors="replace")
        raise Failure(make("std.regex.RegexError.Invalid", pattern, message)) from None
    return make("std.regex.Regex", pattern)


@native("std.regex.Regex.is_match")
def is_match(regex: Record, text: str) -> bool:
    return _first(regex, text) is not None


@native("std.regex.Regex.find")
def find(regex: Record, text: str) -> str | None:
    match = _first(regex, text)
    return None if match is None else str(match[0], "utf-8")


@native("std.regex.Regex.find_all")
def find_all(regex: Record, text: str) -> list[str]:
    return [match[0].decode() for match in _matches(regex, text.encode())]


@native("std.regex.Regex.captures")
def captures(regex: Record, text: str) -> list[str] | None:
    match = _first(regex, text)
    return None if match is None else [group.decode() for group in (match[0], *match.groups(default=b""))]


@native("std.regex.Regex.named_captures")
def named_captures(regex: Record, text: str) -> dict[str, str] | None:
    match = _first(regex, text)
    if match is None:
        return None
    return {name: match[number].decode() for name, number in _names(regex).items() if match[number] is not None}


def _template(regex: Record, replacement: str) -> list[str | int]:
    """The replacement as literal text and the numbers of groups."""
    groups = {str(number): number for number in range(_compiled(regex).groups + 1)} | _names(regex)
    parts: list[str | int] = []
    end = 0
    for reference in _REFERENCE.finditer(replacement):
        name = reference[1] or reference[2]
        parts += [replacement[end : reference.start()], groups.get(name, reference[0]) if name else "$"]
        end = reference.end()
    return [*parts, replacement[end:]]


@native("std.regex.Regex.replace_all")
def replace_all(regex: Record, text: str, replacement: str) -> str:
    template, data = _template(regex, replacement), text.encode()
    pieces: list[str] = []
    end = length = 0
    for match in _matches(regex, data):
        for part in (data[end : match.start()].decode(), *template):
            pieces.append(part if isinstance(part, str) else (match[part] or b"").decode())
            length += len(pieces[-1])
            check_length(length, "text", "characters")
        end = match.end()
    return "".join([*pieces, data[end:].decode()])


@native("std.regex.Regex.split")
def split(regex: Record, text: str) -> list[str]:
    data = text.encode()
    pieces: list[str] = []
    end = 0
    for match in _matches(regex, data):
        if match.end() > 0 and match.start() < len(data):  # an empty match at either end separates nothing
            pieces.append(data[end : match.start()].decode())
            end = match.end()
    return [*pieces, data[end:].decode()]
