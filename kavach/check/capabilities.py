"""Proves that code does only what its `uses`, or its agent's `can`, allows.

Naming a function is what counts, not calling it: whoever makes a function value answers for it, so a call of a
function value needs nothing and the graph of names is the whole story. A function that writes `uses` needs just
that. One that does not needs all that it names needs, found by spreading each need from callee to caller until
nothing changes. The first route by which a need reaches a function is kept, to show the chain.
"""

from collections import deque
from collections.abc import Iterable, Iterator

from kavach.check.built_in import BUILT_IN_CAPABILITIES, IN_TWO_PARTS
from kavach.check.hints import listed
from kavach.check.reach import own_built_ins
from kavach.check.symbols import Agent, Dispatch, Function, Grant
from kavach.check.world import SEND, START, Facts, Use, World
from kavach.syntax.diagnostic import Note

_AGENT_WORK = (START, SEND)
_SIGNAL = "send a signal"  # which needs no permission, and is not pure
_UNLISTED = (*_AGENT_WORK, _SIGNAL)
_MOST_NOTES = 12


def check_capabilities(world: World) -> None:
    graph = _Graph(world)
    world.program.reaching = {function for function, needs in graph.reached.items() if needs}
    for facts in world.facts:
        for what, hint, uses in facts.pure:
            graph.check_pure(what, hint, uses)
        for use, lacking in graph.missing(facts.printing, (Grant("Console"),)):
            hint = "it is not journaled, so do the rest in a hook"
            world.error(f"`live` may use only `Console`, but this {graph.does(lacking)}", use.span, hint)
        if facts.allowed is not None:
            graph.check_allowed(facts, facts.allowed)
    for function, body in world.program.bodies.items():
        if (
            body.ensures
            and function.dispatch is Dispatch.BODY
            and not function.in_library
            and not graph.needs(function)
        ):
            world.program.promising.append(function)
    for agent in world.agents.values():
        for handler in agent.handlers.values():
            graph.check_handler(agent, handler)
    for method, implementers in world.implementers.items():
        if method.uses is not None or method.qualified == "Display.display":
            for implementer in implementers:
                graph.check_implementer(implementer, method)


