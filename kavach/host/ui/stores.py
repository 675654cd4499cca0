"""The stores of a project's agents, which the page reaches beside the processes that may be running them."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from kavach.agents.settings import Settings, settings_of
from kavach.agents.stores import StoreError, Unreachable
from kavach.check.tree import Program
from kavach.host.operator.in_cluster import InCluster, SharedStores
from kavach.host.operator.in_folder import InFolder
from kavach.host.operator.visit import Place
from kavach.observe.timelines.changes import Kept
from kavach.project.project import Project

T = TypeVar("T")


class Stores:
    """Every place where an agent of the project keeps its store. For one thread.

    With `is_whole_project`, that takes in the cluster's stores of agents that the program does not declare.
    """

    def __init__(
        self, project: Project, program: Program | None, folders: Sequence[str], is_whole_project: bool
    ) -> None:
        self.project, self.program = project, program
        deployment, declared = project.deployment, program.rules if program else {}
        self._shared = SharedStores(project)
        self._looks_for_more = is_whole_project and deployment.cluster is not None
        self._places: dict[str, Place] = {}  # by a folder's real path, or a name in the cluster
        self.agents = {agent.name: settings_of(agent.name, its.written, deployment) for agent, its in declared.items()}
        self.place_of = {name: self._add(settings) for name, settings in self.agents.items()}
        for folder in folders:
            self._add_folder(folder)

    def close(self) -> None:
        for place in self._places.values():
            place.close()
        self._shared.close()

    @property
    def places(self) -> list[Place]:
        """Those known so far. The list only grows."""
        return list(self._places.values())

    def holding(self, id: str) -> list[Place]:
        """Where to look for an agent, an event such as `Desk-7`, or a request such as `Desk-7-2`.

        That is its agent's place, and then those that belong to no declared agent. Check the name of what is found.
        """
        own = self.place_of.get(id.partition("-")[0])
        if own is None:
            self._look_for_more()
        undeclared = [place for place in self.places if place not in self.place_of.values()]
        return [own, *undeclared] if own else undeclared

    def timelines(self, place: Place) -> AbstractContextManager[Kept | None]:
        return place.timelines() if self.project.deployment.history else nullcontext()

    def from_each(self, read: Callable[[Place], Iterable[T]]) -> tuple[list[T], list[str]]:
        """What `read` finds in every place, and why some could not be read.

        A store that cannot be read does not hide the others. A server that is away is waited for only once.
        """
        found: list[T] = []
        problems: list[StoreError] = []
        try:
            self._look_for_more()
        except StoreError as error:
            problems.append(error)
        for place in self.places:
            try:
                if isinstance(place, InFolder) or not any(isinstance(problem, Unreachable) for problem in problems):
                    found += read(place)
            except StoreError as error:
                problems.append(error)
        return found, list(dict.fromkeys(map(str, problems)))

    def _look_for_more(self) -> None:
        for name in self._shared.names() if self._looks_for_more else ():
            self._add_shared(name)

    def _add(self, settings: Settings) -> Place:
        return self._add_shared(settings.shared_as) if settings.shared_as else self._add_folder(settings.folder)

    def _add_folder(self, folder: str) -> Place:
        return self._places.setdefault(path := os.path.realpath(folder), InFolder(path))

    def _add_shared(self, name: str) -> Place:
        return self._places.setdefault(name, InCluster(self._shared, name))
