"""Ollama's own chat API.

Left to itself, Ollama drops what does not fit its context, both from a long prompt (`truncate`) and while it writes
a long answer (`shift`). Both are turned off, and each request says how much context it needs. A change in that size
makes Ollama load the model again, so sizes are powers of two.
"""

from collections.abc import Mapping
from typing import Any

from kavach.ai.messages import Fault, Message, Part, Reply, Request, Stop, Text, Thinking, Usage, is_transient
from kavach.ai.providers.wire import Service, WireRequest, count, extra_fields, merged
from kavach.ai.settings import BadSetting, Settings

SERVICE = Service(
    "Ollama's chat API",
    "http://127.0.0.1:11434",
    ("OLLAMA_HOST",),
    "OLLAMA_API_KEY",
    needs_key=False,
    bare_port=11434,
    structured=True,
)

_LEAST_WINDOW = 8192
_BYTES_A_TOKEN = 3  # a cautious guess; at worst it is 1
_TEMPLATE_TOKENS = 256
_STOPS = {"stop": Stop.END, "length": Stop.CUT_OFF}


def encode(request: Request, key: str | None) -> WireRequest:
    model = request.model
    turns = [{"role": "system", "content": model.instructions}] if model.instructions else []
    turns += [{"role": message.role, "content": message.text} for message in request.messages]
    options: dict[str, Any] = {"num_predict": model.max_tokens}
    if model.stop:
        options["stop"] = list(model.stop)
    body = {"model": model.name, "messages": turns, "stream": False, "truncate": False, "shift": False}
    body |= {"options": options}
    if (think := _think(model)) is not None:
        body["think"] = think
    if request.schema is not None:
        body["format"] = request.schema
    extra = extra_fields(model.extra)
    if "format" in extra:
        raise BadSetting("`extra` cannot replace `format`, which Kavach sets")
    whole = merged(body, extra)
    whole["options"].setdefault("num_ctx", request.window or window(request, worst_case=False))
    return WireRequest("/api/chat", {"authorization": f"Bearer {key}"} if key else {}, whole)


def decode(body: Any) -> Reply | Fault | None:
    match body:
        case {"error": str(message)}:
            return Fault(200, message, overflow=_is_overflow(message))
        case {"done": False}:
            return Fault(0, "Ollama stopped before the answer was complete", transient=True)
        case {"done": True, "message": {"content": str(text)} as message}:
            thought = message.get("thinking")
            parts: list[Part] = [Thinking(thought)] if isinstance(thought, str) and thought else []
            reason = str(body.get("done_reason", "stop"))
            usage = Usage(count(body, "prompt_eval_count"), count(body, "eval_count")) if "eval_count" in body else None
            stop = _STOPS.get(reason, Stop.OTHER)
            return Reply(Message("assistant", (*parts, Text(text))), stop, usage, reason if stop is Stop.OTHER else "")
    return None


def classify(status: int, headers: Mapping[str, str], body: Any) -> Fault | None:
    match body:
        case {"error": str(message) | {"message": str(message)}}:
            return Fault(status, message, is_transient(status), overflow=_is_overflow(message))
    return None


def fit_schema(schema: dict[str, Any], model: str) -> dict[str, Any] | None:
    return schema


def window(request: Request, worst_case: bool) -> int:
    texts = [request.model.instructions or "", *[message.text for message in request.messages]]
    size = sum([len(text.encode(errors="replace")) for text in texts])
    needed = (size if worst_case else size // _BYTES_A_TOKEN) + _TEMPLATE_TOKENS + request.model.max_tokens
    return max(_LEAST_WINDOW, 1 << (needed - 1).bit_length())


def _think(model: Settings) -> bool | str | None:
    """Ollama has one setting for both: an effort is a level of thinking."""
    if model.effort is None:
        return model.thinking
    if model.effort == "XHigh":
        raise BadSetting("Ollama has no `effort: Effort.XHigh`: use `Effort.High` or `Effort.Max`")
    if model.thinking is False:
        raise BadSetting("on Ollama `effort` is how hard the model thinks, so it cannot go with `thinking: false`")
    return model.effort.lower()


def _is_overflow(message: str) -> bool:
    return "exceeds the context length" in message
