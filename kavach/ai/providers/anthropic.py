"""Anthropic's Messages API."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from kavach.ai.messages import Fault, Message, Part, Reply, Request, Stop, Text, Thinking, Usage, is_transient
from kavach.ai.providers.wire import Service, WireRequest, count, extra_fields, merged
from kavach.ai.settings import BadSetting, Settings

SERVICE = Service(
    "Anthropic's Messages API",
    "https://api.anthropic.com",
    ("KAVACH_AI_URL", "ANTHROPIC_BASE_URL"),
    "ANTHROPIC_API_KEY",
)

_VERSION = "2026-10-21"
_LEAST_BUDGET = 1024
_MOST_OPTIONAL = 24
_MOST_UNIONS = 16
_STOPS = {
    "end_turn": Stop.END,
    "stop_sequence": Stop.END,
    "max_tokens": Stop.CUT_OFF,
    "model_context_window_exceeded": Stop.WINDOW_FULL,
    "refusal": Stop.REFUSED,
    "schema_enforcement_failed": Stop.OFF_SCHEMA,
}
_STATUS_OF = {"overloaded_error": 529, "api_error": 500, "timeout_error": 504, "rate_limit_error": 429}
_KEPT_KEYWORDS = ("type", "enum", "const", "required", "description")
_FORMATS = ("date", "date-time")


def encode(request: Request, key: str | None) -> WireRequest:
    model = request.model
    turns = [{"role": message.role, "content": message.text} for message in request.messages]
    body: dict[str, Any] = {"model": model.name, "max_tokens": model.max_tokens, "messages": turns}
    if model.instructions:
        body["system"] = model.instructions
    if model.stop:
        body["stop_sequences"] = list(model.stop)
    if model.thinking is not None:
        body["thinking"] = _thinking_on(model) if model.thinking else _thinking_off(model)
    if model.effort:
        body["output_config"] = {"effort": model.effort.lower()}
    if request.schema is not None:
        body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": request.schema}
    extra = extra_fields(model.extra)
    if "stream" in extra:
        raise BadSetting("`extra` cannot replace `stream`, which Kavach sets")
    headers = {"anthropic-version": _VERSION}
    if key:
        headers |= {"authorization": f"Bearer {key}", "x-api-key": key}  # some compatible servers read only one
    return WireRequest("/v1/messages", headers, merged(body, extra))


def decode(body: Any) -> Reply | Fault | None:
    match body:
        case {"type": "error", "error": {"type": str(kind)}}:
            return classify(_STATUS_OF.get(kind, 200), {}, body)
        case {"content": list(blocks), "stop_reason": str(stop)}:
            parts = _parts(blocks)
            if parts is not None:
                message = Message("assistant", parts)
                return Reply(message, _STOPS.get(stop, Stop.OTHER), _usage(body.get("usage")), _why_it_stopped(body))
    return None


def classify(status: int, headers: Mapping[str, str], body: Any) -> Fault | None:
    match body:
        case {"error": {"message": str(message), "details": {"error_code": "enforced_spend_limit_reached"}}}:
            return Fault(status, message)
        case {"error": {"message": str(message)} | str(message)}:
            return Fault(status, message, is_transient(status), overflow="prompt is too long" in message)
    return None


def fit_schema(schema: dict[str, Any], model: str) -> dict[str, Any] | None:
    """Bounds are left out, since the reader checks them anyway. Recursion, or too many choices, cannot be sent."""
    fitting = _Fitting(schema.get("$defs", {}))
    try:
        fitted = fitting.node(schema)
    except _Recursive:
        return None
    if fitting.done:
        fitted["$defs"] = fitting.done
    crowded = fitting.counts["optional"] > _MOST_OPTIONAL or fitting.counts["union"] > _MOST_UNIONS
    return None if crowded and _release(model)[1] < (5, 6) else fitted


def window(request: Request, worst_case: bool) -> int:
    return 0


def _release(name: str) -> tuple[str, tuple[int, int]]:
    """The family and version in a model's name. Any other name is taken to be a model of today with no quirks."""
    found = re.search(r"claude-(?:([a-z]+)-)?(\d\d?)(?:[-.](\d\d?))?(?!\d)", name)
    return (found[1] or "", (int(found[2]), int(found[3] or 0))) if found else ("", (5, 0))


