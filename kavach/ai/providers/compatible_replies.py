"""Reads replies of Chat Completions, whole or streamed, with the liberties that its many servers take."""

import json
import re
from collections import defaultdict
from copy import copy
from typing import Any

from kavach.ai.messages import Delta, Fault, Message, Part, Reply, Stop, Text, Thinking, ToolCall, Usage
from kavach.ai.providers import errors
from kavach.ai.providers import openai_common as common
from kavach.ai.providers.wire import StreamDecoder, add_counts, arguments_in, billing, is_json, objects, tier, word
from kavach.ai.transport.framing import BadStream, Event

DETAILS = "reasoning_details"  # OpenRouter's signed or encrypted thinking, which must go back as it came

_THINKING_FIELDS = ("reasoning_content", "reasoning")
_DETAIL_TEXTS = {"reasoning.text": "text", "reasoning.summary": "summary"}
_BROKEN_OFF = ("error", "abort", "network_error", "insufficient_system_resource")
_STOPS = {
    "": Stop.UNSTATED,
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), Stop.END),
    **dict.fromkeys(("tool_calls", "tool_call", "tool_use", "function_call"), Stop.TOOL_USE),
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens"), Stop.CUT_OFF),
    **dict.fromkeys(("model_length", "model_context_window_exceeded"), Stop.WINDOW_FULL),
    **dict.fromkeys(("content_filter", "content_filtered", "refusal", "guardrail_intervened"), Stop.REFUSED),
    **dict.fromkeys(("safety", "recitation", "blocklist", "prohibited_content", "spii"), Stop.REFUSED),
}


def decode(body: Any) -> Reply | Fault | None:
    match body:
        case {"choices": [{"message": dict()}, *_]}:
            reading = Stream()
            try:
                reading.add(body, "message")
            except BadStream:
                return None
            return reading.result()
    return errors.inside(body)


