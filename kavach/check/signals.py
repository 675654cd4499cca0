"""Where `agents.signal` and `agents.wait_for` may be called, and which handlers would wait for each other."""

import re

from kavach.check import tree
from kavach.check.bounds import why_not
from kavach.check.reach import Reach
from kavach.check.symbols import Agent, Dispatch, Function
from kavach.check.types import Kind
from kavach.check.world import Facts, Use, World
from kavach.syntax.diagnostic import Diagnostic, Note

_SIGNAL, _WAIT_FOR = _BOTH = "std.agents.signal", "std.agents.wait_for"


def check_signals(world: World, reach: Reach) -> None:
    direct = [facts for facts in world.facts if any(_name(use) in _BOTH for use in facts.uses)]
    if not direct:
        return
    for facts in direct:
        _refuse_optionals(world, facts)
    if not _may_hand_over_code(world):
        for facts in [facts for facts in world.facts if _is_outside_handlers(world, facts)]:
            _refuse_outside(world, reach, facts)
    for agent in world.program.agents:
        uses = {handler: {_name(use): use for use in reach.uses_from(handler)} for handler in agent.handlers.values()}
        world.program.rules[agent].uses_signals = any(name in each for each in uses.values() for name in _BOTH)
        _warn_unless_kept(world, agent, [each[_SIGNAL] for each in uses.values() if _SIGNAL in each])
        for sender in [handler for handler in uses if _SIGNAL in uses[handler]]:
            _warn_of_shared_turn(world, agent, sender, [each for each in uses if _WAIT_FOR in uses[each]])


def _name(use: Use) -> str:
    return use.target.qualified if isinstance(use.target, Function) else ""


def _refuse_optionals(world: World, facts: Facts) -> None:
    for node in tree.walk(facts.body) if facts.body else ():
        if isinstance(node, tree.Call) and node.function.qualified == _WAIT_FOR:
            for type in [type for type in node.type_args if type.kind is Kind.OPTIONAL]:
                message = f"`wait_for` gives `none` when no signal comes, so it cannot wait for a `{type}`"
                world.error(message, node.span, f"wait for a `{type.args[0]}`, or for a record with an optional field")


def _may_hand_over_code(world: World) -> bool:
    """Whether a handler may be given a function, which then runs in its event."""
    agents = world.program.agents
    params = [param for agent in agents for handler in agent.handlers.values() for param in handler.params[1:]]
    return any(why_not(param.type, "Stored") is not None for param in params + [p for a in agents for p in a.params])


def _is_outside_handlers(world: World, facts: Facts) -> bool:
    """Whether it is `main`, a test, or the implementation of a capability."""
    if facts.body is world.program.main or any(facts.body is test.body for test in world.program.tests):
        return True
    methods = [each for method, each in world.implementers.items() if method.dispatch is Dispatch.CAPABILITY]
    return any(facts.owner in implementers for implementers in methods)


def _refuse_outside(world: World, reach: Reach, facts: Facts) -> None:
    for use in facts.uses:
        if isinstance(use.target, Function) and use.target.dispatch is not Dispatch.HANDLER:
            for found in [each for each in [use, *reach.uses_from(use.target)] if _name(each) in _BOTH][:1]:
                name = _name(found).removeprefix("std.")
                hint = "call it in a handler of the agent that waits, and send to that handler from here"
                notes = () if found is use else (Note(f"`{name}` is called here", found.span),)
                message = f"only an agent's handler can call `{name}`"
                world.diagnostics.append(Diagnostic(message, use.span, notes, Note(hint)))


def _warn_unless_kept(world: World, agent: Agent, sends: list[Use]) -> None:
    for use in sends[:1]:
        hint = Note('add a `kavach.toml`, or write `settings AgentSettings(folder: "…")`, and leave `journal` on')
        message = f"a signal is lost when the run ends, as agent `{agent.name}` keeps no journal"
        world.program.rules[agent].if_not_kept.append(("journal", Diagnostic(message, use.span, (), hint, "warning")))


def _warn_of_shared_turn(world: World, agent: Agent, sender: Function, waiters: list[Function]) -> None:
    turns = world.program.rules[agent].turns
    for waiter in [waiter for waiter in waiters if waiter is not sender and {waiter, sender} <= turns.keys()]:
        if _outline(turns[waiter]) == _outline(turns[sender]):
            message = f"`{sender.name}` cannot signal an event of `{waiter.name}` that has its turn"
            hint = f"an event keeps its turn while it waits, so remove `in turn by` from `{sender.name}`"
            world.warn(message, turns[sender].value.span, hint)
            return


def _outline(key: tree.Body) -> tuple[object, str]:
    """What two keys that are likely to be equal have in common, as `vendor` and `body.vendor` do."""
    return key.value.type, re.sub(r"\w+\.|\s", "", key.value.span.text)
