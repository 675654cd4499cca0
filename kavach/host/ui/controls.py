"""The agents' states, their unfinished events, and an operator's orders to pause and resume.

Rights are those of the routes under `/operator`: the role lets a person act, and does not widen what they see.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache, partial
from itertools import islice

from starlette.requests import Request
from starlette.routing import Route

from kavach.agents.stores.orders import pause_in
from kavach.agents.stores.rows import Entry, EventRow, Order
from kavach.agents.wording import clipped
from kavach.data import json_text
from kavach.data.call_text import unescaped
from kavach.data.folding import Terms, folded, holds_all, terms_of
from kavach.host.operator import reports
from kavach.host.operator.controls import BadArgument, checked_text, in_words
from kavach.host.operator.events import unfinished_from
from kavach.host.operator.logs import agent_of
from kavach.host.operator.pausing import pause, resume
from kavach.host.operator.requests import count_in
from kavach.host.operator.visit import Place, Visit
from kavach.host.serve.problems import Problem
from kavach.host.ui.access import Person
from kavach.host.ui.api import Api, Json, body_of, route
from kavach.host.ui.stores import Stores
from kavach.observe.timelines.changes import Kept

LONGEST_SHOWN = 300  # characters of a call or a reason, in a reply that is polled for
MOST_CALLS = 20
_PAGE, _BATCH = 25, 200  # events
_MOST_SEARCHES = 32  # that are remembered


def routes(api: Api) -> list[Route]:
    async def listed(request: Request) -> Json:
        person = api.who(request)
        if not (person.operates or person.watches):
            raise Problem(403, "only an operator, or a token made with `--watch`, sees the agents")
        return await api.read(_agents, person)

    async def unfinished(request: Request) -> Json:
        if not api.who(request).watches:
            raise Problem(403, "only a token made with `--watch` sees all of an agent's events")
        query = request.query_params
        if not re.fullmatch("[0-9]{1,18}", after := query.get("after") or "0"):
            raise Problem(422, "`after` must be the number of an event")
        return await api.scan(_unfinished, request.path_params["agent"], query.get("q", ""), int(after))

    async def paused(request: Request) -> Json:
        person = operator_in(api, request)
        return await api.apart(_pause, person, request.path_params["agent"], await reason_in(request))

    async def resumed(request: Request) -> Json:
        person, body = operator_in(api, request), await body_of(request, paused_at=int)
        return await api.apart(_resume, person, request.path_params["agent"], body["paused_at"])

    return [
        route("GET", "/api/agents", listed),
        route("GET", "/api/agents/{agent}/events", unfinished),
        route("POST", "/api/agents/{agent}/pause", paused),
        route("POST", "/api/agents/{agent}/resume", resumed),
    ]


def operator_in(api: Api, request: Request) -> Person:
    person = api.who(request)
    if not person.operates:
        raise Problem(403, "only a token with the role `operator` may pause, resume and cancel")
    return person


async def reason_in(request: Request) -> str:
    try:
        return checked_text("reason", (await body_of(request, reason=str))["reason"])
    except BadArgument as bad:
        raise Problem(422, in_words(bad)) from None


def pauses(stores: Stores, person: Person, served: Collection[str]) -> list[Json]:
    """Those that concern the person. A sender is told only that an agent to which they can send is paused."""

    def of(place: Place) -> list[Json]:
        with place.visit() as visit:
            if visit is None or (order := pause_in(visit.store.find)) is None:
                return []
            agent = agent_of(visit)
            if person.operates or person.watches or (person.approves and count_in(visit, person.roles)):
                return [{"agent": agent} | of_order(order)]
            return [{"agent": agent}] * (person.may_send and agent in served)

    return stores.from_each(of)[0]  # the inbox's count names the stores that cannot be read


def of_order(order: Order) -> Json:
    return {"by": order.who, "at": order.at, "reason": clipped(order.reason, LONGEST_SHOWN)}


def of_calls(calls: list[str]) -> Json:
    return {"count": len(calls), "first": [clipped(call, LONGEST_SHOWN) for call in calls[:MOST_CALLS]]}


def _agents(stores: Stores, person: Person) -> Json:
    """One whose store cannot be read is listed with no state."""
    unstarted: list[Place] = []

    def of(place: Place) -> list[Json]:
        with place.visit() as visit:
            if visit is None:
                unstarted.append(place)
            return [_state(visit, person)] if visit else []

    found, problems = stores.from_each(of)
    named = {agent["agent"] for agent in found}
    for name in [name for name in stores.agents if name not in named]:
        lack = "unstarted" if stores.place_of[name] in unstarted else "unreadable"
        found.append({"agent": name, "lack": lack if stores.agents[name].has_folder else "storeless"})
    return {"agents": sorted(found, key=lambda agent: agent["agent"]), "problems": problems}


def _state(visit: Visit, person: Person) -> Json:
    order = pause_in(visit.store.find)
    state = reports.of_agent(agent_of(visit), visit) | {"idle": visit.idle, "paused": order and of_order(order)}
    return state | {"under_way": _under_way(visit.under_way() if order else [], person)}


def _under_way(entries: list[Entry], person: Person) -> Json:
    named = entries[:MOST_CALLS] if person.watches else []
    calls = [{"event": entry.event, "call": clipped(entry.shown or entry.name, LONGEST_SHOWN)} for entry in named]
    return {"count": len(entries), "first": calls}


@contextmanager
def _visit_to(stores: Stores, agent: str) -> Iterator[tuple[Place, Visit]]:
    """It opens no other declared agent's store, so trouble there cannot stand in the way of a pause."""
    for place in stores.holding(agent):
        with place.visit() as visit:
            if visit and agent_of(visit) == agent:
                yield place, visit
                return
    raise Problem(404, "there is no such agent, or it has not started yet")


