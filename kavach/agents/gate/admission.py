"""Decides whether a call may run: by the limits, by the people who must approve, and by the agent's mode."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from kavach.agents.gate.doubt import STORE
from kavach.agents.gate.limits import LimitCheck, Reservation, judge
from kavach.agents.gate.rules import Claim, Need, Reading, Refused, ToolRequest, not_approved, with_why
from kavach.agents.gate.totals import Window, wake_next
from kavach.agents.stores.rows import ApprovalRow, Entry, Remove
from kavach.agents.wording import one_line
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import waiting_for_person

if TYPE_CHECKING:
    from kavach.agents.gate.gated_call import GatedCall

OPERATOR = "operator"
_NEVER_SUGGESTED = ("Ai", "Clock", "Random", "Console", STORE)


class Admission:
    def __init__(self, gated: GatedCall) -> None:
        self._gated = gated
        self._event = event = gated.event
        self._agent = agent = event.agent
        self._reading = Reading(agent.rules, gated.call, event.parameters, event.named_arguments, event.masks)
        mode = agent.settings.mode
        self._mode = "Enforce" if mode == "Suggest" and gated.call.capability in _NEVER_SUGGESTED else mode
        self._tool = gated.call.detail if isinstance(gated.call.detail, ToolRequest) else None
        if self._tool:  # a tool's own demand holds in every mode
            self._mode = "Enforce"
        self._approvers: list[str] = []
        self._objections: dict[str, None] = {}  # what would have refused it, in `Observe`
        self._requests: list[str] = []
        self._answered: list[Entry] = []
        self._settled: list[ApprovalRow] = []

    @property
    def verdict(self) -> str:
        if self._objections:
            return f"would be refused: {'; '.join(self._objections)}"
        return f"approved by {', '.join(self._approvers)}" if self._approvers else "allowed"

    def admit(self, intend: Callable[[Reservation], None]) -> None:
        """Raises `Refused`. Nothing comes between the last look at the totals, the reservation and the intent."""
        gated, audit, storage = self._gated, self._agent.audit, self._agent.storage
        if audit and gated.is_gated and (trouble := audit.trouble()):
            raise Refused(trouble)
        again = gated.entry.state == "started"  # it has passed the rules, and been counted
        if again and not gated.repeatable:
            self._ask_operator(f"again {gated.entry.attempts}", "it was cut off, and may have happened")
        elif not again:
            self._get_approvals()
        waited_at: Window | None = None
        try:
            while True:
                storage.wait_for_services(gated.rest)
                if not (again and gated.repeatable) and (doubts := self._doubts()):
                    why = f"an earlier call may have happened: {doubts[0].shown}"
                    self._ask_operator(f"after {doubts[0].key} {doubts[0].attempts}", why)
                    continue
                claims, reasons = self._reading.claims(only_metered=again)
                with storage.weighing(claims):
                    standing = self._standing(claims, reasons)
                    self._enforce(standing.reasons)
                    if (crowded := standing.crowded) is None or self._mode != "Enforce":
                        under_way = self._agent.settings.under_way
                        intend(Reservation(claims, self._event.totals, under_way, gated.call.meter, storage.now()))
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
            self._event.journal.put(entry)
        if self._requests:
            self._agent.storage.requests.write(*[Remove(ApprovalRow, "id", id) for id in self._requests])
        self._answered, self._requests = [], []

    def reopen(self) -> None:
        """The call did not start after all, so a later run needs the answers that it had."""
        self._requests = [request.id for request in self._settled]
        if self._settled:
            self._agent.storage.requests.write(*self._settled)

    def _doubts(self) -> list[Entry]:
        return list(self._event.journal.doubts.get(self._gated.call.name, {}).values())

    def _standing(self, claims: list[Claim], reasons: list[str]) -> LimitCheck:
        if not claims:
            return LimitCheck(reasons, None)
        standing = judge(claims, self._event.totals, self._agent.settings.under_way, self._agent.storage.now())
        return LimitCheck(reasons + standing.reasons, standing.crowded)

    def _broken(self) -> list[str]:
        """Why the limits would refuse the call now."""
        claims, reasons = self._reading.claims(only_metered=False)
        with self._agent.storage.weighing(claims):
            return self._standing(claims, reasons).reasons

    def _enforce(self, reasons: list[str]) -> None:
        if reasons and self._mode == "Enforce":
            raise Refused(reasons[0])
        if self._mode == "Observe":
            self._objections |= dict.fromkeys(reasons)

    def _honour_denials(self) -> None:
        """A person's no stands, even if the rule that asked them has been edited since."""
        for (key, purpose), request in self._event.journal.requests.items():
            if key == self._gated.entry.key and not purpose.startswith(("again ", "after ")):
                self._requests.append(request.id)
                if request.answer == "denied":
                    self._check(Need(request.role, purpose.removeprefix(f"{request.role} ")), request)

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
        doubts, gated = self._doubts(), self._gated
        need = Need(OPERATOR, why)
        request = self._ask(need, purpose, why)
        if request.who:  # a refusal that no person gave settles nothing
            open_doubts = self._event.journal.doubts.get(gated.call.name, {})
            for entry in [open_doubts.pop(d.key) for d in doubts if d.key in open_doubts]:
                if entry.key == gated.entry.key:
                    gated.entry = gated.entry._replace(doubt="answered")
                elif entry.state == "ended" or entry.key not in self._event.calls:
                    self._answered.append(entry._replace(doubt="answered"))
        self._check(need, request)

    def _check(self, need: Need, request: ApprovalRow) -> None:
        if reason := not_approved(need, request):
            raise Refused(reason, request.who)
        self._approvers.append(f"{request.who} ({need.role})")

    def _ask(self, need: Need, purpose: str, why: str) -> ApprovalRow:
        """The request with its answer. One that an earlier run made is taken up where it was."""
        gated, agent, journal = self._gated, self._agent, self._event.journal
        key, now = gated.entry.key, agent.storage.now()
        request = journal.requests.pop((key, purpose), None)
        if request is None:
            count = gated.entry.requests + 1
            id = gated.id if count == 1 else f"{gated.id}.{count}"
            until = min(now + max(need.within, 0), 2**62)
            request = ApprovalRow(
                id, gated.entry.event, key, purpose, agent.name, gated.shown.text(), need.role, why, now, until
            )
            if unasked := self._without_asking(request):
                return unasked
            with agent.storage.together():
                gated.entry = journal.put(gated.entry._replace(requests=count))
                agent.storage.requests.write(*(self._tool.storing(request) if self._tool else [request]))
        elif self._tool:
            agent.storage.requests.write(*self._tool.storing(request)[1:])
        self._requests.append(request.id)
        try:
            with waiting_for_person(gated.caller):
                self._settled.append(agent.approvals.wait(request, lambda: gated.rest(True, request.until)))
                return self._settled[-1]
        finally:
            gated.rest(False)

    def _without_asking(self, request: ApprovalRow) -> ApprovalRow | None:
        say = current_machine().console.write_error
        needs = one_line(f"{self._gated.shown.text(200)} needs approval by {with_why(request.role, request.why)}")
        if self._agent.deployment.dry_run:
            say(f"[dry run] {needs}: taken as given\n")
            return request._replace(answer="approved", who="the dry run")
        if not self._agent.approvals.can_be_answered and not (self._tool and self._tool.announce):
            say(f"{needs}, but nobody can answer: run at a terminal or in a project, or give the agent a `folder`\n")
            return request._replace(answer="denied")
        return None
