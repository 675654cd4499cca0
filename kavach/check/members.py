"""Looking into a value: `.field`, `?.`, `[index]` and `with`."""

from collections.abc import Callable

from kavach.check import hints, models, tree
from kavach.check.context import Context, rule
from kavach.check.history_items import field_hint
from kavach.check.names import (
    SUBJECT,
    as_value,
    report_private,
    resolve,
    state_hint,
    state_methods,
    state_named,
    variant_hint,
)
from kavach.check.symbols import Function
from kavach.check.types import INT, STRING, UNIT, UNKNOWN, Field, Kind, Type, optional
from kavach.check.world import Module
from kavach.syntax import ast
from kavach.syntax.source import Span

MS_IN = {"ms": 1, "seconds": 1_000, "minutes": 60_000, "hours": 3_600_000, "days": 86_400_000}
Step = Callable[[tree.Expr], tree.Expr]


def receiver(c: Context, node: ast.Member, step: Step) -> tree.Expr:
    """Applies `step` to the value before the dot, through `?.` where that is written."""
    if isinstance(node.target, ast.Subject) and not c.find_local(SUBJECT):
        before = f"write `0.{node.name.text}`" if node.name.text.isdecimal() else "write the value before the dot"
        hint = variant_hint(c, node.name.text) or before
        c.error("a leading `.` needs an argument that expects a function around it", node.span, hint)
    if not node.optional:
        return step(c.infer(node.target)) if node.name.text == "unwrap" else _in_chain(c, node.target, step)
    target = c.infer(node.target)
    type = c.known(target)
    if type is None:
        return step(c.unknown(target.span))
    if type.kind is not Kind.OPTIONAL:
        c.warn(f"this `{c.show(type)}` is never `none`", target.span, "write `.` instead of `?.`")
        return step(target)
    local = c.temporary(type.args[0], target.span)
    return _if_present(c, target, local, step(tree.Load(target.span, local.type, local)))


def _in_chain(c: Context, node: ast.Expr, step: Step) -> tree.Expr:
    """After a `?.`, the rest of the chain is skipped too."""
    target = (c.states and state_named(c, node)) or c.infer(node)
    if isinstance(target, tree.IfPresent) and isinstance(node, ast.Member | ast.Call | ast.Index):
        return _if_present(c, target.value, target.local, step(target.then))
    return step(target)


def _if_present(c: Context, value: tree.Expr, local: tree.Local, then: tree.Expr) -> tree.Expr:
    type = then.type if c.solver.head(then.type) in (UNIT, UNKNOWN) else optional(then.type)
    return tree.IfPresent(then.span, type, value, local, then)


@rule(ast.Member)
def _member(c: Context, node: ast.Member, expected: Type | None) -> tree.Expr:
    if static := resolve(c, node):
        return as_value(c, static, node, expected)
    return receiver(c, node, lambda target: _read(c, target, node))


def _read(c: Context, target: tree.Expr, node: ast.Member) -> tree.Expr:
    name = node.name.text
    if name in MS_IN and not c.solver.is_open(target.type) and c.solver.unify(target.type, INT):
        duration = c.library_type("Duration")
        ms = tree.Binary(node.span, INT, "*", target, tree.Value(node.span, INT, MS_IN[name]))
        return tree.Construct(node.span, duration.type, duration.variants[0], [ms])
    type = c.known(target)
    if type is None:
        return c.unknown(node.span)
    if type.kind is Kind.TUPLE and name.isdecimal() and len(name) < 9 and int(name) < len(type.args):
        return tree.Part(node.span, type.args[int(name)], target, int(name))
    if found := field_of(c, target, type, node.name, node.span):
        return found
    if methods := methods_of(c, type, name):
        c.world.means(node.name.span, methods[0])
        c.error(f"`{name}` is a method", node.name.span, f"to call it, write `{name}(…)`")
    else:
        no_member(c, target, type, node.name, "field")
    return c.invalid(node.span)


def field_of(c: Context, target: tree.Expr, type: Type, name: ast.Name, span: Span) -> tree.Part | None:
    if type.kind is not Kind.RECORD:
        return None
    record = type.definition.variants[0]
    for index, field in enumerate(record.fields):
        if field.name == name.text:
            c.world.means(name.span, field)
            check_visible(c, type, field, name.span)
            c.facts.reads_secret |= field.secret
            return tree.Part(span, type.field_types(record)[index], target, index)
    return None


def check_visible(c: Context, type: Type, field: Field, span: Span) -> None:
    owner = type.definition
    if not field.public and owner.module != c.site.module.name:
        hint = None if owner.in_library else "write `pub` before the field"
        c.error(f"the field `{field.name}` of `{owner.name}` is private to module `{owner.module}`", span, hint)


def methods_of(c: Context, type: Type, name: str) -> list[Function]:
    for owner in (type.definition, *type.definition.bounds):
        if found := c.world.methods_named(owner, name, c.site.module):
            return found
    return []


