"""A run's sessions with MCP servers.

The SDK's client must be entered and left in one asyncio task, so each session has a task that holds it open. Requests
run in their callers' tasks, and cancelling one leaves the session to the others. A session that is over takes no new
request, and is closed when its last one ends.

A request is sent a second time only when the server has said that it does not know the session or accept the token, and
so ran nothing.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from subprocess import Popen
from typing import Any, TypeVar

import httpx2
import mcp_types as types
from mcp import Client
from mcp.client.oauth import OAuthError, PreRegistrationRequiredError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError
from pydantic import ValidationError

from kavach import __version__
from kavach.agents.masking import Masks
from kavach.agents.wording import clipped, one_line
from kavach.interp.machine import current_machine
from kavach.interp.tasks import tasks
from kavach.natives.children import why_killed
from kavach.natives.mcp import http, results, stdio
from kavach.natives.mcp.listing import Listing
from kavach.natives.mcp.server import Fault, Server

T = TypeVar("T")
_Send = Callable[[Client, Listing], Awaitable[T]]

_SIGN_IN_SECONDS = 300  # what the SDK gives a person
_CLOSING_SECONDS = 3
_SHOWN_NAME_CHARS = 100
# The SDK gives these codes to a reply that it cannot use, too, so they do not prove that the server turned a call down.
_UNCLEAR_CODES = (types.PARSE_ERROR, types.INVALID_REQUEST, types.INTERNAL_ERROR, types.CONNECTION_CLOSED)
_STAND_INS = ("Server returned an error response", "Not Found", "Session terminated")  # the SDK's, for an error status


class _Session:
    def __init__(self, server: Server, listing: Listing) -> None:
        self.server = server
        self.listing = listing
        self.client: Client | None = None  # once it has opened
        self.over: str | None = None  # why it takes no more requests
        self._status: int | None = None  # of the last message that was refused while it opened
        self._child: Popen[bytes] | None = None
        self._requests = 0
        self._settled = asyncio.Event()
        self._closing = asyncio.Event()
        self.holder = asyncio.create_task(self._hold())

    async def request(self, send: _Send[T], delivery: http.Delivery) -> T:
        self._requests += 1
        before = http.delivery.set(delivery)
        try:
            await self._settled.wait()
            if self.client and self._child and why_killed(self._child):
                raise stdio.Outdated
            if self.client is None or self.over:
                raise Fault("Unavailable", self.over or "its session has ended")
            with stdio.undoing(self._child):
                return await send(self.client, self.listing)
        finally:
            http.delivery.reset(before)
            self._requests -= 1
            if self.over and not self._requests:
                self._closing.set()

    def end(self, why: str) -> None:
        self.over = self.over or why
        if not self._requests:
            self._closing.set()

    def close(self) -> None:
        self._closing.set()
        if not self._settled.is_set():
            self.holder.cancel()

    def explain(self, error: BaseException, status: int | None = None) -> str:
        """`status` is the one that refused the request. An HTTP error's words may quote a secret, and are not used."""
        match error := _cause(error):
            case Fault():
                return error.message
            case MCPError() if status:
                is_servers = type(error) is MCPError and error.message not in _STAND_INS
                return self._refusal(status) + f" ({error.message})" * is_servers
            case TimeoutError() | RequestTimeoutError() | httpx2.TimeoutException():
                return f"no answer came within {self.server.seconds:g} seconds"
            case PreRegistrationRequiredError():
                return f"register a client with {error.issuer}, and give it as `OAuth(client: OAuthClient(…))`"
            case OAuthError(error_code="invalid_client" | "unauthorized_client" as code):
                return f"signing in failed: the issuer refused the client ({code}). Check its `id` and `password`"
            case OAuthError(error_code="invalid_scope" | "insufficient_scope" as code):
                return f"signing in failed: the client lacks a scope or may not have one ({code}). Check its `scopes`"
            case OAuthError():
                return f"signing in failed: {error}"
            case http.MessageTooLarge():
                return str(error)
            case httpx2.ConnectError():
                return f"no connection could be made: {error}"
            case httpx2.HTTPStatusError():
                return self._refusal(error.response.status_code)
            case ConnectionClosedError() | httpx2.RequestError():
                return self.over or "the connection was lost"
            case MCPError():
                return self._refusal(self._status) if self._status and not self.client else error.message
            case ValidationError():
                return "its answer does not follow the protocol"
        return str(error) or type(error).__name__

    def _refusal(self, status: int) -> str:
        if status in (401, 403):
            return f"it answered with status {status}: give it a `token`, `oauth` or `headers` that it accepts"
        other = "sse" if self.server.transport == "http" else "http"
        advice = (
            f": check the address, or try `McpServer.{other}`" if status in (400, 404, 405) and not self.client else ""
        )
        return f"it answered with status {status}{advice}"

    def _refused(self, response: httpx2.Response) -> None:
        self._status = status = response.status_code
        has_session = "mcp-session-id" in response.request.headers
        is_signing_in = status == 401 and (self.server.token or self.server.oauth)
        if self.server.transport == "sse" and self.client and not is_signing_in:
            self.end(f"its session ended when it answered a message with status {status}")
            self._closing.set()  # the SDK sends nothing more, and would leave its requests waiting
        elif self.client and has_session and status in (400, 404):  # some servers say 400 of a session that they forgot
            self.end("its session has expired")

    def _started(self, child: Popen[bytes]) -> None:
        self._child = child

    def _transport(self) -> AbstractAsyncContextManager[Any]:
        if self.server.transport == "stdio":
            return stdio.stdio(self.server, self._started, self.end)
        if self.server.transport == "sse":
            return http.sse(self.server, self._refused, self.end)
        return http.streamable(self.server, self._refused)

    async def _hold(self) -> None:
        server = self.server
        client = Client(
            self._transport(),
            read_timeout_seconds=server.seconds,
            client_info=types.Implementation(name="kavach", version=__version__),
            mode="legacy" if server.transport == "sse" else "auto",
            validate_tool_results=False,  # it would send a list request that no gate has seen
            cache=None,
            middleware=[self.listing.repair_page, results.wrap_result],
        )
        try:
            async with asyncio.timeout(server.seconds + _SIGN_IN_SECONDS * server.needs_person) as limit, client:
                limit.reschedule(None)
                self.client = client
                self._settled.set()
                await self._closing.wait()
                limit.reschedule(asyncio.get_running_loop().time() + _CLOSING_SECONDS)
        except Exception as error:
            self.over = self.explain(error)
        finally:
            self.end("its session has ended")
            self._settled.set()


