"""The files of the page, and its routes. It belongs behind `serve.guard.Guard`, which checks `Host` and `Origin`."""

import asyncio
import json
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from importlib.resources import files
from time import time_ns
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from kavach.agents.stores import StoreError
from kavach.check.tree import Program
from kavach.check.types import STRING
from kavach.data import json_text
from kavach.host.serve.answer_body import read_answer
from kavach.host.serve.chat import Chat
from kavach.host.serve.problems import Problem
from kavach.host.ui.access import Door, Person, Sessions
from kavach.host.ui.records import Json, Records
from kavach.project.project import Project

T = TypeVar("T")

LONGEST_REASON = 1_000
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class App:
    """The page, as an ASGI application. With `send`, it has a chat."""

    def __init__(
        self,
        project: Project,
        program: Program | None,
        door: Door,
        send: Chat | None = None,
        folders: Sequence[str] = (),
        is_whole_project: bool = False,
    ) -> None:
        self._title = os.path.basename(os.path.abspath(project.deployment.root))
        self._program = program
        self._door = door
        self._send = send
        self._sessions = Sessions()
        self._thread = ThreadPoolExecutor(1, "kavach ui")  # a slow disk then holds up no other route of a server
        self._records = self._thread.submit(Records, project, program, folders, is_whole_project).result()
        self._files = {file.name: file.read_bytes() for file in (files("kavach.host.ui") / "static").iterdir()}
        self._router = Router(
            [
                _route("GET", "/api/door", self._describe_door),
                _route("POST", "/api/login", self._log_in),
                _route("POST", "/api/logout", self._log_out),
                _route("GET", "/api/inbox", self._inbox),
                _route("POST", "/api/answer", self._answer),
                _route("GET", "/api/events", self._events),
                _route("GET", "/api/events/{place:int}/{id:int}", self._timeline),
                _route("GET", "/api/limits", self._limits),
                _route("POST", "/api/chat", self._chat),
                _route("GET", "/{name:path}", self._file),
            ]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._router(scope, receive, send)

    def close(self) -> None:
        self._thread.submit(self._records.close)
        self._thread.shutdown()

    async def _read(self, work: Callable[..., T], *args: object) -> T:
        return await asyncio.wrap_future(self._thread.submit(work, *args))

    def _who(self, request: Request) -> Person:
        identity = self._sessions.find(_key(request))
        person = identity() if identity else None
        if person is None:
            raise Problem(401, "log in first")
        return person

    async def _file(self, request: Request) -> Response:
        name = request.path_params["name"] or "index.html"
        if name not in self._files:
            raise Problem(404, "there is no such page")
        return Response(self._files[name], media_type=_MEDIA_TYPES.get(os.path.splitext(name)[1]))

    async def _describe_door(self, _: Request) -> Json:
        return {"tokens": self._door.takes_tokens}

    async def _log_in(self, request: Request) -> Json:
        identity = self._door.admit((await _body(request, secret=str))["secret"].strip())
        if identity is None:
            is_token = self._door.takes_tokens
            raise Problem(401, "that token is unknown, or revoked" if is_token else "that login is wrong, or was used")
        return {"key": self._sessions.begin(identity)}

    async def _log_out(self, request: Request) -> Json:
        self._sessions.end(_key(request))
        return {}

    async def _inbox(self, request: Request) -> Json:
        person = self._who(request)
        you = {"name": person.name, "roles": person.roles, "approves": person.approves}
        you |= {"sends": person.may_send, "watches": person.watches}
        chats = self._chats() if person.may_send else []
        return await self._read(self._records.inbox, person) | {"you": you, "project": self._title, "chats": chats}

    async def _answer(self, request: Request) -> Json:
        person = self._who(request)
        if not person.approves:
            raise Problem(403, "a token that sends cannot approve" if person.may_send else "this token has no role")
        body = await _body(request, place=int, id=str, asked=int)
        which = [body.pop(name) for name in ("place", "id", "asked")]
        answer = read_answer(body)
        if len(answer.reason) > LONGEST_REASON:
            raise Problem(422, f"a reason has at most {LONGEST_REASON:,} characters")
        return await self._read(self._records.answer, person, *which, answer)

    async def _events(self, request: Request) -> Json:
        return await self._read(self._records.events, self._who(request), request.query_params.get("holding", ""))

    async def _timeline(self, request: Request) -> Json:
        place, id = request.path_params["place"], min(request.path_params["id"], 2**62)
        return await self._read(self._records.timeline, self._who(request), place, id)

    async def _limits(self, request: Request) -> Json:
        if not self._who(request).watches:
            raise Problem(403, "the limits count everyone's events, so only a token made with `--watch` sees them")
        return await self._read(self._records.limits)

    def _chats(self) -> list[Json]:
        """The served handlers that take only text."""
        served = self._send.agents() if self._send else ()
        return [
            {
                "agent": agent.name,
                "handler": name,
                "params": [param.name for param in handler.params[1:]],
                "secret": [param.name for param in handler.params[1:] if param.secret],
                "place": self._records.place_of(agent.name),
            }
            for agent in (self._program.agents if self._program else [])
            for name, handler in agent.handlers.items()
            if agent.name in served and handler.params[1:] and all(p.type == STRING for p in handler.params[1:])
        ]

    async def _chat(self, request: Request) -> Response:
        person = self._who(request)
        if not person.may_send or self._send is None:
            raise Problem(403, "only a token that sends can chat")
        body = await _body(request, agent=str, handler=str, arguments=dict)
        agent, handler, arguments = body["agent"], body["handler"], body["arguments"]
        chat = next((chat for chat in self._chats() if (chat["agent"], chat["handler"]) == (agent, handler)), None)
        if chat is None:
            raise Problem(404, "no such handler is served, or it takes more than text")
        if set(arguments) != set(chat["params"]) or not all(type(text) is str for text in arguments.values()):
            raise Problem(422, f"`{agent}.{handler}` takes text for {', '.join(chat['params'])}")
        pieces = self._send.stream(person.name, agent, handler, arguments)

        async def lines() -> AsyncIterator[str]:
            async with aclosing(pieces):
                async for kind, text in pieces:
                    yield json.dumps([kind, text]) + "\n"

        return StreamingResponse(lines(), media_type="application/x-ndjson")


def _route(method: str, path: str, work: Callable[[Request], Awaitable[Json | Response]]) -> Route:
    async def respond(request: Request) -> Response:
        try:
            if path.startswith("/api/") and request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
                raise Problem(403, "a page of another origin may not use this server")
            response = await work(request)
        except Problem as problem:
            response = problem.response()
        except StoreError as error:
            response = Problem(503, str(error)).response()
        if not isinstance(response, Response):
            response = Response(json.dumps(response | {"now": time_ns() // 1_000_000}), media_type="application/json")
        response.headers.update(_HEADERS)
        return response

    return Route(path, respond, methods=[method])


def _key(request: Request) -> str:
    return request.headers.get("x-kavach-session", "")


async def _body(request: Request, **wanted: type) -> dict[str, Any]:
    """No form can send JSON's media type, and a script of another origin must ask first, and is not answered."""
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Problem(415, "send `application/json`")
    try:
        body = json_text.parse((await request.body()).decode())
    except (UnicodeDecodeError, json_text.JsonError):
        raise Problem(400, "the body is not JSON in UTF-8") from None
    if not isinstance(body, dict):
        raise Problem(422, "expected an object")
    for name, kind in wanted.items():
        if isinstance(value := body.get(name), json_text.Number) and re.fullmatch("-?[0-9]{1,18}", value.digits):
            body[name] = value = int(value.digits)
        if type(value) is not kind:
            raise Problem(422, f"`{name}` is missing, or of the wrong type")
    return body
