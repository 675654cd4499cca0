"""The spellings of an address by which rules judge it. Each is None for an address that cannot be fetched."""

import re
from string import punctuation
from urllib.parse import quote, urlsplit

from kavach.net.connections import request_url
from kavach.net.http import NoResponse

_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_NEEDS_NO_ESCAPE = re.compile(r"[\w.~-]", re.ASCII)
_HIDDEN_DOTS = re.compile(r"(?<=/)(\.\.?)(?:;[^/]*)?(?=/|$)")


def as_sent(url: str) -> str | None:
    """The origin that is connected to, and the path and query of the request line."""
    try:
        scheme, _, rest = request_url(url).partition("://")
    except NoResponse:
        return None
    authority, _, path = rest.partition("#")[0].partition("/")
    return f"{scheme}://{authority.rpartition('@')[2]}/{path}"


def as_read(url: str) -> str | None:
    """What many servers make of it: `%61` is `a`, `//` is `/`, `..%2f` and `..;/` are `../`, and `host.` is `host`."""
    if (sent := as_sent(url)) is None:
        return None
    before, mark, query = plainly_escaped(sent).partition("?")
    scheme, authority, path, _, _ = urlsplit(before)
    opened, dots = _HIDDEN_DOTS.subn(r"\1", re.sub("%2F|%5C", "/", path))
    path, authority = re.sub("//+", "/", opened if dots else path), re.sub(r"\.(?=:|$)", "", authority)
    return as_sent(f"{scheme}://{authority}{path}{mark}{query}") or sent


def plainly_escaped(text: str) -> str:
    """A part of an address, with only the `%` escapes that it needs."""

    def plain(escape: re.Match[str]) -> str:
        char = chr(int(escape[0][1:], 16))
        return char if _NEEDS_NO_ESCAPE.match(char) else escape[0].upper()

    return _ESCAPE.sub(plain, quote(text, safe=punctuation, errors="replace"))
