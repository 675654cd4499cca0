"""The way of one call out of an agent: limits, approval, limits again, the intent, the effect, the outcome, the audit.

Each call goes this way in a task of its own, while the task that made it waits. If that one is cancelled, it calls
`abandon`, which at once makes the journal, the totals and the audit log agree with the stage that was reached.
"""

from collections.abc import Callable
from contextlib import suppress
from enum import Enum, auto
from functools import partial

from kavach.agents.answers.closing import WITHDRAWN, following_up, sequel_of
from kavach.agents.audit.entries import audit_fields
from kavach.agents.audit.log import Audit
from kavach.agents.context import Implementation
from kavach.agents.finished_call import FinishedCall, NoOutcome, Verdict, VerdictKind, tokens_used
from kavach.agents.gate.admission import Admission, wait_for_next_run
from kavach.agents.gate.doubt import Inside
from kavach.agents.gate.filing import Filing
from kavach.agents.gate.gate import Gate
from kavach.agents.gate.limits import Reservation
from kavach.agents.gate.outages import Outages, waits_for_servers
from kavach.agents.gate.pausing import is_held_back, wait_for_operator
from kavach.agents.gate.repeats import Happened
from kavach.agents.gate.rules import Refused
from kavach.agents.gate.seating import Seating, within
from kavach.agents.journal import echoes, outcomes
from kavach.agents.journal.outcomes import Outcome, Unreadable
from kavach.agents.journal.step import Step
from kavach.agents.started import Sender, Started
from kavach.agents.stores import StoreError
from kavach.agents.stores.closing import losing_track
from kavach.agents.stores.rows import FILED, KEYED, NEVER, SENT, UNSAFE
from kavach.agents.stores.signals import WAIT_FOR
from kavach.agents.subjects import hashes_of
from kavach.agents.turn_keys import HeldTurns
from kavach.agents.wait import Wait, WaitKind
from kavach.check.built_in import SIGNALS, STORE, Journaled
from kavach.interp.effects import refuse
from kavach.interp.errors import Away, Cancelled, Failure, Panic
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import Task, after_its_threads, current, detach, sleep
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
        self._has_changed = has_changed
        self._storage = gate.storage
        self._traits = traits = step.call.traits
        self._audit = gate.audit if traits.is_gated else None
        self._is_timer = traits.journaled is Journaled.TIMER
        self._stage = _Stage.NOT_BEGUN
        self.recall = gate.histories.of(step) if gate.histories else None
        reading = gate.reading(step.call, self.recall)
        self._seating = Seating.of(gate, step, reading) if reading.limits else None
        self._admission = Admission(gate, step, has_changed, reading, self._seating)
        self._filing = Filing(gate, step, self._admission.repeats)
        self._before = step.entry
        self._reservation: Reservation | None = None
        self._audit_id: int | None = None
        self._inside: Inside | None = None
        self._ran = self._is_handed_over = self._may_be_resumed = self._is_at_guard = self._resumes = False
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
        wait_for_next_run(self._gate, self.step)
        for watcher in self._gate.watchers:
            watcher.calling(self._gate.run, self.step)
        try:
            while away := self._try():
                self._stage, self._ran = _Stage.INTENDED, False
                self._begin_again()
                current_machine().local(Outages).wait(self._gate, self.step, away)
                wait_for_next_run(self._gate, self.step)
        except (StoreError, Unreadable) as error:
            self._halt(str(error))
        finally:
            if self._seating:
                after_its_threads(self._give_room_back)
        if self._stage is _Stage.ENDED:  # the task leads back here, which only the cycle collector could free
            self.task = None

    def _try(self) -> Away | None:
        """Ends the call, unless it is to be made again because its server is away."""
        try:
            while not self._admit():
                self._begin_again()
        except Refused as refusal:
            self._refuse(*refusal.args)
        except Happened as earlier:
            self._hand_over(earlier)
        else:
            return self._run()
        return None

    def _give_room_back(self) -> None:
        assert self._seating is not None
        self._seating.leave(keeps_place=self._resumes)

    def _admit(self) -> bool:
        """False if the intent has been written, and an operator's order has come first or its room has been lost."""
        wait_for_operator(self._storage, self.step)
        if self._audit:
            self._check_audit(self._audit)
        self._admission.admit(self._intend)
        self._storage.requests.sync()
        if self._audit:
            self._check_audit(self._audit)
        return (not self._seating or self._seating.are_kept()) and not is_held_back(self._storage, self.step)

    def _begin_again(self) -> None:
        """As a later run would, with the answers that people have given."""
        self._undo()
        if self._seating:
            self._seating.step_aside()
        if requests := list(self._admission.asking.requests.values()):
            self._gate.journal.requests[self.step.entry.key] = requests
        reading = self._gate.reading(self.step.call, self.recall)
        self._admission = Admission(self._gate, self.step, self._has_changed, reading, self._seating)
        self._reservation = None
        self._filing = Filing(self._gate, self.step, self._admission.repeats)

    def _check_audit(self, audit: Audit) -> None:
        if trouble := audit.trouble():
            if self._stage is _Stage.INTENDED:
                self._undo()
            raise Refused(trouble)

    def _intend(self, reservation: Reservation | None, now: int) -> None:
        step, journal = self.step, self._gate.journal
        self._reservation = reservation
        self._before = entry = step.entry
        at = entry.at if self._is_timer and entry.state == "started" else now
        self._stage = _Stage.INTENDED
        doubt, call_key, case_id = "", entry.call_key, entry.case_id
        if step.can_be_in_doubt:
            doubt = "" if step.joins else KEYED if step.is_repeatable else UNSAFE
            call_key, case_id = self._filing.begin()
        if self._admission.asking.requests:
            self._admission.asking.started(call_key)
        started = entry._replace(
            state="started",
            at=at,
            attempts=entry.attempts + 1,
            doubt=doubt,
            call_key=call_key,
            case_id=case_id,
            approvers=self._admission.people.stored,
        )
        if self.recall:
            self.recall.start(now)
        step.entry = journal.put(started)
        journal.set_resting(False)
        if self._audit and not self._is_timer:
            cut_off = self._finished(self._admission.verdict, NoOutcome.CUT_OFF)
            agent = self._gate.agent
            self._audit_id = self._audit.begin(audit_fields(agent.name, cut_off, agent.version, journal.row))

    def _undo(self) -> None:
        """The intent was written, but the call is known not to have started."""
        with self._storage.together():
            self._filing.undo()
            self.step.entry = self._gate.journal.put(self._before)
            self._admission.asking.reopen()
            if self._reservation:
                self._reservation.cancel()
            if self.recall:
                self.recall.undo()
            if self._audit and self._audit_id:
                self._audit.withdraw(self._audit_id)
        self._stage, self._audit_id = _Stage.ADMITTING, None

    def _run(self) -> Away | None:
        call, gate = self.step.call, self._gate
        task = current()
        run, handler = call.run, task.handler
        self._inside = inside = Inside(gate, call, self.step.entry.call_key)
        task.handler = within(gate, self._seating, inside)
        target = gate.agent.implementations.get(call.capability)
        if call.run is None and target is not None:
            call.run = partial(self._run_in_turns if gate.turns_held else self._run_target, target, inside)
        elif self._is_timer and call.name != WAIT_FOR:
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
        in_doubt = self.step.can_be_in_doubt and inside.leaves_doubt(call, outcome.value, problem)
        away = problem if isinstance(problem, Away) else inside.away
        if away and isinstance(problem, Failure) and not in_doubt and waits_for_servers(gate):
            call.run, task.handler = run, handler
            return away
        verdict = self._admission.verdict
        if self._is_at_guard and isinstance(problem, Failure):
            verdict = Verdict(VerdictKind.REFUSED, "the agent may not use this path")
        self._end(outcome, verdict, in_doubt)
        if problem is None and self.step.joins:  # once it is safe here. A failure may yet be resumed
            self._storage.events.then(partial(gate.agent.implementations[call.capability].forget, self._send_key()))
        return None

    def _run_past_guard(self, run: Callable[[], Value]) -> Value:
        """A file call that never gets here was refused for its path."""
        self._is_at_guard = False
        return run()

    def _run_in_turns(self, target: Value, inside: Inside) -> Value:
        """So that a send which would wait for one of those turns can be refused."""
        held = current_machine().local(HeldTurns)
        held[task := current()] = self._gate.turns_held
        try:
            return self._run_target(target, inside)
        finally:
            del held[task]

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
            hashes_of(gate.agent, gate.run.row, gate.run.args),
            self._before.at if self._before.state == "started" else NEVER,
        )
        current().handler = within(gate, self._seating, gate.context.outside)
        ending = target.deliver(target.config.declared.handlers[call.method], list(call.arguments), sender)
        inside.met_doubt |= ending.in_doubt
        self._may_be_resumed = step.joins and ending.has_effects_or_denials
        return ending.outcome.result()

    def rest_for_event(self, resting: bool) -> None:
        """Says whether the call waits for another event, which may wait for a person."""
        self.step.rest(Wait(WaitKind.EVENT) if resting else None)
        if self._seating and self._stage is _Stage.RUNNING:
            self._seating.follow_event(resting)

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
        self._admission.repeats.find_reserved()
        try:
            refuse(self.step.call, reason)
        except (Failure, Panic) as problem:
            self._end(outcomes.of_problem(problem), self._admission.refusal(reason, who), False)

    def _hand_over(self, earlier: Happened) -> None:
        """Gives the result of the call that this one repeats."""
        call, result = self.step.call, echoes.from_journal(earlier.result, self._gate.run.masks)
        outcome = outcomes.load(result, call.result, call.error)
        if self.recall:
            self.recall.take_over(earlier.case)
        with self._storage.together():
            self._filing.handed_over(earlier)
            self._is_handed_over = True
            self._end(outcome, Verdict(VerdictKind.SETTLED, "it had happened", earlier.who), False)

    def _end(self, outcome: Outcome, verdict: Verdict, in_doubt: bool) -> None:
        step, call, journal = self.step, self.step.call, self._gate.journal
        is_read_again = self._traits.journaled is Journaled.FRESH and outcome.problem is None
        masks, stored = self._gate.run.masks, None
        echoed = echoes.notice(outcome, masks)
        if journal.writes and not is_read_again:
            stored = echoes.for_journal(outcomes.save(outcome, call.meter), echoed, masks)
        elif outcome.problem:  # an entry with no outcome counts as a success
            stored = "{}"
        has_outcome = self._ran or self._is_handed_over
        with self._storage.together():
            if self._was_asked_about:
                self._close_requests(verdict, outcome if has_outcome else NoOutcome.NOT_RUN, in_doubt)
            if not self._ran:
                self._admission.repeats.give_up(has_result=self._is_handed_over)
            if call.capability == STORE and isinstance(call.detail, list):
                self._gate.conversations.writes.write(*call.detail)
            if call.capability == SIGNALS and isinstance(call.detail, list):
                self._storage.events.write(*call.detail)
                self._log_change(outcome)
            self._account(verdict, outcome if has_outcome else NoOutcome.NOT_RUN)
            if self._ran and step.can_be_in_doubt:
                self._file(outcome, in_doubt)
            is_turned_back = self._ran and verdict.kind is VerdictKind.REFUSED  # for its path, so it never started
            if is_turned_back:
                step.entry = step.entry._replace(at=self._before.at)
            if self.recall and is_turned_back:
                self.recall.undo()
            elif self.recall:
                self.recall.end(outcome.value, has_succeeded=outcome.problem is None)
            journal.effects += outcome.problem is None and bool(step.entry.call_key) and not in_doubt
            step.entry = journal.end(step.entry, stored, is_progress=not isinstance(outcome.problem, Panic))
            journal.effects += step.entry.is_signal
        self._stage, self.outcome = _Stage.ENDED, outcome
        step.order.arrived(step.entry.key)

    @property
    def _was_asked_about(self) -> bool:
        """Whether this run or an earlier one may have made a request for it."""
        entry = self.step.entry
        return bool(entry.requests or entry.approvers or self._admission.asking.requests)

    def _close_requests(self, verdict: Verdict, result: Outcome | NoOutcome, in_doubt: bool) -> None:
        """A refusal says nothing of an attempt that an earlier run began."""
        asking, entry, storage = self._admission.asking, self.step.entry, self._storage
        sequel = sequel_of(self._finished(verdict, result), asking.requests.values(), entry.call_key, in_doubt)
        asking.close(sequel)
        if result is NoOutcome.NOT_RUN:
            self._lose_track()
        elif storage.is_stored:
            storage.requests.write(following_up(entry, sequel, storage.now()))

    def _lose_track(self) -> None:
        if self._was_asked_about and self._storage.is_stored:
            self._storage.requests.write(losing_track(event=self.step.entry.event, key=self.step.entry.key))

    def _file(self, outcome: Outcome, in_doubt: bool) -> None:
        if in_doubt:
            self._filing.may_have_happened()
        elif outcome.problem is None:
            self._filing.succeeded(outcome, self._inside is not None and self._inside.has_only_read)
        elif self._may_be_resumed:
            self._filing.may_be_resumed()
        else:
            self._filing.did_nothing()

    def _finished(self, verdict: Verdict, result: Outcome | NoOutcome) -> FinishedCall:
        step, used = self.step, tokens_used(self.step.call, result)
        verdict = self._admission.people.fill(verdict)
        return FinishedCall(step.call, step.given, result, used, step.id, verdict, self._began, self._storage.now())

    def _account(self, verdict: Verdict, result: Outcome | NoOutcome) -> None:
        finished = self._finished(verdict, result)
        if self._reservation:
            self._reservation.settle(finished.used, finished.ended)
        if self._traits.is_gated:
            self._gate.report(finished, self._audit_id)
        else:
            for watcher in self._gate.watchers:
                watcher.called_ungated(self._gate.run, finished)

    def _log_change(self, outcome: Outcome) -> None:
        """For a signal or a change of a state. Neither passes the gate, and one that failed has changed nothing."""
        if self._gate.audit and outcome.problem is None:
            self._gate.log(self._finished(Verdict(), outcome))

    def abandon(self, resumes: bool) -> None:
        """The caller no longer waits. With `resumes`, its event goes on in a later run."""
        if self.task is not None:
            self.task.cancel()
        step, stage, journal = self.step, self._stage, self._gate.journal
        self._resumes = resumes
        if self._seating and stage is _Stage.NOT_BEGUN:  # an earlier run may have left it a place in line
            self._give_room_back()
        is_under_way = stage in (_Stage.ADMITTING, _Stage.INTENDED)
        if not resumes and (is_under_way or stage is _Stage.NOT_BEGUN):
            with suppress(StoreError):
                self._admission.repeats.find_reserved()
        with self._storage.together():
            if stage is _Stage.INTENDED:
                self._undo()
            if self._is_timer and (stage is _Stage.RUNNING or step.entry.state == "started"):
                if not resumes:  # a sleep has one audit entry, from the run in which it is over
                    self._account(Verdict(), NoOutcome.CANCELLED)
                    step.entry = journal.put(step.entry._replace(state="new"))
            elif stage is _Stage.RUNNING:
                self._cut_off(resumes)
            elif not resumes and stage is not _Stage.ENDED and (self._admission.asking.requests or is_under_way):
                self._withdraw()
            if not resumes and stage is not _Stage.ENDED:
                self._lose_track()
            if self.recall and not resumes and stage is _Stage.ENDED:
                self.recall.undo()
            if not resumes and (result := self._unseen_result()):  # the caller never learns it, and may try again
                self._filing.happened_unseen(result)
                journal.put(step.entry)
        self._stage = _Stage.ABANDONED

    def put_in_doubt(self) -> None:
        """For a request that was carried out, as its redirect shows, but whose caller is told of a failure."""
        if not self.step.entry.doubt:
            with self._storage.together():
                self._filing.may_have_happened()
                self._gate.journal.put(self.step.entry)

    def _cut_off(self, resumes: bool) -> None:
        """The call was running when its caller left."""
        step = self.step
        cut = NoOutcome.SUSPENDED if resumes and step.wait and step.is_repeatable else NoOutcome.CUT_OFF
        self._account(self._admission.verdict, NoOutcome.CANCELLED if step.call.is_harmless else cut)
        if not step.can_be_in_doubt or (resumes and step.joins):
            return
        if step.call.is_harmless and self._inside is not None and self._inside.has_only_read:
            self._filing.did_nothing()
        else:
            self._filing.may_have_happened()
        self._gate.journal.put(step.entry)

    def _withdraw(self) -> None:
        if self._admission.asking.requests:  # a denial may have come that the call has not read
            with suppress(StoreError):
                self._gate.keep_denials([self.step.entry])
            self._admission.asking.refresh()
        self._admission.repeats.give_up()
        self._admission.asking.close(WITHDRAWN)
        self._account(Verdict(VerdictKind.REFUSED, "the task was cancelled"), NoOutcome.NOT_RUN)

    def _unseen_result(self) -> str | None:
        entry = self.step.entry
        if not entry.call_key or entry.doubt == FILED or entry.state != "ended":
            return None
        if self.outcome is not None:
            return echoes.for_case(self.outcome, self._gate.run.masks) if self.outcome.problem is None else None
        return echoes.wiped(entry.outcome) if entry.outcome and entry.has_succeeded else None
