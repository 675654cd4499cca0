"""Anthropic's Messages API."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from kavach.ai.messages import (
    Attachment,
    Billing,
    Delta,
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
)
from kavach.ai.providers import claude, errors, tool_schemas
from kavach.ai.providers.service import Service
from kavach.ai.providers.wire import (
    StreamDecoder,
    WireRequest,
    add_counts,
    arguments_in,
    arguments_of,
    billing,
    count,
    is_blank,
    merged,
    objects,
    tier,
    turns_of,
    with_arguments_lost,
    with_extra,
    word,
)
from kavach.ai.settings import BadSetting, Settings
from kavach.ai.transport.framing import BadStream, Event, ServerSentEvents

SERVICE = Service(
    "Anthropic's Messages API",
    "https://api.anthropic.com",
    ("KAVACH_AI_URL", "ANTHROPIC_BASE_URL"),
    "ANTHROPIC_API_KEY",
    hosted=True,
    token_variable="ANTHROPIC_AUTH_TOKEN",
    headers_variable="ANTHROPIC_CUSTOM_HEADERS",
)

fit_schema = claude.fit_schema
framing = ServerSentEvents

_VERSION = "2026-10-21"
_CACHED_INSTRUCTIONS = 4096  # characters; less is under the least that the API caches
_CACHE = {"type": "ephemeral"}
_COUNTED = ("model", "messages", "system", "tools", "thinking", "output_config")
_PIECES = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
_STOPS = {
    "": Stop.UNSTATED,
    "end_turn": Stop.END,
    "stop_sequence": Stop.END,
    "tool_use": Stop.TOOL_USE,
    "max_tokens": Stop.CUT_OFF,
    "model_context_window_exceeded": Stop.WINDOW_FULL,
    "refusal": Stop.REFUSED,
    "schema_enforcement_failed": Stop.OFF_SCHEMA,
}


def encode(request: Request, key: str | None) -> WireRequest:
    model = request.model
    unbind = claude.UNBIND in request.changes
    adaptive = claude.is_adaptive(model)
    with_thinking = adaptive or not unbind
    turns = turns_of(request, lambda message: [_turn(message, with_thinking)], with_thinking)
    body: dict[str, Any] = {"model": model.name, "max_tokens": model.max_tokens, "messages": turns}
    if model.instructions:
        marked = [{"type": "text", "text": model.instructions, "cache_control": _CACHE}]
        body["system"] = marked if len(model.instructions) >= _CACHED_INSTRUCTIONS else model.instructions
    if request.tools:
        body["tools"] = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in [tool_schemas.fitted(tool, plain=False) for tool in request.tools]
        ]
    if model.stop:
        body["stop_sequences"] = list(model.stop)
    if model.thinking is not None:
        body["thinking"] = claude.thinking(model)
    if model.effort:
        body["output_config"] = {"effort": model.effort.lower()}
    if request.schema is not None:
        body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": request.schema}
    body = with_extra(body, model, "stream")
    if request.stream:
        body["stream"] = True
    if request.cache and request.note:  # what is cached must end before the note, or it would never be read
        blocks = [block for part in request.messages[-1].parts if (block := _block(part))]
        turns[-1]["content"] = [*blocks[:-2], blocks[-2] | {"cache_control": _CACHE}, blocks[-1]]
    elif request.cache:
        body.setdefault("cache_control", _CACHE)
    headers = {"anthropic-version": _VERSION}
    if unbind and adaptive:
        headers["anthropic-beta"] = claude.BINDING_BETA
        body = merged({"thinking": {"type": "adaptive"}} | body, {"thinking": claude.BINDING})
    if key:
        headers |= {"authorization": f"Bearer {key}", "x-api-key": key}  # some compatible servers read only one
    return WireRequest("/v1/messages", headers, body)


def decode(body: Any) -> Reply | Fault | None:
    if fault := errors.inside(body):
        return fault
    match body:
        case {"content": list() | None as blocks} if "stop_reason" in body or body.get("role") == "assistant":
            if (parts := _parts(blocks or [])) is not None:
                reason, usage = str(body.get("stop_reason") or ""), body.get("usage")
                stop, detail = _STOPS.get(reason, Stop.OTHER), _why_it_stopped(body, reason)
                return Reply(Message("assistant", parts), stop, _usage(usage), detail, _tier(usage), _billing(body))
    return None


def classify(status: int, headers: Mapping[str, str], body: Any) -> Fault | None:
    if status in (404, 405, 501) and not (isinstance(body, dict) and "error" in body):
        return None  # a gateway has no such path
    fault = errors.classify(status, headers, body)
    return fault and claude.with_change(fault)


def embed_batch(model: Settings) -> NoReturn:
    raise BadSetting("Anthropic has no embeddings: give `ai.embed` a model with another `provider`")


def encode_count(request: Request, key: str | None) -> WireRequest:
    _, headers, body = encode(request, key)
    return WireRequest("/v1/messages/count_tokens", headers, {name: body[name] for name in _COUNTED if name in body})


def decode_count(body: Any) -> int | None:
    return count(body, "input_tokens") or None


def _turn(message: Message, with_thinking: bool) -> dict[str, Any]:
    if set(map(type, message.parts)) <= {Text}:
        return {"role": message.role, "content": message.text}
    parts = [part for part in message.parts if with_thinking or not isinstance(part, Thinking)]
    return {"role": message.role, "content": [block for part in parts if (block := _block(part))]}


def _block(part: Part) -> dict[str, Any] | None:
    """None for what the API would refuse: blank text, and thinking with no signature."""
    match part:
        case Text() if part.text.strip():
            return {"type": "text", "text": part.text}
        case Thinking(opaque=dict(opaque), redacted=True):
            return {"type": "redacted_thinking", **opaque}
        case Thinking(opaque=dict(opaque)):
            return {"type": "thinking", "thinking": part.text, **opaque}
        case ToolCall():
            return {"type": "tool_use", "id": _fit_id(part.id), "name": part.name, "input": arguments_of(part)}
        case ToolResult():
            content = {"content": part.text} if part.text.strip() else {}
            return {"type": "tool_result", "tool_use_id": _fit_id(part.call_id), "is_error": part.is_error, **content}
        case Attachment():
            source = {"type": "base64", "media_type": part.media_type, "data": part.base64}
            return {"type": "image" if part.is_image else "document", "source": source}
    return None


def _fit_id(id: str) -> str:
    """Another provider's may hold characters that this API refuses."""
    return re.sub(r"[^\w-]", lambda found: f"_{ord(found[0]):x}", id, flags=re.ASCII)


