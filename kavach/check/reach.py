"""Which gated calls each handler can make, and what a rule's target stands for."""

from collections.abc import Collection

from kavach.check import tree
from kavach.check.built_in import DECLARABLE
from kavach.check.call_names import call_name, capability_of
from kavach.check.siblings import binds
from kavach.check.symbols import Dispatch, Function
from kavach.check.types import Definition, Kind
from kavach.check.world import Use, World

REVIEW_FUNCTION = "std.agents.review"


def is_under(function: Function, target: str) -> bool:
    capability = capability_of(function)
    return capability is not None and target in (call_name(function), capability, capability.partition(".")[0])


def is_bound(function: Function, target: str, methods: Collection[str] | None = None) -> bool:
    """Whether it is under `target`, or is a sibling of it. `methods` are as for `binds`."""
    return binds(target, capability_of(function) or "", call_name(function), methods)


def _declared(world: World) -> list[Definition]:
    return [each for module in world.modules.values() for each in module.own.values() if isinstance(each, Definition)]


def own_built_ins(world: World) -> dict[str, Definition]:
    """The program's capabilities and agents that have taken the name of a built-in capability."""
    taken = [each for each in _declared(world) if each.name in DECLARABLE]
    return {each.name: each for each in taken if each.kind in (Kind.CAPABILITY, Kind.AGENT)}


def built_in_of(function: Function) -> str:
    """The name of the built-in capability that a function of the library uses, with no part; or else an empty one."""
    return function.uses[0].name.partition(".")[0] if function.in_library and function.uses else ""


class Reach:
    def __init__(self, world: World) -> None:
        self._world = world
        self._uses = {facts.owner: facts.uses for facts in world.facts}
        self.gated = [f for f, _, _ in world.functions if capability_of(f)] + list(world.as_capability.values())
        self.own = own_built_ins(world)
        if self.own:
            self.gated = [f for f in self.gated if built_in_of(f) not in self.own]

    def uses_from(self, start: Function) -> list[Use]:
        """One use of each function that `start` can come to call. An implementation of a capability is not followed."""
        found: dict[Function | str, Use] = {}
        pending = [start]
        for function in pending:
            uses = self._uses.get(function, [])
            if function.dispatch is Dispatch.INTERFACE:
                uses = [Use(each, each.span) for each in self._world.implementers[function]]
            for use in uses:
                if found.setdefault(use.target, use) is use and isinstance(use.target, Function):
                    pending += [use.target] if use.target.dispatch is not Dispatch.HANDLER else []
        return list(found.values())

    def calls_from(self, handler: Function) -> list[Function]:
        return [u.target for u in self.uses_from(handler) if isinstance(u.target, Function) and capability_of(u.target)]

    def bound_from(self, handler: Function, target: str) -> list[Function]:
        """The calls that `handler` can make, for which a rule on `target` can hold."""
        methods = self._request_methods(handler)
        return [call for call in self.calls_from(handler) if is_bound(call, target, methods)]

    def _request_methods(self, handler: Function) -> set[str] | None:
        """Those with which it can call `http.request`, if all are written out."""
        methods, bodies = set(), self._world.program.bodies
        callers = [handler, *[use.target for use in self.uses_from(handler) if isinstance(use.target, Function)]]
        for node in [node for caller in callers if caller in bodies for node in tree.walk(bodies[caller])]:
            if isinstance(node, tree.Call | tree.FunctionValue) and node.function.qualified == "std.http.request":
                if not (isinstance(node, tree.Call) and node.args and isinstance(node.args[0], tree.Value)):
                    return None
                methods.add(str(node.args[0].value).upper())
        return methods