def no_member(c: Context, target: tree.Expr, type: Type, name: ast.Name, what: str) -> None:
    c.world.follows(name.span, c.solver.resolve(type))
    code = hints.short(target.span.text)
    if type.kind is Kind.OPTIONAL:
        hint = f"write `{code}?.{name.text}`, or take the value out with `??` or `if let`"
        if any(method.changes_self for method in methods_of(c, c.solver.present(type), name.text)):
            hint = f"copy it with `let value = {code} ?? …`, change that, and assign it back"
        c.error(f"this `{c.show(type)}` may be `none`", target.span, hint)
    elif isinstance(target, tree.LoadState):
        c.error(f"the state `{code}` has no {what} `{name.text}`", name.span, state_methods(code))
    elif not report_private(c, type.definition, name):
        c.error(f"`{c.show(type)}` has no {what} `{name.text}`", name.span, _member_hint(c, code, type, name.text))


def _member_hint(c: Context, code: str, type: Type, name: str) -> str | None:
    definition = type.definition
    fields = [f.name for variant in definition.variants for f in variant.fields]
    module = c.world.lookup(c.site.module, code)
    if isinstance(module, Module) and name in module.own:
        return f"the variable `{code}` hides the module of that name: rename it"
    if code in c.states:
        return f"the variable `{code}` hides the state of that name: rename it"
    if hint := state_hint(c, name, definition):
        return hint
    if definition in c.world.history_items:
        return field_hint(c, definition, name)
    if definition.qualified == "Json":
        return hints.for_member(name, list(c.world.methods[definition])) or f'write `{code}["{name}"]`'
    if type.kind is Kind.UNION and name in fields:
        return "take the variant apart with `match`"
    if name in MS_IN and type.kind in (Kind.FLOAT, Kind.DECIMAL):
        return "a duration counts whole units: use a smaller one, such as `1_500.ms`"
    if type.kind is Kind.MAP and name in ("items", "entries", "iter", "map", "filter", "to_list"):
        return f"write `for (key, value) in {code}`, or use `keys()`, `values()` or `map_values`"
    if type.kind is Kind.MAP and c.solver.head(type.args[0]) == STRING and name not in ("length", "size"):
        return hints.for_member(name, list(c.world.methods[definition])) or f'to read a key, write `{code}["{name}"]`'
    if type.kind is Kind.PARAMETER and not definition.bounds:
        return f"give `{definition.name}` an interface that has it: `<{definition.name}: …>`"
    known = [m for owner in (definition, *definition.bounds) for m in c.world.methods.get(owner, ())]
    known += fields if type.kind is Kind.RECORD else list(MS_IN) if type.kind is Kind.INT else []
    return variant_hint(c, name) or hints.for_member(name, known)


@rule(ast.Index)
def _index(c: Context, node: ast.Index, expected: Type | None) -> tree.Expr:
    return _in_chain(c, node.target, lambda target: _item(c, target, node))


def _item(c: Context, target: tree.Expr, node: ast.Index) -> tree.Expr:
    type, code = c.known(target), hints.short(target.span.text)
    if type is None:
        c.infer(node.index)
        return c.unknown(node.span)
    if type.kind is Kind.MAP:
        return tree.Index(node.span, optional(type.args[1]), target, c.check(node.index, type.args[0]))
    index = c.infer(node.index)
    if isinstance(target, tree.LoadState):
        written = hints.short(index.span.text)
        hint = f"write `{code}.get({written})`, `{code}.set({written}, …)` or `{code}.update({written}, old => …)`"
        c.error(f"the state `{code}` cannot be indexed", node.span, hint)
        return c.invalid(node.span)
    if c.solver.head(index.type).kind is Kind.RANGE:
        hint = "use `skip` and `take`" if type.kind is Kind.LIST else "use `slice(start, end)`"
        c.error("an index cannot be a range", index.span, hint)
    elif type.kind in (Kind.LIST, Kind.BYTES):
        return tree.Index(node.span, type.args[0] if type.args else INT, target, c.fit(index, INT))
    elif type.definition.qualified == "Json":
        key = STRING if c.solver.could_fit(index.type, STRING) else INT
        at = next(f for f in c.world.methods[type.definition]["at"] if f.params[1].type == key)
        return tree.Call(node.span, type, at, [], [target, c.fit(index, key)])
    else:
        instead = {
            Kind.STRING: f"write `{code}.chars()[…]`, or use `slice(start, end)`",
            Kind.TUPLE: f"write `{code}.0`",
            Kind.OPTIONAL: "it may be `none`: take the value out with `??` or `if let`",
            Kind.RECORD: f"write `{code}.` and the field's name",
        }
        c.error(f"`{c.show(type)}` cannot be indexed", node.span, instead.get(type.kind))
    return c.invalid(node.span)


@rule(ast.With)
def _with(c: Context, node: ast.With, expected: Type | None) -> tree.Expr:
    target = c.infer(node.target)
    type = c.known(target)
    if type is not None and type.kind is not Kind.RECORD:
        c.error(f"`with` changes the fields of a record, and this is `{c.show(type)}`", target.span)
    changed = tree.With(node.span, target.type, target, [], [])
    for change in node.changes:
        assert change.name is not None
        part = type and field_of(c, target, type, change.name, change.span)
        if not isinstance(part, tree.Part):
            if type and type.kind is Kind.RECORD:
                no_member(c, target, type, change.name, "field")
            c.infer(change.value, None if c.stuck else UNKNOWN)
            continue
        if part.index in changed.indexes:
            c.error(f"`{change.name.text}` is given twice", change.name.span, "remove one of them")
        changed.indexes.append(part.index)
        changed.values.append(c.check(change.value, part.type))
        models.field_set(c, target.type, change.name.text, changed.values[-1])
    return changed
