"""Handlers as MCP tools. A result is sent as text, in which a `Decimal` keeps its digits."""

import asyncio
import json
from typing import Any

import mcp_types as types
from mcp.server.lowlevel.server import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from starlette.types import Receive, Scope, Send

from kavach import __version__
from kavach.host.serve.guard import MOST_BODY_BYTES
from kavach.host.serve.problems import Problem
from kavach.host.serve.service import Service
from kavach.interp import json_text
from kavach.interp.json_text import Tree
from kavach.interp.schema import schema

_LOOK_UP = types.Tool(
    name="event_result",
    description="Gives the result of an earlier call that had to wait for a person, or says that it still waits.",
    input_schema={"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
)


def _server(service: Service) -> Server[Any]:
    offers = {offer.name: offer for offer in service.offers.values()}
    tools = [
        types.Tool(name=name, description=offer.handler.doc or None, input_schema=schema(offer.arguments))
        for name, offer in offers.items()
    ]

    async def list_tools(_context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[*tools, _LOOK_UP])

    async def call_tool(_context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        given = params.arguments or {}
        try:
            if params.name == _LOOK_UP.name:
                state = await service.state(str(given.get("id")))
            elif params.name in offers:
                state = await service.send(offers[params.name], lambda: _as_tree(given))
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


def _as_tree(arguments: dict[str, Any]) -> Tree:
    try:
        return json_text.parse(json.dumps(arguments, ensure_ascii=False))
    except json_text.JsonError as error:
        raise Problem(400, f"the arguments are not JSON: {error}") from None


def _result(tree: Tree, is_error: bool = False) -> types.CallToolResult:
    text = tree if isinstance(tree, str) else json_text.write(tree)
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=is_error)


class OverHttp:
    """It keeps no sessions, so each request stands on its own token, and a restart loses nothing."""

    def __init__(self, service: Service) -> None:
        self._manager = StreamableHTTPSessionManager(
            _server(service), json_response=True, stateless=True, max_request_body_size=MOST_BODY_BYTES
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
    """Until standard input ends."""
    server = _server(service)
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())
