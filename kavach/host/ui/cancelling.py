"""An operator's order to cancel an event, and where that event stands before and after."""

from contextlib import ExitStack, suppress

from starlette.requests import Request
from starlette.routing import Route

from kavach.agents.events.cancelling import why_cancelled
from kavach.agents.journal import outcomes
from kavach.agents.journal.happened import effects_of
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import Case, Entry, EventRow, Order
from kavach.agents.wording import clipped
from kavach.host.operator.cancelling import Cancelled, cancel, is_within_reach
from kavach.host.operator.controls import in_words
from kavach.host.operator.events import event_named
from kavach.host.operator.visit import Place, Visit
from kavach.host.serve.problems import Problem
from kavach.host.ui.access import Person
from kavach.host.ui.api import Api, Json, route
from kavach.host.ui.controls import LONGEST_SHOWN, MOST_CALLS, of_calls, of_order, operator_in, reason_in
from kavach.host.ui.stores import Stores
from kavach.interp.errors import NotDone


def routes(api: Api) -> list[Route]:
    async def looked(request: Request) -> Json:
        person, with_calls = operator_in(api, request), "calls" in request.query_params
        return await api.read(_look, person, request.path_params["id"], with_calls)

    async def cancelled(request: Request) -> Json:
        person = operator_in(api, request)
        return await api.apart(_cancel, person, request.path_params["id"], await reason_in(request))

    return [route("GET", "/api/cancels/{id}", looked), route("POST", "/api/cancels/{id}", cancelled)]


def _look(stores: Stores, person: Person, id: str, with_calls: bool) -> Json:
    with ExitStack() as stack:
        found = _find(stores, person, id, stack)
        return {"event": found and _standing(found[1], found[2], with_calls)}


def _cancel(stores: Stores, person: Person, id: str, reason: str) -> Json:
    """`hitch` says why the event was not ended just now. Its order may stand all the same."""
    with ExitStack() as stack:
        if (found := _find(stores, person, id, stack)) is None:
            raise Problem(404, "there is no such event for this token, or it is over")
        own, visit, row = found
        visits = [visit]
        for place in [place for place in stores.places if place is not own]:
            with suppress(StoreError):  # then what it has sent there is reported as going on
                visits += filter(None, [stack.enter_context(place.visit())])
        try:
            events = cancel(visits, id, person.name, reason) if row.ended is None else []
            reply: Json = {"cancelled": list(map(_of_cancelled, events if person.watches else events[:1]))}
        except StoreError:
            raise
        except NotDone as error:
            reply = {"cancelled": [], "hitch": in_words(error)}
        after = event_named(visit, id)
        return reply | {"event": after and _standing(visit, after, with_calls=True)}


def _find(stores: Stores, person: Person, id: str, stack: ExitStack) -> tuple[Place, Visit, EventRow] | None:
    """A cancel withdraws the requests that put an event within someone's reach, and they still learn how it went."""
    for place in stores.holding(id):
        visit = stack.enter_context(place.visit())
        if visit and (row := event_named(visit, id)):
            is_theirs = is_within_reach(visit, row.id, None if person.watches else person.roles)
            return (place, visit, row) if is_theirs or _was_cancelled_by(row, person) else None
    return None


def _why_ended(row: EventRow) -> str:
    return str(outcomes.parse(row.result).get("message", "")) if row.state == "cancelled" and row.result else ""


def _was_cancelled_by(row: EventRow, person: Person) -> bool:
    """The store keeps the name only in the failure that the event's sender gets."""
    return f"{_why_ended(row)}: ".startswith(why_cancelled(row, Order(row.id, person.name, 0, "")) + ": ")


def _standing(visit: Visit, row: EventRow, with_calls: bool) -> Json:
    find = visit.store.find
    order = next(iter(find(Order, event=row.id)), None)
    state = row.state if row.ended is not None else "cancelling" if order else "unfinished"
    found: Json = {"state": state, "order": order and of_order(order), "why": clipped(_why_ended(row), LONGEST_SHOWN)}
    if with_calls:
        found["done"] = of_calls([entry.shown for entry in effects_of(find, row)])
        found["under_way"] = of_calls([entry.shown or entry.name for entry in visit.under_way(row.id)])
        found["sent"] = of_calls([entry.shown for entry in find(Entry, event=row.id) if entry.is_open_send])
        found["in_doubt"] = _of_doubts([case for case in visit.doubts() if case.event == row.id])
    return found


def _of_doubts(cases: list[Case]) -> Json:
    return of_calls([case.shown for case in cases]) | {"ids": [case.asked_as for case in cases[:MOST_CALLS]]}


def _of_cancelled(event: Cancelled) -> Json:
    calls = {"done": of_calls(event.done), "in_doubt": _of_doubts(event.in_doubt), "going_on": of_calls(event.going_on)}
    return {"id": event.id, "withdrawn": len(event.withdrawn)} | calls
