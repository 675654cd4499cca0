"""Finds the files below a path, and the programs that they make up."""

import os
from collections.abc import Hashable, Iterable, Iterator

from kavach.project.entry import SUFFIX, TEST_SUFFIX, Entry, entry_for, stem
from kavach.project.loader import Checked, Loader
from kavach.project.problems import BadInput, Problem
from kavach.project.project import find_folder, inside
from kavach.project.text_files import read_if_present, unreadable
from kavach.syntax.diagnostic import Diagnostic
from kavach.syntax.source import Source


def files_below(folder: str, suffixes: tuple[str, ...]) -> list[str]:
    """Hidden files and folders are left out, and so are other languages' packages."""

    def refuse(error: OSError) -> None:
        raise unreadable(error.filename, error)

    found = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if name[0] != "." and name not in ("node_modules", "site-packages")]
        found += [inside(parent, name) for name in names if name[0] != "." and name.lower().endswith(suffixes)]
    return sorted(found)


def programs(loader: Loader, paths: Iterable[str]) -> Iterator[tuple[Entry, Checked] | Problem]:
    """Checks each file with its tests, unless a program before it has it as a module. Likely entries go first."""
    covered: set[str] = set()
    for path in sorted(paths, key=_likely_entries_first):
        if os.path.realpath(path) in covered:
            continue
        try:
            entry = entry_for(path, with_tests=True, root=_root(loader, path))
            checked = loader.load(entry)
        except BadInput as bad:
            yield bad.problem
        else:
            covered.update(map(os.path.realpath, checked.paths))
            yield entry, checked


def distinct(items: Iterable[Diagnostic | Problem], seen: set[Hashable]) -> list[Diagnostic | Problem]:
    """The items that are not in `seen` yet. Two programs that share a module each find its mistakes."""
    fresh = []
    for item in items:
        key = item if isinstance(item, Problem) else (str(item.span), item.message)
        if key not in seen:
            seen.add(key)
            fresh.append(item)
    return fresh


def _likely_entries_first(path: str) -> tuple[int, bool, bool]:
    return os.path.abspath(path).count(os.sep), os.path.basename(path) != "main.kav", path.endswith(TEST_SUFFIX)


def _root(loader: Loader, path: str) -> str | None:
    """`src`, for a module in a folder below it that is not a program of its own."""
    project = find_folder(path)
    if project is None:
        return None
    src = inside(project, "src")
    if not os.path.realpath(os.path.dirname(path)).startswith(os.path.realpath(src) + os.sep):
        return None
    from kavach.syntax import ast

    file, _ = loader.front_end.parser.parse(Source(path, read_if_present(stem(path) + SUFFIX) or ""))
    has_main = any(isinstance(node, ast.Function) and node.name.text == "main" for node in file.declarations)
    is_script = not all(isinstance(node, ast.Let) for node in file.statements)
    return None if has_main or is_script else src
