"""The list of timelines."""

from itertools import islice

from starlette.requests import Request
from starlette.routing import Route

from kavach.agents.answers.queue import START
from kavach.host.operator.requests import waiting_in
from kavach.host.operator.visit import Place
from kavach.host.serve.problems import Problem
from kavach.host.ui.access import Person
from kavach.host.ui.api import Api, Json, route
from kavach.host.ui.stores import Stores
from kavach.observe.timelines.changes import Viewer

MOST_LISTED = 200
_LAG_MS = 10_000  # by which a timeline may be behind its store


def routes(api: Api) -> list[Route]:
    async def listed(request: Request) -> Json:
        return await api.read(events, api.who(request), request.query_params.get("holding", ""))

    return [route("GET", "/api/events", listed)]


def place_at(stores: Stores, place: int) -> Place:
    if not 0 <= place < len(stores.places):
        raise Problem(404, "there is no such agent")
    return stores.places[place]


def events(stores: Stores, person: Person, holding: str) -> Json:
    def listed(place: Place) -> list[Json]:
        viewer = viewer_of(person, place)
        with stores.timelines(place) as kept:
            rows = kept.events(MOST_LISTED, holding, viewer) if kept else []
        return placed(stores, place, [row | {"result": ""} for row in rows])

    events, problems = stores.from_each(listed)
    events.sort(key=lambda event: event["began"], reverse=True)
    return {"events": events[:MOST_LISTED], "history": stores.project.deployment.history, "problems": problems}


def placed(stores: Stores, place: Place, rows: list[Json]) -> list[Json]:
    place.add_states(rows)
    return [row | {"place": stores.places.index(place)} for row in rows]


def viewer_of(person: Person, place: Place, event: int | None = None) -> Viewer | None:
    """A timeline may lag behind the store, so the events whose requests are new or in the inbox are named too."""
    if person.watches:
        return None
    if not person.roles:
        return Viewer(token=person.name)
    with place.visit() as visit:
        asking = [] if visit is None or event is None else visit.waiting(event=event)
        for after in [START, (visit.now - _LAG_MS, "")] if visit and event is None else []:
            assert visit is not None
            asking += islice(waiting_in(visit, person.roles, after), MOST_LISTED)
    return Viewer(roles=list(person.roles), events=[r.event for r in asking if person.may_answer(r)])