class Sessions:
    """A run's open MCP sessions, one for each server."""

    def __init__(self) -> None:
        self._current: dict[Server, _Session] = {}
        self._open: set[_Session] = set()
        self._warned: set[str] = set()

    async def list_tools(self, server: Server) -> list[types.Tool]:
        return await self._request(server, lambda client, listing: listing.all_pages(client), is_call=False)

    async def call_tool(self, server: Server, tool: str, arguments: dict[str, Any]) -> object:
        return await self._request(server, lambda client, _: results.call(client, tool, arguments), is_call=True)

    def close(self) -> None:
        tasks.wait_for(self._close())

    async def _close(self) -> None:
        for session in self._open:
            session.close()
        await asyncio.gather(*[session.holder for session in self._open], return_exceptions=True)

    async def _request(self, server: Server, send: _Send[T], is_call: bool) -> T:
        session, delivery = self._session(server, is_call), http.Delivery()
        try:
            try:
                return await session.request(send, delivery)
            except SessionNotFoundError:
                session = self._session(server, is_call)
                return await session.request(send, delivery)
            except stdio.Outdated as outdated:
                session.end(outdated.message)
                if self._current.get(server) is session:
                    del self._current[server]
                if is_call:  # which may count on what the server held
                    raise
                session = self._session(server, is_call)
                return await session.request(send, delivery)
        except Fault:
            raise
        except Exception as error:
            cause, why = _cause(error), session.explain(error, delivery.error_status)
            unsent = OAuthError | SessionNotFoundError | httpx2.ConnectError | httpx2.ConnectTimeout
            # The SDK reconnects to a stream that broke off, so there a failure to connect comes after the sending.
            was_sent = not isinstance(cause, unsent) or (cause is not error and not _never_sent(error))
            if not is_call or not was_sent:
                raise Fault("Unavailable", why) from None
            is_answer = type(cause) is MCPError and cause.code not in _UNCLEAR_CODES
            is_settled = delivery.was_turned_down if delivery.error_status else is_answer
            raise Fault("Failed" if is_settled else "Unknown", why) from None

    def _session(self, server: Server, is_call: bool) -> _Session:
        """A call does not start a dead program again, as it may count on what that one held. A list does."""
        session = self._current.get(server)
        if session and (not session.over or (is_call and server.transport == "stdio" and session.client)):
            return session
        new = self._current[server] = _Session(server, Listing(partial(self._warn, server)))
        self._open.add(new)
        new.holder.add_done_callback(lambda _: self._open.discard(new))
        return new

    def _warn(self, server: Server, tool: str | None, fate: str) -> None:
        """Once in a run, since a handler lists the tools anew for each event."""
        machine = current_machine()
        which = (
            "a tool" if tool is None else f"the tool `{clipped(machine.local(Masks).hide(tool), _SHOWN_NAME_CHARS)}`"
        )
        if (line := one_line(f"warning: {which} of the MCP server `{server.name}` {fate}")) not in self._warned:
            self._warned.add(line)
            machine.console.write_error(f"{line}\n")


def _cause(error: BaseException) -> BaseException:
    """What went wrong, out of the SDK's wrappings."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error.__cause__ if isinstance(error, MCPError) and error.__cause__ else error


def _never_sent(error: BaseException) -> bool:
    return isinstance(error, MCPError) and error.message.startswith("HTTP request failed")
