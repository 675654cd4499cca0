"""One request: what it asks, its answer, and what became of it."""

from collections.abc import Callable
from functools import partial

from starlette.requests import Request
from starlette.routing import Route

from kavach.agents.answers import AnsweredBefore, BadAnswer
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import Answer
from kavach.check.tree import Program
from kavach.host.operator.requests import answer_in
from kavach.host.operator.results import checked_outside
from kavach.host.serve.answer_body import AnswerBody, read_answer
from kavach.host.serve.problems import Problem
from kavach.host.ui.access import Person
from kavach.host.ui.api import Api, Json, body_of, route
from kavach.host.ui.events import place_at
from kavach.host.ui.stores import Stores
from kavach.interp.errors import NotDone

LONGEST_REASON = 1_000


def routes(api: Api) -> list[Route]:
    async def answered(request: Request) -> Json:
        person = api.who(request)
        if not person.approves:
            raise Problem(403, "a token that sends cannot approve" if person.may_send else "this token has no role")
        body = await body_of(request, place=int, id=str, asked=int)
        which = [body.pop(name) for name in ("place", "id", "asked")]
        given = read_answer(body)
        if len(given.reason) > LONGEST_REASON:
            raise Problem(422, f"a reason has at most {LONGEST_REASON:,} characters")
        return await api.read(answer, person, *which, given)

    return [route("POST", "/api/answer", answered)]


def answer(stores: Stores, person: Person, place: int, id: str, asked: int, body: AnswerBody) -> Json:
    """`asked` ties the answer to the request that was shown, should a new store have given its id out again.

    A request that the person may not see is refused as if there were none.
    """
    gone = Problem(409, f"{id} no longer waits: it was answered, withdrawn or ran out of time")
    with place_at(stores, place).visit() as visit:
        found = [r for r in visit.waiting(id=id) if (r.id, r.asked) == (id, asked) and person.sees(r)] if visit else []
        if not (visit and found):
            raise gone
        if not person.may_answer(request := found[0]):
            raise Problem(403, f"{person.name} may not answer for {request.role}")
        answer = body.answer_to(request, person.name, partial(_with_program, stores))
        try:
            receipt = answer_in(visit, request, answer)
        except AnsweredBefore as again:
            raise Problem(409, "; ".join(again.args)) from None
        except StoreError:
            raise
        except NotDone:
            raise gone from None
        return receipt.tree | {"live": visit.is_live, "later": " ".join(receipt.notes)}


def _with_program(stores: Stores, check: Callable[[Program], Answer]) -> Answer:
    if stores.program is None:
        hint = "start the page in the project, once `kavach check` passes"
        raise BadAnswer("a value cannot be checked without the program, which has its type", "result", hint)
    return checked_outside(stores.program, check)
