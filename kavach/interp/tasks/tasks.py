"""Tasks, which are Kavach's lightweight threads: how one starts, waits, is stopped and ends.

Every wait is a `suspend`, which exactly one `wake` or `interrupt` ends. Whichever comes first also takes the task out
of the line that it stood in, so a value is never handed to a task that has stopped waiting for it.

A task belongs to a `Scope`, which a function opens and closes. Cancelling a task cancels all that its open scopes
hold at the same moment, and each unwinds with `Cancelled` at its next turn.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from greenlet import getcurrent

from kavach.interp.errors import AssertionFailed, Cancelled, Exit, Failure, Interrupted, OverLimit, Panic
from kavach.interp.printing import show, show_plainly
from kavach.interp.running import Fiber, current
from kavach.interp.tasks.clock import NS_PER_MS
from kavach.interp.tasks.scheduler import Scheduler, Timer
from kavach.interp.values import ErrorValue, Value
from kavach.syntax.hidden import printable
from kavach.syntax.source import Span

if TYPE_CHECKING:
    from kavach.interp.effects import Handler
    from kavach.interp.tasks.families import Family

__all__ = ["Line", "Scope", "Task", "current", "detach", "in_thread", "on_interrupt", "sleep", "wait_for", "within"]

T = TypeVar("T")

_MOST_SPARE_FIBERS = 256

Line = OrderedDict["Task", Value]
"""Tasks that wait for the same thing, first come first served, each with what it brought."""


class Limit(Protocol):
    """A deadline or a timeout that has been set."""

    def clear(self) -> None: ...

    def pause(self, paused: bool) -> None:
        """While it is paused, its time does not run."""


class Countdown:
    """A `Limit` that runs on the scheduler's own timer."""

    def __init__(self, ms: int, action: Callable[[], None]) -> None:
        self._scheduler = current().scheduler
        self._action: Callable[[], None] | None = action
        self._left = ms * NS_PER_MS
        self.pause(False)

    def clear(self) -> None:
        self._action = None
        self._scheduler.clear_timer(self._timer)

    def pause(self, paused: bool) -> None:
        now = self._scheduler.clock.elapsed_ns()
        if paused:
            self._left = self._due - now
            self._scheduler.clear_timer(self._timer)
        elif self._action is not None:
            self._due: int = now + self._left
            self._timer: Timer = self._scheduler.set_timer(self._left, self._action, is_limit=True)


class Live(Protocol):
    """Someone outside the program who hears what models say, as a kind and its text. It never waits.

    The kinds are `text`, `restart` (this request's text so far is void), `guarded` (text may yet be refused),
    `tool_started` and `tool_finished`. For a reply that comes in pieces, `speaker` is the task that runs its call.
    """

    def __call__(self, kind: str, text: str, speaker: Task | None = None) -> None: ...


class Group(Protocol):
    """The tasks of one event of an agent. The event sets their deadlines, so that it can record them."""

    live: Live | None

    steps: int  # that it has made so far
    store: str  # the identity of its agent's store

    def set_limit(self, ms: int, action: Callable[[], None], patient: bool) -> Limit: ...

    def after_failure(self, since: int, prompt: str | None = None) -> list[str]:
        """The running task's tool, or its run of a `prompt`, began at so many `steps` and failed. Gives its effects."""

    def tool_attempt(self, identity: Callable[[], tuple[str, ...]]) -> AbstractContextManager[None]:
        """Goes around one attempt of a tool. Its retry has an equal `identity`."""

    def before_run(self, prompt: str) -> None:
        """A model is given this prompt, and knows nothing of earlier runs."""

    def gave_way(self) -> None:
        """Hears that one of its tasks computes for long, and has been paused for the others. It must not wait."""

    @property
    def resumes(self) -> bool:
        """Whether its tasks are being stopped only to go on in a later run."""


