"""Parses JSON text to a plain tree and writes it back, strictly (RFC 8259), with every number's digits kept.

The standard library's C scanner does the reading. It would take three things that we refuse: `NaN`, a repeated key and
half of a surrogate pair. It also recurses on the C stack, which our high recursion limit does not protect, so depth
is measured before it starts. Whenever anything is amiss `_check` walks the text again, a token at a time, and raises
the first fault in our own words, which do not change with the version of Python.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING, NoReturn

from kavach.data.json_writer import Writer
from kavach.data.json_writer import well_formed as well_formed
from kavach.data.trees import MAX_DEPTH as MAX_DEPTH
from kavach.data.trees import Number as Number
from kavach.data.trees import Tree as Tree
from kavach.data.trees import depth as depth

if TYPE_CHECKING:
    from json import JSONDecoder

MAX_BYTES = 100 * 2**20

# Patterns stay text, so that `re` compiles each at its first use and not at start-up.
NUMBER = r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?"
_PAIR = r"u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_HALF = r"u[dD][89a-fA-F]"
_NO_HALF_PAIR = rf"(?s)(?:[^\\]++|\\{_PAIR}|\\(?!{_HALF}).)*+"
_OPEN_TEXT = rf'"(?:[^"\\\x00-\x1f\ud800-\udfff]++|\\(?:["\\/bfnrt]|{_PAIR}|(?!{_HALF})u[0-9a-fA-F]{{4}}))*+'
_TOKEN = rf'(?s)[ \t\r\n]*+(?:(?P<text>{_OPEN_TEXT})"?|(?P<word>{NUMBER}|true|false|null)|(?P<mark>.|\Z))'
_SPACE = " \t\r\n"
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # as signed bytes, one level down or up
_NOT_MARKS = bytes(set(range(256)) - set(b'[]{}"'))

compiled = cache(re.compile)
"""For the patterns that are written in the source, and used for each item of a large value."""


class JsonError(Exception):
    """The error for refused text. A subclass is named as its `std.json.JsonError` variant, whose fields are `args`."""


class Syntax(JsonError):
    """Text that is not JSON."""

    def __str__(self) -> str:
        return "line {}, column {}: {}".format(*self.args)


class TooDeep(JsonError):
    """Lists and objects that are nested past the limit."""

    def __str__(self) -> str:
        return "lists and objects are nested more than {} deep".format(*self.args)


class TooLarge(JsonError):
    """Text that is longer than the limit."""

    def __str__(self) -> str:
        return "the text is longer than {} bytes".format(*self.args)


class DuplicateKey(JsonError):
    """An object that has one key twice."""

    def __str__(self) -> str:
        return "line {1}, column {2}: the key `{0}` is repeated".format(*self.args)


def parse(
    text: str, max_bytes: int = MAX_BYTES, max_depth: int = MAX_DEPTH, number: Callable[[str], Tree] = Number
) -> Tree:
    """The tree of one JSON value, which may follow a byte-order mark. Raises a `JsonError`.

    `number` makes what stands for a number, from its digits.
    """
    if is_longer(text, max_bytes):
        raise TooLarge(max_bytes)
    text = text.removeprefix("\ufeff")
    bare = text.strip(_SPACE)
    if (scanned := scan(bare, max_depth, number)) and scanned[1] == len(bare):
        return scanned[0]
    _check(text)
    raise TooDeep(max_depth)  # the only fault that is left


def scan(text: str, max_depth: int = MAX_DEPTH, number: Callable[[str], Tree] = Number) -> tuple[Tree, int] | None:
    """The value with which `text` starts, and where it ends. None if there is a fault, which may also be after it."""
    try:
        data = text.encode()
        if _has_half_a_pair(text) or is_deeper(data, max_depth):
            return None
        return _scanner(number).raw_decode(text)
    except ValueError:
        return None


def is_longer(text: str, max_bytes: int) -> bool:
    if text.isascii() or not len(text) <= max_bytes < 4 * len(text):
        return len(text) > max_bytes
    return len(text.encode(errors="replace")) > max_bytes


@cache
def _scanner(number: Callable[[str], Tree] = Number) -> JSONDecoder:
    from json import JSONDecoder

    return JSONDecoder(parse_int=number, parse_float=number, parse_constant=_no_constant, object_pairs_hook=_object)


def _no_constant(name: str) -> NoReturn:
    raise ValueError(name)


def _object(pairs: list[tuple[str, Tree]]) -> dict[str, Tree]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a repeated key")
    return fields


def is_deeper(data: bytes, max_depth: int) -> bool:
    """Whether lists and objects are nested past a depth, in UTF-8 text as far as it is JSON."""
    if data.count(b"[") + data.count(b"{") <= max_depth:
        return False
    marks = compiled(rb'\\[\\"]').sub(b"", data).translate(_STEPS, _NOT_MARKS).replace(b'""', b"")
    steps = b"".join(marks.split(b'"')[::2])  # without the brackets inside texts
    return max_depth + 1 in accumulate(memoryview(steps).cast("b"))


def _has_half_a_pair(text: str) -> bool:
    """As an escape."""
    return "\\" in text and bool(compiled(rf"\\{_HALF}").search(text)) and not re.fullmatch(_NO_HALF_PAIR, text)


def _check(text: str) -> None:
    """Raises the first fault in the text."""
    tokens = re.finditer(_TOKEN, text)
    _check_value(next(tokens), tokens, 1)
    _expect(next(tokens), "", "expected the end of the text")


def _check_value(token: re.Match[str], tokens: Iterator[re.Match[str]], level: int) -> None:
    if token.lastgroup == "text":
        _check_text(token)
    elif token["mark"] in ("[", "{"):
        if level > MAX_DEPTH:
            raise TooDeep(MAX_DEPTH)
        _check_items("]" if token["mark"] == "[" else "}", tokens, level)
    elif token.lastgroup != "word":
        raise Syntax(*_place(token), "expected a value")


def _check_items(close: str, tokens: Iterator[re.Match[str]], level: int) -> None:
    keys: set[str] = set()
    token = next(tokens)
    if token["mark"] == close:
        return
    while True:
        if close == "}":
            _check_key(token, keys)
            _expect(next(tokens), ":", "expected `:`")
            token = next(tokens)
        _check_value(token, tokens, level + 1)
        token = next(tokens)
        if token["mark"] == close:
            return
        _expect(token, ",", f"expected `,` or `{close}`")
        token = next(tokens)


def _check_key(token: re.Match[str], keys: set[str]) -> None:
    if token.lastgroup != "text":
        raise Syntax(*_place(token), "expected a key in double quotes")
    _check_text(token)
    key = _scanner().decode(token[0])
    if key in keys:
        raise DuplicateKey(key, *_place(token))
    keys.add(key)


def _check_text(token: re.Match[str]) -> None:
    """The group `text` runs as far as the text is well formed, and the token one further if a quote closes it."""
    stop = token.end("text")
    if token.end() > stop:
        return
    rest = token.string[stop : stop + 6]
    if not rest or rest[0] in "\r\n":
        message = 'expected a closing `"`; inside text, write a line break as `\\n`'
    elif rest[0] < " ":
        message = f"expected this control character to be written as `\\u{ord(rest[0]):04x}`"
    elif rest[0] != "\\" or re.fullmatch(r"\\u[0-9a-fA-F]{4}", rest):
        message = "expected a whole character, not half of a surrogate pair"
    else:
        message = "expected an escape such as `\\n` or `\\u00e9`; write a backslash as `\\\\`"
    raise Syntax(*_line_and_column(token.string, stop), message)


def _expect(token: re.Match[str], mark: str, message: str) -> None:
    if token["mark"] != mark:
        raise Syntax(*_place(token), message)


def _place(token: re.Match[str]) -> tuple[int, int]:
    return _line_and_column(token.string, token.start(token.lastindex or 0))


def _line_and_column(text: str, offset: int) -> tuple[int, int]:
    breaks = text.count("\n", 0, offset) + text.count("\r", 0, offset) - text.count("\r\n", 0, offset)
    return breaks + 1, offset - max(text.rfind("\n", 0, offset), text.rfind("\r", 0, offset))


def write(tree: Tree, indent: int | None = None) -> str:
    """JSON text for a tree of any depth, which may also hold `int`s and finite `float`s. Compact with no `indent`."""
    return _writer(indent or 0).write(tree)


_writer = lru_cache(maxsize=16)(Writer)