def _parts(blocks: list[Any]) -> tuple[Part, ...] | None:
    parts: list[Part] = []
    for block in blocks:
        match block:
            case {"type": "text", "text": str(text)}:
                parts.append(Text(text))
            case {"type": "thinking", "thinking": str(text)}:
                signature = block.get("signature")
                parts.append(Thinking(text, {"signature": signature} if signature else None))
            case {"type": "redacted_thinking", "data": str(data)}:
                parts.append(Thinking("", {"data": data}, redacted=True))
            case {"type": "tool_use", "id": str(id), "name": str(name)}:
                parts.append(ToolCall(id, name, _arguments(block)))
            case {"type": str(kind)} if kind not in ("text", "tool_use"):
                pass
            case _:
                return None
    return tuple(parts)


def _arguments(block: dict[str, Any]) -> str:
    streamed = block.get("partial_json")
    return arguments_in("input", block) if is_blank(streamed) else str(streamed)


def _why_it_stopped(body: dict[str, Any], reason: str) -> str:
    match body:
        case {"stop_details": {"explanation": str(explanation)}}:
            return explanation
    return "" if reason in _STOPS else reason


def _tier(usage: Any) -> str:
    """A standard `service_tier` says nothing of the speed, which costs more."""
    counts = usage if isinstance(usage, dict) else {}
    return tier(counts.get("speed"), None if counts.get("service_tier") == "standard" else counts.get("service_tier"))


def _usage(usage: Any) -> Usage | None:
    if not isinstance(usage, dict):
        return None
    input, output, read, written = _totals(usage, _token_counts)
    reasoning = count(usage.get("output_tokens_details"), "thinking_tokens")
    return Usage(input + read + written, output, read, written, reasoning)


def _token_counts(usage: dict[str, Any]) -> list[int]:
    names = "input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"
    return [count(usage, name) for name in names]


def _hour_cache_write(usage: dict[str, Any]) -> list[int]:
    return [count(usage.get("cache_creation"), "ephemeral_1h_input_tokens")]


def _totals(usage: dict[str, Any], counts: Callable[[dict[str, Any]], list[int]]) -> list[int]:
    """Counts over all of a request's iterations. The top level leaves out compaction and advisors."""
    if not usage.get("iterations"):
        return counts(usage)
    iterations = objects(usage["iterations"])
    apart = [usage, *[each for each in iterations if each.get("type") in ("compaction", "advisor_message")]]
    sums = [map(sum, zip(*map(counts, parts), strict=True)) for parts in (apart, [{}, *iterations])]
    return list(map(max, *sums))


