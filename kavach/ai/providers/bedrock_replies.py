"""Reads what Bedrock sends: whole replies, errors, and streams of binary frames."""

import json
import struct
from collections import defaultdict
from importlib.util import find_spec
from typing import Any

from kavach.ai.messages import Billing, Delta, Fault, Message, Part, Reply, Stop, Text, Thinking, ToolCall, Usage
from kavach.ai.providers import errors
from kavach.ai.providers.wire import (
    StreamDecoder,
    add_counts,
    arguments_in,
    billing,
    count,
    is_blank,
    objects,
    tier,
    with_arguments_lost,
    with_total,
)
from kavach.ai.settings import BadSetting
from kavach.ai.transport.framing import BadStream, Event
from kavach.extras import needs_extra

_SLICE = 16_384  # botocore copies what is left after each frame, so it is given little at a time
_STATUS_OF = {"validationException": 400, "throttlingException": 429, "serviceUnavailableException": 503}
_STOPS = {
    "end_turn": Stop.END,
    "stop_sequence": Stop.END,
    "tool_use": Stop.TOOL_USE,
    "malformed_tool_use": Stop.BAD_CALL,
    "malformed_model_output": Stop.BAD_CALL,
    "max_tokens": Stop.CUT_OFF,
    "model_context_window_exceeded": Stop.WINDOW_FULL,
    "guardrail_intervened": Stop.REFUSED,
    "content_filtered": Stop.REFUSED,
}


def require_botocore(purpose: str) -> None:
    if find_spec("botocore") is None:
        raise BadSetting(needs_extra(purpose, "bedrock"))


def reply(blocks: list[Any], reason: str, metadata: dict[str, Any]) -> Reply:
    stop = _STOPS.get(reason, Stop.OTHER)
    message = Message("assistant", tuple([part for block in blocks if (part := _part(block))]))
    detail = reason if stop in (Stop.REFUSED, Stop.BAD_CALL, Stop.OTHER) else ""
    holders = objects([metadata.get("performanceConfig"), metadata.get("serviceTier")])
    served = tier(*[holder.get("latency") or holder.get("type") for holder in holders])
    return Reply(message, stop, _usage(metadata.get("usage")), detail, served, _billing(metadata))


def _billing(metadata: dict[str, Any]) -> Billing:
    billed = Billing()
    match metadata:
        case {"trace": {"promptRouter": {"invokedModelId": model}}}:
            billed = billing(model)
    match metadata:
        case {"usage": {"cacheDetails": details}}:
            kept = [count(each, "inputTokens") for each in objects(details) if each.get("ttl") == "1h"]
            return billed._replace(hour_cache_write=sum(kept))
    return billed


def fault(status: int, name: str, body: Any) -> Fault | None:
    """`name` is that of the exception, which comes apart from its body."""
    return errors.classify(status, {}, {"message": name, "error": body})


class Frames:
    """Gives each frame as an event named for its type. The name of an error ends in `Exception`."""

    def __init__(self) -> None:
        from botocore.eventstream import EventStreamBuffer

        self._buffer = EventStreamBuffer()

    def feed(self, chunk: bytes) -> list[Event]:
        from botocore.eventstream import ParserError

        events = []
        try:
            for start in range(0, len(chunk), _SLICE):
                self._buffer.add_data(chunk[start : start + _SLICE])
                events += [_event(frame.headers, frame.payload.decode()) for frame in self._buffer]
        except (ParserError, struct.error, KeyError, UnicodeDecodeError):
            raise BadStream("a frame is damaged") from None
        return events


class _Block:
    """A content block that is still coming."""

    def __init__(self) -> None:
        self.call: dict[str, Any] | None = None
        self.pieces: defaultdict[str, list[str]] = defaultdict(list)
        self.has_stopped = False

    @property
    def is_blank_call(self) -> bool:
        return self.call is not None and is_blank(arguments_in("input", self.whole()["toolUse"]))

    def whole(self) -> dict[str, Any]:
        joined = {field: "".join(pieces) for field, pieces in self.pieces.items()}
        if self.call is not None:
            return {"toolUse": self.call | {"input": joined.get("input") or self.call.get("input")}}
        if "redactedContent" in joined:
            return {"reasoningContent": {"redactedContent": _joined_base64(self.pieces["redactedContent"])}}
        if "answer" in joined or not joined:
            return {"text": joined.get("answer", "")}
        return {"reasoningContent": {"reasoningText": {"text": "", **joined}}}


