"""What a journal asks of an agent, and what its approvals and keys cannot promise."""

from kavach.check.bounds import why_not
from kavach.check.call_names import call_name
from kavach.check.children import check_children
from kavach.check.reach import Reach, built_in_of
from kavach.check.signals import check_signals
from kavach.check.symbols import Agent, Dispatch, Function
from kavach.check.types import ERROR, NEVER, UNIT, Definition, Type
from kavach.check.world import World
from kavach.syntax.diagnostic import Diagnostic, Note
from kavach.syntax.source import Span


def check_durability(world: World, reach: Reach) -> None:
    program = world.program
    _refuse_two_meanings(world, reach)
    check_signals(world, reach)
    if not program.agents:
        return
    for module in world.modules.values():
        for symbol in module.own.values():
            if isinstance(symbol, Definition) and not symbol.params and why_not(symbol.type, "Stored") is None:
                program.storable_errors[symbol.qualified] = symbol
    answers = [program.library_functions.get(name) for name in ("std.agents.answer", "std.agents.settle")]
    program.answers_requests = any(use.target in answers for facts in world.facts for use in facts.uses)
    for agent in program.agents:
        rules = program.rules[agent]
        (world.diagnostics if rules.once else rules.if_durable).extend(_unstorable(world, agent))
        _warn_of_python(world, agent)
        check_children(world, reach, agent)
    _warn_of_unmarked_keys(world, reach)


def _refuse_two_meanings(world: World, reach: Reach) -> None:
    """`can Review` and a rule on `Review` must mean one thing, and so for each name that a program may take."""
    written = [facts for facts in world.facts if not getattr(facts.owner, "in_library", False)] if reach.own else []
    for use in [use for facts in written for use in facts.uses]:
        if isinstance(use.target, Function) and (own := reach.own.get(built_in_of(use.target))):
            assert own.span is not None
            called = use.target.qualified.removeprefix("std.")
            message = f"`{called}` needs the built-in `{own.name}`, and this program declares its own"
            world.error(message, use.span, Note("give this another name", own.span))


def _unstorable(world: World, agent: Agent) -> list[Diagnostic]:
    rules = world.program.rules[agent]
    params = agent.params + [param for handler in agent.handlers.values() for param in handler.params[1:]]
    stored: list[tuple[str, Type, Span]] = [(f"the parameter `{p.name}`", p.type, p.span) for p in params]
    stored += [(f"the result of `{handler.name}`", handler.result, handler.span) for handler in rules.once]
    for call in {
        call: None for calls in rules.reach.values() for call in calls if call.dispatch is Dispatch.CAPABILITY
    }:
        stored += [(f"the outcome of `{call_name(call)}`", type, call.span) for type in (call.result, call.error)]
    fix = "pass plain data instead" + ("" if rules.once else ", or write `settings AgentSettings(journal: false)`")
    return [
        Diagnostic(
            f"agent `{agent.name}` has a journal, which cannot store {what}, of type `{type}`{why}", span, (), Note(fix)
        )
        for what, type, span in stored
        if type not in (UNIT, NEVER, ERROR) and (why := why_not(type, "Stored")) is not None
    ]


def _warn_of_python(world: World, agent: Agent) -> None:
    node, _ = world.agent_nodes[agent]
    for use in node.can if node.approvals else ():
        if use.path[0].text == "Foreign":
            message = "`Foreign` is not confined, so it could do what an `approve` guards, or answer the request itself"
            world.warn(message, use.span, "put that work behind a declared capability")


def _warn_of_unmarked_keys(world: World, reach: Reach) -> None:
    call_key = world.program.library_functions.get("std.agents.call_key")
    for method, implementers in world.implementers.items() if call_key else ():
        if method.dispatch is Dispatch.CAPABILITY and not method.idempotent:
            for implementer in implementers:
                if use := next((use for use in reach.uses_from(implementer) if use.target is call_key), None):
                    world.warn(
                        _unmarked(method),
                        use.span,
                        f"if the service spots repeats by it, write `idempotent fn {method.name}`",
                    )


def _unmarked(method: Function) -> str:
    return f"`{method.title}` is not `idempotent`, so after a crash it waits for an operator, key or no key"
