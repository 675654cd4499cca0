"""`std.text`."""

from kavach.interp.errors import Panic
from kavach.natives.registry import native
from kavach.natives.sizes import check_length, not_negative


def _padding(text: str, width: int, fill: str) -> str:
    if len(fill) != 1:
        raise Panic(f"`fill` must be one character, and it has {len(fill)}")
    check_length(width, "text", "characters")
    return fill * max(width - len(text), 0)


@native("std.text.pad_left")
def pad_left(text: str, width: int, fill: str) -> str:
    return _padding(text, width, fill) + text


@native("std.text.pad_right")
def pad_right(text: str, width: int, fill: str) -> str:
    return text + _padding(text, width, fill)


native("std.text.words")(str.split)


@native("std.text.capitalize")
def capitalize(text: str) -> str:
    return text[:1].title() + text[1:]


@native("std.text.truncate")
def truncate(text: str, width: int, ending: str) -> str:
    if len(text) <= not_negative(width, "the width"):
        return text
    return text[: width - len(ending)] + ending if len(ending) <= width else text[:width]


@native("std.text.is_blank")
def is_blank(text: str) -> bool:
    return not text or text.isspace()
