"""The chat: messages to served handlers, and their replies."""

import json
from collections.abc import AsyncIterator
from contextlib import aclosing

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from kavach.check.types import STRING
from kavach.host.serve.chat import Chat
from kavach.host.serve.problems import Problem
from kavach.host.ui.api import Api, Json, body_of, route
from kavach.host.ui.stores import Stores


def routes(api: Api, send: Chat | None) -> list[Route]:
    async def listed(request: Request) -> Json:
        return {"chats": await api.read(_chats, send) if api.who(request).may_send else []}

    async def say(request: Request) -> Response:
        person = api.who(request)
        if not person.may_send or send is None:
            raise Problem(403, "only a token that sends can chat")
        body = await body_of(request, agent=str, handler=str, arguments=dict)
        agent, handler, arguments = body["agent"], body["handler"], body["arguments"]
        chat = next(
            (chat for chat in await api.read(_chats, send) if (chat["agent"], chat["handler"]) == (agent, handler)),
            None,
        )
        if chat is None:
            raise Problem(404, "no such handler is served, or it takes more than text")
        if set(arguments) != set(chat["params"]) or not all(type(text) is str for text in arguments.values()):
            raise Problem(422, f"`{agent}.{handler}` takes text for {', '.join(chat['params'])}")
        pieces = send.stream(person.name, agent, handler, arguments)

        async def lines() -> AsyncIterator[str]:
            async with aclosing(pieces):
                async for kind, text in pieces:
                    yield json.dumps([kind, text]) + "\n"

        return StreamingResponse(lines(), media_type="application/x-ndjson")

    return [route("GET", "/api/chats", listed), route("POST", "/api/chat", say)]


def _chats(stores: Stores, send: Chat | None) -> list[Json]:
    """The served handlers that take only text."""
    served = send.agents() if send else ()
    return [
        {
            "agent": agent.name,
            "handler": name,
            "params": [param.name for param in handler.params[1:]],
            "secret": [param.name for param in handler.params[1:] if param.secret],
            "place": stores.places.index(stores.place_of[agent.name]),
        }
        for agent in (stores.program.agents if stores.program else [])
        for name, handler in agent.handlers.items()
        if agent.name in served and handler.params[1:] and all(p.type == STRING for p in handler.params[1:])
    ]
