"""Values as text. The walk keeps its own stack, so a value may be as deep as memory allows."""

from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import partial
from itertools import repeat
from typing import Any, TypeVar

from kavach.check.types import Kind
from kavach.interp import columns
from kavach.interp.equality import from_key
from kavach.interp.errors import SECRET
from kavach.interp.values import Char, ErrorValue, KeySet, Record, Value

S = TypeVar("S", str, bytes, list[Value])


class _Verbatim(str):
    """Finished text among the values that are still to be shown."""

    __slots__ = ()


_COMMA = _Verbatim(", ")
_COLON = _Verbatim(": ")
_CLOSE_ROUND = _Verbatim(")")
_CLOSE_SQUARE = _Verbatim("]")

_ESCAPES = {code: f"\\u{{{code:X}}}" for code in (*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029)}
_ESCAPES |= {ord("\n"): "\\n", ord("\r"): "\\r", ord("\t"): "\\t", ord("\\"): "\\\\"}
_TEXT_ESCAPES = _ESCAPES | {ord('"'): '\\"', ord("{"): "\\{"}
_CHAR_ESCAPES = _ESCAPES | {ord("'"): "\\'"}
_UNESCAPED = bytes([code for code in range(256) if code not in _TEXT_ESCAPES])
_IN_ESCAPES = b"{\\"  # so these are replaced before the rest, the last one first
_JSON, _SQL_PARAM, _SQL_ROWS = _NOT_BY_FIELDS = "Json", "std.sql.Param", "std.sql.Rows"


def show(value: Value) -> str:
    """As `print` shows it."""
    if type(value) is str:
        return value
    return str(value) if type(value) is Char else show_code(value)


def show_code(value: Value) -> str:
    """As code would write it, with text in quotes."""
    simple = _SIMPLE.get(type(value))
    if simple is not None:
        return simple(value)
    pieces: list[str] = []
    pending = [value]
    while pending:
        value = pending.pop()
        simple = _SIMPLE.get(type(value))
        if simple is not None:
            pieces.append(simple(value))
        else:
            pending += reversed(_parts(value))
    return "".join(pieces)


def show_plainly(
    value: Value,
    hide: Callable[[str], str] = str,
    may_hide: Callable[[str], bool] | None = None,
    most: int | None = None,
) -> str:
    """Like `show_code`, for a reviewer: no `Display` has a say, and each text first passes through `hide`.

    `may_hide` is given many texts joined. If it says no, `hide` would change none of them, and is not asked.
    With `most`, a longer result is right only in that many characters and its last. A text is hidden whole, then cut.
    """
    if type(value) not in (str, bytes) and (simple := _SIMPLE.get(type(value))):
        return simple(value)
    return _Plainly(hide, may_hide).text(value, most)


def ends_plainly(value: Value, hide: Callable[[str], str], most: int) -> tuple[str, str]:
    """The start and the end of what `show_plainly` gives, each right in `most` characters.

    The end is empty if the start is all of it, as it is if that has at most so many.
    """
    long: dict[str, str] = {}  # a text that reaches both ends is searched once

    def hide_once(text: str) -> str:
        return hide(text) if len(text) <= most else long.get(text) or long.setdefault(text, hide(text))

    forward = _Plainly(hide_once)
    start = forward.text(value, most)
    return start, _Plainly(hide_once, from_end=True).text(value, most) if forward.has_cut else ""


