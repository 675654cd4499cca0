"""The way of one call out of an agent: limits, approval, limits again, the intent, the effect, the outcome, the audit.

Each call goes this way in a task of its own, while the task that made it waits. If that one is cancelled, it calls
`abandon`, which at once makes the journal, the totals and the audit log agree with the stage that was reached.
"""

from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from functools import partial

from kavach.agents.audit.entries import audit_fields
from kavach.agents.context import Implementation
from kavach.agents.finished_call import FinishedCall, NoOutcome, Verdict, VerdictKind, tokens_used
from kavach.agents.gate.admission import Admission
from kavach.agents.gate.doubt import Inside
from kavach.agents.gate.gate import Gate
from kavach.agents.gate.limits import Reservation
from kavach.agents.gate.repeats import Happened
from kavach.agents.gate.rules import Refused
from kavach.agents.journal import echoes, outcomes
from kavach.agents.journal.outcomes import Outcome, Unreadable
from kavach.agents.journal.step import Step
from kavach.agents.masking import Masks
from kavach.agents.started import Sender, Started
from kavach.agents.stores import StoreError
from kavach.agents.stores.cases import as_request, filed
from kavach.agents.stores.rows import FILED, KEYED, SENT, UNSAFE, Case, CaseState, Entry
from kavach.agents.wait import Wait, WaitKind
from kavach.check.built_in import STORE, Journaled
from kavach.interp.effects import refuse
from kavach.interp.errors import Cancelled, Failure, Panic
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import Task, current, detach, sleep
from kavach.interp.values import Record, Value


class _Stage(Enum):
    NOT_BEGUN = auto()
    ADMITTING = auto()
    INTENDED = auto()  # the intent is on its way to the disk
    RUNNING = auto()
    ENDED = auto()
    ABANDONED = auto()


