"""OpenAI's Responses API.

Nothing is stored at OpenAI, so each item of a reply goes back with the next request. A part's `opaque` holds what its
item needs beside the part's own fields: all of a reasoning item, and the ids that tie a message or a call to it.
A message of the `commentary` phase is no part of the answer, so it is kept as thinking, and goes back as a message.
"""

import re
from collections.abc import Mapping
from itertools import groupby
from typing import Any

from kavach.ai.messages import (
    Attachment,
    Delta,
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
)
from kavach.ai.providers import errors, tool_schemas
from kavach.ai.providers import openai_common as common
from kavach.ai.providers.service import Service
from kavach.ai.providers.wire import (
    StreamDecoder,
    WireRequest,
    arguments_in,
    bearer,
    billing,
    fitted_id,
    is_blank,
    objects,
    tier,
    turns_of,
    with_arguments_lost,
    with_extra,
)
from kavach.ai.settings import BadSetting
from kavach.ai.transport.framing import BadStream, Event, ServerSentEvents

SERVICE = Service(
    "OpenAI's Responses API",
    "https://api.openai.com",
    ("OPENAI_BASE_URL",),
    "OPENAI_API_KEY",
    own_version=True,
    hides_cut_off=True,
    hosted=True,
)

fit_schema = common.fit_schema
embed_batch = common.embed_batch
encode_embed = common.encode_embed
decode_embed = common.decode_embed
framing = ServerSentEvents

_LONGEST_ID = 64
_ENCRYPTED = "reasoning.encrypted_content"  # OpenAI sends it unasked, and Azure only when asked
_NO_INCLUDE = "do not ask for encrypted reasoning"
_NO_REASONING = "send no reasoning back"
_COUNTED = ("model", "input", "instructions", "reasoning", "text", "tools")
_UNFINISHED = ("in_progress", "incomplete")
_INCOMPLETE = {"max_output_tokens": Stop.CUT_OFF, "content_filter": Stop.REFUSED}


def encode(request: Request, key: str | None) -> WireRequest:
    model = request.model
    if model.stop:
        raise BadSetting("OpenAI's Responses API has no `stop`: leave it out, or use `Provider.OpenAiCompatible`")
    with_reasoning = _NO_REASONING not in request.changes
    items = turns_of(request, lambda message: _items(message, with_reasoning), with_reasoning)
    body: dict[str, Any] = {"model": model.name, "input": items, "max_output_tokens": model.max_tokens, "store": False}
    if model.instructions:
        body["instructions"] = model.instructions
    if effort := common.effort(model):
        body["reasoning"] = {"effort": effort, "summary": "auto"} if model.thinking else {"effort": effort}
    if request.schema is not None:
        body["text"] = {"format": {"type": "json_schema", "name": "answer", "schema": request.schema, "strict": True}}
    if request.tools:
        body["tools"] = [_tool(tool) for tool in request.tools]
    if request.stream:
        body["stream"] = True
    body = with_extra(body, model, "stream")
    may_reason = _NO_INCLUDE not in request.changes and not re.match(r"(ft:|chat)?gpt-[34]", model.name)
    if may_reason and isinstance(included := body.get("include", []), list) and _ENCRYPTED not in included:
        body["include"] = [*included, _ENCRYPTED]
    return WireRequest("/v1/responses", bearer(key), body)


def decode(body: Any) -> Reply | Fault | None:
    if fault := errors.inside(body):
        return fault
    match body:
        case {"output": list(items)} if all(isinstance(item, dict) for item in items):
            parts, refusals = [_part(item) for item in items], _texts(items, "content", "refusal")
            stop, detail = (Stop.REFUSED, " ".join(refusals)) if refusals else _stop(body)
            message = Message("assistant", tuple([part for part in parts if part]))
            counts = body.get("usage")
            billed = billing(body.get("model"), counts)._replace(searches=sum(map(_is_search, items)))
            reply = Reply(message, stop, common.usage(counts), detail, tier(body.get("service_tier")), billed)
            is_lost = any(_is_blank_call(item) and item.get("status") in _UNFINISHED for item in items)
            return with_arguments_lost(reply) if is_lost and not stop.is_early else reply
    return None


