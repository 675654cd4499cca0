"""A queue that one thread waits on, for a limited time.

`queue.SimpleQueue.get` waits for ever in CPython 3.11 if its time runs out before it has begun to wait, as happens to a
short wait on a busy machine. `queue.Queue` cannot be used from a signal handler.
"""

from collections import deque
from contextlib import suppress
from threading import Lock
from typing import Generic, TypeVar

T = TypeVar("T")


class Mailbox(Generic[T]):
    """A queue that any thread may put to, and that one thread takes from."""

    def __init__(self) -> None:
        self.items: deque[T] = deque()  # for the one thread to take from
        self._bell = Lock()  # released when something has come

    def put(self, item: T) -> None:
        """Safe from any thread, and from a signal handler."""
        self.items.append(item)
        with suppress(RuntimeError):  # it is ringing already
            self._bell.release()

    def wait(self, seconds: float = -1) -> bool:
        """Whether there is an item, which is waited for that long, or with -1 without end."""
        self._bell.acquire(blocking=False)  # what it rang for is in `items` by now, or has been taken
        while not self.items and self._bell.acquire(timeout=seconds):
            pass
        return bool(self.items)
