"""`String`, `Char` and `Bytes`. No panic here shows the text, which may be a secret.

A `Char` is a subclass of `str`, and every `str` method gives a plain `str` back, so only `Char(…)` makes one.
"""

import operator

from kavach.interp.errors import Panic
from kavach.interp.printing import show
from kavach.interp.values import Char, Value
from kavach.natives.registry import native
from kavach.natives.sizes import check_length, not_negative


@native("String.new")
def new_string(value: Value) -> str:
    return str(show(value))


native("String.len")(len)
native("Bytes.len")(len)
native("String.is_empty")(operator.not_)
native("String.upper")(str.upper)
native("String.lower")(str.lower)
native("String.trim")(str.strip)
native("String.contains")(operator.contains)
native("String.starts_with")(str.startswith)
native("String.ends_with")(str.endswith)
native("String.bytes")(str.encode)
native("Char.is_letter")(str.isalpha)
native("Char.is_whitespace")(str.isspace)
native("Bytes.to_list")(list)


@native("String.mentions")
def mentions(text: str, value: str) -> bool:
    from kavach.data.mentions import mentions

    return mentions(text, value)


@native("String.repeat")
def repeat(text: str, count: int) -> str:
    check_length(len(text) * not_negative(count, "the count"), "text", "characters")
    return text * count


@native("String.split")
def split(text: str, separator: str) -> list[str]:
    return text.split(separator) if separator else list(text)


@native("String.replace")
def replace(text: str, old: str, new: str) -> str:
    if len(new) > len(old) and (count := text.count(old)):
        check_length(len(text) + count * (len(new) - len(old)), "text", "characters")
    return text.replace(old, new)


@native("String.lines")
def lines(text: str) -> list[str]:
    found = text.replace("\r\n", "\n").split("\n")
    if not found[-1]:
        found.pop()
    return found


@native("String.chars")
def chars(text: str) -> list[Char]:
    made = {c: Char(c) for c in set(text)}
    return [made[c] for c in text]


@native("String.index_of")
def index_of(text: str, part: str) -> int | None:
    index = text.find(part)
    return None if index < 0 else index


@native("String.slice")
@native("Bytes.slice")
def cut(text: str | bytes, start: int, end: int) -> str | bytes:
    return text[not_negative(start, "the start") : not_negative(end, "the end")]


@native("Char.new")
def new_char(code: int) -> Char:
    if not 0 <= code <= 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        raise Panic(f"no character has the code {code}")
    return Char(chr(code))


@native("Char.is_digit")
def is_digit(char: Char) -> bool:
    return "0" <= char <= "9"


@native("Bytes.new")
def new_bytes(values: list[int]) -> bytes:
    try:
        return bytes(values)
    except ValueError:
        index = next(i for i, value in enumerate(values) if not 0 <= value <= 255)
        raise Panic(f"a byte is from 0 to 255, and the item at index {index} is not") from None


@native("Bytes.text")
def to_text(data: bytes) -> str | None:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


@native("Bytes.get")
def get(data: bytes, index: int) -> int | None:
    return data[index] if 0 <= index < len(data) else None
