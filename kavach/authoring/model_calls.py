"""Which calls a model can make through a tool, and which of their arguments no rule reads."""

from collections.abc import Iterable, Iterator

from kavach.check import tree
from kavach.check.reach import is_bound
from kavach.check.symbols import Agent, Dispatch, Function
from kavach.check.types import Kind

_TAKING_CODE = ("std.assistant.tool_from", "std.assistant.Tool.raw", "std.assistant.Tool.wrap")
_SET_BY_WORKSPACE = {"root", "before", "program", "folder", "timeout", "sandbox"}


def made_by_tools(program: tree.Program, agent: Agent, handler: Function) -> list[Function]:
    """The handler's calls that a tool can come to make. If a tool runs a function that is not named there, all."""
    calls, nodes = program.rules[agent].reach[handler.name], run_by_tools(program, handler)
    if nodes is None:
        return calls
    named = {node.function for node in nodes if isinstance(node, tree.Call | tree.FunctionValue)}
    return [call for call in calls if call in named]


def run_by_tools(program: tree.Program, handler: Function) -> set[tree.Node] | None:
    """All the code that the handler's tools can come to run. None if one runs a function that is not named there."""
    makers = [
        node
        for node in reached(program, [program.bodies[handler]])
        if isinstance(node, tree.Call) and node.function.qualified in _TAKING_CODE
    ]
    code = [arg for maker in makers for arg in maker.args if arg.type.kind is Kind.FUNCTION]
    return set(reached(program, code)) if all(map(_is_written_out, code)) else None


def unread(rules: tree.Rules, agent: Agent, call: Function) -> list[str]:
    """A model cannot choose a secret, or what a workspace tool sets itself, so those are left out."""
    read = set(_SET_BY_WORKSPACE if call.module == "std.workspace" else ())
    for rule in [rule for rule in [*rules.limits, *rules.approvals] if is_bound(call, rule.target)]:
        for body in rule.bodies():
            nodes = list(tree.walk(body))
            used = {node.local for node in nodes if isinstance(node, tree.Load)}
            used |= {outer for node in nodes if isinstance(node, tree.Lambda) for outer, _ in node.captures}
            read |= {param.name for param in body.params[len(agent.params) :] if param in used} & {*rule.params}
    if "data" in read and is_bound(call, "Fs.write_bytes"):
        read.add("text")
    return [param.name for param in call.params if param.name not in read and not param.secret]


def _is_written_out(code: tree.Expr) -> bool:
    if isinstance(code, tree.Lambda):
        return not any(outer.type.kind is Kind.FUNCTION for outer, _ in code.captures)
    return isinstance(code, tree.FunctionValue)


def reached(program: tree.Program, starts: Iterable[tree.Node]) -> Iterator[tree.Node]:
    """All the code that these can come to run, apart from other agents and the implementations of capabilities."""
    pending = list(starts)
    seen: set[Function] = set()
    for start in pending:
        for node in tree.walk(start):
            yield node
            if isinstance(node, tree.Call | tree.FunctionValue) and node.function not in seen:
                seen.add(function := node.function)
                if function.dispatch is Dispatch.BODY and function in program.bodies:
                    pending.append(program.bodies[function])
                elif function.dispatch is Dispatch.INTERFACE:
                    found = [methods.get(function.name) for methods in program.methods.values()]
                    pending += [program.bodies[method] for method in found if method in program.bodies and method]
