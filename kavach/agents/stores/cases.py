"""Cases and keys as rows: how each is made from an event's journal, and how an answer changes it.

A case belongs to a call, and not to its place in an event. So it binds a retry, a later turn of a conversation and a
resend alike. `gate/repeats.py` says how.
"""

import json
from collections.abc import Iterable
from typing import Any

from kavach.agents.digests import hashed
from kavach.agents.stores import Find
from kavach.agents.stores.rows import (
    AFTER_SUCCESS,
    AGAIN,
    FILED,
    KEYED,
    NEVER,
    OPERATOR,
    UNDER_WAY,
    Add,
    Answer,
    ApprovalRow,
    Case,
    CaseState,
    Change,
    Entry,
    EventRow,
    Holder,
    Key,
    Update,
)
from kavach.agents.wording import moment
from kavach.named_tuple import NamedTuple

UNTOLD = "untold"  # the scope of a case that binds only its conversation
QUIET_MS = 600_000  # for which an event may retry an idempotent call before an operator is shown the doubt
LONGEST_ARGUMENT = 20_000  # characters that a call in doubt keeps of each. Lists of requests read them at every poll


class Attempt(NamedTuple):
    """One try of a call in doubt."""

    began: int
    approvers: list[tuple[str, str]]  # each a role and a name


def attempts_of(case: Case) -> list[Attempt]:
    tries = json.loads(case.attempts)
    return [Attempt(began, [(role, who) for role, who, *_ in pairs]) for began, pairs, *_ in tries]


def call_of(case: Case) -> str:
    """Its call as text, with all that is kept of the arguments. `shown` has only the start of each."""
    kept = [arguments for _, _, *more in json.loads(case.attempts) for arguments in more]
    return f"{case.shown.partition('(')[0]}({kept[0]}" if kept else case.shown


def with_call(case: Case, call: str) -> Case:
    """Its last attempt keeps the arguments of this text of the call, unless as much is kept already."""
    if len(call) <= len(call_of(case)):
        return case
    *earlier, last = json.loads(without_call(case.attempts))
    return case._replace(attempts=json.dumps([*earlier, [*last, call.partition("(")[2]]]))


def without_call(attempts: str) -> str:
    return json.dumps([attempt[:2] for attempt in json.loads(attempts)])


def scope_of(handler: str, key: str, round: int) -> str:
    return hashed(handler, key, str(round))


def key_row(row: EventRow) -> Key:
    return Key(
        hashed(row.once or ""),
        row.handler,
        row.id,
        row.ended or 0,
        row.round,
        0,
        hashed(row.given_key or ""),
        row.agent,
    )


def once_of(row: EventRow) -> str:
    return hashed(row.once or "") if row.given_key else ""


def call_key_by_place(identity: str, entry: Entry) -> str:
    return hashed(f"{identity} {entry.event} {entry.key} {entry.digest}")


def next_request(row: EventRow, entry: Entry) -> tuple[Entry, str]:
    """An id that no other request has had, so that an answer which is given twice cannot fall on another question."""
    count = entry.requests + 1
    return entry._replace(requests=count), f"{row.agent}-{row.id}-{entry.number}" + f".{count}" * (count > 1)


def first_step_of(case_id: str) -> tuple[int, int]:
    """The event and the number of the step in which a case began, as `_case_id` has put them in its id."""
    _, event, number = case_id.rsplit("-", 2)
    return int(event), int(number.partition(".")[0])


def _case_id(row: EventRow, entry: Entry, request: str) -> str:
    """That of its first request. For a repeat that has closed a case, it begins with the step where that one began."""
    event, number = first_step_of(entry.case_id or request)
    if (event, number) == (row.id, entry.number):
        return request
    return f"{row.agent}-{event}-{number}.{row.id}.{entry.number}.{entry.requests}"


def new_case(id: str, row: EventRow, entry: Entry, state: CaseState, now: int) -> Case:
    call = entry.key, row.agent, entry.name, entry.shown, entry.same, entry.exact
    return Case(id, row.id, *call, row.case_scope, once_of(row), entry.conversation, state, now, shape=entry.shape)


def filed(row: EventRow, entry: Entry, earlier: Case | None, now: int) -> tuple[Entry, Case]:
    """The entry of a call that may have happened, and its open case. That is the `earlier` one if it was a repeat."""
    entry, id = next_request(row, entry)
    case = earlier or new_case(_case_id(row, entry, id), row, entry, CaseState.OPEN, now)
    is_idempotent = entry.doubt == KEYED
    if entry.shape not in ("", case.shape):  # its method has been edited, and later repeats are like this one
        case = case._replace(same=entry.same, exact=entry.exact, shape=entry.shape)
    case = case._replace(
        event=row.id,
        key=entry.key,
        conversation=case.conversation or entry.conversation,
        state=CaseState.OPEN,
        at=now,
        call_key=entry.call_key,
        attempts=json.dumps([*json.loads(case.attempts), attempt_of(entry)]),
        is_idempotent=int(is_idempotent),
        quiet_until=(now + QUIET_MS) * is_idempotent,
        asked_as=id,
        request="",
        answer="",
        who="",
    )
    return entry._replace(doubt=FILED, case_id=case.id), case


class CutOff(NamedTuple):
    """A call that was under way when its process died."""

    entry: Entry  # as it is once filed
    case: Case
    changes: list[Change]  # that open the case, unless someone has done so. They leave the entry alone


