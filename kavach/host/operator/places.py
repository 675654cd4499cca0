"""Finds where a program's agents have their stores."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from kavach.agents.settings import Settings, settings_of
from kavach.agents.stores.sqlite import FILE_NAME
from kavach.check.tree import Program
from kavach.host.operator.in_cluster import SharedStores
from kavach.project.entry import entry_for
from kavach.project.loader import Loader
from kavach.project.problems import BadInput, Problem
from kavach.project.project import MANIFEST, Project, find_project, inside, is_project
from kavach.project.text_files import unreadable

if TYPE_CHECKING:
    from kavach.agents.stores.postgres import PostgresStore


class Places:
    """Where a program, a project or one agent's folder keeps its agents."""

    def __init__(self, path: str) -> None:
        self.project = Project()
        self.program: Program | None = None
        self.agents: dict[str, Settings] = {}  # those that the program declares
        self.folders = [path]  # that have a store
        self.is_whole_project = False  # and so takes in agents that the program does not declare
        self.warnings: list[Problem] = []
        if not _has_store(path) or is_project(path):
            self._look(path)
        self.shared = SharedStores(self.project)

    @classmethod
    def of(cls, project: Project, program: Program, is_whole_project: bool) -> Places:
        """Those of a program that has been loaded already. Its files are not read again."""
        places = cls.__new__(cls)
        places.project, places.warnings, places.shared = project, [], SharedStores(project)
        places._take(program, is_whole_project and project.folder is not None)
        return places

    def shared_stores(self) -> list[PostgresStore]:
        """Those that exist in the cluster. Close `shared` afterwards."""
        declared = dict.fromkeys([settings.shared_as for settings in self.agents.values() if settings.shared_as])
        return list(filter(None, map(self.shared.find, self.shared.names() if self.is_whole_project else declared)))

    def _look(self, path: str) -> None:
        is_folder = os.path.isdir(path)
        if is_folder and not is_project(path):
            hint = "name a `.kav` file, a project's folder or an agent's folder"
            raise BadInput(f"`{path}` has neither a `{MANIFEST}` nor an agent's store", path, hint=hint)
        if not os.path.exists(path):
            raise BadInput(f"there is no file `{path}`", path)
        self.project = find_project(path)
        deployment, file = self.project.deployment, inside(path, "src", "main.kav") if is_folder else path
        program = _program_in(file)
        if program is None and os.path.exists(file) and deployment.cluster is None:
            message = f"`{file}` does not pass the check, so an agent with a `folder` of its own may be missing here"
            hint = "name that agent's folder in place of the program"
            self.warnings = [Problem(message, file, hint=hint, level="warning")]
        self._take(program, is_folder or program is None)

    def _take(self, program: Program | None, is_whole_project: bool) -> None:
        deployment, declared = self.project.deployment, program.rules if program else {}
        self.program, self.is_whole_project = program, is_whole_project
        self.agents = {a.name: settings_of(a.name, rules.written, deployment) for a, rules in declared.items()}
        folders = [settings.folder for settings in self.agents.values()]
        if self.is_whole_project:
            folders += _folders_in(inside(deployment.root, deployment.agents_folder))
        self.folders = list({os.path.realpath(folder): folder for folder in folders if _has_store(folder)}.values())


def _program_in(file: str) -> Program | None:
    try:
        return Loader().load(entry_for(file, with_tests=False)).program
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
