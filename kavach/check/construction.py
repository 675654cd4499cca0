"""Calls that make something: records, variants and agents, and what every union is given."""

from kavach.check import hints, models, tree
from kavach.check.arguments import match_arguments, skip
from kavach.check.context import Context
from kavach.check.members import check_visible
from kavach.check.names import Provided
from kavach.check.symbols import Agent
from kavach.check.types import STRING, Definition, Field, Kind, Type, Variant, list_of, optional, substitute
from kavach.check.world import START
from kavach.syntax import ast
from kavach.syntax.source import Span


def construct(c: Context, node: ast.Call, variant: Variant, expected: Type | None) -> tree.Expr:
    owner = variant.owner
    title = owner.name if owner.kind is Kind.RECORD else f"{owner.name}.{variant.name}"
    known = c.instantiate(owner.params, node, owner.name, written=node.type_args)
    type = substitute(owner.type, known)
    if expected and c.solver.present(expected).definition is owner:
        c.solver.unify(type, c.solver.present(expected))
    if owner.kind is Kind.RECORD and not owner.in_library and node.args and node.args[0].name is None:
        named = ", ".join(
            f"{f.name}: {hints.short(a.value.span.text)}" for f, a in zip(variant.fields, node.args, strict=False)
        )
        c.error("a record is made with named arguments", node.args[0].span, f"write `{title}({named})`")
    args = match_arguments(c, node, title, variant.fields, known, [], "field")
    for index in args.written:
        check_visible(c, type, variant.fields[index], args.values[index].span)
        models.field_set(c, type, variant.fields[index].name, args.values[index])
    return args.in_order(c, lambda values: tree.Construct(node.span, type, variant, values))


def provided(c: Context, node: ast.Call, function: Provided) -> tree.Expr:
    owner, span = function.owner, node.span
    title = f"{owner.name}.{function.name}"
    if function.name == "start":
        return _start(c, node, c.world.agents[owner])
    if any(variant.fields for variant in owner.variants):
        c.error(f"only a union whose variants have no fields has `{function.name}`", node.callee.span)
        skip(c, node.args)
        return c.invalid(span)
    type = substitute(owner.type, c.instantiate(owner.params, node, owner.name))
    values: list[tree.Expr] = [tree.Construct(span, type, variant, []) for variant in owner.variants]
    if function.name == "all":
        match_arguments(c, node, title, [], {}, [])
        return tree.MakeList(span, list_of(type), values)
    (text,) = match_arguments(c, node, title, [Field("text", STRING, span)], {}, []).values
    names = [tree.IsValue(tree.Value(span, STRING, variant.name)) for variant in owner.variants]
    arms = [tree.Arm(name, None, value) for name, value in zip(names, values, strict=True)]
    return tree.Match(
        span, optional(type), text, [*arms, tree.Arm(tree.Anything(), None, tree.Value(span, optional(type), None))]
    )


def variant_name(value: tree.Expr, type: Type, span: Span) -> tree.Expr:
    arms = [
        tree.Arm(tree.IsVariant(v, [tree.Anything() for _ in v.fields], False), None, tree.Value(span, STRING, v.name))
        for v in type.definition.variants
    ]
    return tree.Match(span, STRING, value, arms)


def _start(c: Context, node: ast.Call, agent: Agent) -> tree.Expr:
    written = {arg.name.text for arg in node.args if arg.name}
    needs: list[Definition] = [n for n in agent.needs if n.name in written or n.name not in c.supplied]
    params = agent.params + [Field(n.name, n.type, node.span) for n in needs]
    args = match_arguments(c, node, f"{agent.name}.start", params, {}, [])
    c.use(START, node.span)
    split, names = len(agent.params), [n.name for n in needs]
    return args.in_order(c, lambda v: tree.Start(node.span, agent.definition.type, agent, v[:split], names, v[split:]))
