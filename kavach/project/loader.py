"""Loads and checks a program, or takes it from the cache when no file has changed.

A check depends on three things: Kavach's own code and library, which are in the key; the entry, which is too; and what
each path that it tried held. An entry lists those paths, the ones with no file included, and is used only if reading
them again gives the same. So no edit, new file or removal is missed, whatever the files' times say.
"""

from __future__ import annotations

import os
import pickle
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from kavach.cache import Cache, digest, fingerprint
from kavach.check.tree import Program
from kavach.named_tuple import NamedTuple
from kavach.project.entry import LIBRARY_FOLDER, PACKAGE_FOLDER, Entry, Files
from kavach.project.pickling import pickled
from kavach.project.project import find_project
from kavach.project.text_files import read_if_present
from kavach.syntax.diagnostic import Diagnostic

if TYPE_CHECKING:
    from kavach.project.front_end import FrontEnd


class Checked(NamedTuple):
    """The result of checking a program."""

    program: Program | None  # None when there are errors
    diagnostics: list[Diagnostic]
    modules: Mapping[str, list[str]] = {}  # the files of each of the program's own modules
    absent: tuple[str, ...] = ()  # files that it would have loaded, if they were there

    @property
    def paths(self) -> list[str]:
        return [path for paths in self.modules.values() for path in paths]

    @property
    def looked_for(self) -> list[str]:
        """Every file whose text, or whose absence, decides what the program is."""
        return [*self.paths, *self.absent]


class Loader:
    """Gives the checked program for an `Entry`, through the cache."""

    def __init__(self, keeps_trees: bool = True) -> None:
        """Keeping one lowers the recursion limit for a moment, which a handler on another thread may not outlast."""
        self.cache, self._keeps_trees = Cache(), keeps_trees

    @cached_property
    def front_end(self) -> FrontEnd:
        from kavach.project.front_end import FrontEnd

        return FrontEnd(self.cache, self._keeps_trees)

    def load(self, entry: Entry) -> Checked:
        checked = self._load(entry)
        if checked.program is None or not checked.program.agents:
            return checked
        from kavach.project.placement import check_placement

        found = check_placement(checked.program, find_project(entry.path or entry.root).deployment)
        program = None if any(diagnostic.level == "error" for diagnostic in found) else checked.program
        return checked._replace(program=program, diagnostics=checked.diagnostics + found)

    def _load(self, entry: Entry) -> Checked:
        key = "program", fingerprint(PACKAGE_FOLDER), fingerprint(LIBRARY_FOLDER), os.path.abspath(entry.root), *entry
        if kept := self.cache.get(key):
            digests, data = pickle.loads(kept)
            if all(_digest(read_if_present(path)) == before for path, before in digests):
                return Checked(*pickle.loads(data))
        files = Files(entry)
        checked = Checked(*self.front_end.check(entry.module, files.sources), files.modules)
        checked = checked._replace(absent=tuple([path for path, text in files.seen.items() if text is None]))
        if self._keeps_trees and checked.program is not None and (data := pickled(tuple(checked))):
            digests = [(path, _digest(text)) for path, text in files.seen.items()]
            self.cache.put(key, pickle.dumps((digests, data)))
        return checked


def _digest(text: str | None) -> bytes | None:
    return None if text is None else digest(text.encode())
