"""Holds a type to the interface or capability that it says it implements."""

from kavach.check.symbols import Function
from kavach.check.types import ERROR, NEVER, UNIT, Definition, Kind, Type, substitute
from kavach.check.world import Site, World
from kavach.syntax.diagnostic import Note
from kavach.syntax.source import Span


def verify(world: World, site: Site, owner: Definition, interface: Definition, span: Span) -> None:
    is_display = interface.qualified == "Display"
    if is_display and owner.in_library and owner.module != site.module.name:
        world.error(f"the way that `{owner.name}` prints cannot be changed", span, "wrap it in a type of your own")
        return
    for name, (wanted, *_) in world.methods.get(interface, {}).items():
        found = next(iter(world.methods_named(owner, name, site.module)), None)
        if found is None:
            world.error(
                f"`{owner.name}` lacks `{name}`, which `{interface.name}` needs", span, f"add `{_spell(wanted)}`"
            )
        elif not _matches(found, wanted, site):
            message = f"`{found.title}` does not match `{wanted.title}`"
            world.error(message, found.span, Note(f"write `{_spell(wanted)}`", wanted.span))
        elif world.program.methods.setdefault(owner, {}).setdefault(name, found) is not found:
            world.error(f"`{owner.name}` implements `{name}` twice, in different modules", span)
        else:
            world.implementers[wanted].append(found)
            world.implementing.add(found)
            if is_display:
                world.program.displays[owner] = found


def _matches(found: Function, wanted: Function, site: Site) -> bool:
    if not found.takes_self or found.changes_self or len(found.type_params) != len(site.type_params):
        return False
    known = {own: Type(param) for own, param in zip(found.type_params, site.type_params, strict=True)}

    def same(mine: Type, theirs: Type) -> bool:
        return Kind.UNKNOWN in (mine.kind, theirs.kind) or substitute(mine, known) == theirs

    mine, theirs = found.params[1:], wanted.params[wanted.takes_self :]
    return (
        len(mine) == len(theirs)
        and all(same(m.type, t.type) and (m.secret or not t.secret) for m, t in zip(mine, theirs, strict=True))
        and same(found.result, wanted.result)
        and (found.error == NEVER or wanted.error == ERROR or same(found.error, wanted.error))
    )


def _spell(method: Function) -> str:
    params = [f"{'secret ' * p.secret}{p.name}: {p.type}" for p in method.params[method.takes_self :]]
    result = "" if method.result == UNIT else f" -> {method.result}"
    error = "" if method.error == NEVER else f" ! {method.error}"
    return f"fn {method.name}({', '.join(['self', *params])}){result}{error}"
