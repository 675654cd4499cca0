"""Turns source text into a checked program. A run that finds its program in the cache never imports this."""

import pickle
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property

from kavach.cache import Cache, fingerprint
from kavach.check.checker import check
from kavach.check.imports import load_modules
from kavach.check.tree import Program
from kavach.check.types import is_library
from kavach.check.world import World
from kavach.project.entry import PACKAGE_FOLDER, library_modules, library_sources
from kavach.project.pickling import pickled, recursion_limit
from kavach.syntax import ast
from kavach.syntax.diagnostic import Diagnostic
from kavach.syntax.parser import Parser, build_tables
from kavach.syntax.source import Source
from kavach.syntax.tables import TABLES_FILE

Parsed = tuple[ast.File, list[Diagnostic]]

CHECKER_FRAMES = 60_000  # for trees up to 2,000 deep

_shared_library: dict[str, list[Parsed]] = {}  # by module, for every program of this process. No check changes a tree


class FrontEnd:
    """The parser and the checker together, with the parse tables and the library's trees cached."""

    def __init__(self, cache: Cache, keeps_trees: bool = True, shares_library: bool = True) -> None:
        """A program that is to run beside another cannot share the library's trees: see `Machine.admit`."""
        self._cache, self._keeps_trees = cache, keeps_trees
        self._version = fingerprint(PACKAGE_FOLDER)
        self._library = _shared_library if shares_library else {}

    @cached_property
    def parser(self) -> Parser:
        """With the tables that came in the wheel. A copy of the source has none, and builds its own."""
        with suppress(FileNotFoundError), open(TABLES_FILE, "rb") as file:
            return Parser(file.read())
        key = "tables", self._version
        tables = self._cache.get(key)
        if tables is None:
            tables = build_tables()
            self._cache.put(key, tables)
        return Parser(tables)

    def parse(self, source: Source) -> Parsed:
        return self.parser.parse(source)

    def check(
        self, entry: str, sources: Callable[[str], list[Source]], added: Mapping[str, Parsed] = {}
    ) -> tuple[Program | None, list[Diagnostic]]:
        """The program, unless it has errors. `sources` gives its own modules; `added` holds one more file for some."""
        program, diagnostics = self.check_text(entry, sources, added)
        if program is not None and program.agents:
            from kavach.project.agent_check import check_agents

            diagnostics += check_agents(program)
        diagnostics.sort(key=lambda d: (d.span.source.path, d.span.line, d.span.start))
        return None if _has_errors(diagnostics) else program, diagnostics

    def check_text(
        self, entry: str, sources: Callable[[str], list[Source]], added: Mapping[str, Parsed] = {}
    ) -> tuple[Program | None, list[Diagnostic]]:
        """The part of `check` that runs none of the program's code, and so leaves its agents' settings out."""
        modules: dict[str, list[Parsed]] = {}

        def load(name: str) -> list[ast.File]:
            if name not in modules:
                found = self.library_module(name) if is_library(name) else map(self.parse, sources(name))
                modules[name] = [*found, added[name]] if name in added else [*found]
            return [file for file, _ in modules[name]]

        library = [name for name in library_modules() if name != "prelude"]
        load_modules(World(entry, library), load)
        parsed = [each for module in modules.values() for each in module]
        diagnostics = [diagnostic for _, mistakes in parsed for diagnostic in mistakes]
        program = None
        if all(file.complete for file, _ in parsed):
            with recursion_limit(CHECKER_FRAMES):
                program, found = check(entry, load, library)
            diagnostics += found
        if program is not None and program.agents:
            from kavach.project.sourced import with_sources

            files = {name: [file.source for file, _ in found] for name, found in modules.items()}
            program = with_sources(program, entry, files)
        return None if _has_errors(diagnostics) else program, diagnostics

    def library_module(self, name: str) -> list[Parsed]:
        if name not in self._library:
            self._library[name] = [self._library_file(source) for source in library_sources(name)]
        return self._library[name]

    def _library_file(self, source: Source) -> Parsed:
        key = "parsed", self._version, source.path, source.text
        kept = self._cache.get(key)
        parsed: Parsed = pickle.loads(kept) if kept else self.parser.parse(source)
        if self._keeps_trees and not kept and (data := pickled(parsed)):
            self._cache.put(key, data)
        return parsed


def _has_errors(diagnostics: list[Diagnostic]) -> bool:
    return any(diagnostic.level == "error" for diagnostic in diagnostics)
