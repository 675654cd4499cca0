"""What every HTTP request shares: how its address is read, which headers it may have, and how it can end."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING

from kavach import __version__
from kavach.named_tuple import NamedTuple

if TYPE_CHECKING:
    import httpx

REDIRECTS = (301, 302, 303, 307, 308)
USUAL_TIMEOUT_MS = 60_000
USER_AGENT = f"kavach/{__version__}"

_NOT_A_URL = "the address is not a valid URL that starts with `https://` or `http://`"
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")
_FRAMING = ("content-length", "transfer-encoding")
# An address that httpx would accept and leave as it is. Ports under 1000 are left to httpx, which drops the usual ones.
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_HOST = rf"(?:{_OCTET}\.){{3}}{_OCTET}|(?!.*xn--)[a-z][a-z\d.-]{{0,252}}"
_PLAIN_URL = re.compile(rf"(https?)://((?:{_HOST})(?::([1-9]\d{{3,4}}))?)(?:/[\w-][\w.:-]{{0,99}}){{0,20}}", re.ASCII)


def leaves_in_doubt(status: int) -> bool:
    """Whether a request that got this error status may have been carried out all the same."""
    return status == 408 or status >= 500


class Request(NamedTuple):
    """What a program asks to be sent, or a redirect asks for in its place."""

    method: str  # in capitals
    url: str
    headers: Mapping[str, str]
    body: bytes


class Response(NamedTuple):
    """A server's whole answer."""

    status: int
    headers: dict[str, str]  # names in lower case
    body: bytes


class Address(NamedTuple):
    """A URL that pyreqwest may be given, with the parts that say where it leads."""

    url: str
    scheme: str
    netloc: str

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.netloc}"


class NoResponse(Exception):
    """A request got no whole response. The message names the host, but no path, query, password or header value."""

    def __init__(self, message: str, *, sent: bool, lasting: bool = False) -> None:
        super().__init__(message)
        self.sent = sent  # whether the request may have left
        self.lasting = lasting  # whether sending it again is sure to fail alike


class TooLarge(Exception):
    """A response's body is over the size limit."""


@lru_cache(maxsize=64)
def address(text: str) -> Address:
    """What `parse_url` finds. A plain address, as a provider's is, does not wait for httpx to be imported."""
    if (plain := _PLAIN_URL.fullmatch(text)) and int(plain[3] or 0) < 2**16:
        return Address(text, plain[1], plain[2])
    url = parse_url(text)
    if "\\" in url.host or "%" in url.host:  # pyreqwest would end the host at the one, and decode the other
        raise refused(f"{_NOT_A_URL}: its host has a `\\` or a `%`")
    return Address(str(url), url.scheme, url.netloc.decode())


@lru_cache(maxsize=64)
def parse_url(text: str) -> httpx.URL:
    import httpx

    try:
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16:
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise refused(_NOT_A_URL)


def origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def checked_method(method: str) -> str:
    if not _TOKEN.fullmatch(method):
        raise refused(f"{method!r} is not an HTTP method")
    return method.upper()


def checked_headers(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    for name, value in headers.items():
        if not _TOKEN.fullmatch(name):
            raise refused("a header's name is empty, or holds a space, a colon or another character that HTTP forbids")
        if not _HEADER_VALUE.fullmatch(value):
            raise refused(f"the value of the header `{name}` holds a line break or a character that is not ASCII")
        if name.lower() in _FRAMING:
            raise refused(f"the header `{name}` follows from the body, and cannot be set")
    return [(name, value.strip()) for name, value in headers.items()]


def refused(message: str) -> NoResponse:
    """The error for a request that cannot be sent as it is."""
    return NoResponse(message, sent=False, lasting=True)
