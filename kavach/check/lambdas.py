"""Code that runs later: lambdas, arguments with a leading dot, and `spawn`."""

from kavach.check import hints, tree
from kavach.check.annotations import resolve_type
from kavach.check.context import Context, Frame, rule
from kavach.check.failures import common_error
from kavach.check.history_items import as_record, mismatch_hint
from kavach.check.names import SUBJECT
from kavach.check.types import ERROR, NEVER, UNIT, UNKNOWN, Kind, Type, function_of
from kavach.syntax import ast
from kavach.syntax.source import Span

Parameter = tuple[ast.Name, ast.TypeExpr | None]


def argument(c: Context, node: ast.Expr, type: Type) -> tree.Expr:
    """Checks an argument, which a leading dot inside it turns into a lambda if a function is expected."""
    wanted = c.solver.present(type)
    if wanted.kind not in (Kind.FUNCTION, Kind.UNKNOWN) or isinstance(node, ast.Lambda) or not _has_subject(node):
        return c.check(node, type) if wanted == UNIT else c.fit(c.value(node, type), type)
    if node in c.memory.not_lambdas:
        return c.check(node, type)
    stuck = len(c.stuck)
    made = _make(c, node.span, node, [(ast.Name(node.span, SUBJECT), None)], node, wanted)
    reads = any(
        isinstance(n, tree.Load) and n.local.name == SUBJECT and n.local.span == node.span for n in tree.walk(made)
    )
    if not reads and len(c.stuck) == stuck and wanted != UNKNOWN and not _starts_with_subject(node):
        c.memory.not_lambdas.add(node)
        c.again = True
    return c.fit(made, type)


def _has_subject(node: ast.Expr) -> bool:
    return any(isinstance(part, ast.Subject) for part in ast.walk(node))


def _starts_with_subject(node: ast.Expr) -> bool:
    return node.span.text.startswith(".")


@rule(ast.Lambda)
def _lambda(c: Context, node: ast.Lambda, expected: Type | None) -> tree.Expr:
    return _make(c, node.span, node, node.params, node.body, expected and c.solver.present(expected))


def _make(
    c: Context, span: Span, origin: ast.Node, written: list[Parameter], code: ast.Expr, wanted: Type | None
) -> tree.Expr:
    if wanted == UNKNOWN:
        wanted = function_of([UNKNOWN] * len(written), UNKNOWN, UNKNOWN)
    if wanted is None or wanted.kind is not Kind.FUNCTION:
        wanted = function_of(
            [c.solver.fresh((origin, i)) for i in range(len(written))], c.solver.fresh(), c.solver.fresh()
        )
    *offered, result, error = wanted.args
    pair = c.solver.head(offered[0]) if len(offered) == 1 else UNIT
    spread = pair.kind is Kind.TUPLE and len(pair.args) == len(written) > 1  # `(key, value) => …` takes a tuple apart
    types = list(pair.args) if spread else offered
    fitting = len(types) == len(written)
    if not fitting:
        takes = hints.counted(len(written), "parameter")
        c.error(f"this lambda takes {takes}, but its place gives it {len(offered)}", span)
        types = [UNKNOWN] * len(written)

    frame = c.frame = Frame(c.frame.title, _decided(c, result), _decided(c, error), c.frame)
    whole = [c.temporary(pair, span)] if spread else []
    params = []
    records: list[tuple[ast.Name, tree.Expr]] = []  # the calls of a history that a parameter takes as a record
    for (name, annotation), type in zip(written, types, strict=True):
        if name.text in frame.scopes[0]:
            c.error(f"the parameter `{name.text}` is declared twice", name.span, "rename one of them")
        own = resolve_type(c.world, c.site, annotation) if annotation else type
        if not c.solver.fits(type, own):
            call = c.temporary(type, name.span)
            if record := as_record(c, tree.Load(name.span, type, call), own):
                params.append(call)
                records.append((name, record))
                continue
            hint = mismatch_hint(c, c.solver.resolve(type), own)
            c.error(f"this parameter is given `{c.show(type)}`, not `{c.show(own)}`", name.span, hint)
            fitting = False
        params.append(c.parameter(name.text, own, name.span))
    steps: list[tree.Expr] = [
        tree.Let(span, UNIT, tree.Bind(c.parameter(name.text, record.type, name.span)), record)
        for name, record in records
    ]
    made = _close(c, span, whole or params, code)
    if spread:
        take_apart = tree.Let(span, UNIT, tree.IsTuple([tree.Bind(p) for p in params]), tree.Load(span, pair, whole[0]))
        steps.insert(0, take_apart)
    if steps:
        made.body.value = tree.Block(span, made.body.value.type, [*steps, made.body.value])
    return made if fitting else c.invalid(span)


def _decided(c: Context, type: Type) -> Type | None:
    return None if c.solver.is_open(type) else c.solver.head(type)


def _close(c: Context, span: Span, params: list[tree.Local], code: ast.Expr) -> tree.Lambda:
    """Checks `code` in the current frame, and leaves that frame."""
    frame = c.frame
    assert frame.parent is not None
    value = c.infer(code) if frame.result is None else c.check(code, frame.result)
    result = frame.result or c.solver.join(frame.returned or NEVER, value.type)
    if result is None:
        c.mismatch(value, frame.returned or NEVER)
    c.frame = frame.parent
    type = function_of([p.type for p in params], result or UNKNOWN, frame.error or common_error(c, frame.raised))
    captures = [(outer, inner) for inner, outer in frame.captures.items()]
    return tree.Lambda(span, type, captures, tree.Body(frame.title, params, value, frame.size))


@rule(ast.Spawn)
def _spawn(c: Context, node: ast.Spawn, expected: Type | None) -> tree.Expr:
    task = c.library_type("Task")
    result = _decided(c, expected.args[0]) if expected and expected.definition is task else None
    c.frame = Frame(c.frame.title, result, ERROR, c.frame, tries_itself=True)
    work = _close(c, node.span, [], node.operand)
    return tree.Spawn(node.span, Type(task, (work.type.args[-2],)), work, None)


@rule(ast.Within)
def _within(c: Context, node: ast.Within, expected: Type | None) -> tree.Expr:
    task = c.infer(node.operand, expected)
    limit = c.check(node.limit, c.library_type("Duration").type)
    if isinstance(task, tree.Spawn) and task.within is None:
        task.within = limit
    else:
        hint = f"write `try (spawn … within {hints.short(limit.span.text)}).wait()`"
        c.error("`within` sets the deadline of a `spawn`", node.span, hint)
    return task
