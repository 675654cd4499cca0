"""Amazon Bedrock's Converse API. `kavach.ai.transport.aws` finds its address and signs its requests."""

import json
import re
from collections.abc import Mapping
from itertools import groupby
from typing import Any

from kavach.ai.messages import (
    Attachment,
    Embeddings,
    EmbedRequest,
    Fault,
    Message,
    Part,
    Reply,
    Request,
    Text,
    Thinking,
    Tool,
    ToolCall,
    ToolResult,
    Usage,
    attachments_of,
)
from kavach.ai.providers import bedrock_replies as replies
from kavach.ai.providers import claude, tool_schemas
from kavach.ai.providers.service import Service
from kavach.ai.providers.wire import (
    WireRequest,
    arguments_of,
    bearer,
    count,
    fitted_id,
    path_segment,
    turns_of,
    with_extra,
)
from kavach.ai.settings import BadSetting, Settings
from kavach.ai.transport.framing import Framing

SERVICE = Service(
    "Bedrock's Converse API",
    "https://bedrock-runtime.{region}.amazonaws.com",
    ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME",),
    "AWS_BEARER_TOKEN_BEDROCK",
    access="kavach.ai.transport.aws",
)

stream = replies.Stream
fit_schema = claude.fit_schema

_LONGEST_ID = 64
_MOST_COHERE_TEXTS = 96
_CACHE_POINT = {"cachePoint": {"type": "default"}}
_MODELS_OWN = "additionalModelRequestFields"
_LOOK_BACK = 18  # blocks. Bedrock looks for a cached prefix only in about 20 before each cache point
_NO_CACHE = "set no cache points"
_BUDGETED = "give thinking a budget"
_CHANGES = {"cachepoint": _NO_CACHE, "cache point": _NO_CACHE, "prompt caching": _NO_CACHE, "adaptive": _BUDGETED}
_LAST_BUDGETED_CLAUDE = "claude-sonnet-4-5"


def encode(request: Request, key: str | None) -> WireRequest:
    model = request.model
    is_wide = request.cache and sum([len(message.parts) for message in request.messages[-2:]]) >= _LOOK_BACK
    if request.prefix and not is_wide and all(file.is_image for file in attachments_of(request)):
        variant = bool(request.tools), request.changes, model.name, model.thinking
        turns = turns_of(request, lambda message: _turns((message,), request), variant)
    else:  # documents are numbered throughout, and a wide step marks an earlier turn
        turns = _turns(request.messages, request)
    body: dict[str, Any] = {"messages": turns, "inferenceConfig": {"maxTokens": model.max_tokens}}
    if model.instructions:
        body["system"] = [{"text": model.instructions}]
    if model.stop:
        body["inferenceConfig"]["stopSequences"] = list(model.stop)
    if own := _thinking(request):
        body[_MODELS_OWN] = own
    if model.effort:
        body["outputConfig"] = {"effort": model.effort.lower()}
    if request.schema is not None:
        form = {"jsonSchema": {"name": "answer", "schema": json.dumps(request.schema, ensure_ascii=False)}}
        body.setdefault("outputConfig", {})["textFormat"] = {"type": "json_schema", "structure": form}
    if request.tools:
        body["toolConfig"] = {"tools": [_tool(tool, model) for tool in request.tools]}
    if request.cache and _NO_CACHE not in request.changes and (_may_be_claude(model) or _is_nova(model)):
        if "system" in body:
            body["system"].append(_CACHE_POINT)
        if turns:
            _add_cache_point(turns[-1]["content"], request)
        if is_wide and len(turns) > 2:  # where the request before it ended
            _add_cache_point(turns[-3]["content"], request._replace(note=""))
    return _call(model, "converse-stream" if request.stream else "converse", key, with_extra(body, model))


def decode(body: Any) -> Reply | None:
    match body:
        case {"output": {"message": {"content": list(blocks)}}, "stopReason": str(reason)}:
            return replies.reply(blocks, reason, body)
    return None


def classify(status: int, headers: Mapping[str, str], body: Any) -> Fault | None:
    fault = replies.fault(status, headers.get("x-amzn-errortype", "").partition(":")[0], body)
    if fault is None or status not in (400, 403):
        return fault
    change = next((change for sign, change in _CHANGES.items() if sign in fault.message.lower()), "")
    return claude.with_change(fault._replace(change=change))


def framing() -> Framing:
    replies.require_botocore("a stream from Bedrock")
    return replies.Frames()


def embed_batch(model: Settings) -> int:
    if "cohere." in model.name:
        return _MOST_COHERE_TEXTS
    if "titan-embed" in model.name:
        return 1
    raise BadSetting(f"on Bedrock, embeddings come from a Titan or Cohere model, which `{model.name}` is not")


def encode_embed(request: EmbedRequest, key: str | None) -> WireRequest:
    model = request.model
    if "cohere." in model.name:
        body = with_extra({"texts": list(request.texts), "truncate": "NONE"}, model)
        body.setdefault("input_type", "search_document")
    else:
        [text] = request.texts
        body = with_extra({"inputText": text}, model)
    return _call(model, "invoke", key, body)


def decode_embed(body: Any) -> Embeddings | None:
    match body:
        case {"embedding": list(vector)}:
            return Embeddings([vector], Usage(count(body, "inputTextTokenCount")))
        case {"embeddings": list(vectors) | {"float": list(vectors)}}:
            return Embeddings(vectors)
    return None


