"""A workspace's root folder, and which paths in it the tools may be given."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import cast

from kavach.agents.context import AgentContext
from kavach.check.symbols import Grant
from kavach.interp.effects import Call, Direct, FileEdit
from kavach.interp.machine import current_machine
from kavach.natives.fs.guards import Guard, NoPython, Protected
from kavach.natives.fs.paths import RealPath, failed, is_within, reporting, resolved
from kavach.natives.fs.reaching import judged_by, reached


class HandlerGuards:
    """What `std.fs` refuses in a handler. The tools refuse it everywhere, since a model chooses their paths."""

    def __init__(self) -> None:
        guard_files = current_machine().local(AgentContext).guard_files
        guards = guard_files((Grant("Fs"),))(Direct()) if guard_files else Protected(Direct(), [], [])
        self._guards = cast(Guard, guards)

    def allow(self, call: Call, path: str) -> bool:
        """Whether it would pass all the guards, however many the program has."""
        try:
            return self._guards.all_allow(call, path)
        except OSError:
            return False

    def is_importable(self, call: Call, path: str) -> bool:
        return isinstance(self._guards, NoPython) and not self._guards.allows(call, path)


def opening(capability: str, root: str) -> Call:
    """The call by which the guards judge a tool's path."""
    return Call(capability, "open", detail=FileEdit(root))


class Root:
    """The folder that the tools stay in."""

    def __init__(self, root: str) -> None:
        with reporting(root):
            self.path = resolved(root)
            self._git = resolved(os.path.join(root, ".git"))
        if not os.path.isdir(self.path):
            raise failed(root, f"the workspace's root, {root}, is not a folder")
        self._guards, self._reading = current_machine().local(HandlerGuards), opening("Fs.read", self.path)

    def admits(self, path: str) -> bool:
        real = resolved(path)
        in_git = "/.git/" in f"/{path}/{real}/".casefold() or is_within(real, self._git)
        return is_within(real, self.path) and not in_git and self._guards.allow(self._reading, path)

    def admits_entry(self, path: str, entry: os.DirEntry[str]) -> bool:
        """As `admits`, for one of the `entries` of a folder. Only a link needs a look at the disk."""
        try:
            entry.name.encode()
            return self.admits(path if entry.is_symlink() else RealPath(path))
        except (OSError, UnicodeEncodeError):
            return False


@contextmanager
def entries(folder: str) -> Iterator[list[tuple[str, os.DirEntry[str]]]]:
    """What is in a resolved folder, by name, each with its path. No link can lead `entry.path` elsewhere."""
    above = folder.removesuffix(os.sep)
    with judged_by(folder.__eq__), reached(folder) as held:
        if held == folder and resolved(folder) != folder:  # only Linux can hold a folder
            raise PermissionError
        yield [(f"{above}/{entry.name}", entry) for entry in sorted(os.scandir(held), key=attrgetter("name"))]


def check_unmoved(path: str) -> None:
    if resolved(path) != path:
        raise failed(path, "a link has just been put on its way, so nothing was done")
