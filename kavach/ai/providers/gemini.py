"""Google's Gemini API. A part's `opaque` is its thought signature, which must go back on that very part."""

import re
from collections.abc import Iterator
from itertools import groupby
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
    Tool,
    ToolCall,
    ToolResult,
    Usage,
    Written,
)
from kavach.ai.providers import errors, tool_schemas
from kavach.ai.providers.service import Service
from kavach.ai.providers.wire import (
    StreamDecoder,
    WireRequest,
    add_counts,
    arguments_in,
    arguments_of,
    billing,
    count,
    objects,
    path_segment,
    tier,
    turns_of,
    with_arguments_lost,
    with_extra,
    with_total,
    word,
)
from kavach.ai.settings import BadSetting, Settings
from kavach.ai.transport.framing import BadStream, Event, ServerSentEvents

SERVICE = Service(
    "the Gemini API",
    "https://generativelanguage.googleapis.com",
    ("GOOGLE_GEMINI_BASE_URL",),
    "GOOGLE_API_KEY",
    second_key_variable="GEMINI_API_KEY",
    version="/v1beta",
    hosted=True,
)

classify = errors.classify
framing = ServerSentEvents

_MOST_TEXTS = 100
_MOST_STOPS = 5
_SIGNATURE = "thoughtSignature"
_UNSIGNED = "skip_thought_signature_validator"
_BUDGETS = {"Low": 1024, "Medium": 8192, "High": 24576}
_KEPT_KEYWORDS = ("type", "enum", "format", "required", "description", "additionalProperties")
_REFUSALS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR")
_BAD_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "MALFORMED_RESPONSE")
_STOPS = {"STOP": Stop.END, "MAX_TOKENS": Stop.CUT_OFF, "CONTINUATION": Stop.CUT_OFF}


def encode(request: Request, key: str | None) -> WireRequest:
    model = request.model
    config: dict[str, Any] = {"maxOutputTokens": model.max_tokens}
    turns = turns_of(request, lambda message: [turn] if (turn := _turn(message))["parts"] else [])
    body: dict[str, Any] = {"contents": turns, "generationConfig": config}
    if model.instructions:
        body["systemInstruction"] = {"parts": [{"text": model.instructions}]}
    if len(model.stop) > _MOST_STOPS:
        raise BadSetting(f"Gemini takes at most {_MOST_STOPS} texts in `stop`")
    if model.stop:
        config["stopSequences"] = list(model.stop)
    if thinking := _thinking(model):
        config["thinkingConfig"] = thinking
    if request.schema is not None:
        if request.tools and _is_before_3(model.name):
            raise BadSetting(f"`{model.name}` cannot take `structured: true` together with tools")
        config |= {"responseMimeType": "application/json", "responseJsonSchema": request.schema}
    if request.tools:
        body["tools"] = [{"functionDeclarations": [_declaration(tool) for tool in request.tools]}]
    method = "streamGenerateContent?alt=sse" if request.stream else "generateContent"
    return _call(model, method, key, with_extra(body, model))


def decode(body: Any) -> Reply | Fault | None:
    reading = _Stream()
    try:
        reading.add(body)
    except BadStream:
        return None
    return reading.outcome or (reading.reply(Stop.UNSTATED, "") if reading.parts else None)


