"""What holds for every declaration in `stdlib/`."""

import pytest

from kavach.check.declarations import declare
from kavach.check.quiet_effects import quiet_effect_of
from kavach.check.symbols import Dispatch
from kavach.check.world import Module, World
from kavach.natives.registry import StandardLibrary
from kavach.project.entry import library_modules, library_sources
from kavach.project.loader import Loader
from kavach.syntax import ast

# These need no capability, but are not pure: they write, read the clock, stand in for a person, or never return.
NOT_PURE = {
    "prelude": {"debug", "panic"},
    "std.agents": {"serve", "is_serving", "nothing_happened", "signal", "new"},
    "std.log": {"debug", "info", "warn", "error"},
    "std.sql": {"new"},
    "std.time": {"now_ms", "monotonic_ms", "now", "today", "freeze"},
}
# Tasks, cells and channels have state, and the steps of a script show nothing until a test plays them.
OF_HANDLES = ("state.kav", "prelude/tasks.kav", "ai/testing.kav", "http/testing.kav", "mail/testing.kav")
OF_A_RUN = {"partials", "wait", "cancel", "events", "steer", "answer", "is_done", "current"}  # need one under way


@pytest.fixture(scope="module")
def library():
    parser = Loader().front_end.parser
    return {name: [parser.parse(source)[0] for source in library_sources(name)] for name in library_modules()}


def declarations(library):
    """Each top-level declaration, method and constant, with its module."""
    for module, files in library.items():
        for node in [node for file in files for node in (*file.declarations, *file.statements)]:
            yield module, node
            if isinstance(node, ast.TypeDeclaration | ast.Extend):
                yield from [(module, method) for method in node.methods]


@pytest.fixture(scope="module")
def externs(library):
    world = World("prelude", list(library))
    world.modules |= {name: Module(name, files) for name, files in library.items()}
    declare(world)
    externs = [function for function, _, _ in world.functions if function.dispatch is Dispatch.NATIVE]
    return [function for function in externs if function.qualified != "std.assistant.Tool.of"]  # the checker's own


def test_the_checker_knows_each_effect_that_needs_no_capability(externs):
    quiet = [function for function in externs if not function.uses and StandardLibrary().native(function).effect]
    assert len(quiet) > 5
    assert [function.qualified for function in quiet if not quiet_effect_of(function)] == []


def test_every_extern_has_a_native(externs):
    assert len(externs) > 200
    assert all(callable(StandardLibrary().native(function).run) for function in externs)


def test_everything_public_has_a_doc_comment(library):
    public = [node for _, node in declarations(library) if getattr(node, "public", False)]
    public += [
        field for node in public if isinstance(node, ast.TypeDeclaration) for field in node.fields if field.public
    ]
    assert len(public) > 300
    assert [node.span.place for node in public if not node.doc] == []


def test_every_pure_function_has_an_example(library):
    pure = [
        node
        for module, node in declarations(library)
        if isinstance(node, ast.Function) and node.public and not node.uses
        if module not in ("std.ai", "std.assistant") or node.name.text not in OF_A_RUN
        if node.name.text not in NOT_PURE.get(module, ()) and not node.span.source.path.endswith(OF_HANDLES)
    ]
    assert len(pure) > 150
    assert [f"{node.name.text} {node.span.place}" for node in pure if not node.examples] == []


def test_every_error_has_a_hint(library):
    errors = [
        n for _, n in declarations(library) if isinstance(n, ast.TypeDeclaration) and n.name.text.endswith("Error")
    ]
    variants = [variant for node in errors for variant in node.variants]
    assert len(variants) > 20
    assert [v.span.place for v in variants if not v.doc.split("\n")[-1].startswith("Hint: ")] == []
