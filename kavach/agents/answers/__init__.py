"""What people can answer, and how an answer is stored: the same for every interface, and for every store."""

import json
from collections.abc import Callable, Sequence

from kavach.agents.answers.details import others_of, review_of
from kavach.agents.audit.acts import answer_entry
from kavach.agents.finished_call import Approval
from kavach.agents.journal import outcomes
from kavach.agents.journal.outcomes import Outcome, Unreadable
from kavach.agents.stores import AnswerStore, Find
from kavach.agents.stores.cases import answered, as_request, changing, release
from kavach.agents.stores.closed_requests import ClosedRequest
from kavach.agents.stores.closing import LONGEST_TEXT, keeping, summary_of
from kavach.agents.stores.orders import pause_in, standing_still
from kavach.agents.stores.rows import (
    AFTER_DOUBT,
    AFTER_SUCCESS,
    Answer,
    ApprovalRow,
    Case,
    CaseState,
    Change,
    EventRow,
    Order,
    PendingAuditRow,
    Remove,
    Update,
)
from kavach.agents.wording import clipped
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


class AnsweredBefore(NotDone):
    """An approval from someone who has already given one for that call and role."""


def requests(find: Find, now: int, cut_off: Sequence[Case] = (), **equal: int | str) -> list[ApprovalRow]:
    """The requests with these values, and the doubts for which no call waits. Those `cut_off` are not stored yet."""
    pause = pause_in(find)
    stored = {request.id: standing_still(request, pause, now) for request in find(ApprovalRow, **equal)}
    asked = [r for r in stored.values() if r.answer or not r.about or not is_in_hand(find, r)]
    narrowed = {_CASE_COLUMNS[column]: value for column, value in equal.items() if column in _CASE_COLUMNS}
    doubts = {case.id: case for case in [*find(Case, **narrowed or {"state": CaseState.OPEN}), *cut_off]}
    for case in [case for case in doubts.values() if case.state == CaseState.OPEN]:
        if not _has_values(as_request(case), equal):
            continue
        waiting = waiting_about(find, case, pause, now)
        if "id" not in equal:
            asked += [] if waiting or case.quiet_until > now else [as_request(case)]
            asked += [r for r in waiting if r.id not in stored and _has_values(r, equal)]  # made since the first look
        elif not any(r in waiting for r in asked):  # by its own id, a doubt leads to the repeat that waits for it
            asked = [r for r in waiting if r.asks_to_repeat][:1] or [as_request(case)]
    return asked


def waiting_about(find: Find, case: Case, pause: Order | None, now: int) -> list[ApprovalRow]:
    """The open requests about a case. Given `answer` too, SQLite would go through every open request."""
    about = [standing_still(request, pause, now) for request in find(ApprovalRow, about=case.id) if not request.answer]
    return [request for request in about if request.until > now and not is_in_hand(find, request)]


def _has_values(request: ApprovalRow, equal: dict[str, int | str]) -> bool:
    return all(getattr(request, column) == value for column, value in equal.items())


def is_in_hand(find: Find, request: ApprovalRow) -> bool:
    """Whether it is about a doubt whose call is being repeated. It takes no answer until that is over."""
    return is_about_a_doubt(request) and any(case.state in _IN_HAND for case in find(Case, id=request.about))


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
    logged = answer_entry(request, case, answer, now)
    commit([changing(case, new), Answer(request.id, "released", answer.who), others, logged])
    if any((c.request, c.answer, c.who) == (request.id, answer.answer, answer.who) for c in find(Case, id=case.id)):
        commit(keeping(with_answers(summary_of(request, now), [_as_given(request, answer, now)]), ["answers"]))
        return True
    commit([Remove(PendingAuditRow, "id", logged.id)])
    return False


def give(store: AnswerStore, request: ApprovalRow, answer: Answer, now: int) -> bool:
    """Answers from beside the process that waits. Says whether it counted. Raises `AnsweredBefore`.

    If another answer comes between reading the request and writing to it, this one is judged again.
    """
    if is_about_a_doubt(request):
        return settle(store.find, store.commit, request, answer, now)
    if request.until <= now:
        return False
    own = _as_given(request, answer, now)
    while not request.answer:
        if store.update(_adding(request, answer, now)):
            return True
        found = store.find(ApprovalRow, id=request.id, asked=request.asked)
        if not found:
            return False
        request = found[0]
        if own in approvals_of(request, now)[: request.needed - 1]:  # it was stored, and another came straight after
            return True
    return False


def _adding(request: ApprovalRow, answer: Answer, now: int) -> Update:
    """The change that adds an answer, and ends the request if that decides it. It holds only if no other came since."""
    given = approvals_of(request, now)
    if answer.answer == "approved" and (why := why_not_again(request, answer.who)):
        raise AnsweredBefore(why, "another person must approve it")
    given.append(_as_given(request, answer, now))
    values: dict[str, int | str] = {"answers": json.dumps(given)}
    if answer.answer != "approved" or len(given) >= request.needed:
        values |= {"answer": answer.answer, "who": answer.who, "reason": answer.reason, "result": answer.result}
    return Update(
        ApprovalRow, {"id": request.id, "asked": request.asked, "answer": "", "answers": request.answers}, values
    )


