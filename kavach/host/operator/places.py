"""Finds the stores of a program's agents, and opens them beside the processes that may be running them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from time import time_ns
from typing import Protocol

from kavach.agents.settings import Settings, settings_of
from kavach.agents.stores import Store
from kavach.agents.stores.folder import unless_held
from kavach.agents.stores.rows import Answer, EventRow, Setting, forget_event
from kavach.agents.stores.sqlite import FILE_NAME, SqliteStore
from kavach.check.tree import Program
from kavach.project.entry import entry_for
from kavach.project.loader import Loader
from kavach.project.problems import BadInput, Problem
from kavach.project.project import MANIFEST, Project, find_project, inside, is_project
from kavach.project.text_files import unreadable


class Answering(Store, Protocol):
    def answer(self, answer: Answer) -> bool:
        """Whether it was the first."""


class Visit:
    """An open store in a folder. Unless its agent `is_live`, none can start until the visit ends."""

    later = "when it next starts"  # is when an agent that is not live goes on

    def __init__(self, place: str, store: Answering, is_live: bool, now: int) -> None:
        self.place = place
        self.store = store
        self.is_live = is_live
        self.now = now  # never before a time that the agent has seen

    def is_running(self, row: EventRow) -> bool:
        """A live agent runs every unfinished event, but for those that have stopped, which have a note."""
        return self.is_live and row.state == "unfinished" and not row.note

    def why_unfinished(self, row: EventRow) -> str:
        return row.note or "its process ended first; it goes on when the agent next starts"

    def version(self, row: EventRow) -> str:
        """Of the program that the event belongs to, where that is known."""
        return ""

    def retry(self, row: EventRow, agent: str) -> str:
        """Gives when it will run."""
        self.store.commit([row._replace(state="unfinished", strikes=0, note="an operator has asked for another try")])
        return f"when {agent} next starts, or is sent the same event"

    def remove(self, row: EventRow) -> None:
        self.store.commit(forget_event(row.id))


@contextmanager
def visit(folder: str, store: SqliteStore) -> Iterator[Visit]:
    with unless_held(folder) as is_free:
        seen = [int(row.value) for row in store.find(Setting, name="clock")]
        yield Visit(folder, store, not is_free, max([time_ns() // 1_000_000, *seen]))


@contextmanager
def open_and_visit(folder: str) -> Iterator[Visit]:
    with closing(SqliteStore(os.path.join(folder, FILE_NAME))) as store, visit(folder, store) as found:
        yield found


class Places:
    """Where a program, a project or one agent's folder keeps its agents."""

    def __init__(self, path: str, loader: Loader) -> None:
        self.project = Project()
        self.program: Program | None = None
        self.agents: dict[str, Settings] = {}  # those that the program declares
        self.folders = [path]  # that have a store
        self.is_whole_project = False  # and so takes in agents that the program does not declare
        self.warnings: list[Problem] = []
        if not _has_store(path) or is_project(path):
            self._look(path, loader)

    def _look(self, path: str, loader: Loader) -> None:
        is_folder = os.path.isdir(path)
        if is_folder and not is_project(path):
            hint = "name a `.kav` file, a project's folder or an agent's folder"
            raise BadInput(f"`{path}` has neither a `{MANIFEST}` nor an agent's store", path, hint=hint)
        if not os.path.exists(path):
            raise BadInput(f"there is no file `{path}`", path)
        self.project = find_project(path)
        deployment, file = self.project.deployment, inside(path, "src", "main.kav") if is_folder else path
        self.program = program = program_in(file, loader)
        if program is not None:
            self.agents = {a.name: settings_of(a.name, rules.written, deployment) for a, rules in program.rules.items()}
        elif os.path.exists(file) and deployment.cluster is None:
            message = f"`{file}` does not pass the check, so an agent with a `folder` of its own may be missing here"
            hint = "name that agent's folder in place of the program"
            self.warnings = [Problem(message, file, hint=hint, level="warning")]
        self.is_whole_project = is_folder or program is None
        folders = [settings.folder for settings in self.agents.values()]
        if self.is_whole_project:
            folders += _folders_in(inside(deployment.root, deployment.agents_folder))
        self.folders = list({os.path.realpath(folder): folder for folder in folders if _has_store(folder)}.values())


def program_in(file: str, loader: Loader) -> Program | None:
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
