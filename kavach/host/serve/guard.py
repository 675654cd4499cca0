"""What a request must get past before any route sees it.

A web page can make a browser send to a local port, or have its own name resolve to one. The first shows in `Origin`,
and the second in `Host`. Neither can sign, so a webhook needs no such check, and a proxy may call it by any name.
"""

import re
from collections.abc import Iterable
from ipaddress import ip_address

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kavach.host.serve.problems import Problem

MOST_BODY_BYTES = 10_000_000
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::[0-9]{1,5})?")


class Guard:
    """`hosts` are the names that the server goes by, beside `localhost` and the address that a request came to.

    `hooks_port` is one on which nothing is served but webhooks and the health check.
    """

    def __init__(
        self,
        app: ASGIApp,
        hosts: Iterable[str] = (),
        most_bytes: int = MOST_BODY_BYTES,
        has_hooks: bool = False,
        hooks_port: int | None = None,
    ) -> None:
        self._app = app
        self._has_hooks, self._hooks_port = has_hooks, hooks_port
        self._hosts = {"localhost", "127.0.0.1", "::1", *[host.lower() for host in hosts]}
        self._most_bytes = most_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            self._check(scope)
        except Problem as problem:
            return await problem.response()(scope, receive, send)
        size = 0

        async def counted() -> Message:
            """A body that comes in chunks does not say how long it is."""
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            if size > self._most_bytes:
                raise self._too_large()
            return message

        async def unless_too_large(message: Message) -> None:
            if size <= self._most_bytes:
                await send(message)

        try:
            await self._app(scope, counted, unless_too_large)
        except Problem:
            if size <= self._most_bytes:
                raise
        if size > self._most_bytes:
            await self._too_large().response()(scope, receive, send)

    def _check(self, scope: Scope) -> None:
        headers, is_hook = dict(scope["headers"]), self._has_hooks and scope["path"].startswith("/hooks/")
        if self._hooks_port is not None and scope["server"][1] == self._hooks_port:
            if not is_hook and scope["path"] != "/healthz":
                raise Problem(404, "this port takes only webhooks")
        elif not is_hook:
            self._check_names(headers, scope)
        length = headers.get(b"content-length", b"0")
        if not length.isdigit() or len(length) > 18 or int(length) > self._most_bytes:
            raise self._too_large()

    def _check_names(self, headers: dict[bytes, bytes], scope: Scope) -> None:
        host = headers.get(b"host", b"").decode("latin-1").lower()
        match = _HOST.fullmatch(host)
        if not match or not self._is_ours(match[1] or match[2], scope):
            raise Problem(421, "this server does not go by the name in `Host`")
        origin = headers.get(b"origin")
        if origin is not None and origin.decode("latin-1").lower() not in (f"http://{host}", f"https://{host}"):
            how = "A proxy must pass on the browser's `Host` header, with its port"
            raise Problem(403, f"a page of another origin may not use this server. {how}")

    def _is_ours(self, name: str, scope: Scope) -> bool:
        if name in self._hosts:
            return True
        try:
            return ip_address(name) == ip_address((scope.get("server") or [""])[0])
        except ValueError:
            return False

    def _too_large(self) -> Problem:
        return Problem(413, f"the body is larger than {self._most_bytes:,} bytes")
