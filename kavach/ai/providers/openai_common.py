"""What OpenAI's two APIs share: keys, errors, effort, the schema dialect and embeddings."""

from collections.abc import Mapping
from typing import Any

from kavach.ai.messages import Attachment, Embeddings, EmbedRequest, Fault, ToolResult, Usage, is_transient, sounds_busy
from kavach.ai.providers.wire import WireRequest, bearer, count, with_extra
from kavach.ai.settings import BadSetting, Settings

_MOST_TEXTS = 2048
_OVERFLOW = ("context_length_exceeded", "maximum context length", "exceed_context_size_error")
_SPENT = ("insufficient_quota", "credit_balance", "hard_limit", "spend_limit", "usage_limit")
_STATUS_OF = {"rate_limit": 429, "overloaded": 503, "unavailable": 503, "timeout": 504, "server_error": 500}
_KEPT_KEYWORDS = ("type", "enum", "description")
_FORMATS = ("date", "date-time")


def effort(model: Settings) -> str | None:
    """These APIs have one setting for both: no thinking is the lowest effort, and is many a model's default."""
    if model.thinking is False:
        if model.effort:
            raise BadSetting(
                f"on `{model.provider}` `effort` is how hard the model thinks, so it cannot go with `thinking: false`"
            )
        return "none"
    return model.effort.lower() if model.effort else "medium" if model.thinking else None


def data_url(file: Attachment) -> str:
    return f"data:{file.media_type};base64,{file.base64}"


def pdf_fields(file: Attachment) -> dict[str, str]:
    return {"filename": file.name or "document.pdf", "file_data": data_url(file)}


def result_text(result: ToolResult) -> str:
    """A result has no flag for a failure."""
    return f"Error: {result.text}" if result.is_error else result.text


def usage(counts: Any, input_field: str, output_field: str) -> Usage | None:
    if not isinstance(counts, dict):
        return None
    cached = counts.get(f"{input_field}_details")
    return Usage(
        count(counts, input_field),
        count(counts, output_field),
        count(cached, "cached_tokens"),
        count(cached, "cache_write_tokens"),
        count(counts.get(f"{output_field}_details"), "reasoning_tokens"),
    )


def classify(status: int, headers: Mapping[str, str], body: Any) -> Fault | None:
    match body:
        case {"error": {"type": "not_found_error", "message": "File Not Found"}}:
            return None  # llama.cpp has no such path, so this is no answer of the API
        case {"error": {"message": str()} as error} | ({"message": str()} as error):
            return _fault(status, error)
        case {"error": str(message)} | {"detail": str(message)}:
            return _fault(status, {"message": message})
        case [dict(only)]:  # as Gemini's compatible endpoint sends
            return classify(status, headers, only)
    return None


def fault_inside(body: Any) -> Fault | None:
    """An error in a 200, with the status that it would have had on its own."""
    match body:
        case {"error": {"message": str()} as error} | ({"type": "error", "message": str()} as error):
            code = error.get("code")
            if type(code) is int and 400 <= code < 600:
                return _fault(code, error)
            return _fault(next((status for word, status in _STATUS_OF.items() if word in _kind(error)), 200), error)
        case {"error": str(message)} if message:
            return _fault(200, {"message": message})
    return None


def _kind(error: Mapping[str, Any]) -> str:
    return f"{error.get('code')} {error.get('type')}"


def _fault(status: int, error: Mapping[str, Any]) -> Fault:
    message, kind = error["message"], _kind(error)
    if any(sign in kind or sign in message for sign in _OVERFLOW):
        return Fault(status, message, overflow=True)
    is_busy = is_transient(status) or (status == 200 and sounds_busy(message))
    return Fault(status, message, is_busy and not any(sign in kind for sign in _SPENT))


def fit_schema(schema: dict[str, Any], model: str) -> dict[str, Any]:
    """Strict mode requires every field: the model writes `null` for an optional, and a value in place of a default."""
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}  # nothing may stand beside it
    fitted = {keyword: schema[keyword] for keyword in _KEPT_KEYWORDS if keyword in schema}
    if schema.get("format") in _FORMATS:
        fitted["format"] = schema["format"]
    if "items" in schema:
        fitted["items"] = fit_schema(schema["items"], model)
    if "anyOf" in schema:
        fitted["anyOf"] = [fit_schema(option, model) for option in schema["anyOf"]]
    if schema.get("type") == "object":
        fields = {name: fit_schema(field, model) for name, field in schema.get("properties", {}).items()}
        fitted |= {"properties": fields, "required": list(fields), "additionalProperties": False}
    if "$defs" in schema:
        fitted["$defs"] = {name: fit_schema(definition, model) for name, definition in schema["$defs"].items()}
    return fitted


def embed_batch(model: Settings) -> int:
    return _MOST_TEXTS


def encode_embed(request: EmbedRequest, key: str | None) -> WireRequest:
    body = {"model": request.model.name, "input": list(request.texts), "encoding_format": "float"}
    return WireRequest("/v1/embeddings", bearer(key), with_extra(body, request.model))


def decode_embed(body: Any) -> Embeddings | Fault | None:
    match body:
        case {"data": list(items)}:
            vectors = {}
            for position, item in enumerate(items):
                match item:
                    case {"embedding": list(vector)} if isinstance(index := item.get("index", position), int):
                        vectors[index] = vector
            if vectors.keys() == set(range(len(items))):
                spent = usage(body.get("usage"), "prompt_tokens", "completion_tokens")
                return Embeddings([vectors[index] for index in range(len(items))], spent)
    return fault_inside(body)
