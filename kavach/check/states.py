"""An agent's `state`: what it may hold, and what its handlers may do with it.

A state is no value. Its name can stand only before one of its methods, inside its own agent, so the one way for it
to get out is a lambda. `_refuse_ways_out` closes that, but for a top-level cell, which is left to a panic.
"""

from collections.abc import Iterator

from kavach.check import tree
from kavach.check.annotations import resolve_type
from kavach.check.bounds import why_not
from kavach.check.call_names import call_name
from kavach.check.quiet_effects import first_quiet_effect
from kavach.check.symbols import Agent, Dispatch, Function, State
from kavach.check.types import ERROR, UNIT, UNKNOWN, Kind, Type
from kavach.check.world import Facts, Site, World
from kavach.syntax import ast
from kavach.syntax.diagnostic import Note
from kavach.syntax.source import Span

_UPDATE = "the function of an `update`"
_DO_IT_BEFORE = "do that before the `update`, and keep what it gives in a `const`"


def declare_state(world: World, site: Site, agent: Agent, node: ast.State) -> None:
    name, type = node.name.text, resolve_type(world, site, node.type)
    key, value = type.args if type.kind is Kind.MAP else (UNKNOWN, UNKNOWN)
    if type.kind not in (Kind.MAP, Kind.UNKNOWN):
        hint = f"write `state {name}: [String: {type}]`, and keep the one value under a fixed key"
        if type.kind in (Kind.LIST, Kind.SET):
            hint = f"give each item a key: `state {name}: [String: {type.args[0]}]`"
            hint = f"write `state {name}: [{type.args[0]}: Bool]`" if type.kind is Kind.SET else hint
        world.error(f"a state is a map, and this is `{type}`", node.type.span, hint)
    if name in agent.states:
        world.error(f"the state `{name}` is declared twice", node.name.span, "rename one of them")
    elif any(param.name == name for param in agent.params):
        world.error(f"agent `{agent.name}` also has a parameter `{name}`", node.name.span, "rename one of them")
    else:
        agent.states[name] = State(name, agent.name, key, value, node.name.span, node.doc)


def check_states(world: World, agent: Agent) -> None:
    """Runs once all bodies are checked."""
    for state in agent.states.values():
        _check_types(world, state)
    for facts in world.facts:
        if isinstance(handler := facts.owner, Function) and handler.owner is agent.definition and facts.body:
            for call in _calls(facts.body, "State.update"):
                _check_update(world, facts, call.args[2])
            if handler not in world.program.rules[agent].turns:
                _warn_of_lost_changes(world, facts.body)
            _refuse_ways_out(world, agent, handler, facts.body)
            for use in facts.printing:
                if isinstance(use.target, Function) and use.target.qualified.startswith("State."):
                    hint = "it is not journaled, so use the state before the run, or in a tool or a hook"
                    world.error("`live` may use only `Console`, but this uses a state", use.span, hint)


def _check_types(world: World, state: State) -> None:
    if (why := why_not(state.key, "StateKey")) is not None:
        hint = "use text, an `Int`, a `Decimal`, or a tuple or a record of them"
        world.error(f"the state `{state.name}` cannot use `{state.key}` as a key{why}", state.span, hint)
    if state.value.kind is Kind.OPTIONAL:
        message = f"the state `{state.name}` cannot hold `{state.value}`, as `none` means a missing key"
        world.error(message, state.span, f"hold `{state.value.args[0]}`, and `remove` a key that has no value")
    # What is stored must be written out with no secret in it, and read back.
    elif whys := [why for bound in ("Encodable", "Decodable") if (why := why_not(state.value, bound)) is not None]:
        hint = "keep plain data in it: text, numbers, records, lists and the like"
        world.error(f"the state `{state.name}` cannot store `{state.value}`{whys[0]}", state.span, hint)


def _calls(code: tree.Node, name: str) -> Iterator[tree.Call]:
    return (node for node in tree.walk(code) if isinstance(node, tree.Call) and _is_of_state(node, name))


def _is_of_state(call: tree.Call, name: str) -> bool:
    return call.function.qualified == name and isinstance(call.args[0], tree.LoadState)


def _check_update(world: World, facts: Facts, function: tree.Expr) -> None:
    """Whoever makes a function value answers for what it does, so `function` may call none that it was given."""
    span = function.span
    if isinstance(function, tree.Lambda):
        given = [outer for outer, _ in function.captures if not _is_plain(outer.type)]
        for local in given[:1]:
            message = f"{_UPDATE} must be pure, so it cannot use `{local.name}`, which is `{local.type}`"
            world.error(message, span, f"it can read plain data, and call functions by name: {_DO_IT_BEFORE}")
        if given:
            return
    elif not isinstance(function, tree.FunctionValue):
        if function.type != UNKNOWN:
            hint = "write a lambda here, or the name of a function"
            world.error(f"{_UPDATE} must be pure, and the check cannot see what this one does", span, hint)
        return
    if effect := first_quiet_effect(world, function):
        world.error(f"{_UPDATE} must be pure, but this {effect.does}", effect.span, _DO_IT_BEFORE)
    else:
        inside = [use for use in facts.uses if span.start <= use.span.start < span.end]
        facts.pure.append((_UPDATE, _DO_IT_BEFORE, inside))


def _is_plain(type: Type) -> bool:
    """Whether a value can hold no function, task or cell."""
    return type in (UNIT, ERROR) or type.kind is Kind.RANGE or why_not(type, "Stored") is None


def _warn_of_lost_changes(world: World, body: tree.Body) -> None:
    for change in _calls(body, "State.set"):
        state, key, value = change.args
        if any(
            [arg.span.text for arg in read.args] == [state.span.text, key.span.text]
            for read in _calls(value, "State.get")
        ):
            message = "another event can change this key between the `get` and the `set`, and that change is then lost"
            world.warn(message, change.span, f"write `{state.span.text}.update({key.span.text}, old => …)`")


def _refuse_ways_out(world: World, agent: Agent, handler: Function, body: tree.Body) -> None:
    """A lambda that uses a state must not outlive its event, or be run by another agent."""
    nodes = list(tree.walk(body))
    spawned = {node.work for node in nodes if isinstance(node, tree.Spawn)}  # a task ends with its event
    lambdas = [node for node in nodes if isinstance(node, tree.Lambda) and node not in spawned]
    named = next((node for each in lambdas for node in tree.walk(each) if isinstance(node, tree.LoadState)), None)
    if named and (way := next(_ways_out(world, agent, handler), None)):
        message = f"a lambda that uses the state `{named.state.name}` could leave agent `{agent.name}`"
        hint = "read the state outside the lambda, or pass only plain data to and from the handler"
        world.error(message, named.span, hint, [Note(f"{way[0]} can carry a function", way[1])])


def _ways_out(world: World, agent: Agent, handler: Function) -> Iterator[tuple[str, Span]]:
    if not _is_plain(handler.result):
        yield f"the result of `{handler.name}`", handler.span
    for param in [*agent.params, *handler.params[1:]]:
        taken = param.type.args[:-2] if param.type.kind is Kind.FUNCTION else [param.type]
        if not all(map(_is_plain, taken)):
            yield f"the parameter `{param.name}`", param.span
    for call in world.program.rules[agent].reach[handler.name]:
        for param in call.params if call.dispatch is Dispatch.CAPABILITY else ():
            if not _is_plain(param.type):
                yield f"the parameter `{param.name}` of `{call_name(call)}`", param.span
