"""Compiles the bodies of functions and lambdas, with their contracts, their tasks and their folders and hosts."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from kavach.check import tree
from kavach.check.symbols import State
from kavach.interp.compile import confining
from kavach.interp.compile.assertions import contract
from kavach.interp.compile.code import RETURN, Code, Frame
from kavach.interp.errors import Panic
from kavach.interp.tasks.tasks import Scope, Task, current
from kavach.interp.values import Value

if TYPE_CHECKING:
    from kavach.interp.compile.compiler import Compiler

_SCOPE = -2  # the slot that `_with_scope` adds


def body(c: Compiler) -> Code:
    code = c.branch(c.body.value, last=True)
    if c.signals:
        code = _with_returns(code)
    if c.body.requires or c.body.ensures:
        code = _with_contracts(c, code)
    if c.spawns:
        code = _with_scope(code)
    if c.confined:
        code = confining.confined(code, c.linker.library, c.confined)
    return code


def blank_slots(body: tree.Body) -> list[Value]:
    """What follows the arguments in a new frame."""
    return [None] * (body.size - len(body.params) + 1)


def lambda_(c: Compiler, node: tree.Lambda, own_tasks: bool = False) -> Code:
    """With `own_tasks`, what the lambda spawns belongs to its call, not to the function around it."""
    inner = c.inner(node.body)
    code = inner.run()
    c.reaches_out |= inner.reaches_out
    c.state = c.state or inner.state
    stack = c.linker.stack
    blank = blank_slots(node.body)
    first = len(node.body.params)
    copies = [(outer.slot, own.slot - first) for outer, own in node.captures]
    if inner.spawns and not own_tasks:
        c.spawns = True
        copies.append((_SCOPE, -1))

    def make(f: Frame) -> Callable[..., Value]:
        rest = blank.copy()
        for source, target in copies:
            rest[target] = f[source]

        def call(*args: Value) -> Value:
            depth = stack.depth
            if depth >= stack.limit:
                stack.check(None)
            stack.depth = depth + 1
            try:
                return code([*args, *rest])
            finally:
                stack.depth = depth

        return call

    if own_tasks:
        return make
    made = _kept_to_its_store(make, inner.state) if inner.state else make
    return confining.keeping(made, c.linker.library) if inner.reaches_out else made


def _kept_to_its_store(make: Code, state: State) -> Code:
    """A lambda that uses a state must not be run by another agent, nor by a second start of its own.

    Outside any event, it is the call of the state's method that panics.
    """

    def make_here(f: Frame) -> Callable[..., Value]:
        run, home = make(f), (group := current().group) and group.store

        def call(*args: Value) -> Value:
            if (group := current().group) and group.store != home:
                raise away_from_its_agent(state)
            return run(*args)

        return call

    return make_here


def away_from_its_agent(state: State) -> Panic:
    message = f"the state `{state.name}` can be used only in events of the `{state.agent}` that made this function"
    return Panic(message, hint="pass on what the state holds, and not a function that uses it")


def spawn(c: Compiler, node: tree.Spawn) -> Code:
    c.spawns = True
    make_work = lambda_(c, node.work, own_tasks=True)
    within = c.value(node.within) if node.within else None
    span = node.span

    def run(f: Frame) -> Task:
        work = make_work(f)
        limit = within(f) if within else None
        task = current().spawn(work, f[_SCOPE].home(), span)
        if limit is not None:
            task.set_deadline(limit[0])
        return task

    return run


def with_scope_given(c: Compiler, native: Callable[..., Value]) -> Code:
    """A native that spawns, as a function value whose tasks belong to the function that names it."""
    c.spawns = True

    def make(f: Frame) -> Callable[..., Value]:
        scope = f[_SCOPE]
        return lambda *args: native(*args, scope.home())

    return make


def _with_returns(code: Code) -> Code:
    def run(f: Frame) -> Value:
        value = code(f)
        return f[-1] if value is RETURN else value

    return run


def _with_contracts(c: Compiler, code: Code) -> Code:
    requires = [contract(c, clause) for clause in c.body.requires]
    ensures = [contract(c, clause) for clause in c.body.ensures]
    result = c.body.result.slot if c.body.result else -1

    def run(f: Frame) -> Value:
        for check in requires:
            check(f)
        f[result] = value = code(f)
        for check in ensures:
            check(f)
        return value

    return run


def _with_scope(code: Code) -> Code:
    """A lambda's frame arrives with its maker's scope in the last slot."""

    def run(f: Frame) -> Value:
        with Scope(f[-1]) as scope:
            f[-1:] = scope, None
            return code(f)

    return run
