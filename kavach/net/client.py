"""The httpx client, through which `std.http` and the web tool send.

Its transport gives the body whole and unpacked, within the request's extensions `timeout_ms` and `limit`, or raises
`NoResponse` or `TooLarge`. httpx's own reading would neither bound the whole wait nor stop a decompression bomb.
"""

from collections.abc import Mapping
from time import monotonic

import httpx

from kavach.interp.machine import current_machine
from kavach.net.connections import Connections
from kavach.net.http import REDIRECTS, USER_AGENT, NoResponse, Response, checked_headers, checked_method, parse_url

_MOST_REDIRECTS = 10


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

    async def follow(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes, timeout_ms: int, limit: int
    ) -> Response:
        """As `send`, with redirects. Neither the headers nor the body go to another origin, and HTTPS is never left."""
        deadline = monotonic() + timeout_ms / 1000
        response, here = await self.send(method, url, headers, body, timeout_ms, limit), parse_url(url)
        redirects = 0
        while (there := _redirect_target(here, response)) and (here.scheme, there.scheme) != ("https", "http"):
            if (redirects := redirects + 1) > _MOST_REDIRECTS:
                raise NoResponse(f"more than {_MOST_REDIRECTS} redirects, the last from {_origin(here)}", sent=True)
            if (response.status == 303 and method != "HEAD") or (response.status in (301, 302) and method == "POST"):
                method, body = "GET", b""
            if _origin(there) != _origin(here):
                if body or method not in ("GET", "HEAD"):
                    break
                headers = {}
            here, left_ms = there, max(1, round((deadline - monotonic()) * 1000))
            try:
                response = await self.send(method, str(here), headers, body, left_ms, limit)
            except NoResponse as error:
                raise NoResponse(f"after a redirect, {error}", sent=True) from None
        return response


class _Discreet(httpx.AsyncBaseTransport):
    """Hides from httpx's client what it would misuse. It logs each address, which may hold a secret. Given the
    response's headers, it would keep cookies, unpack the body again, and raise on a `location` that it cannot read."""

    def __init__(self, transport: httpx.AsyncBaseTransport) -> None:
        self._transport = transport

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        origin = parse_url(_origin(request.url))
        response = await self._transport.handle_async_request(request)
        response.extensions["headers"] = response.headers
        request.url, response.headers = origin, httpx.Headers()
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


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def _redirect_target(url: httpx.URL, response: Response) -> httpx.URL | None:
    """Where the response redirects to, if that is an address that can be fetched."""
    try:
        return parse_url(str(url.join(response.headers["location"]))) if response.status in REDIRECTS else None
    except (KeyError, ValueError, httpx.InvalidURL, NoResponse):
        return None
