"""What the stored cases mean for one call: whether it waits, repeats one of them, gets its result, or is refused.

A case is *near* a call in the same event, under the same key, or in the same conversation. An open case holds back
each call of its method that is near it. It also holds back an equal call anywhere else, unless both events have keys
and these differ. The case alone keeps an operator's answer, and each call that waits reads it there. So however many
wait, one at most runs in its place, and the others get that one's result.
"""

from collections.abc import Callable

from kavach.agents.gate.asking import Asking
from kavach.agents.gate.gate import Gate
from kavach.agents.gate.rules import Need, Refused
from kavach.agents.journal.step import Step
from kavach.agents.started import Started
from kavach.agents.stores.cases import UNTOLD, changing, let_go, once_of
from kavach.agents.stores.restored import Gap, is_supposed, supposed, why_it_may_have_happened
from kavach.agents.stores.rows import (
    AFTER_DOUBT,
    AFTER_SUCCESS,
    AGAIN,
    KEPT_FOR_MS,
    OPERATOR,
    ApprovalRow,
    Case,
    CaseState,
)
from kavach.agents.wait import Wait, WaitKind
from kavach.agents.wording import one_line
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import sleep

_IN_DOUBT = (CaseState.OPEN, CaseState.RUNNING)
_HAPPENED = (CaseState.HAPPENED, CaseState.PASSED)
_HAS_RESULT = (*_HAPPENED, CaseState.CLOSED)
_FILING_MS = 2_000  # after which an event that has given up its worker looks again
_LONGEST_VALUE = 10_000  # as in the audit log
_LOOK_SECONDS = 0.02, 1.0  # at first, and at the slowest


class Happened(Exception):
    """The call repeats one that happened, so it does not run. `result` is as the journal stores an outcome.

    There is no `case` if an operator has given the result of some call that has none.
    """

    def __init__(self, case: Case | None, result: str, who: str) -> None:
        self.case, self.result, self.who = case, result, who


