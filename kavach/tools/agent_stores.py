"""Finds the stores of a program's agents, and opens them beside the process that may be running them."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from time import time_ns
from typing import NamedTuple

from kavach.agents.folder import unless_held
from kavach.agents.settings import settings_of
from kavach.agents.stores import Setting
from kavach.agents.stores.sqlite import FILE_NAME, SqliteStore
from kavach.check.tree import Program
from kavach.tools.entry import entry_for
from kavach.tools.loader import Loader
from kavach.tools.problems import BadInput, Problem
from kavach.tools.project import MANIFEST, find_project, inside, is_project
from kavach.tools.text_files import unreadable


class Visit(NamedTuple):
    """An open store. Unless its agent `is_live`, none can start until the visit ends."""

    folder: str
    store: SqliteStore
    is_live: bool
    now: int  # never before a time that the agent has seen


@contextmanager
def visit(folder: str) -> Iterator[Visit]:
    with closing(SqliteStore(os.path.join(folder, FILE_NAME))) as store, unless_held(folder) as is_free:
        seen = [int(row.value) for row in store.find(Setting, name="clock")]
        yield Visit(folder, store, not is_free, max([time_ns() // 1_000_000, *seen]))


def find_stores(path: str, loader: Loader) -> tuple[list[str], list[Problem]]:
    """The folders that have a store, for a program, a project or one agent's folder; and any warning."""
    if _has_store(path) and not is_project(path):
        return [path], []
    is_folder = os.path.isdir(path)
    if is_folder and not is_project(path):
        hint = "name a `.kav` file, a project's folder or an agent's folder"
        raise BadInput(f"`{path}` has neither a `{MANIFEST}` nor an agent's store", path, hint=hint)
    if not os.path.exists(path):
        raise BadInput(f"there is no file `{path}`", path)
    home = find_project(path).home
    file = inside(path, "src", "main.kav") if is_folder else path
    program = _program(file, loader)
    folders, warnings = [], []
    if program is not None:
        folders = [settings_of(agent.name, rules.written, home).folder for agent, rules in program.rules.items()]
    elif os.path.exists(file):
        message = f"`{file}` does not pass the check, so an agent with a `folder` of its own may be missing here"
        warnings = [Problem(message, file, hint="name that agent's folder in place of the program", level="warning")]
    if is_folder or program is None:
        folders += _folders_in(inside(home.root, home.agents_folder))
    return list({os.path.realpath(folder): folder for folder in folders if _has_store(folder)}.values()), warnings


def _program(file: str, loader: Loader) -> Program | None:
    try:
        return loader.load(entry_for(file, with_tests=False)).program
    except BadInput:
        return None


def _folders_in(folder: str) -> list[str]:
    try:
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise unreadable(folder, error) from None


def _has_store(folder: str) -> bool:
    """A folder that is closed to this user may have one, and opening it says why not."""
    try:
        os.lstat(os.path.join(folder, FILE_NAME))
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
