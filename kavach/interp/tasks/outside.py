"""Waits for what lies outside the scheduler: real time, coroutines and threads.

The scheduler turns the asyncio loop only between the turns of tasks, so no task ever runs inside it. The loop is
made, and asyncio imported, for the first coroutine.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import copy_context
from typing import TYPE_CHECKING, Any

from kavach.interp.tasks.mailbox import Mailbox
from kavach.interp.values import Value

if TYPE_CHECKING:
    import asyncio

    from kavach.interp.tasks.event_loop import EventLoop
    from kavach.interp.tasks.tasks import Task

_LONGEST_WAIT = 1.0  # seconds; Python notices a signal that another thread took only when this one wakes


class Outside:
    """The scheduler's link to asyncio and to threads. It starts work there, and waits for that to end."""

    def __init__(self) -> None:
        self.pending = 0  # coroutines and threads that a task is waiting for
        self.in_threads: set[Task] = set()  # the tasks that wait for one
        self._threads: dict[Task, int] = {}  # how many run, heard or not, by the topmost task above each
        self._after_threads: dict[Task, Callable[[], None]] = {}
        self._posted: Mailbox[Callable[[], None]] = Mailbox()
        self._loop: EventLoop | None = None

    def start_coroutine(self, coroutine: Coroutine[Any, Any, Value], done: Callable[[], None]) -> asyncio.Task[Value]:
        if self._loop is None:
            from kavach.interp.tasks.event_loop import EventLoop

            self._loop = EventLoop()
        loop = self._loop

        def finish(_: object) -> None:
            done()
            loop.stop()

        future = loop.create_task(coroutine)
        future.add_done_callback(finish)
        return future

    def start_thread(self, work: Callable[[], Value], done: Callable[[Value, BaseException | None], None]) -> None:
        """The thread is a daemon, so one that is stuck, as in reading a terminal, does not hold up the exit."""

        def run() -> None:
            value, problem = None, None
            try:
                value = work()
            except BaseException as error:
                problem = error
            self.post(lambda: done(value, problem))

        threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()

    def thread_began(self, root: Task) -> None:
        self._threads[root] = self._threads.get(root, 0) + 1

    def thread_ended(self, root: Task) -> None:
        if left := self._threads.pop(root) - 1:
            self._threads[root] = left
        elif action := self._after_threads.pop(root, None):
            self.pending -= 1
            action()

    def after_threads(self, root: Task, action: Callable[[], None]) -> None:
        if root not in self._threads:
            return action()
        self._after_threads[root] = action
        self.pending += 1

    def post(self, action: Callable[[], None]) -> None:
        """Ends `wait`, which then runs `action`. Safe from any thread, and from a signal handler."""
        self._posted.put(action)
        if self._loop is not None:
            with suppress(RuntimeError):  # the run is over, and the loop closed
                self._loop.call_soon_threadsafe(self._loop.stop)

    def wait(self, seconds: float | None) -> None:
        """Returns when something has happened, and after `seconds` at the latest."""
        seconds = _LONGEST_WAIT if seconds is None else min(seconds, _LONGEST_WAIT)
        if self._loop is not None:
            timer = self._loop.call_later(0 if self._posted.items else seconds, self._loop.stop)
            self._loop.run_forever()
            timer.cancel()
        elif seconds > 0:
            self._posted.wait(seconds)
        while self._posted.items:
            self._posted.items.popleft()()

    def close(self) -> None:
        if self._loop is not None:
            self._loop.finish()
