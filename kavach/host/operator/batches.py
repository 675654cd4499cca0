"""Lets a coroutine read a long generator that blocks."""

from collections.abc import Generator
from itertools import islice
from threading import Lock, Thread
from typing import Generic, TypeVar

from kavach.interp.tasks.threads import in_daemon_thread

T = TypeVar("T")

_BATCH = 500


class Batches(Generic[T]):
    """A generator that is read in threads, a batch at a time. Between two batches it holds no thread."""

    def __init__(self, items: Generator[T, None, None]) -> None:
        self._items = items
        self._lock = Lock()  # a reader that was cancelled may have left its thread at work

    async def next(self) -> list[T]:
        """Empty at the end."""
        return await in_daemon_thread(self._take)

    def close(self) -> None:
        """It does not wait."""
        Thread(target=self._close, daemon=True).start()

    def _take(self) -> list[T]:
        with self._lock:
            return list(islice(self._items, _BATCH))

    def _close(self) -> None:
        with self._lock:
            self._items.close()