def classify(status: int, headers: Mapping[str, str], body: Any) -> Fault | None:
    fault = errors.classify(status, headers, body)
    if fault is None or status not in (400, 422):
        return fault
    if re.search(r"(?i)encrypted content.{0,200}could not be", fault.message):  # another account or region wrote it
        return fault._replace(change=_NO_REASONING)
    if re.search(r"(?i)encrypted.content|['\"`]include\b|: include\b", fault.message):
        return fault._replace(change=_NO_INCLUDE)
    return fault


class _Stream(StreamDecoder):
    """The last event holds the whole response. Finished items are kept for servers that leave them out of it."""

    def __init__(self) -> None:
        self._outcome: Reply | Fault | None = None
        self._finished: list[dict[str, Any]] = []
        self._unfinished = 0
        self._is_commentary = False  # of the item that is being written
        self._pieces: list[str] = []  # of the arguments of the call that began last
        self._arguments: dict[str, list[str]] = {}  # by the id of each item, and of each call

    @property
    def outcome(self) -> Reply | Fault | None:
        return self._outcome

    def feed(self, event: Event) -> list[Delta]:
        if self._outcome is not None:
            return []
        if event.data == "[DONE]":
            self._outcome = self._decode({}, self._finished) if self._finished and not self._unfinished else None
            return []
        match data := event.json():
            case {"type": "response.output_item.added", "item": dict(item)}:
                self._unfinished += 1
                self._is_commentary = item.get("phase") == "commentary"
                self._pieces = self._note(item)
            case {"type": "response.output_item.done", "item": dict(item)}:
                self._unfinished -= 1
                self._finished.append(item)
                if not _is_blank_call(item):
                    self._note(item)
            case {"type": "response.function_call_arguments.delta", "delta": str(text)}:
                self._arguments.get(str(data.get("item_id")), self._pieces).append(text)
            case {"type": "response.function_call_arguments.done", "arguments": str(text)} if not is_blank(text):
                self._arguments.get(str(data.get("item_id")), self._pieces)[:] = [text]
            case {"type": "response.output_text.delta", "delta": str(text)}:
                return [Delta("thinking" if self._is_commentary else "text", text)]
            case {
                "type": "response.reasoning_summary_text.delta" | "response.reasoning_text.delta",
                "delta": str(text),
            }:
                return [Delta("thinking", text)]
            case {"type": "response.completed" | "response.incomplete" | "response.failed" as kind}:
                if isinstance(response := data.get("response"), dict):
                    output = response.get("output") or self._finished
                    self._outcome = self._decode({"status": kind.removeprefix("response."), **response}, output)
                if self._outcome is None:
                    raise BadStream("the last event holds no response")
            case _:
                self._outcome = errors.in_stream(data)
        return []

    def _note(self, item: dict[str, Any]) -> list[str]:
        pieces = [] if is_blank(given := arguments_in("arguments", item)) else [given]
        self._arguments |= {str(id): pieces for id in _kept(item, "id", "call_id").values()}
        return pieces

    def _decode(self, response: dict[str, Any], output: Any) -> Reply | Fault | None:
        """A call that is empty in `output` gets the arguments that were streamed for it."""
        for item in filter(_is_blank_call, objects(output)):
            known = self._arguments.get(str(item.get("call_id")), self._arguments.get(str(item.get("id"))))
            if known is None and any(self._pieces):
                item["status"] = "incomplete"  # they may be this call's
            elif known and any(known):
                item |= {"arguments": "".join(known)}
        return decode(response | {"output": output})


stream = _Stream


def encode_count(request: Request, key: str | None) -> WireRequest:
    _, headers, body = encode(request, key)
    return WireRequest("/v1/responses/input_tokens", headers, {name: body[name] for name in _COUNTED if name in body})


def decode_count(body: Any) -> int | None:
    match body:
        case {"input_tokens": int(tokens)}:
            return tokens
    return None


def _tool(tool: Tool) -> dict[str, Any]:
    # Left out, `strict` is on, and makes the model fill in every optional parameter.
    return {"type": "function", **tool_schemas.fitted(tool, plain=False)._asdict(), "strict": False}


def _items(message: Message, with_reasoning: bool) -> list[dict[str, Any]]:
    if message.role == "assistant":
        return _standalone([_item(part) for part in message.parts if part != Text("")], with_reasoning)
    items: list[dict[str, Any]] = []
    for are_results, parts in groupby(message.parts, lambda part: isinstance(part, ToolResult)):
        if are_results:
            items += [_item(part) for part in parts]
        else:
            items.append({"type": "message", "role": "user", "content": [_item(part, "user") for part in parts]})
    return items