def _as_given(request: ApprovalRow, answer: Answer, now: int) -> Approval:
    return Approval(answer.who, request.role, now, answer.answer, answer.reason, answer.mark)


def approvals_of(request: ApprovalRow, now: int) -> list[Approval]:
    """The answers that it has had, the oldest first. One that was stored with no time is given as of `now`."""
    given = [Approval(*each) for each in json.loads(request.answers or "[]")]
    if request.answer == "expired":
        return [*given, Approval("", request.role, request.until, "expired")]
    if request.who and request.answer not in ("", "released") and not any(request.answer == a.answer for a in given):
        given.append(Approval(request.who, request.role, now, request.answer, request.reason))
    return given


def with_answers(closed: ClosedRequest, given: list[Approval]) -> ClosedRequest:
    """A result or a corrected value is not kept, since it may hold a secret."""
    kept = [each._replace(reason=clipped(each.reason, LONGEST_TEXT)) for each in given if each.by]
    return closed._replace(answers=json.dumps(kept))


def why_not_again(request: ApprovalRow, who: str) -> str | None:
    """Why this person's approval would not count. They may still deny the call."""
    if _person(who) in [_person(each.by) for each in approvals_of(request, 0)]:
        return f"{who} has already approved `{request.id}`, which has {progress(request)}"
    if _person(who) in map(_person, others_of(request)):
        return f"{who} has already approved this call for {request.role}, under another rule"
    return None


def progress(request: ApprovalRow) -> str:
    """Such as `1 of 2 approvals`."""
    approved = sum([each.answer == "approved" for each in approvals_of(request, 0)])
    return f"{approved} of {request.needed} approval" + "s" * (request.needed > 1)


def is_same_person(one: str, other: str) -> bool:
    return _person(one) == _person(other)


def _person(name: str) -> str:
    """The same for names that differ only in case, in spacing, or in how Unicode spells a letter."""
    from unicodedata import category, normalize

    folded = normalize("NFKC", normalize("NFKC", name).casefold())
    return "".join([c for c in folded if not c.isspace() and category(c) not in ("Cc", "Cf")])


def result_type(program: Program, request: ApprovalRow) -> Type | None:
    """None if the program no longer has the method."""
    from kavach.check.call_names import call_name, capability_of

    own = [call for rules in program.rules.values() for calls in rules.reach.values() for call in calls]
    own += [method for methods in program.exports.methods.values() for method in methods]
    known = [*own, *program.library_functions.values()]
    return next((each.result for each in known if capability_of(each) and call_name(each) == request.name), None)


def typed(text: str | None, what: str = "result") -> Tree:
    """A result or a value as a person types it. Raises `BadAnswer`."""
    try:
        return json_text.parse(text) if text and text.strip() else NO_RESULT
    except json_text.JsonError as error:
        raise BadAnswer(f"the {what} is not JSON: {error}", what, """text needs its quotes, as in '"r-17"'""") from None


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


def refuse_value(request: ApprovalRow, answer: str) -> None:
    """For an answer that comes with a value. Raises `BadAnswer` unless it approves a review."""
    if review_of(request) is None:
        hint = "approve it as it was asked, or deny it"
        raise BadAnswer(f"`{request.id}` is about a call, whose arguments cannot be changed", "value", hint)
    if answer != "approved":
        raise BadAnswer("only an approval can have a value", "value")


def corrected(program: Program, request: ApprovalRow, value: Tree, who: str, reason: str = "") -> Answer:
    """The approval of a review, with the value as this person left it. Raises `BadAnswer`."""
    from kavach.agents.answers.corrections import read_correction, type_named

    refuse_value(request, "approved")
    review = review_of(request)
    assert review is not None
    if (wanted := type_named(program, review.known_as)) is None:
        hint = "approve it as it is, or deny it"
        raise BadAnswer(f"the program no longer has `{review.type}`, so the value cannot be checked", "value", hint)
    try:
        return Answer(request.id, "approved", who, reason, read_correction(wanted, review.value, value))
    except codec.Mismatch as mismatch:
        path = "value" + ("" if mismatch.path[:1] in ("", "[") else ".") + mismatch.path
        raise BadAnswer(f"the value is no `{wanted}`: {mismatch}", path) from None
    except Panic as panic:
        raise BadAnswer(f"the value is no `{wanted}`: {panic.message}", "value") from None


def decision(
    program: Program, request: ApprovalRow, approved: bool, who: str, reason: str = "", value: Tree = NO_RESULT
) -> Answer:
    """An approval or a denial, from code that runs in a task. Raises `BadAnswer`."""
    answer = Answer(request.id, "approved" if approved else "denied", who, reason)
    if value is NO_RESULT:
        return answer
    refuse_value(request, answer.answer)
    return corrected(program, request, value, who, reason)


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
