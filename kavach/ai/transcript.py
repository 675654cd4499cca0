"""The messages with which one request after another begins.

A conversation is sent whole at each step, so anything done to all its messages makes a run's time grow with the square
of its length. A transcript only grows, and keeps what was worked out from each message: its size, its form for a
provider, and its JSON. A step then pays for its new messages, and for copying bytes.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable
from typing import Any

from kavach.ai.messages import Attachment, Message, Prefix, for_provider, size_of_parts
from kavach.data.json_text import well_formed

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Encoded:
    """Stands in a list of a request's body for many items that are JSON already."""

    def __init__(self) -> None:
        self.items = bytearray()  # each is followed by a comma
        self.messages = 0


class Transcript:
    """Its roles take turns, and each message has something that every provider sends."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._size = 0
        self._files: tuple[Attachment, ...] = ()
        self._fitted: dict[str, Transcript] = {}
        self._encoded: dict[Hashable, Encoded] = {}

    def add(self, message: Message) -> None:
        self.messages.append(message)
        self._size += size_of_parts(message.parts)
        self._files += tuple([part for part in message.parts if isinstance(part, Attachment)])

    def prefix(self) -> Prefix:
        return Prefix(self, len(self.messages), self._size, self._files)

    def for_provider(self, provider: str) -> Transcript:
        fitted = self._fitted.get(provider) or self._fitted.setdefault(provider, Transcript())
        for message in self.messages[len(fitted.messages) :]:
            fitted.add(for_provider(message, provider))
        return fitted

    def encoded(self, convert: Callable[[Message], list[dict[str, Any]]], variant: Hashable) -> Encoded:
        """`variant` stands for all that `convert` depends on, apart from the message and the provider."""
        found = self._encoded.setdefault(variant, Encoded())
        for message in self.messages[found.messages :]:
            found.items += b"".join([_bytes(turn) + b"," for turn in convert(message)])
            found.messages += 1
        return found


def body_bytes(body: dict[str, Any]) -> bytes:
    """An `Encoded` may stand first or second in one list at the top of the body, and never last."""
    for name, items in body.items():
        for at, item in enumerate(items[:2] if type(items) is list else ()):
            if type(item) is Encoded:
                rest = _bytes({other: value for other, value in body.items() if other != name})
                before = [_bytes(each) + b"," for each in items[:at]]
                after = _bytes(items[at + 1 :])[1:]
                return b"".join([rest[:-1], b",", _bytes(name), b":[", *before, item.items, after, b"}"])
    return _bytes(body)


def _bytes(tree: Any) -> bytes:
    return well_formed(_to_json(tree)).encode()