def _standalone(items: list[dict[str, Any]], with_reasoning: bool) -> list[dict[str, Any]]:
    """Leaves out reasoning that the server would have to look up, and then the ids that tie other items to it."""
    sent = [
        item
        for item in items
        if item["type"] != "reasoning" or (with_reasoning and (item.get("encrypted_content") or item.get("content")))
    ]
    if len(sent) == len(items):
        return items
    return [_unnamed(item) for item in sent if item["type"] != "reasoning"]


def _unnamed(item: dict[str, Any]) -> dict[str, Any]:
    if item["type"] == "message" and "id" in item:
        return _kept(item, "type", "role", "phase") | {"content": item["content"][0]["text"]}
    return {name: value for name, value in item.items() if name != "id"}


def _item(part: Part, role: str = "assistant") -> dict[str, Any]:
    match part:
        case Text(text) if role == "user":
            return {"type": "input_text", "text": text}
        case Text(text, {"id": _} as kept) | Thinking(text, {"id": _, "phase": _} as kept):
            content = [{"type": "output_text", "text": text, "annotations": []}]
            return {"type": "message", "role": role, "status": "completed", "content": content, **(kept or {})}
        case Text(text, kept) | Thinking(text, {"phase": _} as kept):
            return {"type": "message", "role": role, "content": text, **(kept or {})}
        case Thinking(opaque=kept):
            return {"type": "reasoning", **(kept or {})}
        case ToolCall(id, name, arguments, kept):
            call = {"call_id": fitted_id(id, _LONGEST_ID), "name": name, "arguments": arguments or "{}"}
            return {"type": "function_call", **call, **(kept or {})}
        case ToolResult(id):
            output = common.result_text(part)
            return {"type": "function_call_output", "call_id": fitted_id(id, _LONGEST_ID), "output": output}
        case Attachment(is_image=True):
            return {"type": "input_image", "image_url": common.data_url(part), "detail": "auto"}
        case _:
            return {"type": "input_file", **common.pdf_fields(part)}


def _part(item: Any) -> Part | None:
    match item:
        case {"type": "message"}:
            kind = Thinking if item.get("phase") == "commentary" else Text
            return kind("".join(_texts([item], "content", "text")), _kept(item, "id", "phase") or None)
        case {"type": "reasoning"}:
            text = "\n\n".join(_texts([item], "summary", "text") or _texts([item], "content", "text"))
            kept = {"summary": [], **_kept(item, "id", "summary", "content", "encrypted_content")}
            return Thinking(text, kept, redacted=not text)
        case {"type": "function_call", "name": str(name)}:
            arguments = arguments_in("arguments", item)
            return ToolCall(str(item.get("call_id") or ""), name, arguments, _kept(item, "id") or None)
    return None


def _is_blank_call(item: dict[str, Any]) -> bool:
    return item.get("type") == "function_call" and is_blank(arguments_in("arguments", item))


def _is_search(item: dict[str, Any]) -> bool:
    """Opening a page, or looking in one, is not billed as a search."""
    match item:
        case {"action": {"type": kind}} if kind != "search":
            return False
    return item.get("type") == "web_search_call"


def _kept(item: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: item[name] for name in names if item.get(name) is not None}


def _texts(items: list[Any], holder: str, field: str) -> list[str]:
    """Each text `item[holder][n][field]`."""
    lists = [item[holder] for item in items if isinstance(item.get(holder), list)]
    return [part[field] for parts in lists for part in parts if isinstance(part, dict) and type(part.get(field)) is str]


def _stop(body: dict[str, Any]) -> tuple[Stop, str]:
    match body:
        case {"incomplete_details": {"reason": str(reason)}} if reason:
            return _INCOMPLETE.get(reason, Stop.OTHER), "" if reason == "max_output_tokens" else reason
        case {"status": "completed"}:
            return Stop.END, ""
    states = [each["status"] for each in [body, *body["output"]] if each.get("status") not in (None, "", "completed")]
    return (Stop.OTHER, str(states[0])) if states else (Stop.UNSTATED, "")