def _pause(stores: Stores, person: Person, agent: str, reason: str) -> Json:
    with _visit_to(stores, agent) as (_, visit):
        paused = pause([visit], agent, person.name, reason)
        return {"changed": paused.is_new, "state": _state(visit, person)}


def _resume(stores: Stores, person: Person, agent: str, paused_at: int) -> Json:
    """It ends only the pause that the person saw, since an order that arrives late could meet a newer one."""
    with _visit_to(stores, agent) as (_, visit):
        order = pause_in(visit.store.find)
        if order and order.at != paused_at:
            raise Problem(409, f"{order.who} has paused {agent} anew since you looked, so it was not resumed")
        resumed = resume([visit], agent, person.name)
        return {"changed": resumed.order is not None, "state": _state(visit, person)}


def _unfinished(stores: Stores, agent: str, sought: str, after: int) -> Json:
    """From the store itself, so an event is found also if no timeline of it is kept."""
    terms = terms_of(sought)
    with _visit_to(stores, agent) as (place, visit), stores.timelines(place) if terms else nullcontext() as kept:
        holds = partial(_holds, terms, kept, _verdicts(place, terms))
        rows = list(islice(filter(holds, _rows_after(visit, after)), _PAGE + 1))
        events = [_of_event(visit, row) for row in rows[:_PAGE]]
    return {"events": events, "next": rows[_PAGE - 1].id if len(rows) > _PAGE else None, "problems": []}


def _rows_after(visit: Visit, after: int) -> Iterator[EventRow]:
    most = _PAGE + 1
    while rows := unfinished_from(visit, after + 1, most):
        yield from rows
        after, most = rows[-1].id, _BATCH


@lru_cache(_MOST_SEARCHES)
def _verdicts(place: Place, terms: Terms) -> dict[tuple[int, int], bool]:
    """Whether each event's whole arguments hold the terms, so that a poll reads none again."""
    return {}


def _holds(terms: Terms, kept: Kept | None, verdicts: dict[tuple[int, int], bool], row: EventRow) -> bool:
    """Only a timeline has the rest of a long argument with its secrets masked."""
    if not terms or holds_all(shown := folded(f"{row.name} {unescaped(row.shown)}"), terms):
        return True
    event = row.id, row.began
    if kept and "…" in row.shown and event not in verdicts and (arguments := kept.arguments(row.id)):
        whole = unescaped(json_text.write([argument.value for argument in arguments]))
        verdicts[event] = holds_all(f"{shown}\n{folded(whole)}", terms)
    return verdicts.get(event, False)


def _of_event(visit: Visit, row: EventRow) -> Json:
    event = reports.of_event(visit, row)
    named = {"id": row.name, "call": clipped(row.shown, LONGEST_SHOWN), "began": row.began, "state": event["state"]}
    return named | {"why": clipped(event["why"] or "", LONGEST_SHOWN), "requests": event["requests"][:MOST_CALLS]}
