"""All HTTP, for providers and for `std.http`: pyreqwest is the transport, and httpx reads unusual addresses.

One exchange is one request and its whole response. It never follows a redirect, is bounded in time however the bytes
arrive, and is bounded in size after decompression. The transport reads the proxy variables, `SSL_CERT_FILE` and
`SSL_CERT_DIR`. Five of its habits shape this module:

- It calls a connection that breaks after the request was written a connect error. Only its causes tell the two apart.
- A request that is cancelled before the response starts keeps its socket until the response or the time limit comes.
  So it is left to end by itself, and holds its place among the open sockets until then.
- It holds a body back until 64 KB have come. So a stream asks for no buffer.
- It raises on a response header that is not ASCII, so those are left out.
- Its thread wakes our loop by calling into Python. If the interpreter shuts down during that call, the process aborts.
"""

from __future__ import annotations

import asyncio
import atexit
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from pyreqwest.client import Client, ClientBuilder
from pyreqwest.exceptions import DetailedPyreqwestError, PyreqwestError

from kavach import __version__

if TYPE_CHECKING:
    import httpx
    from pyreqwest.http import HeaderMap
    from pyreqwest.request import RequestBuilder

# httpx imports its own command line wherever click and rich are installed, which triples the time that it takes.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]

_CONNECT_SECONDS = 20
_EXIT_SECONDS = 1
_LONGEST_MS = 365 * 24 * 3600 * 1000
_MOST_SOCKETS = 1024
_SPARE_FILES = 48
_KEPT_ORIGINS = 4
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")
_FRAMING = ("content-length", "transfer-encoding")
_WITH_BODY = ("POST", "PUT", "PATCH")
# An address that httpx would accept and leave as it is. Ports under 1000 are left to httpx, which drops the usual ones.
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_HOST = rf"(?:{_OCTET}\.){{3}}{_OCTET}|(?!.*xn--)[a-z][a-z\d.-]{{0,252}}"
_PLAIN_URL = re.compile(rf"(https?)://((?:{_HOST})(?::([1-9]\d{{3,4}}))?)(?:/[\w-][\w.:-]{{0,99}}){{0,20}}", re.ASCII)


class Response(NamedTuple):
    status: int
    headers: dict[str, str]  # names in lower case
    body: bytes


class Address(NamedTuple):
    url: str
    scheme: str
    netloc: str

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.netloc}"


class NoResponse(Exception):
    """The exchange failed. The message names the host, but no path, query, password or header value."""

    def __init__(self, message: str, *, sent: bool, lasting: bool = False) -> None:
        super().__init__(message)
        self.sent = sent  # whether the request may have left
        self.lasting = lasting  # whether sending it again is sure to fail alike


class TooLarge(Exception):
    """The body is over the limit."""


Tap = Callable[[bytes], None]
"""Is given each piece of a 2xx response's body as it arrives."""


