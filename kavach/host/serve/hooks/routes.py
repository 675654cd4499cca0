"""`POST /hooks/AGENT/HANDLER`.

Until a signature fits, every request is treated alike, whatever it names. It is read, signed and refused with the same
words, and nothing of it is parsed or stored.
"""

import asyncio
import os
from collections.abc import Callable, Sequence
from time import monotonic, time_ns

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from kavach.agents.keys import Conflict
from kavach.agents.wording import clipped, one_line
from kavach.host.serve.exchange import as_json
from kavach.host.serve.hooks.hook import Hook
from kavach.host.serve.hooks.schemes import Delivery, Handshake
from kavach.host.serve.hooks.signatures import STANDARD, Forged
from kavach.host.serve.metrics import Metrics
from kavach.host.serve.problems import Problem
from kavach.host.serve.service import Service
from kavach.host.serve.states import unavailable

READING_SECONDS = 30
MOST_UNVERIFIED_BYTES = 100_000_000  # of all bodies that are being read, beyond the first `_SMALL` of each
_SMALL = 100_000
_QUIET_SECONDS = 60  # between two warnings of one kind about one webhook, if strangers or an outage can cause them
_LONGEST_WARNING = 500
_OUTCOMES = ("accepted", "repeat", "handshake", "refused", "misfit", "conflict", "unavailable")


class HookRoutes:
    """Turns signed requests into events, and tells the operator of those that it turns down."""

    def __init__(self, service: Service, hooks: Sequence[Hook], metrics: Metrics, say: Callable[[str], None]) -> None:
        self._service, self._metrics, self._say = service, metrics, say
        self._hooks = {hook.path: hook for hook in hooks}
        self._unverified = 0
        self._quiet_until: dict[tuple[str, str], float] = {}
        for hook in hooks:
            for outcome in _OUTCOMES:
                metrics.deliveries.labels(*hook.trigger.names, outcome)

    def route(self) -> Route:
        return Route("/hooks/{rest:path}", self._receive, methods=["POST"])

    async def _receive(self, request: Request) -> Response:
        hook, body = self._hooks.get(request.scope["path"]), await self._read(request)
        signing, keys = (hook.scheme.signing, hook.keys) if hook else (STANDARD, [os.urandom(32)])
        try:
            claim = signing.verify(keys, request.headers, body, time_ns() / 1e9)
        except Forged as why:
            if hook:
                self._report(hook, "refused", f"a request was refused, as {why}", is_rationed=True)
            raise Problem(401, "no webhook at this address takes this signature") from None
        assert hook is not None
        which = "a delivery"
        try:
            if isinstance(read := hook.scheme.read(body, claim.id), Handshake):
                self._count(hook, "handshake")
                return PlainTextResponse(read.reply, headers={"X-Content-Type-Options": "nosniff"})
            which = f"the delivery {read.id}"
            return await self._deliver(hook, read)
        except Problem as problem:
            outcome = {503: "unavailable", 409: "conflict"}.get(problem.status, "misfit")
            self._report(hook, outcome, f"{which} got {problem.status}: {problem}", is_rationed=problem.status == 503)
            raise

    async def _deliver(self, hook: Hook, delivery: Delivery) -> Response:
        """A sender's retry may differ from its first try, as Stripe's does. Its id says that it is the same."""
        config, handler = hook.trigger.agent.config, hook.trigger.handler
        found = await self._service.post(hook.trigger, delivery.tree, delivery.id)
        if isinstance(found, Conflict) and handler in config.rules.once:
            raise Problem(409, found.summary)
        id, is_new = (None, False) if isinstance(found, Conflict) else (config.event_id(found.row.id), found.is_new)
        self._count(hook, "accepted" if is_new else "repeat")
        return Response() if hook.scheme.wants_empty_200 else as_json({"id": id, "is_new": is_new}, 202)

    async def _read(self, request: Request) -> bytes:
        """Anyone can send a body, so all of them together have a bound. A small one always finds room."""
        body, counted = bytearray(), 0
        try:
            async with asyncio.timeout(READING_SECONDS):
                async for piece in request.stream():
                    body += piece
                    more = max(len(body) - _SMALL, 0) - counted
                    counted, self._unverified = counted + more, self._unverified + more
                    if more and self._unverified > MOST_UNVERIFIED_BYTES:
                        raise unavailable("too many large bodies are on their way")
        except TimeoutError:
            raise Problem(408, f"the body took over {READING_SECONDS} seconds", {"Connection": "close"}) from None
        finally:
            self._unverified -= counted
        return bytes(body)

    def _count(self, hook: Hook, outcome: str) -> None:
        self._metrics.deliveries.labels(*hook.trigger.names, outcome).inc()

    def _report(self, hook: Hook, outcome: str, words: str, is_rationed: bool) -> None:
        self._count(hook, outcome)
        if not is_rationed or monotonic() >= self._quiet_until.get((hook.path, outcome), 0):
            self._quiet_until[hook.path, outcome] = monotonic() + _QUIET_SECONDS
            self._say(f"warning: at {hook.path}, {one_line(clipped(words, _LONGEST_WARNING))}\n")
