"""A run's open connections, which model requests use directly and `std.http` through httpx. pyreqwest keeps them.

One exchange is one request and its whole response. It never follows a redirect, is bounded in time however the bytes
arrive, and is bounded in size after decompression. pyreqwest reads the proxy variables, `SSL_CERT_FILE` and
`SSL_CERT_DIR`. No other module imports it, and six of its habits shape this one:

- It calls a connection that breaks after the request was written a connect error. Only its causes tell the two apart.
- A request that is cancelled before the response starts keeps its socket until the response or the time limit comes.
  So it is left to end by itself, and holds its place among the open sockets until then.
- It holds a body back until 64 KB have come. So a stream asks for no buffer.
- It bounds silence for a whole client, not for a request. So streams have a client for each limit.
- It raises on a response header that is not ASCII, so those are left out.
- Its thread wakes our loop by calling into Python. If the interpreter shuts down during that call, the process aborts.
"""

import asyncio
import atexit
import os
import re
import sys
import threading
import time
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache, partial
from typing import Any

from pyreqwest.client import Client, ClientBuilder
from pyreqwest.exceptions import DetailedPyreqwestError, PyreqwestError
from pyreqwest.http import HeaderMap, Url
from pyreqwest.request import StreamRequest
from pyreqwest.response import Response as OpenResponse

from kavach.environment import cached_by_environment
from kavach.net.http import USER_AGENT, NoResponse, Response, TooLarge, address, parse_url, refused

_CONNECT_SECONDS = 20
_EXIT_SECONDS = 1
_LONGEST_MS = 365 * 24 * 3600 * 1000
_LONGEST_STREAM_MS = 3600 * 1000
_MOST_CLIENTS = 8
_MOST_SOCKETS = 1024
_SPARE_FILES = 48
_KEPT_ORIGINS = 4
_PROXY_VARIABLES = {
    "http": ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"),
    "https": ("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"),
}

Tap = Callable[[bytes], None]
"""Is given each piece of a 2xx response's body as it arrives."""