class Http:
    """The connections of one run. They stay under the limit on open files: half of it busy, and half kept idle."""

    def __init__(self) -> None:
        self.most_sockets = _socket_allowance()
        self._sockets = asyncio.Semaphore(self.most_sockets)
        self._clients: dict[tuple[str, bool], Client] = {}
        self._kept: set[str] = set()

    async def exchange(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes,
        *,
        timeout_ms: int,
        limit: int,
        tap: Tap | None = None,
    ) -> Response:
        """The time limit starts once a socket is free."""
        target = address(url)
        place = target.origin
        method = _checked_method(method)
        fields = self._headers(headers, place)
        if not body and method in _WITH_BODY:
            fields.append(("content-length", "0"))
        proxy = _proxy_variable(target)
        client = self._client(target.scheme, proxy is not None)
        timeout = timedelta(milliseconds=min(timeout_ms, _LONGEST_MS))

        def request() -> RequestBuilder:
            return client.request(method, target.url).headers(fields).body_bytes(body).timeout(timeout)

        await self._sockets.acquire()
        work = asyncio.create_task(_fetch(request, method, limit, started := asyncio.Event(), tap))
        work.add_done_callback(self._release)
        try:
            return await asyncio.shield(work)
        except asyncio.CancelledError:
            if started.is_set():
                work.cancel()
            started.set()
            raise
        except PyreqwestError as error:
            raise _explained(error, f"{place} (with {proxy} set)" if proxy else place, timeout_ms) from None

    def _release(self, work: asyncio.Task[Response]) -> None:
        self._sockets.release()
        if not work.cancelled():
            work.exception()  # or asyncio would report the failure of a request that was given up

    def _headers(self, given: Mapping[str, str], place: str) -> list[tuple[str, str]]:
        headers = [_checked_header(name, value) for name, value in given.items()]
        if len(self._kept) < _KEPT_ORIGINS:
            self._kept.add(place)
        return headers if place in self._kept else [*headers, ("connection", "close")]

    def _client(self, scheme: str, has_proxy: bool) -> Client:
        if (scheme, has_proxy) not in self._clients:
            builder = (
                ClientBuilder()
                .follow_redirects(False)
                .user_agent(f"kavach/{__version__}")
                .connect_timeout(timedelta(seconds=_CONNECT_SECONDS))
                .pool_max_idle_per_host(self.most_sockets // _KEPT_ORIGINS)
            )
            builder = builder if has_proxy else builder.no_proxy()
            if scheme == "http" and not has_proxy:
                # This client can never meet a certificate, so it need not load the system's, which may be missing.
                builder = builder.danger_accept_invalid_certs(True)
            try:
                self._clients[scheme, has_proxy] = builder.build()
            except (PyreqwestError, ValueError) as error:
                message = f"cannot set up HTTPS; look at SSL_CERT_FILE and SSL_CERT_DIR: {_causes(error)[-1]}"
                raise NoResponse(message, sent=False, lasting=True) from None
        return self._clients[scheme, has_proxy]


@lru_cache(maxsize=64)
def address(text: str) -> Address:
    """What `parse_url` finds. A plain address, as a provider's is, does not wait for httpx to be imported."""
    if (plain := _PLAIN_URL.fullmatch(text)) and int(plain[3] or 0) < 2**16:
        return Address(text, plain[1], plain[2])
    url = parse_url(text)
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
    raise _refused("the address is not a valid URL that starts with `https://` or `http://`")


def origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def redirect_target(url: httpx.URL, response: Response) -> httpx.URL | None:
    """Where the response's `location` leads, if that is an address that can be fetched."""
    import httpx

    try:
        return parse_url(str(url.join(response.headers["location"])))
    except (KeyError, ValueError, httpx.InvalidURL, NoResponse):
        return None


async def _fetch(
    request: Callable[[], RequestBuilder], method: str, limit: int, started: asyncio.Event, tap: Tap | None
) -> Response:
    """`started` is set when the response starts, or sooner by a caller who has given up."""
    if started.is_set():
        raise asyncio.CancelledError
    builder = request().streamed_read_buffer_limit(0) if tap else request()
    async with builder.build_streamed() as response:
        if started.is_set():
            raise asyncio.CancelledError
        started.set()
        status, headers = response.status, _readable(response.headers)
        has_body = method != "HEAD" and status != 304
        if has_body and (length := headers.get("content-length", "")).isdecimal() and int(length) > limit:
            raise TooLarge
        reader = response.body_reader
        chunks, size = [], 0
        while (piece := await reader.read_chunk()) is not None:  # the transport has decompressed it
            chunk = bytes(piece)
            size += len(chunk)
            if size > limit:
                raise TooLarge
            chunks.append(chunk)
            if tap and 200 <= status < 300:
                tap(chunk)
        return Response(status, headers, b"".join(chunks))


def _readable(headers: HeaderMap) -> dict[str, str]:
    found = {}
    for name in headers.keys():  # noqa: SIM118
        with suppress(ValueError):
            found[name] = ", ".join(headers.getall(name))
    return found


def _checked_method(method: str) -> str:
    if not _TOKEN.fullmatch(method):
        raise _refused(f"{method!r} is not an HTTP method")
    return method.upper()


def _checked_header(name: str, value: str) -> tuple[str, str]:
    if not _TOKEN.fullmatch(name):
        raise _refused("a header's name is empty, or holds a space, a colon or another character that HTTP forbids")
    if not _HEADER_VALUE.fullmatch(value):
        raise _refused(f"the value of the header `{name}` holds a line break or a character that is not ASCII")
    if name.lower() in _FRAMING:
        raise _refused(f"the header `{name}` follows from the body, and cannot be set")
    return name, value.strip()


def _proxy_variable(target: Address) -> str | None:
    """The one that applies. The transport reads `NO_PROXY` too, but misses a port, and `*` for an IP address."""
    names = [f"{target.scheme}_proxy", f"{target.scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY"]
    name = next((name for name in names if os.environ.get(name)), None)
    if name is None:
        return None
    from urllib import request

    if request.proxy_bypass_environment(target.netloc):  # type: ignore[attr-defined]
        return None
    if not _is_proxy(os.environ[name]):
        raise _refused(f"{name} must be the address of an HTTP or SOCKS proxy, such as `http://proxy.example:3128`")
    return name


def _is_proxy(text: str) -> bool:
    """The transport goes round one that it cannot use, and says nothing."""
    from urllib.parse import urlsplit

    try:
        parts = urlsplit(text if "://" in text else f"http://{text}")
        is_whole = bool(parts.hostname) and parts.port != 0 and not any(map(str.isspace, text))
    except ValueError:
        return False
    return is_whole and parts.scheme in ("http", "https", "socks4", "socks4a", "socks5", "socks5h")


def _refused(message: str) -> NoResponse:
    return NoResponse(message, sent=False, lasting=True)


def _causes(error: BaseException) -> list[str]:
    """The transport's account, from the outermost cause in, without the line that quotes the whole URL."""
    if not isinstance(error, DetailedPyreqwestError):
        return [str(error)]
    causes = [cause["message"] for cause in error.details["causes"] or []]
    return [error.message, *[cause for cause in causes if " for url (" not in cause]]


def _explained(error: Exception, place: str, timeout_ms: int) -> NoResponse:
    causes = _causes(error)
    cause = re.sub(r" \(os error \d+\)", "", causes[-1])
    if isinstance(error, ValueError):  # the transport would not build the request
        return _refused(f"cannot send a request to {place}: {cause}")
    if "client error (Connect)" in causes:
        return NoResponse(f"cannot connect to {place}: {cause}", sent=False, lasting="certificate" in cause)
    if isinstance(error, TimeoutError):
        return NoResponse(f"timed out after {timeout_ms} ms, with no whole response from {place}", sent=True)
    return NoResponse(f"no whole response came from {place}: {cause}", sent=True)


@atexit.register
def _let_the_transport_leave_python() -> None:
    """Its thread is one that `threading` does not know. Sleeping hands it the interpreter's lock."""
    deadline = time.monotonic() + _EXIT_SECONDS
    while sys._current_frames().keys() - {thread.ident for thread in threading.enumerate()}:
        if time.monotonic() > deadline:
            return
        time.sleep(0.0002)


def _socket_allowance() -> int:
    if sys.platform == "win32":
        return _MOST_SOCKETS
    import resource

    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _MOST_SOCKETS if files < 0 else max(_KEPT_ORIGINS, min(_MOST_SOCKETS, (files - _SPARE_FILES) // 2))
