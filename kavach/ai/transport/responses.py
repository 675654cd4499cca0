"""Turns a provider's HTTP response, whole or streamed, into a checked reply or an error that is safe to show."""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from kavach.ai.messages import (
    Billing,
    Embeddings,
    Fault,
    Listener,
    Message,
    Part,
    Reply,
    Request,
    Stop,
    ToolCall,
    Usage,
    Written,
    size_of_parts,
    size_of_texts,
)
from kavach.ai.meter import BYTES_A_TOKEN
from kavach.ai.providers import Provider, errors
from kavach.ai.providers.tool_schemas import with_own_names
from kavach.ai.providers.wire import TIER_HEADER, is_blank, is_json, tier, with_arguments_lost
from kavach.ai.settings import Settings
from kavach.ai.transport.endpoint import Endpoint, without_key
from kavach.ai.transport.framing import BadStream
from kavach.data.json_text import well_formed
from kavach.interp.errors import SECRET
from kavach.net.http import Response, address

T = TypeVar("T")

_LONGEST_MESSAGE = 2000
_LONGEST_QUOTE = 200
_STREAM_TYPES = ("event-stream", "eventstream", "ndjson")


class Streamed:
    """The reader of one streamed response. It is a reply only once the provider has said that it is over."""

    def __init__(self, provider: Provider, listener: Listener | None) -> None:
        self._provider = provider
        self._framing = provider.framing()
        self._decoder = provider.stream()
        self._listener = listener
        self._began = False
        self._broken = ""
        self._pieces: list[str] = []

    def tap(self, chunk: bytes) -> None:
        if self._broken:
            return
        try:
            self._feed(chunk)
        except BadStream as bad:
            self._broken = str(bad) or "an event cannot be read"

    def _feed(self, chunk: bytes) -> None:
        for event in self._framing.feed(chunk):
            if event.name == "error":
                event = event._replace(data=errors.marked(event.data))
            for delta in self._decoder.feed(event):
                self._pieces.append(delta.text)
                if self._listener:
                    self._listener.delta(delta)
            self._began = True

    def usage(self) -> Usage:
        """So far. The output that a provider has reported may lag behind what it has sent."""
        usage = self._decoder.usage or Usage()
        return usage._replace(output=max(usage.output, _tokens(size_of_texts(self._pieces))))

    def salvaged(self) -> Reply | Fault | None:
        """The whole reply or the error that had come when the bytes ended, however they ended."""
        if self._began and not self._broken:
            with suppress(BadStream):  # the last event may lack only its line ends; one that is cut short is no JSON
                self._feed(b"\n\n")
        outcome = self._decoder.outcome
        if isinstance(outcome, Fault):
            return _bad_call(outcome, self.usage()) if outcome.bad_call else outcome
        return None if self._broken else outcome

    def read(self, response: Response) -> Reply | Fault | None:
        """A server may also answer with an error or a whole reply, and no stream."""
        self._decoder.end()
        outcome = _with_tier(self.salvaged(), response) or read(self._provider, response, self._provider.decode)
        is_labelled = any(kind in response.headers.get("content-type", "") for kind in _STREAM_TYPES)
        if outcome or not (self._began or (is_labelled and response.status < 300)):
            return outcome
        why = f"broke: {self._broken}" if self._broken else "ended before the reply was complete"
        return Fault(0, f"the stream {why}", transient=True)


def read(provider: Provider, response: Response, decode: Callable[[Any], T | Fault | None]) -> T | Reply | Fault | None:
    """None means that the provider's API would not give this response."""
    try:
        body = json.loads(response.body)
    except (ValueError, RecursionError):
        return None
    is_ok = 200 <= response.status < 300
    outcome = decode(body) if is_ok else provider.classify(response.status, response.headers, body)
    if isinstance(outcome, Fault) and outcome.bad_call and decode is provider.decode:
        return _bad_call(outcome, Usage())
    return _with_tier(outcome, response)


def _with_tier(outcome: T, response: Response) -> T | Reply:
    if isinstance(outcome, Reply) and TIER_HEADER in response.headers:
        return outcome._replace(tier=tier(outcome.tier, response.headers[TIER_HEADER]))
    return outcome


def _bad_call(fault: Fault, usage: Usage) -> Reply:
    """The model did write, and that is billed. The error's quote of it may be the only measure."""
    output = max(usage.output, _tokens(size_of_texts([fault.message])))
    return Reply(Message("assistant", ()), Stop.BAD_CALL, usage._replace(output=output), fault.message)


