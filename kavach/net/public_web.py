"""The web tool's address guard: an httpx transport that can reach only public addresses.

The name is resolved once, every address that it has is checked, and the request is sent to one of those very
addresses, so a name that changes its answer gains nothing. It uses no proxy, since a proxy would resolve the name
again where we cannot see.
"""

import asyncio
import os
import socket
import ssl
import zlib
from contextlib import suppress
from functools import cached_property
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from kavach.interp.tasks.threads import in_daemon_thread
from kavach.net.http import NoResponse, TooLarge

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


class NotPublic(Exception):
    """A host that the guard refuses."""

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


class PublicOnly(httpx.AsyncBaseTransport):
    """The guard, as a transport for `Client`. It reaches the outside only through `resolve` and `connect`."""

    async def resolve(self, host: str) -> list[str]:
        try:
            found = await in_daemon_thread(lambda: socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM))
        except (OSError, UnicodeError):
            return []
        return [str(each[4][0]) for each in found]

    async def connect(self, request: httpx.Request) -> httpx.Response:
        """Sends a request whose host is an IP address. Its connection is its own, as names may share an address."""
        limit, body = request.extensions["limit"], bytearray()
        async with httpx.AsyncHTTPTransport(verify=request.url.scheme == "https" and self._tls) as transport:
            response = await transport.handle_async_request(request)
            if response.is_success:  # no other body is read by anyone
                async for chunk in response.aiter_raw():
                    body += chunk
                    if len(body) > limit:
                        raise TooLarge
        fields = {name.decode().lower(): value.decode(errors="replace") for name, value in response.headers.raw}
        stream = httpx.ByteStream(_unpacked(bytes(body), fields.get("content-encoding", ""), limit))
        return httpx.Response(response.status_code, headers=httpx.Headers(fields, "utf-8"), stream=stream)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        host, seconds = request.url.host, request.extensions["timeout_ms"] / 1000
        try:
            async with asyncio.timeout(seconds):
                *others, last = await self._public_addresses(request.url.raw_host.decode())
                for address in others:
                    with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                        return await self.connect(_pinned(request, address, _CONNECT_SECONDS))
                return await self.connect(_pinned(request, last, None))
        except TimeoutError:
            raise NoResponse(f"no whole response came from {host} in {seconds:g} seconds", sent=True) from None
        except httpx.ConnectError as error:
            raise NoResponse(f"cannot connect to {host}: {error}{_about_proxies()}", sent=False) from None
        except (httpx.TransportError, OSError, zlib.error) as error:
            cause = str(error) or "the connection broke"
            raise NoResponse(f"no whole response came from {host}: {cause}", sent=True) from None

    async def _public_addresses(self, host: str) -> list[Address]:
        if literal := literal_address(host):
            return [literal]
        addresses = [ip_address(text) for text in await self.resolve(host)]
        if not addresses:
            raise NoResponse(f"no address was found for {host}: check its spelling{_about_proxies()}", sent=False)
        if not all(is_public(address) for address in addresses):
            raise NotPublic(host)
        return addresses


def _pinned(request: httpx.Request, address: Address, connect_seconds: float | None) -> httpx.Request:
    """The request, bound for `address`. The `host` header and the certificate's check still have the name."""
    url = request.url.copy_with(host=str(address))
    extensions = request.extensions | {"sni_hostname": request.url.raw_host.decode()}
    extensions["timeout"] = {"connect": connect_seconds}
    return httpx.Request(request.method, url, headers=request.headers, stream=request.stream, extensions=extensions)


def _about_proxies() -> str:
    has_proxy = any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ)
    return " (a proxy is set, but pages are never fetched through one)" if has_proxy else ""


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
