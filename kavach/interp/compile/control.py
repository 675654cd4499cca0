"""Compiles blocks, `if`, loops and jumps."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from kavach.check import tree
from kavach.check.types import BOOL, NEVER, UNIT, Kind
from kavach.interp.compile import aliases, patterns
from kavach.interp.compile.code import RETURN, Code, Frame, Signal, constant
from kavach.interp.compile.operators import slot_test
from kavach.interp.equality import from_key, is_own_key
from kavach.interp.errors import Panic
from kavach.interp.values import Value
from kavach.named_tuple import NamedTuple

if TYPE_CHECKING:
    from kavach.interp.compile.compiler import Compiler

_MOST_GUARDS = 8


def block(c: Compiler, node: tree.Block, last: bool) -> Code:
    if not node.items:
        return constant(None)
    items = _guards_as_branches(node) if last else node.items
    before = len(c.signals)
    steps = [c.statement(item) for item in items[:-1]]
    jumps = len(c.signals) > before
    final = c.statement(items[-1], last) if node.type == UNIT else c.branch(items[-1], last)
    steps = aliases.release_early(c, items, steps)
    code = _until_signal(steps, final) if jumps else _in_turn(steps, final)
    return aliases.releasing(c, code, [item.target for item in items if isinstance(item, tree.Let)])


def _guards_as_branches(node: tree.Block) -> list[tree.Expr]:
    """At the end of a body, `if c { return x }; rest` is `if c { return x } else { rest }`, which needs no signal."""
    guards = [
        (index, item)
        for index, item in enumerate(node.items[:-1])
        if isinstance(item, tree.If) and item.otherwise is None and _never_ends(item.then)
    ]
    if not 0 < len(guards) <= _MOST_GUARDS:
        return node.items
    index, guard = guards[0]
    rest = tree.Block(node.span, node.type, node.items[index + 1 :])
    return [*node.items[:index], tree.If(guard.span, node.type, guard.condition, guard.then, rest)]


def _never_ends(node: tree.Expr) -> bool:
    return node.type == NEVER or (isinstance(node, tree.Block) and bool(node.items) and _never_ends(node.items[-1]))


def _in_turn(steps: list[Code], final: Code) -> Code:
    if not steps:
        return final
    first, second = steps[0], steps[-1]

    def two(f: Frame) -> Value:
        first(f)
        return final(f)

    def three(f: Frame) -> Value:
        first(f)
        second(f)
        return final(f)

    def many(f: Frame) -> Value:
        for step in steps:
            step(f)
        return final(f)

    return {1: two, 2: three}.get(len(steps), many)


def _until_signal(steps: list[Code], final: Code) -> Code:
    def run(f: Frame) -> Value:
        for step in steps:
            signal = step(f)
            if signal is not None:
                return signal
        return final(f)

    return run


def if_(c: Compiler, node: tree.If, last: bool) -> Code:
    walk = c.statement if node.type == UNIT else c.branch
    condition = c.value(node.condition)
    then = walk(node.then, last)
    otherwise = walk(node.otherwise, last) if node.otherwise else None
    if simple := slot_test(c, node.condition):
        test, i, k = simple
        if otherwise is None:
            return lambda f: then(f) if test(f[i], k) else None
        if test is operator.lt:
            return lambda f: then(f) if f[i] < k else otherwise(f)
        if test is operator.eq:
            return lambda f: then(f) if f[i] == k else otherwise(f)
        return lambda f: then(f) if test(f[i], k) else otherwise(f)
    if otherwise is None:
        return lambda f: then(f) if condition(f) else None
    return lambda f: then(f) if condition(f) else otherwise(f)


def return_(c: Compiler, node: tree.Return, last: bool) -> Code:
    if last:
        return c.branch(node.value, last)
    value = c.value(node.value)
    c.signals.append(RETURN)

    def run(f: Frame) -> Signal:
        f[-1] = value(f)
        return RETURN

    return run


def jump(c: Compiler, node: tree.Jump) -> Code:
    signal = c.loops[node.loop][node.word]
    c.signals.append(signal)
    return constant(signal)


class _Round(NamedTuple):
    """A loop's body. Any signal but the loop's own two leaves the loop and goes on up."""

    code: Code
    on_break: Signal
    on_continue: Signal


def _round(c: Compiler, label: int, body: tree.Expr) -> _Round:
    own = c.loops[label] = {"break": Signal(), "continue": Signal()}
    before = len(c.signals)
    code = c.statement(body)
    del c.loops[label]
    c.signals[before:] = [signal for signal in c.signals[before:] if signal not in own.values()]
    return _Round(code, own["break"], own["continue"])


def while_(c: Compiler, node: tree.While) -> Code:
    if any(isinstance(part, tree.Jump) and part.loop == node.label for part in tree.walk(node.condition)):
        leave = tree.Jump(node.span, NEVER, "break", node.label)
        inside = tree.If(node.span, UNIT, node.condition, node.body, leave)
        node = tree.While(node.span, UNIT, node.label, tree.Value(node.span, BOOL, True), inside)
    condition = c.value(node.condition)
    body, on_break, on_continue = _round(c, node.label, node.body)
    stack = c.linker.stack

    def run(f: Frame) -> Value:
        while True:  # CPython 3.11 tunes a loop to its types only when it has this form
            if not condition(f):
                return None
            signal = body(f)
            if signal is not None and signal is not on_continue:
                return None if signal is on_break else signal
            if stack.alarm:
                stack.answer()

    return run


def for_(c: Compiler, node: tree.For) -> Code:
    items = _items(c, node.items)
    aliases.note(c, node.target, node.items)
    body, on_break, on_continue = _round(c, node.label, node.body)
    stack = c.linker.stack
    slots = patterns.plain_slots(node.target)
    unpack = patterns.matcher(c, node.target)
    slot = node.target.local.slot if isinstance(node.target, tree.Bind) else None
    left, right = slots if slots and len(slots) == 2 else (None, None)

    def each(f: Frame) -> Value:
        assert slot is not None
        for f[slot] in items(f):  # noqa: B020 - it is the slot that is assigned
            signal = body(f)
            if signal is not None and signal is not on_continue:
                return None if signal is on_break else signal
            if stack.alarm:
                stack.answer()
        return None

    def each_taken_apart(f: Frame) -> Value:
        for item in items(f):
            if left is not None and right is not None:
                f[left], f[right] = item
            else:
                unpack(item, f)
            signal = body(f)
            if signal is not None and signal is not on_continue:
                return None if signal is on_break else signal
            if stack.alarm:
                stack.answer()
        return None

    return aliases.releasing(c, each if slot is not None else each_taken_apart, [node.target])


def _items(c: Compiler, node: tree.Expr) -> Callable[[Frame], Iterable[Value]]:
    """What a loop goes through. The iterator refers to the container, so a change in the loop goes to a copy."""
    source = c.value(node)
    type = c.resolve(node.type)
    if type.kind is Kind.MAP:
        if is_own_key(type.args[0]):
            return lambda f: source(f).items()
        return lambda f: ((from_key(key), value) for key, value in source(f).items())
    if type.kind is Kind.SET and not is_own_key(type.args[0]):
        return lambda f: map(from_key, source(f))
    if type.kind is not Kind.OPAQUE:
        return source
    site = c.site(node.span)

    def received(receiver: Iterable[Value]) -> Iterator[Value]:
        try:
            yield from receiver
        except Panic as panic:  # a deadlock
            panic.at(site)
            raise

    return lambda f: received(source(f))
