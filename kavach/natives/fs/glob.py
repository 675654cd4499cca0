"""Matches a glob pattern. Python's own `**` follows links, and two that lead upward make its search exponential."""

import os
from contextlib import suppress
from glob import glob

from kavach.interp.running import located
from kavach.natives.fs.paths import fixed_part


def matches(pattern: str) -> list[str]:
    start = fixed_part(pattern)
    if start == pattern:
        return [pattern] if os.path.lexists(located(pattern)) else []
    names = pattern[len(start) :].lstrip(os.sep).split(os.sep)
    if names[-1] == "**":
        names.append("*")
    paths = {start}
    for name in names:
        paths = {found for path in paths for found in _step(path, name)}
    return list(paths)


def _step(path: str, name: str) -> list[str]:
    if not os.path.isdir(folder := located(path or os.curdir)):
        return []
    if name == "**":
        return _folders(path)
    return [os.path.join(path, found) for found in (glob(name, root_dir=folder) if name else [""])]


def _folders(top: str) -> list[str]:
    """`top` and the folders below it, but for hidden ones and links."""
    found = [top]
    for folder in found:
        with suppress(OSError), os.scandir(located(folder or os.curdir)) as inside:
            names = [entry.name for entry in inside if entry.is_dir(follow_symlinks=False)]
            found += [os.path.join(folder, name) for name in names if not name.startswith(".")]
    return found
