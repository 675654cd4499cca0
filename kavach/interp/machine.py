"""Runs a checked program: holds what its tasks share, and starts and ends each run."""

import signal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar

from kavach.check.symbols import Function
from kavach.check.tree import Body, Program
from kavach.check.types import Field, Kind, Type, Variant
from kavach.interp.compile.linker import Linker
from kavach.interp.console import Console
from kavach.interp.effects import Direct, Handler
from kavach.interp.errors import Interrupted, Panic
from kavach.interp.library import Library
from kavach.interp.running import MACHINE, current_machine
from kavach.interp.tasks.clock import Clock
from kavach.interp.tasks.families import as_family, undivided
from kavach.interp.tasks.scheduler import Scheduler
from kavach.interp.tasks.stack import CallStack
from kavach.interp.tasks.tasks import Scope, Task
from kavach.interp.values import Record, Value
from kavach.named_tuple import NamedTuple
from kavach.syntax.source import Source, Span

__all__ = ["Machine", "RunOptions", "current_machine", "make"]

T = TypeVar("T")


class RunOptions(NamedTuple):
    args: Sequence[str] = ()
    seed: int | None = None
    model_override: str | None = None
    ai_defaults: Mapping[str, str] = {}
    virtual_clock: bool = False
    keeps_judge: bool = False  # whether a model that is given to `ai.judge` wins over `model_override`


