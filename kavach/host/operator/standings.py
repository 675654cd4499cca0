"""Where one request stands: whether it takes an answer, who has answered, and what then became of its call.

The request's own row tells while it is there, and its `ClosedRequest` afterwards. If a call may have happened, the
rest of its story is in its case.
"""

import json
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from kavach.agents.answers import approvals_of, is_about_a_doubt, is_in_hand, is_same_person, requests, with_answers
from kavach.agents.answers.closing import OWN_FATES
from kavach.agents.answers.receipts import Hindrance, Hold, hold_on
from kavach.agents.finished_call import Approval
from kavach.agents.stores import Find, Store
from kavach.agents.stores.cases import as_request
from kavach.agents.stores.closed_requests import ClosedRequest, Fate, Kind
from kavach.agents.stores.closing import summary_of
from kavach.agents.stores.orders import pause_in, standing_still
from kavach.agents.stores.rows import NEVER, OPERATOR, WITHHELD, ApprovalRow, Case, CaseState, EventRow, R
from kavach.host.operator.visit import Visit

_HUGE = ("call", "details", "result", "searched")


class Stage(StrEnum):
    """How far a request has got, while its call has no `Fate` that tells."""

    OPEN = "open"  # it takes an answer
    WITHHELD = "withheld"  # it is from a backup, and will be asked again
    BEHIND_REPEAT = "behind_repeat"  # it takes none while a repeat of the call in doubt runs
    OTHER_REQUEST = "other_request"  # it has its answer, and its call waits for another
    NOT_RUN_YET = "not_run_yet"
    INTERRUPTED = "interrupted"  # its call has started, and nothing runs its event now
    DOUBT_ONLY = "doubt_only"  # no call waited for it, so the `Finding` is all that there is to tell


class Finding(StrEnum):
    """What is known today of a call that was in doubt."""

    OPEN = "open"
    REPEATING = "repeating"
    REPEATED = "repeated"  # with success
    HAPPENED = "happened"
    DID_NOT_HAPPEN = "did_not_happen"
    FORBIDDEN = "forbidden"  # it did not happen, and must not


class Link(NamedTuple):
    """Another question about the same call."""

    id: str
    role: str


class Standing(NamedTuple):
    """All that is known of one request."""

    summary: ClosedRequest
    row: ApprovalRow | None  # unless it has been closed
    stage: Stage | Fate
    hold: Hold | None = None  # what keeps its event from going on
    finding: Finding | None = None
    then: Link | None = None
    answered_as: tuple[str, Approval] | None = None  # another request that its doubt was answered under

    @property
    def answers(self) -> list[Approval]:
        return [Approval(*each) for each in json.loads(self.summary.answers)]

    def has_answer(self, who: str, answer: str, mark: str) -> bool:
        """Whether this person has given this very answer."""
        return any(is_same_person(each.by, who) and (each.answer, each.mark) == (answer, mark) for each in self.answers)


def standing_of(visit: Visit, id: str, asked: int | None = None, is_brief: bool = False) -> Standing | None:
    """None if nothing is kept of it. Without `asked` it is the newest question, and a doubt's id leads to its repeat.

    The row of one that `is_brief` lacks the parts that may be huge, so it is not for showing or answering.
    """
    return _Reader(visit, partial(_find_briefly, visit.store) if is_brief else visit.store.find).read(id, asked)


def _find_briefly(store: Store, table: type[R], **equal: int | str) -> list[R]:
    if table is not ApprovalRow:
        return store.find(table, **equal)
    columns = ", ".join(["''" if column in _HUGE else column for column in ApprovalRow._fields])
    where = " AND ".join([f"{column} = ?" for column in equal])
    return [table(*row) for row in store.read(f"SELECT {columns} FROM @.requests WHERE {where}", *equal.values())]


