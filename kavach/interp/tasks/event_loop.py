"""The asyncio loop of a run."""

import asyncio
import threading
from typing import Any

_CLOSING_WAIT = 1.0  # seconds


class EventLoop(asyncio.SelectorEventLoop):
    """An asyncio loop that does not close while another thread is still in the middle of waking it.

    The HTTP transport hands over a reply from a thread of its own, which gives up the GIL to wake the loop. A short
    program can run to its end before that thread is back, and Python aborts if it is shutting down by then.
    """

    def __init__(self) -> None:
        super().__init__()
        self._waking = threading.RLock()  # a signal handler may interrupt the holder and wake the loop too

    def call_soon_threadsafe(self, *args: Any, **options: Any) -> asyncio.Handle:  # type: ignore[override]
        with self._waking:
            return super().call_soon_threadsafe(*args, **options)

    def finish(self) -> None:
        """Cancels what is left, gives it a moment to clean up, and closes."""
        left = asyncio.all_tasks(self)
        for future in left:
            future.cancel()
        left.add(self.create_task(self.shutdown_asyncgens()))
        closing = self.create_task(asyncio.wait(left, timeout=_CLOSING_WAIT))
        closing.add_done_callback(lambda _: self.stop())
        while not closing.done():
            self.run_forever()
        with self._waking:
            self.close()
