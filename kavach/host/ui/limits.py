"""How full each limit is, and the spend on models."""

from starlette.requests import Request
from starlette.routing import Route

from kavach.host.operator.bounds import Bounds
from kavach.host.operator.visit import Place
from kavach.host.serve.problems import Problem
from kavach.host.ui.api import Api, Json, route
from kavach.host.ui.gauges import fixed_bounds, gauges
from kavach.host.ui.stores import Stores


def routes(api: Api) -> list[Route]:
    bounds = fixed_bounds(api.program) if api.program else {}

    async def shown(request: Request) -> Json:
        if not api.who(request).watches:
            raise Problem(403, "the limits count everyone's events, so only a token made with `--watch` sees them")
        return await api.read(limits, bounds)

    return [route("GET", "/api/limits", shown)]


def limits(stores: Stores, bounds: Bounds) -> Json:
    def hours(place: Place) -> list[Json]:
        with stores.timelines(place) as kept:
            return kept.spend() if kept else []

    def limited(place: Place) -> list[Json]:
        here = {
            a.name: (its, stores.agents[a.name])
            for a, its in (stores.program.rules if stores.program else {}).items()
            if stores.place_of[a.name] is place
        }
        if not here or (program := stores.program) is None:
            return []
        with place.visit() as visit:
            return [
                {"name": name, "limits": gauges(program, name, rules, bounds, visit), "kept": settings.state}
                for name, (rules, settings) in here.items()
            ]

    (spend, problems), (agents, more) = stores.from_each(hours), stores.from_each(limited)
    problems = list(dict.fromkeys(problems + more))
    return {"agents": agents, "spend": spend, "history": stores.project.deployment.history, "problems": problems}