class _Reader:
    """It reads a request before its closed form, since one commit swaps the two."""

    def __init__(self, visit: Visit, find: Find) -> None:
        self._visit, self._find, self._now = visit, find, visit.now
        self._doubts = visit.doubts()

    def read(self, id: str, asked: int | None) -> Standing | None:
        rows = requests(self._find, self._now, [case for case in self._doubts if case.asked_as == id], id=id)
        rows += [standing_still(row, pause_in(self._find), self._now) for row in self._find(ApprovalRow, id=id)]
        for row in rows:
            if asked is None or (row.id, row.asked) == (id, asked):
                return self._of_row(row)
        for closed in reversed(self._find(ClosedRequest, id=id)):
            if asked in (None, closed.asked):
                return self._of_closed(closed)
        cases = [case for case in self._doubts if case.asked_as == id] or self._find(Case, asked_as=id)
        for case in cases or [case for case in self._find(Case, id=id) if case.asked_as]:
            summary = summary_of(as_request(case), self._now)
            return self._of_closed(summary._replace(id=id, asked=case.at if asked is None else asked))
        return None

    def _of_row(self, row: ApprovalRow) -> Standing:
        summary = summary_of(row, self._now)
        if not is_about_a_doubt(row):
            summary = with_answers(summary, approvals_of(row, row.asked))
        elif row.answer:
            summary = next(iter(self._find(ClosedRequest, id=row.id, asked=row.asked)), summary)
        standing = Standing(summary, row, self._stage_of(row), self._hold(summary))
        if standing.stage is Stage.NOT_RUN_YET:
            standing = self._among_others(standing)
        return standing if standing.stage is Stage.OPEN else self._with_its_doubt(standing)

    def _stage_of(self, row: ApprovalRow) -> Stage | Fate:
        if row.answer in OWN_FATES:
            return OWN_FATES[row.answer]
        if not row.answer and row.until <= self._now:
            return Fate.EXPIRED
        if not (self._visit.is_live or row.about or self._has_event(row.event)):  # it had no journal
            return Fate.WITHDRAWN
        if row.answer:
            return Stage.WITHHELD if row.answer == WITHHELD else Stage.NOT_RUN_YET
        return Stage.BEHIND_REPEAT if row.until != NEVER and is_in_hand(self._find, row) else Stage.OPEN

    def _among_others(self, standing: Standing) -> Standing:
        """For an answered request whose call may have made another."""
        summary, pause = standing.summary, pause_in(self._find)
        for other in self._find(ApprovalRow, event=summary.event, key=summary.key):
            if other.refusal or (not other.answer and standing_still(other, pause, self._now).until <= self._now):
                return standing._replace(stage=Fate.NOT_APPROVED)
            if not other.answer and other.id != summary.id:
                return standing._replace(stage=Stage.OTHER_REQUEST, then=Link(other.id, other.role))
        return standing

    def _of_closed(self, closed: ClosedRequest) -> Standing:
        standing = Standing(closed, None, Fate(closed.fate) if closed.fate else Stage.DOUBT_ONLY, self._hold(closed))
        if standing.stage in (Fate.STARTED, Fate.UNKNOWN):
            standing = self._after_start(standing)
        elif standing.stage is Fate.REPLACED:
            standing = standing._replace(then=self._successor(closed))
        return self._with_its_doubt(standing)

    def _after_start(self, standing: Standing) -> Standing:
        """A crash leaves a call as started, and only its case says that it was cut off."""
        closed = standing.summary
        case = self._case_of_call(closed)
        if standing.stage is Fate.STARTED and (case is None or case.state == CaseState.RUNNING):
            if not self._visit.is_live and not self._has_event(closed.event):
                return standing._replace(stage=Fate.UNKNOWN)
            is_still = standing.hold and standing.hold.hindrance in (Hindrance.IDLE, Hindrance.STOPPED)
            return standing._replace(stage=Stage.INTERRUPTED) if is_still else standing
        return standing._replace(stage=Fate.UNKNOWN, finding=case and _finding(case), then=case and _link_to(case))

    def _case_of_call(self, closed: ClosedRequest) -> Case | None:
        """A key may be used again once its call is known not to have happened, so older cases are not this call's."""
        if not closed.call_key:
            return None
        cases = [case for case in self._doubts if case.call_key == closed.call_key]
        cases = cases or [case for case in self._find(Case, call_key=closed.call_key) if case.at >= closed.at]
        return max(cases, key=lambda case: case.at, default=None)

    def _successor(self, closed: ClosedRequest) -> Link | None:
        found: list[ApprovalRow | ClosedRequest] = [*self._find(ApprovalRow, event=closed.event, key=closed.key)]
        found += self._find(ClosedRequest, event=closed.event, key=closed.key)
        later = sorted([each for each in found if each.asked > closed.asked], key=lambda each: each.asked)
        return Link(later[0].id, later[0].role) if later else None

    def _with_its_doubt(self, standing: Standing) -> Standing:
        """For one that asked whether a call happened, and takes no answer now."""
        summary = standing.summary
        if not summary.about or summary.kind == Kind.AFTER_SUCCESS:
            return standing
        cases = [case for case in self._doubts if case.id == summary.about] or self._find(Case, id=summary.about)
        if cases and not standing.answers:
            standing = self._with_answer_in(cases[0], standing)
        is_denied = any(each.answer == "denied" for each in standing.answers)
        if is_denied and standing.stage in (Stage.NOT_RUN_YET, Fate.NOT_APPROVED):
            standing = standing._replace(stage=Fate.DENIED)
        if cases and (standing.stage is Stage.DOUBT_ONLY or cases[0].state == CaseState.OPEN):
            standing = standing._replace(finding=_finding(cases[0]), then=standing.then or _link_to(cases[0]))
        return standing

    def _with_answer_in(self, case: Case, standing: Standing) -> Standing:
        """A case has its last answer a moment before the closed request does."""
        summary = standing.summary
        if not (case.answer and case.who and case.at >= summary.asked):
            return standing
        given = Approval(case.who, OPERATOR, case.at, case.answer)
        if case.request != summary.id or any(c.answers != "[]" for c in self._find(ClosedRequest, id=summary.id)):
            return standing._replace(answered_as=(case.request, given))
        return standing._replace(summary=with_answers(summary, [given]))

    def _hold(self, summary: ClosedRequest) -> Hold | None:
        hold = hold_on(self._find, summary.event, call_waits=summary.kind != Kind.DOUBT)
        return hold or (None if self._visit.is_live else Hold(Hindrance.IDLE))

    def _has_event(self, event: int) -> bool:
        return self._visit.store.count(EventRow, id=event) > 0


def _finding(case: Case) -> Finding:
    match case.state:
        case CaseState.OPEN:
            return Finding.OPEN
        case CaseState.RUNNING:
            return Finding.REPEATING
        case CaseState.DENIED | CaseState.LIFTED:
            return Finding.FORBIDDEN
        case CaseState.HAPPENED | CaseState.PASSED | CaseState.CLOSED:
            return Finding.HAPPENED if case.answer == "happened" else Finding.REPEATED
    return Finding.DID_NOT_HAPPEN


def _link_to(case: Case) -> Link | None:
    return Link(case.asked_as, OPERATOR) if case.state == CaseState.OPEN else None
