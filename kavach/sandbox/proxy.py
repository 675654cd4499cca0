"""The way out for a command that may reach only some hosts: an HTTP proxy, on a thread of Kavach.

The sandbox has a network of its own, with nothing but a loopback. Its first process makes listeners there and hands
them out, so the proxy accepts inside and connects outside. Names are looked up here, and only once they are admitted.
"""

import asyncio
import re
import socket
import threading
from base64 import b64encode
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from kavach.sandbox.policy import Admits

_MOST_CONNECTIONS = 128  # further ones wait
_CHUNK_BYTES = 1 << 16
_CONNECT_SECONDS = 30
_REQUEST = re.compile(rb"([A-Z]+) ([!-~]+) (HTTP/1\.[01])")
_TARGET = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?", re.ASCII)
_URL = re.compile(r"(?i:http)://([^/?#]*)(.*)")
_HEADER = re.compile(rb"([\w!#$%&'*+.^`|~-]+):[^\r\n\0]*")
_REPLACED = (b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization")


class _Refusal(Exception):
    def __init__(self, status: str, reason: str) -> None:
        body = f"{reason}\n".encode()
        head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\nConnection: close"
        self.response = head.encode() + b"\r\n\r\n" + body


_MALFORMED = "400 Bad Request", "the sandbox's proxy takes CONNECT, and requests for an http:// address"


class Proxy:
    """Each of the `listeners` stands for a port of this machine's loopback. That for port 0 speaks HTTP."""

    def __init__(self, admits: Admits, listeners: Mapping[socket.socket, int]) -> None:
        self._admits = admits
        self._loop = asyncio.new_event_loop()
        self._room = asyncio.Semaphore(_MOST_CONNECTIONS)
        self._tasks = {self._loop.create_task(self._accept(*each)) for each in listeners.items()}
        self._thread = threading.Thread(target=self._run, name="kavach-proxy", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def _run(self) -> None:
        self._loop.run_forever()
        for task in self._tasks:
            task.cancel()
        self._loop.run_until_complete(asyncio.gather(*self._tasks, return_exceptions=True))
        self._loop.close()

    async def _accept(self, listener: socket.socket, port: int) -> None:
        listener.setblocking(False)
        while True:
            try:
                client, _ = await self._loop.sock_accept(listener)
            except OSError:  # out of descriptors, for now
                await asyncio.sleep(0.1)
                continue
            with ExitStack() as unserved:
                unserved.enter_context(client)
                await self._room.acquire()
                task = self._loop.create_task(self._serve(client, listener.getsockname()[0], port))
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
                unserved.pop_all()

    async def _serve(self, client: socket.socket, address: str, port: int) -> None:
        with client, ExitStack() as sockets, suppress(OSError, ValueError):
            sockets.callback(self._room.release)
            try:
                if port:
                    host = address if self._admits(address, port) else "localhost"
                    server = await self._connect(host, port, sockets)
                else:
                    server = await self._open(client, sockets)
            except _Refusal as refusal:
                if not port:
                    await self._loop.sock_sendall(client, refusal.response)
                    client.shutdown(socket.SHUT_WR)
                    while await self._loop.sock_recv(client, _CHUNK_BYTES):  # unread bytes would reset the connection
                        pass
                return
            await asyncio.gather(self._pass_on(client, server), self._pass_on(server, client))

    async def _open(self, client: socket.socket, sockets: ExitStack) -> socket.socket:
        """Reads one request, and gives the connection that carries all the rest."""
        (first, *headers), rest = await self._head(client)
        if not (request := _REQUEST.fullmatch(first)):
            raise _Refusal(*_MALFORMED)
        method, target, version = map(bytes.decode, request.groups())
        is_tunnel, url = method == "CONNECT", _URL.fullmatch(target)
        authority = target if is_tunnel else url[1] if url else ""
        if not (parts := _TARGET.fullmatch(authority)):
            raise _Refusal(*_MALFORMED)
        host, port = parts[1] or parts[2], int(parts[3] or (443 if is_tunnel else 80))
        if port > 65535 or not self._admits(host, port):
            raise _Refusal("403 Forbidden by the sandbox", f"the sandbox does not let this command reach {authority}")
        if url and not is_tunnel:
            lines = [f"{method} /{url[2].removeprefix('/')} {version}".encode(), f"Host: {authority}".encode()]
            rest = b"\r\n".join([*lines, *_passed_on(headers), b"Connection: close", b"", rest])
        server = await self._reach("https" if is_tunnel else "http", host, port, sockets)
        if is_tunnel:
            await self._loop.sock_sendall(client, b"HTTP/1.1 200 Connection established\r\n\r\n")
        await self._loop.sock_sendall(server, rest)
        return server

    async def _reach(self, scheme: str, host: str, port: int, sockets: ExitStack) -> socket.socket:
        """Kavach's own proxy, if it has one, is asked only for a tunnel. Given requests, it would take any host."""
        proxies = getproxies_environment()
        address = proxies.get(scheme) or proxies.get("all")
        if not address or proxy_bypass_environment(f"{host}:{port}", proxies):
            return await self._connect(host, port, sockets)
        outer = urlsplit(address if "://" in address else f"http://{address}")
        if outer.scheme != "http":
            raise _Refusal("502 Bad Gateway", "the sandbox can pass requests on only to an http:// proxy")
        server = await self._connect(outer.hostname or "", outer.port or 80, sockets)
        target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        request = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n"
        if outer.username:
            user = unquote(f"{outer.username}:{outer.password or ''}")
            request += f"Proxy-Authorization: Basic {b64encode(user.encode()).decode()}\r\n"
        await self._loop.sock_sendall(server, f"{request}\r\n".encode())
        (status, *_), _ = await self._head(server)
        if status.split()[1:2] != [b"200"]:
            raise _Refusal("502 Bad Gateway", f"this machine's proxy refused a tunnel to {target}")
        return server

    async def _head(self, client: socket.socket) -> tuple[list[bytes], bytes]:
        data = b""
        while b"\r\n\r\n" not in data:
            if len(data) > _CHUNK_BYTES or not (chunk := await self._loop.sock_recv(client, _CHUNK_BYTES)):
                raise _Refusal(*_MALFORMED)
            data += chunk
        head, _, rest = data.partition(b"\r\n\r\n")
        return head.split(b"\r\n"), rest

    async def _connect(self, host: str, port: int, sockets: ExitStack) -> socket.socket:
        with suppress(OSError, UnicodeError):
            for family, kind, _, _, address in await self._loop.getaddrinfo(host, port, type=socket.SOCK_STREAM):
                with suppress(OSError):
                    server = sockets.enter_context(socket.socket(family, kind))
                    server.setblocking(False)
                    async with asyncio.timeout(_CONNECT_SECONDS):
                        await self._loop.sock_connect(server, address)
                    return server
        raise _Refusal("502 Bad Gateway", f"{host}:{port} cannot be reached")

    async def _pass_on(self, source: socket.socket, sink: socket.socket) -> None:
        try:
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while chunk := await self._loop.sock_recv(source, _CHUNK_BYTES):
                await self._loop.sock_sendall(sink, chunk)
            sink.shutdown(socket.SHUT_WR)
        except OSError:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)


def _passed_on(headers: list[bytes]) -> list[bytes]:
    matches = [_HEADER.fullmatch(header) for header in headers]
    if not all(matches):
        raise _Refusal(*_MALFORMED)
    return [match[0] for match in matches if match and match[1].lower() not in _REPLACED]