class Task:
    """A lightweight thread.

    Those it spawns inherit `handler`, `model`, `group`, `family`, `folder`, `trace` and the depth of calls.
    """

    # Without slots, a 30th attribute would cost each task 1.6 KB.
    __slots__ = (
        "_deadlines",
        "_depth",
        "_fiber",
        "_given",
        "_line",
        "_people",
        "_scope",
        "_shielded",
        "_spawned",
        "_stop",
        "_thrown",
        "_waiting",
        "_watchers",
        "_work",
        "awaited",
        "done",
        "failed_assertion",
        "family",
        "folder",
        "group",
        "handler",
        "is_read",
        "is_undivided",
        "model",
        "on_end",
        "parent",
        "position",
        "problem",
        "refusals",
        "scheduler",
        "scopes",
        "span",
        "steps",
        "trace",
        "value",
    )  # fmt: skip

    def __init__(self, scheduler: Scheduler, work: Callable[[], Value], handler: Handler, model: Value = None) -> None:
        self.scheduler = scheduler
        self.handler = handler
        self.model = model
        self.group: Group | None = None
        self.family: Family | None = None
        self.is_undivided = False
        self.awaited: Task | None = None  # whose value it is waiting for
        self.is_read = False  # whether another has had its value
        self.folder: str | None = None  # where its relative paths start, if that is not the process's working folder
        self.refusals: tuple[str, ...] = ()  # met here or below
        self.trace: object = None  # what telemetry nests its work in: a span, or a dict with a W3C `traceparent`
        self.steps: dict[str, int] = {}  # how many of each kind its event has journaled
        self.parent: Task | None = None
        self.position = 0  # among the tasks that its parent spawned
        self.span: Span | None = None  # where it was spawned
        self.scopes: list[Scope] = []
        self.done = False
        self.value: Value = None
        self.problem: Failure | Panic | None = None
        self.failed_assertion: Panic | None = None  # the first in this task or below it
        self.on_end: Callable[[Task], None] | None = None
        self._work: Callable[[], Value] | None = work
        self._fiber: Fiber | None = None
        self._scope: Scope | None = None
        self._depth = 0
        self._spawned = 0
        self._watchers: Line = Line()
        self._deadlines: tuple[Limit, ...] = ()
        self._people: int | None = None  # how many it waits for, if its deadlines are patient
        self._stop: Failure | None = None  # what its waiters get, once it is cancelled
        self._shielded = False
        self._waiting = False
        self._line: Line | None = None
        self._given: Value = None
        self._thrown: BaseException | None = None
        scheduler.ready.append(self)

    @property
    def path(self) -> tuple[int, ...]:
        """The spawn positions that lead here from the root task or an agent's event. Timing does not change it."""
        positions = []
        task = self
        while task.parent is not None:
            positions.append(task.position)
            task = task.parent
        return tuple(reversed(positions))

    @property
    def cancelled(self) -> bool:
        return self._stop is not None

    def spawn(self, work: Callable[[], Value], scope: Scope, span: Span | None = None) -> Task:
        """The new task gets its first turn after those that are ready now."""
        child = Task(self.scheduler, work, self.handler, self.model)
        child.parent, child.position, child.span, child.group = self, self._spawned, span, self.group
        child._depth, child.trace = self.scheduler.stack.depth, self.trace
        child.family, child.folder = self.family, self.folder
        self._spawned += 1
        child._enter(scope)
        return child

    def set_deadline(self, ms: int, patient: bool = False, reason: Failure | None = None) -> Limit:
        """A `patient` one does not run while this task, or one below it, waits for a person. All must be alike."""
        deadline = _set_limit(ms, lambda: self.cancel(reason or _timed_out(ms)), patient)
        self._deadlines += (deadline,)
        self._people = 0 if patient else None
        return deadline

    def lift_deadline(self, deadline: Limit, lifted: bool) -> None:
        """While it is lifted its time does not run, and the task's end does not clear it."""
        others = tuple([each for each in self._deadlines if each is not deadline])
        self._deadlines = others if lifted else (*others, deadline)
        deadline.pause(lifted)

    def lineage(self) -> list[Task]:
        """This task, its parent, and so on."""
        tasks = [self]
        while tasks[-1].parent is not None:
            tasks.append(tasks[-1].parent)
        return tasks

    def cancel(self, reason: Failure | None = None) -> None:
        """With a `reason` the task counts as failed, and otherwise as no longer wanted."""
        pending = [self]
        for task in pending:
            if task.done or task.cancelled:
                continue
            task._stop = reason if task is self and reason is not None else _Unwanted()
            if not task._shielded:
                task.wake()
            for scope in task.scopes:
                pending += scope.live

    def wait(self) -> Value:
        """The task's value, once it has ended. A panic in it becomes a failure."""
        if not self.done:
            (waiter := current()).awaited = self
            try:
                self.join()
            finally:
                waiter.awaited = None
        if self.problem is None:
            self.is_read = True
            return self.value
        if self._scope is not None:
            self._scope.unread.pop(self, None)
        if isinstance(self.problem, Panic):
            raise Failure(ErrorValue(self.problem.summary))
        raise Failure(self.problem.error)

    def join(self) -> None:
        if not self.done:
            current().suspend(self._watchers)

    def suspend(self, line: Line | None = None, brought: Value = None) -> Value:
        """Waits, as the running task, for the value of a `wake`."""
        self.stop_if_cancelled()
        if line is not None:
            line[self] = brought
        self._line, self._waiting = line, True
        self.scheduler.pause()
        given, thrown, self._given, self._thrown = self._given, self._thrown, None, None
        self.stop_if_cancelled()
        if thrown is not None:
            raise thrown
        return given

    def wake(self, value: Value = None) -> None:
        """Ends this task's wait, if it is waiting."""
        if self._leave_line():
            self._given = value
            self.scheduler.ready.append(self)

    def interrupt(self, error: BaseException) -> None:
        """Ends this task's wait with an exception, if it is waiting."""
        if self._waiting:
            self._thrown = error
            self.wake()

    def time_out(self, ms: int) -> None:
        """Fails this task's wait. It goes first, since a task ahead of it might compute for ever."""
        if self._leave_line():
            self._thrown = _timed_out(ms)
            self.scheduler.overdue.append(self)

    def shielded(self, work: Callable[[], T]) -> T:
        """Runs clean-up that has to wait. A cancellation takes effect only after it."""
        before, self._shielded = self._shielded, True
        try:
            return work()
        finally:
            self._shielded = before

    def stop_if_cancelled(self) -> None:
        if self._stop is not None and not self._shielded:
            raise Cancelled

    def take_turn(self) -> None:
        """Only the scheduler calls this."""
        if self.done:
            return
        fiber, spare = self._fiber, self.scheduler.spare_fibers
        if fiber is None:
            fiber = self._fiber = spare.pop() if spare else Fiber(_carry_tasks)
            fiber.task = self
            fiber.gr_context = getcurrent().gr_context
        fiber.switch()
        if self.done and len(spare) < _MOST_SPARE_FIBERS:
            del fiber.task
            spare.append(fiber)

    def _enter(self, scope: Scope) -> None:
        self._scope = scope
        scope.live[self] = None
        if scope.owner.cancelled:
            self.cancel()

    def _leave_line(self) -> bool:
        if not self._waiting:
            return False
        self._waiting = False
        if self._line is not None:
            del self._line[self]
        return True

    def _live(self) -> None:
        work, self._work = self._work, None
        assert work is not None
        self.scheduler.stack.depth = self._depth
        try:
            self.stop_if_cancelled()
            self.value = work()
        except Cancelled:
            self.problem = self._stop
        except Failure as failure:
            self.problem = Failure(failure.value, failure.context)  # without the traceback, which holds every frame
        except Panic as panic:
            self.problem = panic.with_traceback(None)
            if isinstance(panic, AssertionFailed):
                self.scheduler.failed_assertion = self.scheduler.failed_assertion or panic
                for task in self.lineage():
                    task.failed_assertion = task.failed_assertion or panic
        except RecursionError:
            self.problem = OverLimit("a value is nested too deeply")
        except MemoryError:
            self.problem = OverLimit("out of memory")
        except BaseException as error:  # `Exit`, or a fault of ours
            self.problem = _Unwanted()
            self.scheduler.end(error)
        self._end()

    def _end(self) -> None:
        self.done = True
        self._fiber = None
        for deadline in self._deadlines:
            deadline.clear()
        is_watched = bool(self._watchers)
        while self._watchers:
            next(iter(self._watchers)).wake()
        if self._scope is None:
            return
        del self._scope.live[self]
        if self.on_end is not None:  # whoever set it deals with the outcome
            on_end, self.on_end = self.on_end, None
            on_end(self)
        elif isinstance(self.problem, Panic):
            self.problem.mask(self.scheduler.hide)
            self.scheduler.console.write_error(
                "".join([f"{printable(line)}\n" for line in self.problem.lines(callers=False)])
            )
        elif self.problem is not None and not isinstance(self.problem, _Unwanted):
            if self._scope.reports_at_once and not is_watched:
                self.shielded(partial(self._report, self.problem))
            else:
                self._scope.unread[self] = self.problem

    def _report(self, failure: Failure) -> None:
        """Says that it failed, and nobody read the error."""
        try:
            words = show(failure.error)
        except Panic:  # in a `Display`
            words = show_plainly(failure.error)
        place = f" (spawned at {self.span.place})" if self.span else ""
        line = f"error in a task nobody waited for: {printable(self.scheduler.hide(words))}{place}\n"
        self.scheduler.console.write_error(line)


