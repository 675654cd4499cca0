"""Calls a user's Python from a task, so that no other task waits and no exception of theirs ends the run."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable
from inspect import isawaitable, iscoroutinefunction
from traceback import walk_tb
from typing import TYPE_CHECKING, Any

from kavach.interp.running import current_machine, task_folder
from kavach.interp.tasks.tasks import in_thread, wait_for

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Raised(Exception):
    """Holds what the Python raised, which may be a `SystemExit`."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


class _OtherFolders(set[str]):
    """The folders of tasks that have called Python in this run. A process has one working folder, for all threads."""

    def note(self, folder: str) -> None:
        if folder not in self:
            self.add(folder)
            current_machine().console.write_error(
                f"warning: an event that began in {folder} calls Python, whose relative paths start at this "
                "process's working folder instead\n"
            )


def call_python(function: Callable[..., Any], *args: object, loop: AbstractEventLoop | None = None) -> Any:
    """A plain function runs in a thread. A coroutine runs on `loop` while that runs, or else on the run's own."""
    if folder := task_folder():
        current_machine().local(_OtherFolders).note(folder)

    def guarded() -> Any:
        try:
            return function(*args)
        except BaseException as error:
            raise Raised(error) from None

    result = guarded() if iscoroutinefunction(function) else in_thread(guarded)
    if not isawaitable(result):
        return result
    import asyncio

    async def finish(awaitable: Awaitable[Any]) -> Any:
        try:
            return await awaitable
        except (Exception, SystemExit, KeyboardInterrupt) as error:
            raise Raised(error) from None

    async def elsewhere(loop: AbstractEventLoop) -> Any:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(finish(result), loop))

    try:
        return wait_for(elsewhere(loop) if loop and loop.is_running() else finish(result))
    except asyncio.CancelledError as error:  # not by this task, which would unwind with `Cancelled`
        raise Raised(error) from None


def described(error: BaseException) -> str:
    """`KeyError: 'id' (crm.py:12)`."""
    places = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
    theirs = [f" ({os.path.basename(file)}:{line})" for file, line in places if not file.startswith((_OURS, "<"))]
    words = str(error).encode(errors="replace").decode()
    return type(error).__name__ + (f": {words}" if words else "") + "".join(theirs[-1:])
