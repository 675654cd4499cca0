"""Functions as tools. A tool's arguments are read as a record with one field for each parameter."""

from collections.abc import Callable

from kavach.check import tree
from kavach.check.context import Context
from kavach.check.symbols import Function, ToolShape
from kavach.check.types import STRING, UNKNOWN, Definition, Field, Kind, Type, Variant
from kavach.syntax import ast
from kavach.syntax.source import Span

TOOL = "std.assistant.Tool"
_HINT = 'write `Tool.of((name: Type) => …, name: "…", description: "…")`'


def is_tool(c: Context, type: Type | None) -> bool:
    return type is not None and c.solver.present(type).definition.qualified == TOOL


def as_tool(c: Context, code: tree.Expr, written: ast.Expr) -> tree.Expr:
    """`code` is a named function or a lambda."""
    span, function = code.span, code.function if isinstance(code, tree.FunctionValue) else None
    if function is not None:
        if function.type_params or function.takes_self:
            c.error(f"`{function.title}` cannot be a tool: it has a `self` or type parameters", span, _HINT)
            return c.invalid(span)
        params, name, doc = function.params, function.title.replace(".", "_"), function.doc
    elif isinstance(code, tree.Lambda) and isinstance(written, ast.Lambda) and all(type for _, type in written.params):
        params = [Field(p.name, c.solver.resolve(p.type), p.span) for p in code.body.params]
        name = doc = ""
    else:
        if code.type != UNKNOWN:
            c.error("a tool is made of a named function, or of a lambda whose parameters have types", span, _HINT)
        return c.invalid(span)
    record = Definition(Kind.RECORD, name or "arguments", c.site.module.name, span)
    record.variants.append(Variant(record, record.name, params))
    shape = ToolShape(name, doc, record.type, UNKNOWN)
    for param in params:
        if param.secret:
            hint = "a model must not choose a secret: pass it from a lambda, with `Tool.of`"
            c.error(f"a tool cannot have the `secret` parameter `{param.name}`", span, hint)
        c.demand(param.type, "Decodable", span, f"the tool's parameter `{param.name}`")
    c.demand(code.type.args[-2], "Reportable", span, "a tool")
    c.later.append(lambda: _finish(c, shape, code, function))
    maker = c.world.program.library_functions["std.assistant.tool_from"]
    return tree.Call(span, maker.result, maker, [code.type], [code, tree.Value(span, maker.params[1].type, shape)])


def _finish(c: Context, shape: ToolShape, code: tree.Expr, function: Function | None) -> None:
    shape.result = c.solver.resolve(code.type.args[-2], settle=True)
    if any(_is_generic(field.type) for field in shape.arguments.definition.variants[0].fields):
        c.error("a tool's parameter cannot have a type parameter in its type", code.span)
    if function is not None:
        c.world.tools.append((shape, function))


def _is_generic(type: Type) -> bool:
    return type.kind is Kind.PARAMETER or any(_is_generic(arg) for arg in type.args)


def tool_of(c: Context, node: ast.Call, named: Callable[[ast.Call], list[tree.Expr]]) -> tree.Expr:
    """`Tool.of(f, name:, description:)`. `named` checks the arguments after the first."""
    written = node.args[0].value
    tool = as_tool(c, c.infer(written), written)
    rest = named(ast.Call(node.span, node.callee, [], node.args[1:]))
    if not isinstance(tool, tree.Call):
        return tool
    names = [field.name for field in tool.type.definition.variants[0].fields]
    given = {
        names.index(n): v for n, v in zip(("name", "description"), rest, strict=True) if not isinstance(v, tree.Default)
    }
    if isinstance(written, ast.Lambda) and names.index("name") not in given:
        c.error("a tool that is a lambda needs a `name`", node.span, _HINT)
    return tree.With(node.span, tool.type, tool, list(given), list(given.values()))


def add_requirements(world_tools: list[tuple[ToolShape, Function]], program: tree.Program) -> None:
    """A function's `require`s become invariants of its arguments, so a model that breaks one is told, with no panic."""
    for shape, function in world_tools:
        body = program.bodies.get(function)
        if body is None or not body.requires:
            continue
        record, span = shape.arguments.definition.variants[0], function.span
        record.invariants = [contract.text for contract in body.requires]
        whole = tree.Local("self", 0, shape.arguments, span)
        fields: list[tree.Expr] = [
            tree.Part(span, param.type, tree.Load(span, whole.type, whole), at) for at, param in enumerate(body.params)
        ]
        contracts = [
            tree.Contract("invariant", c.text, _applied(body, c.condition, fields, span), []) for c in body.requires
        ]
        program.invariants[record] = tree.Body(record.name, [whole], tree.Value(span, STRING, ""), 1, contracts)


def _applied(body: tree.Body, condition: tree.Expr, args: list[tree.Expr], span: Span) -> tree.Expr:
    """`condition` runs in a frame like its function's own."""
    code = tree.Lambda(span, UNKNOWN, [], tree.Body(body.name, body.params, condition, body.size))
    return tree.CallValue(span, condition.type, code, args)
