"""One GET that can reach only a public address.

The name is resolved once, every address that it has is checked, and the socket is opened to one of those very
addresses, so a name that changes its answer gains nothing. The HTTP client is given no other way to connect. It uses
no proxy either, since a proxy would resolve the name again where we cannot see.
"""

from __future__ import annotations

import asyncio
import os
import socket
import ssl
import threading
import zlib
from concurrent.futures import Future
from functools import cached_property
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING, Any

import httpcore

from kavach import __version__
from kavach.net.http import NoResponse, Response, TooLarge

if TYPE_CHECKING:
    import httpx

Address = IPv4Address | IPv6Address

_CONNECT_SECONDS = 5  # for an address that has another after it
_HOLDS_IPV4 = [ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96")]
_GLOBAL_IPV6 = ip_network("2000::/3")
# `is_global` is true of these in some or all versions of Python: multicast, protocol assignments, tunnels to any IPv4
# address, documentation, and the address at which Azure serves a machine's own settings.
_NOT_PUBLIC = [
    ip_network(text)
    for text in (
        "224.0.0.0/4",
        "192.0.0.0/24",
        "192.88.99.0/24",
        "2001::/23",
        "2002::/16",
        "3fff::/20",
        "168.63.129.16",
    )
]
_HEADERS = {
    "user-agent": f"kavach/{__version__}",
    "accept": "text/html, text/*;q=0.9, */*;q=0.5",
    "accept-encoding": "gzip",
}
_BROKEN = (httpcore.NetworkError, httpcore.ProtocolError, httpcore.TimeoutException, OSError, zlib.error)


class NotPublic(Exception):
    def __init__(self, host: str) -> None:
        super().__init__(f"{host} is not a public address, and only those are fetched")


def is_public(address: Address) -> bool:
    if any(address in network for network in _HOLDS_IPV4):
        address = IPv4Address(address.packed[-4:])
    if isinstance(address, IPv6Address) and (address.scope_id or address not in _GLOBAL_IPV6):
        return False
    return address.is_global and not any(address in network for network in _NOT_PUBLIC)


def literal_address(host: str) -> Address | None:
    """The address that `host` spells, as `0x7f.1` and `2130706433` also do; None for a name. Refuses a private one."""
    name = host.lower().removesuffix(".")
    if f".{name}".endswith(".localhost") or "%" in name:
        raise NotPublic(host)
    try:
        address = IPv6Address(name) if ":" in name else IPv4Address(socket.inet_aton(name))
    except (OSError, ValueError):
        return None
    if not is_public(address):
        raise NotPublic(host)
    return address


class Network:
    """All that `fetch` does to the outside. A run has one."""

    async def resolve(self, host: str) -> list[str]:
        """In a daemon thread: the loop's own would hold up the exit until the resolver gave up."""
        answer: Future[list[str]] = Future()
        answer.set_running_or_notify_cancel()

        def look_up() -> None:
            try:
                answer.set_result([str(found[4][0]) for found in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)])
            except (OSError, UnicodeError):
                answer.set_result([])

        threading.Thread(target=look_up, daemon=True).start()
        return await asyncio.wrap_future(answer)

    async def connect(self, address: str, port: int, seconds: float | None) -> httpcore.AsyncNetworkStream:
        return await httpcore.AnyIOBackend().connect_tcp(address, port, seconds)

    @cached_property
    def tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()


class _Pinned(httpcore.AsyncNetworkBackend):
    def __init__(self, network: Network, addresses: list[Address]) -> None:
        self._network = network
        self._addresses = addresses

    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.AsyncNetworkStream:
        for address in self._addresses[:-1]:
            try:
                return await self._network.connect(str(address), port, _CONNECT_SECONDS)
            except (httpcore.ConnectError, httpcore.ConnectTimeout):
                continue
        return await self._network.connect(str(self._addresses[-1]), port, None)


async def fetch(url: httpx.URL, network: Network, seconds: float, limit: int) -> Response:
    """`seconds` covers the whole exchange, and `limit` the body both as it is sent and unpacked."""
    try:
        async with asyncio.timeout(seconds):
            backend = _Pinned(network, await _public_addresses(url.raw_host.decode(), network))
            tls = network.tls if url.scheme == "https" else None
            async with httpcore.AsyncConnectionPool(ssl_context=tls, network_backend=backend) as pool:
                return await _exchange(pool, url, limit)
    except TimeoutError:
        raise NoResponse(f"no whole response came from {url.host} in {seconds:g} seconds", sent=True) from None
    except httpcore.ConnectError as error:
        raise NoResponse(f"cannot connect to {url.host}: {error}{_about_proxies()}", sent=False) from None
    except _BROKEN as error:
        cause = str(error) or "the connection broke"
        raise NoResponse(f"no whole response came from {url.host}: {cause}", sent=True) from None


async def _public_addresses(host: str, network: Network) -> list[Address]:
    if literal := literal_address(host):
        return [literal]
    addresses = [ip_address(text) for text in await network.resolve(host)]
    if not addresses:
        raise NoResponse(f"no address was found for {host}: check its spelling{_about_proxies()}", sent=False)
    if not all(is_public(address) for address in addresses):
        raise NotPublic(host)
    return addresses


def _about_proxies() -> str:
    has_proxy = any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ)
    return " (a proxy is set, but pages are never fetched through one)" if has_proxy else ""


async def _exchange(pool: httpcore.AsyncConnectionPool, url: httpx.URL, limit: int) -> Response:
    target = httpcore.URL(scheme=url.raw_scheme, host=url.raw_host, port=url.port, target=url.raw_path)
    async with pool.stream("GET", target, headers=[("host", url.netloc), *_HEADERS.items()]) as response:
        headers = {name.decode().lower(): value.decode(errors="replace") for name, value in response.headers}
        body = bytearray()
        if 200 <= response.status < 300:  # no other body is read by anyone
            async for chunk in response.aiter_stream():
                body += chunk
                if len(body) > limit:
                    raise TooLarge
    return Response(response.status, headers, _unpacked(bytes(body), headers.get("content-encoding", ""), limit))


def _unpacked(body: bytes, encoding: str, limit: int) -> bytes:
    if not body or encoding.lower() in ("", "identity"):
        return body
    if encoding.lower() not in ("gzip", "x-gzip"):
        raise zlib.error(f"it is packed as `{encoding}`, which was not asked for")
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 16)
    unpacked = unpacker.decompress(body, limit + 1)
    if len(unpacked) > limit:
        raise TooLarge
    if not unpacker.eof:
        raise zlib.error("its gzip data is cut off")
    return unpacked
