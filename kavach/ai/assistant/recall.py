"""What a run sends of a stored conversation: its last compaction, and the messages after that.

A turn that compacts stores the result with its messages, and later turns begin with it. So a summary is written once,
each request begins as the one before it did, and no turn reads more than it may send. Compactions are never replaced:
a replay goes by the length that the conversation had, and finds the one that its first run found.

A process also keeps the views that its last turns left, with their sizes and their JSON worked out. The next turn
then reads only the last turn, to see that it was stored, and what others have added since. An erasure or a restore
gives the conversation a new key, under which no view is kept.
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
_MOST_KEPT = 8 * 2**20  # characters of stored text, in all the views that a process keeps
_WEIGHT_OF_A_VIEW = 8 * 2**10  # beside its text, so that there are not too many


class Compaction(NamedTuple):
    """What is sent in place of a conversation's first messages."""

    window: int = 0  # in bytes, that it was made for
    covers: int = 0  # how many messages it stands for
    size: int = 0  # of those, as they are stored
    messages: str = ""  # as they are stored, one a line


class _Kept(NamedTuple):
    """The view that a turn has left, and what it was made from."""

    base: Compaction
    sizes: list[int]  # for each message after those that `base` covers, the stored size of all from there up to it
    last_turn: list[str]  # its messages, as it gave them to the store
    view: View
    ids: set[str]  # of its calls

    @property
    def weight(self) -> int:
        return len(self.base.messages) + self.sizes[-1] + _WEIGHT_OF_A_VIEW


class _KeptViews:
    """The views of the conversations that this process has had turns in lately."""

    def __init__(self) -> None:
        self._views: dict[tuple[str, str], _Kept] = {}  # the longest unused first
        self._weight = 0

    def take(self, key: tuple[str, str]) -> _Kept | None:
        """It is the caller's alone, to add to."""
        if kept := self._views.pop(key, None):
            self._weight -= kept.weight
        return kept

    def put(self, key: tuple[str, str], kept: _Kept) -> None:
        self.take(key)
        self._views[key] = kept
        self._weight += kept.weight
        while self._weight > _MOST_KEPT:
            self.take(next(iter(self._views)))


class Recall:
    """A run's view, which begins with what it recalls of its conversation, if it has one."""

    def __init__(self, history: History) -> None:
        self.view = View()
        self.talk: Talk | None = None
        self._history = history
        self._base: Compaction | None = None  # that the view begins with
        self._sizes: list[int] = []  # as in `_Kept`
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
        kept = current_machine().local(_KeptViews).take(talk.key)
        new = _added_since(kept, talk) if kept and kept.base == base and not history.added else None
        first: list[str] = []
        if kept is None or new is None:
            kept, new = _Kept(base, [], [], View(), history.added_ids()), talk.messages(base.covers)
            first = base.messages.split("\n") if base.messages else []
        history.ids = kept.ids
        for message in [*history.loaded(first + new, talk.length - len(first + new)), *history.added]:
            kept.view.add(message)
        _add_sizes(kept.sizes, new)
        self.view, self._base, self._sizes = kept.view, base, kept.sizes
        self.view.pinned, self.view.unchanged = pinned, len(kept.sizes) + len(history.added)

    def store(self) -> None:
        """Adds the run's messages to its conversation, with what it has compacted."""
        talk, view, base, added = self.talk, self.view, self._base, self._history.added
        assert talk is not None
        texts = [to_stored(message) for message in added]
        _add_sizes(self._sizes, texts[: self._added])
        talk.add(texts, self._compaction(base) if base and view.compacted_for else None)
        if base and not view.compacted_for and self._added == len(added) and loads_as(texts, added):
            current_machine().local(_KeptViews).put(talk.key, _Kept(base, self._sizes, texts, view, self._history.ids))

    def _compaction(self, base: Compaction) -> Compaction:
        view = self.view
        more, changed = len(self._sizes) - view.unchanged, view.messages[: len(view.messages) - view.unchanged]
        size = base.size + (self._sizes[more - 1] if more else 0)
        return Compaction(view.compacted_for, base.covers + more, size, "\n".join(map(to_stored, changed)))


def _added_since(kept: _Kept, talk: Talk) -> list[str] | None:
    """None unless the store has the view's last turn in its place. That may have been lost, or be yet to come."""
    texts = talk.messages(kept.base.covers + len(kept.sizes) - len(kept.last_turn))
    return texts[len(kept.last_turn) :] if texts[: len(kept.last_turn)] == kept.last_turn else None


def _add_sizes(sizes: list[int], texts: list[str]) -> None:
    for text in texts:
        sizes.append(len(text) + (sizes[-1] if sizes else 0))
