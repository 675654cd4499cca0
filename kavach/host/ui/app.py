"""The login, frame and routes of the page. It belongs behind `serve.guard.Guard`, which checks `Host` and `Origin`."""

import os
from collections.abc import Sequence
from functools import partial

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route, Router
from starlette.types import Receive, Scope, Send

from kavach.check.tree import Program
from kavach.host.serve.chat import Chat
from kavach.host.serve.problems import Problem
from kavach.host.ui import cancelling, chat, controls, events, forms, inbox, limits, request, timeline
from kavach.host.ui.access import Door, Person
from kavach.host.ui.api import Api, Json, body_of, route, session_key
from kavach.host.ui.files import Files
from kavach.host.ui.stores import Stores
from kavach.project.project import Project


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
        self._door, self._send = door, send
        self._api = api = Api(program, partial(Stores, project, program, folders, is_whole_project))
        self._files = Files()
        self._router = Router(
            [
                route("GET", "/api/door", self._describe_door),
                route("POST", "/api/login", self._log_in),
                route("POST", "/api/logout", self._log_out),
                route("GET", "/api/frame", self._frame),
                *inbox.routes(api),
                *request.routes(api),
                *forms.routes(api),
                *events.routes(api),
                *timeline.routes(api),
                *limits.routes(api),
                *controls.routes(api),
                *cancelling.routes(api),
                *chat.routes(api, send),
                route("GET", "/", self._files.index),
                route("GET", "/{path:path}", self._files.file),
            ]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._router(scope, receive, send)

    def mounted(self, folder: str) -> list[BaseRoute]:
        """The routes of a server that has the page in this folder. Its root leads there, also behind a proxy."""

        async def lead(_: Request) -> Response:
            return RedirectResponse(f"{folder}/")

        return [Route("/", lead), Route(f"/{folder}", lead), Mount(f"/{folder}", self)]

    def close(self) -> None:
        self._api.close()

    async def _describe_door(self, _: Request) -> Json:
        return {"tokens": self._door.takes_tokens}

    async def _log_in(self, request: Request) -> Json:
        identity = self._door.admit((await body_of(request, secret=str))["secret"].strip())
        if identity is None:
            is_token = self._door.takes_tokens
            raise Problem(401, "that token is unknown, or revoked" if is_token else "that login is wrong, or was used")
        return {"key": self._api.sessions.begin(identity), "release": self._files.release}

    async def _log_out(self, request: Request) -> Json:
        self._api.sessions.end(session_key(request))
        return {}

    async def _frame(self, request: Request) -> Json:
        """What shows around every view."""
        person = self._api.who(request)
        count, problems = await self._api.read(inbox.count, person)
        paused = await self._api.read(controls.pauses, person, self._send.agents() if self._send else ())
        frame = {"you": _described(person), "project": self._title, "count": count}
        return frame | {"paused": paused, "problems": problems}


def _described(person: Person) -> Json:
    rights = {"approves": person.approves, "operates": person.operates}
    return {"name": person.name, "roles": person.roles, "sends": person.may_send, "watches": person.watches} | rights
