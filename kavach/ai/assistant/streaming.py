"""Passes the text of a model's reply to an assistant's listeners while it arrives.

Pieces come between the turns of tasks, where no code of the program can run, so a task of their own hands them on.
It lives inside the request's `Call`. In an agent's event that is outside the journal, and so only `live` may hear
them there: the events are told from the journaled reply.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from kavach.ai.assistant import subtasks
from kavach.ai.assistant.events import Events
from kavach.ai.live import live_outside
from kavach.ai.messages import Delta, Fault, Message, Reply, Request, Thinking
from kavach.data.json_text import well_formed
from kavach.interp.tasks.tasks import Line, Scope, Task, current

if TYPE_CHECKING:
    from kavach.ai.transport.client import Client

_EVENTS = {"text": "TextDelta", "thinking": "ThinkingDelta"}


class Streaming:
    """Sends one request, and hands each piece of its reply to the `live` functions and the run's events."""

    def __init__(self, events: Events, lives: list[Callable[[str], None]]) -> None:
        self._events = events
        self._outside = outside = live_outside()
        if outside and events.holds_text:
            outside("guarded", "")
        self._lives = lives
        self._is_journaled = current().group is not None
        is_heard = bool(lives or outside) or (events.has_reader and not self._is_journaled)
        self.streams = is_heard and not events.holds_text
        self._queue: deque[Delta | None] = deque()  # None stands for a resend
        self._idle = Line()
        self._heard: set[str] = set()  # the kinds that came in pieces
        self._half = ""  # of a character whose other half is in the next piece
        self._tries = 0
        self._is_over = False

    def send(self, client: Client, request: Request) -> Reply | Fault:
        if not self.streams:
            return client.send(request)
        self._sender = current()
        with Scope() as scope:
            task = subtasks.begin(self._hand_on, scope)
            outcome = client.send(request, self)
            self._is_over = True
            self._wake()
            subtasks.join(task)
        return outcome

    def tell_rest(self, message: Message) -> None:
        """Tells, whole, what did not come in pieces."""
        for delta in Delta("thinking", thinking_of(message)), Delta("text", message.text):
            if delta.text and delta.kind not in self._heard:
                self._show(delta)
            if delta.text and (delta.kind not in self._heard or self._is_journaled):
                self._events.emit(_EVENTS[delta.kind], delta.text)

    def restart(self) -> None:
        self._tries += 1
        self._heard.clear()
        self._half = ""
        if self._tries > 1:
            self._put(None)

    def delta(self, delta: Delta) -> None:
        text = self._half + delta.text
        text, self._half = (text[:-1], text[-1]) if "\ud800" <= text[-1:] <= "\udbff" else (text, "")
        if text:
            self._heard.add(delta.kind)
            self._put(Delta(delta.kind, well_formed(text)))

    def _put(self, item: Delta | None) -> None:
        self._queue.append(item)
        scheduler = self._sender.scheduler
        if scheduler.running is self._sender:
            self._wake()
        elif len(self._queue) == 1:  # from a coroutine, whose loop has to stop before a task can have its turn
            scheduler.outside.post(self._wake)

    def _wake(self) -> None:
        for task in list(self._idle):
            task.wake()

    def _hand_on(self) -> None:
        while self._queue or not self._is_over:
            if not self._queue:
                current().suspend(self._idle)
            elif delta := self._queue.popleft():
                self._show(delta, self._sender)
                if not self._is_journaled:
                    self._events.emit(_EVENTS[delta.kind], delta.text)
            elif self._outside:
                self._outside("restart", "", self._sender)
            elif not self._is_journaled:
                self._events.emit("Retrying", "the request failed, and is sent again")

    def _show(self, delta: Delta, speaker: Task | None = None) -> None:
        if delta.kind == "text":
            for live in self._lives:
                live(delta.text)
            if self._outside:
                self._outside("text", delta.text, speaker)


def thinking_of(message: Message) -> str:
    return "\n\n".join([part.text for part in message.parts if isinstance(part, Thinking) and part.text])