def _carry_tasks() -> None:
    """A fiber runs one task after another, since a new one has to get memory from the system for its frames."""
    hub = getcurrent().parent
    assert hub is not None
    while True:
        current()._live()
        hub.switch()


class Scope:
    """The tasks that belong to one call. Leaving it cancels and awaits them, and reports errors that nobody read.

    A lambda's call has a scope whose `outer` is that of the call that made the lambda.
    """

    __slots__ = ("is_open", "live", "outer", "owner", "reports_at_once", "unread")

    def __init__(self, outer: Scope | None = None) -> None:
        self.outer = outer
        self.owner = current()
        self.is_open = True
        self.reports_at_once = False
        self.live: dict[Task, None] = {}
        self.unread: dict[Task, Failure] = {}

    def home(self) -> Scope:
        """Where a task spawned here belongs: the outermost scope that is still open."""
        found = self
        scope = self.outer
        while scope is not None:
            if scope.is_open:
                found = scope
            scope = scope.outer
        return found

    def report_at_once(self) -> None:
        """For a scope that stays open as long as the process.

        Reports the errors that nobody has read, and from now on each as its task ends, unless a task waits for it.
        """
        self.reports_at_once = True
        self._report_unread()

    def __enter__(self) -> Scope:
        self.owner.scopes.append(self)
        return self

    def __exit__(self, _kind: object, leaving: BaseException | None, _traceback: object) -> None:
        if isinstance(leaving, Exit):
            self.owner.scheduler.end(leaving)  # now, or other tasks would get turns while this one unwinds
        self.is_open = False
        self.owner.scopes.pop()
        if self.live:
            self.owner.shielded(self._stop_tasks)
        resumes = self.owner.group is not None and self.owner.group.resumes
        if self.unread and not resumes and not isinstance(self.owner.scheduler.ending, Interrupted):
            self.owner.shielded(self._report_unread)
        if leaving is None or isinstance(leaving, Failure):  # the program would go on
            self.owner.stop_if_cancelled()

    def _stop_tasks(self) -> None:
        tasks = list(self.live)
        for task in tasks:
            task.cancel()
        for task in tasks:
            task.join()

    def _report_unread(self) -> None:
        unread, self.unread = self.unread, {}
        for task, failure in unread.items():
            task._report(failure)


