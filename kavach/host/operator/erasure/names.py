"""Refuses an erasure whose name fits no argument, or more than one."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

from kavach.agents.edits.declaration import recorded
from kavach.check.tree import Program
from kavach.check.types import Field, Kind, Type
from kavach.host.operator.erasure.finding import UNKNOWN
from kavach.host.operator.erasure.wanted import Wanted
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone


def refuse_wrong_name(wanted: Wanted, seen: Collection[str], visits: Sequence[Visit], program: Program | None) -> None:
    """`seen` are the places at which events have the value."""
    if matching := sorted(filter(wanted.is_at, seen)):
        inner = {place.partition(".")[2] for place in matching if not place.startswith(UNKNOWN)}
        if len(inner) > 1 and not wanted.is_searchable:
            message = f"events have this value as {_listed(matching)}, which may be different things"
            raise NotDone(message, "give the whole name of each that you mean, one after the other")
        return
    if seen := sorted(place for place in seen if not place.startswith(UNKNOWN)):
        hint = f"events have this value as {_listed(seen)}: give such a name if you mean them"
        raise NotDone(f"no event has this value as `{wanted.name}`", hint)
    fields, last = _fields(program), wanted.name.rpartition(".")[2]
    if named := [field for field in fields if field.name == last]:
        if all(field.secret for field in named):
            raise NotDone(f"`{last}` is secret, so no event can be found by it", "name another of their arguments")
        return
    records = filter(None, [recorded(visit.store.find) for visit in visits])
    names = {name for record in records for handler in record.handlers.values() for name in handler.params}
    names |= {field.name for field in fields}
    takes_any = any(_has_json(field.type) for field in fields)  # whose fields no type names
    if last not in names and program is not None and not takes_any:
        close = get_close_matches(last, names, n=1)
        hint = f"did you mean `{close[0]}`?" if close else f"they have {_listed(sorted(names)) or 'none'}"
        raise NotDone(f"no handler has a parameter or a field `{last}`", hint)


def _fields(program: Program | None) -> list[Field]:
    """The parameters of its handlers, and the fields of the types in those."""
    agents = program.agents if program else []
    fields = [param for agent in agents for handler in agent.handlers.values() for param in handler.params[1:]]
    seen = set()
    for field in fields:
        types = [field.type]
        for type in types:
            types += type.args
            if type.definition not in seen and (not type.definition.in_library or type.kind is Kind.RECORD):
                seen.add(type.definition)
                fields += [each for variant in type.definition.variants for each in variant.fields]
    return fields


def _has_json(type: Type) -> bool:
    return type.definition.qualified == "Json" or any(map(_has_json, type.args))


def _listed(names: Sequence[str], most: int = 12) -> str:
    quoted = [f"`{name}`" for name in names[:most]] + ["others"] * (len(names) > most)
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))