class _Stream(StreamDecoder):
    """Each chunk looks like a reply. No event marks the end, so a stop reason must."""

    def __init__(self) -> None:
        self.parts: list[Written] = []
        self._stop: tuple[Stop, str] | None = None
        self._fault: Fault | None = None
        self._usage: dict[str, Any] = {}
        self._model = ""
        self._searches = 0
        self._has_split_call = False

    def feed(self, event: Event) -> list[Delta]:
        chunk = event.json()
        self._fault = self._fault or errors.in_stream(chunk)
        return self.add(chunk)

    def add(self, chunk: Any) -> list[Delta]:
        if not isinstance(chunk, dict):
            raise BadStream("an event is not an object")
        add_counts(self._usage, chunk.get("usageMetadata"))
        self._model = word(chunk.get("modelVersion")) or self._model
        match chunk:
            case {"error": error} if error:
                self._fault = self._fault or errors.inside(chunk)
            case {"candidates": [dict(candidate), *_]} if not candidate.get("index"):
                is_open = not (self._stop and self._stop[0].is_early)
                if is_open and (reason := candidate.get("finishReason")) and reason != "FINISH_REASON_UNSPECIFIED":
                    self._stop = _stop(str(reason), candidate.get("finishMessage"))
                match candidate:
                    case {"groundingMetadata": {"webSearchQueries": list(queries)}}:
                        self._searches = max(self._searches, len(list(filter(None, queries))))
                content = candidate.get("content")
                blocks = objects(content.get("parts") if isinstance(content, dict) else None)
                parts = [part for block in blocks if (part := _part(block))]
                self.parts += parts
                calls = objects([block.get("functionCall") for block in blocks])
                self._has_split_call |= any(call.get("willContinue") or not call.get("name") for call in calls)
                shown = [part for part in parts if not isinstance(part, ToolCall) and part.text]
                return [Delta("text" if isinstance(part, Text) else "thinking", part.text) for part in shown]
            case {"promptFeedback": {"blockReason": str(reason)}}:
                self._stop = Stop.REFUSED, f"the prompt was blocked: {reason}"
        return []

    @property
    def usage(self) -> Usage | None:
        return _usage(self._usage or None)

    @property
    def outcome(self) -> Reply | Fault | None:
        if self._fault or not self._stop:
            return self._fault
        return self.reply(*self._stop)

    def reply(self, stop: Stop, detail: str) -> Reply:
        served = tier(self._usage.get("trafficType"), self._usage.get("serviceTier"))
        searches = min(self._searches, 1) if _is_before_3(self._model) else self._searches  # billed by the prompt
        billed = billing(self._model)._replace(searches=searches)
        reply = Reply(Message("assistant", tuple(_joined(self.parts))), stop, self.usage, detail, served, billed)
        return with_arguments_lost(reply) if self._has_split_call and stop is not Stop.BAD_CALL else reply


stream = _Stream


def embed_batch(model: Settings) -> int:
    return _MOST_TEXTS


def encode_embed(request: EmbedRequest, key: str | None) -> WireRequest:
    model = request.model
    each = [{"model": _resource(model), "content": {"parts": [{"text": text}]}} for text in request.texts]
    return _call(model, "batchEmbedContents", key, {"requests": [with_extra(one, model) for one in each]})


def decode_embed(body: Any) -> Embeddings | None:
    match body:
        case {"embeddings": list(items)}:
            vectors = [item["values"] for item in objects(items) if isinstance(item.get("values"), list)]
            return Embeddings(vectors, _usage(body.get("usageMetadata")))
    return None


def encode_count(request: Request, key: str | None) -> WireRequest:
    """Only a whole request can hold instructions and tools."""
    whole = encode(request, key).body | {"model": _resource(request.model)}
    return _call(request.model, "countTokens", key, {"generateContentRequest": whole})


def decode_count(body: Any) -> int | None:
    match body:
        case {"totalTokens": int(tokens)}:
            return tokens
    return None


def fit_schema(schema: dict[str, Any], model: str) -> dict[str, Any] | None:
    """A type may hold itself only through a field that can be left out."""
    from graphlib import CycleError, TopologicalSorter

    needs = {f"#/$defs/{name}": set(_needed(definition)) for name, definition in schema.get("$defs", {}).items()}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError:
        return None
    return _fitted(schema)


def _needed(schema: dict[str, Any]) -> Iterator[str]:
    """The references that are reached through required fields alone."""
    if "$ref" in schema:
        yield schema["$ref"]
    fields = [schema["properties"][name] for name in schema.get("required", ())]
    for inner in [*fields, *schema.get("anyOf", ()), *([schema["items"]] if "items" in schema else [])]:
        yield from _needed(inner)


def _fitted(schema: dict[str, Any]) -> dict[str, Any]:
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}  # nothing may stand beside it
    fitted = {keyword: schema[keyword] for keyword in _KEPT_KEYWORDS if keyword in schema}
    if "items" in schema:
        fitted["items"] = _fitted(schema["items"])
    if "anyOf" in schema:
        fitted["anyOf"] = [_fitted(option) for option in schema["anyOf"]]
    for keyword in ("properties", "$defs"):
        if keyword in schema:
            fitted[keyword] = {name: _fitted(inner) for name, inner in schema[keyword].items()}
    return fitted


def _resource(model: Settings) -> str:
    return f"models/{model.name.removeprefix('models/')}"


def _call(model: Settings, method: str, key: str | None, body: dict[str, Any]) -> WireRequest:
    path = f"/v1beta/models/{path_segment(model.name.removeprefix('models/'))}:{method}"
    return WireRequest(path, {"x-goog-api-key": key} if key else {}, body)