class _Graph:
    def __init__(self, world: World) -> None:
        self.world = world
        self.built_in = set(BUILT_IN_CAPABILITIES) - own_built_ins(world).keys()
        self.parts = {name: [f"{name}.read", f"{name}.write"] for name in IN_TWO_PARTS if name in self.built_in}
        for owner, methods in world.methods.items():
            if owner in world.agents or any(m.dispatch is Dispatch.CAPABILITY for m, *_ in methods.values()):
                self.parts[owner.name] = [f"{owner.name}.{name}" for name in methods]
        self.uses = {f.owner: f.uses for f in world.facts if isinstance(f.owner, Function)}
        self.inferred = {f.owner for f in world.facts if isinstance(f.owner, Function) and f.allowed is None}
        for method, implementers in world.implementers.items():
            if method.dispatch is Dispatch.INTERFACE:
                self.uses[method] = [Use(implementer, implementer.span) for implementer in implementers]
                self.inferred |= {method} if method.uses is None else set()
        self.reached: dict[Function, dict[str, Use]] = {function: {} for function in self.uses}
        self._spread()

    def _spread(self) -> None:
        callers: dict[Function, list[tuple[Function, Use]]] = {}
        pending: deque[tuple[Function, str, Use]] = deque()
        for function, uses in self.uses.items():
            for use in uses:
                pending += [(function, need, use) for need in self._stated(use.target)]
                if isinstance(use.target, Function):
                    callers.setdefault(use.target, []).append((function, use))
        while pending:
            function, need, use = pending.popleft()
            if need not in self.reached[function]:
                self.reached[function][need] = use
                if self._passes_on(function, need):
                    pending += [(caller, need, call) for caller, call in callers.get(function, ())]

    def _stated(self, target: Function | str) -> list[str]:
        """What naming `target` needs, whatever its body does."""
        if isinstance(target, str):
            return [target]
        if target.dispatch is Dispatch.HANDLER:
            return [SEND]
        if target.dispatch is Dispatch.CAPABILITY:
            return [target.title]
        if target.qualified == "std.agents.signal":
            return [_SIGNAL]
        return [part for grant in target.uses or () for part in self.parts.get(grant.name, [grant.name])]

    def _passes_on(self, function: Function, need: str) -> bool:
        if function.dispatch is Dispatch.HANDLER:  # the rest was given to the agent when it started
            return need.partition(".")[0] in self.built_in
        return function in self.inferred or need in _UNLISTED or function.name == "main"

    def needs(self, target: Function | str) -> list[str]:
        if isinstance(target, str):
            return [target]
        reached = [need for need in self.reached.get(target, ()) if self._passes_on(target, need)]
        return list(dict.fromkeys(self._stated(target) + reached))

    def missing(self, uses: Iterable[Use], allowed: tuple[Grant, ...]) -> Iterator[tuple[Use, list[str]]]:
        for use in uses:
            if lacking := [need for need in self.needs(use.target) if not any(g.covers(need) for g in allowed)]:
                yield use, lacking

    def spell(self, needs: list[str]) -> list[str]:
        """`Fs` in place of both its parts."""
        whole = {
            part: name
            for name, parts in self.parts.items()
            if len(parts) > 1 and {*parts} <= {*needs}
            for part in parts
        }
        return list(dict.fromkeys(whole.get(need, need) for need in needs))

    def does(self, needs: list[str]) -> str:
        """The end of the sentence "this …"."""
        return f"would {needs[0]}" if needs[0] in _UNLISTED else f"needs {listed(self.spell(needs))}"

    def chain(self, caller: str, use: Use, need: str) -> list[Note]:
        notes = []
        step: Use | None = use
        while step and isinstance(callee := step.target, Function):
            title = callee.qualified.removeprefix("std.") if callee.in_library else callee.title
            notes.append(Note(f"{caller} calls `{title}`", step.span))
            seen_before = len(notes) > len(self.reached)  # written `uses` can lead round in a circle
            step = None if callee.in_library or seen_before else self.reached.get(callee, {}).get(need)
            caller = f"`{title}`"
        if step and step.why:
            notes.append(Note(step.why, step.span))
        return list(dict.fromkeys(notes)) if len(notes) <= _MOST_NOTES else list(dict.fromkeys(notes[:6] + notes[-6:]))

    def check_pure(self, what: str, hint: str | None, uses: list[Use]) -> None:
        for use, lacking in self.missing(uses, ()):
            does = self.does(lacking)
            self.world.error(f"{what} must be pure, but this {does}", use.span, hint, self.chain("it", use, lacking[0]))

    def check_allowed(self, facts: Facts, allowed: tuple[Grant, ...]) -> None:
        function = facts.owner if isinstance(facts.owner, Function) else None
        who = f"`{facts.title}`" if function else facts.title
        found = list(self.missing(facts.uses, allowed + tuple(Grant(work) for work in _UNLISTED)))
        written = [str(grant) for grant in (function.uses or () if function else allowed)]
        fixed = ", ".join(written + self.spell([need for _, lacking in found for need in lacking]))
        for use, lacking in found:
            unlisted = (
                "and a `pub` function must write its `uses`"
                if function and function.uses is None
                else "which its `uses` does not list"
            )
            hint = Note(
                f"write `uses {fixed}`", self.world.uses_spans.get(function, function.span) if function else None
            )
            notes = self.chain(who, use, lacking[0])
            self.world.error(f"{who} needs {listed(self.spell(lacking))}, {unlisted}", use.span, hint, notes)

    def check_handler(self, agent: Agent, handler: Function) -> None:
        who = f"handler `{handler.name}`"
        found = list(self.missing(self.uses.get(handler, ()), (*agent.can, Grant(_SIGNAL))))
        wanted = [need for _, lacking in found for need in lacking if need not in _AGENT_WORK]
        fixed = ", ".join([str(grant) for grant in agent.can] + self.spell(wanted))
        for use, lacking in found:
            work = next((need for need in lacking if need in _AGENT_WORK), None)
            notes = self.chain(f"`{handler.name}`", use, work or lacking[0])
            if work:
                hint = "list the other agent in `can`, pass it to `start`, and call it by its name: `Other.handler(…)`"
                self.world.error(f"{who} may not {work}", use.span, hint, notes)
                continue
            names = listed(self.spell(lacking))
            fix = Note(f"to allow it, add {names} to the list: `can {fixed}`", self.world.can_spans[agent])
            self.world.error(f"{who} needs {names}, which agent `{agent.name}` may not use", use.span, fix, notes)

    def check_implementer(self, implementer: Function, method: Function) -> None:
        allowed = method.uses or ()
        extra = tuple(Grant(work) for work in _UNLISTED) if method.uses is not None else ()
        for use, lacking in self.missing([Use(implementer, implementer.span)], allowed + extra):
            hint = None if method.in_library else Note("add it to the interface's `uses`", method.span)
            does = self.does(lacking)
            notes = self.chain("", use, lacking[0])[1:]
            self.world.error(
                f"`{implementer.title}` {does}, which `{method.title}` does not allow", use.span, hint, notes
            )
