"""Ollama's own chat API.

Left to itself, Ollama drops what does not fit its context, both from a long prompt (`truncate`) and while it writes
a long answer (`shift`). Both are turned off, and each request says how much context it needs. A change in that size
makes Ollama load the model again, so sizes are powers of two.
"""

from typing import Any

from kavach.ai.messages import (
    Attachment,
    Delta,
    Embeddings,
    EmbedRequest,
    Fault,
    Message,
    Part,
    Reply,
    Request,
    Stop,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Usage,
    attachments_of,
    size_of,
)
from kavach.ai.providers import errors, tool_schemas
from kavach.ai.providers.service import Service
from kavach.ai.providers.wire import (
    StreamDecoder,
    WireRequest,
    arguments_in,
    arguments_of,
    bearer,
    count,
    turns_of,
    with_extra,
)
from kavach.ai.settings import BadSetting, Settings
from kavach.ai.transport.framing import BadStream, Event, JsonLines

SERVICE = Service(
    "Ollama's chat API",
    "http://127.0.0.1:11434",
    ("OLLAMA_HOST",),
    "OLLAMA_API_KEY",
    needs_key=False,
    bare_port=11434,
    structured=True,
)
classify = errors.classify
framing = JsonLines

_LEAST_WINDOW = 8192
_BYTES_A_TOKEN = 3  # a cautious guess; at worst it is 1
_TEMPLATE_TOKENS = 256
_IMAGE_BYTES = 8192  # the text that takes as much room as an image
_BATCH = 64
_STOPS = {"stop": Stop.END, "length": Stop.CUT_OFF}


def encode(request: Request, key: str | None) -> WireRequest:
    model = request.model
    turns = [{"role": "system", "content": model.instructions}] if model.instructions else []
    turns += turns_of(request, _turns)
    options: dict[str, Any] = {"num_predict": model.max_tokens}
    if model.stop:
        options["stop"] = list(model.stop)
    body = {"model": model.name, "messages": turns, "stream": request.stream, "truncate": False, "shift": False}
    body |= {"options": options}
    if (think := _think(model)) is not None:
        body["think"] = think
    if request.tools:
        tools = [tool_schemas.fitted(tool, plain=True) for tool in request.tools]
        body["tools"] = [{"type": "function", "function": tool._asdict()} for tool in tools]
    if request.schema is not None:
        if request.tools:
            raise BadSetting("on Ollama `structured: true` would keep the model from calling tools")
        body["format"] = request.schema
    tokens = request.window or window(request, worst_case=False)
    return WireRequest("/api/chat", bearer(key), _with_window(with_extra(body, model, "format"), tokens))


def decode(body: Any) -> Reply | Fault | None:
    match body:
        case {"error": error} if error:
            return errors.inside(body)
        case {"done": False}:
            return Fault(0, "Ollama stopped before the answer was complete", transient=True)
        case {"done": True, "message": {"content": str(text)} as message}:
            thought, calls = message.get("thinking"), _calls(message.get("tool_calls") or [])
            if calls is None:
                return None
            parts: list[Part] = [Thinking(thought)] if isinstance(thought, str) and thought else []
            parts += [Text(text), *calls] if text or not calls else calls
            reason = str(body.get("done_reason", "stop"))
            usage = Usage(count(body, "prompt_eval_count"), count(body, "eval_count")) if "eval_count" in body else None
            stop = Stop.TOOL_USE if calls and reason == "stop" else _STOPS.get(reason, Stop.OTHER)
            return Reply(Message("assistant", tuple(parts)), stop, usage, reason if stop is Stop.OTHER else "")
    return None


def embed_batch(model: Settings) -> int:
    return _BATCH


def encode_embed(request: EmbedRequest, key: str | None) -> WireRequest:
    body = {"model": request.model.name, "input": list(request.texts), "truncate": False, "options": {}}
    longest = max([len(text.encode(errors="replace")) for text in request.texts], default=0)
    whole = _with_window(with_extra(body, request.model), _rounded(longest))
    return WireRequest("/api/embed", bearer(key), whole)


