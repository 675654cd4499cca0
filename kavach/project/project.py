"""A project is a folder with a `kavach.toml`. Paths stay as the user would write them from the current folder."""

import os
from _thread import allocate_lock
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from kavach.agents.settings import Deployment
from kavach.named_tuple import NamedTuple
from kavach.project.text_files import read_text

MANIFEST = "kavach.toml"
ENV_FILE = ".env"
GENERATED = 100

_held: list[str] = []  # the variables that came from a `.env`, once for each project that is using them
_lock = allocate_lock()


class Project(NamedTuple):
    """A project's settings. With no `folder`, they are those of a file that is in no project."""

    folder: str | None = None
    ai: Mapping[str, str] = {}
    variables: Mapping[str, str] = {}
    deployment: Deployment = Deployment()
    generated: int = GENERATED  # calls of each function that gets a generated test

    @contextmanager
    def environment(self) -> Iterator[None]:
        """Sets the variables of `.env` that are not set already, for a while. Projects that overlap must agree."""
        with _lock:
            held = {name: value for name, value in self.variables.items() if name in _held or name not in os.environ}
            if clashes := [name for name, value in held.items() if os.environ.get(name, value) != value]:
                raise RuntimeError(f"another open program's `.env` gives {clashes[0]} a different value")
            os.environ.update(held)
            _held.extend(held)
        try:
            yield
        finally:
            with _lock:
                for name in held:
                    _held.remove(name)
                    if name not in _held:
                        os.environ.pop(name, None)


def inside(folder: str, *names: str) -> str:
    """A path with no `./` in front. Any `..` stays, since what comes before it may be a link."""
    return os.path.join(folder, *names).removeprefix(os.curdir + os.sep)


def folders_above(path: str) -> Iterator[str]:
    """The folder that `path` is or lies in, then each one above it."""
    folder = os.path.realpath(path if os.path.isdir(path) else os.path.dirname(path))
    while True:
        yield folder if os.path.isabs(path) else os.path.relpath(folder)
        if folder == (folder := os.path.dirname(folder)):
            return


def find_folder(path: str) -> str | None:
    return next((folder for folder in folders_above(path) if is_project(folder)), None)


def find_project(path: str) -> Project:
    """The project around a file or a folder."""
    folder = find_folder(path)
    if folder is None:
        return Project(deployment=Deployment(os.path.dirname(path)))
    from kavach.project.manifest import parse_manifest

    manifest_path, env_path = inside(folder, MANIFEST), inside(folder, ENV_FILE)
    ai, deployment, generated = parse_manifest(manifest_path, read_text(manifest_path))
    variables = {}
    if os.path.exists(env_path) and not os.path.isdir(env_path):  # Python users keep virtual environments there
        from kavach.project.env_file import parse_env

        variables = parse_env(env_path, read_text(env_path))
    generated = GENERATED if generated is None else generated
    return Project(folder, ai, variables, deployment._replace(root=folder), generated)


def is_project(folder: str) -> bool:
    return os.path.lexists(inside(folder, MANIFEST))
