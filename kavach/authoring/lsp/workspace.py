"""Checks programs as an editor has them: an open buffer takes the place of its file.

Diagnostics come from the loader that `kavach check` uses, so the two agree. A result is kept with each text that it
read, and used again only while those are unchanged, so an edit costs only the programs that hold the edited file.
"""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property

from kavach.cache import Cache
from kavach.check.checker import survey
from kavach.check.types import is_library
from kavach.check.world import Index, Module, World
from kavach.light_dataclass import light_dataclass
from kavach.project.discovery import distinct, files_below, programs
from kavach.project.entry import LIBRARY_FOLDER, SUFFIX, Entry, Files, library_modules
from kavach.project.front_end import CHECKER_FRAMES, FrontEnd, Parsed
from kavach.project.loader import Checked, Loader
from kavach.project.pickling import recursion_limit
from kavach.project.problems import BadInput, Problem
from kavach.project.project import find_folder, inside
from kavach.project.text_files import read_if_present
from kavach.syntax import ast
from kavach.syntax.diagnostic import Diagnostic
from kavach.syntax.source import Source


@light_dataclass
class Survey:
    """The checker's record of what each name in one file means."""

    world: World
    index: Index
    module: Module
    source: Source
    root: str


class _Files(Files):
    def __init__(self, entry: Entry, buffers: Mapping[str, str]) -> None:
        super().__init__(entry)
        self.buffers = buffers

    def _read(self, path: str) -> list[Source]:
        text = self.seen[path] = _text(path, self.buffers)
        return [] if text is None else [Source(path, text)]


def _text(path: str, buffers: Mapping[str, str]) -> str | None:
    text = buffers.get(os.path.realpath(path))
    return read_if_present(path) if text is None else text


class _FrontEnd(FrontEnd):
    """Keeps the last tree of each file."""

    def __init__(self, cache: Cache) -> None:
        super().__init__(cache)
        self._trees: dict[str, Parsed] = {}

    def parse(self, source: Source) -> Parsed:
        kept = self._trees.get(source.path)
        if kept is None or kept[0].source.text != source.text:
            kept = self._trees[source.path] = super().parse(source)
        return kept


class Workspace(Loader):
    """The files that an editor has open, and the checked programs that they are part of."""

    def __init__(self) -> None:
        super().__init__()
        self.buffers: dict[str, str] = {}  # by real path
        self._checked: dict[Entry, tuple[_Files, Checked]] = {}
        self._surveyed: tuple[str, _Files, Survey] | None = None

    @cached_property
    def front_end(self) -> FrontEnd:
        return _FrontEnd(self.cache)

    def findings(self) -> list[Diagnostic | Problem]:
        """The mistakes in each open file, in what it imports, and in the rest of its project."""
        found: list[Diagnostic | Problem] = []
        for result in self._programs([path for path in self.buffers if not _library_module(path)]):
            found += [result] if isinstance(result, Problem) else result[1].diagnostics
        return distinct(found, set())

    def entry_of(self, path: str) -> Entry | None:
        """The program that an open file is part of."""
        if module := _library_module(path):
            return Entry(module)
        for result in self._programs([path]):
            if not isinstance(result, Problem) and path in map(os.path.realpath, result[1].paths):
                return result[0]
        return None

    def survey(self, path: str) -> Survey | None:
        if self._surveyed and self._surveyed[0] == path and self._is_current(self._surveyed[1]):
            return self._surveyed[2]
        if (entry := self.entry_of(path)) is None:
            return None
        files = _Files(entry, self.buffers)
        files.seen[path] = self.buffers[path]
        found = self._survey(path, files)
        self._surveyed = (path, files, found) if found else None
        return found

    def survey_draft(self, entry: Entry, path: str, text: str) -> Survey | None:
        """As if the file held `text`."""
        return self._survey(path, _Files(entry, self.buffers | {path: text}))

    def _survey(self, path: str, files: _Files) -> Survey | None:
        def load(name: str) -> list[ast.File]:
            if not is_library(name):
                return [self.front_end.parse(source)[0] for source in files.sources(name)]
            library = [file for file, _ in self.front_end.library_module(name)]
            return [self.front_end.parse(Source(path, files.buffers[path]))[0] if is_it(f) else f for f in library]

        def is_it(file: ast.File) -> bool:
            return os.path.realpath(file.source.path) == path

        index = Index()
        try:
            with recursion_limit(CHECKER_FRAMES):
                world = survey(files.entry.module, load, [n for n in library_modules() if n != "prelude"], index)
        except BadInput:  # `findings` reports it
            return None
        for module in world.modules.values():
            for file in filter(is_it, module.files):
                return Survey(world, index, module, file.source, files.entry.root)
        return None

    def _programs(self, paths: list[str]) -> Iterator[tuple[Entry, Checked] | Problem]:
        for project in dict.fromkeys(map(find_folder, paths)):
            if project and os.path.isdir(src := inside(project, "src")):
                try:
                    paths = paths + files_below(src, (SUFFIX,))
                except BadInput as bad:
                    yield bad.problem
        yield from programs(self, sorted(set(paths)))

    def _load(self, entry: Entry) -> Checked:
        kept = self._checked.get(entry)
        if kept is None or not self._is_current(kept[0]):
            files = _Files(entry, self.buffers)
            checked = Checked(*self.front_end.check(entry.module, files.sources), files.modules)
            kept = self._checked[entry] = files, checked
        return kept[1]

    def _is_current(self, files: _Files) -> bool:
        try:
            return all(_text(path, self.buffers) == text for path, text in files.seen.items())
        except BadInput:
            return False


def _library_module(path: str) -> str | None:
    above, name = os.path.split(os.path.dirname(path))
    if above != os.path.realpath(LIBRARY_FOLDER):
        return None
    return name if name == "prelude" else f"std.{name}"
