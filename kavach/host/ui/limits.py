"""The routes of the Limits view: the totals of limits, with their search and pages, and the spend on models."""

import re
from collections.abc import Iterator
from time import monotonic, thread_time, time_ns
from typing import NamedTuple

from starlette.requests import Request
from starlette.routing import Route

from kavach.check.tree import Program
from kavach.host.operator.bounds import fixed_bounds
from kavach.host.operator.limits import limits_of
from kavach.host.operator.visit import Place
from kavach.host.serve.problems import Problem
from kavach.host.ui.api import Api, Json, route
from kavach.host.ui.gauges import Gauges
from kavach.host.ui.spend import moments_in, spend
from kavach.host.ui.stores import Stores

FEW, PAGE = 5, 25  # totals of each limit, and of one that is shown alone
_LONGEST_REST_SECONDS = 60


def routes(api: Api) -> list[Route]:
    totals = Totals(api.program)

    def demand_watcher(request: Request) -> None:
        if not api.who(request).watches:
            raise Problem(403, "the limits count everyone's events, so only a token made with `--watch` sees them")

    async def shown(request: Request) -> Json:
        demand_watcher(request)
        typed, id, after = [request.query_params.get(name, "") for name in ("q", "limit", "after")]
        if not re.fullmatch("[0-9]{0,9}", after):
            raise Problem(400, "the address names no page of this list")
        return await api.scan(totals.shown, typed.strip(), id, int(after or 0))

    async def spent(request: Request) -> Json:
        demand_watcher(request)
        today, starts = [moments_in(request.query_params.get(name, "")) for name in ("today", "starts")]
        return await api.read(spend, today[0], starts)

    return [route("GET", "/api/limits", shown), route("GET", "/api/spend", spent)]


class _Reading(NamedTuple):
    """The totals of all agents at one time."""

    limits: list[Gauges]
    problems: list[str]
    at: int
    good_until: float


class Totals:
    """The totals of a program's limits. For one thread.

    If adding them up takes more CPU time than `quick_seconds`, they are used again for `rest` times as long.
    """

    def __init__(self, program: Program | None, quick_seconds: float = 0.1, rest: int = 20) -> None:
        self._program, self._quick_seconds, self._rest = program, quick_seconds, rest
        self._bounds = fixed_bounds(program) if program else {}
        self._reading = _Reading([], [], 0, monotonic())

    def shown(self, stores: Stores, typed: str, id: str, after: int) -> Json:
        """The fullest few of each limit, or with an `id` a page of that one. `as_of` is set if they are not fresh."""
        if is_fresh := monotonic() >= self._reading.good_until:
            self._reading = self._read(stores)
        start, most = (after, PAGE) if id else (0, FEW)
        every = self._reading.limits
        chosen = [each for each in every if id in ("", each.id) and (each.has_keys or not typed)]
        return {
            "limits": [each.shown(typed, start, most) for each in chosen],
            "start": start,
            "page_size": most,
            "has_keys": any(each.has_keys for each in every),
            "has_program": self._program is not None,
            "as_of": self._reading.at if not is_fresh or self._reading.good_until > monotonic() else None,
            "problems": self._reading.problems,
        }

    def _read(self, stores: Stores) -> _Reading:
        at, before = time_ns() // 1_000_000, thread_time()
        limits, problems = stores.from_each(lambda place: list(self._limits_in(stores, place)))
        took = thread_time() - before
        rest = min(self._rest * took, _LONGEST_REST_SECONDS) if took > self._quick_seconds and not problems else 0
        return _Reading(limits, problems, at, monotonic() + rest)

    def _limits_in(self, stores: Stores, place: Place) -> Iterator[Gauges]:
        if (program := self._program) is None:
            return
        for agent in [agent for agent in program.rules if stores.place_of[agent.name] is place]:
            with place.visit() as visit:
                uses = limits_of(program, agent, stores.agents[agent.name], self._bounds, visit)
            yield from [Gauges(f"{agent.name}.{number}", use) for number, use in enumerate(uses, 1)]
