"""Runs a program that Python has loaded, on a thread of its own, until it is closed.

A machine and its greenlets belong to one thread. So callers, on any thread or loop, only queue work and wait on a
future, and the root task turns each piece into a task. Plain and `async` calls differ only in how they wait.

While nothing is being worked on, the root counts as waiting for the outside. While something is, it does not, so the
scheduler still finds a deadlock, and the root passes that on to the callers.
"""

import asyncio
import atexit
import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import ExitStack, suppress
from functools import partial
from shlex import quote
from typing import Any, NamedTuple

from kavach.host.python import errors
from kavach.host.python.telemetry import callers_trace
from kavach.interp.console import Console
from kavach.interp.effects import Direct
from kavach.interp.errors import Exit, Panic
from kavach.interp.machine import Machine, RunOptions
from kavach.interp.tasks.scheduler import Scheduler
from kavach.interp.tasks.tasks import Task, current, detach, sleep
from kavach.project.launch import Launch

GRACE = 30.0  # seconds that a close gives the work in flight
_GRACE_AT_EXIT = 1.0
_UNWINDING = 5.0


class _Job(NamedTuple):
    work: Callable[[], Any]
    future: Future[Any]
    holds_close: bool
    trace: dict[str, str] | None


class HostConsole(Console):
    """A console that writes to the current `sys.stdout` and `sys.stderr`, which notebooks and test runners replace."""

    def write(self, text: str) -> None:
        self.out = sys.stdout
        super().write(text)

    def write_error(self, text: str) -> None:
        self.err = sys.stderr
        super().write_error(text)

    def flush(self) -> None:
        self.out = sys.stdout
        super().flush()


class Runtime:
    """A loaded program's thread, and the queue through which other threads give it work."""

    def __init__(self, launch: Launch, path: str) -> None:
        self.console = HostConsole()
        self._name = os.path.basename(path)
        self._lock = threading.Lock()
        self._queue: deque[_Job] = deque()
        self._running: dict[Task, _Job] = {}
        self._ended: Callable[[], Exception] | None = None  # makes what later calls raise
        self._root: Task | None = None
        self._is_idle = False  # whether the root is waiting for work, and not for the run to end
        self._process = os.getpid()
        self._held = ExitStack()
        self._held.enter_context(launch.project.environment())  # here, so that a clash is raised to the caller
        self._held.callback(atexit.unregister, self._at_exit)
        atexit.register(self._at_exit)
        self._thread = threading.Thread(target=self._live, args=(launch, path), name="kavach", daemon=True)
        self._thread.start()

    def call(self, work: Callable[[], Any], holds_close: bool = True) -> Any:
        """Runs `work` in a task. Without `holds_close`, a close does not wait for it."""
        self.refuse_own_thread()
        future = self._submit(work, holds_close)
        try:
            return future.result()
        finally:
            future.cancel()  # if the wait was interrupted

    async def call_async(self, work: Callable[[], Any], holds_close: bool = True) -> Any:
        return await asyncio.wrap_future(self._submit(work, holds_close))

    @property
    def is_open(self) -> bool:
        return self._ended is None and os.getpid() == self._process

    def close(self, timeout: float = GRACE) -> None:
        self.refuse_own_thread()
        if os.getpid() != self._process:
            return
        self._end(self._closed)
        self._wake()
        try:
            self._thread.join(timeout)
        finally:
            if self._thread.is_alive() and self._root:
                self._root.scheduler.end(Exit(0))
                self._wake()
                self._thread.join(_UNWINDING)

    def _at_exit(self) -> None:
        self.close(_GRACE_AT_EXIT)

    def _closed(self) -> Exception:
        return RuntimeError(f"`{self._name}` has been closed")

    def _end(self, why: Callable[[], Exception]) -> None:
        with self._lock:
            self._ended = self._ended or why

    def refuse_own_thread(self) -> None:
        if threading.current_thread() is self._thread:
            raise RuntimeError("this would wait for the thread that it runs on: `await` the call through `.aio`")

    def refuse_if_ended(self) -> None:
        self._refuse_if_forked()
        if self._ended:
            raise self._ended()

    def _refuse_if_forked(self) -> None:
        if os.getpid() != self._process:
            raise RuntimeError(f"`{self._name}` was loaded before this process was forked: load it in each process")

    def _submit(self, work: Callable[[], Any], holds_close: bool) -> Future[Any]:
        self._refuse_if_forked()
        job = _Job(work, Future(), holds_close, callers_trace())
        with self._lock:
            if self._ended:
                raise self._ended()
            self._queue.append(job)
        self._wake()
        return job.future

    def _wake(self) -> None:
        """A root that has not begun looks at the queue when it does."""
        if root := self._root:
            root.scheduler.outside.post(lambda: root.wake() if self._is_idle else None)

    # On the run's own thread

    def _live(self, launch: Launch, path: str) -> None:
        deployment = launch.project.deployment._replace(program=f" {quote(path)}")
        try:
            launch.run(self._serve, Direct(), RunOptions(), self.console, deployment)
        except Exit as exit:
            self._end(partial(errors.Panic, f"`{self._name}` has ended, with exit code {exit.code}"))
        except BaseException as error:
            self._end(partial(errors.Panic, f"`{self._name}` has ended, after a {type(error).__name__} in Kavach"))
            raise
        finally:
            self._end(self._closed)
            self._held.close()
            assert self._ended
            for job in [*self._running.values(), *self._queue]:
                _settle(job.future.set_exception, self._ended())

    def _serve(self, _: Machine) -> None:
        root = current()
        outside = root.scheduler.outside
        self._root = root
        while True:
            is_ending = self._ended is not None  # read first, as nothing is queued once it is set
            while self._queue:
                self._start(self._queue.popleft(), root)
            if is_ending and not any(job.holds_close for job in self._running.values()):
                sleep(0)  # the sends that were just started become events, which the launch then waits for
                return
            is_unused = not self._running
            outside.pending += is_unused
            self._is_idle = True
            try:
                root.suspend()
            except Panic as deadlock:
                for task, job in self._running.items():
                    _settle(job.future.set_exception, errors.Panic(deadlock.message))
                    task.cancel()
            finally:
                self._is_idle = False
                outside.pending -= is_unused

    def _start(self, job: _Job, root: Task) -> None:
        def run() -> None:
            try:
                value = job.work()
            except (Panic, RecursionError, MemoryError):
                raise  # each ends the task with a panic
            except Exception as error:
                self.console.flush()
                _settle(job.future.set_exception, error)
            else:
                self.console.flush()
                _settle(job.future.set_result, value)

        def on_end(task: Task) -> None:
            if isinstance(task.problem, Panic):
                _settle(job.future.set_exception, as_panic(task.problem, root.scheduler))
            if job.future.done():  # or else the run is ending, and its caller is told why
                del self._running[task]
            if self._is_idle:
                root.wake()

        def on_done(future: Future[Any]) -> None:
            if future.cancelled():
                root.scheduler.outside.post(task.cancel)

        task = detach(run, root.handler)
        task.on_end, task.trace = on_end, job.trace
        self._running[task] = job
        job.future.add_done_callback(on_done)


def as_panic(panic: Panic, scheduler: Scheduler) -> errors.Panic:
    panic.mask(scheduler.hide)
    return errors.Panic(panic.details())


def _settle(outcome: Callable[[Any], None], value: object) -> None:
    with suppress(InvalidStateError):  # its caller has stopped waiting
        outcome(value)
