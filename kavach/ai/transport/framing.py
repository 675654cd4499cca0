"""Splits the bytes of a streamed response into events, the same however they arrive.

Lines end at CR, LF or CRLF and nowhere else, since JSON text may hold U+2028 and its like. Bytes are decoded only as
whole lines, so a character may span chunks. Time is linear in the bytes. A line is read only once it has ended.
"""

import re
from typing import Any, Protocol

from kavach.named_tuple import NamedTuple

_FIELD = re.compile(r"[\w-]*|\s+")
_USUAL_FIELDS = frozenset({"data", "event", ""})


class BadStream(Exception):
    """The error for a stream that holds what its API would not send."""


class Event(NamedTuple):
    """One message of a stream."""

    name: str  # empty where the framing gives none
    data: str

    def json(self) -> Any:
        import json

        try:
            return json.loads(self.data)
        except (ValueError, RecursionError):
            raise BadStream("an event is not JSON") from None


class Framing(Protocol):
    """A parser that splits a stream into events."""

    def feed(self, chunk: bytes) -> list[Event]:
        """The events that this chunk completes. May raise `BadStream`."""


class _Lines:
    def __init__(self) -> None:
        self._open = bytearray()
        self._after_cr = False
        self._encoding = "utf-8-sig"  # only the first line may start with a byte-order mark

    def feed(self, chunk: bytes) -> list[str]:
        if not chunk:
            return []
        rest = chunk.removeprefix(b"\n") if self._after_cr else chunk
        self._after_cr = chunk.endswith(b"\r")
        ended, line_end, unended = rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n").rpartition(b"\n")
        if not line_end:
            self._open += unended
            return []
        text = (self._open + ended).decode(self._encoding, errors="replace")
        self._open, self._encoding = bytearray(unended), "utf-8"
        return text.split("\n")


class JsonLines:
    """The framing in which each line is an event."""

    def __init__(self) -> None:
        self._lines = _Lines()

    def feed(self, chunk: bytes) -> list[Event]:
        return [Event("", line) for line in self._lines.feed(chunk) if line.strip()]


class ServerSentEvents:
    """The framing of `text/event-stream`.

    A server that fails part-way may write its error as it would a whole body. So once events have begun, lines that are
    no fields make an event of their own.
    """

    def __init__(self) -> None:
        self._lines = _Lines()
        self._name = ""
        self._data: list[str] = []
        self._stray: list[str] = []
        self._has_begun = False

    def feed(self, chunk: bytes) -> list[Event]:
        events = []
        for line in self._lines.feed(chunk):
            field, _, value = line.partition(":")
            if field not in _USUAL_FIELDS and not _FIELD.fullmatch(field):
                self._stray += [line] * self._has_begun
                continue
            if self._stray and not field.isspace():
                events.append(Event("", "\n".join(self._stray)))
                self._stray = []
            if field == "data":
                self._has_begun = True
                self._data.append(value.removeprefix(" "))
            elif field == "error":  # llama.cpp has sent its errors in a field of its own
                self._data.append(f'{{"error":{value}}}')
            elif field == "event":
                self._name = value.removeprefix(" ")
            elif not line:
                if (data := "\n".join(self._data)) or self._name == "error":
                    events.append(Event(self._name, data))
                self._name, self._data = "", []
        return events
