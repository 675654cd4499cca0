"""Finds the module that a program starts from, and the files that hold its modules."""

import os
from importlib import import_module

from kavach.named_tuple import NamedTuple
from kavach.project.text_files import read_if_present, read_text
from kavach.syntax.source import Source

PACKAGE_FOLDER = import_module("kavach").__path__[0]
LIBRARY_FOLDER = import_module("kavach.stdlib").__path__[0]

SUFFIX = ".kav"
TEST_SUFFIX = ".test.kav"


class Entry(NamedTuple):
    """The module that a program starts from, and where its imports are looked for."""

    module: str
    root: str = ""  # the folder from which modules resolve
    path: str | None = None  # None when the module is the library's, or a block of code in a page
    with_tests: bool = True  # whether each `x.test.kav` is part of its module


def entry_for(path: str, with_tests: bool, root: str | None = None) -> Entry:
    """`root` is a folder above the file, if its modules do not resolve from its own."""
    folder, file = os.path.split(path)
    between = [] if root is None else os.path.relpath(os.path.realpath(folder), os.path.realpath(root)).split(os.sep)
    names = [*between, stem(file)]
    can_be_used = all(name.isidentifier() for name in names) and names[0] not in ("prelude", "std")
    module = ".".join(names) if can_be_used else "(entry)"
    return Entry(module, folder if root is None else root, path, with_tests or path.endswith(TEST_SUFFIX))


def stem(path: str) -> str:
    return path.removesuffix(TEST_SUFFIX if path.endswith(TEST_SUFFIX) else SUFFIX)


def library_modules() -> list[str]:
    names = [name for name in sorted(os.listdir(LIBRARY_FOLDER)) if name.isalpha()]
    return [name if name == "prelude" else f"std.{name}" for name in names]


def library_sources(module: str) -> list[Source]:
    if module not in library_modules():
        return []
    folder = os.path.join(LIBRARY_FOLDER, module.removeprefix("std."))
    paths = [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if name.endswith(SUFFIX)]
    return [Source(path, read_text(path)) for path in paths]


class Files:
    """Reads a program's own modules. `seen` has every path that it tried, in order, with the text or None."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.seen: dict[str, str | None] = {}
        self.modules: dict[str, list[str]] = {}

    def sources(self, module: str) -> list[Source]:
        entry = self.entry
        path = entry.path if module == entry.module else None
        if path is None:
            path = os.path.join(entry.root, *module.split(".")) + SUFFIX
        if path.endswith(TEST_SUFFIX):
            found = self._read(stem(path) + SUFFIX) + self._read(path)
        else:
            found = self._read(path)
            if found and entry.with_tests:
                found += self._read(stem(path) + TEST_SUFFIX)
        self.modules[module] = [source.path for source in found]
        return found

    def _read(self, path: str) -> list[Source]:
        text = self.seen[path] = read_text(path) if path == self.entry.path else read_if_present(path)
        return [] if text is None else [Source(path, text)]