class Stream(StreamDecoder):
    """A reply is whole at `messageStop`. Its usage comes after that."""

    def __init__(self) -> None:
        self._fault: Fault | None = None
        self._metadata: dict[str, Any] = {}
        self._whole: list[dict[str, Any]] = []
        self._blocks: defaultdict[int, _Block] = defaultdict(_Block)
        self._reason = ""
        self._lacks_arguments = False

    @property
    def outcome(self) -> Reply | Fault | None:
        if self._fault or not self._reason:
            return self._fault
        whole = reply(self._whole, self._reason, self._metadata)
        return with_arguments_lost(whole) if self._lacks_arguments and not whole.stop.is_early else whole

    def feed(self, event: Event) -> list[Delta]:
        if self._fault:
            return []
        match event.name, event.json():
            case name, data if name.endswith("Exception"):
                self._fault = fault(_STATUS_OF.get(name, 500), name, data)
            case "contentBlockStart", {"contentBlockIndex": int(index), "start": {"toolUse": dict(call)}}:
                self._blocks[index].call = call
            case "contentBlockDelta", {"contentBlockIndex": int(index), "delta": dict(delta)}:
                return _add(self._blocks[index], delta)
            case "contentBlockDelta", _:
                raise BadStream("a delta belongs to no block")
            case "contentBlockStop", {"contentBlockIndex": int(index)} if index in self._blocks:
                self._blocks[index].has_stopped = True
            case "messageStop", {"stopReason": str(reason)} if not _STOPS.get(self._reason, Stop.END).is_early:
                blocks = self._blocks.values()
                has_stray = any(block.call is None and "input" in block.pieces for block in blocks)
                self._lacks_arguments = any(
                    each.is_blank_call and (has_stray or not each.has_stopped) for each in blocks
                )
                self._whole = [block.whole() for block in self._blocks.values()]
                self._reason = reason
            case "metadata", dict(data):
                add_counts(self._metadata, data)
        return []


def _add(block: _Block, delta: dict[str, Any]) -> list[Delta]:
    match delta:
        case {"text": str(text)}:
            block.pieces["answer"].append(text)
            return [Delta("text", text)]
        case {"toolUse": dict(piece)}:
            block.pieces["input"].append(arguments_in("input", piece))
        case {"reasoningContent": dict(thought)}:
            for field in ("text", "signature", "redactedContent"):
                if isinstance(thought.get(field), str):
                    block.pieces[field].append(thought[field])
            if isinstance(thought.get("text"), str):
                return [Delta("thinking", thought["text"])]
    return []


def _joined_base64(pieces: list[str]) -> str:
    from base64 import b64decode, b64encode

    try:
        return b64encode(b"".join([b64decode(piece) for piece in pieces])).decode()
    except ValueError:
        raise BadStream("redacted thinking is not base64") from None


def _event(headers: dict[str, Any], payload: str) -> Event:
    if headers.get(":message-type") == "event":
        return Event(str(headers.get(":event-type")), payload)
    name = str(headers.get(":exception-type") or headers.get(":error-code") or "stream")
    data = payload or json.dumps({"message": str(headers.get(":error-message", ""))})
    return Event(name.removesuffix("Exception") + "Exception", data)


def _part(block: Any) -> Part | None:
    match block:
        case {"text": str(text)}:
            return Text(text)
        case {"toolUse": {"toolUseId": str(id), "name": str(name)} as call}:
            return ToolCall(id, name, arguments_in("input", call))
        case {"reasoningContent": {"reasoningText": {"text": str(text)} as thought}}:
            return Thinking(text, {"signature": thought["signature"]} if thought.get("signature") else None)
        case {"reasoningContent": {"redactedContent": str(hidden)}}:
            return Thinking("", {"redactedContent": hidden}, redacted=True)
    return None


def _usage(usage: Any) -> Usage | None:
    if not isinstance(usage, dict):
        return None
    read, written = count(usage, "cacheReadInputTokens"), count(usage, "cacheWriteInputTokens")
    counted = Usage(count(usage, "inputTokens") + read + written, count(usage, "outputTokens"), read, written)
    return with_total(counted, count(usage, "totalTokens"))
