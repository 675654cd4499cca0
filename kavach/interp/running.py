"""Finds the task and the machine that the calling code runs in. Machines on different threads do not meet."""

from __future__ import annotations

import os
from contextvars import ContextVar
from typing import TYPE_CHECKING

from greenlet import getcurrent, greenlet

if TYPE_CHECKING:
    from kavach.interp.machine import Machine
    from kavach.interp.tasks.tasks import Task

MACHINE: ContextVar[Machine] = ContextVar("machine")


class Fiber(greenlet):
    """The stack of one task."""

    __slots__ = ("task",)
    task: Task


def current() -> Task:
    """The running task. A coroutine or a thread that a task waits for has none."""
    fiber = getcurrent()
    if type(fiber) is not Fiber:
        raise RuntimeError("no Kavach task is running: call this inside `Machine.run`")
    return fiber.task


def task_folder() -> str | None:
    """Where the running task's relative paths start. None for the process's working folder, and outside a task."""
    fiber = getcurrent()
    return fiber.task.folder if type(fiber) is Fiber else None


def located(path: str) -> str:
    """The path as the system must be given it: a relative one starts at the running task's folder, if it has one.

    A thread or a coroutine has no task, so its paths are located before it starts. An empty path still names nothing.
    """
    folder = task_folder()
    return os.path.join(folder, path) if folder and path else path


def lost_folder(path: str = "") -> str | None:
    """Why the running task cannot use this path, if it starts at the task's folder and that is no longer there."""
    folder = task_folder()
    if (
        folder is None
        or not os.path.join(folder, path, "").startswith(os.path.join(folder, ""))
        or os.path.isdir(folder)
    ):
        return None
    return f"the folder where this event began, {folder}, is gone"


def current_machine() -> Machine:
    """The running machine, also in a coroutine or a thread that one of its tasks waits for."""
    return MACHINE.get()
