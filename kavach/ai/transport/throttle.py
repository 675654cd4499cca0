"""Limits how many model requests are in flight to one address, and adapts that limit to the server.

It starts wide. A 429 narrows it to the requests still in flight, which is what the server has just shown that it
takes, and each success widens it a little. A 429 that came while others were in flight is the throttle's misjudgement
rather than the request's bad luck, so it costs no retry. That cannot go on for ever: without successes the throttle
narrows to one request, and then every 429 counts.

A 429 for a lone request means a limit on rate, which no width can meet. Those in line then wait together, or they
would all spend their retries at once. If a few such pauses bring no success, the line moves on and fails.
"""

from __future__ import annotations

import asyncio
import os
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeVar

from kavach.ai.messages import Fault
from kavach.ai.settings import Settings
from kavach.ai.transport.retries import with_retries
from kavach.interp import effects
from kavach.interp.tasks import tasks
from kavach.net.waits import LONGEST_WAIT

T = TypeVar("T")

WIDEST = 256
WIDEST_HOSTED = 1024  # a hosted API says 429 when it is full, where one's own server may queue or fail instead
_LEAST_GROWTH = 0.1
_PAUSES = 4
_USUAL_PAUSE = 1.0  # seconds


def _chance() -> float:
    """A random number from 0 to 1. The `random` module's own sequence is the host's."""
    return int.from_bytes(os.urandom(4)) / 2**32


class Throttle:
    """The queue of requests to one address. `width` is how many may be in flight."""

    def __init__(self, widest: int = WIDEST) -> None:
        self.width = float(widest)
        self._widest = widest
        self._inside = 0
        self._line: deque[asyncio.Future[None]] = deque()
        self._paused = False
        self._pauses_left = _PAUSES

    def send(self, model: Settings, next_try: Callable[[], Callable[[], Awaitable[T | Fault]]]) -> T | Fault:
        """Makes a request, with the model's retries. `next_try` is called in the task, and its result in its turn."""
        last: T | Fault | None = None

        def attempt() -> T | Fault:
            nonlocal last
            if isinstance(last, Fault):
                effects.remark(f"{model.name} is asked again after status {last.status}: {last.message}")
            last = tasks.wait_for(self.run(next_try()))
            return last

        return with_retries(attempt, model.retries, _chance)

    async def run(self, attempt: Callable[[], Awaitable[T | Fault]]) -> T | Fault:
        if self._line or not self._has_room():
            await self._wait_in_line()
        else:
            self._inside += 1
        try:
            had_company = self._inside > 1
            outcome = await attempt()
            if not isinstance(outcome, Fault):
                self.width = min(self._widest, self.width + max(1 / self.width, _LEAST_GROWTH))
                self._pauses_left = _PAUSES
            elif outcome.status == 429 and outcome.transient:
                self.width = max(1, min(self.width, self._inside - 1))
                if had_company or self._inside > 1:
                    return outcome._replace(crowded=True)
                self._pause(_USUAL_PAUSE if outcome.wait is None else outcome.wait)
            return outcome
        finally:
            self._leave()

    def _has_room(self) -> bool:
        return not self._paused and self._inside + 1 <= self.width

    async def _wait_in_line(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._line.append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():  # it was let in at the same moment
                self._leave()
            raise

    def _leave(self) -> None:
        self._inside -= 1
        self._admit()

    def _admit(self) -> None:
        while self._line and self._has_room():
            turn = self._line.popleft()
            if not turn.cancelled():
                self._inside += 1
                turn.set_result(None)

    def _pause(self, seconds: float) -> None:
        if self._line and self._pauses_left and seconds <= LONGEST_WAIT:
            self._paused = True
            self._pauses_left -= 1
            asyncio.get_running_loop().call_later(seconds, self._resume)

    def _resume(self) -> None:
        self._paused = False
        self._admit()
