"""Reads the values of headers: encoded words, addresses, dates, ids and file names.

Addresses are split here, and not by `email`. Its parsers take `boss@bank.example <thief@evil.example>` for a message
from the bank, or decode a name into an address. Here a name is decoded only after the address has been cut away.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from email.errors import HeaderParseError
from email.header import decode_header
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from kavach.natives.mail.charsets import decoded
from kavach.natives.mail.plain import on_one_line

_WORD = r"=\?[\w.:*-]{1,40}\?[bBqQ]\?[ ->@-~]*+\?="
_WORDS = re.compile(rf"{_WORD}(?:\s*+{_WORD})*+", re.ASCII)
_TOKEN = re.compile(rf'{_WORD}|"(?:[^"\\]|\\.)*+"|<[^<>]*+>|\\.|[^\s"<(),:;\\]+|.', re.DOTALL)
_IN_COMMENT = re.compile(r"\\.|[()]", re.DOTALL)
_ADDRESS = re.compile(r'(?:[^\s"@<>(),:;\\]+|"[^"@\\]+")@[^\s"@<>(),:;\\?=/]+')
_ID = re.compile(r"<[!-;=?-~]{1,900}>")


class Named(NamedTuple):
    """An address, and the name that is shown beside it."""

    address: str
    name: str


def text(value: str) -> str:
    """With its encoded words decoded, and on one line."""
    return on_one_line(_WORDS.sub(_decoded_words, value))


def _decoded_words(words: re.Match[str]) -> str:
    try:
        return "".join([decoded(data, (label or "").partition("*")[0]) for data, label in decode_header(words[0])])
    except HeaderParseError:
        return words[0]


def addresses(value: str) -> list[Named]:
    """Those of a list, groups included. An item that is broken, or could be read as two, has an empty address."""
    found: list[Named] = []
    before: list[str] = []  # the start of a name with a comma that was not quoted, as in `Doe, Jo <jo@example.com>`
    for item in _items(value):
        angled = [token for token in item if token[0] == "<"]
        name = [token for token in item if token[0] != "<" and (angled or token[0] == "(")]
        address = angled[0][1:-1] if angled else "".join([token for token in item if token[0] != "("])
        address = address.strip()
        if len(angled) <= 1 and _ADDRESS.fullmatch(address) and address.isprintable():
            local, _, domain = address.partition("@")
            shown = "".join(map(_unquoted, before + name if angled else name))
            found.append(Named(f"{local}@{_in_lower_case(domain)}", text(shown)))
            before = []
        elif angled or "@" in address:
            found.append(Named("", ""))
        elif item:
            before += [*item, ","]
    return found


def _in_lower_case(domain: str) -> str:
    """Only its ASCII letters, since the lower case of the Kelvin sign is a `k`."""
    return domain.encode().lower().decode()


def _items(value: str) -> Iterator[list[str]]:
    """The tokens of each. A comment is one token."""
    item: list[str] = []
    at = 0
    while token := _TOKEN.match(value, at):
        at = _end_of_comment(value, at) if token[0] == "(" else token.end()
        if token[0] in (",", ";"):
            yield item
            item = []
        elif token[0] == ":":  # after a group's name
            if any(each[0] == "<" for each in item):
                yield item
            item = []
        elif token[0] == '"':  # never closed, so nobody can tell where the address is
            item = ["<>"]
            break
        else:
            item.append(value[token.start() : at])
    yield item


def _end_of_comment(value: str, start: int) -> int:
    depth = 0
    for mark in _IN_COMMENT.finditer(value, start):
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if depth == 0:
            return mark.end()
    return len(value)


def _unquoted(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if token[0] == '"' else token


def moment(value: str) -> datetime | None:
    """In UTC, which a date with no zone is taken to be in."""
    for read in (parsedate_to_datetime, datetime.fromisoformat):
        try:
            found = read(value.strip()[:100])
            return found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
        except (ValueError, OverflowError, IndexError, TypeError):
            continue
    return None


def ids(value: str) -> list[str]:
    return _ID.findall(value)
