"""A run as other code holds it: to wait for, steer, cancel, answer, or look at from inside."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from kavach.ai.assistant.loop import Job, Run
from kavach.ai.assistant.records import record
from kavach.ai.assistant.seams import Services, Stopped
from kavach.ai.assistant.tracing import Tracing
from kavach.check.types import Type
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import Scope, Task, current
from kavach.interp.values import ErrorValue, Record, Value


class Reader(Protocol):
    """Takes events without ever waiting."""

    def put(self, value: Value) -> None: ...

    def close(self) -> None: ...


class _UnderWay(dict[Task, "Running"]):
    """By their outer tasks."""


class Running:
    def __init__(
        self, services: Services, type: Type, job: Job, scope: Scope, reader: Reader | None, above: Run | None = None
    ) -> None:
        if not scope.is_open:
            raise Panic("this `start` belongs to a function that has returned; pass a lambda that calls it instead")
        self.run = Run(services, type, job, reader.put if reader else None, above)
        self.reader = reader
        self._scope = scope
        self._under_way = current_machine().local(_UnderWay)
        self._group = current().group
        self._is_heard = False
        self.task = current().spawn(self._live, scope)
        self.task.on_end = self._on_end
        self._under_way[self.task] = self

    @staticmethod
    def around() -> Running | None:
        """The innermost run that the running task works for."""
        under_way = current_machine().local(_UnderWay)
        return next((under_way[task] for task in current().lineage() if task in under_way), None)

    def _live(self) -> None:
        with current_machine().local(Tracing).run(self.run):
            self.run.live()

    def _on_end(self, task: Task) -> None:
        """A failure that nobody waits for is reported as a task's is."""
        del self._under_way[task]
        run = self.run
        run.is_decided = True
        if isinstance(task.problem, Panic):
            self._scope.unread[task] = Failure(ErrorValue(task.problem.summary))
        elif not run.has_told_end:
            run.abandon("the function that started the run has ended")
            if self.reader:
                self.reader.put(record("Event.Failed", run.error()))
        elif run.stop is not None and run.stop.kind != "Cancelled" and self.reader and not self._is_heard:
            self._scope.unread[task] = Failure(ErrorValue(run.stop.reason))
        if self.reader:
            self.reader.close()

    def heard(self) -> None:
        """Whoever has read the last event knows how the run ended."""
        self._is_heard = True
        if not isinstance(self.task.problem, Panic):
            self._scope.unread.pop(self.task, None)

    def join(self) -> Stopped | None:
        self.task.join()
        self._scope.unread.pop(self.task, None)
        if isinstance(self.task.problem, Panic):
            raise self.task.problem
        return self.run.stop

    def wait(self) -> Record:
        run = self.run
        if self.join() is not None:
            raise Failure(run.error())
        thinking, name = "\n\n".join(run.thinking), run.team.active.name
        return record("Run", run.output, run.history.records(), run.account.usage(), run.steps, thinking, "end", name)

    def steer(self, text: str) -> None:
        self._require_own_event("steer")
        if self.run.is_decided:
            current_machine().console.write_error(
                "warning: `steer` came after its run had ended, so nothing was sent\n"
            )
        else:
            self.run.steering.append(text)

    def cancel(self, reason: str) -> None:
        """A tool or a hook that calls it goes on until it next waits, so a tool can still give its result."""
        self._require_own_event("cancel")
        run = self.run
        if not run.is_decided:
            run.is_decided, run.stop = True, Stopped("Cancelled", reason)
            (run.worker or self.task).cancel()

    def answer(self, id: str, approved: bool, reason: str) -> None:
        if id not in self.run.requests or not self.run.services.answer_request(id, approved, reason or None):
            raise Failure(ErrorValue(f"no request `{id}` of this run waits for an answer"))

    def seen_from_inside(self) -> Record:
        run = self.run
        name = run.team.active.name if run.team.path else run.job.assistant.get("name")
        usage, left = run.account.usage(), run.account.left()
        return record("Current", name, run.job.conversation, run.steps, usage, left, run.history.records(), self)

    def _require_own_event(self, method: str) -> None:
        """What the event's own code does, a replay does again. What other code does would be lost."""
        if self._group is not None and current().group is not self._group and not self.task.done:
            raise Panic(f"a run in an agent's handler takes `{method}` only from that event, which can replay it")


def finished(
    services: Services, type: Type, job: Job, take: Callable[[Running], Value], above: Run | None = None
) -> Value:
    """What `take` makes of a run that nobody watches."""
    with Scope() as scope:
        return take(Running(services, type, job, scope, None, above))
