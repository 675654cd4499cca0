"""Effect handlers that keep `std.fs` away from paths.

A guard judges where a path really leads, after `..` and links. It does so when the call reaches it, and again just
before the call runs, since a handler below may have made it wait. Each guard only refuses and then asks its parent,
so a stack of them allows only what all of them allow.
"""

import os
from collections.abc import Iterable
from functools import cache, cached_property

from kavach.check.symbols import Grant
from kavach.interp.effects import Call, FileEdit, Handler
from kavach.interp.errors import Failure
from kavach.interp.running import located
from kavach.interp.values import Value
from kavach.natives.fs.importable import PYTHON_SUFFIXES, importable
from kavach.natives.fs.paths import RealPath, denied, entry, fixed_part, is_within, of_process, reporting, resolved
from kavach.natives.fs.reaching import judged_by
from kavach.sandbox.policy import is_dotenv

Paths = Iterable[str | os.PathLike[str]]


class Guard:
    """A handler that refuses some paths. The first argument of every `Fs` call is its path."""

    def __init__(self, parent: Handler) -> None:
        self.parent = parent

    def allows(self, call: Call, path: str) -> bool:
        raise NotImplementedError

    def all_allow(self, call: Call, path: str) -> bool:
        """Whether this guard and those straight below it do."""
        return self.allows(call, path) and (not isinstance(self.parent, Guard) or self.parent.all_allow(call, path))

    def perform(self, call: Call) -> Value:
        if not call.is_on_files:
            return self.parent.perform(call)
        if not self._admits(call):
            return False
        run = call.run
        assert run is not None

        def guarded() -> Value:
            if not self._admits(call):
                return False
            with judged_by(lambda real: self.allows(call, real)):
                return self._visible(call, run()) if call.method == "glob" else run()

        call.run = guarded
        return self.parent.perform(call)

    def _admits(self, call: Call) -> bool:
        """Fails a refused call, except that it gives False for `exists`, which cannot fail."""
        path = call.arguments[0]
        try:
            with reporting(path):
                if not self.allows(call, fixed_part(path) if call.method == "glob" else path):
                    raise denied(path)
        except Failure:
            if call.method == "exists":
                return False
            raise
        return True

    def _visible(self, call: Call, matches: list[str]) -> list[str]:
        """The matches that stay allowed all the way: one that leaves and comes back would show names from outside."""
        start = fixed_part(call.arguments[0])

        @cache
        def spelled(path: str) -> str:
            """As a `RealPath` if it has no link, so that each folder is looked at once."""
            if len(path) <= len(start):
                real = resolved(path)
                return RealPath(real) if real == os.path.abspath(located(path or os.curdir)) else path
            folder, name = os.path.split(path)
            if type(above := spelled(folder)) is not RealPath or name in ("", os.curdir, os.pardir):
                return path
            return path if os.path.islink(real := os.path.join(above, name)) else RealPath(real)

        @cache
        def visible(path: str) -> bool:
            try:
                return len(path) <= len(start) or (visible(os.path.dirname(path)) and self.allows(call, spelled(path)))
            except OSError:
                return False

        return [path for path in matches if visible(path)]


class Confined(Guard):
    """The guard for `uses Fs("./data")` and `can Fs.read("./data")`. It keeps a call in the folders granted to it."""

    def __init__(self, parent: Handler, grants: Iterable[Grant]) -> None:
        super().__init__(parent)
        self._roots = [(grant, root) for grant in grants if (root := _root(grant))]

    def allows(self, call: Call, path: str) -> bool:
        real = entry(path) if call.method == "remove" else resolved(path)
        for grant, root in self._roots:
            if is_within(real, root) and (grant.covers(call.capability) or grant.name == f"Fs.{call.method}"):
                return True
        return False


def _root(grant: Grant) -> str | None:
    """None for a folder that cannot be resolved, which therefore grants nothing."""
    try:
        return os.sep if grant.root is None else resolved(grant.root)
    except (OSError, ValueError):
        return None


class Protected(Guard):
    """The guard that keeps an agent from files of keys and `unreadable` paths, and from writing `unwritable` ones.

    Nor may it write inside `.git`, whose hooks and settings name programs that Git runs outside any sandbox.
    Letter case is ignored, as some file systems ignore it.
    """

    def __init__(self, parent: Handler, unreadable: Paths, unwritable: Paths) -> None:
        super().__init__(parent)
        self._unreadable = _prefixes(unreadable)
        self._unwritable = _prefixes(unwritable) + self._unreadable

    def allows(self, call: Call, path: str) -> bool:
        is_read = call.capability == "Fs.read"
        refused = self._unreadable if is_read else self._unwritable
        for each in _spellings(path):
            if _holds_keys(each) or (each + os.sep).startswith(refused) or (not is_read and _is_gits(each)):
                return False
        return True


def _prefixes(paths: Paths) -> tuple[str, ...]:
    """Each spelling of each path, with a `/` at its end."""
    return tuple({os.path.join(spelling, "") for path in paths for spelling in _spellings(of_process(path))})


class NoPython(Guard):
    """The guard that refuses writes of whatever the program's Python `modules` could later import from `folder`.

    `folder` is on `sys.path`, and libraries try to import names that are not installed. So whoever chooses the name of
    a file or a folder in it can have code run. That leaves the subfolders which the program itself has named, in a
    grant or as a workspace, and which its modules do not import.
    """

    def __init__(self, parent: Handler, folder: str, modules: Iterable[str], grants: Iterable[Grant]) -> None:
        super().__init__(parent)
        self._folder, self._modules = of_process(folder), modules
        self._roots = _spellings(self._folder)
        self._granted = [root for grant in grants if (root := _root(grant))]

    def allows(self, call: Call, path: str) -> bool:
        if call.capability == "Fs.read":
            return True
        code = [each for each in _spellings(path) if each.endswith(PYTHON_SUFFIXES) and _is_in(each, self._roots)]
        if not code:
            return True
        named = [*self._granted, *([call.detail.root] if isinstance(call.detail, FileEdit) else [])]
        return all(_is_in(each, self._below_root(named)) and not _is_in(each, self._imported) for each in code)

    @cached_property
    def _imported(self) -> set[str]:
        return {each for path in importable(self._folder, self._modules) for each in _spellings(path)}

    def _below_root(self, folders: list[str]) -> set[str]:
        return {each for folder in folders for each in _spellings(folder) if _is_in(each, self._roots)} - self._roots


def _is_in(path: str, folders: Iterable[str]) -> bool:
    return any(is_within(path, folder) for folder in folders)


def _spellings(path: str) -> set[str]:
    """The path as written counts too, or a link to a protected file could be removed and a file put in its place."""
    if type(path) is RealPath:
        return {path.casefold()}
    return {form.casefold() for form in (os.path.abspath(located(path or os.curdir)), entry(path), resolved(path))}


def _is_gits(path: str) -> bool:
    return ".git" in path.split(os.sep)


def _holds_keys(path: str) -> bool:
    name = path.rpartition(os.sep)[2]
    return is_dotenv(name) or (name == "environ" and is_within(path, "/proc"))
