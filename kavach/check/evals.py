"""An `eval` is checked as a `for` loop, so that types, capabilities and secrets flow from its cases into its body.

The loop is then taken apart, since each case runs in a task of its own.
"""

from kavach.check import tree
from kavach.check.context import Context, Frame
from kavach.check.patterns import declare_target
from kavach.check.types import ERROR, INT, UNIT, UNKNOWN, Kind, Type
from kavach.syntax import ast


def as_loop(c: Context, node: ast.Eval, title: str, supplied: list[str]) -> tree.Body:
    c.frame = Frame(title, UNIT, ERROR)
    c.supplied = supplied
    case = c.parameter("the case", UNKNOWN, node.target.span)
    items = c.value(node.items)
    case.type = _case_type(c, items)
    with c.scope():
        target = declare_target(c, node.target, case.type)
        body = c.check(node.body, UNIT)
    return tree.Body(title, [case], tree.For(node.span, UNIT, 0, items, target, body), c.frame.size)


def taken_apart(whole: tree.Body) -> tuple[tree.Body, tree.Body] | None:
    """The body that gives the cases, and the one that takes a case. None if the check gave up."""
    loop = whole.value
    if not isinstance(loop, tree.For):
        return None
    given = tree.Load(loop.span, whole.params[0].type, whole.params[0])
    one = tree.Block(loop.span, UNIT, [tree.Let(loop.span, UNIT, loop.target, given), loop.body])
    cases, body = (
        tree.Body(whole.name, [], loop.items, whole.size),
        tree.Body(whole.name, whole.params, one, whole.size),
    )
    cases.confined = body.confined = whole.confined
    return cases, body


def _case_type(c: Context, items: tree.Expr) -> Type:
    type = c.known(items)
    if type is None:
        return c.unknown(items.span).type
    if type.kind is Kind.RANGE:
        return INT
    if type.kind is Kind.LIST:
        return type.args[0]
    c.error(f"the cases of an `eval` are a list or a range, not `{c.show(type)}`", items.span)
    return UNKNOWN
