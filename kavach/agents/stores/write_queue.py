"""The write queue, through which tasks write to a store without waiting for it.

A write only joins a queue. A thread commits all that is queued in one transaction, so a hundred tasks that wait for the
disk together pay for one flush. A write that nobody waits for lingers a moment, which lets one step's outcome share a
commit with the next step's intent. Commits keep the order of the queue: after a crash, the store holds all the
writes up to some point and none after it. A commit that fails stays at the head of the queue, and is tried again.

Handing a commit to the thread and back costs about as much as a fast disk does. So when the whole run waits for nothing
but that commit, the scheduler's thread makes it. It never waits for a lock, and with a server, a timer or any other
work under way it leaves the commit to the thread, so a slow disk holds up only those who need it.

SQLite's write-ahead log keeps old copies of rows, with the secrets that have since been wiped from them. So the thread
empties the log when it has been idle for a moment, and every few seconds if it never is.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from time import monotonic
from typing import Protocol, runtime_checkable

from kavach.agents.stores import Locked, Store, StoreError
from kavach.agents.stores.rows import Change, Order, R
from kavach.interp.tasks.mailbox import Mailbox
from kavach.interp.tasks.tasks import Line, Task, current

_LINGER = 0.002  # seconds
_MOMENT = 0.001  # seconds
_IDLE = 0.5  # seconds without a write, after which the log is emptied
_LONGEST_LOGGED = 5.0  # seconds after which it is emptied between two commits


@runtime_checkable
class _File(Protocol):
    """A store in a file of this machine, whose write-ahead log is ours to empty."""

    def commit(self, changes: Sequence[Change], waits: bool = True) -> None: ...

    def empty_log(self) -> bool: ...


class WriteQueue:
    """The way to write to a store and read it. This one has a store in memory, where every write is done at once."""

    written = _committed = 0
    _orders: tuple[object, list[Order]] = None, []

    @property
    def committed(self) -> int:
        """How many of the `written` are safe."""
        return self._committed

    def moment(self) -> object:
        """A value that changes with each commit, and at least every `_MOMENT`.

        Calls whose intents shared a commit must look outside before they run. In one moment, one look serves all.
        """
        return object()

    @cached_property
    def store(self) -> Store:
        from kavach.agents.stores.sqlite import SqliteStore

        return SqliteStore()

    def write(self, *changes: Change) -> None:
        self.store.commit(changes)

    def together(self) -> AbstractContextManager[object]:
        """The writes inside are committed together. No task may wait or `flush` in here."""
        return nullcontext()

    def find(self, table: type[R], **equal: int | str) -> list[R]:
        return self.store.find(table, **equal)

    def orders(self) -> list[Order]:
        """The operators' orders, as they were at some time in this `moment`."""
        if (moment := self.moment()) != self._orders[0]:
            self._orders = moment, self.find(Order)
        return self._orders[1]

    def sync(self) -> None:
        """The task waits until all that was written is safe. Raises `StoreError`."""

    def flush(self, written: int) -> None:
        """Like `sync` for the first `written` writes, but no other task gets a turn meanwhile."""

    def then(self, action: Callable[[], None]) -> None:
        """Runs `action`, which must not wait, once all that was written is safe."""
        action()

    def close(self) -> None:
        if "store" in vars(self):
            self.store.close()


class _Group:
    """Keeps the committing thread away from the queue while writes that belong together join it."""

    def __init__(self, lock: threading.RLock) -> None:
        self._lock = lock
        self.depth = 0

    def __enter__(self) -> None:
        self._lock.acquire()
        self.depth += 1

    def __exit__(self, *_: object) -> None:
        self.depth -= 1
        self._lock.release()


