"""The timeline of one event."""

from starlette.requests import Request
from starlette.routing import Route

from kavach.agents.finished_call import VerdictKind
from kavach.agents.stores.rows import NEVER
from kavach.host.serve.problems import Problem
from kavach.host.ui.access import Person
from kavach.host.ui.api import Api, Json, route
from kavach.host.ui.events import place_at, placed, viewer_of
from kavach.host.ui.stores import Stores


def routes(api: Api) -> list[Route]:
    async def shown(request: Request) -> Json:
        place, id = request.path_params["place"], min(request.path_params["id"], 2**62)
        return await api.read(timeline, api.who(request), place, id)

    return [route("GET", "/api/events/{place:int}/{id:int}", shown)]


def timeline(stores: Stores, person: Person, number: int, id: int) -> Json:
    place = place_at(stores, number)
    viewer = viewer_of(person, place, id)
    with stores.timelines(place) as kept:
        rows, steps = (kept.event(id, viewer), kept.steps(id)) if kept else ([], [])
    if not rows:
        raise Problem(404, "no timeline of this event is kept, or it is not yours to see")
    with place.visit() as visit:
        requests = visit.waiting(event=id) if visit else []
    holding = [request for request in requests if request.until != NEVER]  # not a doubt for which no call waits
    waiting = [{"call": request.call, "role": request.role, "asked": request.asked} for request in holding]
    steps = [step | {"verdict_kind": VerdictKind.of_stored(step["verdict"]).name.lower()} for step in steps]
    return {"event": placed(stores, place, rows)[0], "steps": steps, "waiting": waiting}
