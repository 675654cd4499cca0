"""The one message model. Each provider translates to and from it, and nothing above them knows a wire format."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol

from kavach.ai.settings import Settings
from kavach.check.types import STRING, Type
from kavach.data.json_text import well_formed
from kavach.named_tuple import NamedTuple

if TYPE_CHECKING:
    from kavach.ai.transcript import Transcript


class Text(NamedTuple):
    """`opaque` is what an adapter must send back unchanged with a part, such as a signature, in the adapter's own form.

    The client writes in `provider` where the part came from, and takes `opaque` off before the part goes anywhere else.
    So an adapter neither sets nor reads `provider`, and all the `opaque` that it is given is its own.
    """

    text: str
    opaque: dict[str, Any] | None = None
    provider: str = ""


class Thinking(NamedTuple):
    """What the model wrote before its answer, and never read as the answer. It is sent back only with `opaque`."""

    text: str
    opaque: dict[str, Any] | None = None
    provider: str = ""
    redacted: bool = False  # the provider withholds the text


class ToolCall(NamedTuple):
    id: str  # empty when the provider gives none; the client then makes one
    name: str
    arguments: str  # JSON text as the model wrote it, so perhaps empty, cut off or no JSON at all
    opaque: dict[str, Any] | None = None
    provider: str = ""


class ToolResult(NamedTuple):
    """The results for one reply come first in the next user message, in the order of the calls."""

    call_id: str
    name: str
    text: str
    is_error: bool = False


class Attachment(NamedTuple):
    media_type: str  # `image/png`, `image/jpeg`, `image/gif`, `image/webp` or `application/pdf`
    content: bytes
    name: str = ""

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")

    @property
    def base64(self) -> str:
        from binascii import b2a_base64

        return b2a_base64(self.content, newline=False).decode()


Written = Text | Thinking | ToolCall  # what a model can write
Part = Written | ToolResult | Attachment


class Message(NamedTuple):
    role: Literal["user", "assistant"]
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        return "".join([part.text for part in self.parts if type(part) is Text])


class _ToolFields(NamedTuple):
    name: str
    description: str
    parameters: dict[str, Any]  # the JSON Schema of an object


class Tool(_ToolFields):
    """A tool that is offered to the model. It keeps what is worked out from it, for the next step."""

    @cached_property
    def size(self) -> int:
        return size_of_texts([str(tuple(self))])

    @cached_property
    def fitted(self) -> dict[bool, Tool]:
        """What `tool_schemas.fitted` has made of it, by its `plain`."""
        return {}


class Prefix(NamedTuple):
    """What is known already of a request's first `length` messages, which are never all of them."""

    transcript: Transcript
    length: int
    size: int
    files: tuple[Attachment, ...]


class Request(NamedTuple):
    """One request to one model. It is the `detail` of an `Ai.ask` call, whose outcome is a `Reply` or a `Fault`."""

    model: Settings
    messages: tuple[Message, ...]
    answer: Type = STRING  # what the reply will be read as
    schema: dict[str, Any] | None = None  # set for structured output, in the provider's own dialect
    wrapped: bool = False  # whether the schema puts the answer inside `{"value": …}`
    window: int = 0  # the context to set aside, in tokens, where the provider leaves that to its caller
    tools: tuple[Tool, ...] = ()
    stream: bool = False
    cache: bool = False  # a later request will start as this one does, so cache markers are worth their price
    changes: frozenset[str] = frozenset()  # each `Fault.change` that this model has asked for in this run
    prefix: Prefix | None = None  # only saves work: `messages` is whole without it
    note: str = ""  # the text of the last part of the last message, if no later request will repeat that part
    is_reask: bool = False  # it tells the model what was wrong with its last answer
    # Logs and timelines leave out what these two mark, since erasing the turns that it came from would not find it.
    is_summary: bool = False
    recalled: int = 0  # how many first parts of the last message came before the run's prompt

    @property
    def fresh(self) -> tuple[Message, ...]:
        """The messages after the prefix."""
        return self.messages[self.prefix.length :] if self.prefix else self.messages


class EmbedRequest(NamedTuple):
    """One batch. It is the `detail` of an `Ai.embed` call, whose outcome is `Embeddings` or a `Fault`."""

    model: Settings
    texts: tuple[str, ...]


class CountRequest(NamedTuple):
    """The `detail` of an `Ai.count_tokens` call, whose outcome is the input tokens of `request`, or a `Fault`."""

    request: Request


