"""Blocks, `if` and `match`. When their place expects a type, each branch is checked against it."""

from itertools import pairwise

from kavach.check import tree
from kavach.check.context import Context, may_stand_alone, rule
from kavach.check.exhaustive import check_match
from kavach.check.failures import catching, common_error
from kavach.check.literals import Alternatives
from kavach.check.patterns import Patterns, is_none, is_outcome
from kavach.check.types import BOOL, NEVER, UNIT, UNKNOWN, Kind, Type
from kavach.syntax import ast
from kavach.syntax.source import Span


@rule(ast.Block)
def _block(c: Context, node: ast.Block, expected: Type | None) -> tree.Expr:
    if not node.statements:
        return tree.Value(node.span, UNIT, None)
    for before, after in pairwise(node.statements):
        _refuse_loose_minus(c, before.span, after.span)
    with c.scope():
        items = [c.check(statement, UNIT) for statement in node.statements[:-1]]
        last = node.statements[-1]
        ends_early = any(c.solver.head(item.type) == NEVER for item in items)
        if expected is None or (ends_early and expected != UNIT):
            items.append(c.infer(last, expected))
        else:
            items.append(c.check(last, expected))
    if ends_early or c.solver.head(items[-1].type) == NEVER:
        return tree.Block(node.span, NEVER, items)
    return tree.Block(node.span, expected or items[-1].type, items)


def _refuse_loose_minus(c: Context, before: Span, after: Span) -> None:
    """An indented `- fee` looks like the rest of the line above, but would be the block's value."""
    if after.source.text.startswith("-", after.start) and after.column > before.column:
        c.error("this `-` starts a new statement", after, "to subtract, move the `-` to the end of the line above")


def subject(c: Context, node: ast.Expr, patterns: list[ast.Pattern], is_binding: bool = True) -> tree.Expr:
    """The value to match. For `ok` and `err`, that is how the calls in it turned out."""
    if isinstance(node, ast.Binary) and node.op == "and" and isinstance(patterns[0], ast.NamePattern) and is_binding:
        c.error("a `let` in a condition cannot be joined with `and`", node.span, "put a second `if` inside the first")
        node = node.left
    if not any(is_outcome(pattern) for pattern in patterns):
        return c.value(node)
    with catching(c) as errors:
        value = c.infer(node)
    if not errors:
        return value
    outcome, span = c.library_type("Outcome"), node.span
    error = c.temporary(common_error(c, errors), span)
    type = Type(outcome, (value.type, error.type))
    ok, err = outcome.variants
    failed = tree.Construct(span, type, err, [tree.Load(span, error.type, error)])
    return tree.Catch(span, type, tree.Construct(span, type, ok, [value]), error, failed)


def binding(c: Context, pattern: ast.Pattern, value: tree.Expr) -> tree.Pattern:
    """The pattern of an `if let` or a `while let`."""
    type = c.known(value) if isinstance(pattern, ast.NamePattern) else value.type
    if isinstance(pattern, ast.NamePattern) and type and type.kind is not Kind.OPTIONAL:
        c.error(f"this `{c.show(type)}` is never `none`", value.span, f"write `const {pattern.name} = …`")
    checked = Patterns(c).check(pattern, type or c.unknown(value.span).type, unwraps=True)
    return tree.IsPresent(checked) if isinstance(checked, tree.Anything) else checked


@rule(ast.If)
def _if(c: Context, node: ast.If, expected: Type | None) -> tree.Expr:
    branches = Alternatives(c, expected)
    condition = subject(c, node.condition, [node.binding]) if node.binding else c.check(node.condition, BOOL)
    with c.scope():
        pattern = binding(c, node.binding, condition) if node.binding else None
        then = branches.add(node.then)
    otherwise = branches.add(node.otherwise) if node.otherwise else None
    type = branches.joined or NEVER
    if otherwise is None:
        type = UNIT
        last = then.items[-1] if isinstance(then, tree.Block) else then
        if expected is None and may_stand_alone(last):
            then = tree.Block(then.span, UNIT, [then])
        elif not c.solver.fits(UNIT if expected else then.type, expected or UNIT):
            c.error("this `if` has no `else`, so it gives no value", condition.span, "add an `else`")
            type = UNKNOWN
    if pattern is None:
        return tree.If(node.span, type, condition, then, otherwise)
    rest = tree.Arm(tree.Anything(), None, otherwise or tree.Value(node.span, UNIT, None))
    return tree.Match(node.span, type, condition, [tree.Arm(pattern, None, then), rest])


@rule(ast.Match)
def _match(c: Context, node: ast.Match, expected: Type | None) -> tree.Expr:
    reported = len(c.diagnostics)
    value = subject(c, node.subject, [arm.pattern for arm in node.arms], is_binding=False)
    sound = len(c.diagnostics) == reported
    has_none = any(is_none(arm.pattern) for arm in node.arms)
    patterns, branches, arms = Patterns(c), Alternatives(c, expected), []
    for arm in node.arms:
        with c.scope():
            reported = len(c.diagnostics)
            unwraps = has_none or (isinstance(arm.pattern, ast.NamePattern) and arm is not node.arms[-1])
            pattern = patterns.check(arm.pattern, value.type, unwraps)
            sound &= len(c.diagnostics) == reported
            arms.append(tree.Arm(pattern, c.check(arm.guard, BOOL) if arm.guard else None, branches.add(arm.body)))
        patterns.nones -= set() if has_none else {()}
    match = tree.Match(node.span, branches.joined or NEVER, value, arms)

    def verify() -> None:
        literals = [n for arm in arms for n in tree.walk(arm.pattern) if isinstance(n, tree.Value)]
        if not value.type.mentions(UNKNOWN.definition) and all(literal.value is not None for literal in literals):
            check_match(c, match, [arm.pattern.span for arm in node.arms])

    if sound:
        c.last.append(verify)
    return match
