"""Compiles calls. Each adds its place to a panic that passes through, and a call of a body counts the depth.

The forms for few arguments are not only faster. `function(*args)` goes through C, and so uses the C stack, where a
call with its arguments written out does not.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from kavach.check import tree
from kavach.check.symbols import Dispatch, Function
from kavach.interp.compile import bodies, confining, places
from kavach.interp.compile.code import Code, Frame, constant, several
from kavach.interp.errors import SECRET, ContractBroken, Panic
from kavach.interp.tasks import tasks
from kavach.interp.values import Value

if TYPE_CHECKING:
    from kavach.interp.compile.compiler import Compiler
    from kavach.interp.compile.linker import Routine

Blame = Callable[[Panic], object]


def call(c: Compiler, node: tree.Call) -> Code:
    function = node.function
    type_args = tuple([c.resolve(type) for type in node.type_args])
    blame = _blame(c, node)
    c.reaches_out |= _reaches_out(c, function)
    if function.dispatch is Dispatch.BODY:
        return _call_body(c, c.linker.routine_of(function, type_args), node, blame)
    if function.dispatch is Dispatch.INTERFACE:
        return _call_method(c, node, blame)
    callee = c.linker.function_value(function, type_args)
    if _spawns(c, function):
        return _call_made(bodies.with_scope_given(c, callee), several(c.values(node.args)), blame)
    if function.changes_self:
        return places.call_changing(c, node, callee, blame)
    return _call_python(c, callee, node.args, blame)


def function_value(c: Compiler, node: tree.FunctionValue) -> Code:
    callee = c.linker.function_value(node.function, tuple([c.resolve(type) for type in node.type_args]))
    make = bodies.with_scope_given(c, callee) if _spawns(c, node.function) else constant(callee)
    if not _reaches_out(c, node.function):
        return make
    c.reaches_out = True
    return confining.keeping(make, c.linker.library)


def _reaches_out(c: Compiler, function: Function) -> bool:
    is_sent = function.dispatch in (Dispatch.HANDLER, Dispatch.CAPABILITY)
    return is_sent or bool(function.uses) or function in c.linker.program.reaching


def _spawns(c: Compiler, function: Function) -> bool:
    return function.dispatch is Dispatch.NATIVE and c.linker.library.native(function).spawns


def _call_made(callee: Code, args: Code, blame: Blame) -> Code:
    def run(f: Frame) -> Value:
        values = args(f)
        try:
            return callee(f)(*values)
        except Panic as panic:
            blame(panic)
            raise

    return run


def call_value(c: Compiler, node: tree.CallValue) -> Code:
    callee, args = c.value(node.callee), several(c.values(node.args))
    site = c.site(node.span)
    count = len(node.args)

    def run(f: Frame) -> Value:
        function, values = callee(f), args(f)
        try:
            if count == 1:
                return function(values[0])
            if count == 2:
                return function(values[0], values[1])
            return function(*values) if count else function()
        except Panic as panic:
            panic.at(site)
            raise

    return run


def timeout(c: Compiler, node: tree.Timeout) -> Code:
    wait = c.linker.function_value(node.call.function, tuple([c.resolve(type) for type in node.call.type_args]))
    c.reaches_out |= _reaches_out(c, node.call.function)

    def bounded(*args: Value) -> Value:
        return tasks.within(args[-1][0], lambda: wait(*args[:-1]))

    return _call_python(c, bounded, [*node.call.args, node.limit], _blame(c, node.call))


def start(c: Compiler, node: tree.Start) -> Code:
    library, count, site = c.linker.library, len(node.args), c.site(node.span)

    def started(*values: Value) -> Value:
        return library.start(node.agent, list(values[:count]), dict(zip(node.supplied, values[count:], strict=True)))

    return _call_python(c, started, [*node.args, *node.implementations], lambda panic: panic.at(site))


def _blame(c: Compiler, node: tree.Call) -> Blame:
    """Adds the call to a panic. Code that was given a secret without knowing it may have put that in the message."""
    site = c.site(node.span)
    function = node.function
    knows = function.dispatch is Dispatch.BODY and not function.in_library
    hidden = any(
        arg.secret and not (knows and param.secret) for arg, param in zip(node.args, function.params, strict=False)
    )

    def blame(panic: Panic) -> None:
        if hidden:
            _mask(panic, f"`{function.title}`")
        panic.at(site)

    return blame


def _mask(panic: Panic, callee: str) -> None:
    if not panic.sites and not isinstance(panic, ContractBroken):
        panic.message = f"{callee} panicked on {SECRET}"
    panic.notes, panic.hint = [], ""


def _call_body(c: Compiler, routine: Routine, node: tree.Call, blame: Blame) -> Code:
    """The two forms differ only in how they fill the frame. To share the rest would cost a call on every call."""
    stack, site = c.linker.stack, c.site(node.span)
    codes = c.values(node.args)
    empty = [None] * len(codes) + routine.blank
    first, second = [*codes, constant(None), constant(None)][:2]
    args = None if len(codes) == 2 else several(codes)

    def one(f: Frame) -> Value:
        frame = empty.copy()
        frame[0] = first(f)
        depth = stack.depth
        if depth >= stack.limit:
            stack.check(site)
        stack.depth = depth + 1
        try:
            return routine.code(frame)
        except Panic as panic:
            blame(panic)
            raise
        finally:
            stack.depth = depth

    def other(f: Frame) -> Value:
        if args is None:
            frame = empty.copy()
            frame[0], frame[1] = first(f), second(f)
        else:
            frame = args(f) + routine.blank
        depth = stack.depth
        if depth >= stack.limit:
            stack.check(site)
        stack.depth = depth + 1
        try:
            return routine.code(frame)
        except Panic as panic:
            blame(panic)
            raise
        finally:
            stack.depth = depth

    return one if len(codes) == 1 else other


def _call_method(c: Compiler, node: tree.Call, blame: Blame) -> Code:
    args = several(c.values(node.args))
    implementation = c.linker.dispatcher(node.function, tuple([c.resolve(type) for type in node.type_args]))

    def run(f: Frame) -> Value:
        values = args(f)
        try:
            return implementation(values[0])(values)
        except Panic as panic:
            blame(panic)
            raise

    return run


def _call_python(c: Compiler, function: Callable[..., Value], args: list[tree.Expr], blame: Blame) -> Code:
    codes = c.values(args)
    first, second, third = [*codes, *[constant(None)] * 3][:3]
    slot = args[0].local.slot if args and isinstance(args[0], tree.Load) else None
    values = several(codes)

    def one(f: Frame) -> Value:
        a = first(f) if slot is None else f[slot]
        try:
            return function(a)
        except Panic as panic:
            blame(panic)
            raise

    def two(f: Frame) -> Value:
        a, b = first(f) if slot is None else f[slot], second(f)
        try:
            return function(a, b)
        except Panic as panic:
            blame(panic)
            raise

    def three(f: Frame) -> Value:
        a, b, d = first(f), second(f), third(f)
        try:
            return function(a, b, d)
        except Panic as panic:
            blame(panic)
            raise

    def many(f: Frame) -> Value:
        given = values(f)
        try:
            return function(*given)
        except Panic as panic:
            blame(panic)
            raise

    return {1: one, 2: two, 3: three}.get(len(args), many)
