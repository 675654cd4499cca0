"""Finds the sources that the word after `kavach doc` stands for."""

import os
from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from typing import NamedTuple

from kavach.project.discovery import files_below
from kavach.project.entry import LIBRARY_FOLDER, SUFFIX, TEST_SUFFIX, library_modules, library_sources, stem
from kavach.project.problems import BadInput
from kavach.project.project import find_folder, inside, is_project
from kavach.project.text_files import read_text
from kavach.syntax import ast
from kavach.syntax.source import Source


class Subject(NamedTuple):
    """What `kavach doc` was asked to describe: some modules, or one name in a module."""

    modules: dict[str, list[Source]]
    name: str = ""  # of the one declaration that is wanted
    roots: tuple[str, ...] = ()  # the folders from which its imports may resolve


def library() -> Subject:
    return Subject({module: _library_module(module) for module in library_modules()})


def find(word: str) -> Subject:
    """A path comes first, then a module of the project, then one of the library, then a name in the prelude."""
    if os.path.isdir(word) and (paths := _paths_below(word)):
        return Subject({module: [_source(path)] for module, path in paths.items()}, roots=_roots(word))
    if os.path.isfile(word) or word.endswith(SUFFIX):
        return Subject(
            {os.path.basename(stem(word)): [_source(word)]}, roots=_roots(os.path.dirname(word) or os.curdir)
        )
    project = find_folder(os.curdir)
    root = inside(project, "src") if project else os.curdir
    names = word.split(".")
    if all(name.isidentifier() for name in names):
        for count in range(len(names), 0, -1):
            module, rest = ".".join(names[:count]), ".".join(names[count:])
            if os.path.isfile(path := inside(root, *names[:count]) + SUFFIX):
                return Subject({module: [_source(path)]}, rest, (root,))
            for known in (module, f"std.{module}"):
                if known in library_modules():
                    return Subject({known: _library_module(known)}, rest)
    return Subject({"prelude": _library_module("prelude")}, word or " ")


def unknown(word: str, subject: Subject, names: list[str]) -> BadInput:
    """`names` are those that the subject's module does have."""
    [module] = subject.modules
    if subject.name == word or not word:
        message, choices = f"there is no module, file or built-in `{word}` to describe", [*library_modules(), *names]
    else:
        message, choices = f"module `{module}` has no public `{subject.name}`", names
    close = get_close_matches(subject.name, choices, n=1)
    return BadInput(
        message, word, hint=f"did you mean `{close[0]}`?" if close else "`kavach doc --std` shows the library"
    )


def with_imports(subject: Subject, files: list[ast.File], parse: Callable[[Source], ast.File]) -> list[ast.File]:
    """`files`, the prelude, and every module that they lead to and that can be read."""
    found = [*files, *map(parse, library_sources("prelude"))]
    seen: set[tuple[str, ...]] = set()
    for file in found:
        paths = [tuple(name.text for name in n.path) for n in file.declarations if isinstance(n, ast.Import)]
        for names in {module for path in paths for module in (path, path[:-1]) if module} - seen:
            seen.add(names)
            found += map(parse, library_sources(".".join(names)))
            for root in subject.roots:
                with suppress(BadInput):
                    found.append(parse(_source(inside(root, *names) + SUFFIX)))
    return found


def _roots(folder: str) -> tuple[str, ...]:
    project = find_folder(folder)
    return (folder, inside(project, "src")) if project else (folder,)


def _paths_below(folder: str) -> dict[str, str]:
    root = inside(folder, "src") if is_project(folder) else folder
    paths = [path for path in files_below(root, (SUFFIX,)) if not path.endswith(TEST_SUFFIX)]
    return {stem(os.path.relpath(path, root)).replace(os.sep, "."): path for path in paths}


def _source(path: str) -> Source:
    """Its name starts at its project, so that pages are the same wherever they are made."""
    project = find_folder(path)
    return Source(os.path.relpath(path, project) if project else path, read_text(path))


def _library_module(module: str) -> list[Source]:
    sources = library_sources(module)
    return [Source(f"stdlib/{os.path.relpath(source.path, LIBRARY_FOLDER)}", source.text) for source in sources]