class Repeats:
    """Clears the way of one call past the cases that bind it."""

    def __init__(self, gate: Gate, step: Step, asking: Asking) -> None:
        self._gate = gate
        self._step = step
        self._asking = asking
        self.continued: Case | None = None  # that this call takes the place of
        self.lifted: list[Case] = []  # denials that may be of this call, and must be asked about again
        self.operators: list[str] = []  # who let it run
        self._waited: dict[str, ApprovalRow | None] = {}  # for these cases, with the request if it made one
        self._others: set[str] = set()  # cases that are equal, but that another open call of this event will repeat
        self._reserved: list[Case] = []

    @property
    def case(self) -> Case | None:
        """That of the earlier try which this call repeats, if one is known to have been made."""
        return None if self.continued and is_supposed(self.continued) else self.continued

    def clear(self, before_asking: Callable[[], None]) -> None:
        """Returns once no case holds the call back. Raises `Refused` or `Happened`."""
        step, gap = self._step, self._gate.cases.gap() if self._gate.storage.is_stored else None
        if gap and step.entry.event < gap.first_number:  # the ids of requests that it made in the gap are used up
            step.entry = step.entry._replace(requests=max(step.entry.requests, gap.first_number))
        self._clear_cases(before_asking)
        if gap and step.can_be_in_doubt and self._suppose_it_happened(gap):
            self._clear_cases(before_asking)

    def _suppose_it_happened(self, gap: Gap) -> bool:
        """Opens a case if the call may have been made after the backup that the store is from."""
        gate, step, case = self._gate, self._step, self.continued
        if case and (case.state == CaseState.OPEN or case.at >= gap.until):  # it has its key, or has been asked about
            return False
        row, storage, receiver = gate.journal.row, gate.storage, self._careful_receiver(gap)
        shown, sent = step.shown.text(_LONGEST_VALUE), gate.sent().text(_LONGEST_VALUE)
        if why := why_it_may_have_happened(storage.requests.find, gap, row, shown, sent, receiver):
            entry, case = supposed(row, step.entry, case, gap, why, storage.now())
            with storage.together():
                step.entry = gate.journal.put(entry)
                gate.cases.put(case)
        return bool(why)

    def _careful_receiver(self, gap: Gap) -> str:
        """The agent that this call sends to, unless it could change a state or a signal twice with nobody asked."""
        name, agent = self._step.call.capability, self._gate.agent.implementations.get(self._step.call.capability)
        if not self._step.joins or not isinstance(agent, Started):
            return ""
        return (
            "" if name in gap.survivors and (agent.config.declared.states or agent.config.rules.uses_signals) else name
        )

    def _near(self) -> list[Case]:
        """A call that is only supposed to have happened binds no other event, and no call that is open beside it."""
        gate, entry = self._gate, self._step.entry
        if not gate.cases.may_have(gate.journal.row, entry):
            return []
        ids = gate.journal.cases | gate.journal.awaited | {*self._waited}
        cases = gate.cases.near(gate.journal.row, entry, ids, self._step.can_be_in_doubt)

        def is_anothers(case: Case) -> bool:
            is_beside = case.event == entry.event and case.key != entry.key and case.key in gate.steps
            return is_beside or not self._is_mine(case)

        return [case for case in cases if not (is_supposed(case) and is_anothers(case))]

    def _clear_cases(self, before_asking: Callable[[], None]) -> None:
        gate, step, pause = self._gate, self._step, _LOOK_SECONDS[0]
        for request in self._asking.requests.values():
            if request.about:
                self._waited[request.about] = request
        if step.can_be_in_doubt:
            gate.unseen.before(step, gate.steps)
        while step.can_be_in_doubt and gate.cases.awaits_filing(gate.journal.row, step.entry):
            step.rest(Wait(WaitKind.SERVICE, gate.storage.now() + _FILING_MS))
            sleep(_LOOK_SECONDS[1] / 4)
            step.rest(None)
        while cases := self._near():
            if (case := self._judge(cases)) is None and self.continued and self.continued.state == CaseState.APPROVED:
                mine = self.continued._replace(state=CaseState.RESERVED, event=step.entry.event, key=step.entry.key)
                gate.cases.change(changing(self.continued, mine))  # of two events that are near it, one gets it
                continue
            if case is None:
                break
            if case.state == CaseState.RESERVED and self._is_reserved_here(case):  # for a call that an edit has changed
                gate.cases.change(*let_go(case))
                continue
            if not self._is_equal(case):
                before_asking()
            step.is_held = True
            try:
                if self._may_clear_up_alone(case):
                    self._waited.setdefault(case.id, None)
                    sleep(pause := min(pause * 2, _LOOK_SECONDS[1]))
                else:
                    self._ask(case)
            finally:
                step.is_held = False
        if self._waited:
            self._asking.withdraw(lambda request: bool(request.about) and not request.answer)

    def rejoin(self) -> None:
        """For a send that an earlier run had started as the repeat of one in doubt."""
        case = self._gate.cases.get(self._step.entry.case_id)
        self.continued = case._replace(state=CaseState.OPEN) if case and case.state in _IN_DOUBT else None

    def is_near(self, case: Case) -> bool:
        journal, conversation = self._gate.journal, self._step.entry.conversation
        if case.id in journal.known or (case.scope == UNTOLD and case.event == journal.row.id):
            return False
        is_untold = self._gate.history.get(conversation, 0) <= case.told
        return self._is_mine(case) or (bool(conversation) and case.conversation == conversation and is_untold)

    def give_back(self, but: Case | None = None) -> None:
        """For the cases that were reserved for this call, if it does not run in their place after all."""
        for case in self._reserved:
            if but is None or case.id != but.id:
                self._gate.cases.put(case._replace(state=CaseState.VOID))
        self._reserved = []

    def find_reserved(self) -> None:
        """Comes before `give_up` if the call has waited, since an operator may have let it run meanwhile."""
        ids = {*self._asked_to_repeat(), self._step.entry.case_id, *[case.id for case in self._reserved]}
        stored = filter(None, map(self._gate.cases.get, sorted(ids - {""})))
        mine = self.continued  # as it will be again once an intent is undone
        cases = [mine if mine and (c.id, c.state) == (mine.id, CaseState.RUNNING) else c for c in stored]
        self._reserved = [case for case in cases if case.state == CaseState.RESERVED and self._is_reserved_here(case)]

    def give_up(self, has_result: bool = False) -> None:
        """The call will not run. If it was a repeat, so is the next equal call of its event."""
        step, repeated = self._step, self._asked_to_repeat()
        self.give_back()
        if repeated and not has_result and not step.entry.case_id:
            step.entry = self._gate.journal.put(step.entry._replace(case_id=repeated[0]))

    def _asked_to_repeat(self) -> list[str]:
        """The ids of the cases that this call has asked to repeat."""
        return [request.about for request in self._asking.requests.values() if request.asks_to_repeat]

    def _is_mine(self, case: Case) -> bool:
        """Whether it began in this call's event or under that event's key, or that event has tried to repeat it."""
        journal = self._gate.journal
        return case.scope == journal.row.case_scope or case.id in journal.cases

    def _is_equal(self, case: Case) -> bool:
        digests = self._step.likeness.digests
        is_same = any(case.same == each.same if case.same else case.exact == each.exact for each in digests)
        return case.id == self._step.entry.case_id or (is_same and case.id not in self._others)

    def _is_alike(self, case: Case) -> bool:
        """Whether it is equal, or differs only in a secret, which may be a key that has been changed since."""
        return any(case.same == each.same or case.exact == each.exact for each in self._step.likeness.digests)

    def _is_long_past(self, case: Case) -> bool:
        """Whether it happened so long ago in this conversation that an equal call may as well be a new one."""
        request = self._waited.get(case.id)
        if self._is_mine(case) or (request and request.asks_to_repeat):
            return False
        return case.state in _HAPPENED and self._gate.storage.now() - case.at >= KEPT_FOR_MS

    def _may_be_equal(self, case: Case) -> bool:
        """Whether the method's parameters have been edited since, so that the two calls cannot be compared."""
        if not self._step.entry.shape:
            return False
        return not self._step.likeness.has_shape(case.shape) if case.shape else self.is_near(case)

    def _was_answered_here(self, case: Case) -> bool:
        return (request := self._waited.get(case.id)) is not None and request.id == case.request

    def _is_reserved_here(self, case: Case) -> bool:
        """Also if it is for a call of this event that the replay did not come to, since an edit has moved it."""
        entry = self._step.entry
        is_for_this_call = case.event == entry.event and (case.key == entry.key or case.key not in self._gate.steps)
        return is_for_this_call or self._was_answered_here(case)

    def _judge(self, cases: list[Case]) -> Case | None:
        """The case that the call must wait for."""
        gate, entry = self._gate, self._step.entry
        for case in cases:
            other = gate.steps.get(case.key) if case.event == entry.event and case.key != entry.key else None
            if other is not None and other.was_cut_off:
                self._others.add(case.id)
        equal = [c for c in cases if self._is_equal(c) and (self.is_near(c) or c.id in self._waited)]
        equal = [case for case in equal if not self._is_long_past(case)]
        self.continued, self.operators = None, []
        self._reserved = [c for c in equal if c.state == CaseState.RESERVED and self._is_reserved_here(c)]
        self._honour_denials(cases)
        for case in sorted(equal, key=lambda case: (case.id != entry.case_id, case.id not in self._waited)):
            if self._repeats(case):
                self.continued, self.operators = case, [case.who] * (case.state != CaseState.OPEN and bool(case.who))
                if case.state == CaseState.OPEN:
                    return None
                self._accept_awaited_result(equal)
                if self.is_near(case):  # the operator who let it run knew of the doubts before it
                    cases = [other for other in cases if other.at >= case.at and other is not case]
                    break
            elif case.id == entry.case_id and case.state in _IN_DOUBT:
                return case
        self.operators = self.operators or [
            c.who for c in cases if c.answer == "approved" and self._was_answered_here(c)
        ]
        self.operators += [r.who for r in self._waited.values() if r and r.answer == "approved"]
        others = sorted([case for case in cases if case not in self._reserved], key=lambda case: case not in equal)
        return next((case for case in others if self._holds_back(case, case in equal)), None)

    def _accept_awaited_result(self, equal: list[Case]) -> None:
        """Raises `Happened` if this call has waited for one that happened, even if it may run in another's place."""
        for case in equal:
            if case.id in self._waited and case.state in _HAS_RESULT:
                raise Happened(case, case.result, case.who)

    def _honour_denials(self, cases: list[Case]) -> None:
        row, entry = self._gate.journal.row, self._step.entry
        alike = [c for c in cases if c.id == entry.case_id or (self._is_mine(c) and self._is_alike(c))]
        unsure = [c for c in cases if self._is_mine(c) and c not in alike and self._may_be_equal(c)]
        self.lifted = [c for c in alike + unsure if c.state == CaseState.LIFTED]
        self.lifted += [case for case in unsure if case.state == CaseState.DENIED]
        for case in [case for case in cases if case.state == CaseState.DENIED]:
            request = self._waited.get(case.id)
            if case in alike:
                if request is None and row.given_key and entry.attempts:
                    self._say_it_stands(case)
            elif request and (request.asks_to_repeat or self._was_answered_here(case)):
                self._asking.keep_denial(request._replace(answer="denied", who=case.who))
            else:
                continue
            raise Refused(case.reason, case.who)

    def _say_it_stands(self, case: Case) -> None:
        run = self._gate.run
        how = f"`kavach events retry {run.id}{run.agent.deployment.program}` asks again"
        current_machine().console.write_error(
            one_line(f"{case.who} has denied {case.shown}, and that stands: {how}") + "\n"
        )

    def _repeats(self, case: Case) -> bool:
        """Whether this equal call may run in the place of that one. Raises `Happened`."""
        entry = self._step.entry
        has_waited = case.id in self._waited or case.id in self._gate.journal.cases
        if case.state in _HAPPENED or (case.state == CaseState.CLOSED and has_waited):
            raise Happened(case, case.result, case.who)
        is_safe = case.state == CaseState.OPEN and case.is_idempotent and self._step.is_repeatable
        if case.state == CaseState.VOID and case.id == entry.case_id and case.id not in self._waited:
            return entry.state == "started"  # it was cut off, and is known not to have happened
        return case in self._reserved or (self.is_near(case) and bool(is_safe or case.state == CaseState.APPROVED))

    def _holds_back(self, case: Case, is_equal: bool) -> bool:
        gate, has_waited = self._gate, case.id in self._waited
        once, is_near = once_of(gate.journal.row), self.is_near(case)
        is_alike = (self._is_alike(case) or self._may_be_equal(case)) and (
            is_near or not once or not case.once or once == case.once
        )
        if case.state in _IN_DOUBT or case.state == CaseState.RESERVED:
            return is_equal or is_alike or (is_near and case.state in _IN_DOUBT)
        if is_equal:  # it did not happen, but no answer has let this call run
            return has_waited and case.state in (CaseState.APPROVED, CaseState.VOID)
        if case.state == CaseState.APPROVED and not case.answer:  # it had effects, which an equal call would not repeat
            return is_near and self._may_be_equal(case)
        # An earlier call of this event may have given up waiting for the case, and this one be its retry.
        has_waited = has_waited or (case.id in gate.journal.awaited and case.id not in gate.journal.known)
        # A model that was told of a failure may be trying the same thing with other arguments.
        may_be_a_retry = is_near and (gate.has_asked_model or self._may_be_equal(case))
        is_doubtful = may_be_a_retry or (is_alike and has_waited and case.id not in self._others)
        request = self._waited.get(case.id)
        if request and request.purpose == AFTER_SUCCESS:  # it stands, whatever was said of another call
            return request.answer != "approved"
        if case.state == CaseState.PASSED:  # which frees the events that begin afterwards, but for an equal call
            is_earlier = bool(case.answer) and gate.journal.row.began <= case.at
            return case.id not in gate.passed and is_doubtful and (is_earlier or self._is_equal(case))
        if case.state == CaseState.CLOSED:  # another event has had the result, but this one may have tried it too
            is_its = case.id in gate.journal.cases or (is_alike and has_waited)
            return is_its and case.id not in gate.passed and is_doubtful
        return case.state == CaseState.HAPPENED and is_doubtful

    def _may_clear_up_alone(self, case: Case) -> bool:
        """Whether another task of this event may yet repeat an idempotent call, so that nobody need be asked."""
        step, now = self._step, self._gate.storage.now()
        if not case.is_idempotent or case.event != step.entry.event or case.state not in _IN_DOUBT:
            return False
        others = (each for each in self._gate.steps.values() if not each.is_held)
        is_busy = any(not each.wait or each.wait.kind is not WaitKind.PERSON for each in others)
        return is_busy and (case.state == CaseState.RUNNING or now < case.quiet_until)

    def _ask(self, case: Case) -> None:
        entry, asking = self._step.entry, self._asking
        purpose, why = AFTER_DOUBT, f"an earlier call may have happened: {case.shown}"
        if case.state in _HAS_RESULT:
            purpose, why = AFTER_SUCCESS, f"it may be a retry of an earlier call, which happened: {case.shown}"
        elif is_supposed(case) and case.state == CaseState.OPEN and self._is_equal(case):
            purpose, why = AGAIN, case.reason
        elif case.id == entry.case_id:
            purpose, why = AGAIN, f"it {'was cut off, and ' * (entry.state == 'started')}may have happened"
        elif self._is_equal(case):
            purpose = AGAIN
        if case.shape and self._may_be_equal(case) and not self._is_equal(case):
            why += ". The method's arguments have been edited since, so the two cannot be compared"
        stored = [r for r in asking.requests.values() if (r.about, r.purpose) == (case.id, purpose)]
        if stored and stored[0].answer != "released":
            request = asking.take_up(stored[0])
        else:
            request = asking.ask(Need(OPERATOR, why), purpose, why, case)
        self._waited[case.id] = request
        if request.answer == "happened":
            is_that_call = self._is_equal(case) or case.result in ("", request.result)
            raise Happened(case if is_that_call else None, request.result, request.who)
        if request.answer == "approved":  # a call that follows one which happened
            self._gate.passed.add(case.id)
            state = CaseState.VOID if self._is_equal(case) else CaseState.PASSED
            if case.state in _HAPPENED and state != case.state:
                passed = case._replace(state=state, answer="happened", at=self._gate.storage.now())
                self._gate.cases.change(changing(case, passed))
        elif request.refusal and not any(map(self._was_answered_here, filter(None, [self._gate.cases.get(case.id)]))):
            asking.keep_denial(request)
            raise Refused(request.refusal, request.who)