class Usage(NamedTuple):
    """In tokens. `input` includes those read from and written to a cache, and `output` includes `reasoning`."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0


class Billing(NamedTuple):
    """What a reply says about its price, beside its tokens and its tier."""

    model: str = ""  # the one that answered, which a deployment, an alias or a router chose
    cost: str = ""  # in dollars, as a decimal number
    hour_cache_write: int = 0  # those of `Usage.cache_write` that are kept for an hour
    searches: int = 0  # of the web, by the provider
    region: str = ""  # where the model ran

    def stored(self) -> dict[str, str]:
        return {name: str(value) for name, value in self._asdict().items() if value}

    @staticmethod
    def from_stored(tree: dict[str, str]) -> Billing:
        return Billing(*[type(usual)(tree.get(name, usual)) for name, usual in Billing._field_defaults.items()])


class Stop(Enum):
    END = auto()
    TOOL_USE = auto()  # also for calls that an adapter calls `END`. A provider may give it with no call
    CUT_OFF = auto()
    WINDOW_FULL = auto()
    REFUSED = auto()
    OFF_SCHEMA = auto()  # the provider disowns the text, which must not be read
    BAD_CALL = auto()  # the model meant to call a tool, and the provider could not read the call
    UNSTATED = auto()  # the reply came whole with no reason; the client makes it `END`, `TOOL_USE` or `CUT_OFF`
    OTHER = auto()

    @property
    def is_early(self) -> bool:
        """Whether the model was stopped before it had finished."""
        return self not in (Stop.END, Stop.TOOL_USE, Stop.UNSTATED)


class Reply(NamedTuple):
    message: Message
    stop: Stop = Stop.END
    usage: Usage | None = None  # None when the provider reported none
    detail: str = ""  # the provider's words about the stop
    tier: str = ""  # how it was served, if the provider says: `standard`, `priority`, `flex`, `fast` and so on
    billing: Billing = Billing()


class Delta(NamedTuple):
    """A piece of a reply that is still coming. Tool calls come only whole, in the `Reply`."""

    kind: Literal["text", "thinking"]
    text: str


class Listener(Protocol):
    """Hears a reply as it comes. It is called between the turns of tasks, so it must not wait."""

    def restart(self) -> None:
        """A try begins, and all that came before is void."""

    def delta(self, delta: Delta) -> None: ...


class Embeddings(NamedTuple):
    vectors: list[list[float]]  # in the order of the texts
    usage: Usage | None = None
    billing: Billing = Billing()


class Fault(NamedTuple):
    """A request that got no reply. `status` is 0 when no HTTP status came."""

    status: int
    message: str
    transient: bool = False  # busy, down or late, so a resend or a fallback may do better
    overflow: bool = False  # the input does not fit the model's context
    wait: float | None = None  # seconds that the provider asks for; infinite when it says not to resend
    crowded: bool = False  # a 429 that our own other requests may have caused
    change: str = ""  # an adapter's name for a change that would mend it: the client resends with it in `changes`
    bad_call: bool = False  # the provider could not read the model's tool call, so the client makes this a `Reply`


def is_transient(status: int) -> bool:
    return status in (0, 408, 409, 429, 498) or status >= 500  # 498 is Groq's for a tier that is full


def user(text: str, attachments: tuple[Attachment, ...] = ()) -> Message:
    return Message("user", (*attachments, Text(well_formed(text))))


def assistant(text: str) -> Message:
    return Message("assistant", (Text(well_formed(text)),))


def for_provider(message: Message, provider: str) -> Message:
    """The message without what only another provider may see: its thinking, and its opaque data."""
    parts: list[Part] = []
    for part in message.parts:
        if not isinstance(part, Written) or (part.opaque is not None and part.provider == provider):
            parts.append(part)
        elif not isinstance(part, Thinking):
            is_bare = part.opaque is None and not part.provider
            parts.append(part if is_bare else part._replace(opaque=None, provider=""))
    return Message(message.role, tuple(parts))


def size_of(request: Request) -> int:
    """The bytes of all the text that the model will read. Attachments are not in it."""
    fixed = size_of_texts([request.model.instructions or ""]) + sum([tool.size for tool in request.tools])
    fresh = sum([size_of_parts(message.parts) for message in request.fresh])
    return fixed + fresh + (request.prefix.size if request.prefix else 0)


def size_of_parts(parts: Iterable[Part]) -> int:
    return size_of_texts([text_of(part) for part in parts])


def size_of_texts(texts: Iterable[str]) -> int:
    return sum([len(text.encode(errors="replace")) for text in texts])


def text_of(part: Part) -> str:
    if isinstance(part, ToolCall):
        return part.name + part.arguments
    return "" if isinstance(part, Attachment) else part.text


def attachments_of(request: Request) -> list[Attachment]:
    fresh = [part for message in request.fresh for part in message.parts if isinstance(part, Attachment)]
    return [*request.prefix.files, *fresh] if request.prefix else fresh
