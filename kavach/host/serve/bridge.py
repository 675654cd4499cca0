"""How a request's coroutine has work done in a task.

The server runs on the scheduler's own asyncio loop, which turns only between the turns of tasks. So the two sides
share one thread and need no lock. A coroutine only has to stop the loop for the task that it made to get its turn.
"""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from kavach.host.serve.traces import INCOMING
from kavach.interp.tasks.tasks import Task, current, detach

T = TypeVar("T")


class Bridge:
    def __init__(self) -> None:
        self._scheduler = current().scheduler
        self._handler = current().handler

    def start(self, work: Callable[[], object]) -> Task:
        asyncio.get_running_loop().stop()
        task = detach(work, self._handler, scheduler=self._scheduler)
        task.trace = INCOMING.get()
        return task

    async def call(self, work: Callable[[], T]) -> T:
        """The work goes on if the coroutine is cancelled."""
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()

        def run() -> None:
            try:
                value = work()
            except Exception as error:
                if not future.done():
                    future.set_exception(error)
            else:
                if not future.done():
                    future.set_result(value)

        self.start(run)
        return await future

    def cancel(self, task: Task) -> None:
        task.cancel()
        self._scheduler.outside.post(lambda: None)
