"""Calls: of functions, methods and function values. `construction` has the calls that make something."""

from kavach.check import construction, hints, tree
from kavach.check.arguments import match_arguments, skip
from kavach.check.confining import written_host
from kavach.check.context import Context, rule
from kavach.check.failures import may_fail
from kavach.check.history_items import WORDS, Word
from kavach.check.imports import needs_assistant
from kavach.check.lambdas import argument
from kavach.check.members import field_of, methods_of, no_member, receiver
from kavach.check.names import Overloads, Provided, Static, as_value, resolve
from kavach.check.places import check_place
from kavach.check.retries import check_retries
from kavach.check.served import check_served
from kavach.check.symbols import Function
from kavach.check.tools import tool_of
from kavach.check.types import ERROR, STRING, UNKNOWN, Definition, Kind, Type, Variant, built_in, substitute
from kavach.syntax import ast

_WAITS = ("Task.wait", "Receiver.take", "Sender.put")


@rule(ast.Call)
def _call(c: Context, node: ast.Call, expected: Type | None) -> tree.Expr:
    callee = node.callee
    if isinstance(callee, ast.Variable) and callee.name in WORDS and not _is_declared(c, callee.name):
        return _history(c, node, callee)
    if static := resolve(c, callee):
        return _call_static(c, node, static, expected)
    if isinstance(callee, ast.Member):
        return receiver(c, callee, lambda target: _call_method(c, node, callee.name, target, expected))
    return _call_value(c, node, c.infer(callee))


def _is_declared(c: Context, name: str) -> bool:
    is_field = c.record is not None and any(field.name == name for field in c.record.fields)
    return bool(is_field or c.find_local(name) or c.lookup(name) or name in c.site.module.broken)


def _history(c: Context, node: ast.Call, word: ast.Variable) -> tree.Expr:
    """`earlier(…)` or `tried(…)`, which a rule's body is given as a parameter."""
    if node not in c.world.history_calls:
        hint = "write it in the rule, and pass its list to any function that needs it"
        if c.frame.title in ("`by`", "`within`"):
            hint = "use a constant, or a parameter of the agent or the event"
        c.error(f"only a `limit` or an `approve` can read `{word.name}`", word.span, hint)
    elif (history := c.world.history_calls[node]) and (local := c.find_local(history.text)):
        c.world.means(word.span, Word(word.name, history))
        return tree.Load(node.span, local.type, local)
    return c.invalid(node.span)


def _give_up(c: Context, node: ast.Call) -> tree.Expr:
    skip(c, node.args)
    may_fail(c, node, "", UNKNOWN)
    return c.unknown(node.span)


def _call_static(c: Context, node: ast.Call, static: Static, expected: Type | None) -> tree.Expr:
    match static:
        case Function(qualified="std.assistant.Tool.of") if node.args:
            return tool_of(c, node, lambda rest: match_arguments(c, rest, "Tool.of", static.params[1:], {}, []).values)
        case Function(qualified="ask") if needs_assistant(node):
            return _call_function(
                c, node, c.world.program.library_functions["std.assistant.ask_with_tools"], [], expected
            )
        case Function():
            return _call_function(c, node, static, [], expected)
        case Overloads():
            return _call_overloaded(c, node, static.functions, [], expected)
        case Variant():
            return construction.construct(c, node, static, expected)
        case Provided():
            return construction.provided(c, node, static)
        case Definition() if makers := [f for f in c.world.methods.get(static, {}).get("new", ()) if f.in_library]:
            return _call_overloaded(c, node, makers, [], expected)
        case Definition(kind=Kind.RECORD):
            return construction.construct(c, node, static.variants[0], expected)
        case Definition(kind=Kind.SET):
            c.error("`Set` cannot be called", node.callee.span, "write `Set.of(…)`")
            return _give_up(c, node)
    return _call_value(c, node, as_value(c, static, node.callee, None))


def _call_method(c: Context, node: ast.Call, name: ast.Name, target: tree.Expr, expected: Type | None) -> tree.Expr:
    if name.text == "timeout" and isinstance(target, tree.Call) and target.function.qualified in _WAITS:
        return _timeout(c, node, target)
    type = c.known(target, name.text)
    if type is None:
        return _give_up(c, node)
    methods = methods_of(c, type, name.text)
    if not methods and type.kind is Kind.RANGE and c.world.methods_named(built_in(Kind.LIST), name.text, c.site.module):
        to_list = methods_of(c, type, "to_list")[0]
        return _call_method(c, node, name, tree.Call(target.span, to_list.result, to_list, [], [target]), expected)
    if methods and methods[0].takes_self:
        return _call_overloaded(c, node, methods, [target], expected)
    if field := field_of(c, target, type, name, node.callee.span):
        return _call_value(c, node, field)
    if type.kind is Kind.UNION and name.text == "name":
        match_arguments(c, node, "name", [], {}, [])
        return construction.variant_name(target, type, node.span)
    if methods:
        c.error(f"`{methods[0].title}` does not take `self`", name.span, f"write `{methods[0].title}(…)`")
    elif name.text == "timeout":
        c.error(
            "`.timeout` bounds a `wait()`, `take()` or `put(v)`", name.span, "write `spawn … within` for a deadline"
        )
    else:
        no_member(c, target, type, name, "method")
    return _give_up(c, node)


