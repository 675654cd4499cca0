"""The HTTP routes. Each names the right that it needs, before it reads a byte of the body."""

import asyncio
import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from importlib import import_module
from urllib.parse import quote

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from kavach.agents.answers.listing import request_tree
from kavach.agents.answers.queue import START, Mark
from kavach.agents.stores import StoreError
from kavach.data.json_text import Tree
from kavach.host.serve.answer_body import read_answer
from kavach.host.serve.exchange import as_json, page_size, parsed, token_of
from kavach.host.serve.metrics import Metrics
from kavach.host.serve.openapi import describe
from kavach.host.serve.pollers import Poller
from kavach.host.serve.problems import Problem
from kavach.host.serve.schemas import LONGEST_PAGE
from kavach.host.serve.service import Service
from kavach.host.serve.states import unavailable
from kavach.host.serve.streams import EventStream
from kavach.host.serve.tokens import Token, Tokens
from kavach.host.serve.traces import continuing_traces

_LONGEST_KEY = 255
_NO_ROLE = "this token may not approve: make one with `kavach token new NAME --role ROLE`"


class Routes:
    """`hang_up` drops the connection of a request at once, with all that it has yet to send."""

    def __init__(
        self,
        service: Service,
        tokens: Tokens,
        metrics: Metrics,
        pollers: Sequence[Poller],
        hang_up: Callable[[Scope], None],
    ) -> None:
        self._hang_up = hang_up
        self._service = service
        self._tokens = tokens
        self._metrics = metrics
        self._pollers = pollers

    def app(self, *more: BaseRoute) -> ASGIApp:
        routes = [
            Route("/agents/{agent}/{handler}", self._send, methods=["POST"]),
            Route("/events/{id}", self._state),
            Route("/events/{id}/stream", self._stream),
            Route("/approvals", self._approvals),
            Route("/approvals/{id}", self._approval, methods=["GET", "POST"]),
            Route("/openapi.json", self._openapi),
            Route("/healthz", self._health),
            Route("/metrics", self._count),
            Route("/mcp", _Mcp(self._service, self._sender)),
        ]
        refusals = dict.fromkeys([Problem, HTTPException, StoreError, ClientDisconnect], _refuse)
        return continuing_traces(Starlette(routes=[*routes, *more], exception_handlers=refusals))

    def _token(self, request: Request) -> Token:
        return token_of(request, self._tokens)

    def _sender(self, request: Request) -> Token:
        if not (token := self._token(request)).may_send:
            raise Problem(403, "this token may not send: make one with `kavach token new NAME --send`")
        return token

    def _reader(self, request: Request) -> Token:
        if not ((token := self._token(request)).may_send or token.watches):
            raise Problem(403, "this token may not read events: use the one that sent it, or one made with `--watch`")
        return token

    def _approver(self, request: Request) -> Token:
        if not (token := self._token(request)).roles:
            raise Problem(403, _NO_ROLE)
        return token

    async def _send(self, request: Request) -> Response:
        token = self._sender(request)
        offer = self._service.offers.get((request.path_params["agent"], request.path_params["handler"]))
        if offer is None:
            raise Problem(404, "no such handler is served: /openapi.json lists those that are")
        key, body = _key(request), await request.body()
        wishes = ",".join(request.headers.getlist("prefer")).lower().split(",")
        at_once = "respond-async" in [wish.partition(";")[0].strip() for wish in wishes]
        state = await self._service.send(token, offer, lambda: parsed(body), key, at_once)
        if state.problem:
            return state.problem.response()
        if state.is_over:
            return as_json(state.result)
        return as_json(state.tree, 202, {"Location": f"/events/{quote(state.id)}"})

    async def _state(self, request: Request) -> Response:
        return as_json((await self._service.state(self._reader(request), request.path_params["id"])).tree)

    async def _stream(self, request: Request) -> Response:
        join = await self._service.follow(self._reader(request), request.path_params["id"])
        return EventStream(join, partial(self._hang_up, request.scope))

    def _sees_requests(self, request: Request) -> Token:
        if not ((token := self._token(request)).roles or token.watches):
            raise Problem(403, _NO_ROLE)
        return token

    async def _approvals(self, request: Request) -> Response:
        token, (most, after) = self._sees_requests(request), _page(request)
        found = await self._service.requests(token, most + 1, after)
        headers = {}
        if len(found) > most:
            last = found[most - 1]
            headers["Link"] = f'</approvals?limit={most}&after={last.asked}.{quote(last.id, safe="")}>; rel="next"'
        return as_json(list(map(request_tree, found[:most])), headers=headers)

    async def _approval(self, request: Request) -> Response:
        if request.method == "POST":
            return await self._answer(request)
        return as_json(
            request_tree(await self._service.request(self._sees_requests(request), request.path_params["id"]))
        )

    async def _answer(self, request: Request) -> Response:
        token, id = self._approver(request), request.path_params["id"]
        body = read_answer(parsed(await request.body()))
        return as_json((await self._service.answer(token, id, body)).tree | {"id": id})

    @cached_property
    def _description(self) -> Tree:
        return describe(self._service.offers.values(), self._service.context.webhooks)

    async def _openapi(self, request: Request) -> Response:
        self._token(request)
        return as_json(self._description)

    async def _health(self, request: Request) -> Response:
        if self._service.context.is_closing:
            raise unavailable("the server is stopping")
        if any(agent.is_damaged for agent in self._service.context.instances):
            raise unavailable("an agent's store is damaged: the server's standard error says which")
        return as_json({"status": "ok" if all(poller.is_up for poller in self._pollers) else "degraded"})

    async def _count(self, request: Request) -> Response:
        self._token(request)
        self._metrics.running.set(await self._service.running())
        self._metrics.waiting.set(await self._service.waiting())
        for agent, (is_paused, stopped) in (await self._service.hold_ups()).items():
            self._metrics.paused.labels(agent).set(is_paused)
            self._metrics.stopped.labels(agent).set(stopped)
        for poller in self._pollers:
            self._metrics.mailbox_up.labels(*poller.trigger.names).set(poller.is_up)
        return Response(generate_latest(self._metrics.registry), media_type=CONTENT_TYPE_LATEST)


