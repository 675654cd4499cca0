"""Histories with a `by`, which events share through the store. `cluster/histories.py` has their form in a cluster.

The histories that were read last stay in memory, so that a call reads from the store only what is new.
"""

from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from kavach.agents.gate.histories.attempts import Identity
from kavach.agents.gate.histories.calls import Calls, Past
from kavach.agents.stores.past_calls import EDITED, MOST_BYTES, Found, PastCall
from kavach.agents.stores.rows import DAY_MS, KEPT_FOR_MS, Expire, Remove, Setting
from kavach.agents.stores.storage import LocalStorage
from kavach.agents.stores.write_queue import WriteQueue

_MOST_CACHED = 2 * MOST_BYTES
_CALL_BYTES, _HISTORY_BYTES = 2_000, 4_000  # what one takes in memory, beside its values

Load = Callable[[PastCall], Past]


class Window(NamedTuple):
    """The calls of one history for one value of its `by`, so far back."""

    history: str
    key: str
    within: int


class Cache:
    """The windows that one process has read last."""

    def __init__(self) -> None:
        self._windows: OrderedDict[Window, tuple[Calls, int]] = OrderedDict()  # the longest unused first
        self.weight = 0

    def get(self, window: Window) -> Calls | None:
        return self._windows[window][0] if window in self._windows else None

    def keep(self, window: Window, calls: Calls) -> None:
        """Comes after each use, which may have changed its size."""
        weight = _HISTORY_BYTES + _CALL_BYTES * len(calls.by_id) + calls.size
        self.weight += weight - self._windows.pop(window, (calls, 0))[1]
        self._windows[window] = calls, weight
        while self.weight > _MOST_CACHED and len(self._windows) > 1:
            self.weight -= self._windows.popitem(last=False)[1][1]

    def clear(self) -> None:
        self._windows.clear()
        self.weight = 0


class _Change(NamedTuple):
    """A write that may not be committed yet, so that the store does not show it."""

    row: PastCall
    is_removal: bool


class StoredHistories(ABC):
    """The stored histories of an agent, as one writer sees them."""

    def __init__(self, writes: WriteQueue, cache: Cache) -> None:
        self._writes = writes
        self._cache = cache
        self._pending: dict[str, _Change] = {}

    @abstractmethod
    def locking(self, keys: Collection[str]) -> AbstractContextManager[object]:
        """Meanwhile nobody else judges or adds a call under these keys. No task may wait in here."""

    @abstractmethod
    def _find(self, window: Window, since: int, seen: str) -> Found: ...

    def open(self, window: Window, now: int, load: Load) -> Calls:
        """As it is now. Raises `StoreError`."""
        calls, since = self._cache.get(window) or Calls(), now - window.within
        calls.drop_until(since)
        if not self._is_current(calls):
            self._catch_up(calls, window, since, load)
        self._cache.keep(window, calls)
        return calls

    def _is_current(self, calls: Calls) -> bool:
        return False

    def _catch_up(self, calls: Calls, window: Window, since: int, load: Load) -> None:
        """The store also says how many calls it has, which shows whether any has been removed."""
        if calls.is_full:
            calls.clear()
        for seen in dict.fromkeys([calls.seen if calls.by_id else "", ""]):
            found = self._find(window, since, seen)
            if found.rows is None:
                return calls.clear(is_full=True)
            if not seen and (calls.is_full or calls.by_id):
                calls.clear()
            for row in found.rows:
                if row.id not in calls.by_id or calls.by_id[row.id].row != hash(row):
                    calls.put(load(row))
            calls.seen = found.seen
            if len(calls.by_id) == found.calls:
                break
        for row, is_removal in self._pending.values():
            if (row.history, row.key) == window[:2] and row.at > since:
                _apply(calls, row.id, None if is_removal else load(row))

    def attempts(self, history: str, found: list[Identity]) -> list[PastCall]:
        """The rows of earlier attempts at a call, under any key. Raises `StoreError`."""
        rows = {
            row.id: row
            for event, call in {(each.event, each.call) for each in found}
            for row in self._writes.find(PastCall, event=event, call=call, history=history)
        }
        rows |= {id: row for id, (row, _) in self._pending.items() if row.history == history}
        gone = {id for id, change in self._pending.items() if change.is_removal}
        return [r for r in rows.values() if r.id not in gone and any(map(Identity.of_row(r).is_one_with, found))]

    def write(self, row: PastCall, withins: Iterable[int], load: Load, is_removal: bool = False) -> None:
        """`withins` are all those with which rules read its history."""
        self._writes.write(Remove(PastCall, "id", row.id) if is_removal else row)
        self._pending[row.id] = change = _Change(row, is_removal)
        self._writes.then(lambda: self._settle(change))
        past = None
        for window in [Window(row.history, row.key, within) for within in withins]:
            if calls := self._cache.get(window):
                _apply(calls, row.id, None if is_removal else (past := past or load(row)))
                self._cache.keep(window, calls)

    def _settle(self, change: _Change) -> None:
        if self._pending.get(change.row.id) is change:
            del self._pending[change.row.id]


def _apply(calls: Calls, id: str, past: Past | None) -> None:
    if past:
        calls.put(past)
    else:
        calls.remove(id)


class LocalHistories(StoredHistories):
    """The stored histories on one machine, where only this process adds to them. With no `state` they are in memory."""

    def __init__(self, storage: LocalStorage) -> None:
        super().__init__(storage.totals or storage.memory, Cache())
        self._storage = storage
        self._edited: list[Setting] = []
        self._next_expiry = 0

    def locking(self, keys: Collection[str]) -> AbstractContextManager[object]:
        return nullcontext()

    def open(self, window: Window, now: int, load: Load) -> Calls:
        if (edited := self._writes.find(Setting, name=EDITED)) != self._edited:
            self._edited = edited
            self._cache.clear()
        return super().open(window, now, load)

    def _is_current(self, calls: Calls) -> bool:
        return bool(calls.seen) and not calls.is_full

    def _find(self, window: Window, since: int, seen: str) -> Found:
        found = self._writes.store.past_calls(window.history, window.key, since, seen)
        self._storage.saw(max([row.at for row in found.rows or ()], default=0))
        return found

    def write(self, row: PastCall, withins: Iterable[int], load: Load, is_removal: bool = False) -> None:
        super().write(row, withins, load, is_removal)
        if self._writes is self._storage.memory and row.at >= self._next_expiry:
            self._next_expiry = row.at + DAY_MS // 24
            self._writes.write(Expire(row.at - KEPT_FOR_MS))
