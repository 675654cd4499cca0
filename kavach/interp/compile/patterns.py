"""Compiles patterns, and the nodes that bind names with them: `let`, `match` and `?.`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from kavach.check import tree
from kavach.check.types import UNIT
from kavach.interp.compile import aliases, places
from kavach.interp.compile.code import Code, Frame, Signal
from kavach.interp.compile.parts import literal
from kavach.interp.values import ErrorValue, Value

if TYPE_CHECKING:
    from kavach.interp.compile.compiler import Compiler

Matcher = Callable[[Value, Frame], bool]
"""Says whether a value matches, and binds the pattern's names in the frame."""

_IRREFUTABLE = (tree.Bind, tree.Anything)


def matcher(c: Compiler, pattern: tree.Pattern) -> Matcher:
    match pattern:
        case tree.Anything():
            return lambda value, f: True
        case tree.Bind(local):
            return _binder(local.slot)
        case tree.IsNone():
            return lambda value, f: value is None
        case tree.IsPresent(inner):
            present = matcher(c, inner)
            return lambda value, f: value is not None and present(value, f)
        case tree.IsValue(node):
            wanted = literal(node)
            return lambda value, f: value == wanted
        case tree.InRange(low, high, inclusive):
            start, end = literal(low), literal(high)
            return (lambda value, f: start <= value <= end) if inclusive else (lambda value, f: start <= value < end)
        case tree.IsTuple(items):
            return _parts(c, items)
        case tree.IsVariant():
            return _variant(c, pattern)
        case tree.Either(options):
            tests = [matcher(c, option) for option in options]
            return lambda value, f: True in [test(value, f) for test in tests]
    raise NotImplementedError(type(pattern))


def plain_slots(pattern: tree.Pattern) -> list[int] | None:
    """The slots of a tuple pattern that has only names."""
    if not isinstance(pattern, tree.IsTuple):
        return None
    slots = [item.local.slot for item in pattern.items if isinstance(item, tree.Bind)]
    return slots if len(slots) == len(pattern.items) else None


def _binder(slot: int) -> Matcher:
    def bind(value: Value, f: Frame) -> bool:
        f[slot] = value
        return True

    return bind


def _bindings(items: list[tree.Pattern]) -> list[tuple[int, int]]:
    """The index and the slot of each item that is a name."""
    return [(index, item.local.slot) for index, item in enumerate(items) if isinstance(item, tree.Bind)]


def _parts(c: Compiler, items: list[tree.Pattern]) -> Matcher:
    tests = [(index, matcher(c, item)) for index, item in enumerate(items) if not isinstance(item, _IRREFUTABLE)]
    bindings = _bindings(items)

    def matches(value: Value, f: Frame) -> bool:
        for index, test in tests:
            if not test(value[index], f):
                return False
        for index, slot in bindings:
            f[slot] = value[index]
        return True

    return matches


def _variant(c: Compiler, pattern: tree.IsVariant) -> Matcher:
    wanted = c.linker.record_class(pattern.variant)
    fields = _parts(c, pattern.fields)

    def matches(value: Value, f: Frame) -> bool:
        return type(value) is wanted and fields(value, f)

    if pattern.in_error:
        return lambda error, f: matches(error.value if type(error) is ErrorValue else error, f)
    return matches


def let(c: Compiler, node: tree.Let) -> Code:
    aliases.note(c, node.target, node.value)
    if isinstance(node.target, tree.Bind):
        return places.store(c, node.target.local.slot, node.value)
    value, jumps = c.jumping(node.value)
    bind = matcher(c, node.target)

    def run(f: Frame) -> Signal | None:
        result = value(f)
        if jumps and type(result) is Signal:
            return result
        bind(result, f)
        return None

    return run


def if_present(c: Compiler, node: tree.IfPresent, last: bool) -> Code:
    target = tree.Bind(node.local)
    value = c.value(node.value)
    aliases.note(c, target, node.value)
    then = c.branch(node.then, last)
    slot = node.local.slot

    def run(f: Frame) -> Value:
        f[slot] = value(f)
        return None if f[slot] is None else then(f)

    return aliases.releasing(c, run, [target])


def match(c: Compiler, node: tree.Match, last: bool) -> Code:
    """Each form lets go of the subject before it runs an arm, which may be about to change that value."""
    subject = c.value(node.subject)
    patterns = [arm.pattern for arm in node.arms]
    for pattern in patterns:
        aliases.note(c, pattern, node.subject)
    walk = c.statement if node.type == UNIT else c.branch
    values = [walk(arm.value, last) for arm in node.arms]
    code = None
    if all(arm.guard is None for arm in node.arms):
        code = _on_presence(subject, patterns, values) or _on_class(c, subject, patterns, values)
    return aliases.releasing(c, code or _arm_by_arm(c, subject, node.arms, values), patterns)


def _on_presence(subject: Code, patterns: list[tree.Pattern], values: list[Code]) -> Code | None:
    """`if let`, and a `match` of the same shape."""
    match patterns:
        case [tree.IsPresent(tree.Bind(local)), tree.Anything() | tree.IsNone()]:
            present, absent = values
        case [tree.IsNone(), tree.IsPresent(tree.Bind(local)) | tree.Bind(local)]:
            absent, present = values
        case _:
            return None
    slot = local.slot

    def run(f: Frame) -> Value:
        f[slot] = subject(f)
        return absent(f) if f[slot] is None else present(f)

    return run


def _on_class(c: Compiler, subject: Code, patterns: list[tree.Pattern], values: list[Code]) -> Code | None:
    """One lookup, when each arm only names a variant and its fields."""
    arms: dict[type, tuple[list[tuple[int, int]], Code]] = {}
    rest: tuple[list[tuple[int, int]], Code] = ([], values[-1]) if values else ([], subject)
    for pattern, value in zip(patterns, values, strict=True):
        match pattern:
            case tree.Anything():
                rest = [], value
                break
            case tree.IsVariant(variant, fields, False) if all(isinstance(field, _IRREFUTABLE) for field in fields):
                arms.setdefault(c.linker.record_class(variant), (_bindings(fields), value))
            case _:
                return None

    def run(f: Frame) -> Value:
        record = subject(f)
        bindings, value = arms.get(type(record), rest)
        for index, slot in bindings:
            f[slot] = record[index]
        del record
        return value(f)

    return run


def _arm_by_arm(c: Compiler, subject: Code, arms: list[tree.Arm], values: list[Code]) -> Code:
    cases = [
        (matcher(c, arm.pattern), c.value(arm.guard) if arm.guard else None, value)
        for arm, value in zip(arms, values, strict=True)
    ]

    def run(f: Frame) -> Value:
        examined = subject(f)
        for matches, guard, value in cases:
            if matches(examined, f) and (guard is None or guard(f)):
                del examined
                return value(f)
        raise AssertionError("the checker passed a `match` that is not exhaustive")

    return run
