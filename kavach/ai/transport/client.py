"""Sends a model request to its real provider: through the throttle, over HTTP, and again if need be."""

from __future__ import annotations

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from kavach.ai import providers
from kavach.ai.messages import Embeddings, EmbedRequest, Fault, Listener, Reply, Request, Stop, Usage, for_provider
from kavach.ai.meter import estimated_tokens
from kavach.ai.providers.wire import WireRequest
from kavach.ai.settings import CUSTOM, Settings
from kavach.ai.tokens import IssuedTokens
from kavach.ai.transcript import body_bytes
from kavach.ai.transport import endpoint, responses
from kavach.ai.transport.adapters import adapter_for
from kavach.ai.transport.responses import Streamed
from kavach.ai.transport.retries import as_headers_say
from kavach.ai.transport.sign_in import Sign, Signed, SignInFailed
from kavach.ai.transport.throttle import WIDEST, WIDEST_HOSTED, Throttle
from kavach.ai.tries import Tries
from kavach.interp.machine import current_machine
from kavach.interp.tasks import tasks
from kavach.net.connections import Connections
from kavach.net.http import NoResponse, TooLarge, address, checked_headers

if TYPE_CHECKING:
    from kavach.ai.transport.custom import CustomRoute

T = TypeVar("T")

REPLY_LIMIT = 32_000_000
_JSON = {"content-type": "application/json"}
_NO_SUCH_ENDPOINT = (404, 405, 501)
_ABOUT_THE_PATH = r"(?i)not.?(?:found|allowed)|no such|unknown|\b(?:url|path|route|endpoint|post)\b"


class _Servers:
    """What a run has learned of the servers that it asks."""

    def __init__(self) -> None:
        self.http = current_machine().local(Connections)
        self.throttles: defaultdict[str, Throttle] = defaultdict(Throttle)
        self.need_version: set[str] = set()  # the addresses that have turned out to want `/v1` after their paths
        self.windows: defaultdict[tuple[str, str], int] = defaultdict(int)
        self.changes: defaultdict[tuple[str, str], frozenset[str]] = defaultdict(frozenset)


class Client:
    """The sender of one model request. A method raises `BadSetting` or `MissingKey` before anything is sent."""

    def __init__(self, tries: Tries) -> None:
        self._servers = current_machine().local(_Servers)
        self._tries = tries

    def send(self, request: Request, listener: Listener | None = None) -> Reply | Fault:
        """`listener` hears a streamed reply as it comes."""
        if request.model.provider.startswith(CUSTOM):
            return self._custom(request.model).send(request, listener)
        route = _Route(request.model, self._servers, self._tries)
        provider, loaded = route.provider, (route.place.base, request.model.name)
        windows, changes = self._servers.windows, self._servers.changes
        request = _fitted(request, route.writer)

        def encode() -> WireRequest:
            nonlocal request
            if (request.window, request.changes) != (windows[loaded], changes[loaded]):
                request = request._replace(window=windows[loaded], changes=changes[loaded])
            return provider.encode(request, route.place.key)

        def begin() -> Streamed | None:
            if listener:
                listener.restart()
            return Streamed(provider, listener) if request.stream else None

        def within(window: int) -> Reply | Fault:
            # A model's window only grows, since each change has the server load the model again.
            windows[loaded] = max(windows[loaded], window)
            while True:
                outcome: Reply | Fault = route.post(encode, provider.decode, begin)
                if not isinstance(outcome, Fault) or not outcome.change or outcome.change in request.changes:
                    return outcome
                changes[loaded] |= {outcome.change}

        outcome = within(guess := provider.window(request, worst_case=False))
        if isinstance(outcome, Fault) and outcome.overflow and (most := provider.window(request, True)) > guess:
            outcome = within(most)
        if isinstance(outcome, Fault):
            return outcome
        may_be_cut_off = provider.SERVICE.hides_cut_off and outcome.stop in (Stop.END, Stop.TOOL_USE)
        if may_be_cut_off and responses.reached_cap(outcome, request):
            outcome = outcome._replace(stop=Stop.CUT_OFF)
        if outcome.detail:
            outcome = outcome._replace(detail=responses.printable(outcome.detail, request.model, route.place))
        return responses.settled(outcome, request, route.writer)

    def embed(self, request: EmbedRequest) -> Embeddings | Fault:
        if request.model.provider.startswith(CUSTOM):
            return self._custom(request.model).embed(request.texts)
        route = _Route(request.model, self._servers, self._tries)
        wire = route.provider.encode_embed(request, route.place.key)
        outcome: Embeddings | Fault = route.post(lambda: wire, route.provider.decode_embed)
        return outcome if isinstance(outcome, Fault) else responses.checked(outcome, len(request.texts))

    def count(self, request: Request) -> int | Fault:
        """An estimate where the provider has no endpoint for it, or a server that speaks its API leaves that out."""
        provider = adapter_for(request.model)
        if provider is None or provider.encode_count(request, None) is None:
            return estimated_tokens(request)
        route = _Route(request.model, self._servers, self._tries)
        wire = route.provider.encode_count(_fitted(request, route.writer), route.place.key)
        assert wire is not None
        outcome: int | Fault = route.post(lambda: wire, route.provider.decode_count)
        is_absent = isinstance(outcome, Fault) and outcome.status in _NO_SUCH_ENDPOINT and route.was_foreign
        return estimated_tokens(request) if is_absent else outcome

    def _custom(self, model: Settings) -> CustomRoute:
        from kavach.ai.transport.custom import CustomRoute

        return CustomRoute(model, self._servers.throttles[model.provider], self._tries)


