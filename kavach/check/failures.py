"""Every call that can fail is answered for: by a `try` on its chain, or by a `catch` or a `match` around it."""

from collections.abc import Iterator
from contextlib import contextmanager

from kavach.check import hints, tree
from kavach.check.context import Context, rule
from kavach.check.types import ERROR, NEVER, STRING, UNIT, UNKNOWN, Kind, Type
from kavach.syntax import ast
from kavach.syntax.diagnostic import Note
from kavach.syntax.source import Span


def may_fail(c: Context, node: ast.Call, title: str, error: Type) -> None:
    if c.solver.is_open(error):
        c.solver.unify(error, NEVER)
    error = c.solver.head(error)
    if error == NEVER:
        return
    if node in c.tried:
        c.tried[node].append(error)
    elif c.frame.caught is not None:
        c.frame.caught.append(error)
    elif c.frame.tries_itself:
        pass_on(c, error, node.span)
    elif error != UNKNOWN:
        hint = f"write `try {hints.short(node.span.text)}` to pass the error on, or handle it with `catch` or `match`"
        c.error(f"`{title}` can fail with `{c.show(error)}`, and nothing handles that", node.span, hint)


def pass_on(c: Context, error: Type, span: Span) -> None:
    """The current function or lambda fails with `error`."""
    frame = c.frame
    if frame.error is None:
        frame.raised.append(error)
    elif frame.error != ERROR and not c.solver.fits(error, frame.error):
        who = "this lambda" if frame.parent else frame.title if frame.signature is None else f"`{frame.title}`"
        fix = Note("handle the error with `catch`")
        if frame.error == NEVER:
            if frame.signature:
                fix = Note(
                    f"add `! {c.show(error)}` to its signature, or handle the error with `catch`", frame.signature
                )
            c.error(f"{who} cannot fail, but this fails with `{c.show(error)}`", span, fix)
        else:
            if frame.signature:
                fix = Note("declare `! Error`, or change the error with `catch e => fail …`", frame.signature)
            c.error(f"{who} fails with `{c.show(frame.error)}`, but this fails with `{c.show(error)}`", span, fix)


def common_error(c: Context, errors: list[Type]) -> Type:
    """The one type of all these errors, else `Error`."""
    if UNKNOWN in errors:
        return UNKNOWN
    return NEVER if not errors else errors[0] if all(c.solver.unify(e, errors[0]) for e in errors) else ERROR


@contextmanager
def catching(c: Context) -> Iterator[list[Type]]:
    frame, errors = c.frame, list[Type]()
    outer, frame.caught = frame.caught, errors
    yield errors
    frame.caught = outer


def _chain(node: ast.Expr) -> Iterator[ast.Call]:
    while True:
        match node:
            case ast.Call():
                yield node
                node = node.callee
            case ast.Member(target=inner) | ast.Index(target=inner) | ast.With(target=inner):
                node = inner
            case ast.Group(inner=inner) | ast.Context(operand=inner):
                node = inner
            case _:
                return


@rule(ast.Try)
def _try(c: Context, node: ast.Try, expected: Type | None) -> tree.Expr:
    errors: list[Type] = []
    c.tried |= dict.fromkeys(_chain(node.operand), errors)
    reported = len(c.diagnostics)
    outer, c.frame.caught = c.frame.caught, None
    value = c.infer(node.operand, expected)
    c.frame.caught = outer
    if not errors and len(c.diagnostics) == reported and value.type != UNKNOWN:
        c.warn("nothing after this `try` can fail", node.span, "remove `try`")
    for error in dict.fromkeys(errors):
        pass_on(c, error, node.span)
    return tree.Try(node.span, value.type, value)


@rule(ast.Catch)
def _catch(c: Context, node: ast.Catch, expected: Type | None) -> tree.Expr:
    operand = node.operand
    if isinstance(operand, ast.Try):
        c.error("`try` passes the error on, so `catch` would never see it", operand.span, "remove `try`")
        operand = operand.operand
    with catching(c) as errors:
        value = c.infer(operand, expected)
    if not errors and value.type != UNKNOWN:
        c.warn("nothing before this `catch` can fail", operand.span, "remove `catch` and what follows it")
    with c.scope():
        error = common_error(c, errors) if errors else UNKNOWN
        local = c.declare(node.name.text, error, node.name.span) if node.name else None
        fallback = (
            c.check(node.fallback, UNIT) if c.solver.head(value.type) == UNIT else c.infer(node.fallback, expected)
        )
    if expected == UNIT:
        value, fallback = c.discard(value), c.discard(fallback)
    if expected and c.solver.could_fit(value.type, expected):
        return tree.Catch(node.span, expected, c.fit(value, expected), local, c.fit(fallback, expected))
    type = c.solver.join(value.type, fallback.type)
    if type is None:
        c.mismatch(fallback, value.type, [Note("it stands in for this", value.span)])
    return tree.Catch(node.span, type or value.type, value, local, fallback)


@rule(ast.Context)
def _context(c: Context, node: ast.Context, expected: Type | None) -> tree.Expr:
    caught = c.frame.caught
    before = len(caught or ())
    value = c.infer(node.operand, expected)
    if caught is not None and len(caught) > before:
        caught.append(ERROR)  # only an `Error` can carry the context
    return tree.Context(node.span, value.type, value, c.check(node.text, STRING))


@rule(ast.Fail)
def _fail(c: Context, node: ast.Fail, expected: Type | None) -> tree.Expr:
    error = c.value(node.error, None if c.frame.error in (NEVER, ERROR) else c.frame.error)
    if c.solver.head(error.type).kind in (Kind.OPTIONAL, Kind.FUNCTION):
        c.error(f"`{c.show(error.type)}` cannot be an error", error.span, 'use a variant, or `Error("message")`')
    else:
        pass_on(c, error.type, node.span)
    return tree.Fail(node.span, NEVER, error)
