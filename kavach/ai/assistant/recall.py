"""What a run sends of a stored conversation: its last compaction, and the messages after that.

A turn that compacts stores the result with its messages, and later turns begin with it. So a summary is written once,
each request begins as the one before it did, and no turn reads more than it may send. Compactions are never replaced:
a replay goes by the length that the conversation had, and finds the one that its first run found.

A process also keeps the views that its last turns left, with their sizes and their JSON worked out. It uses one only
if the store has just given the very texts that it was made from, so none is ever stale.
"""

from collections.abc import Callable
from math import inf
from typing import NamedTuple

from kavach.ai.assistant.history import History, loads_as, to_stored
from kavach.ai.assistant.seams import Talk
from kavach.ai.assistant.window import View
from kavach.ai.messages import Message
from kavach.interp.machine import current_machine

_MUCH_LARGER = 2  # a window of more than so many times another's size does not take its compactions, if it can choose
_MOST_TO_GO_BACK = 2  # windows of text that it reads to do without them
_MOST_READY = 8 * 2**20  # characters of stored text
_LEAST_COUNTED = 8 * 2**10  # for one view, so that there are not too many


class Compaction(NamedTuple):
    """What is sent in place of a conversation's first messages."""

    window: int = 0  # in bytes, that it was made for
    covers: int = 0  # how many messages it stands for
    size: int = 0  # of those, as they are stored
    messages: str = ""  # as they are stored, one a line


class _Ready(NamedTuple):
    """A view, and what it was made from."""

    texts: list[str]
    size: int
    view: View
    ids: set[str]  # of its calls


class _ReadyViews:
    """The views of the conversations that this process has had turns in lately."""

    def __init__(self) -> None:
        self._views: dict[tuple[str, str], _Ready] = {}  # the longest unused first
        self._size = 0

    def take(self, key: tuple[str, str]) -> _Ready | None:
        """It is the caller's alone, to add to."""
        if ready := self._views.pop(key, None):
            self._size -= ready.size + _LEAST_COUNTED
        return ready

    def put(self, key: tuple[str, str], ready: _Ready) -> None:
        self.take(key)
        self._views[key] = ready
        self._size += ready.size + _LEAST_COUNTED
        while self._size > _MOST_READY:
            self.take(next(iter(self._views)))


class Recall:
    """A run's view, which begins with what it recalls of its conversation, if it has one."""

    def __init__(self, history: History) -> None:
        self.view = View()
        self.talk: Talk | None = None
        self._history = history
        self._base: Compaction | None = None  # that the view begins with
        self._texts: list[str] = []  # of that, and of the messages after it
        self._size = 0
        self._added = 0  # how many of the run's messages the view has had
        self._chosen: dict[float, Compaction] = {}  # by window

    @property
    def was_compacted(self) -> bool:
        """By an earlier turn."""
        return self._base is not None and self._base.covers > 0

    def add(self, message: Message) -> None:
        self._history.added.append(message)
        self.view.add(message)
        self._added += 1

    def suit(self, window: Callable[[], float] | None) -> None:
        """Begins the view with the compaction that suits this window, or with none. One that the run has made stays."""
        if self.talk is None or self.view.compacted_for:
            return
        if (base := self._choose(self.talk, window) if window else Compaction()) != self._base:
            self._load(self.talk, base)

    def _choose(self, talk: Talk, window: Callable[[], float]) -> Compaction:
        """So a turn on a small model, such as a fallback, does not cost a large one what it could still read."""
        if talk.last_compaction is None:
            return Compaction()
        if (size := window()) not in self._chosen:
            chosen = last = Compaction(*talk.last_compaction)
            if last.window * _MUCH_LARGER < size < inf:
                chosen = Compaction(*talk.compaction(int(size) // _MUCH_LARGER) or ())
            self._chosen[size] = chosen if last.size - chosen.size <= size * _MOST_TO_GO_BACK else last
        return self._chosen[size]

    def _load(self, talk: Talk, base: Compaction) -> None:
        history, pinned = self._history, self.view.pinned
        texts = [*filter(None, base.messages.split("\n")), *talk.messages(base.covers)]
        ready = None if history.added else current_machine().local(_ReadyViews).take(talk.key)
        if ready is None or ready.texts != texts[: len(ready.texts)]:
            ready = _Ready([], 0, View(), history.added_ids())
        new = texts[len(ready.texts) :]
        history.ids = ready.ids
        for message in [*history.loaded(new, talk.length - len(new)), *history.added]:
            ready.view.add(message)
        self.view, self._base, self._texts, self._size = ready.view, base, texts, ready.size + sum(map(len, new))
        self.view.pinned = pinned
        self.view.unchanged = talk.length - base.covers + len(history.added)

    def store(self) -> None:
        """Adds the run's messages to its conversation, with what it has compacted."""
        assert self.talk is not None
        view, added = self.view, self._history.added
        texts = [to_stored(message) for message in added]
        self.talk.add(texts, self._compaction(self.talk, texts[: self._added]) if view.compacted_for else None)
        if self._base and not view.compacted_for and self._added == len(added) and loads_as(texts, added):
            ready = _Ready(self._texts + texts, self._size + sum(map(len, texts)), view, self._history.ids)
            current_machine().local(_ReadyViews).put(self.talk.key, ready)

    def _compaction(self, talk: Talk, added: list[str]) -> Compaction:
        view, base = self.view, self._base
        assert base is not None
        covers = talk.length + len(added) - view.unchanged
        since = [*self._texts[len(self._texts) - (talk.length - base.covers) :], *added]
        size = base.size + sum(map(len, since[: covers - base.covers]))
        changed = view.messages[: len(view.messages) - view.unchanged]
        return Compaction(view.compacted_for, covers, size, "\n".join(map(to_stored, changed)))