def _fitted(request: Request, writer: str) -> Request:
    """The request without what only another provider than `writer` may see."""
    fresh = tuple([fitted for message in request.fresh if (fitted := for_provider(message, writer)).parts])
    if request.prefix is None:
        return request if fresh == request.messages else request._replace(messages=fresh)
    earlier = request.prefix.transcript.for_provider(writer)
    return request._replace(messages=(*earlier.messages, *fresh), prefix=earlier.prefix())


@lru_cache(maxsize=64)
def _writer(dialect: str, base: str) -> str:
    """Who may see opaque data again. Two servers that speak one API are two providers."""
    try:
        return f"{dialect} {address(base).origin}"
    except NoResponse:  # sending will say what is wrong with the address
        return dialect


@lru_cache(maxsize=64)
def _checked(*headers: tuple[str, str]) -> list[tuple[str, str]]:
    return checked_headers(dict(headers))


class _Route:
    """Sends one call to its model. The address and the key come from that model alone."""

    def __init__(self, model: Settings, servers: _Servers, tries: Tries) -> None:
        self.provider = adapter_for(model) or providers.require(model.provider)
        service = self.provider.SERVICE
        if service.access:
            self.place: endpoint.Endpoint = tasks.in_thread(partial(import_module(service.access).find, model, service))
        else:
            self.place = endpoint.find(model, service)
        self.writer = _writer(service.dialect or model.provider, self.place.base)
        self.was_foreign = False  # whether the last response was none that the provider's API gives
        self._renew: Sign | None = None  # of the last try's credentials
        self._has_renewed = False
        self._model = model
        self._http = http = servers.http
        self._need_version = servers.need_version
        self._tries = tries
        throttles = servers.throttles
        if self.place.base not in throttles:
            # No wider than the sockets, or requests would wait inside the throttle, where a 429 cannot hold them back.
            throttles[self.place.base] = Throttle(min(WIDEST_HOSTED if service.hosted else WIDEST, http.most_sockets))
        self._throttle = throttles[self.place.base]

    def post(
        self,
        encode: Callable[[], WireRequest],
        decode: Callable[[Any], T | Fault | None],
        begin: Callable[[], Streamed | None] = lambda: None,
    ) -> T | Fault:
        """`begin` is called before each try, and `encode` once that has its turn.

        Some services want nothing between their path and the API's, as in `/compat/chat/completions`, and others want
        `/v1`, as in `/api/v1/chat/completions`. Addresses do not say which, so that is tried after a 404.
        """

        def send() -> T | Fault:
            while True:
                outcome: T | Fault = self._throttle.send(
                    self._model, lambda: partial(self._try, encode, decode, begin())
                )
                if not (isinstance(outcome, Fault) and outcome.status == 401 and self._renew) or self._has_renewed:
                    return outcome
                # A token may be revoked before it expires.
                self.place, self._has_renewed = self.place._replace(sign=self._renew), True

        place = self.place
        if place.base in self._need_version:
            self.place = place._replace(replaced_version="")
            return send()
        outcome = send()
        if not self._is_unknown_path(outcome) or not place.may_want_version:
            return outcome
        self.place, was_foreign = place._replace(replaced_version=""), self.was_foreign
        if self._is_unknown_path(with_version := send()):
            self.place, self.was_foreign = place, was_foreign
            return outcome
        if not isinstance(with_version, Fault):
            self._need_version.add(place.base)
        return with_version

    def _is_unknown_path(self, outcome: object) -> bool:
        if not isinstance(outcome, Fault) or outcome.status not in _NO_SUCH_ENDPOINT:
            return False
        return self.was_foreign or bool(re.search(_ABOUT_THE_PATH, outcome.message))

    async def _try(
        self, encode: Callable[[], WireRequest], decode: Callable[[Any], Any], stream: Streamed | None
    ) -> Any:
        wire = encode()
        content = body_bytes(wire.body)
        url, headers = self.place.url(wire.path), self.place.headers(wire.headers | _JSON)
        if self.place.sign:
            try:
                url, headers, *_ = await self._signed(partial(self.place.sign, url, headers, content))
            except SignInFailed as failed:
                self._tries.begin()
                return self._ended(failed.fault, has_left=False)
        self._tries.begin(stream.usage if stream else Usage)
        try:
            response = await self._http.exchange(
                "POST",
                url,
                _checked(*headers.items()),
                content,
                timeout_ms=self._model.timeout,
                limit=REPLY_LIMIT,
                tap=stream.tap if stream else None,
                certificates=self.place.certificates,
            )
        except NoResponse as error:
            dropped = Fault(0, str(error), transient=True, wait=float("inf") if error.lasting else None)
            rest = (stream and stream.salvaged()) or dropped
            return self._ended(rest, has_left=error.sent, broke_off=isinstance(rest, Fault))
        except TooLarge:
            words = f"the provider's reply is larger than the limit of {REPLY_LIMIT // 1_000_000} MB"
            return self._ended(Fault(0, words))
        outcome = stream.read(response) if stream else responses.read(self.provider, response, decode)
        self.was_foreign = outcome is None
        if outcome is None:
            outcome = responses.foreign(self.provider, response, self._model, self.place)
        if isinstance(outcome, Fault):
            outcome = as_headers_say(outcome, response.headers, time.time())
        return self._ended(outcome)

    def _ended(self, outcome: T | Fault, has_left: bool = True, broke_off: bool = False) -> T | Fault:
        """Notes the end of a try, and gives its outcome with no key in it."""
        if isinstance(outcome, Fault):
            outcome = outcome._replace(message=responses.printable(outcome.message, self._model, self.place))
        self._tries.end(outcome, has_left, broke_off)
        return outcome

    async def _signed(self, sign: Callable[[], Signed]) -> Signed:
        from kavach.interp.tasks.threads import in_daemon_thread

        try:
            async with asyncio.timeout(self._model.timeout / 1000):
                signed = await in_daemon_thread(sign)
        except TimeoutError:
            raise SignInFailed("the provider", f"no answer came in {self._model.timeout} ms", may_pass=True) from None
        self.place, self._renew = self.place.knowing(*signed.secrets), signed.renew
        current_machine().local(IssuedTokens).add(signed.secrets)
        return signed
