"""The routes under `/operator`. Each action runs in a thread of its own, so it holds up no event and no other action.

The role `operator` lets a token act. It does not widen what the token sees, so a route that tells of all events also
needs a token that watches.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import OPERATOR
from kavach.agents.wording import one_line
from kavach.data.json_text import Tree
from kavach.host.operator.audit import AuditEntry
from kavach.host.operator.audit_csv import HEADER, as_row
from kavach.host.operator.batches import Batches
from kavach.host.operator.controls import BadArgument, Controls, Missing, Remains, in_words
from kavach.host.operator.reports import Json
from kavach.host.serve.exchange import as_json, page_size, parsed, token_of
from kavach.host.serve.operator_schemas import AUDIT_FORMATS
from kavach.host.serve.problems import Problem
from kavach.host.serve.states import FAILED, unavailable
from kavach.host.serve.tokens import Token, Tokens
from kavach.interp.errors import NotDone
from kavach.interp.tasks.threads import in_daemon_thread
from kavach.project.entry import entry_for
from kavach.project.launch import Launch
from kavach.project.loader import Loader
from kavach.project.problems import BadInput
from kavach.project.project import find_project

T = TypeVar("T")

_PAGE = 100  # events
_PRIVATE = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_MOST_WARNINGS, _LONGEST_WARNING = 5, 400  # in headers, for which a proxy has little room


class OperatorRoutes:
    """`launch` is the running program, which came from `file`. `say` writes to standard error."""

    def __init__(self, launch: Launch, file: str, tokens: Tokens, say: Callable[[str], None]) -> None:
        self._project, self._file, self._tokens, self._say = launch.project, file, tokens, say
        self._controls = Controls(launch.project, launch.program)
        self._under_way: set[asyncio.Future[Any]] = set()
        self._is_closing = False

    def routes(self) -> list[Route]:
        return [
            Route("/operator/agents/{agent}", self._status),
            Route("/operator/agents/{agent}/events", self._events),
            Route("/operator/agents/{agent}/pause", self._pause, methods=["POST"]),
            Route("/operator/agents/{agent}/resume", self._resume, methods=["POST"]),
            Route("/operator/events/{id}/cancel", self._cancel, methods=["POST"]),
            Route("/operator/limits", self._limits, methods=["GET", "POST"]),
            Route("/operator/audit", self._audit),
            Route("/operator/erase", self._erase, methods=["POST"]),
            Route("/operator/backups", self._backup, methods=["POST"]),
            Route("/operator/deploy-check", self._check),
        ]

    async def close(self) -> None:
        """Takes no more actions, and waits for those that have begun."""
        self._is_closing = True
        if self._under_way:
            await asyncio.wait(self._under_way)

    def _operator(self, request: Request, *parameters: str, watches: bool = True) -> Token:
        """`parameters` are all that the query may have."""
        token = token_of(request, self._tokens)
        if OPERATOR not in token.roles or (watches and not token.watches):
            flags = f"--role {OPERATOR}" + " --watch" * watches
            raise Problem(403, f"this token may not do that: make one with `kavach token new NAME {flags}`")
        names = [name for name, _ in request.query_params.multi_items()]
        if len(set(names) & set(parameters)) < len(names):
            raise Problem(400, f"the query may have {_listed(parameters, 'each once')}")
        return token

    async def _run(self, action: Callable[[], T], bad_argument: int = 422) -> T:
        """The action goes on if its client leaves."""
        if self._is_closing:
            raise unavailable("the server is stopping")
        future = in_daemon_thread(action)
        self._under_way.add(future)
        future.add_done_callback(self._under_way.discard)
        with _as_problems(bad_argument):
            return await asyncio.shield(future)

    async def _status(self, request: Request) -> Response:
        self._operator(request, watches=False)
        return _reply(await self._run(partial(self._controls.status, request.path_params["agent"]), 400))

    async def _events(self, request: Request) -> Response:
        self._operator(request, "limit", "after")
        agent, most = request.path_params["agent"], page_size(request, _PAGE)
        found = await self._run(partial(self._controls.events, agent, most + 1, request.query_params.get("after")), 400)
        reply = _reply(found[:most])
        if len(found) > most:
            page = f"/operator/agents/{quote(agent)}/events?limit={most}&after={quote(found[most - 1]['id'])}"
            reply.headers["Link"] = f'<{page}>; rel="next"'
        return reply

    async def _pause(self, request: Request) -> Response:
        token, body = self._operator(request, watches=False), await _body(request, "reason")
        agent = request.path_params["agent"]
        paused = await self._run(partial(self._controls.pause, agent, token.name, body.get("reason", "")))
        if not token.watches:
            paused["under_way"] = [dict.fromkeys(call) for call in paused["under_way"]]
        return _reply(paused)

    async def _resume(self, request: Request) -> Response:
        token, _ = self._operator(request, watches=False), await _body(request)
        return _reply(await self._run(partial(self._controls.resume, request.path_params["agent"], token.name)))

    async def _cancel(self, request: Request) -> Response:
        token, body = self._operator(request, watches=False), await _body(request, "reason")
        id, roles = request.path_params["id"], None if token.watches else token.roles
        found = await self._run(partial(self._controls.cancel, id, token.name, body.get("reason", ""), roles))
        return _reply(found if token.watches else found[:1])

    async def _limits(self, request: Request) -> Response:
        """A key often names a person, so it comes in a body and never in an address."""
        self._operator(request)
        body = await _body(request, "key") if request.method == "POST" else {}
        return _reply(await self._run(partial(self._controls.limits, body.get("key"))))

    async def _erase(self, request: Request) -> Response:
        token, body = self._operator(request), await _body(request, "name", "value")
        return _reply(await self._run(partial(self._controls.erase, body.get("name"), body.get("value"), token.name)))

    async def _backup(self, request: Request) -> Response:
        """A backup holds secrets unmasked, so it stays on the server, in a folder that no handler may read."""
        token, _ = self._operator(request), await _body(request)
        folder = os.path.join(self._project.deployment.server_folder, "backups")

        def back_up() -> Json:
            try:
                os.makedirs(folder, mode=0o700, exist_ok=True)
            except OSError as error:
                raise StoreError(f"the folder {folder} can't be made: {error.strerror}") from None
            name = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{os.urandom(4).hex()}.backup"
            return self._controls.backup(os.path.join(folder, name), token.name)

        return _reply(await self._run(back_up))

    async def _check(self, request: Request) -> Response:
        self._operator(request)
        return _reply(await self._run(lambda: self._controls.check_deploy(self._on_disk())))

    def _on_disk(self) -> Launch:
        """The program as a restart would find it, but with today's variables, which the whole process shares."""
        loader = Loader(keeps_trees=False)
        try:
            project, checked = find_project(self._file), loader.load(entry_for(self._file, with_tests=False))
        except BadInput as bad:
            raise NotDone(f"{bad.problem.path} can't be used: {bad.problem.message}", bad.problem.hint) from None
        if checked.program is None:
            first = next(each for each in checked.diagnostics if each.level == "error")
            place = f"{first.span.source.path}:{first.span.line}"
            raise NotDone(f"the program on disk does not pass `kavach check`: {place}: {first.message}")
        project = project._replace(variables=self._project.variables)
        return Launch(checked.program, checked.looked_for, project, loader.cache.folder)

    async def _audit(self, request: Request) -> Response:
        self._operator(request, "agent", "since", "event", "format")
        query, warnings = request.query_params, list[str]()
        if (format := query.get("format", "json")) not in AUDIT_FORMATS:
            raise Problem(400, f"`format` is one of {', '.join(AUDIT_FORMATS)}")
        with _as_problems(400):
            entries = self._controls.audit(warnings.append, query.get("agent"), query.get("since"), query.get("event"))
            batches = Batches(_lines(entries, format))
            try:
                first = await batches.next()  # so a refusal still has its status
            except BaseException:
                batches.close()
                raise
        return _Log(batches, first, AUDIT_FORMATS[format], warnings, self._say)


