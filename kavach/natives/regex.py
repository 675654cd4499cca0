"""`std.regex`, on RE2. A `Regex` holds only its pattern, so it is plain data; the compiled form is cached here."""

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


@lru_cache(maxsize=128)
def _compile(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern, options)


def _compiled(regex: Record) -> Any:
    try:
        return _compile(regex[0])
    except re2.error:  # it was decoded from data, and never went through `new`
        raise Panic("the pattern of this `Regex` is not valid: make it with `regex.new`") from None


def _matches(regex: Record, text: str) -> Iterator[Any]:
    """An empty match that touches the match before it is skipped. `finditer` also reports some empty ones twice."""
    end = -1
    for match in _compiled(regex).finditer(text):
        if match.end() != end:
            end = match.end()
            yield match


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
    return _compiled(regex).search(text) is not None


@native("std.regex.Regex.find")
def find(regex: Record, text: str) -> str | None:
    match = _compiled(regex).search(text)
    return None if match is None else str(match[0])


@native("std.regex.Regex.find_all")
def find_all(regex: Record, text: str) -> list[str]:
    return [match[0] for match in _matches(regex, text)]


@native("std.regex.Regex.captures")
def captures(regex: Record, text: str) -> list[str] | None:
    match = _compiled(regex).search(text)
    return None if match is None else [match[0], *match.groups(default="")]


@native("std.regex.Regex.named_captures")
def named_captures(regex: Record, text: str) -> dict[str, str] | None:
    match = _compiled(regex).search(text)
    if match is None:
        return None
    as_written = sorted(match.re.groupindex.items(), key=lambda group: group[1])
    return {name: match[number] for name, number in as_written if match[number] is not None}


def _template(regex: Record, replacement: str) -> list[str | int]:
    """The replacement as literal text and the numbers of groups."""
    compiled = _compiled(regex)
    groups: dict[str, int] = {str(number): number for number in range(compiled.groups + 1)} | compiled.groupindex
    parts: list[str | int] = []
    end = 0
    for reference in _REFERENCE.finditer(replacement):
        name = reference[1] or reference[2]
        parts += [replacement[end : reference.start()], groups.get(name, reference[0]) if name else "$"]
        end = reference.end()
    return [*parts, replacement[end:]]


@native("std.regex.Regex.replace_all")
def replace_all(regex: Record, text: str, replacement: str) -> str:
    template = _template(regex, replacement)
    pieces: list[str] = []
    end = length = 0
    for match in _matches(regex, text):
        added = [text[end : match.start()], *[p if isinstance(p, str) else match[p] or "" for p in template]]
        length += sum(map(len, added))
        check_length(length, "text", "characters")
        pieces.append("".join(added))
        end = match.end()
    return "".join([*pieces, text[end:]])


@native("std.regex.Regex.split")
def split(regex: Record, text: str) -> list[str]:
    pieces: list[str] = []
    end = 0
    for match in _matches(regex, text):
        if match.end() > 0 and match.start() < len(text):  # an empty match at either end separates nothing
            pieces.append(text[end : match.start()])
            end = match.end()
    return [*pieces, text[end:]]
