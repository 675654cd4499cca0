"""Values as text. The walk keeps its own stack, so a value may be as deep as memory allows."""

from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

from kavach.check.types import Kind
from kavach.interp.equality import from_key
from kavach.interp.errors import SECRET
from kavach.interp.values import Char, ErrorValue, KeySet, Record, Value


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


def show_plainly(value: Value, hide: Callable[[str], str] = str) -> str:
    """Like `show_code`, for a reviewer: no `Display` has a say, and each text first passes through `hide`."""
    pieces: list[str] = []
    pending = [value]
    while pending:
        value = pending.pop()
        if type(value) is str:
            pieces.append(show_code(hide(value)))
        elif type(value) is bytes:
            pieces.append(_bytes_plainly(value, hide))
        elif simple := _SIMPLE.get(type(value)):
            pieces.append(simple(value))
        elif type(value) is ErrorValue:
            pending += reversed([_Verbatim(hide(part)) if isinstance(part, str) else part for part in _parts(value)])
        elif isinstance(value, Record) and value.variant.owner.qualified == "Json":
            pieces.append(hide(show(value)))
        elif isinstance(value, Record) and value.variant.owner.qualified == "std.sql.Param":
            pending.append(value[0] if value else None)  # as it is written in a statement's map
        elif isinstance(value, Record) and value.variant.owner.qualified == "std.sql.Rows":
            pieces.append(hide(value.get("shown")))
        else:
            pending += reversed(_fields(value) if isinstance(value, Record) else _parts(value))
    return "".join(pieces)


def _bytes_plainly(data: bytes, hide: Callable[[str], str]) -> str:
    """As the text that they are, if they are text: a key in hexadecimal would pass any mask."""
    try:
        return f"{show_code(hide(data.decode()))}.bytes()"
    except UnicodeDecodeError:
        return show_code(hide(data.decode(errors="surrogateescape")).encode(errors="surrogateescape"))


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
    str: lambda text: f'"{text.translate(_TEXT_ESCAPES)}"',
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
