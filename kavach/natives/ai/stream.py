"""`ai.Stream`, which lets a program read a model's answer while it arrives."""

from collections.abc import Callable

from kavach.ai.answers.partial_json import NOTHING
from kavach.ai.calls import failure
from kavach.ai.progress import Progress
from kavach.data import codec
from kavach.data.json_text import Tree
from kavach.interp.errors import Failure, Panic
from kavach.interp.tasks.tasks import Line, Scope, Task, current
from kavach.interp.values import ErrorValue, Record, Value
from kavach.natives.tasks import CLOSED, Receiver


class Stream:
    """An ask in a task of its own, and the partial answers that it leaves for other tasks."""

    def __init__(self, ask: Callable[[Progress], Value], scope: Scope) -> None:
        if not scope.is_open:
            raise Panic("this `ai.stream` belongs to a function that has returned; pass a lambda that calls it instead")
        self._scope = scope
        self._takers = Line()
        self._made: dict[int, Record] = {}  # for the parts that partials share
        self._shown: Tree = None  # the last tree, so that the ids of its parts are not used again
        self._progress = Progress(self._on_due)
        self._task = current().spawn(lambda: ask(self._progress), scope)
        self._task.on_end = self._on_end

    def partials(self) -> Receiver:
        return Receiver(self)

    def take(self) -> Value:
        """The newest partial, waiting for one if need be, or `CLOSED`."""
        while not self._task.cancelled:
            if (tree := self._progress.take()) is not NOTHING:
                partial, self._shown = codec.to_json(tree, self._made), tree
                return partial
            if self._task.done:
                break
            current().suspend(self._takers)
        return CLOSED

    def wait(self) -> Value:
        task = self._task
        task.join()
        self._scope.unread.pop(task, None)
        if task.cancelled:
            raise failure("Failed", 0, "the stream was cancelled, by `cancel` or as the function that started it ended")
        if isinstance(task.problem, Panic):
            raise task.problem
        return task.wait()

    def cancel(self) -> None:
        self._task.cancel()

    def _on_due(self) -> None:
        if not self._takers:
            return
        scheduler = self._task.scheduler
        if scheduler.running is self._task:
            self._wake()
        else:  # from a coroutine, whose loop has to stop before a task can have its turn
            scheduler.outside.post(self._wake)

    def _on_end(self, task: Task) -> None:
        """A failure that nobody waits for is reported as a task's is, or the partials would pass for a success."""
        problem = task.problem
        if problem is not None and not task.cancelled:
            self._scope.unread[task] = Failure(ErrorValue(problem.summary)) if isinstance(problem, Panic) else problem
        self._wake()

    def _wake(self) -> None:
        for taker in list(self._takers):
            taker.wake()