def encode_count(request: Request, key: str | None) -> WireRequest | None:
    if _hides_model(request.model):
        return None
    whole = encode(request._replace(stream=False, cache=False), key).body
    counted = {name: whole[name] for name in ("messages", "system", "toolConfig", _MODELS_OWN) if name in whole}
    # It takes the id of a model, not of an inference profile, which is that id after a region.
    name = re.sub(r"^(?:arn:.*/)?(?:(?:global|us|us-gov|eu|apac|jp|au|ca)\.)?", "", request.model.name)
    model = request.model._replace(name=name)
    return _call(model, "count-tokens", key, {"input": {"converse": counted}})


def decode_count(body: Any) -> int | None:
    match body:
        case {"inputTokens": int(tokens)}:
            return tokens
    return None


def _call(model: Settings, action: str, key: str | None, body: dict[str, Any]) -> WireRequest:
    return WireRequest(f"/model/{path_segment(model.name)}/{action}", bearer(key), body)


def _hides_model(model: Settings) -> bool:
    """Whether the name is an ARN that does not tell which model is behind it, as an application's profile is."""
    return model.name.startswith("arn:") and not re.search(r":(inference-profile|foundation-model)/", model.name)


def _may_be_claude(model: Settings) -> bool:
    """A hidden model is taken for Claude until Bedrock refuses what only Claude takes."""
    return "claude" in model.name or _hides_model(model)


def _is_nova(model: Settings) -> bool:
    return "amazon.nova" in model.name


def _add_cache_point(blocks: list[dict[str, Any]], request: Request) -> None:
    """It goes before the note. Claude takes none after a document, and Nova only in a turn of text."""
    at = len(blocks) - bool(request.note)
    if at == 0 or "document" in blocks[at - 1]:
        return
    if not _is_nova(request.model) or ("text" in blocks[at - 1] and "toolResult" not in blocks[0]):
        blocks.insert(at, _CACHE_POINT)


def _thinking(request: Request) -> dict[str, Any]:
    model = request.model
    if _BUDGETED in request.changes and _hides_model(model):
        model = model._replace(name=_LAST_BUDGETED_CLAUDE)
    if claude.UNBIND in request.changes and claude.is_adaptive(model):
        thinking = claude.thinking(model) if model.thinking else {"type": "adaptive"}
        return {"thinking": thinking | claude.BINDING, "anthropic_beta": [claude.BINDING_BETA]}
    if model.thinking is None:
        return {}
    if not _may_be_claude(model):
        raise BadSetting(
            f"on Bedrock `thinking` is only for Claude: put the switch of `{model.name}` in `extra`, in `{_MODELS_OWN}`"
        )
    return {"thinking": claude.thinking(model)}


def _tool(tool: Tool, model: Settings) -> dict[str, Any]:
    name, description, schema = tool_schemas.fitted(tool, plain="claude" not in model.name)
    if "claude" not in model.name:  # Nova takes nothing else at the top
        schema = {keyword: schema[keyword] for keyword in ("type", "properties", "required") if keyword in schema}
    described = {"description": description} if description else {}
    return {"toolSpec": {"name": name, **described, "inputSchema": {"json": schema}}}


def _turns(messages: tuple[Message, ...], request: Request) -> list[dict[str, Any]]:
    """Roles must take turns, no text may be blank, and each document needs a name of its own."""
    blocks = [(message.role, _block(part, request)) for message in messages for part in message.parts]
    blocks = [(role, block) for role, block in blocks if "text" not in block or block["text"].strip()]
    if claude.UNBIND in request.changes and not claude.is_adaptive(request.model):
        blocks = [(role, block) for role, block in blocks if "reasoningContent" not in block]
    documents = [block["document"] for _, block in blocks if "document" in block]
    for number, document in enumerate(documents, 1):
        document["name"] = " ".join([*re.findall(r"[A-Za-z0-9-]+", document["name"][:150]), f"({number})"])
    return [{"role": role, "content": [block for _, block in run]} for role, run in groupby(blocks, lambda b: b[0])]


def _block(part: Part, request: Request) -> dict[str, Any]:
    """Calls and results are rejected in a request that offers no tools, so there they are told as text."""
    match part:
        case Text(text):
            return {"text": text}
        case Thinking(_, {"redactedContent": hidden}):
            return {"reasoningContent": {"redactedContent": hidden}}
        case Thinking(text, kept):
            return {"reasoningContent": {"reasoningText": {"text": text, **(kept or {})}}}
        case ToolCall(_, name, arguments) if not request.tools:
            return {"text": f"(Called the tool {name} with {arguments or '{}'})"}
        case ToolCall(id, name):
            return {"toolUse": {"toolUseId": fitted_id(id, _LONGEST_ID), "name": name, "input": arguments_of(part)}}
        case ToolResult(_, name, text, failed) if not request.tools:
            return {"text": f"(The tool {name} {'failed' if failed else 'gave'}: {text})"}
        case ToolResult(id, _, text, failed):
            flagged = failed and ("claude" in request.model.name or _is_nova(request.model))  # others refuse a status
            text = f"Error: {text}" if failed and not flagged else text if text.strip() else "(no output)"
            result = {"toolUseId": fitted_id(id, _LONGEST_ID), "content": [{"text": text}]}
            return {"toolResult": result | {"status": "error"} if flagged else result}
        case Attachment(media_type, _, name):
            file = {"format": media_type.partition("/")[2], "source": {"bytes": part.base64}}
            return {"image": file} if part.is_image else {"document": file | {"name": name or "document"}}
