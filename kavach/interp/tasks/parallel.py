"""Runs a function on many items, each in a task of its own, a limited number at a time."""

from collections.abc import Callable, Iterable

from kavach.interp.tasks.tasks import Line, Scope, Task, current
from kavach.interp.values import Value


def run_each(items: Iterable[Value], f: Callable[[Value], Value], most: int, fatal: type[Exception]) -> list[Value]:
    """The results in order. The first task that ends with a `fatal` problem stops the others, and that is raised.

    Tasks are spawned in order, so the path of each does not depend on which end first.
    """
    caller, waiting = current(), Line()
    tasks: list[Task] = []
    problems: list[Exception] = []

    def ended(task: Task) -> None:
        if isinstance(task.problem, fatal) and not problems:
            problems.append(task.problem)
            for other in scope.live:
                other.cancel()
        if waiting:
            caller.wake()

    def start(item: Value) -> None:
        tasks.append(caller.spawn(lambda: f(item), scope))
        tasks[-1].on_end = ended

    with Scope() as scope:
        for item in items:
            while len(scope.live) >= most and not problems:
                caller.suspend(waiting)
            if problems:
                break
            start(item)
        while scope.live:
            caller.suspend(waiting)
    if problems:
        raise problems[0]
    return [task.value for task in tasks]
