"""Tasks whose ends the loop deals with itself."""

from collections.abc import Callable, Sequence

from kavach.interp.errors import Panic
from kavach.interp.tasks.tasks import Line, Scope, Task, current
from kavach.interp.values import Value


def begin(work: Callable[[], Value], scope: Scope, deadline: int | None = None) -> Task:
    """The deadline does not run while a person is waited for."""
    task = current().spawn(work, scope)
    task.on_end = lambda _: None
    if deadline is not None:
        task.set_deadline(deadline, patient=True)
    return task


def join(task: Task) -> None:
    task.join()
    if isinstance(task.problem, Panic):
        raise task.problem


def together(works: Sequence[Callable[[], None]], most: int) -> None:
    """Starts them in order, `most` at a time. A panic in one stops the others, and is passed on."""
    caller, waiting = current(), Line()
    panics: list[Panic] = []

    def ended(task: Task) -> None:
        if isinstance(task.problem, Panic):
            panics.append(task.problem)
            for other in scope.live:
                other.cancel()
        if waiting:
            caller.wake()

    with Scope() as scope:
        for work in works:
            while len(scope.live) >= most:
                caller.suspend(waiting)
            if not panics:
                caller.spawn(work, scope).on_end = ended
        while scope.live:
            caller.suspend(waiting)
    if panics:
        raise panics[0]
