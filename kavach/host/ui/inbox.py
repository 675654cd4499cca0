"""The list of the requests that wait."""

from itertools import islice

from starlette.requests import Request
from starlette.routing import Route

from kavach.agents.answers import approvals_of, result_type, why_not_again
from kavach.agents.answers.details import details_of, review_of
from kavach.agents.answers.listing import printable_json
from kavach.agents.stores.rows import ApprovalRow
from kavach.check.types import UNIT
from kavach.data import json_text
from kavach.host.operator.requests import count_in, waiting_in
from kavach.host.operator.visit import Place, Visit
from kavach.host.ui.access import Person
from kavach.host.ui.api import Api, Json, route
from kavach.host.ui.stores import Stores

MOST_LISTED = 200


def routes(api: Api) -> list[Route]:
    async def listed(request: Request) -> Json:
        return await api.read(inbox, api.who(request))

    return [route("GET", "/api/inbox", listed)]


def count(stores: Stores, person: Person) -> tuple[int, list[str]]:
    """How many requests wait that the person may see, and why some stores could not be read."""

    def counted(place: Place) -> list[int]:
        with place.visit() as visit:
            return [count_in(visit, None if person.watches else person.roles)] if visit else []

    counts, problems = stores.from_each(counted)
    return sum(counts), problems


def inbox(stores: Stores, person: Person) -> Json:
    counts = []

    def oldest(place: Place) -> list[Json]:
        with place.visit() as visit:
            if visit is None:
                return []
            roles = None if person.watches else person.roles
            theirs = list(islice(waiting_in(visit, roles), MOST_LISTED))
            counts.append(len(theirs) if len(theirs) < MOST_LISTED else count_in(visit, roles))
            return _described(stores, person, place, visit, theirs)

    requests, problems = stores.from_each(oldest)
    requests.sort(key=lambda request: request["asked"])
    return {"requests": requests[:MOST_LISTED], "count": sum(counts), "problems": problems}


def _described(stores: Stores, person: Person, place: Place, visit: Visit, requests: list[ApprovalRow]) -> list[Json]:
    sends = visit.sends({request.event for request in requests})
    return [
        {name: getattr(request, name) for name in ("id", "event", "agent", "call", "role", "why", "asked", "until")}
        | {"place": stores.places.index(place), "sent": sends.get(request.event, ""), "live": visit.is_live}
        | {"doubt": _doubt(stores, request), "may_answer": person.may_answer(request)}
        | _particulars(request, person)
        for request in requests
    ]


def _doubt(stores: Stores, request: ApprovalRow) -> Json | None:
    if not request.doubt:
        return None
    wanted = result_type(stores.program, request) if stores.program else None
    doubt: Json = request.as_json()["doubt"]
    return doubt | {"result_type": None if wanted in (None, UNIT) else str(wanted)}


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
