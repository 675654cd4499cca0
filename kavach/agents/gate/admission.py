"""Decides whether a call may run: by the limits, by the people who must approve, and by the agent's mode."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from kavach.agents.finished_call import Numbers, Verdict, VerdictKind
from kavach.agents.gate.approvers import Approvers
from kavach.agents.gate.asking import Asking
from kavach.agents.gate.gate import Gate
from kavach.agents.gate.limits import Counted, LimitCheck, Reservation, judge, spans_of
from kavach.agents.gate.pausing import is_held_back, wait_for_operator
from kavach.agents.gate.repeats import Repeats
from kavach.agents.gate.rules import Claim, Need, Reading, Refused
from kavach.agents.gate.seating import Seating
from kavach.agents.gate.totals import SPANS, Window, wake_next
from kavach.agents.journal.step import Step
from kavach.agents.stores.cases import attempts_of
from kavach.agents.stores.rows import NEVER, OPERATOR, Case, CaseState
from kavach.agents.wait import Wait, WaitKind
from kavach.agents.wording import with_why
from kavach.check.built_in import Journaled
from kavach.interp.tasks.tasks import current

if TYPE_CHECKING:
    from kavach.agents.gate.histories.recall import Recall

_ALLOWED = Verdict()
Intend = Callable[[Reservation | None, int], None]  # writes a call's intent, given its share of the totals and the time


class Admission:
    """The decision on one call."""

    def __init__(self, gate: Gate, step: Step, has_changed: bool, reading: Reading, seating: Seating | None) -> None:
        """With `has_changed`, an earlier run made this call with another value of a masked argument."""
        self._gate = gate
        self._step = step
        self._has_changed = has_changed
        self._seating = seating
        self._reading = reading
        self._recall = reading.recall
        self._asked_by: object = None  # the state of its histories when it was last worked out who must approve
        self.asking = Asking(gate, step)
        self.repeats = Repeats(gate, step, self.asking)
        self._mode = mode = gate.agent.settings.mode
        if self.asking.tool or (mode == "Suggest" and not step.call.traits.is_suggested):
            self._mode = "Enforce"  # a tool's own demand holds in every mode
        self.people = Approvers(gate, step, self._reading, self.asking, self.repeats)
        self._objections: dict[str, None] = {}  # what would have refused it, in `Observe`
        self._numbers: dict[str, Numbers] = {}  # of the limits that it broke, by their reasons

    @property
    def verdict(self) -> Verdict:
        if self._objections:
            numbers = next(filter(None, map(self._numbers.get, self._objections)), None)
            return Verdict(VerdictKind.WOULD_REFUSE, "; ".join(self._objections), numbers=numbers)
        return Verdict(VerdictKind.APPROVED, who=who) if (who := self.people.names) else _ALLOWED

    def refusal(self, reason: str, who: str = "") -> Verdict:
        return Verdict(VerdictKind.REFUSED, reason, who, self._numbers.get(reason))

    def admit(self, intend: Intend) -> None:
        """Raises `Refused` or `Happened`. No task runs between the last look at cases, totals and histories, and the
        intent."""
        step, gate, storage = self._step, self._gate, self._gate.storage
        again = step.entry.state == "started" and not step.entry.doubt  # it is harmless or joins, and has been counted
        is_approved = again and not self._has_changed and not self.asking.review
        if is_approved:
            self._read_histories()
            self.people.recall()
        if again and step.entry.case_id:
            self.repeats.rejoin()
        if gate.journal.requests:
            self.asking.adopt()
        waited_at: Window | None = None
        try:
            while True:
                storage.wait_for_services(self._rest)
                if step.call.traits.is_gated and not again:
                    self._clear_cases()
                self._refuse_other_hosts()
                if not is_approved:
                    is_approved = True
                    if self._get_approvals():
                        continue
                if self._seating and not self._seating.is_seated and self._wait_for_room(self._seating, again):
                    continue
                if self._recall:
                    with self._recall.locking():
                        self._read_histories()
                        crowded, lacking = self._weigh(intend, again)
                else:
                    crowded, lacking = self._weigh(intend, again)
                if crowded is None and not lacking:
                    return
                if waited_at is not None and waited_at is not crowded:
                    wake_next(waited_at)
                if (waited_at := crowded) is not None:
                    step.wait_in_line(waited_at.wait)
                else:
                    self._ask_further(lacking)
        finally:
            if waited_at is not None:
                wake_next(waited_at)

    def _clear_cases(self) -> None:
        if self._seating:
            with self._seating.aside_if_it_waits():
                self.repeats.clear(self._refuse_if_broken)
        else:
            self.repeats.clear(self._refuse_if_broken)

    def _weigh(self, intend: Intend, again: bool) -> tuple[Window | None, list[Need]]:
        """Writes the intent, or else gives what the call must wait for: room in a window, or more approvals."""
        gate, crowded, reservation = self._gate, None, None
        claims, reasons = self._reading.claims(only_metered=again)
        with gate.storage.weighing(spans_of(claims) if claims else {}):
            if claims or reasons:
                check = self._check_limits(claims, reasons)
                self._enforce(check.reasons)
                crowded = check.crowded if self._mode == "Enforce" else None
            if self._recall and (lacking := self._lacking(self._recall)):
                return None, lacking
            if crowded is None:
                now = gate.storage.now()
                if claims:
                    under_way, meter = gate.agent.settings.under_way, self._step.call.meter
                    reservation = Reservation(claims, gate.totals, under_way, meter, now, self._counted)
                intend(reservation, now)
        return crowded, []

    def _read_histories(self) -> None:
        if self._recall:
            self._recall.read(self.repeats.continued)

    def _lacking(self, recall: Recall) -> list[Need]:
        """The approvals that the call has come to need, if a history has changed since they were worked out."""
        if self._asked_by is None or self._asked_by == recall.state:
            return []
        return self.people.lacking(self._needs())

    def _ask_further(self, needs: list[Need]) -> None:
        if self._seating:
            self._seating.step_aside()
        self.people.gather_more(needs, self._notes())

    def _rest(self, wait: Wait | None) -> None:
        if wait and self._seating:
            self._seating.step_aside()
        self._step.rest(wait)

    def _wait_for_room(self, seating: Seating, again: bool) -> bool:
        """Says whether it has waited. A send or a sleep that an earlier run began is in flight already."""
        gate, step = self._gate, self._step
        if not again:
            self._enforce(self._broken())
        else:
            self._read_histories()
        is_in_flight = again and (step.joins or step.call.traits.journaled is Journaled.TIMER)
        if not seating.take(waits=self._mode != "Observe" and not is_in_flight):
            return False
        if is_closing(gate) or is_held_back(gate.storage, step):
            seating.step_aside()
            wait_for_next_run(gate, step)
            wait_for_operator(gate.storage, step)
        return True

    @property
    def _counted(self) -> Counted | None:
        """A call counts once, however often it is tried."""
        case = self.repeats.case
        return case and Counted(attempts_of(case)[-1].began, case.event == self._step.entry.event)

    @property
    def _is_safe_repeat(self) -> bool:
        """Whether it only completes an idempotent call, which the rules have let through and which may have happened.

        Refusing it would tell the handler that a good payment was not made.
        """
        case = self.repeats.case
        return case is not None and case.state == CaseState.OPEN and self._has_same_arguments(case)

    def _has_same_arguments(self, case: Case) -> bool:
        """Of a case that this call repeats. One from an earlier format has no digest to compare."""
        return case.same in ("", self._step.entry.same)

    def _check_limits(self, claims: list[Claim], reasons: list[str]) -> LimitCheck:
        if self._is_safe_repeat and (counted := self._counted):  # it needs room only in a window that has moved on
            since = self._gate.storage.now() - counted.at
            claims, reasons = [claim for claim in claims if since >= SPANS.get(claim.limit.window or "", NEVER)], []
        if not claims:
            return LimitCheck(reasons, None, {})
        gate = self._gate
        check = judge(claims, gate.totals, gate.agent.settings.under_way, gate.storage.now(), self._counted)
        self._numbers |= check.numbers
        return check._replace(reasons=reasons + check.reasons)

    def _broken(self) -> list[str]:
        """Why the limits would refuse the call now."""
        self._read_histories()
        claims, reasons = self._reading.claims(only_metered=False)
        reasons += self._seating.broken if self._seating else []
        with self._gate.storage.weighing(spans_of(claims)):
            return self._check_limits(claims, reasons).reasons

    def _refuse_if_broken(self) -> None:
        """Nobody is asked about a call that would be refused anyway. But a request that has been made stands."""
        self._refuse_other_hosts()
        if self._mode == "Enforce" and all(request.answer for request in self.asking.requests.values()):
            self._enforce(self._broken())

    def _refuse_other_hosts(self) -> None:
        """In every mode. It comes after the cases, since a call that is in doubt must not pass for one never sent."""
        if (call := self._step.call).address is not None:
            from kavach.net.confined import call_refusal

            if reason := call_refusal(call, call.confinements + self._gate.confinements):
                raise Refused(reason)

    def _enforce(self, reasons: list[str]) -> None:
        if reasons and self._mode == "Enforce":
            raise Refused(reasons[0])
        if self._mode == "Observe":
            self._objections |= dict.fromkeys(reasons)

    def _needs(self) -> list[Need]:
        """Those of today's rules. A review asks in every mode."""
        if self.asking.review:
            return [self.asking.review.need]
        if self._recall and self._reading.asks_by_history:
            self._asked_by = self._recall.state
        try:
            needs = [self.asking.tool.need] if self.asking.tool else self._reading.needs()
        except Refused as refusal:
            if self._mode != "Observe" and not self._is_safe_repeat:
                raise
            needs = []
            self._enforce([] if self._is_safe_repeat else [str(refusal)])
        if self._mode == "Observe":
            self._objections |= dict.fromkeys([f"it needs approval by {with_why(n.role, n.why)}" for n in needs])
            return []
        if self._mode == "Suggest":
            needs = needs or [Need(OPERATOR, "the agent only suggests")]
        case = self.repeats.continued and self.repeats.case
        if case and self.repeats.is_near(case) and self._has_same_arguments(case):
            needs = self.people.inherit(case, needs)
            if self._is_safe_repeat or not case.same:  # the cases of earlier formats name no approvers
                return []
        return needs

    def _get_approvals(self) -> bool:
        """Says whether anyone was asked."""
        if self._recall and self._reading.asks_by_history:
            self._read_histories()
        return self.people.gather(self._needs, self._refuse_if_broken, self._notes, self._has_changed)

    def _notes(self) -> list[str]:
        """What an approver is told beside the rule."""
        return self._broken() if self._mode == "Suggest" else []


def is_closing(gate: Gate) -> bool:
    return gate.context.is_closing and gate.storage.is_durable


def wait_for_next_run(gate: Gate, step: Step) -> None:
    """A process that is stopping starts no call that a later run can."""
    if is_closing(gate):
        step.rest(Wait(WaitKind.SERVICE))
        current().suspend()
