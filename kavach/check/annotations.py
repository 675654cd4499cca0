"""Turns written types, type parameters and capability lists into the checker's own."""

import re

from kavach.check import hints
from kavach.check.built_in import BUILT_IN_CAPABILITIES, DECLARABLE, IN_TWO_PARTS
from kavach.check.confining import confined_grants
from kavach.check.imports import exported
from kavach.check.symbols import Grant
from kavach.check.types import (
    NEVER,
    UNIT,
    UNKNOWN,
    Definition,
    Kind,
    Type,
    function_of,
    list_of,
    map_of,
    optional,
    tuple_of,
)
from kavach.check.world import Module, Site, World
from kavach.syntax import ast

_SIZED = re.compile(r"(U?Int|[IUiu])(8|16|32|64|128)|[iu]size|UInt|Byte")
_DATE_TYPES = ("Date", "DateTime")


def resolve_type(world: World, site: Site, node: ast.TypeExpr) -> Type:
    def inner(part: ast.TypeExpr | None, absent: Type = UNKNOWN) -> Type:
        return absent if part is None else resolve_type(world, site, part)

    match node:
        case ast.OptionalType():
            return optional(inner(node.inner))
        case ast.ListType():
            return list_of(inner(node.item))
        case ast.MapType():
            return map_of(inner(node.key), inner(node.value))
        case ast.TupleType():
            return tuple_of(*[inner(item) for item in node.items])
        case ast.FunctionType():
            return function_of([inner(p) for p in node.params], inner(node.result, UNIT), inner(node.error, NEVER))
    definition = find_definition(world, site, node.path)
    args = tuple([inner(arg) for arg in node.args])
    if definition is None:
        return UNKNOWN
    if len(args) != len(definition.params):
        takes = hints.counted(len(definition.params), "type argument")
        world.error(f"`{definition.name}` takes {takes}, not {len(args)}", node.span, f"write `{definition.type}`")
        return UNKNOWN
    return Type(definition, args)


def find_definition(world: World, site: Site, path: list[ast.Name], what: str = "type") -> Definition | None:
    """The definition that a dotted name stands for, or None once that is reported."""
    first = path[0]
    symbol = next((p for p in site.type_params if p.name == first.text), None) or world.lookup(site.module, first.text)
    world.means(first.span, symbol)
    if symbol is None:
        if first.text not in site.module.broken:
            _unknown(world, site, first, what)
        return None
    hint = None
    for name in path[1:]:
        if not isinstance(symbol, Module):
            if isinstance(symbol, Definition) and symbol.kind in (Kind.CAPABILITY, Kind.AGENT) and what == "type":
                hint = "for a call that `earlier` or `tried` gives, declare a record with the fields that you read"
            symbol = None
            break
        symbol = exported(world, symbol, name, site.module)
        if symbol is None:
            return None
    if isinstance(symbol, Definition):
        return symbol
    span = first.span.to(path[-1].span)
    world.error(f"`{span.text}` is not a {what}", span, hint)
    return None


def left_out(name: str) -> tuple[str, str] | None:
    """The message and the hint for a type that this implementation leaves out."""
    if _SIZED.fullmatch(name):
        return f"sized integers such as `{name}` are not supported", "use `Int`, which has 64 bits"
    if name == "BigInt":
        return "`BigInt` is not supported", "use `Decimal`, which is exact at any size"
    if name == "Drop":
        return "`Drop` is not supported", "call a method that cleans up instead"
    if name in ("Thread", "Mutex"):
        return "threads are not supported", "use `spawn`, `Shared` and `Channel`"
    if name in ("Add", "Sub", "Mul", "Div", "Neg"):
        return "operator overloading is not supported", "write a method with a name instead"
    return None


def missing_use(world: World, name: str) -> str | None:
    module = "std.time" if name in _DATE_TYPES else "std.log" if name == "LogEvent" else f"std.{name}"
    return f"add `use {module}` at the top of the file" if module in world.library else None


