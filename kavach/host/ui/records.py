"""What the page shows, read from the agents' stores beside the processes that may be running them."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import islice
from typing import Any, TypeVar

from kavach.agents.answers import AnsweredBefore, BadAnswer, approvals_of, result_type, why_not_again
from kavach.agents.answers.details import details_of, review_of
from kavach.agents.answers.listing import printable_json
from kavach.agents.answers.queue import START
from kavach.agents.finished_call import VerdictKind
from kavach.agents.settings import Settings, settings_of
from kavach.agents.stores import StoreError, Unreachable
from kavach.agents.stores.rows import NEVER, Answer, ApprovalRow
from kavach.check.tree import Program
from kavach.check.types import UNIT
from kavach.data import json_text
from kavach.host.operator.in_cluster import InCluster, SharedStores
from kavach.host.operator.in_folder import InFolder
from kavach.host.operator.requests import answer_in, count_in, waiting_in
from kavach.host.operator.results import checked_outside
from kavach.host.operator.visit import Place, Visit
from kavach.host.serve.answer_body import AnswerBody
from kavach.host.serve.problems import Problem
from kavach.host.ui.access import Person
from kavach.host.ui.gauges import fixed_bounds, gauges
from kavach.interp.errors import NotDone
from kavach.observe.timelines.changes import Kept, Viewer
from kavach.project.project import Project

MOST_LISTED = 200
_LAG_MS = 10_000  # by which a timeline may be behind its store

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
        self._program = program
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
                roles = None if person.watches else person.roles
                theirs = list(islice(waiting_in(visit, roles), MOST_LISTED))
                counts.append(len(theirs) if len(theirs) < MOST_LISTED else count_in(visit, roles))
                return self._described(person, place, visit, theirs)

        requests, problems = self._from_each(oldest)
        requests.sort(key=lambda request: request["asked"])
        return {"requests": requests[:MOST_LISTED], "count": sum(counts), "problems": problems}

    def answer(self, person: Person, place: int, id: str, asked: int, body: AnswerBody) -> Json:
        """`asked` ties the answer to the request that was shown, should a new store have given its id out again.

        A request that the person may not see is refused as if there were none.
        """
        gone = Problem(409, f"{id} no longer waits: it was answered, withdrawn or ran out of time")
        with self._at(place).visit() as visit:
            found = (
                [r for r in visit.waiting(id=id) if (r.id, r.asked) == (id, asked) and person.sees(r)] if visit else []
            )
            if not (visit and found):
                raise gone
            if not person.may_answer(request := found[0]):
                raise Problem(403, f"{person.name} may not answer for {request.role}")
            answer = body.answer_to(request, person.name, self._with_program)
            try:
                receipt = answer_in(visit, request, answer)
            except AnsweredBefore as again:
                raise Problem(409, "; ".join(again.args)) from None
            except StoreError:
                raise
            except NotDone:
                raise gone from None
            return receipt.tree | {"live": visit.is_live, "later": " ".join(receipt.notes)}

    def events(self, person: Person, holding: str) -> Json:
        def listed(place: int) -> list[Json]:
            viewer = self._viewer(person, place)
            with self._timelines(place) as kept:
                rows = kept.events(MOST_LISTED, holding, viewer) if kept else []
            return self._placed(place, [row | {"result": ""} for row in rows])

        events, problems = self._from_each(listed)
        events.sort(key=lambda event: event["began"], reverse=True)
        return {"events": events[:MOST_LISTED], "history": self._deployment.history, "problems": problems}

    def timeline(self, person: Person, place: int, id: int) -> Json:
        where = self._at(place)
        viewer = self._viewer(person, place, id)
        with self._timelines(place) as kept:
            rows, steps = (kept.event(id, viewer), kept.steps(id)) if kept else ([], [])
        if not rows:
            raise Problem(404, "no timeline of this event is kept, or it is not yours to see")
        with where.visit() as visit:
            requests = visit.waiting(event=id) if visit else []
        holding = [request for request in requests if request.until != NEVER]  # not a doubt for which no call waits
        waiting = [{"call": request.call, "role": request.role, "asked": request.asked} for request in holding]
        steps = [step | {"verdict_kind": VerdictKind.of_stored(step["verdict"]).name.lower()} for step in steps]
        return {"event": self._placed(place, rows)[0], "steps": steps, "waiting": waiting}

    def limits(self) -> Json:
        def hours(place: int) -> list[Json]:
            with self._timelines(place) as kept:
                return kept.spend() if kept else []

        def limited(place: int) -> list[Json]:
            here = {name: agent for name, agent in self._agents.items() if self._place_of[name] == place}
            if not here or (program := self._program) is None:
                return []
            with self._places[place].visit() as visit:
                return [
                    {"name": name, "limits": gauges(program, name, rules, self._bounds, visit), "kept": settings.state}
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

    def _viewer(self, person: Person, place: int, event: int | None = None) -> Viewer | None:
        """A timeline may lag behind the store, so the events whose requests are new or in the inbox are named too."""
        if person.watches:
            return None
        if not person.roles:
            return Viewer(token=person.name)
        with self._places[place].visit() as visit:
            asking = [] if visit is None or event is None else visit.waiting(event=event)
            for after in [START, (visit.now - _LAG_MS, "")] if visit and event is None else []:
                assert visit is not None
                asking += islice(waiting_in(visit, person.roles, after), MOST_LISTED)
        return Viewer(roles=list(person.roles), events=[r.event for r in asking if person.may_answer(r)])

    def _described(self, person: Person, place: int, visit: Visit, requests: list[ApprovalRow]) -> list[Json]:
        sends = visit.sends({request.event for request in requests})
        return [
            {name: getattr(request, name) for name in ("id", "event", "agent", "call", "role", "why", "asked", "until")}
            | {"place": place, "sent": sends.get(request.event, ""), "live": visit.is_live}
            | {"doubt": self._doubt(request), "may_answer": person.may_answer(request)}
            | _particulars(request, person)
            for request in requests
        ]

    def _doubt(self, request: ApprovalRow) -> Json | None:
        if not request.doubt:
            return None
        wanted = result_type(self._program, request) if self._program else None
        doubt: Json = request.as_json()["doubt"]
        return doubt | {"result_type": None if wanted in (None, UNIT) else str(wanted)}

    def _with_program(self, check: Callable[[Program], Answer]) -> Answer:
        if self._program is None:
            hint = "start the page in the project, once `kavach check` passes"
            raise BadAnswer("a value cannot be checked without the program, which has its type", "result", hint)
        return checked_outside(self._program, check)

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


def _particulars(request: ApprovalRow, person: Person) -> Json:
    """Values go as JSON text, since a number that JavaScript has read may have lost digits."""
    details, review = details_of(request), review_of(request)
    sent = details["event"]["arguments"] if details else {}
    return {
        "doc": details.get("doc", ""),
        "sent_with": [[name, json_text.write(value)] for name, value in sent.items()],
        "needed": request.needed,
        "answers": [each._asdict() for each in approvals_of(request, request.asked)],
        "not_again": why_not_again(request, person.name),
        "review": review and {"type": review.type, "value": printable_json(review.value)},
    }