class Connections:
    """The connections of one run. They stay under the limit on open files: half of it busy, and half kept idle."""

    def __init__(self) -> None:
        self.most_sockets = _socket_allowance()
        self._sockets = asyncio.Semaphore(self.most_sockets)
        self._client = lru_cache(_MOST_CLIENTS)(partial(_new_client, self.most_sockets // _KEPT_ORIGINS))
        self._kept: set[str] = set()
        self._given_up: set[asyncio.Task[None]] = set()

    async def exchange(
        self,
        method: str,
        url: str,
        headers: list[tuple[str, str]],
        body: bytes,
        *,
        timeout_ms: int,
        limit: int,
        tap: Tap | None = None,
        certificates: bytes = b"",
    ) -> Response:
        """`headers` have passed `checked_headers`. The time limit starts once a socket is free.

        With a `tap` it bounds each silence, and the whole may take an hour. `certificates` are more to trust, as PEM.
        """
        target = address(url)
        place = target.origin
        if len(self._kept) < _KEPT_ORIGINS:
            self._kept.add(place)
        fields = headers if place in self._kept else [*headers, ("connection", "close")]
        proxy = _proxy_variable(target.scheme, target.netloc)
        whole_ms = max(timeout_ms, _LONGEST_STREAM_MS) if tap else timeout_ms
        client = self._client(target.scheme, proxy is not None, timeout_ms if tap else None, certificates)

        await self._sockets.acquire()
        deadline, holds_socket = time.monotonic() + whole_ms / 1000, True
        try:
            builder = client.request(method, target.url).headers(fields).body_bytes(body).timeout(_duration(whole_ms))
            request = (builder.streamed_read_buffer_limit(0) if tap else builder).build_streamed()
            opening = request.__aenter__()
            try:
                response = await _spared(opening)
            except asyncio.CancelledError:
                holds_socket = False
                self._given_up.add(task := asyncio.create_task(self._see_out(request, opening)))
                task.add_done_callback(self._given_up.discard)
                raise
            try:
                return await _read(response, method, limit, tap)
            finally:
                await request.__aexit__(None, None, None)
        except PyreqwestError as error:
            place = f"{place} (with {proxy} set)" if proxy else place
            if whole_ms > timeout_ms and time.monotonic() >= deadline:
                raise NoResponse(f"the stream from {place} did not end in an hour", sent=True, lasting=True) from None
            raise _explained(error, place, f"{timeout_ms} ms{' of silence' if tap else ''}") from None
        finally:
            if holds_socket:
                self._sockets.release()

    async def _see_out(self, request: StreamRequest, opening: Awaitable[OpenResponse]) -> None:
        """Holds the place of a request that was given up, until its response starts or it fails."""
        try:
            with suppress(PyreqwestError):
                await opening
                await request.__aexit__(None, None, None)
        finally:
            self._sockets.release()


@types.coroutine
def _spared(opening: Coroutine[Any, None, OpenResponse]) -> Generator[Any, None, OpenResponse]:
    """Awaits a coroutine of pyreqwest's, but keeps a cancellation from it, so that another task can await the rest.

    `asyncio.shield` would do that with a task for every request, and three more turns of the loop.
    """
    try:
        while True:
            yield opening.send(None)
    except StopIteration as end:
        response: OpenResponse = end.value
        return response


async def _read(response: OpenResponse, method: str, limit: int, tap: Tap | None) -> Response:
    status, headers = response.status, _readable(response.headers)
    has_body = method != "HEAD" and status != 304
    if has_body and (length := headers.get("content-length", "")).isdecimal() and int(length) > limit:
        raise TooLarge
    reader = response.body_reader
    chunks, size = [], 0
    while (piece := await reader.read_chunk()) is not None:  # pyreqwest has decompressed it
        chunk = bytes(piece)
        size += len(chunk)
        if size > limit:
            raise TooLarge
        chunks.append(chunk)
        if tap and 200 <= status < 300:
            tap(chunk)
    return Response(status, headers, b"".join(chunks))


def _new_client(most_idle: int, scheme: str, has_proxy: bool, silence_ms: int | None, certificates: bytes) -> Client:
    builder = (
        ClientBuilder()
        .follow_redirects(False)
        .user_agent(USER_AGENT)
        .connect_timeout(timedelta(seconds=_CONNECT_SECONDS))
        .pool_max_idle_per_host(most_idle)
    )
    builder = builder if has_proxy else builder.no_proxy()
    builder = builder if silence_ms is None else builder.read_timeout(_duration(silence_ms))
    if scheme == "http" and not has_proxy:
        # This client can never meet a certificate, so it need not load the system's, which may be missing.
        builder = builder.danger_accept_invalid_certs(True)
    try:
        return (builder.add_root_certificate_pem(certificates) if certificates else builder).build()
    except (PyreqwestError, ValueError) as error:
        where = "the CA bundle" if certificates else "SSL_CERT_FILE and SSL_CERT_DIR"
        raise refused(f"cannot set up HTTPS; look at {where}: {_causes(error)[-1]}") from None


@lru_cache(maxsize=64)
def _duration(ms: int) -> timedelta:
    return timedelta(milliseconds=min(ms, _LONGEST_MS))


def request_url(url: str) -> str:
    """An address of `std.http` as pyreqwest reads it from httpx. It alone resolves `%2e%2e`, `\\` and `0x7f.1`."""
    try:
        return str(Url.parse(address(str(parse_url(url))).url))
    except ValueError as error:
        raise refused(f"the address is not a valid URL: {error}") from None


def _readable(headers: HeaderMap) -> dict[str, str]:
    found = {}
    for name in headers.keys():  # noqa: SIM118
        try:
            found[name] = ", ".join(headers.getall(name))
        except ValueError:
            continue
    return found


@cached_by_environment
def _proxy_variable(scheme: str, netloc: str) -> str | None:
    """The one that applies. pyreqwest reads `NO_PROXY` too, but misses a port, and `*` for an IP address."""
    name = next(filter(os.environ.get, _PROXY_VARIABLES[scheme]), None)
    if name is None:
        return None
    from urllib import request

    if request.proxy_bypass_environment(netloc):  # type: ignore[attr-defined]
        return None
    if not _is_proxy(os.environ[name]):
        raise refused(f"{name} must be the address of an HTTP or SOCKS proxy, such as `http://proxy.example:3128`")
    return name


def _is_proxy(text: str) -> bool:
    """pyreqwest goes round one that it cannot use, and says nothing."""
    from urllib.parse import urlsplit

    try:
        parts = urlsplit(text if "://" in text else f"http://{text}")
        is_whole = bool(parts.hostname) and parts.port != 0 and not any(map(str.isspace, text))
    except ValueError:
        return False
    return is_whole and parts.scheme in ("http", "https", "socks4", "socks4a", "socks5", "socks5h")


def _causes(error: BaseException) -> list[str]:
    """pyreqwest's account, from the outermost cause in, without the line that quotes the whole URL."""
    if not isinstance(error, DetailedPyreqwestError):
        return [str(error)]
    causes = [cause["message"] for cause in error.details["causes"] or []]
    return [error.message, *[cause for cause in causes if " for url (" not in cause]]


def _explained(error: Exception, place: str, limit: str) -> NoResponse:
    causes = _causes(error)
    cause = re.sub(r" \(os error \d+\)", "", causes[-1])
    if isinstance(error, ValueError):  # pyreqwest would not build the request
        return refused(f"cannot send a request to {place}: {cause}")
    if "client error (Connect)" in causes:
        return NoResponse(f"cannot connect to {place}: {cause}", sent=False, lasting="certificate" in cause)
    if isinstance(error, TimeoutError):
        return NoResponse(f"timed out after {limit}, with no whole response from {place}", sent=True)
    return NoResponse(f"no whole response came from {place}: {cause}", sent=True)


@atexit.register
def _let_pyreqwest_leave_python() -> None:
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
