"""The checks on `Fs("./data")` and `Net("api.example.com")`: what they hold, and requests that they must refuse."""

import re

from kavach.check import tree
from kavach.check.hosts import USUAL_PORTS, BadPattern, HostPattern, admits, parse_pattern
from kavach.check.symbols import Function, Grant, file_grants, hosts_of
from kavach.check.world import World
from kavach.syntax import ast

_EXAMPLES = {"folder": "./data", "host": "api.example.com"}


def confined_grants(world: World, name: str, node: ast.Use, places: list[ast.Expr]) -> list[Grant]:
    """The grants for an item with brackets. After a mistake it is the plain capability, so that no other follows."""
    kind = "host" if name == "Net" else "folder" if file_grants([Grant(name)]) else None
    if kind is None:
        world.error("only `Fs` can be confined to folders, and `Net` to hosts", node.span, f"write `{name}`")
        return [Grant(name)]
    example = f'`{name}("{_EXAMPLES[kind]}")`'
    if not places:
        world.error(f"`{name}()` names no {kind}", node.span, f"write `{name}` for all, or name some: {example}")
    folders, hosts = [], []
    for place in places:
        if not isinstance(place, ast.Text) or not all(isinstance(part, str) for part in place.parts):
            world.error(f"the {kind} must be written out as text", place.span, f"for example {example}")
        elif kind == "host":
            try:
                hosts.append(parse_pattern("".join(map(str, place.parts))))
            except BadPattern as bad:
                world.error(bad.message, place.span, f'write it as in `Net("{bad.instead}")`')
        elif folder := "".join(map(str, place.parts)):
            folders.append(Grant(name, folder))
        else:
            world.error("a folder cannot be empty", place.span, f'write `{name}(".")` for the current folder')
    if len(folders) + len(hosts) < len(places):
        return [Grant(name)]
    return folders or [Grant(name, hosts=tuple(hosts))]


def confinement(grants: tuple[Grant, ...] | None) -> tuple[Grant, ...]:
    """The items of a `uses` that confine: those of `Fs` if one names a folder, and of `Net` if all name hosts."""
    files, hosts = file_grants(grants or ()), hosts_of(grants or ())
    files = files if any(grant.root is not None for grant in files) else ()
    return (*files, Grant("Net", hosts=hosts)) if hosts else files


def written_host(function: Function, arguments: list[tree.Expr]) -> HostPattern | None:
    """Where a call of the library sends a request, if its address begins with a host that is written out plainly."""
    if not function.in_library or function.uses != (Grant("Net"),):
        return None
    url = next((value for param, value in zip(function.params, arguments, strict=False) if param.name == "url"), None)
    first = url.parts[0] if isinstance(url, tree.Text) and url.parts else url
    if not isinstance(first, tree.Value) or not isinstance(first.value, str):
        return None
    found = re.match(r"(https?)://([\w.:\[\]-]+)[/?#]", first.value + "/" * (first is url), re.ASCII)
    try:
        host = found and parse_pattern(found[2])
    except BadPattern:
        return None
    return host._replace(port=host.port or USUAL_PORTS[found[1]]) if found and host else None


def check_written_hosts(world: World) -> None:
    """Warns of a request that the `uses` of its own function, or the `can` of its own agent, is sure to refuse."""
    agents = {handler: agent for agent in world.agents.values() for handler in agent.handlers.values()}
    for facts in world.facts:
        if not isinstance(function := facts.owner, Function):
            continue
        lists = {"uses": function.uses or (), "can": agents[function].can if function in agents else ()}
        for use, host in [(use, use.host) for use in facts.uses if use.host]:
            for word, grants in lists.items():
                if (hosts := hosts_of(grants)) and not admits(hosts, host.name, host.port or 0):
                    wanted = host._replace(port=None) if host.port in USUAL_PORTS.values() else host
                    message = f"this request is always refused: {wanted} is not among the hosts of `{word}`"
                    world.warn(message, use.span, f"to allow it, write `{Grant('Net', hosts=(*hosts, wanted))}`")