def _is_before_3(name: str) -> bool:
    return re.search(r"gemini-[12]\b", name) is not None


def _thinking(model: Settings) -> dict[str, Any]:
    budgeted = _is_before_3(model.name)
    if model.thinking is False:
        if not budgeted or "-pro" in model.name:
            raise BadSetting(f"`{model.name}` always thinks, so it cannot take `thinking: false`; lower its `effort`")
        if model.effort:
            raise BadSetting("on Gemini `effort` is how hard the model thinks, so it cannot go with `thinking: false`")
        return {"thinkingBudget": 0}
    config: dict[str, Any] = {"includeThoughts": True} if model.thinking else {}
    if model.effort == "Max" or (budgeted and model.effort == "XHigh"):
        raise BadSetting(f"`{model.name}` has no `effort: Effort.{model.effort}`: use `Effort.High`")
    if model.effort and budgeted and _BUDGETS[model.effort] >= model.max_tokens:
        budget = f"{_BUDGETS[model.effort]:,} tokens"
        raise BadSetting(f"on `{model.name}`, this `effort` thinks for up to {budget}: raise `max_tokens` above that")
    if model.effort:
        config |= {"thinkingBudget": _BUDGETS[model.effort]} if budgeted else {"thinkingLevel": model.effort.upper()}
    elif model.thinking and budgeted:
        config["thinkingBudget"] = -1  # as much as the model sees fit
    return config


def _declaration(tool: Tool) -> dict[str, Any]:
    name, description, parameters = tool_schemas.fitted(tool, plain=True)
    return {"name": name, "description": description, "parametersJsonSchema": parameters}


def _turn(message: Message) -> dict[str, Any]:
    blocks = [block for part in message.parts if (block := _block(part)) != {"text": ""}]
    if first_call := next((block for block in blocks if "functionCall" in block), None):
        first_call.setdefault(_SIGNATURE, _UNSIGNED)
    return {"role": "user" if message.role == "user" else "model", "parts": blocks}


def _block(part: Part) -> dict[str, Any]:
    match part:
        case Text(text, kept):
            return {"text": text, **(kept or {})}
        case Thinking(text, kept):
            return {"text": text, "thought": True, **(kept or {})}
        case ToolCall(id, name, _, kept):
            return {"functionCall": {"id": id, "name": name, "args": arguments_of(part)}, **(kept or {})}
        case ToolResult(id, name, text, failed):
            return {"functionResponse": {"id": id, "name": name, "response": {"error" if failed else "output": text}}}
        case Attachment():
            return {"inlineData": {"mimeType": part.media_type, "data": part.base64}}


def _part(block: dict[str, Any]) -> Written | None:
    kept = {_SIGNATURE: block[_SIGNATURE]} if block.get(_SIGNATURE) else None
    match block:
        case {"functionCall": {"name": str(name)} as call}:
            arguments = arguments_in("args", call) or "{}"
            return ToolCall(str(call.get("id") or ""), name, arguments, kept)
        case {"text": str(text)} if text or kept:
            return Thinking(text, kept) if block.get("thought") else Text(text, kept)
    return None


def _joined(parts: list[Written]) -> Iterator[Written]:
    """A run of text, or of thinking, becomes one part. A signed part stays apart."""
    for kind, run in groupby(parts, lambda part: None if part.opaque else type(part)):
        if kind is Text or kind is Thinking:
            text = "".join([part.text for part in run if not isinstance(part, ToolCall)])
            yield Text(text) if kind is Text else Thinking(text)
        else:
            yield from run


def _stop(reason: str, words: Any) -> tuple[Stop, str]:
    if reason in _STOPS:
        return _STOPS[reason], ""
    is_refusal = reason.removeprefix("IMAGE_") in _REFUSALS
    stop = Stop.REFUSED if is_refusal else Stop.BAD_CALL if reason in _BAD_CALLS else Stop.OTHER
    return stop, f"{reason}: {words}" if words else reason


def _usage(usage: Any) -> Usage | None:
    if not isinstance(usage, dict):
        return None
    thoughts, cached = count(usage, "thoughtsTokenCount"), count(usage, "cachedContentTokenCount")
    input = count(usage, "promptTokenCount") + count(usage, "toolUsePromptTokenCount")
    output = count(usage, "candidatesTokenCount") + thoughts
    return with_total(Usage(input, output, cached, 0, thoughts), count(usage, "totalTokenCount"))