def cut_off(find: Find, entries: Iterable[Entry], now: int) -> list[CutOff]:
    """Files those of these entries that were under way. Their events must not be running."""
    found = []
    for entry in [entry for entry in entries if entry.doubt in UNDER_WAY]:
        for row in find(EventRow, id=entry.event):
            earlier = next(iter(find(Case, id=entry.case_id)), None) if entry.case_id else None
            entry, case = filed(row, entry, earlier, now)
            known = [earlier] if earlier else find(Case, event=entry.event)
            # An operator may have filed it, who cannot write the entry. The agent may have been renamed since.
            if same := [each for each in known if each.asked_as.partition("-")[2] == case.asked_as.partition("-")[2]]:
                found.append(CutOff(entry._replace(case_id=same[0].id), same[0], []))
            else:
                found.append(CutOff(entry, case, [changing(earlier, case) if earlier else Add(case), release(case)]))
    return found


def changing(old: Case, new: Case) -> Update:
    """It does nothing if someone else has changed the case since it was read."""
    changed: dict[str, Any] = {c: value for c, value, was in zip(Case._fields, new, old, strict=True) if value != was}
    return Update(Case, {"id": old.id, "state": old.state, "asked_as": old.asked_as}, changed)


def let_go(case: Case) -> list[Change]:
    """For a case whose repeat will not go on for now, so that other calls need not wait for that."""
    if case.state == CaseState.RESERVED:
        return [changing(case, case._replace(state=CaseState.APPROVED)), release(case)]
    is_running = case.state == CaseState.RUNNING
    asked_as = f"{case.asked_as}.1" if is_running else case.asked_as  # an answer to the last question does not hold
    new = case._replace(state=CaseState.OPEN, quiet_until=0, asked_as=asked_as)
    if new == case or not (is_running or case.state == CaseState.OPEN):
        return []
    return [changing(case, new), *[release(case)] * is_running]


def storing(case: Case) -> list[Change]:
    """The calls that wait for a case look at it again whenever it changes."""
    return [case, release(case)]


def release(case: Case) -> Update:
    return Update(ApprovalRow, {"about": case.id, "answer": ""}, {"answer": "released"})


def denial(row: EventRow, entry: Entry, request: ApprovalRow, now: int) -> Case:
    case = new_case(request.id, row, entry, CaseState.DENIED, now)
    return case._replace(role=request.role, who=request.who, reason=request.refusal or "")


def denied_before(case: Case) -> str:
    """The note on a request that asks again about this denied call."""
    return f"{case.who} denied it before: {case.reason}"


def denials(find: Find, row: EventRow, entries: Iterable[Entry], now: int) -> list[Case]:
    """Those that people have given to this event's stored requests, and that its calls may never read."""
    found, by_key = [], {entry.key: entry for entry in entries}
    for request in [request for request in find(ApprovalRow, event=row.id) if request.key in by_key]:
        for case in find(Case, id=request.about, state=CaseState.DENIED) if request.about else ():
            if request.id != case.id and (request.asks_to_repeat or request.id == case.request):
                request = request._replace(answer="denied", who=case.who)
        if request.answer == "denied" and request.who:
            entry = by_key[request.key]
            found.append(denial(row, entry._replace(same=request.same or entry.same), request, now))
    return found


def now_told(holder: Holder, ids: Iterable[str], is_replay: bool, length: int) -> list[Change]:
    """For a turn with the results of these cases, which is added to a conversation of this `length`.

    A replay may have been stopped before, and then has the results of the cases that it left behind too.
    """
    wanted: list[dict[str, Any]] = [{"id": id} for id in sorted(ids) if id]
    wanted += [{"event": holder.event, "scope": UNTOLD}] * is_replay
    untold: dict[str, Any] = {"conversation": holder.conversation, "told": NEVER}
    return [Update(Case, where | untold, {"told": length}) for where in wanted]


def attempt_of(entry: Entry) -> list[object]:
    return [entry.at, json.loads(entry.approvers or "[]")]


def about(case: Case, request: ApprovalRow, purpose: str) -> ApprovalRow:
    """The request, with what an operator needs to know of the case."""
    attempts = [
        {"began": moment(began), "approved_by": [f"{who} ({role})" for role, who in approvers]}
        for began, approvers in attempts_of(case)
    ]
    facts = {"id": case.asked_as, "call": call_of(case), "call_key": case.call_key, "attempts": attempts}
    flags = {
        "is_repeat": purpose == AGAIN,
        "is_waiting": request.until != NEVER,
        "has_happened": purpose == AFTER_SUCCESS,
    }
    return request._replace(purpose=purpose, name=case.name, about=case.id, doubt=json.dumps(facts | flags))


def as_request(case: Case) -> ApprovalRow:
    """How an operator sees an open case for which no call waits."""
    asked = case.asked_as, case.event, case.key, "", case.agent, call_of(case), OPERATOR, "it may have happened"
    return about(case, ApprovalRow(*asked, case.at, NEVER), AGAIN)


def answered(case: Case, request: ApprovalRow, answer: Answer, now: int) -> Case:
    state = CaseState(answer.answer)
    if state is CaseState.APPROVED and request.until != NEVER:  # for the call that waits
        state = CaseState.RESERVED if request.asks_to_repeat else CaseState.VOID
    if state is CaseState.RESERVED:
        case = case._replace(event=request.event, key=request.key)
    reason = request._replace(answer=answer.answer, reason=answer.reason).refusal or answer.reason
    given = case._replace(request=request.id, answer=answer.answer, who=answer.who, reason=reason)
    return given._replace(state=state, at=now, result=answer.result)
