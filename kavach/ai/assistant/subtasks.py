"""Tasks whose ends the loop deals with itself."""

from collections.abc import Callable

from kavach.interp.errors import Panic
from kavach.interp.tasks.tasks import Scope, Task, current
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