def _tokens(size: int) -> int:
    return -(-size // BYTES_A_TOKEN)


def reached_cap(reply: Reply, request: Request) -> bool:
    """Whether the reported output used up `max_tokens`. Output beyond it shows that reasoning does not count."""
    usage, cap = reply.usage or Usage(), request.model.max_tokens
    return usage.output == cap or usage.output - usage.reasoning >= cap


def _likely_stop(reply: Reply, request: Request) -> Stop:
    if not (reply.usage and reply.usage.output):
        reply = reply._replace(usage=Usage(output=_tokens(size_of_parts(reply.message.parts))))
    return Stop.CUT_OFF if reached_cap(reply, request) else Stop.END


def _may_lack_arguments(reply: Reply) -> bool:
    """Whether a call has none, while they may be in a call that cannot be read, or in what was cut off.

    A cut-off reply's last call is never run, so it is left to be refused with that reason.
    """
    calls = [part for part in reply.message.parts if isinstance(part, ToolCall)]
    if not calls:
        return False
    if reply.stop.is_early:
        return any(isinstance(part, ToolCall) and not part.arguments.strip() for part in reply.message.parts[:-1])
    written = [call for call in calls if call.arguments.strip()]
    return len(written) < len(calls) and not all(call.name and is_json(call.arguments) for call in written)


def _ends_on_defaults(reply: Reply, request: Request) -> bool:
    """Whether the last part calls a tool that has parameters with none. Some servers send `{}` before the arguments."""
    match reply.message.parts:
        case [*_, ToolCall(name=name, arguments=arguments)] if is_blank(arguments):
            return any(tool.name == name and tool.parameters.get("properties") != {} for tool in request.tools)
    return False


def settled(reply: Reply, request: Request, writer: str) -> Reply:
    """With well-formed text, `writer` as the provider of all opaque data, a stated stop, and an id for each call.

    Whoever keeps the request's prefix sees to the ids in that.
    """
    ids = {part.id for message in request.fresh for part in message.parts if isinstance(part, ToolCall)}
    parts: list[Part] = []
    is_unconfirmed = request.stream and reply.stop is Stop.UNSTATED and _ends_on_defaults(reply, request)
    if reply.stop is Stop.UNSTATED:
        reply = reply._replace(stop=_likely_stop(reply, request))
    if is_unconfirmed or (reply.stop is not Stop.BAD_CALL and _may_lack_arguments(reply)):
        reply = with_arguments_lost(reply)
    stop, billing = reply.stop, reply.billing
    if billing.model == request.model.name:  # not worth storing
        billing = Billing("", *billing[1:])
    for part in reply.message.parts:
        if isinstance(part, ToolCall):
            if stop is Stop.BAD_CALL:
                continue
            part = with_own_names(part, request.tools)
            id, number = well_formed(part.id), len(ids)
            while not id or id in ids:
                id = f"call_{(number := number + 1)}"
            ids.add(id)
            part = part._replace(id=id, name=well_formed(part.name), arguments=well_formed(part.arguments))
            stop = Stop.TOOL_USE if stop is Stop.END else stop
        elif isinstance(part, Written) and (text := well_formed(part.text)) != part.text:
            part = part._replace(text=text)
        parts.append(part._replace(provider=writer) if isinstance(part, Written) and part.opaque is not None else part)
    return Reply(Message("assistant", tuple(parts)), stop, reply.usage, reply.detail, reply.tier, billing)


def checked(embeddings: Embeddings, texts: int) -> Embeddings | Fault:
    vectors = embeddings.vectors
    if len(vectors) != texts:
        return Fault(200, f"the provider gave {len(vectors)} vectors for {texts} texts")
    if not all(_is_vector(vector) and len(vector) == len(vectors[0]) for vector in vectors):
        return Fault(200, "the provider's vectors are not lists of finite numbers, all of one length")
    return embeddings._replace(vectors=[list(map(float, vector)) for vector in vectors])


def _is_vector(vector: Any) -> bool:
    if not isinstance(vector, list) or not vector or not set(map(type, vector)) <= {int, float}:
        return False
    try:
        return all(map(math.isfinite, vector))
    except OverflowError:
        return False


def foreign(provider: Provider, response: Response, model: Settings, endpoint: Endpoint) -> Fault:
    """Describes a response that the provider's API would not give."""
    status, place = response.status, address(endpoint.base).origin
    if 300 <= status < 400:
        return Fault(status, f"{place} answered with a redirect, which is never followed: give the final address")
    text = response.body.decode(errors="replace").strip()
    if status < 300 and (not text or (text.startswith("{") and not is_json(text))):
        return Fault(0, f"{place} sent {'only part of a reply' if text else 'an empty reply'}", transient=True)
    if not text:
        return errors.fault(status, f"{place} answered with status {status} and no message")
    what = "a web page" if text.startswith("<") else "something else"
    words = printable(re.sub(r"<[^<>]*>", " ", text) if text.startswith("<") else text, model, endpoint, _LONGEST_QUOTE)
    message = f"{place} did not answer as {provider.SERVICE.title} does, but sent {what}: {words}"
    return Fault(status, message) if status < 300 else errors.fault(status, text)._replace(message=message)


def printable(words: str, model: Settings, endpoint: Endpoint, most: int = _LONGEST_MESSAGE) -> str:
    """A server's words on one line. The key is masked first, so that shortening cannot leave a piece of it."""
    for secret in filter(None, endpoint.secrets):
        words = words.replace(secret, SECRET)
    line = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", without_key(words, model)).strip()
    return well_formed(line if len(line) <= most else line[:most] + "...")