def _thinking_on(model: Settings) -> dict[str, Any]:
    if _release(model.name)[1] >= (4, 6):
        return {"type": "adaptive", "display": "summarized"}
    if model.max_tokens <= _LEAST_BUDGET:
        raise BadSetting(f"`thinking: true` on `{model.name}` needs a `max_tokens` above {_LEAST_BUDGET:,}")
    return {"type": "enabled", "budget_tokens": max(_LEAST_BUDGET, model.max_tokens // 2)}


def _thinking_off(model: Settings) -> dict[str, Any]:
    family, version = release = _release(model.name)
    if family == "fable" or (family == "opus" and version >= (5, 5)) or (family == "sonnet" and version >= (5, 6)):
        raise BadSetting(f"`{model.name}` always thinks, so it cannot take `thinking: false`; lower its `effort`")
    if release == ("haiku", (5, 5)) and model.effort in ("XHigh", "Max"):
        raise BadSetting(f"`{model.name}` cannot take `thinking: false` with `effort: Effort.{model.effort}`")
    return {"type": "between_tools" if release == ("sonnet", (5, 5)) else "disabled"}


def _parts(blocks: list[Any]) -> tuple[Part, ...] | None:
    parts: list[Part] = []
    for block in blocks:
        match block:
            case {"type": "text", "text": str(text)}:
                parts.append(Text(text))
            case {"type": "thinking", "thinking": str(text)}:
                parts.append(Thinking(text))
            case {"type": str(kind)} if kind != "text":
                pass
            case _:
                return None
    return tuple(parts)


def _why_it_stopped(body: dict[str, Any]) -> str:
    match body:
        case {"stop_details": {"explanation": str(explanation)}}:
            return explanation
    return "" if body["stop_reason"] in _STOPS else str(body["stop_reason"])


def _usage(usage: Any) -> Usage | None:
    if not isinstance(usage, dict):
        return None
    read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    reasoning = count(usage.get("output_tokens_details"), "thinking_tokens")
    return Usage(count(usage, "input_tokens") + read + written, count(usage, "output_tokens"), read, written, reasoning)


class _Recursive(Exception):
    pass


class _Fitting:
    """Rewrites a schema with only the keywords that the API takes, and counts what it limits."""

    def __init__(self, definitions: dict[str, Any]) -> None:
        self.definitions = definitions
        self.done: dict[str, Any] = {}
        self.open = {"#"}
        self.counts: Counter[str] = Counter()

    def node(self, schema: dict[str, Any]) -> dict[str, Any]:
        fitted = {keyword: schema[keyword] for keyword in _KEPT_KEYWORDS if keyword in schema}
        if schema.get("format") in _FORMATS:
            fitted["format"] = schema["format"]
        if "$ref" in schema:
            fitted["$ref"] = schema["$ref"]
            self.define(schema["$ref"].removeprefix("#/$defs/"))
        if "items" in schema:
            fitted["items"] = self.node(schema["items"])
        if options := schema.get("anyOf") or schema.get("oneOf"):
            fitted["anyOf"] = [self.node(option) for option in options]
            self.counts["union"] += 1
        if schema.get("type") == "object":
            fields = schema.get("properties", {})
            fitted["properties"] = {name: self.node(field) for name, field in fields.items()}
            fitted["additionalProperties"] = False
            self.counts["optional"] += len(fields) - len(schema.get("required", ()))
        return fitted

    def define(self, name: str) -> None:
        if name in self.open:
            raise _Recursive
        if name not in self.done:
            self.open.add(name)
            self.done[name] = self.node(self.definitions[name])
            self.open.remove(name)
