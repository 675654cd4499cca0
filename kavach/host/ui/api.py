"""What the routes of the page's views share: who asks, the threads that reach the stores, and the form of replies."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from time import time_ns
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from kavach.agents.stores import StoreError
from kavach.check.tree import Program
from kavach.data import json_text
from kavach.host.serve.problems import Problem
from kavach.host.ui.access import Person, Sessions
from kavach.host.ui.stores import Stores
from kavach.interp.tasks.threads import in_daemon_thread

T = TypeVar("T")
Json = dict[str, Any]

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


class StoreThread:
    """A thread with its own connections to the stores, so that a slow disk holds up no other route of a server.

    The thread starts, and the connections open, at the first use.
    """

    def __init__(self, open_stores: Callable[[], Stores]) -> None:
        self._thread = ThreadPoolExecutor(1, "kavach ui")
        self._stores = open_stores()

    async def __call__(self, work: Callable[..., T], *args: object) -> T:
        """Gives `work(stores, *args)`."""
        return await asyncio.wrap_future(self._thread.submit(work, self._stores, *args))

    def close(self) -> None:
        self._thread.shutdown()
        self._stores.close()


class Api:
    """What a view's routes are given. Answers go through `act`, where no search can keep them waiting.

    What may have much to read, such as a search of all timelines, goes through `scan`, and so holds up no other view.
    """

    def __init__(self, program: Program | None, open_stores: Callable[[], Stores]) -> None:
        self.program = program
        self.sessions = Sessions()
        self.read, self.scan, self.act = [StoreThread(open_stores) for _ in range(3)]
        self._open_stores = open_stores

    async def apart(self, work: Callable[..., T], *args: object) -> T:
        """As `act`, on a thread of its own, for an order that may wait for seconds. It goes on if its client leaves."""

        def with_own_stores() -> T:
            with closing(self._open_stores()) as stores:
                return work(stores, *args)

        return await in_daemon_thread(with_own_stores)

    def who(self, request: Request) -> Person:
        return self.sessions.person(session_key(request))

    def close(self) -> None:
        self.read.close()
        self.scan.close()
        self.act.close()


def route(method: str, path: str, work: Callable[[Request], Awaitable[Json | Response]]) -> Route:
    """A route with the page's headers. A reply in JSON also gets the server's time, as `now`."""

    async def respond(request: Request) -> Response:
        try:
            if path.startswith("/api/") and request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
                raise Problem(403, "a page of another origin may not use this server")
            response = await work(request)
        except Problem as problem:
            response = problem.response()
        except StoreError as error:
            response = Problem(503, str(error)).response()
        except ClientDisconnect:
            response = Problem(400, "the connection ended before the body did").response()
        if not isinstance(response, Response):
            response = Response(json.dumps(response | {"now": time_ns() // 1_000_000}), media_type="application/json")
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return Route(path, respond, methods=[method])


def session_key(request: Request) -> str:
    return request.headers.get("x-kavach-session", "")


async def body_of(request: Request, **wanted: type) -> Json:
    """The request's JSON object, which must have the `wanted` fields.

    No form can send JSON's media type, and a script of another origin must ask first, and is not answered.
    """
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