class Machine:
    """One machine may do many runs, one after another. Each has its own clock, tasks and `local` state."""

    def __init__(
        self, program: Program, library: Library, options: RunOptions | None = None, console: Console | None = None
    ) -> None:
        self.program = program
        self.library = library
        self.options = options or RunOptions()
        self.console = console or Console()
        self.clock = Clock(self.options.virtual_clock)
        self.has_confined = False  # whether a function with folders or hosts in its `uses` has run
        self.stack = CallStack()
        self._linker = Linker(program, library, self.stack)
        self._other_linkers: dict[Source, Linker] = {}  # of other versions of the program, by their files
        self._methods: dict[tuple[type, str], tuple[Callable[..., Value], bool]] = {}  # and if each takes `self`
        self._locals: dict[Callable[[], Any], Any] = {}
        self._variants: dict[str, Variant] = {}
        self._entries = _entries(program) if program.agents else set()

    def run(self, work: Callable[[], Value], handler: Handler | None = None) -> Value:
        """Runs `work` as the root task, and gives its value or raises its `Failure`, `Panic` or `Exit`.

        By then every task has ended and the output is flushed. On the main thread, SIGINT and SIGTERM raise
        `Interrupted`, which is an `Exit`.
        """
        return copy_context().run(self._run, work, handler or Direct())

    def admit(self, other: Program, files: Iterable[Source]) -> None:
        """Lets the code of another version of the program run too. `files` are all that it was checked from.

        They say what belongs to that version, so no other program may have been checked from the same objects.
        """
        from copy import copy

        from kavach.interp.compile.earlier import EarlierLinker

        def shared(variant: Variant) -> type[Record] | None:
            owner = self.program.library_types.get(variant.owner.qualified, variant.owner)
            return None if owner is variant.owner else self.library_class(variant.qualified)

        self._other_linkers |= dict.fromkeys(files, EarlierLinker(other, self._linker, shared))
        self._entries |= _entries(other)
        self.program = both = copy(self.program)  # with the modules of the library that only the other uses
        both.library_types = other.library_types | both.library_types
        both.library_functions = other.library_functions | both.library_functions
        errors = {name: both.library_types[name] for name in other.storable_errors if name in both.library_types}
        both.storable_errors = errors | both.storable_errors

    def _linker_of(self, span: Span | None) -> Linker:
        """That of the version in which this was written."""
        return self._other_linkers.get(span.source, self._linker) if self._other_linkers and span else self._linker

    def evaluate(self, body: Body, *args: Value) -> Value:
        """Runs a body in the current task.

        In a program with agents, `main` and handlers give way when they compute for long. Others, such as rules, never.
        """
        call = self._linker_of(body.value.span).routine(body).call
        if not self.program.agents:
            return call(args)
        return (as_family if body in self._entries else undivided)(lambda: call(args))

    def evaluate_in(self, scope: Scope, body: Body) -> Value:
        """Runs `main`. The tasks that it spawns belong to `scope`, and so may outlast it."""
        return as_family(lambda: self._linker.routine(body).call_in(scope))

    def function(self, function: Function, type_args: Sequence[Type] = ()) -> Callable[..., Value]:
        """A declared function as a function value."""
        return self._linker_of(function.span).function_value(function, tuple(type_args))

    def native(self, function: Function) -> Callable[..., Value]:
        """What a call of an `extern` function runs, once its effect handlers have let it."""
        return self._linker.library.native(function).run

    def call_method(self, receiver: Value, name: str, *args: Value) -> Value:
        """Calls a method with which the receiver's type implements an interface or a capability."""
        if (found := self._methods.get(key := (type(receiver), name))) is None:
            method = self._linker.method(receiver, name)
            found = self._methods[key] = self.function(method), method.takes_self
        call = partial(found[0], receiver, *args) if found[1] else partial(found[0], *args)
        return as_family(call) if self.program.agents else call()

    def record_class(self, variant: Variant) -> type[Record]:
        """Call it with the fields in order, as one sequence. That checks no invariant."""
        return self._linker_of(variant.owner.span).record_class(variant)

    def library_class(self, qualified: str) -> type[Record]:
        """The class of a library record (`std.time.Date`) or variant (`std.fs.FsError.NotFound`)."""
        variant = self._variants.get(qualified)
        if variant is None:
            types = self.program.library_types
            owner = types.get(qualified)
            if owner is None or owner.kind is Kind.UNION:
                owner = types[qualified.rpartition(".")[0]]
            self._variants.update({variant.qualified: variant for variant in owner.variants})
            variant = self._variants[qualified]
        return self.record_class(variant)

    def default(self, field: Field) -> Value:
        """The value of a field or a parameter that was left out: its written default, or `none`."""
        return self.evaluate(self.default_code(field)) if field.has_default else None

    def default_code(self, field: Field) -> Body:
        return self._linker_of(field.span).program.defaults[field]

    def broken_invariant(self, record: Record) -> str | None:
        """The first invariant that does not hold, as written. One that panics does not hold."""
        if not self.program.agents:
            return self._linker.broken_invariant(record)
        return undivided(lambda: self._linker_of(record.variant.owner.span).broken_invariant(record))

    def local(self, kind: Callable[[], T]) -> T:
        """This run's one instance of a class. If it has `close()`, that is called in a task when the run ends."""
        if kind not in self._locals:
            self._locals[kind] = kind()
        instance: T = self._locals[kind]
        return instance

    def _run(self, work: Callable[[], Value], handler: Handler) -> Value:
        MACHINE.set(self)
        scheduler = Scheduler(self.clock, self.console, self.stack)

        def as_root(work: Callable[[], Value]) -> Task:
            def in_scope() -> Value:
                with Scope() as scheduler.background:
                    return work()

            task = Task(scheduler, in_scope, handler)
            scheduler.run(task)
            return task

        try:
            with self.stack, _signals_to(scheduler):
                roots = [as_root(work)]
                if isinstance(scheduler.ending, Interrupted):
                    for hook in scheduler.interrupt_hooks:
                        self._report(as_root(hook))
                if self._locals:
                    roots.append(as_root(self._close_locals))
        finally:
            scheduler.close()
            self.clock = Clock(self.options.virtual_clock)
            self.console.flush()
        for problem in (scheduler.ending, *[root.problem for root in roots]):
            if problem is not None:
                raise problem
        return roots[0].value

    def _report(self, hook: Task) -> None:
        if isinstance(hook.problem, Panic):
            self.console.write_error(hook.problem.report() + "\n")

    def _close_locals(self) -> None:
        """The newest first, and each one even if another fails."""
        with ExitStack() as closing:
            closing.callback(self._locals.clear)
            for instance in self._locals.values():
                if hasattr(instance, "close"):
                    closing.callback(instance.close)


def make(qualified: str, *fields: Value) -> Record:
    """A library record or variant, from all its fields in order: `make("std.fs.FsError.NotFound", path)`."""
    return current_machine().library_class(qualified)(fields)


def _entries(program: Program) -> set[Body | None]:
    """The bodies at which a program's work begins. Kavach calls any other in the middle of work of its own."""
    handlers = [program.bodies[handler] for agent in program.agents for handler in agent.handlers.values()]
    return {program.main, *handlers, *[test.body for test in program.tests], *[each.body for each in program.evals]}


@contextmanager
def _signals_to(scheduler: Scheduler) -> Iterator[None]:
    def on_hangup(number: int, frame: object) -> None:
        """Dying at once would leave a sandboxed command's changes. A closed terminal may send the signal twice."""
        signal.signal(number, signal.SIG_IGN)
        scheduler.on_signal(number, frame)

    try:
        before = {number: signal.signal(number, scheduler.on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
        if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:  # as it is not under `nohup`
            before[signal.SIGHUP] = signal.signal(signal.SIGHUP, on_hangup)
    except ValueError:  # only the main thread gets signals
        before = {}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
