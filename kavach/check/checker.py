"""The checker's stages, in order. Each goes on after a mistake, so that one run reports them all."""

from collections.abc import Sequence

from kavach.check import tree
from kavach.check.bodies import check_bodies
from kavach.check.bounds import check_bounds
from kavach.check.capabilities import check_capabilities
from kavach.check.confining import check_written_hosts
from kavach.check.declarations import declare
from kavach.check.imports import Loader, load_modules
from kavach.check.place_tests import rewrite_place_tests
from kavach.check.python import list_exports
from kavach.check.secrets import check_secrets
from kavach.check.world import Index, World
from kavach.syntax.diagnostic import Diagnostic


def check(entry: str, load: Loader, library: Sequence[str]) -> tuple[tree.Program, list[Diagnostic]]:
    """Checks the module `entry` and all that it imports. A program with errors must not be run.

    `load` gives a module's files, or none when there is no such module. `library` names the standard modules.
    """
    world = survey(entry, load, library)
    check_bounds(world)
    check_capabilities(world)
    check_written_hosts(world)
    check_secrets(world)
    if "std.sql" in world.modules:
        from kavach.check.sql import check_statements

        check_statements(world)
    list_exports(world)
    if all(d.level != "error" for d in world.diagnostics):  # a mistake can hide the place where a variable is read
        for local in world.unread:
            world.warn(f"`{local.name}` is never used", local.span, f"remove it, or name it `_` or `_{local.name}`")
        rewrite_place_tests(world.program)
    world.program.tests.sort(key=lambda test: (test.span.source.path, test.span.line))
    distinct = {(d.span, d.message): d for d in reversed(world.diagnostics)}
    return world.program, sorted(distinct.values(), key=lambda d: (d.span.source.path, d.span.line, d.span.start))


def survey(entry: str, load: Loader, library: Sequence[str], index: Index | None = None) -> World:
    """The first stages, which also take files that are not `complete`. Fills `index` with what each name means."""
    world = World(entry, library)
    world.index = index
    load_modules(world, load)
    declare(world)
    check_bodies(world)
    return world
