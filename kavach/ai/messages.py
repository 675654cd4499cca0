"""The one message model. Each provider translates to and from it, and nothing above them knows a wire format."""

from __future__ import annotations

import re
from enum import Enum, auto
from typing import Any, Literal, NamedTuple

from kavach.ai.settings import Settings
from kavach.check.types import STRING, Type

_SURROGATE = re.compile("[\ud800-\udfff]")


class Text(NamedTuple):
    text: str


class Thinking(NamedTuple):
    """What the model wrote before its answer. It is never read as the answer."""

    text: str


Part = Text | Thinking


class Message(NamedTuple):
    role: Literal["user", "assistant"]
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        return "".join([part.text for part in self.parts if type(part) is Text])


class Request(NamedTuple):
    """One request to one model. It is the `detail` of an `Ai.ask` call, whose outcome is a `Reply` or a `Fault`."""

    model: Settings
    messages: tuple[Message, ...]
    answer: Type = STRING  # what the reply will be read as
    schema: dict[str, Any] | None = None  # set for structured output, in the provider's own dialect
    wrapped: bool = False  # whether the schema puts the answer inside `{"value": …}`
    window: int = 0  # the context to set aside, in tokens, where the provider leaves that to its caller


class Usage(NamedTuple):
    """In tokens. `input` includes those read from and written to a cache, and `output` includes `reasoning`."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0


class Stop(Enum):
    END = auto()
    CUT_OFF = auto()
    WINDOW_FULL = auto()
    REFUSED = auto()
    OFF_SCHEMA = auto()  # the provider disowns the text, which must not be read
    OTHER = auto()


class Reply(NamedTuple):
    message: Message
    stop: Stop = Stop.END
    usage: Usage | None = None  # None when the provider reported none
    detail: str = ""  # the provider's words about the stop


class Fault(NamedTuple):
    """A request that got no reply. `status` is 0 when no HTTP status came."""

    status: int
    message: str
    transient: bool = False  # busy, down or late, so a resend or a fallback may do better
    overflow: bool = False  # the input does not fit the model's context
    wait: float | None = None  # seconds that the provider asks for; infinite when it says not to resend
    crowded: bool = False  # a 429 that our own other requests may have caused


def is_transient(status: int) -> bool:
    return status in (0, 408, 429) or status >= 500


def well_formed(text: str) -> str:
    """`text` with U+FFFD for each lone surrogate, which UTF-8 cannot hold."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def user(text: str) -> Message:
    return Message("user", (Text(well_formed(text)),))


def assistant(text: str) -> Message:
    return Message("assistant", (Text(well_formed(text)),))