def _timeout(c: Context, node: ast.Call, wait: tree.Call) -> tree.Expr:
    if len(node.args) != 1:
        c.error(f"`timeout` takes 1 argument, but is given {len(node.args)}", node.span, "write `.timeout(5.seconds)`")
        return _give_up(c, node)
    limit = c.check(node.args[0].value, c.library_type("Duration").type)
    may_fail(c, node, "timeout", ERROR)
    return tree.Timeout(node.span, wait.type, wait, limit)


def _call_overloaded(
    c: Context, node: ast.Call, overloads: list[Function], ready: list[tree.Expr], expected: Type | None
) -> tree.Expr:
    """Chooses by the number of arguments, then by the type of the first."""
    count = len(ready) + len(node.args)
    fitting = [f for f in overloads if sum(p.required for p in f.params) <= count <= len(f.params)] or overloads[-1:]
    if len(fitting) == 1 or not node.args:
        return _call_function(c, node, fitting[0], ready, expected)
    first, result = c.value(node.args[0].value), fitting[0].result
    converts = fitting[0].name == "new" and len(node.args) == 1
    if converts and isinstance(first, tree.Value) and c.solver.unify(first.type, result):
        return first  # `Decimal(0.1)` never passes through a float
    type = c.known(first)
    if type is None:
        may_fail(c, node, "", UNKNOWN)
        return tree.Value(node.span, result if converts else c.unknown(node.span).type, None)
    if converts and type == result:
        return first
    for function in fitting:
        wanted = function.params[len(ready)].type
        if wanted.kind is Kind.PARAMETER or wanted.definition is type.definition:
            return _call_function(c, node, function, [*ready, first], expected, skipped=1)
    takes = hints.listed([str(f.params[len(ready)].type) for f in fitting], "or")
    hint = "it may be `none`: take the value out with `??` or `if let`" if type.kind is Kind.OPTIONAL else None
    c.error(f"`{_title(fitting[0])}` takes {takes}, not `{c.show(type)}`", first.span, hint)
    may_fail(c, node, "", UNKNOWN)
    return c.invalid(node.span)


def _title(function: Function) -> str:
    if function.qualified == "std.assistant.ask_with_tools":
        return "ask"
    if function.owner is None:
        return function.qualified.removeprefix("std.") if function.in_library else function.name
    return function.owner.name if function.in_library and function.name == "new" else function.title


def _call_function(
    c: Context, node: ast.Call, function: Function, ready: list[tree.Expr], expected: Type | None, skipped: int = 0
) -> tree.Expr:
    """`ready` are the first arguments, already inferred. The last `skipped` of them are also among `node.args`."""
    title = _title(function)
    if isinstance(node.callee, ast.Member) and node.callee.name.text == function.name:
        c.world.means(node.callee.name.span, function)
    known = c.instantiate(function.type_params, node, title, function, node.type_args)
    ready = [c.fit(value, substitute(p.type, known)) for value, p in zip(ready, function.params, strict=False)]
    result = substitute(function.result, known)
    if expected and result.args and (wanted := c.solver.present(expected)).definition is result.definition:
        c.solver.unify(result, wanted)
    rest = node.args[skipped:]
    if function.qualified == "Set.of":
        rest = [ast.Argument(node.span, None, ast.ListOf(node.span, [arg.value for arg in rest]))]
    args = match_arguments(c, ast.Call(node.span, node.callee, [], rest), title, function.params, known, ready)
    if function.changes_self:
        check_place(c, args.values[0])
    c.use(function, node.span, host=written_host(function, args.values))
    if function.module == "std.agents":
        c.later.append(lambda: check_served(c, function, args.values))
    if function.module == "std.http":
        c.later.append(lambda: check_retries(c.world, function, args.values))  # once its numbers have been read
    may_fail(c, node, title, substitute(function.error, known))
    if function.qualified == "Display.display":
        return tree.Text(node.span, STRING, args.values)
    types = list(known.values())
    return args.in_order(c, lambda values: tree.Call(node.span, result, function, types, values), function.changes_self)


def _call_value(c: Context, node: ast.Call, callee: tree.Expr) -> tree.Expr:
    type, code = c.known(callee), hints.short(callee.span.text)
    if type is None:
        return _give_up(c, node)
    if type.kind is not Kind.FUNCTION:
        hint = "it may be `none`: take the function out with `if let`" if type.kind is Kind.OPTIONAL else None
        if isinstance(callee, tree.Load) and c.world.lookup(c.site.module, code):
            hint = f"the variable `{code}` hides the function of that name: rename it"
        elif isinstance(callee, tree.Part) and not node.args:
            hint = "it is a field: leave out `()`"
        c.error(f"`{code}` is `{c.show(type)}`, not a function", callee.span, hint)
        return _give_up(c, node)
    *params, result, error = type.args
    if node.type_args or any(arg.name for arg in node.args):
        c.error("a function value takes only arguments without names", node.span)
        return _give_up(c, node)
    if len(node.args) != len(params):
        c.error(f"`{code}` takes {hints.counted(len(params), 'argument')}, but is given {len(node.args)}", node.span)
        return _give_up(c, node)
    args = [argument(c, arg.value, param) for arg, param in zip(node.args, params, strict=True)]
    may_fail(c, node, code, error)
    return tree.CallValue(node.span, result, callee, args)
