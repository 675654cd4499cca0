"""Keeps code to the folders and hosts of a `uses`: while its function runs, and in the function values it makes."""

from collections.abc import Callable

from kavach.check.symbols import Grant
from kavach.interp.compile.code import Code, Frame
from kavach.interp.effects import Confining, Handler
from kavach.interp.library import Library
from kavach.interp.running import current, current_machine
from kavach.interp.values import Value


def confined(code: Code, library: Library, grants: tuple[Grant, ...]) -> Code:
    def run(f: Frame) -> Value:
        task = current()
        before: Handler = task.handler
        if type(before) is Confining and grants in before.stacked:
            return code(f)  # so recursion does not make the chain of handlers longer
        task.handler = Confining(before, grants, library.confine(before, grants))
        try:
            return code(f)
        finally:
            task.handler = before

    return run


def keeping(make: Code, library: Library) -> Code:
    """For a function value that needs a capability. Wherever it is called, it is confined as its maker was."""

    def run(f: Frame) -> Value:
        return _as_confined_now(make(f), library) if current_machine().has_confined else make(f)

    return run


def _as_confined_now(function: Callable[..., Value], library: Library) -> Callable[..., Value]:
    from kavach.interp.confinements import confinements, uses_around

    kept = uses_around()

    def call(*args: Value) -> Value:
        task, around = current(), confinements()
        before = task.handler
        try:
            for each in [each for each in reversed(kept) if each not in around]:
                task.handler = Confining(task.handler, each.grants, library.confine(task.handler, each.grants))
            return function(*args)
        finally:
            task.handler = before

    return call if kept else function