def decode_embed(body: Any) -> Embeddings | Fault | None:
    match body:
        case {"embeddings": list(vectors)}:
            return Embeddings(vectors, Usage(count(body, "prompt_eval_count")))
    return errors.inside(body)


def fit_schema(schema: dict[str, Any], model: str) -> dict[str, Any] | None:
    return schema


def window(request: Request, worst_case: bool) -> int:
    size = size_of(request) + len(attachments_of(request)) * _IMAGE_BYTES
    return _rounded((size if worst_case else size // _BYTES_A_TOKEN) + request.model.max_tokens)


def _rounded(tokens: int) -> int:
    return max(_LEAST_WINDOW, 1 << (tokens + _TEMPLATE_TOKENS - 1).bit_length())


def _with_window(body: dict[str, Any], tokens: int) -> dict[str, Any]:
    body["options"].setdefault("num_ctx", tokens)
    return body


def _turns(message: Message) -> list[dict[str, Any]]:
    """Each tool result is a turn of its own."""
    results: list[dict[str, Any]] = []
    turn: dict[str, Any] = {"role": message.role, "content": message.text}
    for part in message.parts:
        match part:
            case ToolResult():
                content = f"Error: {part.text}" if part.is_error else part.text
                results.append(
                    {"role": "tool", "tool_name": part.name, "tool_call_id": part.call_id, "content": content}
                )
            case ToolCall():
                call = {"id": part.id, "function": {"name": part.name, "arguments": arguments_of(part)}}
                turn.setdefault("tool_calls", []).append(call)
            case Attachment(is_image=True):
                turn.setdefault("images", []).append(part.base64)
            case Attachment():
                raise BadSetting("Ollama takes no PDF in `attachments`: send its text, or its pages as images")
    return results if results and len(results) == len(message.parts) else [*results, turn]


def _calls(items: Any) -> list[ToolCall] | None:
    calls = []
    for item in items if isinstance(items, list) else [{}]:
        match item:
            case {"function": {"name": str(name)} as function, **rest}:
                arguments = arguments_in("arguments", function, item) or "{}"
                calls.append(ToolCall(str(rest.get("id") or ""), name, arguments))
            case _:
                return None
    return calls


def _think(model: Settings) -> bool | str | None:
    """Ollama has one setting for both: an effort is a level of thinking."""
    if model.effort is None:
        return model.thinking
    if model.effort == "XHigh":
        raise BadSetting("Ollama has no `effort: Effort.XHigh`: use `Effort.High` or `Effort.Max`")
    if model.thinking is False:
        raise BadSetting("on Ollama `effort` is how hard the model thinks, so it cannot go with `thinking: false`")
    return model.effort.lower()


class _Stream(StreamDecoder):
    """Puts together the body that the request would have got without a stream."""

    def __init__(self) -> None:
        self._text: list[str] = []
        self._thinking: list[str] = []
        self._calls: list[Any] = []
        self._last: dict[str, Any] | None = None

    def feed(self, event: Event) -> list[Delta]:
        line = event.json()
        if not isinstance(line, dict) or not line.keys() & {"error", "done"}:
            raise BadStream("a line is not one of the API's")
        if self._last is not None:
            return []
        if "error" in line or line["done"] is True:
            self._last = line
        message = line.get("message", {})
        if not isinstance(message, dict):
            raise BadStream("a line's message is no object")
        match message.get("thinking") or "", message.get("content") or "", message.get("tool_calls") or []:
            case str(thinking), str(text), list(calls):
                self._thinking.append(thinking)
                self._text.append(text)
                self._calls += calls
                return [delta for delta in (Delta("thinking", thinking), Delta("text", text)) if delta.text]
        raise BadStream("a line's message is not one of the API's")

    @property
    def outcome(self) -> Reply | Fault | None:
        if self._last is None:
            return None
        if "error" in self._last:
            return errors.inside(self._last)
        message = {"content": "".join(self._text), "thinking": "".join(self._thinking), "tool_calls": self._calls}
        return decode(self._last | {"message": message})


stream = _Stream
