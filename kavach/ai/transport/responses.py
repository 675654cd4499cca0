"""Turns a provider's HTTP response, whole or streamed, into a checked reply or an error that is safe to show."""

import json
import math
import re
from collections.abc import Callable
from typing import Any, TypeVar

from kavach.ai.messages import (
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
    is_transient,
    size_of_texts,
)
from kavach.ai.meter import BYTES_A_TOKEN
from kavach.ai.providers import Provider
from kavach.ai.providers.wire import CountsEarly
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
    """The reader of one streamed response. Only its last event makes it a reply."""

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
            for event in self._framing.feed(chunk):
                for delta in self._decoder.feed(event):
                    self._pieces.append(delta.text)
                    if self._listener:
                        self._listener.delta(delta)
                self._began = True
        except BadStream as bad:
            self._broken = str(bad) or "an event cannot be read"

    def usage(self) -> Usage:
        """So far. The output that a provider has reported may lag behind what it has sent."""
        usage = (self._decoder.usage if isinstance(self._decoder, CountsEarly) else None) or Usage()
        return usage._replace(output=max(usage.output, -(-size_of_texts(self._pieces) // BYTES_A_TOKEN)))

    def reported(self) -> Fault | None:
        """The error that the provider sent before the connection broke, if it did."""
        outcome = self._decoder.outcome
        return outcome if isinstance(outcome, Fault) else None

    def read(self, response: Response) -> Reply | Fault | None:
        """A server may also answer with an error or a whole reply, and no stream."""
        outcome = self.reported() if self._broken else self._decoder.outcome
        outcome = outcome or read(self._provider, response, self._provider.decode)
        is_labelled = any(kind in response.headers.get("content-type", "") for kind in _STREAM_TYPES)
        if outcome or not (self._began or (is_labelled and response.status < 300)):
            return outcome
        why = f"broke: {self._broken}" if self._broken else "ended before the reply was complete"
        return Fault(0, f"the stream {why}", transient=True)


def read(provider: Provider, response: Response, decode: Callable[[Any], T | Fault | None]) -> T | Fault | None:
    """None means that the provider's API would not give this response."""
    try:
        body = json.loads(response.body)
    except (ValueError, RecursionError):
        return None
    return decode(body) if 200 <= response.status < 300 else provider.classify(response.status, response.headers, body)


def settled(reply: Reply, request: Request, writer: str) -> Reply:
    """With well-formed text, `writer` as the provider of all opaque data, and an id of its own for each call.

    Whoever keeps the request's prefix sees to the ids in that.
    """
    ids = {part.id for message in request.fresh for part in message.parts if isinstance(part, ToolCall)}
    parts: list[Part] = []
    stop = reply.stop
    for part in reply.message.parts:
        if isinstance(part, ToolCall):
            id, number = well_formed(part.id), len(ids)
            while not id or id in ids:
                id = f"call_{(number := number + 1)}"
            ids.add(id)
            part = part._replace(id=id, name=well_formed(part.name), arguments=well_formed(part.arguments))
            stop = Stop.TOOL_USE if stop is Stop.END else stop
        elif isinstance(part, Written):
            part = part._replace(text=well_formed(part.text))
        parts.append(part._replace(provider=writer) if isinstance(part, Written) and part.opaque is not None else part)
    return reply._replace(message=Message("assistant", tuple(parts)), stop=stop)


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
    if status < 300 and (not text or (text.startswith("{") and not _is_json(text))):
        return Fault(0, f"{place} sent {'only part of a reply' if text else 'an empty reply'}", transient=True)
    if not text:
        return Fault(status, f"{place} answered with status {status} and no message", is_transient(status))
    what = "a web page" if text.startswith("<") else "something else"
    words = printable(re.sub(r"<[^<>]*>", " ", text) if text.startswith("<") else text, model, endpoint, _LONGEST_QUOTE)
    message = f"{place} did not answer as {provider.SERVICE.title} does, but sent {what}: {words}"
    return Fault(status, message, is_transient(status))


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def printable(words: str, model: Settings, endpoint: Endpoint, most: int = _LONGEST_MESSAGE) -> str:
    """A server's words on one line. The key is masked first, so that shortening cannot leave a piece of it."""
    for secret in filter(None, endpoint.secrets):
        words = words.replace(secret, SECRET)
    line = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", without_key(words, model)).strip()
    return well_formed(line if len(line) <= most else line[:most] + "...")
