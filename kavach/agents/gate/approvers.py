"""The people who must approve one call: whom it asks, in what order, and what each has said.

Each rule needs its own people. A call makes one request at a time, and a request for a role names those who have
already approved the call for that role, so that none of them answers twice.
"""

import json
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from kavach.agents.answers import approvals_of
from kavach.agents.answers.details import details_of
from kavach.agents.finished_call import Approval, Verdict, VerdictKind
from kavach.agents.gate.asking import Asking
from kavach.agents.gate.gate import Gate
from kavach.agents.gate.old_file import has_changed
from kavach.agents.gate.repeats import Repeats
from kavach.agents.gate.rules import Need, Reading, Refused
from kavach.agents.journal.crossing import has_other_names
from kavach.agents.journal.step import Step
from kavach.agents.stores import StoreError
from kavach.agents.stores.cases import denied_before
from kavach.agents.stores.rows import OPERATOR, ApprovalRow, Case, CaseState
from kavach.data import json_text

K = TypeVar("K")
_CHANGED = "an argument has changed since it was last asked"
_FILE_CHANGED = "the file has changed since it was last asked"


class Approvers:
    """Asks for the approvals of one call, and keeps the answers for its verdict."""

    def __init__(self, gate: Gate, step: Step, reading: Reading, asking: Asking, repeats: Repeats) -> None:
        self._gate, self._step, self._reading, self._asking, self._repeats = gate, step, reading, asking, repeats
        self._inherited: list[Approval] = []  # those of the attempt that this one repeats
        self._given: list[Approval] = []  # to this attempt's requests
        self._checked: dict[str, ApprovalRow] = {}  # those requests, by their ids

    @property
    def names(self) -> str:
        """Of those who let this attempt run, such as `kim (finance), lee (finance)`."""
        if not (self._repeats.operators or self._given):
            return ""
        return ", ".join([f"{each.by} ({each.role})" for each in self._operators + self._given])

    @property
    def stored(self) -> str:
        """As an entry keeps them."""
        if not (self._inherited or self._repeats.operators or self._given):
            return ""
        everyone = {(each.role, each.by): each for each in self._inherited + self._operators + self._given}
        return json.dumps([[a.role, a.by, a.at, a.reason] for a in everyone.values()])

    @property
    def _operators(self) -> list[Approval]:
        """Those who said that an earlier call in doubt need not hold this one back."""
        operators = self._repeats.operators
        return [self._of_operator(who, "approved") for who in operators] if operators else []

    def _of_operator(self, who: str, answer: str) -> Approval:
        now, case = self._gate.storage.now(), self._repeats.case
        given = [each for request in self._asking.requests.values() for each in approvals_of(request, now)]
        known = [each for each in given if (each.by, each.role, each.answer) == (who, OPERATOR, answer)]
        if case and case.who == who:
            return Approval(who, OPERATOR, case.at, answer, case.reason)
        return known[0] if known else Approval(who, OPERATOR, now, answer)

    def inherit(self, case: Case, needs: list[Need]) -> list[Need]:
        """For the repeat of a call in doubt. Gives what is still needed, as the approvals of its last attempt hold."""
        began, approvers, *_ = json.loads(case.attempts)[-1]
        self._inherited = _restored(approvers, began)
        return _less(needs, Counter([each.role for each in self._inherited]), lambda need: need.role)

    def recall(self) -> None:
        """For a call that an earlier run had started, and that is safe to make again with nobody asked."""
        if (entry := self._step.entry).approvers:
            self._inherited = _restored(json.loads(entry.approvers), entry.at)
            with suppress(Refused):
                self._reading.needs()  # for the rules that its verdict names

    def gather(
        self, needs: Callable[[], list[Need]], check: Callable[[], None], notes: Callable[[], list[str]], changed: bool
    ) -> bool:
        """Says whether anyone was asked. A request that has been made stands, whatever has become of its rule.

        `check` refuses a call that nobody need be asked about. With `changed`, an earlier run made this call with
        another value of a masked argument.
        """
        asking, lifted, standing = self._asking, self._repeats.lifted, []
        if asking.requests:
            asking.offer_withheld()
            standing = sorted([r for r in asking.requests.values() if r.rule is not None], key=lambda r: r.asked)
        for request in standing:
            if request.answer == "denied":
                self._accept(request)
        wanted = needs()
        if not (wanted or standing or lifted):
            return False
        check()
        wanted = _not_yet_asked(wanted, standing)
        if lifted and lifted[-1].role not in [need.role for need in wanted] + [request.role for request in standing]:
            wanted.append(Need(lifted[-1].role))
        stale = [request for request in standing if (not self._holds(request) if request.same else changed)]
        for request in standing:
            if request not in stale:
                self._see_through(asking.take_up(request, self._approved_as(request.role)))
        if standing and wanted:
            check()
        said = [*notes(), *map(denied_before, lifted[-1:])]
        for request in stale:
            self._see_through(self._ask(_need_of(request), [*said, _CHANGED], request))
        for need in wanted:
            self._see_through(self._ask(need, said))
        for case in [case for case in lifted if case.state == CaseState.LIFTED]:
            self._gate.cases.put(case._replace(state=CaseState.VOID))
        return True

    def lacking(self, needs: list[Need]) -> list[Need]:
        """Those of these needs that the answers so far do not meet."""
        return _not_yet_asked(needs, list(self._checked.values()))

    def gather_more(self, needs: list[Need], notes: list[str]) -> None:
        """For needs that have come up since `gather`, as a history has changed."""
        for need in needs:
            self._see_through(self._ask(need, notes))

    def _holds(self, request: ApprovalRow) -> bool:
        """Whether it is for the arguments that the implementation is to get. A digest knows values only by place."""
        if not self._step.likeness.is_approved_as(request.same):
            return False
        asked = json.loads(request.details or "{}").get("arguments")
        return not asked or not has_other_names(asked, json.loads(json_text.write(self._step.given.tree())))

    def _ask(self, need: Need, notes: list[str], replacing: ApprovalRow | None = None) -> ApprovalRow:
        why, others = "; ".join(filter(None, [need.why, *notes])), self._approved_as(need.role)
        return self._asking.ask(need, f"{need.role} {need.why}", why, replacing=replacing, others=others)

    def _approved_as(self, role: str) -> list[str]:
        return [each.by for each in self._inherited + self._given if each.role == role]

    def _see_through(self, request: ApprovalRow) -> None:
        """A reviewer's value was checked without its secrets, and perhaps by another program. So it may not fit."""
        review = self._asking.review
        while review and request.answer == "approved" and (why := review.take(request.result)):
            note = f"the value that {request.who} left does not fit: {why}"
            request = self._ask(_need_of(request), [note], request)
        while request.answer == "approved" and self._replaces_another_file(request):
            request = self._ask(_need_of(request), [_FILE_CHANGED], request)
        self._accept(request)

    def _replaces_another_file(self, request: ApprovalRow) -> bool:
        call = self._step.call
        return call.is_on_files and has_changed(details_of(request).get("file"), self._gate, call)

    def _accept(self, request: ApprovalRow) -> None:
        if reason := request.refusal:
            self._asking.keep_denial(request)
            raise Refused(reason, request.who)
        self._checked[request.id] = request
        self._given += approvals_of(request, self._gate.storage.now())

    def fill(self, verdict: Verdict) -> Verdict:
        """The verdict with the rules that applied and every answer, also those to requests that it never came to."""
        answers = self._inherited + self._operators + self._given
        if verdict.kind in (VerdictKind.REFUSED, VerdictKind.SETTLED):
            now, others = self._gate.storage.now(), self._asking.requests.values()
            others_answers = [a for r in others if r.id not in self._checked for a in approvals_of(r, now)]
            answers += [each for each in others_answers if each not in answers]
            if verdict.who and not any(each.by == verdict.who and each.answer != "approved" for each in answers):
                answers.append(self._earlier_answer(verdict))
        rules = self._reading.applied()
        return verdict._replace(rules=rules, approvals=tuple(answers)) if rules or answers else verdict

    def _earlier_answer(self, verdict: Verdict) -> Approval:
        """One that a case has kept: a denial that stands, or an operator's word on a call in doubt."""
        if verdict.kind is VerdictKind.SETTLED:
            return self._of_operator(verdict.who, "happened")
        scope, name = self._gate.journal.row.case_scope, self._step.entry.name
        with suppress(StoreError):  # `gate.cases` may flush, which the commit of a call's outcome must not
            for case in self._gate.storage.requests.find(Case, scope=scope, name=name):
                if (case.who, case.reason) == (verdict.who, verdict.reason):
                    return Approval(case.who, case.role, case.at, "denied", case.reason)
        return self._of_operator(verdict.who, "denied")


