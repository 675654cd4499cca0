"""What a name, or a dotted path that starts at a module or a type, stands for."""

from typing import Literal, NamedTuple

from kavach.check import hints, tree
from kavach.check.annotations import left_out, missing_use
from kavach.check.context import Context, rule
from kavach.check.imports import exported
from kavach.check.literals import number
from kavach.check.symbols import Constant, Dispatch, Function, State
from kavach.check.tools import as_tool, is_tool
from kavach.check.types import Definition, Field, Kind, Type, Variant, function_of, is_library, substitute
from kavach.check.world import Module, Symbol
from kavach.syntax import ast
from kavach.syntax.source import Span

SUBJECT = "."


class Provided(NamedTuple):
    """A function that the language gives to a type: `Desk.start`, `Shape.all`, `Shape.parse`."""

    owner: Definition
    name: str


class Overloads(NamedTuple):
    functions: list[Function]


Static = Symbol | State | Variant | Provided | Overloads | Literal["reported"]


def resolve(c: Context, node: ast.Expr) -> Static | None:
    """None when `node` is a variable or any other expression that has to be evaluated."""
    if isinstance(node, ast.Variable):
        local = c.find_local(node.name)
        if local or (c.record and any(f.name == node.name for f in c.record.fields)):
            c.world.means(node.span, local)
            return None
        symbol = c.lookup(node.name)
        c.world.means(node.span, symbol)
        return symbol or _unknown(c, node)
    if isinstance(node, ast.Member) and not node.optional:
        return member_of(c, resolve(c, node.target), node.name)
    return None


def member_of(c: Context, owner: Static | None, name: ast.Name) -> Static | None:
    if isinstance(owner, Module):
        if is_library(owner.name) and name.text not in owner.own:
            found = _variants_named(list(owner.own.values()), name.text)
            if len(found) == 1:
                c.world.means(name.span, found[0])
                return found[0]
            if found:
                spellings = hints.listed([f"{v.owner.name}.{v.name}" for v in found], "or")
                c.error(
                    f"several types of `{owner.name}` have a variant `{name.text}`", name.span, f"write {spellings}"
                )
                return "reported"
        return exported(c.world, owner, name, c.site.module) or "reported"
    if isinstance(owner, Definition):
        member = _of_type(c, owner, name)
        c.world.follows(name.span, owner)
        c.world.means(name.span, member)
        return member
    return "reported" if owner == "reported" else None


def _of_type(c: Context, owner: Definition, name: ast.Name) -> Static:
    variants = owner.variants if owner.kind is Kind.UNION else []
    for variant in variants:
        if variant.name == name.text:
            return variant
    if methods := c.world.methods_named(owner, name.text, c.site.module):
        is_capability = any(owner in agent.needs for agent in c.world.agents.values()) or owner.name in c.supplied
        if owner.kind is Kind.AGENT and not is_capability and not c.in_handler:
            fix = f"start it first: `{owner.name}.start().{name.text}(…)`"
            c.error(f"`{owner.name}` is an agent that has not been started", name.span, fix)
            return "reported"
        return Overloads(methods) if len(methods) > 1 else c.world.as_capability.get(methods[0], methods[0])
    provided = ["start"] if owner.kind is Kind.AGENT else ["all", "parse"] if variants else []
    if name.text in provided:
        return Provided(owner, name.text)
    if not report_private(c, owner, name):
        known = [v.name for v in variants]
        hint = state_hint(c, name.text, owner)
        hint = hint or hints.did_you_mean(name.text, [*known, *provided, *c.world.methods.get(owner, ())])
        if owner.kind is Kind.RECORD and name.text == "new":
            hint = f"write `{owner.name}(…)` with named fields"
        what = "variant" if variants and name.text[0].isupper() else "function"
        listing = f"it has {hints.listed(known)}" if what == "variant" and len(known) < 12 else None
        c.error(f"`{owner.name}` has no {what} `{name.text}`", name.span, hint or listing)
    return "reported"


