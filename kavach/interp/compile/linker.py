"""Turns the declarations of a program into things that run, each when it is first needed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import partial

from kavach.check.symbols import Constant, Dispatch, Function
from kavach.check.tree import Body, Program
from kavach.check.types import UNKNOWN, Definition, Kind, Type, Variant, built_in, substitute
from kavach.interp.compile.bodies import blank_slots
from kavach.interp.compile.code import Code, Frame
from kavach.interp.compile.compiler import Compiler
from kavach.interp.effects import Call, perform
from kavach.interp.errors import Panic, Site
from kavach.interp.library import Library
from kavach.interp.tasks.families import undivided
from kavach.interp.tasks.stack import CallStack
from kavach.interp.tasks.tasks import Scope, Task, current
from kavach.interp.values import Char, ErrorValue, KeySet, Record, Value

Invoke = Callable[[Sequence[Value]], Value]
"""A function that takes its arguments as one sequence."""

_RUN_TIME_BOUNDS = ("Number", "Decodable", "Answer", "Row")
_KIND_OF_CLASS = {
    int: Kind.INT,
    float: Kind.FLOAT,
    Decimal: Kind.DECIMAL,
    bool: Kind.BOOL,
    Char: Kind.CHAR,
    str: Kind.STRING,
    bytes: Kind.BYTES,
    range: Kind.RANGE,
    list: Kind.LIST,
    dict: Kind.MAP,
    KeySet: Kind.SET,
    ErrorValue: Kind.ERROR,
}


class Routine:
    """A function's body that can be called. Its `code` starts as a stand-in that compiles it."""

    __slots__ = ("_stack", "blank", "code")
    code: Code

    def __init__(self, linker: Linker, body: Body, known: Mapping[Definition, Type], in_library: bool) -> None:
        def first_call(frame: Frame) -> Value:
            self.code = code = Compiler(linker, body, known, in_library).run()
            return code(frame)

        self.code = first_call
        self.blank = blank_slots(body)
        self._stack = linker.stack

    def call(self, args: Sequence[Value], site: Site | None = None) -> Value:
        stack = self._stack
        depth = stack.depth
        if depth >= stack.limit:
            stack.check(site)
        stack.depth = depth + 1
        try:
            return self.code([*args, *self.blank])
        except Panic as panic:
            panic.at(site)
            raise
        finally:
            stack.depth = depth

    def call_in(self, scope: Scope) -> Value:
        """With no arguments. The last slot holds the scope around it, as that of a lambda does."""
        return self.code([*self.blank[:-1], scope])


class ConstantCell:
    """A top-level `const`, which is worked out at its first use."""

    __slots__ = ("_name", "_routine", "_workers", "known", "value")

    def __init__(self, name: str, routine: Routine) -> None:
        self.known = False
        self.value: Value = None
        self._name = name
        self._routine = routine
        self._workers: set[Task] = set()

    def work_out(self, site: Site | None) -> Value:
        task = current()
        if task in self._workers:
            raise Panic(f"the constant `{self._name}` needs its own value").at(site)
        self._workers.add(task)
        try:
            self.value = self._routine.call((), site)
        finally:
            self._workers.remove(task)
        self.known = True
        return self.value


