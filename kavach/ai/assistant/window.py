"""What of a history is sent, and how that is made smaller. Sizes are in bytes of text."""

from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile

from kavach.ai.assistant.history import results_of
from kavach.ai.assistant.tools import shortened
from kavach.ai.messages import Attachment, Message, Part, Request, Text, ToolCall, ToolResult, size_of_parts, user
from kavach.ai.meter import size_as_text
from kavach.ai.transcript import Transcript

_SHORT_RESULT = 200  # characters
_SUMMARY_SHARE = 4  # a summary may take one part in this many of the room
_LEAST_GAIN = 8  # unless it must, no summary is written that saves less than one part in this many

Summarize = Callable[[list[Message], int], Iterator[tuple[int, str]]]
"""Gets old messages and the most characters to write. Gives summaries of more and more of them, each with how many."""


class View:
    """The messages that the next request sends."""

    def __init__(self) -> None:
        self.compacted_for = 0  # the size of the window, once it has been made smaller
        self.unchanged = 0  # how many of its last messages are as the history has them
        self.pinned: list[Message] = []  # the prompt, and the user's last message after it
        self._reset([], 0)

    def _reset(self, messages: list[Message], unchanged: int) -> None:
        self.size = 0
        self.messages: list[Message] = []
        self._transcript = Transcript()
        self._last: Message | None = None  # it may yet be joined by another of its role
        for message in messages:
            self.add(message)
        self.unchanged = unchanged

    def add(self, message: Message) -> None:
        self.messages.append(message)
        self.unchanged += 1
        self.size += _size([message])
        if self._last is None and message.role == "assistant":
            self._last = user("(The conversation begins.)")
        if self._last is not None and self._last.role == message.role:
            self._last = _joined(self._last, message)
            return
        if self._last is not None:
            self._transcript.add(self._last)
        self._last = message

    def put_into(self, request: Request) -> Request:
        assert self._last is not None
        last = Message("user", (*self._last.parts, Text(request.note))) if request.note else self._last
        earlier = self._transcript.messages
        joined = () if earlier else takewhile(lambda message: message is not self.pinned[0], self.messages)
        recalled = sum([len(message.parts) for message in joined])
        return request._replace(messages=(*earlier, last), prefix=self._transcript.prefix(), recalled=recalled)

    def compact(self, window: int, room: int, must: bool, summarize: Summarize) -> None:
        """Comes as near to `room` as it can. If `summarize` fails, what it has covered by then stays summed up."""
        newest = max([at for at, m in enumerate(self.messages) if m.role == "assistant" or m is self.pinned[0]])
        self._shorten_results(window, room, newest)
        if self.size <= room:
            return
        most = max(room // _SUMMARY_SHARE, _SHORT_RESULT)
        old = self.messages[: self._cut(room - most, newest)]
        if self._gain(old) <= (_SHORT_RESULT if must else most + room // _LEAST_GAIN):
            return
        covered, summary = 0, ""
        try:
            for so_far in summarize(old, most):
                covered, summary = so_far
        finally:
            while covered and results_of(self.messages[covered]):
                covered -= 1
            if covered == len(old) or self._gain(old[:covered]) > 2 * len(summary):
                self._replace(window, covered, summary, most)

    def _shorten_results(self, window: int, room: int, end: int) -> None:
        messages, size, unchanged = self.messages.copy(), self.size, self.unchanged
        for at in range(end):
            if size > room and results_of(messages[at]):
                short = Message("user", tuple([_short(part) for part in messages[at].parts]))
                if short != messages[at]:
                    size -= _size([messages[at]]) - _size([short])
                    messages[at], unchanged = short, min(unchanged, len(messages) - at - 1)
        if size < self.size:
            self._reset(messages, unchanged)
            self.compacted_for = window

    def _replace(self, window: int, cut: int, summary: str, most: int) -> None:
        """Puts the summary in place of the messages before `cut`."""
        old, rest = self.messages[:cut], self.messages[cut:]
        first = user(f"A summary of the conversation so far:\n{shortened(summary, min(most, self._gain(old) // 2))}")
        self._reset([first, *filter(self._is_pinned, old), *rest], min(self.unchanged, len(rest)))
        self.compacted_for = window

    def _gain(self, old: list[Message]) -> int:
        return _size([message for message in old if not self._is_pinned(message)])

    def _cut(self, room: int, last: int) -> int:
        """The first place from which the rest fits, or else `last`. None lies between a call and its result."""
        size, cut = self.size, 0
        for at, message in enumerate(self.messages[: last + 1]):
            if not results_of(message):
                cut = at
                if size <= room:
                    break
            size -= 0 if self._is_pinned(message) else _size([message])
        return cut

    def _is_pinned(self, message: Message) -> bool:
        return any(message is pinned for pinned in self.pinned)


def as_text(message: Message) -> str:
    """For a model that is to sum it up."""
    lines = []
    for part in message.parts:
        match part:
            case Text(text):
                lines.append(f"{message.role}: {text}")
            case ToolCall(_, name, arguments):
                lines.append(f"assistant calls {name}({arguments})")
            case ToolResult(_, name, text, failed):
                lines.append(f"{name} {'fails' if failed else 'gives'}: {text}")
            case Attachment(media_type, _, name):
                lines.append(f"user attaches {name} ({media_type})")
    return "\n".join(lines)


def _size(messages: Iterable[Message]) -> int:
    parts = [part for message in messages for part in message.parts]
    return size_of_parts(parts) + sum([size_as_text(part) for part in parts if isinstance(part, Attachment)])


def _short(part: Part) -> Part:
    return part._replace(text=shortened(part.text, _SHORT_RESULT)) if isinstance(part, ToolResult) else part


def _joined(first: Message, second: Message) -> Message:
    """Some providers run a message's texts together, so a break goes between them."""
    head, *rest = second.parts
    if isinstance(head, Text) and head.opaque is None and first.text:
        head = Text(f"\n\n{head.text}")
    return Message(first.role, (*first.parts, head, *rest))
