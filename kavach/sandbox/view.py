"""Decides which folders a confined command sees, and which of them it can write."""

import os
import time
from enum import Enum, auto

from kavach.sandbox import git, system
from kavach.sandbox.installations import installations
from kavach.sandbox.paths import Route, follow, home, is_in, upwards
from kavach.sandbox.policy import Policy, Unavailable
from kavach.sandbox.search import status_of

OWN = ("/dev", "/proc")
_TEMPORARY = ("/tmp", "/var/tmp")

# The folders that commands of this process were given to write, each with the time of the first.
_written: dict[str, int] = {}


class Access(Enum):
    READ = auto()
    WRITE = auto()
    SCRATCH = auto()  # an empty folder in memory
    BLANK = auto()  # the same, but it cannot be written


class View:
    """The folders of one sandbox, by their real paths. The nearest of them above a path decides its access."""

    def __init__(self, policy: Policy) -> None:
        self.folders: dict[str, Access] = {"/": Access.WRITE if policy.keeps_files else Access.BLANK}
        self.folders |= dict.fromkeys(OWN, Access.SCRATCH)
        self.links: dict[str, str] = {}
        self.granted: dict[str, Route] = {}
        self.searched: set[str] = set()
        self.secrets: set[str] = set()
        self.home = os.path.realpath(home())
        for access, paths in ((Access.WRITE, policy.write), (Access.READ, policy.read)):
            for path in sorted(paths, key=os.path.realpath):
                self._grant(path, access)
                if repository := git.repository_of(self.granted[path].real):
                    self._grant(repository, access)
        if self.can_write("/sys"):
            self.folders["/sys"] = Access.READ
        if not policy.keeps_files:
            for folder in [folder for folder, access in self.folders.items() if access is Access.WRITE]:
                _written.setdefault(folder, time.time_ns() - 20_000_000)  # files are stamped by a coarser clock
            self._add_surroundings()
        self.searched = {path for path in self.searched if not is_in(os.path.dirname(path), self.searched - {path})}

    def mount_of(self, path: str) -> str:
        return next(each for each in upwards(path) if each in self.folders)

    def access(self, path: str) -> Access:
        return self.folders[self.mount_of(path)]

    def shows(self, path: str) -> bool:
        return self.access(path) in (Access.READ, Access.WRITE)

    def can_write(self, path: str) -> bool:
        return self.access(path) is Access.WRITE

    def temporary_folder(self) -> str:
        return next((path for path in _TEMPORARY if self.access(path) is not Access.READ), "/dev/shm")

    def _grant(self, path: str, access: Access) -> None:
        route = self.granted[path] = follow(path)
        if (link := _planted(route)) and not self.can_write(route.real):
            raise Unavailable(f"`{link}` has become a link, which a command may have made: grant where it leads")
        if route.real == "/dev" or is_in(route.real, {"/proc"}):
            raise Unavailable(f"`{path}` cannot be granted, as the sandbox has a /dev and a /proc of its own")
        self.links |= route.links
        self.searched.add(route.real)
        if not self.shows(route.real):
            self.folders[route.real] = access

    def _add_surroundings(self) -> None:
        granted = [path for path in self.folders if self.shows(path)]
        for path in system.FOLDERS:
            self._show(path)
        for path in filter(os.path.isdir, system.SOURCES):
            if not is_in(path, granted) and os.path.realpath(path) == path:
                self.folders[path] = Access.BLANK
        for path in _TEMPORARY:
            if not self.can_write(path):
                self.folders.setdefault(path, Access.SCRATCH)
        if self.home in ("/", "/usr/sbin", *system.FOLDERS, *system.PROGRAMS) or is_in(self.home, OWN):
            self.home = self.temporary_folder()
        elif not is_in(self.home, granted):
            self.folders[self.home] = Access.SCRATCH
            self.links |= follow(home()).links
        for path in granted:
            self._blank_around(path)
        found = installations()
        for path in sorted([*found.paths, *system.certificates()], key=len):
            self._show(path)
        for prefix, packages in found.editable.items():
            if not is_in(prefix, _written):  # or else a command could name any folder as a package
                self.searched.update(filter(None, map(self._show, packages)))
        self.secrets = {path for path in system.secrets() if not is_in(path, set(granted) - {"/"})}
        self.secrets |= {os.path.realpath(path) for path in found.credentials}

    def _show(self, path: str) -> str | None:
        """Lets a path be read. Gives its real path, if it was not in view."""
        route = follow(path)
        if not os.path.exists(route.real):
            return None
        self.links |= route.links
        if path not in system.FOLDERS and any(is_in(link, _written) for link in route.links):
            return None  # a command could have made that link
        if self.shows(route.real) or route.real in self.folders:
            return None
        self.folders[route.real] = Access.READ
        return route.real

    def _blank_around(self, granted: str) -> None:
        """Makes a write beside a granted folder fail, where it would seem to work and then be lost."""
        mount = self.mount_of(os.path.dirname(granted))
        first, is_deeper, _ = os.path.relpath(granted, mount).partition("/")
        is_for_tools = mount in OWN or first.startswith(".")  # as /dev/shm and ~/.cache are
        if self.folders[mount] is Access.SCRATCH and is_deeper and not is_for_tools:
            self.folders[f"{mount}/{first}"] = Access.BLANK


def _planted(route: Route) -> str | None:
    """A link on the way that was made after a command was let into its folder."""
    for link in route.links:
        since = [_written[folder] for folder in upwards(os.path.dirname(link)) if folder in _written]
        if since and (status := status_of(link)) and status.st_ctime_ns >= min(since):
            return link
    return None