def _unknown(world: World, site: Site, name: ast.Name, what: str) -> None:
    if refusal := left_out(name.text):
        world.error(refusal[0], name.span, refusal[1])
        return
    types = [n for n in world.names_in(site.module) if isinstance(world.lookup(site.module, n), Definition)]
    known = [*BUILT_IN_CAPABILITIES, *types] if what == "capability" else types
    hint = hints.FOR_TYPE.get(name.text) or missing_use(world, name.text) if what == "type" else None
    world.error(f"unknown {what} `{name.text}`", name.span, hint or hints.did_you_mean(name.text, known))


def new_type_params(world: World, module: Module, nodes: list[ast.TypeParameter]) -> tuple[Definition, ...]:
    """Their bounds are added by `resolve_bounds`, once every name is known."""
    seen: set[str] = set()
    for node in nodes:
        if node.name.text in seen:
            world.error(f"the type parameter `{node.name.text}` is declared twice", node.name.span)
        seen.add(node.name.text)
    return tuple(Definition(Kind.PARAMETER, n.name.text, module.name, n.span) for n in nodes)


def resolve_bounds(world: World, site: Site, params: tuple[Definition, ...], nodes: list[ast.TypeParameter]) -> None:
    for param, node in zip(params, nodes, strict=True):
        for bound in node.bounds:
            name = bound.path[0].text
            own = world.lookup(site.module, name)
            if name in world.bounds and not (isinstance(own, Definition) and own.kind is Kind.INTERFACE):
                param.bounds.append(world.bounds[name])
            elif interface := find_interface(world, site, bound):
                param.bounds.append(interface)


def find_interface(world: World, site: Site, node: ast.NamedType) -> Definition | None:
    found = find_definition(world, site, node.path)
    if found and (node.args or found.kind not in (Kind.INTERFACE, Kind.CAPABILITY)):
        world.error(f"`{node.span.text}` is not an interface or a capability", node.span)
        return None
    return found


def resolve_grants(world: World, site: Site, nodes: list[ast.Use]) -> list[tuple[Grant, Definition | None]]:
    """Each item of a `uses` or `can`, with the declared capability or the agent that it names."""
    return [found for node in nodes for found in _grants(world, site, node)]


def is_built_in_capability(world: World, site: Site, name: str) -> bool:
    own = world.lookup(site.module, name) if name in DECLARABLE else None
    is_declared = isinstance(own, Module) or (isinstance(own, Definition) and own.kind in (Kind.CAPABILITY, Kind.AGENT))
    return name in BUILT_IN_CAPABILITIES and not is_declared


def _grants(world: World, site: Site, node: ast.Use) -> list[tuple[Grant, Definition | None]]:
    first = node.path[0].text
    definition = None
    if is_built_in_capability(world, site, first):
        name, rest, parts = first, node.path[1:], ["read", "write"] if first in IN_TWO_PARTS else []
    else:
        length = 2 if isinstance(world.lookup(site.module, first), Module) else 1
        definition = find_definition(world, site, node.path[:length], "capability")
        if definition is None:
            return []
        if definition.kind not in (Kind.CAPABILITY, Kind.AGENT):
            world.error(f"`{definition.name}` is not a capability", node.span)
            return []
        name, rest, parts = definition.name, node.path[length:], list(world.methods.get(definition, ()))
    if rest and definition:
        world.follows(rest[0].span, definition)
        world.means(rest[0].span, next(iter(world.methods.get(definition, {}).get(rest[0].text, ())), None))
    if rest:
        part = ".".join(n.text for n in rest)
        if part not in parts:
            whole = name + node.span.text[node.path[-1].span.end - node.span.start :] * (name == "Net")
            hint = hints.did_you_mean(part, parts) or (f"it has {hints.listed(parts)}" if parts else f"write `{whole}`")
            world.error(f"`{name}` has no part `{part}`", node.span, hint)
            return []
        name = f"{name}.{part}"
    grants = [Grant(name)] if node.places is None else confined_grants(world, name, node, node.places)
    return [(grant, definition) for grant in grants]
