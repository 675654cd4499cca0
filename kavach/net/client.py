"""The httpx client, through which `std.http` and the web tool send.

Its transport gives the body whole and unpacked, within the request's extensions `timeout_ms` and `limit`, or raises
`NoResponse` or `TooLarge`. httpx's own reading would neither bound the whole wait nor stop a decompression bomb.
"""

from collections.abc import Mapping

import httpx

from kavach.interp.machine import current_machine
from kavach.net.connections import Connections
from kavach.net.http import USER_AGENT, Response, checked_headers, checked_method, origin, parse_url


class Client:
    """Sends HTTP requests through a transport: by default, over the run's open connections. It keeps no cookies."""

    def __init__(self, transport: httpx.AsyncBaseTransport | None = None) -> None:
        transport = _Discreet(transport or _Pooled(current_machine().local(Connections)))
        # Without `auth`, a password in the address would replace the caller's `authorization` header.
        self._httpx = httpx.AsyncClient(transport=transport, auth=httpx.Auth(), trust_env=False)

    async def send(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes, timeout_ms: int, limit: int
    ) -> Response:
        """One request, and its whole response of at most `limit` bytes."""
        target, method, bounds = parse_url(url), checked_method(method), {"timeout_ms": timeout_ms, "limit": limit}
        request = httpx.Request(method, target, headers=checked_headers(headers), content=body, extensions=bounds)
        request.headers.setdefault("user-agent", USER_AGENT)
        response = await self._httpx.send(request)
        return Response(response.status_code, dict(response.extensions["headers"].items()), response.content)


class _Discreet(httpx.AsyncBaseTransport):
    """Hides from httpx's client what it would misuse. It logs each address, which may hold a secret. Given the
    response's headers, it would keep cookies, unpack the body again, and raise on a `location` that it cannot read."""

    def __init__(self, transport: httpx.AsyncBaseTransport) -> None:
        self._transport = transport

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        only_origin = parse_url(origin(request.url))
        response = await self._transport.handle_async_request(request)
        response.extensions["headers"] = response.headers
        request.url, response.headers = only_origin, httpx.Headers()
        return response


class _Pooled(httpx.AsyncBaseTransport):
    """The run's connections as a transport. httpx's own pool slows down badly with hundreds of requests at once."""

    def __init__(self, connections: Connections) -> None:
        self._connections = connections

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        implied = ("host", request.url.netloc.decode())  # which HTTP/2 states in another way
        headers = [header for header in request.headers.multi_items() if header != implied]
        timeout_ms, limit = request.extensions["timeout_ms"], request.extensions["limit"]
        status, received, body = await self._connections.exchange(
            request.method, str(request.url), headers, request.content, timeout_ms=timeout_ms, limit=limit
        )
        return httpx.Response(status, headers=received, stream=httpx.ByteStream(body))
