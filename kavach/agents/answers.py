"""What people can answer, and how an answer is stored: the same for every interface, and for every store."""

import json
from collections.abc import Callable, Sequence

from kavach.agents.journal import outcomes
from kavach.agents.journal.outcomes import Outcome, Unreadable
from kavach.agents.stores import AnswerStore, Find
from kavach.agents.stores.cases import answered, as_request, changing, release
from kavach.agents.stores.orders import pause_in, standing_still
from kavach.agents.stores.rows import AFTER_DOUBT, AFTER_SUCCESS, Answer, ApprovalRow, Case, CaseState, Change, EventRow
from kavach.check.tree import Program
from kavach.check.types import UNIT, Type
from kavach.data import codec, json_text
from kavach.data.json_text import Tree
from kavach.interp.errors import NotDone, Panic

NO_RESULT: Tree = object()
_CASE_COLUMNS = {"id": "asked_as", "event": "event"}  # by those of a request
_IN_HAND = (CaseState.RUNNING, CaseState.RESERVED)  # the calls that wait get the outcome of the repeat
_ANSWERABLE = (CaseState.OPEN, CaseState.APPROVED, CaseState.VOID)


class BadAnswer(NotDone):
    """An answer that does not fit its request. `path` is the part of it that is at fault."""

    def __init__(self, message: str, path: str, *hint: str) -> None:
        super().__init__(message, *hint)
        self.path = path


def requests(find: Find, now: int, cut_off: Sequence[Case] = (), **equal: int | str) -> list[ApprovalRow]:
    """The requests with these values, and the doubts for which no call waits. Those `cut_off` are not stored yet."""
    pause = pause_in(find)
    stored = {request.id: standing_still(request, pause, now) for request in find(ApprovalRow, **equal)}
    asked = [r for r in stored.values() if r.answer or not r.about or not _is_in_hand(find, r)]
    narrowed = {_CASE_COLUMNS[column]: value for column, value in equal.items() if column in _CASE_COLUMNS}
    doubts = {case.id: case for case in [*find(Case, **narrowed or {"state": CaseState.OPEN}), *cut_off]}
    for case in [case for case in doubts.values() if case.state == CaseState.OPEN]:
        if not _has_values(as_request(case), equal):
            continue
        about = [standing_still(r, pause, now) for r in find(ApprovalRow, about=case.id, answer="")]
        waiting = [r for r in about if r.until > now]
        if "id" not in equal:
            asked += [] if waiting or case.quiet_until > now else [as_request(case)]
            asked += [r for r in waiting if r.id not in stored and _has_values(r, equal)]  # made since the first look
        elif not any(r in waiting for r in asked):  # by its own id, a doubt leads to the repeat that waits for it
            asked = [r for r in waiting if r.asks_to_repeat][:1] or [as_request(case)]
    return asked


def _has_values(request: ApprovalRow, equal: dict[str, int | str]) -> bool:
    return all(getattr(request, column) == value for column, value in equal.items())


def _is_in_hand(find: Find, request: ApprovalRow) -> bool:
    return request.asks_to_repeat and any(case.state in _IN_HAND for case in find(Case, id=request.about))


def is_about_a_doubt(request: ApprovalRow) -> bool:
    return bool(request.about) and request.purpose != AFTER_SUCCESS


def settle(find: Find, commit: Callable[[list[Change]], None], request: ApprovalRow, answer: Answer, now: int) -> bool:
    """Answers a request that `is_about_a_doubt`, and says whether this was the first answer. Its case keeps it."""
    case = next(iter(find(Case, id=request.about)), None)
    if case is None or request.answer or request.until <= now or json.loads(request.doubt)["id"] != case.asked_as:
        return False
    if case.state not in _ANSWERABLE:  # someone else was first
        return False
    new = answered(case, request, answer, now)
    if new.state == CaseState.RESERVED and any(r.note or r.is_set_aside for r in find(EventRow, id=request.event)):
        new = new._replace(state=CaseState.APPROVED)  # its event is stopped, so no other call is to wait for it
    others = release(case)
    if new.state == CaseState.RESERVED:  # equal calls go on waiting, for the outcome of this one
        others.where["purpose"] = AFTER_DOUBT
    commit([changing(case, new), Answer(request.id, "released", answer.who), others])
    return any((c.request, c.answer, c.who) == (request.id, answer.answer, answer.who) for c in find(Case, id=case.id))


def give(store: AnswerStore, request: ApprovalRow, answer: Answer, now: int) -> bool:
    """Answers from beside the process that waits. Says whether this was the first answer, and in time."""
    if is_about_a_doubt(request):
        return settle(store.find, store.commit, request, answer, now)
    return request.until > now and store.answer(answer._replace(id=request.id))


def result_type(program: Program, request: ApprovalRow) -> Type | None:
    """None if the program no longer has the method."""
    from kavach.check.reach import call_name, capability_of

    own = [call for rules in program.rules.values() for calls in rules.reach.values() for call in calls]
    own += [method for methods in program.exports.methods.values() for method in methods]
    known = [*own, *program.library_functions.values()]
    return next((each.result for each in known if capability_of(each) and call_name(each) == request.name), None)


def typed(text: str | None) -> Tree:
    """A result as a person types it. Raises `BadAnswer`."""
    try:
        return json_text.parse(text) if text and text.strip() else NO_RESULT
    except json_text.JsonError as error:
        raise BadAnswer(
            f"the result is not JSON: {error}", "result", """text needs its quotes, as in '"r-17"'"""
        ) from None


def happened(program: Program, request: ApprovalRow, result: Tree, who: str, reason: str = "") -> Answer:
    """The answer that a call in doubt happened, and gave this result. Raises `BadAnswer`."""
    if not request.about:
        raise BadAnswer(f"`{request.id}` is about no call in doubt", "happened", "approve or deny it")
    if (wanted := result_type(program, request)) is None:
        raise BadAnswer(f"the program no longer has `{request.name}`, so its result cannot be checked", "result")
    if wanted == UNIT and result is not NO_RESULT and result is not None:
        raise BadAnswer(f"`{request.name}` has no result, so leave it out", "result")
    if wanted != UNIT and result is NO_RESULT:
        raise BadAnswer(f"`{request.name}` gives `{wanted}`, so its result is needed", "result", *_example(wanted))
    try:
        value = None if wanted == UNIT else codec.decode(wanted, result)
        return Answer(request.id, "happened", who, reason, outcomes.save(Outcome(value)))
    except (codec.Mismatch, Unreadable, Panic) as why:
        words = why.message if isinstance(why, Panic) else why
        raise BadAnswer(
            f"the result of `{request.name}` is no `{wanted}`: {words}", "result", *_example(wanted)
        ) from None


def _example(wanted: Type) -> list[str]:
    """A hint that shows the form of the JSON."""
    from random import Random

    from kavach.data.samples.samples import NoSample, sample

    if wanted.definition.qualified == "std.http.Response":
        return ['write it as JSON, with the body in Base64: {"status": 200, "headers": {}, "body": ""}']
    try:
        return [f"write it as JSON, such as {json_text.write(codec.encode(sample(wanted, Random(0), 'result')))}"]
    except NoSample:
        return []