def report_private(c: Context, owner: Definition, name: ast.Name) -> bool:
    """Reports a method that exists but that this module cannot see."""
    hidden = [f for f in c.world.methods.get(owner, {}).get(name.text, ()) if not f.in_library]
    if hidden:
        message = f"`{hidden[0].title}` is private to module `{hidden[0].module}`"
        c.error(message, name.span, "write `pub` before its declaration")
    return bool(hidden)


def _variants_named(symbols: list[Symbol | None] | list[Symbol], name: str) -> list[Variant]:
    unions = [s for s in symbols if isinstance(s, Definition) and s.kind is Kind.UNION]
    return [v for union in unions for v in union.variants if v.name == name]


def variant_hint(c: Context, name: str) -> str | None:
    """The spelling of a variant that was written without its type."""
    visible = [c.world.lookup(c.site.module, n) for n in c.world.names_in(c.site.module)]
    found = [v for v in _variants_named(visible, name) if v.owner.qualified != "Outcome"]
    found = [v for v in found if not v.owner.in_library] or found
    spellings = list(dict.fromkeys(f"{v.owner.name}.{v.name}" for v in found))
    return f"a variant is written with its type: {hints.listed(spellings, 'or')}" if found else None


def state_hint(c: Context, name: str, owner: Definition | None = None) -> str | None:
    """For the name of a state, outside its agent."""
    for agent in c.world.agents.values():
        if name in agent.states and owner in (None, agent.definition):
            if c.states is agent.states:
                return f"a state is used by its name alone: `{name}.get(key)`"
            return f"only the handlers of agent `{agent.name}` can use its state `{name}`: pass on what they read"
    return None


def state_methods(name: str) -> str:
    return f"a state has `{name}.get(key)`, `set(key, value)`, `remove(key)`, `update(key, old => …)` and `keys()`"


def state_named(c: Context, node: ast.Expr) -> tree.Expr | None:
    """The state that `node` names, for what follows it to look into."""
    if not (isinstance(node, ast.Variable) and node.name in c.states and isinstance(state := resolve(c, node), State)):
        return None
    if c.must_be_pure:
        hint = "read it in the handler's body"
        if not c.in_handler and c.must_be_pure not in ("`once by`", "`in turn by`"):
            hint += "; a rule can count calls with `sum` or `count`, and look back with `earlier(…)`"
        c.error(f"{c.must_be_pure} must be pure, so it cannot use the state `{state.name}`", node.span, hint)
        return c.invalid(node.span)
    return tree.LoadState(node.span, Type(c.library_type("State"), (state.key, state.value)), state)


def _unknown(c: Context, node: ast.Variable) -> Literal["reported"]:
    name = node.name
    if c.world.index:
        c.world.index.scopes[node.span] = [*c.locals_in_scope(), *(c.record.fields if c.record else c.states.values())]
    if refusal := left_out(name):
        c.error(refusal[0], node.span, refusal[1])
    elif name not in c.site.module.broken:
        many = len(c.diagnostics) + len(c.world.diagnostics) > 200  # by then, hints cost more than they help
        c.error(f"unknown name `{name}`", node.span, None if many else _hint_for(c, name))
    return "reported"


def _hint_for(c: Context, name: str) -> str | None:
    if (self := c.find_local("self")) and self.type.kind is Kind.RECORD:  # noqa: SIM102
        if any(f.name == name for f in self.type.definition.variants[0].fields):
            return f"write `self.{name}`"
    for file in c.site.module.files:
        for statement in file.statements:
            match statement:
                case ast.Let(mutable=True, target=ast.NamePattern(name=declared)) if declared == name:
                    return "a top-level `let` is seen only by the statements after it: pass it as an argument"
    if name in ("self", "this", "state") and c.states:
        return f"a state is used by its name alone: `{next(iter(c.states))}.get(key)`"
    return (
        state_hint(c, name)
        or variant_hint(c, name)
        or hints.FOR_VALUE.get(name)
        or missing_use(c.world, name)
        or hints.did_you_mean(name, [*c.local_names(), *c.states, *c.world.names_in(c.site.module)])
    )