class _Unwanted(Failure):
    def __init__(self) -> None:
        super().__init__(ErrorValue("the task was cancelled"))


def _timed_out(ms: int) -> Failure:
    return Failure(ErrorValue(f"timed out after {ms} ms"))


def detach(
    work: Callable[[], Value],
    handler: Handler,
    model: Value = None,
    span: Span | None = None,
    scheduler: Scheduler | None = None,
) -> Task:
    """Starts a task that belongs to the run, as an agent's event does. Its path is `()`.

    Cancelling a task that waits for it ends only that wait. It is cancelled when the root task ends. Between two
    turns no task is running, and the `scheduler` must be given.
    """
    scheduler = scheduler or current().scheduler
    task = Task(scheduler, work, handler, model)
    task.span = span
    task._depth = scheduler.stack.depth
    task._enter(scheduler.background)
    return task


def on_interrupt(hook: Callable[[], object]) -> None:
    """After SIGINT or SIGTERM has stopped every task, `hook` runs in a new one. A second signal stops that too."""
    current().scheduler.interrupt_hooks.append(hook)


def sleep(seconds: float) -> None:
    task = current()
    timer = task.scheduler.set_timer(round(seconds * 1e6) * 1000, task.wake)
    try:
        task.suspend()
    finally:
        task.scheduler.clear_timer(timer)