class _Plainly:
    """Writes values for `show_plainly`. `from_end` says which end of a value it keeps if it must cut."""

    __slots__ = ("_from_end", "_hide", "_may_hide", "has_cut")

    def __init__(
        self, hide: Callable[[str], str], may_hide: Callable[[str], bool] | None = None, from_end: bool = False
    ) -> None:
        self._hide, self._may_hide, self._from_end = hide, may_hide, from_end
        self.has_cut = False

    def text(self, value: Value, most: int | None = None, in_columns: bool = True) -> str:
        hide, size = self._hide, 0
        pieces: list[str] = []
        pending = [value]
        while pending:
            value = pending.pop()
            kind = type(value)
            if kind is str:
                piece = _quoted(self._cut(hide(value), most))
            elif kind is bytes:
                piece = self._bytes(value, most)
            elif simple := _SIMPLE.get(kind):
                piece = simple(value)
            else:
                parts = self._parts(value, most and max(most - size, 0) + 1, in_columns)
                pending += parts if self._from_end else reversed(parts)
                continue
            pieces.append(piece)
            if most and (size := size + len(piece)) > most:
                self.has_cut |= len(pending) > 1
                del pending[1:]  # all but the value's other end
        return "".join(reversed(pieces) if self._from_end else pieces)

    def _cut(self, items: S, most: int | None) -> S:
        if most is None or len(items) <= most:
            return items
        self.has_cut = True
        return items[-most:] if self._from_end else items[:most]

    def _bytes(self, data: bytes, most: int | None) -> str:
        """As the text that they are, if they are text: a key in hexadecimal would pass any mask."""
        try:
            return f"{show_code(self._cut(self._hide(data.decode()), most))}.bytes()"
        except UnicodeDecodeError:
            hidden = self._hide(data.decode(errors="surrogateescape"))
            return show_code(self._cut(hidden.encode(errors="surrogateescape"), most))

    def _parts(self, value: Value, room: int | None, in_columns: bool) -> list[Value]:
        """One level of a value, with no more items than `room` characters could show."""
        hide = self._hide
        if isinstance(value, Record):
            if (owner := value.variant.owner.qualified) not in _NOT_BY_FIELDS:
                return _fields(value)
            if owner == _SQL_PARAM:
                return [value[0] if value else None]  # as it is written in a statement's map
            return [_Verbatim(hide(show(value) if owner == _JSON else value.get("shown")))]
        if type(value) is ErrorValue:
            return [_Verbatim(hide(part)) if isinstance(part, str) else part for part in _parts(value)]
        if isinstance(value, list | dict) and len(value) >= columns.FEWEST:
            if room and isinstance(value, list):
                value = self._cut(value, room)
            elif room:
                value = type(value)({key: value[key] for key in self._cut([*value], room)})
            elif in_columns:
                value = self._with_items_written(value)
        return _parts(value)

    def _with_items_written(self, value: Value) -> Value:
        """A list, map or set that prints the same, and has the text of all its items as its only one."""
        if isinstance(value, list):
            return [_Verbatim(_COMMA.join(self._column(value, 0)))]
        keys = self._column([*map(from_key, value)], 0)
        if isinstance(value, KeySet):
            return KeySet.fromkeys([_Verbatim(_COMMA.join(keys))])
        return [_Verbatim(_COMMA.join(map(_COLON.join, zip(keys, self._column([*value.values()], 0), strict=True))))]

    def _column(self, values: Sequence[Value], depth: int) -> Iterable[str]:
        return columns.texts_of(values, partial(self._alike, depth + 1))

    def _alike(self, depth: int, kind: type, values: Sequence[Value]) -> Iterable[str]:
        if kind is str:
            joined = "".join(values)
            if self._hide is not str and (self._may_hide is None or self._may_hide(joined)):
                return map(_quoted, map(self._hide, values))
            return [f'"{text}"' for text in values] if _escaped(joined) == joined else map(_quoted, values)
        if kind is not bytes and (simple := _SIMPLE.get(kind)):
            return map(simple, values)
        is_by_fields = not issubclass(kind, Record) or kind.variant.owner.qualified not in _NOT_BY_FIELDS
        if depth < columns.DEEPEST and kind is list:
            rows = columns.regrouped(self._column(columns.flattened(values), depth), values)
            return [f"[{_COMMA.join(row)}]" for row in rows]
        if depth < columns.DEEPEST and is_by_fields and columns.have_one_layout(kind, values):
            parts = self._parts(columns.as_one(values), None, False)
            texts = [repeat(p, len(values)) if type(p) is _Verbatim else self._column(p, depth) for p in parts]
            return map("".join, zip(*texts, strict=True))
        return [self.text(value, in_columns=False) for value in values]


def _quoted(text: str) -> str:
    return f'"{_escaped(text)}"'


def _escaped(text: str) -> str:
    """Replaces one character at a time, since `str.translate` would look each of the text's up."""
    if found := text.encode("latin-1", "ignore").translate(None, _UNESCAPED):
        for code in sorted(set(found), key=_IN_ESCAPES.find, reverse=True):
            text = text.replace(chr(code), _TEXT_ESCAPES[code])
    if not text.isascii():
        text = text.replace("\u2028", _ESCAPES[0x2028]).replace("\u2029", _ESCAPES[0x2029])
    return text


def show_float(number: float) -> str:
    text = repr(number)
    if "e" in text:
        digits, _, exponent = text.partition("e")
        return f"{digits}e{int(exponent)}"
    return "NaN" if text == "nan" else text


def show_decimal(number: Decimal) -> str:
    return format(number if number else number.copy_abs(), "f")


_SIMPLE: dict[type, Callable[[Any], str]] = {
    _Verbatim: str,
    int: str,
    float: show_float,
    Decimal: show_decimal,
    bool: lambda value: "true" if value else "false",
    type(None): lambda _: "none",
    str: _quoted,
    Char: lambda char: f"'{char.translate(_CHAR_ESCAPES)}'",
    bytes: lambda data: f"Bytes({data.hex()})",
    range: lambda numbers: f"{numbers.start}..{numbers.stop}",
}


def _parts(value: Value) -> list[Value]:
    """One level of a value: its punctuation, and the values inside it."""
    if isinstance(value, Record):
        return _record_parts(value)
    if isinstance(value, list):
        return _listed("[", value, _CLOSE_SQUARE)
    if isinstance(value, tuple):
        return _listed("(", value, _CLOSE_ROUND)
    if isinstance(value, KeySet):
        return _listed("Set.of(", map(from_key, value), _CLOSE_ROUND)
    if isinstance(value, dict):
        parts: list[Value] = []
        for key, item in value.items():
            parts += _COMMA, from_key(key), _COLON, item
        return [_Verbatim("["), *(parts[1:] or [_Verbatim(":")]), _CLOSE_SQUARE]
    if isinstance(value, ErrorValue):
        context = _Verbatim("".join([f"{text}: " for text in value.context]))
        return [context, _Verbatim(value.value) if isinstance(value.value, str) else value.value]
    if callable(value):
        return [_Verbatim("<function>")]
    return [_Verbatim(f"<{type(value).__name__}>")]  # an opaque value, whose class is named as its type is


def _listed(opening: str, items: Iterable[Value], closing: _Verbatim) -> list[Value]:
    parts: list[Value] = []
    for item in items:
        parts += _COMMA, item
    return [_Verbatim(opening), *parts[1:], closing]


def _record_parts(record: Record) -> list[Value]:
    display = type(record).display
    return _fields(record) if display is None else [_Verbatim(display(record))]


def _fields(record: Record) -> list[Value]:
    variant = record.variant
    if not record:
        return [_Verbatim(variant.name if variant.owner.kind is Kind.UNION else f"{variant.name}()")]
    parts: list[Value] = []
    before = f"{variant.name}("
    for field, item in record.listed():
        parts += _Verbatim(f"{before}{field.name}: "), _Verbatim(SECRET) if field.secret else item
        before = ", "
    return [*parts, _CLOSE_ROUND]
