"""The list of timelines: its filters, its search and its pages.

A page is the newest events before a cursor, from all agents. A search that has much to read stops after a while, and
says how far back it has come. The next poll goes on from there, since what has been read is remembered.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from time import monotonic
from typing import NamedTuple

from starlette.requests import Request
from starlette.routing import Route

from kavach.agents.answers.deadlines import Deadlines
from kavach.data.folding import Terms, terms_of
from kavach.host.operator.visit import Place
from kavach.host.serve.problems import Problem
from kavach.host.ui.access import Person
from kavach.host.ui.api import Api, Json, route
from kavach.host.ui.stores import Stores
from kavach.observe.timelines.changes import NEWEST, Kept, Position, Viewer
from kavach.observe.timelines.search import Search, search_for

PAGE = 25
STATES = ("queued", "running", "waiting", "sleeping", "suspended", "stopped", "done", "failed", "ended")
_LISTED = ("name", "state", "began", "ended", "tokens", "cost", "unpriced", "estimated")
_LONGEST_SHOWN = 200  # characters of a send
_BATCH, _READ_TOGETHER = 1_000, 20  # events
_SEARCH_SECONDS = 0.4  # for one reply

Cursor = tuple[int, int, str]  # when an event began, its number and its agent


class Filters(NamedTuple):
    """Which events are asked for."""

    terms: Terms = ()
    state: str = ""
    agent: str = ""
    before: Cursor = (*NEWEST, "")


class _Found(NamedTuple):
    """What one agent has for a page."""

    agent: str  # empty if it has no timeline that the person may see
    rows: list[Json]
    trimmed: int | None
    reached: Cursor | None = None  # if its search has not read further back than this


def routes(api: Api) -> list[Route]:
    async def listed(request: Request) -> Json:
        person, filters = api.who(request), filters_of(request.query_params)
        return await (api.scan if filters.terms or filters.state else api.read)(events, person, filters)

    return [route("GET", "/api/events", listed)]


def filters_of(query: Mapping[str, str]) -> Filters:
    typed, state, agent, before = [query.get(name, "") for name in ("q", "state", "agent", "before")]
    if state and state not in STATES:
        raise Problem(400, f"the address asks for a state that is none of {', '.join(STATES)}")
    filters = Filters(terms_of(typed), state, agent)
    if not before:
        return filters
    if not (cursor := re.fullmatch(r"([0-9]{1,18})\.(.*)-([0-9]{1,18})", before)):
        raise Problem(400, "the address names no page of this list")
    return filters._replace(before=(int(cursor[1]), int(cursor[3]), cursor[2]))


def events(stores: Stores, person: Person, filters: Filters, seconds: float = _SEARCH_SECONDS) -> Json:
    """One page. `older` is the cursor of the next, and `searched_to` is set while a search has more to read."""
    deadline = monotonic() + seconds

    def in_place(place: Place) -> list[_Found]:
        viewer = viewer_of(person, place)
        with stores.timelines(place) as kept:
            return [_find(place, kept, viewer, filters, deadline)] if kept else []

    found, problems = stores.from_each(in_place)
    reached = max([each.reached for each in found if each.reached], default=None)
    rows = sorted([row for each in found for row in each.rows], key=_cursor_of, reverse=True)
    rows = [row for row in rows if reached is None or _cursor_of(row) >= reached]
    is_full = len(rows) > PAGE
    return {
        "events": [_listed(row) for row in rows[:PAGE]],
        "older": "{began}.{name}".format_map(rows[PAGE - 1]) if is_full else None,
        "searched_to": reached[0] if reached and not is_full else None,
        "trimmed": max([each.trimmed for each in found if each.trimmed is not None], default=None),
        "agents": sorted({each.agent for each in found if each.agent}),
        "history": stores.project.deployment.history,
        "problems": problems,
    }


def _find(place: Place, kept: Kept, viewer: Viewer | None, filters: Filters, deadline: float) -> _Found:
    """One more than a page, if there are so many."""
    agent = next((_cursor_of(row)[2] for row in kept.events(1, viewer=viewer)), "")
    if filters.agent and agent and filters.agent != agent:
        return _Found(agent, [], None)
    rows, reached = _candidates(place, kept, viewer, filters), None
    if filters.terms:
        found, reached = _matching(search_for(filters.terms, place), kept, rows, deadline)
    else:
        found = list(islice(rows, PAGE + 1))
    return _Found(agent, found, kept.trimmed(viewer), reached)


def _candidates(place: Place, kept: Kept, viewer: Viewer | None, filters: Filters) -> Iterator[Json]:
    """The events before the cursor that have the state, the newest first."""
    before: Position = filters.before[0], filters.before[1] + 1
    most = PAGE + 2
    while rows := kept.events(most, before, viewer):
        place.add_states(rows)
        yield from [row for row in rows if _cursor_of(row) < filters.before and filters.state in ("", row["state"])]
        before, most = (rows[-1]["began"], rows[-1]["id"]), _BATCH


def _matching(search: Search, kept: Kept, rows: Iterator[Json], deadline: float) -> tuple[list[Json], Cursor | None]:
    """The rows that match, and the last that it looked at if time ran out. Each call reads some that are new to it."""
    found: list[Json] = []
    search.forget_if_large()
    has_advanced, reached = False, None
    while len(found) <= PAGE and (some := list(islice(rows, _READ_TOGETHER))):
        if unread := search.unread(some):
            if has_advanced and monotonic() > deadline:
                return found, reached
            has_advanced = has_advanced or not all(map(search.has_met, unread))
            search.read(kept, unread)
        found += [row | {"match": match._asdict()} for row in some if (match := search.match(row))]
        reached = _cursor_of(some[-1])
    return found, None


def _cursor_of(row: Json) -> Cursor:
    return row["began"], row["id"], row["name"].rpartition("-")[0]


def _listed(row: Json) -> Json:
    shown = row["shown"][:_LONGEST_SHOWN] + "…" * (len(row["shown"]) > _LONGEST_SHOWN)
    return {name: row[name] for name in _LISTED} | {"shown": shown, "match": row.get("match")}


def viewer_of(person: Person, place: Place, event: int | None = None) -> Viewer | None:
    """Which timelines the person may see, or with an `event` whether they may see that one.

    A timeline may lag behind the store, and an old one has no roles, so the events that ask them now are named too.
    """
    if person.watches:
        return None
    if not person.roles:
        return Viewer(token=person.name)
    with place.visit() as visit:
        asking = Deadlines(visit.store, visit.now, person.roles, visit.unfiled_doubts()).events() if visit else set()
    return Viewer(roles=list(person.roles), events=list(asking if event is None else asking & {event}))