class _Log(StreamingResponse):
    """An audit log on its way to a client. What goes wrong after the headers is told on standard error."""

    def __init__(
        self, rest: Batches[str], first: list[str], media_type: str, warnings: list[str], say: Callable[[str], None]
    ) -> None:
        super().__init__(self._pieces(first), headers=_PRIVATE, media_type=media_type)
        self._rest, self._warnings, self._say = rest, warnings, say
        for warning in warnings[:_MOST_WARNINGS]:
            text = one_line(warning).encode("ascii", "backslashreplace").decode()
            self.headers.append("Kavach-Warning", text[:_LONGEST_WARNING].strip())
        del warnings[:_MOST_WARNINGS]

    async def _pieces(self, batch: list[str]) -> AsyncIterator[str]:
        while batch:
            yield "".join(batch)
            batch = await self._rest.next()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        except NotDone as error:  # the reply then has no end, so its client cannot take it for the whole log
            self._warnings.append(f"a reply with the audit log was cut off: {in_words(error)}")
        finally:
            self._rest.close()
            for warning in self._warnings:
                self._say(f"warning: {one_line(warning)}\n")


def _lines(entries: Generator[AuditEntry, None, None], format: str) -> Generator[str, None, None]:
    with closing(entries):
        if format == "csv":
            yield HEADER
            yield from (as_row(entry.fields) for entry in entries)
        else:
            yield from (entry.as_line("Text" if format == "text" else "JsonLines") + "\n" for entry in entries)


async def _body(request: Request, *fields: str) -> dict[str, Tree]:
    """A field that is not understood is refused, since its sender expects something of it."""
    body = parsed(await request.body())
    if not isinstance(body, dict):
        raise Problem(422, "expected an object", path="")
    for name in [name for name in body if name not in fields]:
        raise Problem(422, f"the body may have {_listed(fields, 'and no other field')}", path=name)
    return body


def _listed(names: tuple[str, ...], rest: str) -> str:
    return ", ".join([*[f"`{name}`" for name in names], rest]) if names else "nothing in it"


def _reply(tree: Tree) -> Response:
    return as_json(tree, headers=_PRIVATE)


@contextmanager
def _as_problems(bad_argument: int) -> Iterator[None]:
    try:
        yield
    except BadArgument as bad:
        raise Problem(bad_argument, in_words(bad), path=bad.name) from None
    except Remains as remains:
        raise Problem(FAILED, in_words(remains), _PRIVATE, erased=remains.report) from None
    except StoreError as error:
        raise unavailable(in_words(error)) from None
    except NotDone as error:
        raise Problem(404 if isinstance(error, Missing) else 409, in_words(error)) from None
