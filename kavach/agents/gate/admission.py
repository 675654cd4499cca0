"""Decides whether a call may run: by the limits, by the people who must approve, and by the agent's mode."""

from collections.abc import Callable

from kavach.agents.finished_call import Verdict, VerdictKind
from kavach.agents.gate.gate import Gate
from kavach.agents.gate.limits import LimitCheck, Reservation, judge, spans_of
from kavach.agents.gate.rules import Claim, Need, Refused, ToolRequest, not_approved, with_why
from kavach.agents.gate.totals import Window, wake_next
from kavach.agents.journal.step import Step
from kavach.agents.stores.rows import AFTER_DOUBT, AGAIN, ApprovalRow, Entry, Remove
from kavach.agents.wait import Wait, WaitKind

OPERATOR = "operator"


class Admission:
    """The decision on one call, and the requests to people that it takes to reach it."""

    def __init__(self, gate: Gate, step: Step) -> None:
        self._gate = gate
        self._step = step
        self._reading = gate.reading(step.call)
        self._tool = step.call.detail if isinstance(step.call.detail, ToolRequest) else None
        self._mode = mode = gate.agent.settings.mode
        if self._tool or (mode == "Suggest" and not step.call.traits.is_suggested):
            self._mode = "Enforce"  # a tool's own demand holds in every mode
        self._approvers: list[str] = []
        self._objections: dict[str, None] = {}  # what would have refused it, in `Observe`
        self._requests: list[str] = []
        self._answered: list[Entry] = []
        self._settled: list[ApprovalRow] = []

    @property
    def verdict(self) -> Verdict:
        if self._objections:
            return Verdict(VerdictKind.WOULD_REFUSE, "; ".join(self._objections))
        return Verdict(VerdictKind.APPROVED, who=", ".join(self._approvers)) if self._approvers else Verdict()

    def admit(self, intend: Callable[[Reservation], None]) -> None:
        """Raises `Refused`. Nothing comes between the last look at the totals, the reservation and the intent."""
        step, gate, storage = self._step, self._gate, self._gate.storage
        again = step.entry.state == "started"  # it has passed the rules, and been counted
        if again and not step.is_repeatable:
            self._ask_operator(f"{AGAIN}{step.entry.attempts}", "it was cut off, and may have happened")
        elif not again:
            self._get_approvals()
        waited_at: Window | None = None
        try:
            while True:
                storage.wait_for_services(step.rest)
                if not (again and step.is_repeatable) and (doubts := self._doubts()):
                    why = f"an earlier call may have happened: {doubts[0].shown}"
                    self._ask_operator(f"{AFTER_DOUBT}{doubts[0].key} {doubts[0].attempts}", why)
                    continue
                claims, reasons = self._reading.claims(only_metered=again)
                with storage.weighing(spans_of(claims)):
                    check = self._check_limits(claims, reasons)
                    self._enforce(check.reasons)
                    if (crowded := check.crowded) is None or self._mode != "Enforce":
                        under_way = gate.agent.settings.under_way
                        intend(Reservation(claims, gate.totals, under_way, step.call.meter, storage.now()))
                        return
                if waited_at is not None and waited_at is not crowded:
                    wake_next(waited_at)
                waited_at = crowded
                crowded.wait()
        finally:
            if waited_at is not None:
                wake_next(waited_at)

    def close(self) -> None:
        """Writes what the answers settled, and removes the requests."""
        for entry in self._answered:
            self._gate.journal.put(entry)
        if self._requests:
            self._gate.storage.requests.write(*[Remove(ApprovalRow, "id", id) for id in self._requests])
        self._answered, self._requests = [], []

    def reopen(self) -> None:
        """The call did not start after all, so a later run needs the answers that it had."""
        self._requests = [request.id for request in self._settled]
        if self._settled:
            self._gate.storage.requests.write(*self._settled)

    def _doubts(self) -> list[Entry]:
        return list(self._gate.journal.doubts.get(self._step.call.name, {}).values())

    def _check_limits(self, claims: list[Claim], reasons: list[str]) -> LimitCheck:
        if not claims:
            return LimitCheck(reasons, None)
        check = judge(claims, self._gate.totals, self._gate.agent.settings.under_way, self._gate.storage.now())
        return LimitCheck(reasons + check.reasons, check.crowded)

    def _broken(self) -> list[str]:
        """Why the limits would refuse the call now."""
        claims, reasons = self._reading.claims(only_metered=False)
        with self._gate.storage.weighing(spans_of(claims)):
            return self._check_limits(claims, reasons).reasons

    def _enforce(self, reasons: list[str]) -> None:
        if reasons and self._mode == "Enforce":
            raise Refused(reasons[0])
        if self._mode == "Observe":
            self._objections |= dict.fromkeys(reasons)

    def _honour_denials(self) -> None:
        """A person's no stands, even if the rule that asked them has been edited since."""
        for request in self._gate.journal.requests.values():
            if request.key == self._step.entry.key and request.rule is not None:
                self._requests.append(request.id)
                if request.answer == "denied":
                    self._check(Need(request.role, request.rule), request)

    def _get_approvals(self) -> None:
        self._honour_denials()
        try:
            needs = [self._tool.need] if self._tool else self._reading.needs()
        except Refused as refusal:
            if self._mode != "Observe":
                raise
            needs, self._objections[str(refusal)] = [], None
        if self._mode == "Observe":
            self._objections |= dict.fromkeys([f"it needs approval by {with_why(n.role, n.why)}" for n in needs])
            return
        notes: list[str] = []
        if self._mode == "Suggest":
            needs, notes = needs or [Need(OPERATOR, "the agent only suggests")], self._broken()
        elif needs or self._doubts():
            self._enforce(self._broken())  # nobody is asked about a call that would be refused anyway
        for need in needs:
            self._check(need, self._ask(need, f"{need.role} {need.why}", "; ".join(filter(None, [need.why, *notes]))))

    def _ask_operator(self, purpose: str, why: str) -> None:
        doubts, step, need = self._doubts(), self._step, Need(OPERATOR, why)
        request = self._ask(need, purpose, why)
        if request.who:  # a refusal that no person gave settles nothing
            open_doubts = self._gate.journal.doubts.get(step.call.name, {})
            if step.entry.doubt == "open":  # even if the answer about a call beside it has closed it in memory
                step.entry = step.entry._replace(doubt="answered")
            for entry in [open_doubts.pop(d.key) for d in doubts if d.key in open_doubts]:
                if entry.state == "ended" or not step.order.expects(entry.key):
                    self._answered.append(entry._replace(doubt="answered"))
        self._check(need, request)

    def _check(self, need: Need, request: ApprovalRow) -> None:
        if reason := not_approved(need, request):
            raise Refused(reason, request.who)
        self._approvers.append(f"{request.who} ({need.role})")

    def _ask(self, need: Need, purpose: str, why: str) -> ApprovalRow:
        """The request with its answer. One that an earlier run made is taken up where it was."""
        step, gate, storage = self._step, self._gate, self._gate.storage
        entry, now = step.entry, storage.now()
        request = gate.journal.requests.pop((entry.key, purpose), None)
        if request is None:
            count, until = entry.requests + 1, min(now + max(need.within, 0), 2**62)
            id, call = step.id if count == 1 else f"{step.id}.{count}", step.shown.text()
            request = ApprovalRow(
                id, entry.event, entry.key, purpose, gate.agent.name, call, need.role, why, now, until
            )
            if unasked := gate.approvals.without_asking(request, step.shown, self._tool):
                return unasked
            with storage.together():
                step.entry = gate.journal.put(entry._replace(requests=count))
                storage.requests.write(*(self._tool.storing(request) if self._tool else [request]))
        elif self._tool:
            storage.requests.write(*self._tool.storing(request)[1:])
        self._requests.append(request.id)
        wait = Wait(WaitKind.PERSON, request.until)
        try:
            self._settled.append(gate.approvals.wait(request, step.caller, lambda: step.rest(wait)))
            return self._settled[-1]
        finally:
            step.rest(None)
