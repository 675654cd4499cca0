"""Finds the files and folders of a project that its `extern python` modules import, without running any of them."""

import ast
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from kavach.natives.fs.paths import is_within, of_process

PYTHON_SUFFIXES = (".py", ".pyc", ".pyd", ".pyw", ".so", ".pth")

_DYNAMIC = re.compile(rb"importlib|__import__|__path__|runpy|pkgutil|addsitedir|sys\.path|from sys import.*\bpath\b")


def importable(folder: str, modules: Iterable[str]) -> list[str]:
    """The `imported_paths`, and the subfolders of `folder` in which Python looks for code by itself."""
    root, searched = os.path.realpath(folder), [*map(of_process, sys.path), os.path.join(folder, "__pycache__")]
    below = [path for path in searched if os.path.realpath(path) != root and _is_under(path, folder)]
    return [*map(str, imported_paths(folder, modules)), *below]


def _is_under(path: str, folder: str) -> bool:
    return any(is_within(spelled(path), spelled(folder)) for spelled in (os.path.abspath, os.path.realpath))


def imported_paths(folder: str, modules: Iterable[str]) -> list[Path]:
    """What `modules`, and all that they import in turn, are looked for as in `folder`. A path need not exist.

    It is the whole folder if any of that code cannot be read, or chooses what to import as it runs.
    """
    root, pending = Path(folder), list(modules)
    found: list[Path] = []
    seen: set[str] = set()
    try:
        while pending:
            if (name := pending.pop().partition(".")[0]) in seen:
                continue
            seen.add(name)
            paths = [root / name, *root.glob(f"{name}.*"), *(root / name).rglob("*")]
            found += paths
            for path in paths:
                if path.suffix in PYTHON_SUFFIXES and path.parent.name != "__pycache__":
                    if _DYNAMIC.search(source := path.read_bytes()):
                        return [root]
                    pending += _imports(source)
    except (OSError, SyntaxError, ValueError):
        return [root]
    return found


def _imports(source: bytes) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
        elif isinstance(node, ast.Import | ast.ImportFrom):
            yield from [alias.name for alias in node.names if alias.name != "*"]
