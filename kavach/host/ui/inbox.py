"""The list of the requests that wait, in all of a project's stores, a page at a time."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import NamedTuple

from starlette.requests import Request
from starlette.routing import Route

from kavach.agents.answers import approvals_of, why_not_again
from kavach.agents.answers.deadlines import FRONT, Deadlines, Kind, Position, Stretch, Verdicts, joined, kind_of
from kavach.agents.stores.briefs import brief_of
from kavach.agents.stores.orders import standing_still
from kavach.agents.stores.rows import NEVER, ApprovalRow
from kavach.data.folding import Terms, terms_of
from kavach.host.operator.logs import agent_of
from kavach.host.operator.requests import count_in, deadlines_in
from kavach.host.operator.visit import Place, Visit
from kavach.host.serve.problems import Problem
from kavach.host.ui.access import Person
from kavach.host.ui.api import Api, Json, route
from kavach.host.ui.stores import Stores

PAGE = 50
_LONGEST_SEARCH = 500
_MOST_SEARCHES = 32  # that are remembered, each of one store


class Wanted(NamedTuple):
    """Which requests a person asks for."""

    terms: Terms
    role: str
    agent: str
    kind: Kind | None
    after: Position
    shown: frozenset[str]  # the ids on their screen, of which they are told wherever those now are


class Part(NamedTuple):
    """What one store adds to a page."""

    stretch: Stretch
    rows: dict[Position, Json]
    soonest: list[tuple[int, str]]  # each the time left and an id, whatever the filters
    roles: set[str]
    agent: str


def routes(api: Api) -> list[Route]:
    inbox = Inbox()

    async def page(request: Request) -> Json:
        return await api.read(inbox.page, api.who(request), _wanted(request.query_params))

    async def following(request: Request) -> Json:
        person, given = api.who(request), request.query_params
        return await api.read(inbox.following, person, _wanted(given), given.get("from", ""))

    return [route("GET", "/api/inbox", page), route("GET", "/api/inbox/next", following)]


def count(stores: Stores, person: Person) -> tuple[int, list[str]]:
    """How many requests wait that the person may see, and why some stores could not be read."""

    def counted(place: Place) -> list[int]:
        with place.visit() as visit:
            return [count_in(visit, _roles_seen(person))] if visit else []

    counts, problems = stores.from_each(counted)
    return sum(counts), problems


class Inbox:
    """The pages of the list. It remembers what recent searches have found, so that a poll reads no text again."""

    def __init__(self) -> None:
        self._verdicts = lru_cache(_MOST_SEARCHES)(_no_verdicts)

    def page(self, stores: Stores, person: Person, wanted: Wanted) -> Json:
        """The roles and agents to filter by come only with a first drawing, which has nothing `shown`."""
        parts, problems = stores.from_each(lambda place: self._part(place, person, wanted))
        stretch = joined([part.stretch for part in parts], PAGE + 1)
        rows = {position: row for part in parts for position, row in part.rows.items()}
        listed = [rows.pop(position) for position in stretch.after[:PAGE] if position in rows]
        on_screen = wanted.shown or {row["id"] for row in listed}
        urgent = min([each for part in parts for each in part.soonest if each[1] not in on_screen], default=None)
        return {
            "requests": listed,
            "moved": [row for row in rows.values() if row["id"] in wanted.shown],
            "count": stretch.total,
            "passed": stretch.passed,
            "previous": _spelled(stretch.before[PAGE]) if len(stretch.before) > PAGE else "",
            "urgent": urgent and {"left": urgent[0], "id": urgent[1]},
            "roles": sorted({role for part in parts for role in part.roles}),
            "agents": sorted({part.agent for part in parts if part.roles}),
            "problems": problems,
        }

    def following(self, stores: Stores, person: Person, wanted: Wanted, id: str) -> Json:
        """The next request that the person can answer, other than `id`. From the end it goes round to the front."""
        answering = person._replace(watches=False) if person.approves else person
        problems: list[str] = []
        for after in dict.fromkeys([wanted.after, FRONT]):
            while rows := (page := self.page(stores, answering, wanted._replace(after=after)))["requests"]:
                if found := [row for row in rows if row["id"] != id and not row["is_approved_by_you"]]:
                    return {"request": found[0]}
                after = _position(rows[-1]["position"])
            problems += page["problems"]
        if problems:
            raise Problem(503, problems[0])
        return {"request": None}

    def _part(self, place: Place, person: Person, wanted: Wanted) -> list[Part]:
        with place.visit() as visit:
            if visit is None:
                return []
            every = deadlines_in(visit, roles := _roles_seen(person))
            if wanted.role:
                roles = [wanted.role] * (roles is None or wanted.role in roles)
            agent = agent_of(visit) if wanted.agent or not wanted.shown else ""
            chosen = deadlines_in(visit, roles, wanted.kind) if wanted.role or wanted.kind else every
            stretch = self._stretch(place, chosen, roles, wanted) if wanted.agent in ("", agent) else joined([], 0)
            found = chosen.in_brief({*wanted.shown, *[position.id for position in stretch.after]})
            rows = {position: _row(position, request, person, visit, every) for position, request in found.items()}
            soonest = [(until - visit.now, id) for _, until, id in every.soonest(PAGE + 1)]
            return [Part(stretch, rows, soonest, set() if wanted.shown else every.roles(), agent)]

    def _stretch(self, place: Place, chosen: Deadlines, roles: Collection[str] | None, wanted: Wanted) -> Stretch:
        if not wanted.terms:
            return chosen.around(wanted.after, PAGE + 1)
        verdicts = self._verdicts(place, None if roles is None else tuple(roles), wanted.kind, wanted.terms)
        return chosen.found_around(wanted.after, PAGE + 1, wanted.terms, verdicts)


def _no_verdicts(*search: object) -> Verdicts:
    return {}


def _roles_seen(person: Person) -> Collection[str] | None:
    return None if person.watches else person.roles


def _row(position: Position, request: ApprovalRow, person: Person, visit: Visit, deadlines: Deadlines) -> Json:
    until = standing_still(request, deadlines.pause, visit.now).until
    return brief_of(request)._asdict() | {
        "id": request.id,
        "asked": request.asked,
        "position": _spelled(position),
        "agent": request.agent,
        "role": request.role,
        "kind": kind_of(request),
        "doubt": request.purpose if request.about else "",
        "left": None if until >= NEVER - 1 else until - visit.now,
        "is_paused": deadlines.pause is not None,
        "approvals": sum([each.answer == "approved" for each in approvals_of(request, 0)]),
        "needed": request.needed,
        "is_approved_by_you": why_not_again(request, person.name) is not None,
    }


def _wanted(given: Mapping[str, str]) -> Wanted:
    words, kind, shown = given.get("q", ""), given.get("kind", ""), frozenset(given.get("shown", "").split())
    if len(words) > _LONGEST_SEARCH:
        raise Problem(422, f"a search can have up to {_LONGEST_SEARCH} characters")
    if kind not in ("", *Kind):
        raise Problem(422, f"`kind` is one of {', '.join(Kind)}")
    if len(shown) > PAGE:
        raise Problem(422, f"`shown` can have up to {PAGE} ids")
    filters = given.get("role", ""), given.get("agent", ""), Kind(kind) if kind else None
    return Wanted(terms_of(words), *filters, _position(given.get("after", "")), shown)


def _spelled(position: Position) -> str:
    """These sort as positions do."""
    return f"{position.rank:d}.{position.until:019}.{position.id}"


def _position(spelled: str) -> Position:
    if not spelled:
        return FRONT
    if not (found := re.fullmatch(r"([0-2])\.([0-4][0-9]{18})\.(.+)", spelled)):
        raise Problem(422, "the address names no page of the inbox")
    return Position(int(found[1]), int(found[2]), found[3])
