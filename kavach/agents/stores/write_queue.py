"""The write queue, through which tasks write to a store without waiting for it.

A write only joins a queue. A thread commits all that is queued in one transaction, so a hundred tasks that wait for the
disk together pay for one flush. A write that nobody waits for lingers a moment, which lets one step's outcome share a
commit with the next step's intent. Commits keep the order of the queue: after a crash, the store holds all the
writes up to some point and none after it. A commit that fails stays at the head of the queue, and is tried again.

SQLite's write-ahead log keeps old copies of rows, with the secrets that have since been wiped from them. So the thread
empties the log when it has been idle for a moment, and every few seconds if it never is.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from time import monotonic
from typing import Protocol, runtime_checkable

from kavach.agents.stores import Store, StoreError
from kavach.agents.stores.rows import Change, R
from kavach.interp.tasks.mailbox import Mailbox
from kavach.interp.tasks.tasks import Line, Task, current

_LINGER = 0.002  # seconds
_IDLE = 0.5  # seconds without a write, after which the log is emptied
_LONGEST_LOGGED = 5.0  # seconds after which it is emptied between two commits


@runtime_checkable
class _HasLog(Protocol):
    """A store whose write-ahead log is ours to empty."""

    def empty_log(self) -> bool: ...


class WriteQueue:
    """The way to write to a store and read it. This one has a store in memory, where every write is done at once."""

    written = 0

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
        self._outside = current().scheduler.outside
        self._queue_lock = threading.RLock()
        self._group = _Group(self._queue_lock)
        self._commit_lock = threading.RLock()
        self._queue: list[Change] = []
        self._committed = 0
        self._waiting: deque[tuple[int, Task, Line]] = deque()
        self._actions: deque[tuple[int, Callable[[], None]]] = deque()
        self._calls: Mailbox[bool | None] = Mailbox()  # True: commit now; False: soon; None: stop
        self._called: bool | None = None
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def write(self, *changes: Change) -> None:
        with self._queue_lock:
            self._queue += changes
            self.written += 1
            self._call(urgent=False)

    def together(self) -> AbstractContextManager[object]:
        return self._group

    def sync(self) -> None:
        if self._committed == self.written:
            self._settle(self._committed, None)
            return
        task, line = current(), Line()
        self._waiting.append((self.written, task, line))
        with self._queue_lock:
            self._call(urgent=True)
        self._outside.pending += 1
        try:
            task.suspend(line)
        finally:
            self._outside.pending -= 1

    def flush(self, written: int) -> None:
        if self._committed >= written:
            self._settle(self._committed, None)  # the thread may have committed without its report having been read
            return
        assert not self._group.depth, "a flush would commit a part of the writes that belong together"
        reached, error = self._commit()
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

    def _call(self, urgent: bool) -> None:
        if self._called is None or urgent > self._called:
            self._called = urgent
            self._calls.put(urgent)

    def _work(self) -> None:
        calls = self._calls
        due: float | None = None  # when the log must be emptied, unless it is empty
        while True:
            if calls.wait(-1 if due is None else _IDLE):
                call = calls.items.popleft()
                if call is None or (call is False and calls.wait(_LINGER) and calls.items.popleft() is None):
                    return
                self._report(*self._commit())
                due = due or monotonic() + _LONGEST_LOGGED
                if monotonic() < due:
                    continue
            due = None if self._empty_log() else monotonic() + _IDLE

    def _empty_log(self) -> bool:
        if not isinstance(self.store, _HasLog):
            return True
        with self._commit_lock:
            return self.store.empty_log()

    def _report(self, reached: int, error: StoreError | None) -> None:
        self._outside.post(lambda: self._settle(reached, error))

    def _commit(self) -> tuple[int, StoreError | None]:
        with self._commit_lock:
            with self._queue_lock:
                batch, reached, self._called = self._queue[:], self.written, None
            try:
                if batch:
                    self.store.commit(batch)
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