class Linker:
    """Finds what runs for each function, constant and type of a program, and caches it."""

    def __init__(self, program: Program, library: Library, stack: CallStack) -> None:
        self.program = program
        self.library = library
        self.stack = stack
        self._routines: dict[tuple[Body, tuple[Type, ...]], Routine] = {}
        self._constants: dict[Constant, ConstantCell] = {}
        self._classes: dict[Variant, type[Record]] = {}
        self._invariants: dict[Variant, list[tuple[str, Routine]]] = {}

    def routine(self, body: Body, known: Mapping[Definition, Type] | None = None, in_library: bool = False) -> Routine:
        known = known or {}
        key = body, tuple(known.values())
        if key not in self._routines:
            self._routines[key] = Routine(self, body, known, in_library)
        return self._routines[key]

    def routine_of(self, function: Function, type_args: tuple[Type, ...]) -> Routine:
        known = _known(function, type_args) if function.reified else None
        return self.routine(self.program.bodies[function], known, function.in_library)

    def constant(self, constant: Constant) -> ConstantCell:
        if constant not in self._constants:
            self._constants[constant] = ConstantCell(constant.name, self.routine(self.program.constants[constant]))
        return self._constants[constant]

    def function_value(self, function: Function, type_args: tuple[Type, ...]) -> Callable[..., Value]:
        """A Python function of the positional arguments."""
        match function.dispatch:
            case Dispatch.BODY:
                routine = self.routine_of(function, type_args)
                return lambda *args: routine.call(args)
            case Dispatch.INTERFACE:
                implementation = self.dispatcher(function, type_args)
                return lambda *args: implementation(args[0])(args)
            case Dispatch.HANDLER:
                return lambda agent, *args: agent.send(function, list(args))
            case Dispatch.CAPABILITY:
                assert function.owner is not None
                return _as_effect(function, type_args, function.owner.name, None)
            case Dispatch.NATIVE:
                return self._native(function, type_args)

    def dispatcher(self, function: Function, type_args: tuple[Type, ...]) -> Callable[[Value], Invoke]:
        """Finds, by a receiver's class, what implements a method of an interface."""
        found: dict[type, Invoke] = {}
        own_args = type_args[len(function.owner.params) :] if function.owner else type_args

        def implementation(receiver: Value) -> Invoke:
            invoke = found.get(type(receiver))
            if invoke is None:
                method = self.method(receiver, function.name)
                args = (UNKNOWN,) * (len(method.type_params) - len(own_args)) + own_args
                invoke = found[type(receiver)] = self._invoker(method, args)
            return invoke

        return implementation

    def method(self, receiver: Value, name: str) -> Function:
        """The method with which the receiver's type implements an interface or a capability."""
        methods = self.program.methods
        cls = type(receiver)
        if issubclass(cls, Record):
            owners = [cls.variant.owner]
        elif cls in _KIND_OF_CLASS:
            owners = [built_in(_KIND_OF_CLASS[cls])]
        else:
            owners = [owner for owner in methods if owner.kind is Kind.OPAQUE and owner.name == cls.__name__]
        # An optional and an `Error` are held as the value inside them.
        for owner in (*owners, built_in(Kind.OPTIONAL), built_in(Kind.ERROR)):
            if name in methods.get(owner, ()):
                return methods[owner][name]
        raise Panic(f"this value has no method `{name}`")

    def record_class(self, variant: Variant) -> type[Record]:
        made = self._classes.get(variant)
        if made is None:
            indexes = {field.name: index for index, field in enumerate(variant.fields)}
            members = {"__slots__": (), "variant": variant, "indexes": indexes}
            made = self._classes[variant] = type(variant.name, (Record,), members)
            method = self.program.displays.get(variant.owner)
            if method is not None:
                invoke = self._invoker(method, (UNKNOWN,) * len(method.type_params))
                if self.program.agents:  # the gate shows values too
                    made.display = lambda record: undivided(lambda: invoke((record,)))
                else:
                    made.display = lambda record: invoke((record,))
            elif variant.owner.qualified == "Json":
                made.display = self.library.show_json
        return made

    def broken_invariant(self, record: Record) -> str | None:
        variant = record.variant
        body = self.program.invariants.get(variant)
        if body is None:
            return None
        if variant not in self._invariants:
            self._invariants[variant] = [
                (clause.text, self.routine(Body(body.name, body.params, clause.condition, body.size)))
                for clause in body.requires
            ]
        for text, condition in self._invariants[variant]:
            try:
                if not condition.call((record,)):
                    return text
            except Panic:
                return text
        return None

    def _invoker(self, function: Function, type_args: tuple[Type, ...]) -> Invoke:
        if function.dispatch is Dispatch.BODY:
            return self.routine_of(function, type_args).call
        call = self.function_value(function, type_args)
        return lambda args: call(*args)

    def _native(self, function: Function, type_args: tuple[Type, ...]) -> Callable[..., Value]:
        native = self.library.native(function)
        run = partial(native.run, _needed(function, type_args)) if native.typed else native.run
        capability = native.effect or (function.uses[0].name if function.uses else None)
        if capability is None or native.composite:
            return run
        return _as_effect(function, type_args, capability, run)


def _known(function: Function, type_args: tuple[Type, ...]) -> dict[Definition, Type]:
    return dict(zip(function.type_params, type_args, strict=False))


def _needed(function: Function, type_args: tuple[Type, ...]) -> tuple[Type, ...]:
    """The type arguments that a `typed` native gets. The checker keeps only these exact at run time."""
    known = _known(function, type_args)
    return tuple([known[p] for p in function.type_params if any(bound.name in _RUN_TIME_BOUNDS for bound in p.bounds)])


def _as_effect(
    function: Function, type_args: tuple[Type, ...], capability: str, run: Callable[..., Value] | None
) -> Callable[..., Value]:
    known = _known(function, type_args)
    name, result, error = function.name, substitute(function.result, known), substitute(function.error, known)

    def call(*args: Value) -> Value:
        return perform(Call(capability, name, function, args, result, error, run and (lambda: run(*args))))

    return call
