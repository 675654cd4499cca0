"""Compiles contracts, `assert` and `example`: conditions that panic with the values that broke them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from kavach.check import tree
from kavach.interp.compile import failures
from kavach.interp.compile.code import Code, Frame
from kavach.interp.compile.operators import comparison
from kavach.interp.equality import equal
from kavach.interp.errors import SECRET, AssertionFailed, ContractBroken
from kavach.interp.printing import show, show_code
from kavach.interp.values import ErrorValue, Value

if TYPE_CHECKING:
    from kavach.interp.compile.compiler import Compiler

_LONGEST_VALUE = 2_000


def contract(c: Compiler, clause: tree.Contract) -> Code:
    condition = c.value(clause.condition)
    shown = {node.span.text: (c.value(node), _shower(node)) for node in clause.shown}
    site = c.site(clause.condition.span)

    def check(f: Frame) -> None:
        if not condition(f):
            values = [f"{name} = {text(read(f))}" for name, (read, text) in shown.items()]
            raise ContractBroken(clause, values).at(site)

    return check


def assert_(c: Compiler, node: tree.Assert) -> Code:
    judge = _judge(c, node.condition)
    site = c.site(node.span)
    explain = c.value(node.message) if node.message else None
    hidden = node.message is not None and node.message.secret

    def run(f: Frame) -> None:
        notes = judge(f)
        if notes is not None:
            why = SECRET if hidden else show(explain(f)) if explain else node.condition.span.text
            raise AssertionFailed(f"assertion failed: {why}", notes).at(site)

    return run


def assert_fails(c: Compiler, node: tree.AssertFails) -> Code:
    attempt = failures.attempt(c, node.operand)
    expected = c.value(node.error) if node.error else None
    wanted = c.linker.record_class(node.variant) if node.variant else None
    text = _shower(node.operand)
    site = c.site(node.span)

    def run(f: Frame) -> None:
        value, failure = attempt(f)
        if failure is None:
            problem = f"should fail, but gave {text(value)}" if value is not None else "should fail, but did not"
        elif expected and not equal(_bare(error := expected(f)), _bare(failure.value)):
            problem = f"should fail with {show(error)}, but failed with {show(failure.error)}"
        elif wanted and type(_bare(failure.value)) is not wanted:
            problem = f"should fail with {wanted.variant.name}, but failed with {show(failure.error)}"
        else:
            return
        raise AssertionFailed(f"assertion failed: {node.operand.span.text} {problem}").at(site)

    return run


def _judge(c: Compiler, condition: tree.Expr) -> Callable[[Frame], list[str] | None]:
    """Gives None when the condition holds, and otherwise what there is to say about it."""
    if not isinstance(condition, tree.Compare) or len(condition.ops) != 1:
        holds = c.value(condition)
        return lambda f: None if holds(f) else []
    left, right = condition.operands
    test = comparison(condition.ops[0], c.resolve(left.type), c.resolve(right.type))
    read_left, read_right = c.values(condition.operands)
    # One side of a comparison that fails, such as `key != "abc"`, can give the other away.
    text = _shower(left if left.secret or _is_secret_field(left) else right)

    def judge(f: Frame) -> list[str] | None:
        a, b = read_left(f), read_right(f)
        return None if test(a, b) else [f"left:  {text(a)}", f"right: {text(b)}"]

    return judge


def _shower(node: tree.Expr) -> Callable[[Value], str]:
    return (lambda _: SECRET) if node.secret or _is_secret_field(node) else _brief


def _is_secret_field(node: tree.Expr) -> bool:
    if not isinstance(node, tree.Part):
        return False
    variants = node.target.type.definition.variants
    return (bool(variants) and variants[0].fields[node.index].secret) or _is_secret_field(node.target)


def _brief(value: Value) -> str:
    text = show_code(value)
    extra = len(text) - _LONGEST_VALUE
    return text if extra <= 0 else f"{text[:_LONGEST_VALUE]}... ({extra:,} more characters)"


def _bare(error: Value) -> Value:
    return error.value if type(error) is ErrorValue else error
