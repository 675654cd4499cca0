"""What the page shows, read from the agents' stores beside the processes that may be running them."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from kavach.agents.finished_call import VerdictKind
from kavach.agents.settings import Settings, settings_of
from kavach.agents.stores import StoreError, Unreachable
from kavach.agents.stores.rows import Answer, ApprovalRow
from kavach.check.tree import Program
from kavach.host.operator.in_cluster import InCluster, SharedStores
from kavach.host.operator.in_folder import InFolder
from kavach.host.operator.visit import Place, Visit
from kavach.host.serve.problems import Problem
from kavach.host.ui.access import Person
from kavach.host.ui.gauges import fixed_bounds, gauges
from kavach.observe.timelines.changes import Kept
from kavach.project.project import Project

MOST_LISTED = 200

T = TypeVar("T")
Json = dict[str, Any]


class Records:
    """For one thread. A store is known to the page by its `place` in `_places`, which only grows.

    With `is_whole_project`, that takes in the cluster's stores of agents that the program does not declare.
    """

    def __init__(
        self, project: Project, program: Program | None, folders: Sequence[str], is_whole_project: bool
    ) -> None:
        self._deployment = deployment = project.deployment
        self._bounds = fixed_bounds(program) if program else {}
        self._shared = SharedStores(project)
        self._looks_for_more = is_whole_project and deployment.cluster is not None
        self._places: list[Place] = []
        self._known: dict[str, int] = {}  # by a folder's real path, or a name in the cluster
        declared = program.rules if program else {}
        self._agents = {a.name: (its, settings_of(a.name, its.written, deployment)) for a, its in declared.items()}
        self._place_of = {name: self._add(settings) for name, (_, settings) in self._agents.items()}
        for folder in folders:
            self._add_folder(folder)

    def close(self) -> None:
        for place in self._places:
            place.close()
        self._shared.close()

    def inbox(self, person: Person) -> Json:
        counts = []

        def oldest(place: int) -> list[Json]:
            with self._places[place].visit() as visit:
                if visit is None:
                    return []
                theirs = sorted([r for r in visit.waiting() if person.may_answer(r.role)], key=lambda r: r.asked)
                counts.append(len(theirs))
                return self._described(place, visit, theirs[:MOST_LISTED])

        requests, problems = self._from_each(oldest)
        requests.sort(key=lambda request: request["asked"])
        return {"requests": requests[:MOST_LISTED], "count": sum(counts), "problems": problems}

    def answer(self, person: Person, place: int, asked: int, answer: Answer) -> Json:
        """`asked` ties the answer to the request that was shown, should a new store have given its id out again."""
        with self._at(place).visit() as visit:
            found = [r for r in visit.waiting() if (r.id, r.asked) == (answer.id, asked)] if visit else []
            if found and not person.may_answer(found[0].role):
                raise Problem(403, f"{person.name} may not answer for {found[0].role}")
            if not (visit and found and visit.store.answer(answer)):
                raise Problem(409, f"{answer.id} no longer waits: it was answered, withdrawn or ran out of time")
            later = "" if visit.is_live else f"{found[0].agent} {visit.idle}. It acts on this {visit.later}."
            return {"live": visit.is_live, "later": later}

    def events(self, person: Person, holding: str) -> Json:
        def listed(place: int) -> list[Json]:
            with self._timelines(place) as kept:
                rows = kept.events(MOST_LISTED, holding) if kept else []
            return self._placed(place, [row | {"result": ""} for row in rows if person.may_see(row["name"])])

        events, problems = self._from_each(listed)
        events.sort(key=lambda event: event["began"], reverse=True)
        return {"events": events[:MOST_LISTED], "history": self._deployment.history, "problems": problems}

    def timeline(self, person: Person, place: int, id: int) -> Json:
        where = self._at(place)
        with self._timelines(place) as kept:
            rows, steps = (kept.event(id), kept.steps(id)) if kept else ([], [])
        if not rows or not person.may_see(rows[0]["name"]):
            raise Problem(404, "no timeline of this event is kept")
        with where.visit() as visit:
            waiting = self._described(place, visit, visit.waiting(event=id)) if visit else []
        steps = [step | {"verdict_kind": VerdictKind.of_stored(step["verdict"]).name.lower()} for step in steps]
        return {"event": self._placed(place, rows)[0], "steps": steps, "waiting": waiting}

    def limits(self) -> Json:
        def hours(place: int) -> list[Json]:
            with self._timelines(place) as kept:
                return kept.spend() if kept else []

        def limited(place: int) -> list[Json]:
            if not (here := {name: agent for name, agent in self._agents.items() if self._place_of[name] == place}):
                return []
            with self._places[place].visit() as visit:
                return [
                    {"name": name, "limits": gauges(name, rules, self._bounds, visit), "kept": settings.state}
                    for name, (rules, settings) in here.items()
                ]

        (spend, problems), (agents, more) = self._from_each(hours), self._from_each(limited)
        problems = list(dict.fromkeys(problems + more))
        return {"agents": agents, "spend": spend, "history": self._deployment.history, "problems": problems}

    def place_of(self, agent: str) -> int:
        return self._place_of[agent]

    def _add(self, settings: Settings) -> int:
        return self._add_shared(settings.shared_as) if settings.shared_as else self._add_folder(settings.folder)

    def _add_folder(self, folder: str) -> int:
        return self._numbered(path := os.path.realpath(folder), InFolder(path))

    def _add_shared(self, name: str) -> int:
        return self._numbered(name, InCluster(self._shared, name))

    def _numbered(self, key: str, place: Place) -> int:
        if key not in self._known:
            self._known[key] = len(self._places)
            self._places.append(place)
        return self._known[key]

    def _at(self, place: int) -> Place:
        if not 0 <= place < len(self._places):
            raise Problem(404, "there is no such agent")
        return self._places[place]

    def _timelines(self, place: int) -> AbstractContextManager[Kept | None]:
        return self._places[place].timelines() if self._deployment.history else nullcontext()

    def _placed(self, place: int, rows: list[Json]) -> list[Json]:
        self._places[place].add_states(rows)
        return [row | {"place": place} for row in rows]

    def _described(self, place: int, visit: Visit, requests: list[ApprovalRow]) -> list[Json]:
        sends = visit.sends({request.event for request in requests})
        return [
            {name: getattr(request, name) for name in ("id", "event", "agent", "call", "role", "why", "asked", "until")}
            | {"place": place, "sent": sends.get(request.event, ""), "live": visit.is_live}
            for request in requests
        ]

    def _from_each(self, read: Callable[[int], list[T]]) -> tuple[list[T], list[str]]:
        """A store that cannot be read does not hide the others. A server that is away is waited for only once."""
        found: list[T] = []
        problems: list[StoreError] = []
        try:
            for name in self._shared.names() if self._looks_for_more else ():
                self._add_shared(name)
        except StoreError as error:
            problems.append(error)
        for place, where in enumerate(self._places):
            try:
                if isinstance(where, InFolder) or not any(isinstance(problem, Unreachable) for problem in problems):
                    found += read(place)
            except StoreError as error:
                problems.append(error)
        return found, list(dict.fromkeys(map(str, problems)))
