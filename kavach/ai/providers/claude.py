"""What Claude's models take, whether Anthropic or Bedrock serves them."""

import re
from collections import Counter
from functools import lru_cache
from typing import Any

from kavach.ai.messages import Fault
from kavach.ai.settings import BadSetting, Settings

UNBIND = "drop thinking that is bound to another conversation"  # a `Fault.change`
BINDING_BETA = "thinking-binding-controls-2026-08-01"
BINDING = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}

_LEAST_BUDGET = 1024
_MOST_OPTIONAL = 24
_MOST_UNIONS = 16
_KEPT_KEYWORDS = ("type", "enum", "const", "required", "description")
_FORMATS = ("date", "date-time")


def thinking(model: Settings) -> dict[str, Any]:
    """For a model whose `thinking` is set."""
    return _thinking_on(model) if model.thinking else _thinking_off(model)


def with_change(fault: Fault) -> Fault:
    """Names the change that mends a request whose thinking has a history that has since changed."""
    is_bound = fault.status == 400 and "bound to a different conversation" in fault.message
    return fault._replace(change=UNBIND) if is_bound else fault


def is_adaptive(model: Settings) -> bool:
    """Whether the API can drop bound thinking itself. If not, the request must leave it out."""
    return model.thinking is not False and _release(model.name)[1] >= (4, 6)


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


@lru_cache(maxsize=64)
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
