"""Keeps a history in the form that every provider takes."""

import json
import re
from collections.abc import Callable, Sequence
from typing import TypeVar
from zlib import crc32

from kavach.ai import stored
from kavach.ai.assistant.records import message_of, message_record
from kavach.ai.assistant.screening import known_secrets
from kavach.ai.assistant.seams import Stopped, mistake
from kavach.ai.messages import Attachment, Message, Part, Text, Thinking, ToolCall, ToolResult, Written
from kavach.interp.values import Record

T = TypeVar("T")

_LONGEST_NAME = 64


def fitted_name(name: str) -> str:
    """A tool's name as every provider takes it."""
    fitted = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)
    fitted = fitted if re.match("[A-Za-z_]", fitted) else f"_{fitted}"
    if len(fitted) <= _LONGEST_NAME and name.isascii():
        return fitted
    return f"{fitted[: _LONGEST_NAME - 9]}_{crc32(name.encode(errors='replace')):08x}"


def calls_of(message: Message) -> list[ToolCall]:
    return [part for part in message.parts if isinstance(part, ToolCall)]


def results_of(message: Message) -> list[ToolResult]:
    return [part for part in message.parts if isinstance(part, ToolResult)]


def to_stored(message: Message) -> str:
    """Without any known secret. A part that held one loses its provider's data, which signs or repeats its text."""
    tree, secrets = stored.to_tree(message), known_secrets()
    for part in tree["parts"]:
        texts = {name: part[name] for name in ("text", "arguments", "opaque") if name in part}
        if (masked := secrets.without_any(texts)) != texts:
            part |= masked
            part.pop("opaque", None)
    return json.dumps(tree, ensure_ascii=False)


def _from_stored(text: str) -> Message:
    return stored.from_tree(json.loads(text))


def loads_as(texts: list[str], messages: list[Message]) -> bool:
    """Whether a later run gets these very messages from what was stored of them."""
    try:
        return History().loaded(texts, 0) == messages
    except Stopped:
        return False


class History:
    """The messages that a run adds, and the ids of all calls, earlier ones too."""

    def __init__(self) -> None:
        self.added: list[Message] = []
        self._records: list[Record] = []
        self.ids: set[str] = set()

    def added_ids(self) -> set[str]:
        return {call.id for message in self.added for call in calls_of(message)}

    def records(self) -> list[Record]:
        self._records += [message_record(message) for message in self.added[len(self._records) :]]
        return self._records.copy()

    def given(self, history: list[Record]) -> list[Message]:
        return self._earlier("history", history, message_of, 0)

    def loaded(self, texts: list[str], first: int) -> list[Message]:
        """`first` is the place of the first in its conversation."""
        return self._earlier("conversation", texts, _from_stored, first)

    def kept(self, message: Message) -> Message:
        """With an id of its own for each call, and without blank text, or thinking that no provider wants back."""
        parts: list[Part] = []
        for part in message.parts:
            if isinstance(part, ToolCall):
                parts.append(part._replace(id=self._new_id(part.id), name=fitted_name(part.name)))
            elif _says_something(part) or (isinstance(part, Written) and part.opaque is not None):
                parts.append(part)
        if not any(_says_something(part) for part in parts):
            parts.append(Text("(no text)"))
        return Message(message.role, tuple(parts))

    def _new_id(self, id: str) -> str:
        number = len(self.ids)
        while not id or id in self.ids:
            id = f"call_{(number := number + 1)}"
        self.ids.add(id)
        return id

    def _earlier(self, what: str, items: Sequence[T], read: Callable[[T], Message], first: int) -> list[Message]:
        messages: list[Message] = []
        asked: list[ToolCall] = []
        for at, item in enumerate(items, first):
            try:
                message = read(item)
                answers = _answers(message, asked)
            except stored.BadMessage as bad:
                raise mistake(f"`{what}[{at}]` cannot be sent: {bad}") from None
            if answers:
                paired = zip(answers, calls_of(messages[-1]), strict=True)
                results = [result._replace(call_id=call.id, name=call.name) for result, call in paired]
                message = Message("user", (*results, *[p for p in message.parts if not isinstance(p, ToolResult)]))
            asked = calls_of(message)
            messages.append(self.kept(message))
        if asked:
            raise mistake(f"`{what}` ends with the call `{asked[0].id}`, which has no result")
        return messages


def _says_something(part: Part) -> bool:
    return bool(part.text.strip()) if isinstance(part, Text) else not isinstance(part, Thinking)


def _answers(message: Message, asked: list[ToolCall]) -> list[ToolResult]:
    """The message's results, in the order of the calls just before it."""
    allowed = Written if message.role == "assistant" else Text | ToolResult | Attachment
    if not all(isinstance(part, allowed) for part in message.parts):
        raise stored.BadMessage("only the model thinks and makes calls, and only the user brings results and files")
    results = results_of(message)
    by_id, wanted = {result.call_id: result for result in results}, dict.fromkeys([call.id for call in asked])
    if missing := [id for id in wanted if id not in by_id]:
        raise stored.BadMessage(f"it lacks the result of the call `{missing[0]}` in the message before it")
    if extra := [id for id in by_id if id not in wanted]:
        raise stored.BadMessage(f"its result `{extra[0]}` answers no call in the message before it")
    if not len(results) == len(asked) == len(wanted):
        raise stored.BadMessage("two of its results, or two calls before it, have one id")
    return [by_id[id] for id in wanted]
