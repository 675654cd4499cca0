"""Sends a request to its real provider: through the gate, over HTTP, and again if need be."""

import json
import random
import re
import time
from collections import defaultdict

from kavach.ai import endpoint, providers
from kavach.ai.gate import Gate
from kavach.ai.http import Http, NoResponse, Response, TooLarge, origin, parse_url
from kavach.ai.messages import Fault, Reply, Request, is_transient, well_formed
from kavach.ai.providers import Provider
from kavach.ai.retries import wait_asked, with_retries
from kavach.ai.settings import Settings
from kavach.interp import tasks
from kavach.interp.machine import current_machine

REPLY_LIMIT = 32_000_000
_LONGEST_MESSAGE = 2000
_LONGEST_QUOTE = 200
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Client:
    """One for each run."""

    def __init__(self) -> None:
        self._http = current_machine().local(Http)
        self._gates: defaultdict[str, Gate] = defaultdict(Gate)
        self._windows: defaultdict[tuple[str, str], int] = defaultdict(int)

    def send(self, request: Request) -> Reply | Fault:
        """Raises `BadSetting` or `MissingKey` before anything is sent."""
        model = request.model
        provider = providers.require(model.provider)
        place = endpoint.find(model, provider.SERVICE)
        gate = self._gates[place.base]
        loaded = place.base, model.name

        async def once() -> Reply | Fault:
            return await self._try(provider, place, request._replace(window=self._windows[loaded]))

        def within(window: int) -> Reply | Fault:
            # A model's window only grows, since each change has the server load the model again.
            self._windows[loaded] = max(self._windows[loaded], window)
            return with_retries(lambda: tasks.wait_for(gate.run(once)), model.retries, random.random)

        outcome = within(guess := provider.window(request, worst_case=False))
        if isinstance(outcome, Fault) and outcome.overflow and (most := provider.window(request, True)) > guess:
            return within(most)
        return outcome

    async def _try(self, provider: Provider, place: endpoint.Endpoint, request: Request) -> Reply | Fault:
        model = request.model
        path, headers, body = provider.encode(request, place.key)
        headers["content-type"] = "application/json"
        content = well_formed(_to_json(body)).encode()
        try:
            response = await self._http.exchange(
                "POST", place.base + path, headers, content, timeout_ms=model.timeout, limit=REPLY_LIMIT
            )
        except NoResponse as error:
            return Fault(0, str(error), transient=True, wait=float("inf") if error.lasting else None)
        except TooLarge:
            return Fault(0, f"the provider's reply is larger than the limit of {REPLY_LIMIT // 1_000_000} MB")
        outcome = _read(provider, response) or _foreign(provider, response, model, place.base)
        if isinstance(outcome, Fault):
            message = _printable(outcome.message, model, _LONGEST_MESSAGE)
            return outcome._replace(message=message, wait=wait_asked(response.headers, time.time()))
        parts = tuple([part._replace(text=well_formed(part.text)) for part in outcome.message.parts])
        detail = outcome.detail and _printable(outcome.detail, model, _LONGEST_MESSAGE)
        return outcome._replace(message=outcome.message._replace(parts=parts), detail=detail)


def _read(provider: Provider, response: Response) -> Reply | Fault | None:
    try:
        body = json.loads(response.body)
    except (ValueError, RecursionError):
        return None
    return (
        provider.decode(body)
        if 200 <= response.status < 300
        else provider.classify(response.status, response.headers, body)
    )


def _foreign(provider: Provider, response: Response, model: Settings, base: str) -> Fault:
    """Describes a response that the provider's API would not give."""
    status, place = response.status, origin(parse_url(base))
    if 300 <= status < 400:
        return Fault(status, f"{place} answered with a redirect, which is never followed: give the final address")
    text = response.body.decode(errors="replace").strip()
    if status < 300 and (not text or (text.startswith("{") and not _is_json(text))):
        return Fault(0, f"{place} sent {'only part of a reply' if text else 'an empty reply'}", transient=True)
    if not text:
        return Fault(status, f"{place} answered with status {status} and no message", is_transient(status))
    what = "a web page" if text.startswith("<") else "something else"
    words = _printable(re.sub(r"<[^<>]*>", " ", text) if text.startswith("<") else text, model, _LONGEST_QUOTE)
    message = f"{place} did not answer as {provider.SERVICE.title} does, but sent {what}: {words}"
    return Fault(status, message, is_transient(status))


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _printable(words: str, model: Settings, most: int) -> str:
    """A server's words on one line. The key is masked first, so that shortening cannot leave a piece of it."""
    line = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", endpoint.without_key(words, model)).strip()
    return well_formed(line if len(line) <= most else line[:most] + "...")