@rule(ast.Variable)
def _variable(c: Context, node: ast.Variable, expected: Type | None) -> tree.Expr:
    if static := resolve(c, node):
        return as_value(c, static, node, expected)
    if local := c.find_local(node.name):
        return tree.Load(node.span, local.type, local)
    return c.infer(ast.Member(node.span, ast.Variable(node.span, "self"), ast.Name(node.span, node.name), False))


@rule(ast.Subject)
def _subject(c: Context, node: ast.Subject, expected: Type | None) -> tree.Expr:
    if local := c.find_local(SUBJECT):
        return tree.Load(node.span, local.type, local)
    return c.invalid(node.span)


def as_value(c: Context, static: Static, node: ast.Expr, expected: Type | None) -> tree.Expr:
    """A declared thing that is named but not called."""
    span, written = node.span, node.span.text
    match static:
        case Constant():
            c.settle_constant(static)
            declared, _ = c.world.constants[static]
            if declared.type is None and isinstance(declared.value, ast.Number):  # as free as the literal that it names
                return number(c, ast.Number(span, declared.value.digits, declared.value.whole), node, expected)
            return tree.LoadConstant(span, static.type, static)
        case Variant() if not any(f.required for f in static.fields):
            type = substitute(static.owner.type, c.instantiate(static.owner.params, node, static.owner.name))
            return tree.Construct(span, type, static, [left_out_value(f, span) for f in static.fields])
        case Variant():
            fields = ", ".join(f"{f.name}: …" for f in static.fields)
            c.error(f"`{written}` needs its fields", span, f"write `{written}({fields})`")
        case Function() if not static.changes_self and static.dispatch is not Dispatch.INTERFACE:
            known = c.instantiate(static.type_params, node, static.title, static)
            type = function_of([p.type for p in static.params], static.result, static.error)
            c.use(static, span)
            if is_tool(c, expected):
                return as_tool(c, tree.FunctionValue(span, substitute(type, known), static, [*known.values()]), node)
            return _without_defaults(
                c, tree.FunctionValue(span, substitute(type, known), static, [*known.values()]), expected
            )
        case Function() | Overloads() | Provided():
            c.error(f"`{written}` can only be called", span, "to pass it, wrap the call in a lambda")
        case Definition():
            first = static.variants[0].name if static.kind is Kind.UNION else None
            how = (
                f"{written}.{first}"
                if first
                else f"{written}.start(…)"
                if static.kind is Kind.AGENT
                else f"{written}(…)"
            )
            c.error(f"`{written}` is a type, not a value", span, f"to make one, write `{how}`")
        case State():
            c.error(f"`{written}` is a state, not a value", span, state_methods(written))
        case Module():
            c.error(f"`{written}` is a module, not a value", span, f"name something in it: `{written}.…`")
    return c.invalid(span)


def left_out_value(field: Field, span: Span) -> tree.Expr:
    return tree.Default(span, field.type, field) if field.has_default else tree.Value(span, field.type, None)


def _without_defaults(c: Context, value: tree.FunctionValue, expected: Type | None) -> tree.Expr:
    """Where a function of fewer parameters is expected, as in `texts.map(triage)`, the rest take their defaults.

    Where none is expected, a function of `std.http` has no `retries`.
    """
    wanted, span = expected and c.solver.present(expected), value.span
    count = len(wanted.args) - 2 if wanted and wanted.kind is Kind.FUNCTION else len(value.function.call_params)
    rest = value.function.params[count:]
    if not rest or any(p.required for p in rest):
        return value
    *types, result, error = value.type.args
    params = [tree.Local(p.name, i, types[i], span) for i, p in enumerate(value.function.params[:count])]
    c.locals += params
    args: list[tree.Expr] = [tree.Load(span, p.type, p) for p in params]
    call = tree.Call(span, result, value.function, value.type_args, args + [left_out_value(p, span) for p in rest])
    type = function_of(types[:count], result, error)
    return tree.Lambda(span, type, [], tree.Body(c.frame.title, params, call, count))