class _Mcp:
    """The MCP library takes longer to import than all the rest, so it waits for its first client."""

    def __init__(self, service: Service, admit: Callable[[Request], Token]) -> None:
        self._service = service
        self._admit = admit
        self._app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["auth"] = self._admit(Request(scope))
        if self._app is None:
            module = await asyncio.to_thread(import_module, "kavach.host.serve.mcp_tools")
            self._app = self._app or module.OverHttp(self._service)
        await self._app(scope, receive, send)


def _key(request: Request) -> str | None:
    keys = request.headers.getlist("idempotency-key")
    if not keys:
        return None
    key = keys[0][1:-1] if len(keys[0]) > 1 and keys[0][0] == keys[0][-1] == '"' else keys[0]
    if len(keys) > 1 or not 0 < len(key) <= _LONGEST_KEY:
        raise Problem(400, f"give one `Idempotency-Key`, of 1 to {_LONGEST_KEY} characters")
    return key


def _page(request: Request) -> tuple[int, Mark]:
    """How many requests to list, and after which."""
    most, after = page_size(request, LONGEST_PAGE), request.query_params.get("after")
    if after is None:
        return most, START
    if not (mark := re.fullmatch(r"([0-9]{1,18})\.(.+)", after)):
        raise Problem(400, "`after` must be as the `Link` header of the page before gives it")
    return most, (int(mark[1]), mark[2])


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = Problem(error.status_code, error.detail, error.headers)
    elif isinstance(error, StoreError):
        error = unavailable(str(error))
    return (error if isinstance(error, Problem) else Problem(400, "the body was cut off")).response()