class Stream(StreamDecoder):
    """Gathers deltas. A whole message has the fields of a delta, so it is read here too.

    A stream is whole if it has either a `finish_reason` with nothing written after it, or `[DONE]`. With neither, it
    must end cleanly on a chunk that holds only usage, and is the first to count the output.
    """

    def __init__(self) -> None:
        self._counts: dict[str, Any] = {}
        self._pieces: defaultdict[str, list[str]] = defaultdict(list)
        self._details: list[tuple[dict[str, Any], list[str]]] = []  # each with the pieces of its text
        self._calls = _Calls()
        self._fault: Fault | None = None
        self._finish = self._native_finish = self._tier = self._model = ""
        self._has_finished = self._is_done = self._is_usage_last = self._has_ended = False

    def feed(self, event: Event) -> list[Delta]:
        self._is_done = self._is_done or event.data.strip() == "[DONE]"
        if self._is_done or self._fault:
            return []
        chunk = event.json()
        if not isinstance(chunk, dict):
            raise BadStream("an event is not an object")
        self._fault = errors.in_stream(chunk)
        return self.add(chunk, "delta")

    def end(self) -> None:
        self._has_ended = True

    @property
    def usage(self) -> Usage | None:
        return common.usage(self._counts or None)

    @property
    def outcome(self) -> Reply | Fault | None:
        if self._fault or not (self._has_finished or self._is_done or (self._is_usage_last and self._has_ended)):
            return self._fault
        result = self.result()
        if isinstance(result, Reply) and result.stop is Stop.UNSTATED:  # a gateway also ends a broken stream so
            written = [part for part in result.message.parts if not isinstance(part, Thinking)]
            if not written or not all(is_json(part.arguments) for part in written if isinstance(part, ToolCall)):
                return None
        return result

    def add(self, chunk: dict[str, Any], holder: str) -> list[Delta]:
        choice = next((each for each in objects(chunk.get("choices")) if not each.get("index")), {})
        is_first_count = bool(chunk.get("usage")) and not self._has_counted_output()
        for each in objects([choice, chunk.get("x_groq"), chunk]):  # Moonshot and Groq have places of their own
            self._fault = errors.inside(each) or self._fault
            add_counts(self._counts, each.get("usage"))
        self._model = word(chunk.get("model")) or self._model
        self._tier = tier(chunk.get("service_tier"), self._tier)
        delta = choice[holder] if isinstance(choice.get(holder), dict) else {}
        deltas = self._add_thinking(delta) + self._add_content(delta.get("content"))
        if isinstance(refusal := delta.get("refusal"), str):
            self._pieces["refusal"].append(refusal)
        calls = delta.get("tool_calls") or (
            [{"function": delta["function_call"]}] if delta.get("function_call") else []
        )
        if not isinstance(calls, list):
            raise BadStream("`tool_calls` is not a list")
        for piece in calls:
            self._calls.add(piece, whole=holder == "message")
        finish, native = _reason(choice.get("finish_reason")), _reason(choice.get("native_finish_reason"))
        self._is_usage_last = is_first_count and not deltas and not calls and self._has_counted_output()
        self._has_finished = bool(finish) or (self._has_finished and not deltas and not calls)
        if finish and not _is_early(self._finish):  # a gateway may add a `stop` of its own to any stream
            self._finish = finish
        if native and not _is_early(self._native_finish):
            self._native_finish = native
        return deltas

    def _has_counted_output(self) -> bool:
        return bool((self.usage or Usage()).output)

    def _add_thinking(self, delta: dict[str, Any]) -> list[Delta]:
        """Some servers send the same thinking under several names."""
        detailed = "".join([self._add_detail(detail) for detail in objects(delta.get(DETAILS))])
        field = next((name for name in _THINKING_FIELDS if delta.get(name) and type(delta[name]) is str), None)
        return self._keep(field, delta[field]) if field else self._keep("thinking", detailed)

    def _add_detail(self, detail: dict[str, Any]) -> str:
        """A block's text comes in pieces, and then the signature, which holds only for the whole."""
        field = _DETAIL_TEXTS.get(str(detail.get("type")), "")
        text = detail[field] if isinstance(detail.get(field), str) else ""
        block, pieces = self._details[-1] if self._details else ({}, [])
        is_same = field and all(block.get(name) == detail.get(name) for name in ("type", "index"))
        if is_same and not (block.get("signature") and text):
            block |= {name: value for name, value in detail.items() if value}
            pieces.append(text)
        else:
            self._details.append((dict(detail), [text]))
        return text

    def _add_content(self, content: Any) -> list[Delta]:
        """Mistral and Databricks send a list of chunks, of which some are thinking."""
        if isinstance(content, str | None):
            return self._keep("content", content or "")
        if not isinstance(content, list):
            raise BadStream("`content` is not text")
        deltas = []
        for chunk in objects(content):
            if chunk.get("type") in ("thinking", "reasoning"):
                inner = chunk.get("thinking") or chunk.get("summary") or [chunk]
                deltas += self._keep("thinking", inner if isinstance(inner, str) else _text_of(objects(inner)))
            else:
                deltas += self._keep("content", _text_of([chunk]))
        return deltas

    def _keep(self, field: str, text: str) -> list[Delta]:
        if not text:
            return []
        self._pieces[field].append(text)
        return [Delta("text" if field == "content" else "thinking", text)]

    def result(self) -> Reply | Fault:
        if self._fault:
            return self._fault
        texts = {field: "".join(pieces) for field, pieces in self._pieces.items()}
        calls = self._calls.whole()
        parts: list[Part] = [*self._thinking(texts, bool(calls))]
        parts += [Text(texts["content"]), *calls] if "content" in texts else calls
        finish = self._native_finish if _is_early(self._native_finish) and not _is_early(self._finish) else self._finish
        stop, detail = _STOPS.get(finish.lower(), Stop.OTHER), ""
        reasons = ": ".join(dict.fromkeys(filter(None, [self._finish, self._native_finish])))
        if texts.get("refusal"):
            stop, detail = Stop.REFUSED, texts["refusal"]
        elif (stop is Stop.OTHER or self._native_finish) and errors.is_bad_call(reasons):
            stop, detail = Stop.BAD_CALL, reasons
        elif finish.lower() in _BROKEN_OFF:
            return Fault(200, f"the server broke off its reply ({reasons})", transient=True)
        elif stop in (Stop.OTHER, Stop.REFUSED):
            detail = finish
        message = Message("assistant", tuple(parts))
        return Reply(message, stop, self.usage, detail, self._tier, billing(self._model, self._counts))

    def _thinking(self, texts: dict[str, str], has_calls: bool) -> list[Thinking]:
        """A server wants its plain thinking back only while it calls tools."""
        field = next((name for name in _THINKING_FIELDS if name in texts), None)
        kept: dict[str, Any] = {"field": field} if field and has_calls else {}
        for block, pieces in self._details:
            joined = {_DETAIL_TEXTS[block["type"]]: "".join(pieces)} if any(pieces) else {}
            kept.setdefault(DETAILS, []).append(block | joined)
        text = texts.get(field or "thinking", "")
        return [Thinking(text, kept or None, redacted=not text)] if text or kept else []


def _reason(given: Any) -> str:
    return "" if given in ("null", "None") else str(given or "")


def _is_early(reason: str) -> bool:
    """Whether a reason is known to mean that the model did not finish."""
    if not reason:
        return False
    return _STOPS.get(reason.lower(), Stop.END).is_early or reason.lower() in _BROKEN_OFF or errors.is_bad_call(reason)


def _text_of(chunks: list[dict[str, Any]]) -> str:
    return "".join([chunk["text"] for chunk in chunks if type(chunk.get("text")) is str])


