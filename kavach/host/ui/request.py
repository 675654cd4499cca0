"""One request: what it asks, which is fetched once; its status, which is polled; and its answer."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from starlette.requests import Request
from starlette.routing import Route

from kavach.agents.answers import AnsweredBefore, BadAnswer, is_same_person
from kavach.agents.finished_call import Approval
from kavach.agents.stores import StoreError
from kavach.agents.stores.closing import LONGEST_TEXT
from kavach.agents.stores.rows import NEVER, Answer, ApprovalRow
from kavach.agents.wording import clipped
from kavach.check.tree import Program
from kavach.data.json_text import Tree
from kavach.host.operator.requests import answer_in
from kavach.host.operator.results import checked_outside
from kavach.host.operator.standings import Stage, Standing, standing_of
from kavach.host.operator.visit import Visit
from kavach.host.serve.answer_body import AnswerBody, read_answer
from kavach.host.serve.problems import Problem
from kavach.host.ui import values
from kavach.host.ui.access import Person
from kavach.host.ui.api import Api, Json, body_of, route
from kavach.host.ui.forms import answer_with
from kavach.host.ui.question import question_of
from kavach.host.ui.stores import Stores
from kavach.interp.errors import NotDone

LONGEST_REASON = 1_000
_ID = re.compile(r"[\w.-]{1,300}")


def routes(api: Api) -> list[Route]:
    async def described(request: Request) -> Json:
        return await api.read(describe, api.who(request), *_which(request))

    async def polled(request: Request) -> Json:
        return await api.read(status, api.who(request), *_which(request))

    async def unfolded(request: Request) -> Json:
        return await api.read(part_of_values, api.who(request), *_which(request), request.query_params)

    async def answered(request: Request) -> Json:
        person = api.who(request)
        if not person.approves:
            raise Problem(403, "a token that sends cannot approve" if person.may_send else "this token has no role")
        body = await body_of(request, asked=int)
        asked, mark, filled = body.pop("asked"), body.pop("mark", ""), body.pop("form", None)
        if type(mark) is not str or not re.fullmatch("[0-9a-z]{0,32}", mark):
            raise Problem(422, "`mark` has up to 32 digits and small letters")
        given = read_answer(body)
        if len(given.reason) > LONGEST_REASON:
            raise Problem(422, f"a reason has at most {LONGEST_REASON:,} characters")
        return await api.act(answer, person, request.path_params["id"], asked, given, mark, filled)

    return [
        route("GET", "/api/requests/{id}", described),
        route("GET", "/api/requests/{id}/status", polled),
        route("GET", "/api/requests/{id}/values", unfolded),
        route("POST", "/api/requests/{id}/answer", answered),
    ]


def describe(stores: Stores, person: Person, id: str, asked: int | None) -> Json:
    with _found(stores, person, id, asked) as (visit, standing):
        return question_of(visit, standing, person) | {"status": _status(standing, person)}


def status(stores: Stores, person: Person, id: str, asked: int | None) -> Json:
    with _found(stores, person, id, asked, is_brief=True) as (_, standing):
        return {"status": _status(standing, person)}


def part_of_values(stores: Stores, person: Person, id: str, asked: int | None, query: Mapping[str, str]) -> Json:
    with _found(stores, person, id, asked) as (_, standing):
        if standing.row is None:
            raise Problem(410, "the request no longer waits, so the rest of this value is not kept")
    return values.of_request(standing.row, query)


def answer(stores: Stores, person: Person, id: str, asked: int, body: AnswerBody, mark: str, filled: Tree) -> Json:
    """Says whether the answer has counted, now or when it was sent before.

    `asked` ties it to the question that was shown, since a later one may have the same id.
    """
    with _found(stores, person, id, asked) as (visit, standing):
        if not person.may_answer(standing.summary):
            raise Problem(403, f"{person.name} may not answer for {standing.summary.role}")
        has_counted = standing.has_answer(person.name, body.word, mark)
        if not has_counted and standing.row and standing.stage is Stage.OPEN:
            given = _checked(stores, standing.row, person, body, filled)._replace(mark=mark)
            has_counted = _give(visit, standing.row, given)
    with _found(stores, person, id, asked, is_brief=True) as (_, standing):
        has_counted = has_counted or standing.has_answer(person.name, body.word, mark)  # through another server
        return {"counted": has_counted, "status": _status(standing, person)}


def _which(request: Request) -> tuple[str, int | None]:
    asked = request.query_params.get("asked")
    if asked is not None and not re.fullmatch("[0-9]{1,18}", asked):
        raise Problem(422, "`asked` is no time")
    return request.path_params["id"], None if asked is None else int(asked)


@contextmanager
def _found(
    stores: Stores, person: Person, id: str, asked: int | None, is_brief: bool = False
) -> Iterator[tuple[Visit, Standing]]:
    """A request that the person may not see is refused as if there were none."""
    for place in stores.holding(id) if _ID.fullmatch(id) else []:
        with place.visit() as visit:
            if visit and (standing := standing_of(visit, id, asked, is_brief)) and person.sees(standing.summary):
                yield visit, standing
                return
    raise Problem(404, "nothing is kept of such a request, or it is not yours to see")


def _checked(stores: Stores, request: ApprovalRow, person: Person, body: AnswerBody, filled: Tree) -> Answer:
    if filled is None:
        return body.answer_to(request, person.name, partial(_with_program, stores))
    if body.word == "denied":
        raise Problem(422, "a denial has no form")
    return answer_with(stores.program, request, body.word, person.name, body.reason, filled)


def _with_program(stores: Stores, check: Callable[[Program], Answer]) -> Answer:
    if stores.program is None:
        hint = "start the page in the project, once `kavach check` passes"
        raise BadAnswer("a value cannot be checked without the program, which has its type", "result", hint)
    return checked_outside(stores.program, check)


def _give(visit: Visit, request: ApprovalRow, given: Answer) -> bool:
    try:
        answer_in(visit, request, given)
    except AnsweredBefore as again:
        raise Problem(409, "; ".join(again.args)) from None
    except StoreError:
        raise
    except NotDone:
        return False
    return True


def _status(standing: Standing, person: Person) -> Json:
    """It is small whatever the request holds, and names no other request that the person may not see."""
    summary, row, hold, then = standing.summary, standing.row, standing.hold, standing.then
    elsewhere = standing.answered_as
    return {
        "stage": standing.stage,
        "until": row.until if row and row.until != NEVER else None,
        "answers": [_answer_seen_by(person, each) for each in standing.answers],
        "elsewhere": elsewhere and _answer_seen_by(person, elsewhere[1]) | {"id": elsewhere[0]},
        "hold": hold and hold._replace(reason=clipped(hold.reason, LONGEST_TEXT))._asdict(),
        "finding": standing.finding,
        "then": then.id if then and person.sees(then) else None,
        "text": summary.text,
        "who": summary.who,
        "numbers": json.loads(summary.numbers or "null"),
    }


def _answer_seen_by(person: Person, given: Approval) -> Json:
    is_yours = is_same_person(given.by, person.name)
    return given._asdict() | {"is_yours": is_yours, "mark": given.mark if is_yours else ""}
