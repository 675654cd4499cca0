"""The kinds of value that commands take."""

from argparse import ArgumentTypeError
from contextlib import suppress

FILE_HELP = "a .kav file or a project's folder; left out, the project around the current folder"
STORE_HELP = "a .kav file, or a project's or an agent's folder; left out, the project around the current folder"


def is_utf8(text: str) -> bool:
    return text.encode(errors="ignore").decode() == text


def as_text(text: str) -> str:
    if not is_utf8(text):
        raise ArgumentTypeError("it must be UTF-8 text")
    return text.strip()


def as_name(text: str) -> str:
    if not text.strip():
        raise ArgumentTypeError("it needs the name of whoever answers or acts")
    return as_text(text)


def as_path(text: str) -> str:
    if not text:
        raise ArgumentTypeError("it must name a file")
    return text


def as_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError("it must be a whole number, 1 or more")
    return int(text)


def as_share(text: str) -> object:
    from decimal import Decimal, InvalidOperation

    with suppress(InvalidOperation):
        if 0 <= (share := Decimal(text)) <= 1:
            return share
    raise ArgumentTypeError("it must be a share from 0 to 1, such as 0.9")
