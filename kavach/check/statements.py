"""Variables, assignment, loops and the ways to leave them."""

from kavach.check import hints, tree
from kavach.check.annotations import resolve_type
from kavach.check.branches import binding, subject
from kavach.check.context import Context, Loop, rule
from kavach.check.operators import arithmetic
from kavach.check.patterns import declare_target
from kavach.check.places import assignable, assigned
from kavach.check.types import BOOL, INT, NEVER, STRING, UNIT, UNKNOWN, Kind, Type, tuple_of
from kavach.syntax import ast


def initial_value(c: Context, node: ast.Let) -> tuple[tree.Expr, Type]:
    if node.type is not None:
        type = resolve_type(c.world, c.site, node.type)
        return c.check(node.value, type), type
    dropped = isinstance(node.target, ast.NamePattern) and node.target.name == "_"
    value = c.infer(node.value) if dropped else c.value(node.value)
    return value, value.type


@rule(ast.Let)
def _let(c: Context, node: ast.Let, expected: Type | None) -> tree.Expr:
    value, type = initial_value(c, node)
    target = declare_target(c, node.target, type, node.mutable)
    if isinstance(target, tree.Bind) and not node.mutable:
        c.bound_values[target.local] = value
    return tree.Let(node.span, UNIT, target, value)


@rule(ast.Assign)
def _assign(c: Context, node: ast.Assign, expected: Type | None) -> tree.Expr:
    target = node.target
    if isinstance(target, ast.Variable) and not (c.find_local(target.name) or c.lookup(target.name)):
        close = hints.did_you_mean(target.name, c.local_names())
        if not close and node.op is None:
            c.error(f"unknown name `{target.name}`", target.span, f"to declare it, write `let {target.name} = …`")
            c.parameter(target.name, UNKNOWN, target.span).mutable = True
    place = c.infer(target)
    assignable(c, place, node.op)
    if node.op is None:
        value = c.check(node.value, place.type)
    else:
        result = c.fit(arithmetic(c, node.op, place, node.value, node.span), place.type)
        value = result.right if isinstance(result, tree.Binary) else result
    assigned(c, place, node.op, value)
    return tree.Assign(node.span, UNIT, place, node.op, value)


def _item_type(c: Context, items: tree.Expr) -> Type:
    type, code = c.known(items), hints.short(items.span.text)
    if type is None:
        return c.unknown(items.span).type
    if type.kind is Kind.RANGE:
        return INT
    if type.kind is Kind.MAP:
        return tuple_of(*type.args)
    if type.kind in (Kind.LIST, Kind.SET) or type.definition.qualified == "Receiver":
        return type.args[0]
    instead = {
        "String": f"write `{code}.chars()` or `{code}.lines()`",
        "Bytes": f"write `{code}.to_list()`",
        "Int": f"write `0..{code}`",
        "Optional": f"it may be `none`: write `{code} ?? []`",
        "Json": f"write `{code}.list() ?? []`",
    }
    c.error(f"`for` cannot run over `{c.show(type)}`", items.span, instead.get(type.definition.qualified))
    return UNKNOWN


def _loop_body(c: Context, name: ast.Name | None, body: ast.Block) -> tuple[Loop, tree.Expr]:
    c.labels += 1
    loop = Loop(name.text if name else None, c.labels)
    c.frame.loops.append(loop)
    checked = c.check(body, UNIT)
    c.frame.loops.pop()
    return loop, checked


@rule(ast.For)
def _for(c: Context, node: ast.For, expected: Type | None) -> tree.Expr:
    items = c.value(node.items)
    with c.scope():
        target = declare_target(c, node.target, _item_type(c, items))
        loop, body = _loop_body(c, node.label, node.body)
    return tree.For(node.span, UNIT, loop.label, items, target, body)


@rule(ast.While)
def _while(c: Context, node: ast.While, expected: Type | None) -> tree.Expr:
    span = node.span
    if node.binding is None:
        condition = c.check(node.condition, BOOL)
        loop, body = _loop_body(c, node.label, node.body)
        endless = isinstance(condition, tree.Value) and condition.value is True and not loop.broken
        return tree.While(span, NEVER if endless else UNIT, loop.label, condition, body)
    value = subject(c, node.condition, [node.binding])
    with c.scope():
        pattern = binding(c, node.binding, value)
        loop, body = _loop_body(c, node.label, node.body)
    arms = [tree.Arm(pattern, None, body), tree.Arm(tree.Anything(), None, tree.Jump(span, NEVER, "break", loop.label))]
    return tree.While(span, UNIT, loop.label, tree.Value(span, BOOL, True), tree.Match(span, UNIT, value, arms))


@rule(ast.Jump)
def _jump(c: Context, node: ast.Jump, expected: Type | None) -> tree.Expr:
    loops = [loop for loop in c.frame.loops if node.label is None or loop.name == node.label.text]
    if loops:
        loops[-1].broken |= node.word == "break"
        return tree.Jump(node.span, NEVER, node.word, loops[-1].label)
    if node.label and c.frame.loops:
        labels = [loop.name for loop in c.frame.loops if loop.name]
        hint = hints.did_you_mean(node.label.text, labels) or f"write `{node.label.text}:` before the loop"
        c.error(f"no loop around this has the label `{node.label.text}`", node.label.span, hint)
    else:
        inside = "a lambda cannot leave a loop outside it: use `return`" if c.frame.parent else None
        c.error(f"`{node.word}` is outside a loop", node.span, inside)
    return c.invalid(node.span)


@rule(ast.Return)
def _return(c: Context, node: ast.Return, expected: Type | None) -> tree.Expr:
    frame = c.frame
    written = node.value or ast.TupleOf(node.span, [])
    if frame.result is None:
        value = c.infer(written)
        joined = c.solver.join(frame.returned or NEVER, value.type)
        if joined is None:
            c.mismatch(value, frame.returned or NEVER)
        frame.returned = joined or frame.returned
    elif frame.result == NEVER:
        c.error("`return` cannot be used here", node.span)
        value = c.infer(written)
    else:
        value = c.infer(written, None if frame.result == UNIT else frame.result)
        if frame.result == UNIT and frame.signature and not c.solver.fits(value.type, UNIT):
            c.error(f"`{frame.title}` has no result", value.span, f"add `-> {c.show(value.type)}` to its signature")
        else:
            value = c.fit(value, frame.result)
    return tree.Return(node.span, NEVER, value)


@rule(ast.Assert)
def _assert(c: Context, node: ast.Assert, expected: Type | None) -> tree.Expr:
    return tree.Assert(
        node.span, UNIT, c.check(node.condition, BOOL), c.check(node.message, STRING) if node.message else None
    )