def within(ms: int, wait: Callable[[], T]) -> T:
    """Runs `wait`, which suspends at most once, and fails it if that lasts longer than `ms`."""
    task = current()
    limit = _set_limit(ms, lambda: task.time_out(ms))
    try:
        return wait()
    finally:
        limit.clear()


def _set_limit(ms: int, action: Callable[[], None], patient: bool = False) -> Limit:
    group = current().group
    return Countdown(ms, action) if group is None else group.set_limit(ms, action, patient)


@contextmanager
def waiting_for_person(task: Task) -> Iterator[None]:
    def count(step: int) -> None:
        for each in task.lineage():
            if each._people is not None:
                each._people += step
                if each._people == max(step, 0):
                    for deadline in each._deadlines:
                        deadline.pause(step > 0)

    count(1)
    try:
        yield
    finally:
        count(-1)


def wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine while only this task waits. Cancelling the task cancels it, and lets it clean up."""
    task = current()
    outside = task.scheduler.outside
    line = Line()
    future = outside.start_coroutine(coroutine, lambda: task.wake() if line else None)
    outside.pending += 1
    try:
        task.suspend(line)
    except BaseException:
        if future.cancel():
            task.shielded(lambda: task.suspend(line))
        if future.done() and not future.cancelled():
            future.exception()  # or asyncio would log that nobody looked
        raise
    finally:
        outside.pending -= 1
    result: T = future.result()
    return result


def in_thread(work: Callable[[], T]) -> T:
    """Runs blocking work while only this task waits. Cancelling the task leaves the work to finish unheard."""
    task = current()
    task.stop_if_cancelled()
    outside = task.scheduler.outside
    line = Line()

    def done(value: Value, error: BaseException | None) -> None:
        outside.thread_ended(root)
        if line and error is not None:
            task.interrupt(error)
        elif line:
            task.wake(value)

    outside.start_thread(work, done)
    outside.thread_began(root := task.lineage()[-1])
    outside.pending += 1
    outside.in_threads.add(task)
    try:
        result: T = task.suspend(line)
    finally:
        outside.in_threads.discard(task)
        outside.pending -= 1
    return result


def after_its_threads(action: Callable[[], None]) -> None:
    """Runs `action`, which must not wait, once no work is left that this detached task or those below it began."""
    task = current()
    task.scheduler.outside.after_threads(task, action)