class GatedCall:
    """One call on its way through the gate. It calls `halt` if the store fails it, and its event cannot go on."""

    def __init__(self, gate: Gate, step: Step, halt: Callable[[str], None], has_changed: bool) -> None:
        self.step = step
        self.outcome: Outcome | None = None
        self.task: Task | None = None
        self._gate = gate
        self._halt = halt
        self._storage = gate.storage
        self._traits = traits = step.call.traits
        self._audit = gate.audit if traits.is_gated else None
        self._is_timer = traits.journaled is Journaled.TIMER
        self._stage = _Stage.NOT_BEGUN
        self._admission = Admission(gate, step, has_changed)
        self._before = step.entry
        self._reservation: Reservation | None = None
        self._audit_id: int | None = None
        self._inside: Inside | None = None
        self._ran = self._is_handed_over = self._is_at_guard = False
        self._began = gate.storage.now()

    def start(self) -> None:
        self.task = detach(self._pass, self._gate.context.outside, scheduler=self.step.caller.scheduler)
        self.task.on_end = self._release_caller
        if self._gate.folder:
            self.task.folder = self._gate.folder

    def _release_caller(self, _: Task) -> None:
        """If the run ended or the event halted first, a caller that is cleaning up would otherwise wait for ever."""
        if self._stage not in (_Stage.ENDED, _Stage.ABANDONED):
            self.step.caller.interrupt(Cancelled())

    @property
    def survives_a_stop(self) -> bool:
        """Whether stopping its event now would leave it in no doubt."""
        return self.step.is_repeatable or self._stage is not _Stage.RUNNING

    def _pass(self) -> None:
        self._stage = _Stage.ADMITTING
        if self._gate.context.is_closing and self._storage.is_durable:
            self.step.rest(Wait(WaitKind.SERVICE))
            current().suspend()
        for watcher in self._gate.watchers:
            watcher.calling(self._gate.run, self.step)
        try:
            try:
                self._check_audit()
                self._admission.admit(self._intend)
                self._storage.requests.sync()
                self._check_audit()
            except Refused as refusal:
                self._refuse(*refusal.args)
            except Happened as earlier:
                self._hand_over(earlier)
            else:
                self._run()
        except (StoreError, Unreadable) as error:
            self._halt(str(error))
        if self._stage is _Stage.ENDED:  # the task leads back here, which only the cycle collector could free
            self.task = None

    def _check_audit(self) -> None:
        if self._audit and (trouble := self._audit.trouble()):
            if self._stage is _Stage.INTENDED:
                self._undo()
            raise Refused(trouble)

    def _intend(self, reservation: Reservation, now: int) -> None:
        step, journal = self.step, self._gate.journal
        self._reservation = reservation
        self._before = entry = step.entry
        at = entry.at if self._is_timer and entry.state == "started" else now
        self._stage = _Stage.INTENDED
        self._admission.asking.close()
        doubt = "" if step.is_harmless or step.joins else KEYED if step.is_repeatable else UNSAFE
        if not step.is_harmless:
            entry = self._with_key(entry)
        step.entry = journal.put(entry._replace(state="started", at=at, attempts=entry.attempts + 1, doubt=doubt))
        journal.set_resting(False)
        if self._audit and not self._is_timer:
            cut_off = self._finished(self._admission.verdict, NoOutcome.CUT_OFF)
            self._audit_id = self._audit.begin(audit_fields(self._gate.agent.name, cut_off))

    def _with_key(self, entry: Entry) -> Entry:
        """A repeat takes over the case and the call key of the attempt before it."""
        repeats, case = self._admission.repeats, self._admission.repeats.case
        known = case.call_key if case else entry.call_key if entry.state == "started" and not entry.doubt else ""
        repeats.give_back(but=case)
        if case:
            self._gate.cases.put(
                case._replace(state=CaseState.RUNNING, event=entry.event, key=entry.key), releases=False
            )
        key, id = self._gate.call_keys.take(self.step, known), case.id if case else ""
        return entry._replace(call_key=key, case_id=id, approvers=self._admission.approvers)

    def _undo(self) -> None:
        """The intent was written, but the call is known not to have started."""
        with self._storage.together():
            self._gate.call_keys.give_back(self.step)
            self.step.entry = self._gate.journal.put(self._before)
            self._admission.asking.reopen()
            if case := self._admission.repeats.case:
                self._gate.cases.put(case, releases=False)
            if self._reservation:
                self._reservation.cancel()
            if self._audit and self._audit_id:
                self._audit.withdraw(self._audit_id)
        self._stage, self._audit_id = _Stage.ADMITTING, None

    def _run(self) -> None:
        call, gate = self.step.call, self._gate
        inside = self._inside = current().handler = Inside(
            gate.context.outside, self.step.entry.call_key, gate.run.masks
        )
        target = gate.agent.implementations.get(call.capability)
        if call.run is None and target is not None:
            call.run = partial(self._run_target, target, inside)
        elif self._is_timer:
            self._sleep_what_is_left()
        if call.run and call.is_on_files:
            self._is_at_guard, call.run = True, partial(self._run_past_guard, call.run)
        self._stage, self._ran = _Stage.RUNNING, True
        try:
            outcome = Outcome(gate.run_outside(call))
        except (Failure, Panic) as raised:
            outcome = outcomes.of_problem(raised)
        call.run = None  # which may lead back here
        if self._stage is not _Stage.RUNNING:
            raise Cancelled
        problem = outcome.problem
        in_doubt = not self.step.is_harmless and inside.leaves_doubt(call, outcome.value, problem)
        verdict = self._admission.verdict
        if self._is_at_guard and isinstance(problem, Failure):
            verdict = Verdict(VerdictKind.REFUSED, "the agent may not use this path")
        self._end(outcome, verdict, in_doubt)
        if problem is None and self.step.joins:  # once it is safe here. A failure may yet be resumed
            self._storage.events.then(partial(gate.agent.implementations[call.capability].forget, self._send_key()))

    def _run_past_guard(self, run: Callable[[], Value]) -> Value:
        """A file call that never gets here was refused for its path."""
        self._is_at_guard = False
        return run()

    def _run_target(self, target: Value, inside: Inside) -> Value:
        """Runs a declared capability: an object of Python's, a value of Kavach's, or another agent."""
        step, call, gate = self.step, self.step.call, self._gate
        if isinstance(target, Implementation):
            return target.run(call)
        if not isinstance(target, Started):
            return current_machine().call_method(target, call.method, *call.arguments)
        was_reopened = self._before.state == "new" and self._before.attempts > 0
        sender = Sender(
            self._send_key() if step.joins else None,
            self._before.state == "started",
            was_reopened or step.entry.key in gate.journal.afresh or self._admission.repeats.case is not None,
            self.rest_for_event,
            gate.agent.settings.shared_as,
            step.entry.event,
        )
        current().handler = gate.context.outside
        ending = target.deliver(target.config.declared.handlers[call.method], list(call.arguments), sender)
        inside.met_doubt |= ending.in_doubt
        return ending.outcome.result()

    def rest_for_event(self, resting: bool) -> None:
        """Says whether the call waits for another event, which may wait for a person."""
        self.step.rest(Wait(WaitKind.EVENT) if resting else None)

    def _send_key(self) -> str:
        return SENT + self.step.entry.call_key

    def _sleep_what_is_left(self) -> None:
        call = self.step.call
        (length,) = call.arguments
        left = length[0] if isinstance(length, Record) else length
        until = self.step.entry.at + left
        if self._before.state == "started":
            left = until - self._storage.now()
            call.run = lambda: sleep(max(left, 0) / 1000)
        self.step.rest(Wait(WaitKind.TIMER, until) if left > 0 else None)

    def _refuse(self, reason: str, who: str = "") -> None:
        try:
            refuse(self.step.call, reason)
        except (Failure, Panic) as problem:
            self._end(outcomes.of_problem(problem), self._admission.refusal(reason, who), False)

    def _hand_over(self, earlier: Happened) -> None:
        """Gives the result of the call that this one repeats."""
        step, case = self.step, earlier.case
        outcome = outcomes.load(
            echoes.from_journal(earlier.result, self._gate.run.masks), step.call.result, step.call.error
        )
        with self._storage.together():
            self._close_case(case._replace(result=case.result or earlier.result))
            step.entry = step.entry._replace(call_key=self._gate.call_keys.take(step, case.call_key), doubt="")
            self._is_handed_over = True
            self._end(outcome, Verdict(VerdictKind.SETTLED, "it had happened", earlier.who), False)

    def _close_case(self, case: Case) -> None:
        """This call has the result. If the case began in another event, that one has yet to learn of it."""
        step, journal = self.step, self._gate.journal
        state = CaseState.CLOSED if case.scope == journal.row.case_scope else CaseState.HAPPENED
        state = CaseState.CLOSED if case.state == CaseState.CLOSED else state
        if state == CaseState.CLOSED:  # so that later calls need not read it
            case = case._replace(scope="", conversation="")
        conversation = "" if case.conversation == step.entry.conversation else case.conversation
        self._gate.cases.put(case._replace(state=state, conversation=conversation, at=self._storage.now()))
        step.entry = step.entry._replace(case_id=case.id)

    def _end(self, outcome: Outcome, verdict: Verdict, in_doubt: bool) -> None:
        step, call, journal = self.step, self.step.call, self._gate.journal
        is_read_again = self._traits.journaled is Journaled.FRESH and outcome.problem is None
        masks, stored = self._gate.run.masks, None
        echoed = echoes.notice(outcome, masks)
        if journal.writes and not is_read_again:
            stored = echoes.for_journal(outcomes.save(outcome, call.meter), echoed, masks)
        has_outcome = self._ran or self._is_handed_over
        with self._storage.together():
            if not self._ran:
                self._admission.asking.close()
                self._admission.repeats.give_up(has_result=self._is_handed_over)
            if call.capability == STORE and isinstance(call.detail, list):
                self._gate.conversations.writes.write(*call.detail)
            self._account(verdict, outcome if has_outcome else NoOutcome.NOT_RUN)
            if self._ran and not step.is_harmless:
                self._update_case(outcome, in_doubt)
            journal.effects += has_outcome and not step.is_harmless and outcome.problem is None and not in_doubt
            step.entry = journal.end(step.entry, stored, is_progress=not isinstance(outcome.problem, Panic))
        self._stage, self.outcome = _Stage.ENDED, outcome
        step.order.arrived(step.entry.key)

    def _update_case(self, outcome: Outcome | None, in_doubt: bool) -> None:
        step, gate, case = self.step, self._gate, self._admission.repeats.case
        if in_doubt or outcome is None or outcome.problem is not None:
            gate.call_keys.give_back(step)
        if in_doubt:
            self._file()
            return
        step.entry = step.entry._replace(doubt="")
        if case and outcome and outcome.problem is None:
            self._close_case(case._replace(result=_as_stored(outcome, self._gate.run.masks), who=""))
        elif case:  # this attempt did nothing, which says nothing of the one before
            gate.cases.put(case if case.state == CaseState.OPEN else case._replace(state=CaseState.VOID))

    def _file(self, result: str | None = None) -> None:
        """Opens the call's case. With a `result`, the call is known to have happened, but its caller is not told."""
        step, gate = self.step, self._gate
        entry = step.entry._replace(doubt=KEYED if step.is_repeatable else UNSAFE)
        step.entry, case = filed(gate.journal.row, entry, self._admission.repeats.case, self._storage.now())
        gate.cases.put(case if result is None else case._replace(state=CaseState.HAPPENED, result=result))
        for watcher in gate.watchers if result is None and not case.is_idempotent else ():
            watcher.asked(gate.run, as_request(case))

    def _finished(self, verdict: Verdict, result: Outcome | NoOutcome) -> FinishedCall:
        step, used = self.step, tokens_used(self.step.call, result)
        return FinishedCall(step.call, step.shown, result, used, step.id, verdict, self._began, self._storage.now())

    def _account(self, verdict: Verdict, result: Outcome | NoOutcome) -> None:
        finished = self._finished(verdict, result)
        if self._reservation:
            self._reservation.settle(finished.used, finished.ended)
        if self._traits.is_gated:
            self._gate.report(finished, self._audit_id)

    def abandon(self, resumes: bool) -> None:
        """The caller no longer waits. With `resumes`, its event goes on in a later run."""
        if self.task is not None:
            self.task.cancel()
        step, stage, journal = self.step, self._stage, self._gate.journal
        is_under_way = stage in (_Stage.ADMITTING, _Stage.INTENDED)
        with self._storage.together():
            if stage is _Stage.INTENDED:
                self._undo()
            if self._is_timer and (stage is _Stage.RUNNING or step.entry.state == "started"):
                if not resumes:  # a sleep has one audit entry, from the run in which it is over
                    self._account(Verdict(), NoOutcome.CANCELLED)
                    step.entry = journal.put(step.entry._replace(state="new"))
            elif stage is _Stage.RUNNING:
                cut = NoOutcome.SUSPENDED if resumes and step.wait and step.is_repeatable else NoOutcome.CUT_OFF
                self._account(self._admission.verdict, NoOutcome.CANCELLED if step.call.is_harmless else cut)
                if not step.is_harmless and not (resumes and step.joins):
                    is_known = self._inside is not None and self._inside.has_only_read(step.call)
                    self._update_case(None, in_doubt=not is_known)
                    journal.put(step.entry)
            elif not resumes and stage is not _Stage.ENDED and (self._admission.asking.requests or is_under_way):
                self._withdraw()
            if not resumes and (result := self._unseen_result()):  # the caller never learns it, and may try again
                self._file(result)
                journal.put(step.entry)
        self._stage = _Stage.ABANDONED

    def put_in_doubt(self) -> None:
        """For a request that was carried out, as its redirect shows, but whose caller is told of a failure."""
        if not self.step.entry.doubt:
            with self._storage.together():
                self._gate.call_keys.give_back(self.step)
                self._file()
                self._gate.journal.put(self.step.entry)

    def _withdraw(self) -> None:
        if self._admission.asking.requests:  # a denial may have come that the call has not read
            with suppress(StoreError):
                self._gate.keep_denials([self.step.entry])
        self._admission.asking.close()
        self._admission.repeats.give_up()
        self._account(Verdict(VerdictKind.REFUSED, "the task was cancelled"), NoOutcome.NOT_RUN)

    def _unseen_result(self) -> str | None:
        entry = self.step.entry
        if self.step.is_harmless or entry.doubt == FILED or entry.state != "ended":
            return None
        if self.outcome is not None:
            return _as_stored(self.outcome, self._gate.run.masks) if self.outcome.problem is None else None
        return echoes.wiped(entry.outcome) if entry.outcome and entry.has_succeeded else None


def _as_stored(outcome: Outcome, masks: Masks) -> str:
    """An agent with no journal may have results that are no data. A repeat of such a call then stops its event."""
    try:
        return echoes.wiped(echoes.for_journal(outcomes.save(outcome), echoes.notice(outcome, masks), masks))
    except Unreadable:
        return "{}"