def _billing(body: dict[str, Any]) -> Billing:
    usage = body["usage"] if isinstance(body.get("usage"), dict) else {}
    model, cost, *_ = billing(body.get("model"), usage)
    (hour_cache_write,) = _totals(usage, _hour_cache_write)
    searches = count(usage.get("server_tool_use"), "web_search_requests")
    region = "" if usage.get("inference_geo") in (None, "global", "not_available") else word(usage["inference_geo"])
    return Billing(model, cost, hour_cache_write, searches, region)


class _Stream(StreamDecoder):
    """Puts together the body that the request would have got without a stream."""

    def __init__(self) -> None:
        self._body: dict[str, Any] = {}
        self._usage: dict[str, Any] = {}
        self._blocks: dict[int, tuple[dict[str, Any], dict[str, list[str]]]] = {}  # each with its fields' pieces
        self._fault: Fault | None = None
        self._unfinished: set[int] = set()
        self._stopped = self._has_stray_arguments = False

    def feed(self, event: Event) -> list[Delta]:
        if event.data == "[DONE]":  # as some gateways add
            return []
        match data := event.json():
            case {"type": "message_start", "message": dict(message)}:
                self._body["model"] = message.get("model")
                add_counts(self._usage, message.get("usage"))
            case {"type": "content_block_start", "index": int(index), "content_block": dict(block)}:
                earlier = self._blocks.get(index)
                self._has_stray_arguments |= bool(earlier and earlier[1].get("partial_json"))
                self._blocks[index] = block, {}
                self._unfinished.add(index)
                return [delta for field in ("text", "thinking") for delta in self._add(index, field, block)]
            case {"type": "content_block_delta", "index": int(index), "delta": {"type": str(kind)} as delta} if (
                index in self._blocks
            ):
                if kind in _PIECES and not isinstance(delta.get(_PIECES[kind]), str):
                    raise BadStream("a delta holds no text")
                is_call = str(self._blocks[index][0].get("type")).endswith("tool_use")
                self._has_stray_arguments |= is_call != (kind == "input_json_delta") and not is_blank(
                    delta.get(_PIECES.get(kind, "type"))
                )
                return self._add(index, _PIECES.get(kind, ""), delta)
            case {"type": "content_block_stop", "index": int(index)}:
                self._unfinished.discard(index)
            case {"type": "message_delta", "delta": dict(delta)}:
                if not _STOPS.get(str(self._body.get("stop_reason") or ""), Stop.OTHER).is_early:
                    self._body |= {name: value for name, value in delta.items() if value}
                add_counts(self._usage, data.get("usage"))
            case {"type": "message_stop"}:
                self._stopped = True
            case _ if fault := errors.in_stream(data):
                self._fault = self._fault or fault
            case {"type": str(kind)} if kind not in ("content_block_start", "content_block_delta"):
                pass
            case _:
                raise BadStream("an event is not one of the API's")
        return []

    @property
    def usage(self) -> Usage | None:
        return _usage(self._usage)

    @property
    def outcome(self) -> Reply | Fault | None:
        is_whole = self._body.get("stop_reason") or (self._stopped and self._blocks and not self._unfinished)
        if self._fault or not is_whole:
            return self._fault
        blocks = {
            index: block | {field: "".join(texts) for field, texts in pieces.items()}
            for index, (block, pieces) in self._blocks.items()
        }
        reply = decode(self._body | {"role": "assistant", "content": [*blocks.values()], "usage": self._usage or None})
        if not isinstance(reply, Reply):
            return reply
        blank = {at for at, block in blocks.items() if block.get("type") == "tool_use" and is_blank(_arguments(block))}
        if reply.stop.is_early:
            blank -= {*list(blocks)[-1:]}  # the last is refused as cut off
        return (
            with_arguments_lost(reply) if blank & self._unfinished or (blank and self._has_stray_arguments) else reply
        )

    def _add(self, index: int, field: str, holder: Mapping[str, Any]) -> list[Delta]:
        if not isinstance(piece := holder.get(field), str):
            return []
        self._blocks[index][1].setdefault(field, []).append(piece)
        is_shown = piece and field in ("text", "thinking")
        return [Delta("text" if field == "text" else "thinking", piece)] if is_shown else []


stream = _Stream
