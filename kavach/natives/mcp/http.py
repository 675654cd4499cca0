"""Connects to an MCP server over HTTP, by either of the SDK's two transports, with a bearer token or OAuth."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from mcp.client.oauth import BearerAuth, BrowserAuth, FileOAuthStore, RegisteredClient, ServerSettings
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from kavach.interp.console import Console
from kavach.interp.machine import current_machine
from kavach.natives.mcp import tokens
from kavach.natives.mcp.server import MOST_MESSAGE_BYTES, Fault, OAuth, Server


@asynccontextmanager
async def streamable(server: Server, refused: Callable[[httpx2.Response], None]) -> AsyncIterator[Any]:
    """`refused` hears of each error status, which the SDK does not pass on."""
    async with (
        _client(server, refused) as client,
        streamable_http_client(
            server.target, http_client=client, max_sse_event_size=MOST_MESSAGE_BYTES, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


@asynccontextmanager
async def sse(
    server: Server, refused: Callable[[httpx2.Response], None], ended: Callable[[str], None]
) -> AsyncIterator[Any]:
    """The session lasts as long as one stream of events, so `ended` is told when that stops."""
    client = _client(server, refused)

    def factory(headers: object = None, timeout: object = None, auth: object = None) -> httpx2.AsyncClient:
        return client

    async with sse_client(server.target, httpx_client_factory=factory, max_sse_event_size=MOST_MESSAGE_BYTES) as pair:
        deliver, incoming = anyio.create_memory_object_stream[Any]()

        async def pass_on() -> None:
            with deliver, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in pair[0]:
                    await deliver.send(message)
                ended("the connection was lost")

        passing = asyncio.create_task(pass_on())
        try:
            yield incoming, pair[1]
        finally:
            passing.cancel()


def _client(server: Server, refused: Callable[[httpx2.Response], None]) -> httpx2.AsyncClient:
    try:
        url = httpx2.URL(server.target)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise Fault("Unavailable", "its address must be a URL that begins with https:// or http://")

    async def watch(response: httpx2.Response) -> None:
        if response.is_error and b'"jsonrpc"' in await response.request.aread():  # OAuth's requests come here too
            refused(response)

    timeout = httpx2.Timeout(server.seconds, read=None, pool=None)  # a stream may be quiet; requests have their limit
    return httpx2.AsyncClient(auth=_auth(server), timeout=timeout, event_hooks={"response": [watch]})


def _auth(server: Server) -> httpx2.Auth | None:
    if server.token is None and server.oauth is None:
        return None
    if server.token is not None and server.oauth is not None:
        raise Fault("Unavailable", "give it a `token` or `oauth`, not both")
    if not server.is_local and not server.target.lower().startswith("https:"):
        raise Fault("Unavailable", "a token is sent only over https://, or to this machine")
    console = current_machine().console
    return sign_in_with(server, server.oauth, console) if server.oauth else BearerAuth(server.token or "")


def sign_in_with(server: Server, oauth: OAuth, console: Console) -> BrowserAuth:
    if why := tokens.prepare(folder := tokens.token_folder()):
        raise Fault("Unavailable", why)

    async def show(url: str) -> None:
        """A browser that we started would be a child with our whole environment."""
        console.write_error(f"To sign in to `{server.name}`, open {url}\n")

    settings = ServerSettings(scopes=oauth.scopes)
    if given := oauth.client:
        client = RegisteredClient(issuer=given.issuer, client_id=given.id, client_secret=given.password)
        settings = ServerSettings(
            scopes=oauth.scopes, client=client, redirect_uri=given.redirect_uri, allow_fixed_redirect_uri=True
        )
    store = FileOAuthStore(folder, encryption_key=None)
    return BrowserAuth("Kavach", store=store, server_settings={server.target: settings}, open_url=show)