class _Call:
    """A tool call that is still coming."""

    def __init__(self, index: int | None) -> None:
        self.index = index
        self.id = self.name = ""
        self.pieces: list[str] = []
        self.opaque: dict[str, Any] | None = None
        self.is_named_again = False  # with no id, so that it may be several calls of one tool

    def whole(self) -> list[ToolCall]:
        """Some servers send the arguments twice, or after an empty object, or send all so far in each piece."""
        text = "".join(self.pieces)
        if is_json(text):
            readings = [text]
        elif self.pieces and is_json(last := self.pieces[-1]) and self._leads_to(last):
            readings = [last]
        else:
            readings = _objects_in(text)
        if len(readings) != 1 and not (readings and self.is_named_again):
            readings = [text]  # the model is told that they cannot be read
        first, *others = readings
        return [ToolCall(self.id, self.name, first, self.opaque), *[ToolCall("", self.name, each) for each in others]]

    def _leads_to(self, last: str) -> bool:
        earlier = self.pieces[:-1]
        return last.startswith("".join(earlier)) or all(map(last.startswith, earlier))


def _objects_in(text: str) -> list[str]:
    """The different objects that follow each other in a text, or none if it holds anything else."""
    found: dict[str, str] = {}
    decoder, space, at = json.JSONDecoder(parse_float=lambda digits: [digits]), re.compile(r"\s*"), 0
    text = text.strip()
    while at < len(text):
        try:
            value, end = decoder.raw_decode(text, at)
        except (ValueError, RecursionError):
            return []
        if not isinstance(value, dict):
            return []
        found.setdefault(json.dumps(value, sort_keys=True), text[at:end])
        at = end + len(gap[0] if (gap := space.match(text, end)) else "")
    return [written for value, written in found.items() if value != "{}" or len(found) == 1]


class _Calls:
    """Sorts the pieces of tool calls. A server may leave out `index` or `id`, or give all calls the same one."""

    def __init__(self) -> None:
        self._calls: list[_Call] = []
        self._by_index: dict[int | None, _Call] = {}
        self._by_id: dict[str, _Call] = {}
        self._is_streamed = False

    def add(self, piece: Any, whole: bool) -> None:
        if not isinstance(piece, dict) or not isinstance(function := piece.get("function") or {}, dict):
            raise BadStream("a tool call is not an object")
        index = piece["index"] if type(piece.get("index")) is int else None
        id, name = str(piece.get("id") or ""), str(function.get("name") or piece.get("name") or "")
        call = None if whole else self._continued(index, id, name)
        if call is None:
            self._calls.append(call := _Call(index))
        self._by_index[index] = self._by_index[None] = self._by_id[id] = call
        call.is_named_again |= bool(name) and name == call.name and not id
        call.id = call.id or id
        call.name = name if name.startswith(call.name) else call.name + name
        if arguments := arguments_in("arguments", function, piece):
            call.pieces.append(arguments)
        self._is_streamed = not whole
        if piece.get("extra_content"):
            call.opaque = {"extra_content": piece["extra_content"]}

    def _continued(self, index: int | None, id: str, name: str) -> _Call | None:
        """The call that a piece belongs to, or None if it begins one."""
        call, known = self._by_index.get(index), self._by_id.get(id) if id else None
        if call is None:
            return None if name or (id and not known) else known or self._by_index.get(None)
        if known and call.id != id:
            call = known
        if not name or not call.name:
            return call
        if id and id != call.id:
            return None if call.id or call.pieces else call
        is_rest_of_name = call.id and not call.pieces
        return call if name == call.name or is_rest_of_name else None

    def whole(self) -> list[ToolCall]:
        calls = [call for call in self._calls if call.name or call.pieces]
        if self._is_streamed:
            runs: list[list[_Call]] = []
            for call in calls:
                if runs and call.name in ("", runs[-1][0].name):
                    runs[-1].append(call)
                else:
                    runs.append([call])
            calls = [call for run in runs for call in _rejoined(run)]
        return [each for call in calls for each in call.whole()]


def _rejoined(run: list[_Call]) -> list[_Call]:
    """Calls of one tool in a row, or the one call that they are if each piece came with a new id or index."""
    first, texts = run[0], ["".join(call.pieces) for call in run]
    if len(run) == 1 or all(call.name and is_json(text) for call, text in zip(run, texts, strict=True)):
        return run
    has_fragment = any(text and not (call.name and is_json(text)) for call, text in zip(run, texts, strict=True))
    if any(call.index != first.index for call in run) and not (has_fragment and _objects_in("".join(texts))):
        return run
    joined = copy(first)
    joined.pieces = [piece for call in run for piece in call.pieces]
    joined.is_named_again = all(call.name for call in run)
    return [joined]
