"""Compiles error handling: `try`, `fail`, `catch` and `context`.

A failing call raises `Failure`, so `try` usually has nothing to do. Inside the operand of a `catch` it has: there
`try` and `fail` raise `_Escape` instead, which passes each `catch` of the body and which the outermost turns back.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from kavach.check import tree
from kavach.check.types import Kind
from kavach.interp.compile.code import Code, Frame
from kavach.interp.errors import Failure
from kavach.interp.printing import show
from kavach.interp.values import Value

if TYPE_CHECKING:
    from kavach.interp.compile.compiler import Compiler


class _Escape(Exception):
    def __init__(self, value: Value, context: tuple[str, ...] = ()) -> None:
        self.value = value
        self.context = context


def try_(c: Compiler, node: tree.Try) -> Code:
    operand = c.branch(node.operand)
    if not c.catches:
        return operand

    def run(f: Frame) -> Value:
        try:
            return operand(f)
        except Failure as failure:
            raise _Escape(failure.value, failure.context) from None

    return run


def fail(c: Compiler, node: tree.Fail) -> Code:
    error = c.value(node.error)
    kind = _Escape if c.catches else Failure

    def run(f: Frame) -> NoReturn:
        raise kind(error(f))

    return run


def catch(c: Compiler, node: tree.Catch, last: bool) -> Code:
    operand, leaving = _guarded(c, node.operand, c.branch)
    fallback = c.branch(node.fallback, last)
    slot = node.local.slot if node.local else None
    keeps_context = node.local is not None and c.resolve(node.local.type).kind is Kind.ERROR

    def run(f: Frame) -> Value:
        try:
            return operand(f)
        except Failure as failure:
            if slot is not None:
                f[slot] = failure.error if keeps_context else failure.value
        except _Escape as escape:
            raise leaving(escape.value, escape.context) from None
        return fallback(f)  # out here, the traceback no longer holds the values of the calls that failed

    return run


def attempt(c: Compiler, node: tree.Expr) -> Callable[[Frame], tuple[Value, Failure | None]]:
    """Code that gives the node's value or its failure."""
    operand, leaving = _guarded(c, node, c.value)

    def run(f: Frame) -> tuple[Value, Failure | None]:
        try:
            return operand(f), None
        except Failure as failure:
            return None, failure
        except _Escape as escape:
            raise leaving(escape.value, escape.context) from None

    return run


def context(c: Compiler, node: tree.Context) -> Code:
    operand = c.branch(node.operand)
    text = c.value(node.text)

    def run(f: Frame) -> Value:
        try:
            return operand(f)
        except (Failure, _Escape) as failure:
            kind, value, inner = type(failure), failure.value, failure.context
        raise kind(value, (show(text(f)), *inner))

    return run


def _guarded(c: Compiler, node: tree.Expr, walk: Callable[[tree.Expr], Code]) -> tuple[Code, type[Failure | _Escape]]:
    """The operand of a `catch`, and what an `_Escape` from it goes on as."""
    c.catches += 1
    operand = walk(node)
    c.catches -= 1
    return operand, _Escape if c.catches else Failure