class DiskWriteQueue(WriteQueue):
    """The queue of a store that outlasts the process. A thread commits its writes in groups."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._file = store if isinstance(store, _File) else None
        self._scheduler = current().scheduler
        self._outside = self._scheduler.outside
        self._queue_lock = threading.RLock()
        self._group = _Group(self._queue_lock)
        self._commit_lock = threading.RLock()
        self._queue: list[Change] = []
        self._taken = self._committed = 0  # how many writes the last commit began with, and how many are safe
        self._waiting: deque[tuple[int, Task, Line]] = deque()
        self._suspended = 0  # tasks in `sync`
        self._is_planned = False  # `_commit_for_waiting` is to run after this round
        self._actions: deque[tuple[int, Callable[[], None]]] = deque()
        self._calls: Mailbox[bool | None] = Mailbox()  # True: commit now; False: soon; None: stop
        self._is_called = False  # the thread has been told to commit now, and has not begun
        self._lingers = False  # it will come to each new write by itself
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def write(self, *changes: Change) -> None:
        with self._queue_lock:
            self._queue += changes
            self.written += 1
            if not self._lingers:
                self._lingers = True
                self._calls.put(False)

    def together(self) -> AbstractContextManager[object]:
        return self._group

    def moment(self) -> object:
        return self._committed, monotonic() // _MOMENT

    def sync(self) -> None:
        if self._committed == self.written:
            self._settle(self._committed, None)
            return
        task, line = current(), Line()
        self._waiting.append((self.written, task, line))
        if self._file is None:
            self._call_thread()
        elif not self._is_planned:
            self._is_planned = True
            self._scheduler.after_round(self._commit_for_waiting)
        self._outside.pending += 1
        self._suspended += 1
        try:
            task.suspend(line)
        finally:
            self._suspended -= 1
            self._outside.pending -= 1

    def flush(self, written: int) -> None:
        if self._committed >= written:
            self._settle(self._committed, None)  # the thread may have committed without its report having been read
            return
        assert not self._group.depth, "a flush would commit a part of the writes that belong together"
        reached, error = self._commit(self.store.commit)
        self._settle(reached, error)
        if error is not None:
            raise error

    def then(self, action: Callable[[], None]) -> None:
        self._actions.append((self.written, action))

    def close(self) -> None:
        """Raises `StoreError` if some writes could not be made."""
        self._calls.put(None)
        self._thread.join()
        try:
            self.flush(self.written)
        finally:
            self.store.close()

    def _commit_for_waiting(self) -> None:
        assert self._file is not None
        self._is_planned = False
        if is_alone := self._scheduler.waits_only_for(self._suspended):
            self._scheduler.console.flush()
        if is_alone and self._commit_lock.acquire(blocking=False):
            try:
                reached, error = self._commit(partial(self._file.commit, waits=False))
            finally:
                self._commit_lock.release()
            if not isinstance(error, Locked):
                return self._settle(reached, error)
        self._call_thread()

    def _call_thread(self) -> None:
        with self._queue_lock:
            if not self._is_called:
                self._is_called = True
                self._calls.put(True)

    def _work(self) -> None:
        calls = self._calls
        due: float | None = None  # when the log must be emptied, unless it is empty
        seen = 0  # how many writes there had been when it last began to wait
        while True:
            with self._queue_lock:  # it sleeps only after a whole `_LINGER` with no write
                lingers = self._lingers = self.written > seen
                seen = self.written
            if calls.wait(_LINGER if lingers else -1 if due is None else _IDLE):
                if (call := calls.items.popleft()) is None:
                    return
                if call:
                    self._report(*self._commit(self.store.commit))
                else:
                    seen = 0
            elif not lingers:
                due = monotonic()
            elif self._taken < seen:
                self._report(*self._commit(self.store.commit))
            due = due or monotonic() + _LONGEST_LOGGED
            if monotonic() >= due:
                due = None if self._empty_log() else monotonic() + _IDLE

    def _empty_log(self) -> bool:
        if self._file is None:
            return True
        with self._commit_lock:
            return self._file.empty_log()

    def _report(self, reached: int, error: StoreError | None) -> None:
        self._outside.post(lambda: self._settle(reached, error))

    def _commit(self, commit: Callable[[Sequence[Change]], None]) -> tuple[int, StoreError | None]:
        with self._commit_lock:
            with self._queue_lock:
                batch, self._is_called = self._queue[:], False
                reached = self._taken = self.written
            try:
                if batch:
                    commit(batch)
            except StoreError as error:
                return reached, error
            with self._queue_lock:
                del self._queue[: len(batch)]
                self._committed = reached
            return reached, None

    def _settle(self, reached: int, error: StoreError | None) -> None:
        while self._actions and self._actions[0][0] <= self._committed:
            self._actions.popleft()[1]()
        while self._waiting and self._waiting[0][0] <= reached:
            written, task, line = self._waiting.popleft()
            if line and error is not None and written > self._committed:
                task.interrupt(StoreError(*error.args))
            elif line:
                task.wake()
