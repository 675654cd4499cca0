"""What the page shows, read from the agents' folders beside the process that may be running them."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar

from kavach.agents.settings import settings_of
from kavach.agents.stores import Answer, EventRow, Request, StoreError
from kavach.agents.stores.sqlite import FILE_NAME, SqliteStore
from kavach.check.tree import Program
from kavach.host.serve.problems import Problem
from kavach.host.ui.access import Person
from kavach.host.ui.gauges import fixed_bounds, gauges
from kavach.tools import agent_stores, timeline_file
from kavach.tools.agent_stores import Visit
from kavach.tools.project import Project
from kavach.tools.timeline_file import TimelineFile

MOST_LISTED = 200

T = TypeVar("T")
Json = dict[str, Any]


class Records:
    """For one thread. A store stays open, since opening checks all of it, but a folder is locked only for a moment.

    A folder is known to the page by its `place` in `_folders`.
    """

    def __init__(self, project: Project, program: Program | None, folders: Sequence[str]) -> None:
        self._home = project.home
        self._agents = [
            (agent.name, rules, settings_of(agent.name, rules.written, project.home))
            for agent, rules in (program.rules if program else {}).items()
        ]
        self._bounds = fixed_bounds(program) if program else {}
        named = [*[settings.folder for _, _, settings in self._agents], *folders]
        self._folders = list(dict.fromkeys(map(os.path.realpath, named)))
        self._open: dict[str, tuple[int, SqliteStore]] = {}

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1][1].close()

    def inbox(self, person: Person) -> Json:
        counts = []

        def oldest(place: int, folder: str) -> list[Json]:
            with self._visit(folder) as visit:
                if visit is None:
                    return []
                theirs = sorted([r for r in _waiting(visit) if person.may_answer(r.role)], key=lambda r: r.asked)
                counts.append(len(theirs))
                return [_described(place, visit, request) for request in theirs[:MOST_LISTED]]

        requests, problems = self._from_each(oldest)
        requests.sort(key=lambda request: request["asked"])
        return {"requests": requests[:MOST_LISTED], "count": sum(counts), "problems": problems}

    def answer(self, person: Person, place: int, asked: int, answer: Answer) -> Json:
        """`asked` ties the answer to the request that was shown, should a new store have given its id out again."""
        with self._visit(self._folder(place)) as visit:
            found = [r for r in _waiting(visit) if (r.id, r.asked) == (answer.id, asked)] if visit else []
            if found and not person.may_answer(found[0].role):
                raise Problem(403, f"{person.name} may not answer for {found[0].role}")
            if not (visit and found and visit.store.answer(answer)):
                raise Problem(409, f"{answer.id} no longer waits: it was answered, withdrawn or ran out of time")
            return {"live": visit.is_live}

    def events(self, person: Person, holding: str) -> Json:
        def listed(place: int, folder: str) -> list[Json]:
            with self._timelines(folder) as file:
                rows = file.events(MOST_LISTED, holding) if file else []
            return self._placed(place, [row | {"result": ""} for row in rows if person.may_see(row["name"])])

        events, problems = self._from_each(listed)
        events.sort(key=lambda event: event["began"], reverse=True)
        return {"events": events[:MOST_LISTED], "history": self._home.history, "problems": problems}

    def timeline(self, person: Person, place: int, id: int) -> Json:
        folder = self._folder(place)
        with self._timelines(folder) as file:
            rows, steps = (file.event(id), file.steps(id)) if file else ([], [])
        if not rows or not person.may_see(rows[0]["name"]):
            raise Problem(404, "no timeline of this event is kept")
        with self._visit(folder) as visit:
            waiting = [_described(place, visit, r) for r in _waiting(visit) if r.event == id] if visit else []
        return {"event": self._placed(place, rows)[0], "steps": steps, "waiting": waiting}

    def limits(self) -> Json:
        def hours(_: int, folder: str) -> list[Json]:
            with self._timelines(folder) as file:
                return file.spend() if file else []

        spend, problems = self._from_each(hours)
        agents = []
        for name, rules, settings in self._agents:
            try:
                with self._visit(os.path.realpath(settings.folder)) as visit:
                    limits = gauges(name, rules, self._bounds, visit)
                agents.append({"name": name, "limits": limits, "kept": settings.state})
            except StoreError as error:
                problems.append(str(error))
        return {"agents": agents, "spend": spend, "history": self._home.history, "problems": problems}

    def place_of(self, agent: str) -> int:
        folder = next(settings.folder for name, _, settings in self._agents if name == agent)
        return self._folders.index(os.path.realpath(folder))

    def _placed(self, place: int, rows: list[Json]) -> list[Json]:
        """The store says whether an event without an end runs, waits for a person, or waits for its process."""
        if any(row["ended"] is None for row in rows):
            with self._visit(self._folders[place]) as visit:
                asking = {request.event for request in _waiting(visit)} if visit else set()
                state = "running" if visit and visit.is_live else "suspended"
            for row in [row for row in rows if row["ended"] is None]:
                row["state"] = "waiting" if row["id"] in asking else state
        return [row | {"place": place} for row in rows]

    def _from_each(self, read: Callable[[int, str], list[T]]) -> tuple[list[T], list[str]]:
        """A folder that cannot be read does not hide the others."""
        found, problems = [], []
        for place, folder in enumerate(self._folders):
            try:
                found += read(place, folder)
            except StoreError as error:
                problems.append(str(error))
        return found, problems

    def _folder(self, place: int) -> str:
        if not 0 <= place < len(self._folders):
            raise Problem(404, "there is no such agent")
        return self._folders[place]

    @contextmanager
    def _visit(self, folder: str) -> Iterator[Visit | None]:
        """None until the agent has made its store."""
        path, inode = os.path.join(folder, FILE_NAME), None
        try:
            with suppress(FileNotFoundError):
                inode = os.stat(path).st_ino
        except OSError as error:
            raise StoreError(f"the store {path} can't be read: {error.strerror}") from None
        if folder in self._open and self._open[folder][0] != inode:
            self._open.pop(folder)[1].close()
        if inode is None:
            yield None
            return
        if folder not in self._open:
            self._open[folder] = inode, SqliteStore(path)
        with agent_stores.visit(folder, self._open[folder][1]) as found:
            yield found

    @contextmanager
    def _timelines(self, folder: str) -> Iterator[TimelineFile | None]:
        path = os.path.join(folder, timeline_file.FILE_NAME)
        if not self._home.history or not os.path.exists(path):
            yield None
            return
        try:
            with closing(TimelineFile(folder)) as file:
                file.price()
                yield file
        except sqlite3.Error as error:
            raise StoreError(f"{path} can't be read: {error}") from None


def _waiting(visit: Visit) -> list[Request]:
    """Without a journal, a request ends with the process that made it."""
    unanswered = [request for request in visit.store.find(Request, answer="") if request.until > visit.now]
    return [r for r in unanswered if visit.is_live or visit.store.find(EventRow, id=r.event)]


def _described(place: int, visit: Visit, request: Request) -> Json:
    sent = [row.shown for row in visit.store.find(EventRow, id=request.event)]
    fields = {
        name: getattr(request, name) for name in ("id", "event", "agent", "call", "role", "why", "asked", "until")
    }
    return fields | {"place": place, "sent": "".join(sent), "live": visit.is_live}
