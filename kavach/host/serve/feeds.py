"""What running events say, for the clients that follow them. Nothing here outlasts its event."""

import asyncio
from collections import deque
from itertools import chain
from typing import Protocol

from kavach.agents.events.event import Event
from kavach.agents.watch import Step, Watcher
from kavach.ai.messages import well_formed
from kavach.data.json_text import Tree

News = tuple[str, dict[str, Tree]]
Reader = asyncio.Queue[News | None]

_MOST_KEPT = 10_000  # pieces, for a client that comes late


class Listener(Protocol):
    def put_nowait(self, news: News, /) -> None: ...


class Feed:
    def __init__(self, event: Event) -> None:
        self.readers: list[Listener] = []
        self._masks = event.masks
        self._past: deque[News] = deque(maxlen=_MOST_KEPT)
        self._held = ""
        self._is_guarded = False

    def join(self, reader: Listener) -> None:
        for news in self._past:
            reader.put_nowait(news)
        self.readers.append(reader)

    def hear(self, kind: str, text: str) -> None:
        """Once an output guard is at work no text is passed on, since a tool's or a guard's own ask may quote it."""
        if kind == "guarded":
            self._is_guarded = True
        elif kind == "restart":
            self._held = ""
            self.tell(kind, {})
        elif kind != "text":
            self.tell(kind, {"name": self._masks.hide(text)})
        elif not self._is_guarded:
            text = self._masks.hide(self._held + text)
            safe = self._safe_length(text)
            self._held = text[:safe]
            self.release()
            self._held = text[safe:]

    def release(self) -> None:
        text, self._held = self._held, ""
        if text:
            self.tell("text", {"text": well_formed(text)})

    def tell(self, kind: str, data: dict[str, Tree]) -> None:
        self._past.append((kind, data))
        for reader in self.readers:
            reader.put_nowait((kind, data))

    def _safe_length(self, text: str) -> int:
        """Leaves out an end that the next piece may make into a secret, or into a whole character."""
        safe = len(text) - ("\ud800" <= text[-1:] <= "\udbff")
        for secret in chain(self._masks.texts, self._masks.parent.texts if self._masks.parent else ()):
            starts = range(max(len(text) - len(secret) + 1, 0), safe)
            safe = next((at for at in starts if secret.startswith(text[at:])), safe)
        return safe


class Feeds(Watcher):
    def __init__(self) -> None:
        self._feeds: dict[Event, Feed] = {}

    def of(self, event: Event) -> Feed:
        """From here on, the event's models are asked to stream."""
        if event not in self._feeds:
            self._feeds[event] = Feed(event)
            event.live = self._feeds[event].hear
        return self._feeds[event]

    def called(self, event: Event, step: Step) -> None:
        if feed := self._feeds.get(event):
            feed.release()
            feed.tell("call", {"id": step.id, "call": step.call.name, "verdict": event.masks.hide(step.verdict)})

    def ended(self, event: Event) -> None:
        if feed := self._feeds.pop(event, None):
            feed.release()
