"""Finds what the programs on Kavach's PATH need in order to run.

The folder above a `bin` is often a home or a project, so it counts only with a mark of an installation in it. Links and
settings in a `bin` may have been written by an earlier command, so they can lead to programs and to installations, but
never to other files.
"""

import os
import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from glob import escape, glob
from typing import NamedTuple

from kavach.sandbox import system
from kavach.sandbox.paths import follow, home, is_in, link_text, names_in, text_of, upwards
from kavach.sandbox.search import status_of

_MARKS = (
    *("pyvenv.cfg", "conda-meta", "lib/python3*/os.py", "lib/pypy3*", "include/node", "lib/node_modules"),
    *("lib/rustlib", "pkg/tool", "lib/jvm.cfg", "lib/ruby", "lib/gcc", "lib/clang", "lib/perl5", "Cellar"),
)
_PARTS = ("bin", "sbin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
_PROJECT_MARKS = (".git", ".env", "kavach.toml", "pyproject.toml", "package.json")
_BINS = ("bin", "sbin", "shims", "condabin")
_MAPPED_SOURCE = re.compile(r"'(/[^']+)'")


class Installations(NamedTuple):
    paths: list[str]
    editable: dict[str, list[str]]
    """For an environment, the Python packages that it imports from their source folders."""
    credentials: set[str]


def installations() -> Installations:
    folders = [folder for folder in os.environ.get("PATH", "").split(":") if os.path.isabs(folder)]
    stamps = [(status := status_of(os.path.realpath(folder))) and status.st_ctime_ns for folder in folders]
    return _installations(tuple(folders), home(), os.environ.get("RUSTUP_HOME", ""), tuple(stamps))


def own_python() -> str:
    """Kavach's interpreter, outside any virtual environment."""
    return os.path.realpath(getattr(sys, "_base_executable", sys.executable))


@lru_cache(maxsize=8)
def _installations(folders: tuple[str, ...], home: str, rustup: str, _stamps: object) -> Installations:
    finder = _Finder(os.path.realpath(home), rustup or f"{home}/.rustup")
    finder.add_program(own_python())
    for folder in folders:
        finder.add_folder(folder)
    places = [place for path in finder.paths for place in (path, f"{path}/etc")]
    files = [f"{place}/{name}" for place in places if not is_in(place, system.FOLDERS) for name in names_in(place)]
    return Installations(list(finder.paths), finder.editable, set(filter(system.holds_credentials, files)))


class _Finder:
    def __init__(self, home: str, rustup: str) -> None:
        self.paths: dict[str, None] = {}
        self.editable: dict[str, list[str]] = {}
        self._shared = {*upwards(home), f"{home}/.local", f"{home}/.local/share", "/opt", "/tmp", "/var", "/srv"}
        self._rustup = rustup
        self._prefixes: dict[str, bool] = {}
        self._listed: set[str] = set()

    def add_folder(self, folder: str) -> None:
        """One on PATH."""
        real = os.path.realpath(folder)
        prefix, name = os.path.split(real)
        if not os.path.isdir(real) or self._is_personal(real):
            return
        self.paths[folder] = None
        if name == ".bin" and prefix.endswith("/node_modules"):
            self.paths[prefix] = None
        elif name in _BINS:
            self._add_prefix(prefix)
        if os.path.exists(f"{real}/rustup") and os.path.isdir(f"{self._rustup}/toolchains"):
            self.paths[self._rustup] = None
        if real not in self._listed:
            self._listed.add(real)
            for each in names_in(real):
                target = link_text(f"{real}/{each}")
                if target and "/" in target:
                    self.add_program(f"{real}/{each}")

    def add_program(self, path: str) -> None:
        real = os.path.realpath(path)
        if is_in(real, system.FOLDERS) and is_in(path, system.FOLDERS):
            return
        if not os.path.isfile(real) or not os.access(real, os.X_OK):
            return
        # A link may pass through a virtual environment on its way to that one's Python.
        for step in [*follow(path).links, real]:
            if "/bin/" in step:
                self._add_prefix(os.path.dirname(os.path.dirname(step)))
        modules, is_module, _ = real.partition("/lib/node_modules/")
        if is_module:
            self.paths[f"{modules}/lib/node_modules"] = None
        if is_in(real, self.paths) or text_of(real).startswith(("#!", "\x7fELF")):
            self.paths[path] = None

    def _add_prefix(self, prefix: str) -> bool:
        """Adds the folder above a `bin`, if it is an installation."""
        if prefix not in self._prefixes:
            self._prefixes[prefix] = True
            self._prefixes[prefix] = not is_in(prefix, system.FOLDERS) and self._add_new_prefix(prefix)
        return self._prefixes[prefix]

    def _add_new_prefix(self, prefix: str) -> bool:
        if prefix in self._shared:
            self.paths |= dict.fromkeys(glob(f"{escape(prefix)}/lib/python3*"))  # `pip install --user`
            return False
        names = set(names_in(prefix))
        is_manager = "shims" in names and bool(names & {"versions", "installs"})
        if not is_manager and not any(glob(f"{escape(prefix)}/{mark}") for mark in _MARKS):
            return False
        if is_manager or "Cellar" in names or not ("pyvenv.cfg" in names or self._is_personal(prefix)):
            self.paths[prefix] = None
        else:
            parts = [*_PARTS, "share"]
            self.paths |= {f"{prefix}/{part}": None for part in parts if _stays_in(f"{prefix}/{part}", prefix)}
        for base in re.findall(r"(?m)^home *= *(/.*)$", text_of(f"{prefix}/pyvenv.cfg")):
            if self._add_prefix(os.path.dirname(os.path.realpath(base))) and os.path.basename(base) == "bin":
                self.paths[base] = None
        self.editable[prefix] = list(self._editable(prefix))
        return True

    def _editable(self, prefix: str) -> Iterator[str]:
        """A path file often names a whole project, of which only the packages are wanted."""
        site = f"{escape(prefix)}/lib/python3*/site-packages"
        for file in glob(f"{site}/*.pth"):
            for folder in filter(os.path.isabs, text_of(file).splitlines()):
                yield from map(os.path.dirname, glob(f"{escape(folder)}/*/__init__.py"))
        for file in glob(f"{site}/__editable___*_finder.py"):
            for mapping in re.findall(r"(?m)^MAPPING\b.*", text_of(file)):
                for source in _MAPPED_SOURCE.findall(mapping):
                    if os.path.isfile(f"{source}.py"):
                        yield f"{source}.py"
                    elif os.path.isdir(source) and not self._is_personal(os.path.realpath(source)):
                        yield source

    def _is_personal(self, folder: str) -> bool:
        """Whether it is a home, a project, or a folder that holds those."""
        return folder in self._shared or any(os.path.lexists(f"{folder}/{mark}") for mark in _PROJECT_MARKS)


def _stays_in(path: str, folder: str) -> bool:
    return os.path.exists(path) and is_in(os.path.dirname(os.path.realpath(path)), {folder})
