"""Handlers as MCP tools. A result is sent as text, in which a `Decimal` keeps its digits."""

import asyncio
import json
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import anyio
import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from mcp.shared.message import SessionMessage
from starlette.types import Receive, Scope, Send

from kavach import __version__
from kavach.agents.stores.rows import STDIO
from kavach.data import codec, json_text
from kavach.data.from_python import may_be_rounded
from kavach.data.json_text import Tree
from kavach.data.schema import schema
from kavach.host.serve.guard import MOST_BODY_BYTES
from kavach.host.serve.offers import Offer
from kavach.host.serve.problems import Problem
from kavach.host.serve.service import Service
from kavach.host.serve.tokens import Token

_LAST_REPLIES_SECONDS = 30
_LOOK_UP = types.Tool(
    name="event_result",
    description="Gives the result of an earlier call that had to wait for a person, or says that it still waits.",
    input_schema={"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
)


def _server(service: Service, token_of: Callable[[ServerRequestContext[Any, Any]], Token]) -> Server[Any]:
    offers = {offer.name: offer for offer in service.offers.values()}
    tools = [
        types.Tool(name=name, description=offer.handler.doc or None, input_schema=schema(offer.arguments))
        for name, offer in offers.items()
    ]

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[*tools, _LOOK_UP])

    async def call_tool(
        context: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        token, given = token_of(context), params.arguments or {}
        try:
            if params.name == _LOOK_UP.name:
                state = await service.state(token, str(given.get("id")))
            elif params.name in offers:
                state = await service.send(token, offers[params.name], lambda: _as_tree(offers[params.name], given))
            else:
                raise MCPError(types.INVALID_PARAMS, "there is no such tool")
        except Problem as problem:
            return _result(problem.tree, is_error=True)
        if state.problem:
            return _result(state.problem.tree, is_error=True)
        if state.is_over:
            return _result(state.result)
        return _result(state.tree | {"note": f"Not done yet. Do not send it again: ask `{_LOOK_UP.name}` later."})

    return Server("kavach", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)


def _as_tree(offer: Offer, arguments: dict[str, Any]) -> Tree:
    """The MCP library has made floats of the numbers with a fraction, and may have rounded the long ones."""
    try:
        tree = json_text.parse(json.dumps(arguments, ensure_ascii=False))
    except json_text.JsonError as error:
        raise Problem(400, f"the arguments are not JSON: {error}") from None
    rounded = {Decimal(repr(leaf)) for leaf in _leaves(arguments) if type(leaf) is float and may_be_rounded(leaf)}
    values = _leaves(codec.decode(offer.arguments, tree)) if rounded else ()
    if any(isinstance(value, Decimal) and value in rounded for value in values):
        raise Problem(422, "over MCP, a `Decimal` with a fraction can have at most 15 digits", path="")
    return tree


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def _result(tree: Tree, is_error: bool = False) -> types.CallToolResult:
    text = tree if isinstance(tree, str) else json_text.write(tree)
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=is_error)


def _bearer(context: ServerRequestContext[Any, Any]) -> Token:
    """The token that the route has admitted."""
    assert context.request is not None
    token: Token = context.request.auth
    return token


class OverHttp:
    """It keeps no sessions, so each request stands on its own token, and a restart loses nothing."""

    def __init__(self, service: Service) -> None:
        self._manager = StreamableHTTPSessionManager(
            _server(service, _bearer), json_response=True, stateless=True, max_request_body_size=MOST_BODY_BYTES
        )
        self._ready = asyncio.Event()
        self._task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        async with self._manager.run():
            self._ready.set()
            await asyncio.Future()  # until the loop closes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._ready.wait()
        await self._manager.handle_request(scope, receive, send)


async def over_stdio(service: Service) -> None:
    """Until standard input ends, and its requests are answered. The library alone would report them as failed."""
    server, open_ids = _server(service, lambda _: Token(STDIO, may_send=True)), set[object]()
    to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception]()
    replies, from_server = anyio.create_memory_object_stream[SessionMessage]()

    async def pass_requests() -> None:
        async with to_server:
            async for item in reading:
                match item.message if isinstance(item, SessionMessage) else None:
                    case types.JSONRPCRequest(id=id):
                        open_ids.add(id)
                    case types.JSONRPCNotification(method="notifications/cancelled", params={"requestId": id}):
                        open_ids.difference_update([each for each in open_ids if each == id])
                await to_server.send(item)
            with anyio.move_on_after(_LAST_REPLIES_SECONDS):
                while open_ids:
                    await anyio.sleep(0.01)

    async def pass_replies() -> None:
        async with writing:
            async for item in from_server:
                await writing.send(item)
                if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
                    open_ids.discard(item.message.id)

    async with stdio_server() as (reading, writing), anyio.create_task_group() as relays, replies:
        relays.start_soon(pass_requests)
        relays.start_soon(pass_replies)
        await server.run(requests, replies, server.create_initialization_options())
