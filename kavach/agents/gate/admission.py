"""Decides whether a call may run: by the limits, by the people who must approve, and by the agent's mode."""

import json
from collections.abc import Callable

from kavach.agents.finished_call import Numbers, Verdict, VerdictKind
from kavach.agents.gate.asking import Asking
from kavach.agents.gate.gate import Gate
from kavach.agents.gate.limits import Counted, LimitCheck, Reservation, judge, spans_of
from kavach.agents.gate.repeats import Repeats
from kavach.agents.gate.rules import Claim, Need, Refused
from kavach.agents.gate.totals import SPANS, Window, wake_next
from kavach.agents.journal.step import Step
from kavach.agents.stores.cases import attempts_of
from kavach.agents.stores.rows import NEVER, OPERATOR, ApprovalRow, Case, CaseState
from kavach.agents.wording import with_why


class Admission:
    """The decision on one call."""

    def __init__(self, gate: Gate, step: Step, has_changed: bool) -> None:
        """With `has_changed`, an earlier run made this call with another value of a masked argument."""
        self._gate = gate
        self._step = step
        self._has_changed = has_changed
        self._reading = gate.reading(step.call)
        self.asking = Asking(gate, step)
        self.repeats = Repeats(gate, step, self.asking)
        self._mode = mode = gate.agent.settings.mode
        if self.asking.tool or (mode == "Suggest" and not step.call.traits.is_suggested):
            self._mode = "Enforce"  # a tool's own demand holds in every mode
        self._approvers: list[tuple[str, str]] = []  # each a role and a name
        self._inherited: list[tuple[str, str]] = []  # those of the attempt that this one repeats
        self._objections: dict[str, None] = {}  # what would have refused it, in `Observe`
        self._numbers: dict[str, Numbers] = {}  # of the limits that it broke, by their reasons

    @property
    def verdict(self) -> Verdict:
        if self._objections:
            numbers = next(filter(None, map(self._numbers.get, self._objections)), None)
            return Verdict(VerdictKind.WOULD_REFUSE, "; ".join(self._objections), numbers=numbers)
        who = [f"{who} ({role})" for role, who in self._approved_now]
        return Verdict(VerdictKind.APPROVED, who=", ".join(who)) if who else Verdict()

    def refusal(self, reason: str, who: str = "") -> Verdict:
        return Verdict(VerdictKind.REFUSED, reason, who, self._numbers.get(reason))

    @property
    def approvers(self) -> str:
        """As an entry stores them."""
        everyone = self._inherited + self._approved_now
        return json.dumps(list(dict.fromkeys(everyone))) if everyone else ""

    @property
    def _approved_now(self) -> list[tuple[str, str]]:
        return [(OPERATOR, who) for who in self.repeats.operators] + self._approvers

    def admit(self, intend: Callable[[Reservation, int], None]) -> None:
        """Raises `Refused` or `Happened`. No task runs between the last look at cases and totals, and the intent."""
        step, gate, storage = self._step, self._gate, self._gate.storage
        again = step.entry.state == "started" and not step.entry.doubt  # it is harmless or joins, and has been counted
        is_approved = again and not self._has_changed
        if again and step.entry.case_id:
            self.repeats.rejoin()
        if gate.journal.requests:
            self.asking.adopt()
        waited_at: Window | None = None
        try:
            while True:
                storage.wait_for_services(step.rest)
                if step.call.traits.is_gated and not again:
                    self.repeats.clear(self._refuse_if_broken)
                if not is_approved:
                    is_approved = True
                    if self._get_approvals():
                        continue
                claims, reasons = self._reading.claims(only_metered=again)
                with storage.weighing(spans_of(claims)):
                    check = self._check_limits(claims, reasons)
                    self._enforce(check.reasons)
                    if (crowded := check.crowded) is None or self._mode != "Enforce":
                        under_way, now = gate.agent.settings.under_way, storage.now()
                        intend(Reservation(claims, gate.totals, under_way, step.call.meter, now, self._counted), now)
                        return
                if waited_at is not None and waited_at is not crowded:
                    wake_next(waited_at)
                waited_at = crowded
                crowded.wait()
        finally:
            if waited_at is not None:
                wake_next(waited_at)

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
        claims, reasons = self._reading.claims(only_metered=False)
        with self._gate.storage.weighing(spans_of(claims)):
            return self._check_limits(claims, reasons).reasons

    def _refuse_if_broken(self) -> None:
        """Nobody is asked about a call that would be refused anyway. But a request that has been made stands."""
        if self._mode == "Enforce" and all(request.answer for request in self.asking.requests.values()):
            self._enforce(self._broken())

    def _enforce(self, reasons: list[str]) -> None:
        if reasons and self._mode == "Enforce":
            raise Refused(reasons[0])
        if self._mode == "Observe":
            self._objections |= dict.fromkeys(reasons)

    def _needs(self) -> list[Need]:
        """Those of today's rules."""
        try:
            needs = [self.asking.tool.need] if self.asking.tool else self._reading.needs()
        except Refused as refusal:
            if self._mode != "Observe":
                raise
            needs, self._objections[str(refusal)] = [], None
        if self._mode == "Observe":
            self._objections |= dict.fromkeys([f"it needs approval by {with_why(n.role, n.why)}" for n in needs])
            return []
        if self._mode == "Suggest":
            needs = needs or [Need(OPERATOR, "the agent only suggests")]
        case = self.repeats.case
        if case and self.repeats.is_near(case) and self._has_same_arguments(case):
            self._inherited = attempts_of(case)[-1].approvers
            roles = [role for role, _ in self._inherited]
            needs = [need for need in needs if not _take(roles, need.role)]
            if self._is_safe_repeat or not case.same:  # the cases of earlier formats name no approvers
                return []
        return needs

    def _get_approvals(self) -> bool:
        """Says whether anyone was asked. A request that has been made stands, whatever has become of its rule."""
        asking, lifted = self.asking, self.repeats.lifted
        standing = [request for request in asking.requests.values() if request.rule is not None]
        for request in standing:
            if request.answer == "denied":
                self._check(request)
        needs = self._needs()
        if not (needs or standing or lifted):
            return False
        self._refuse_if_broken()
        exact = {request.purpose for request in standing} & {f"{need.role} {need.why}" for need in needs}
        roles = [request.role for request in standing if request.purpose not in exact]  # their rules have been edited
        needs = [need for need in needs if f"{need.role} {need.why}" not in exact and not _take(roles, need.role)]
        if lifted and lifted[-1].role not in [need.role for need in needs] + [request.role for request in standing]:
            needs.append(Need(lifted[-1].role))
        same = self._step.shown.digests.same
        stale = [request for request in standing if (request.same != same if request.same else self._has_changed)]
        for request in standing:
            if request not in stale:
                self._check(asking.take_up(request))
        if standing and needs:
            self._refuse_if_broken()
        notes = self._broken() if self._mode == "Suggest" else []
        notes += [f"{case.who} denied it before: {case.reason}" for case in lifted[-1:]]
        again = [(Need(each.role, each.rule or "", each.within), each) for each in stale]
        for need, replaced in [*again, *[(need, None) for need in needs]]:
            why = "; ".join(
                filter(None, [need.why, *notes, "an argument has changed since it was last asked" * bool(replaced)])
            )
            self._check(asking.ask(need, f"{need.role} {need.why}", why, replacing=replaced))
        for case in [case for case in lifted if case.state == CaseState.LIFTED]:
            self._gate.cases.put(case._replace(state=CaseState.VOID))
        return True

    def _check(self, request: ApprovalRow) -> None:
        if reason := request.refusal:
            self.asking.keep_denial(request)
            raise Refused(reason, request.who)
        self._approvers.append((request.role, request.who))


def _take(roles: list[str], role: str) -> bool:
    """Removes one of this role, if there is one."""
    if is_there := role in roles:
        roles.remove(role)
    return is_there