def _need_of(request: ApprovalRow) -> Need:
    return Need(request.role, request.rule or "", request.within, request.needed)


def _restored(approvers: list[list[str]], began: int) -> list[Approval]:
    """Earlier formats kept only a role and a name."""
    return [
        Approval(who, role, int(more[0]), "approved", more[1]) if more else Approval(who, role, began, "approved")
        for role, who, *more in approvers
    ]


def _not_yet_asked(needs: list[Need], standing: list[ApprovalRow]) -> list[Need]:
    """A request counts for its own rule. If that has been edited, it counts for any rule of its role."""
    by_rule: Counter[tuple[str, str | None]] = Counter()
    by_role: Counter[str] = Counter()
    for request in standing:
        by_rule[request.role, request.rule] += request.needed
    needs = _less(needs, by_rule, lambda need: (need.role, need.why))
    for (role, _), people in by_rule.items():
        by_role[role] += people
    return _less(needs, by_role, lambda need: need.role)


def _less(needs: list[Need], people: Counter[K], key: Callable[[Need], K]) -> list[Need]:
    """What is left of the needs once these people count for them. It uses them up."""
    left = []
    for need in needs:
        taken = min(need.people, people[key(need)])
        people[key(need)] -= taken
        left += [need._replace(people=need.people - taken)] * (taken < need.people)
    return left
