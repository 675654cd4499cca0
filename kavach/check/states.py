"""An agent's `state`: what it may hold, and how a handler may use it."""

from kavach.check.annotations import resolve_type
from kavach.check.symbols import Agent, State
from kavach.check.types import UNKNOWN, Kind
from kavach.check.world import Site, World
from kavach.syntax import ast


def declare_state(world: World, site: Site, agent: Agent, node: ast.State) -> None:
    type = resolve_type(world, site, node.type)
    key, value = type.args if type.kind is Kind.MAP else (UNKNOWN, UNKNOWN)
    if type.kind not in (Kind.MAP, Kind.UNKNOWN):
        world.error(f"a state is a map, and this is `{type}`", node.type.span)
    agent.states[node.name.text] = State(node.name.text, agent.name, key, value, node.name.span, node.doc)
