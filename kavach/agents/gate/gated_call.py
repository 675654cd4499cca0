"""The way of one call out of an agent: limits, approval, limits again, the intent, the effect, the outcome, the audit.

Each call goes this way in a task of its own, while the task that made it waits. If that one is cancelled, it calls
`abandon`, which puts the books right at once from the stage that the call has reached.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import TYPE_CHECKING

from kavach.agents.audit.entries import CUT_OFF, SUSPENDED, call_fields
from kavach.agents.context import is_declared
from kavach.agents.gate.admission import Admission
from kavach.agents.gate.doubt import STORE, Inside, is_harmless, is_unknown
from kavach.agents.gate.limits import Reservation
from kavach.agents.gate.rules import Refused
from kavach.agents.journal import outcomes
from kavach.agents.journal.outcomes import Outcome, Unreadable
from kavach.agents.masking import Shown
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import Entry
from kavach.interp.effects import Call, Tokens, refuse
from kavach.interp.errors import Cancelled, Failure, Panic
from kavach.interp.tasks.tasks import Task, current, detach, sleep
from kavach.interp.values import Record, Value

if TYPE_CHECKING:
    from kavach.agents.events.event import Event


class Stage(Enum):
    NOT_BEGUN = auto()
    ADMITTING = auto()
    INTENDED = auto()  # the intent is on its way to the disk
    RUNNING = auto()
    ENDED = auto()
    ABANDONED = auto()


_UNDER_WAY = (Stage.ADMITTING, Stage.INTENDED)


class GatedCall:
    def __init__(self, event: Event, call: Call, shown: Shown, entry: Entry) -> None:
        self.event = event
        self.call = call
        self.shown = shown
        self.entry = entry
        self.id = f"{event.id}-{entry.number}"
        self.outcome: Outcome | None = None
        self.is_gated = call.capability not in ("Console", STORE)  # these are journaled, and no more
        self.caller = current()
        self.until: int | None = None
        self._is_resting = False  # in a way that a later run can go on with
        self._agent = agent = event.agent
        self._harmless = is_harmless(call)
        self.repeatable = self._harmless or agent.joins_by_key(call)
        self._stage = Stage.NOT_BEGUN
        self._admission = Admission(self)
        self._before = entry
        self._reservation: Reservation | None = None
        self._audit_id: int | None = None
        self.task: Task | None = None
        self._ran = False
        self._began = agent.storage.now()
        self._scheduler = current().scheduler

    def start(self) -> None:
        self.task = detach(self._pass, self._agent.context.outside, scheduler=self._scheduler)
        self.task.on_end = self._release_caller

    def _release_caller(self, _: Task) -> None:
        """If the run ended or the event halted first, a caller that is cleaning up would otherwise wait for ever."""
        if self._stage not in (Stage.ENDED, Stage.ABANDONED):
            self.caller.interrupt(Cancelled())

    def rest(self, resting: bool = True, until: int | None = None) -> None:
        """Says that the call waits only for a person, another event or a timer, and when it goes on by itself."""
        self._is_resting, self.until = resting and self.repeatable, until
        self.event.order.set_resting(self.entry.key, resting)

    @property
    def is_repeat(self) -> bool:
        """Whether an earlier run started it."""
        return self._before.state == "started"

    @property
    def is_afresh(self) -> bool:
        """Whether it ended its event, which has been sent again since."""
        was_reopened = self._before.state == "new" and self._before.attempts > 0
        return was_reopened or self.entry.key in self.event.journal.afresh

    @property
    def survives_a_stop(self) -> bool:
        """Whether stopping its event now would leave it in no doubt."""
        return self.repeatable or self._stage is not Stage.RUNNING

    def _pass(self) -> None:
        self._stage = Stage.ADMITTING
        if self._agent.context.is_closing and self._agent.storage.is_durable:
            self.rest()
            current().suspend()
        for watcher in self._agent.context.watchers:
            watcher.calling(self)
        try:
            try:
                self._admission.admit(self._intend)
                self._await_intent()
            except Refused as refusal:
                self._refuse(*refusal.args)
            else:
                self._run()
        except (StoreError, Unreadable) as error:
            self.event.halt(str(error))
        if self._stage is Stage.ENDED:  # these lead back here, which only the cycle collector could free
            del self._admission
            self.task = None

    def _intend(self, reservation: Reservation) -> None:
        agent, journal = self._agent, self.event.journal
        self._reservation = reservation
        self._before = entry = self.entry
        is_sleep = self.call.capability == "Clock"
        at = entry.at if is_sleep and entry.state == "started" else agent.storage.now()
        self._stage = Stage.INTENDED
        self._admission.close()
        journal.doubts.get(entry.name, {}).pop(entry.key, None)
        doubt = "" if self.repeatable else "open"
        self.entry = journal.put(entry._replace(state="started", at=at, attempts=entry.attempts + 1, doubt=doubt))
        journal.set_resting(False)
        if agent.audit and self.is_gated and not is_sleep:
            fields = call_fields(self.event, self.id, self.call, self.shown, self._admission.verdict, CUT_OFF)
            self._audit_id = agent.audit.begin(fields)

    def _await_intent(self) -> None:
        agent = self._agent
        agent.storage.requests.sync()
        if agent.audit and self.is_gated and (trouble := agent.audit.trouble()):
            self._undo()
            raise Refused(trouble)

    def _undo(self) -> None:
        """The intent was written, but the call is known not to have started."""
        with self._agent.storage.together():
            self.entry = self.event.journal.put(self._before)
            self._admission.reopen()
            if self._reservation:
                self._reservation.cancel()
            if self._agent.audit and self._audit_id:
                self._agent.audit.withdraw(self._audit_id)
        self._stage, self._audit_id = Stage.ADMITTING, None

    def _run(self) -> None:
        call, agent = self.call, self._agent
        inside = current().handler = Inside(agent.context.outside, self.call_key, self.event.masks)
        if call.run is None:
            call.run = agent.implementation(self, inside)
        elif call.capability == "Clock":
            self._sleep_what_is_left()
        reached: list[None] = []  # stays empty if a guard refuses the path
        if is_file := call.capability.startswith("Fs") and not is_declared(call):
            call.run = _noting(call.run, reached)
        self._stage, self._ran = Stage.RUNNING, True
        try:
            outcome = Outcome(self.event.run_outside(call))
        except (Failure, Panic) as raised:
            outcome = Outcome(problem=raised)
        if self._stage is not Stage.RUNNING:
            raise Cancelled
        problem = outcome.problem
        in_doubt = isinstance(problem, Panic) or is_unknown(problem) or (problem is not None and inside.met_doubt)
        verdict = self._admission.verdict
        if is_file and not reached and isinstance(problem, Failure):
            verdict = "refused: the agent may not use this path"
        self._end(outcome, verdict, in_doubt and not self._harmless)
        if problem is None:
            agent.after_send(self)

    def call_key(self) -> str:
        from hashlib import blake2b

        whole = f"{self._agent.storage.identity} {self.entry.event} {self.entry.key} {self.entry.digest}"
        return blake2b(whole.encode(), digest_size=16).hexdigest()

    def _sleep_what_is_left(self) -> None:
        (length,) = self.call.arguments
        left = length[0] if isinstance(length, Record) else length
        until = self.entry.at + left
        if self.is_repeat:
            left = until - self._agent.storage.now()
            self.call.run = lambda: sleep(max(left, 0) / 1000)
        self.rest(left > 0, until)

    def _refuse(self, reason: str, who: str = "") -> None:
        try:
            refuse(self.call, reason)
        except (Failure, Panic) as problem:
            self._end(Outcome(problem=problem), f"refused: {reason}" + (f" (answered by {who})" if who else ""), False)

    def _end(self, outcome: Outcome, verdict: str, in_doubt: bool) -> None:
        journal, call = self.event.journal, self.call
        is_variable = call.name == "Env.env" and outcome.problem is None  # read again on replay, and never stored
        stored = outcomes.save(outcome, call.meter) if journal.writes and not is_variable else None
        used = call.meter.used(outcome.value) if call.meter and outcome.problem is None else None
        with self._agent.storage.together():
            self._admission.close()
            if call.capability == STORE and isinstance(call.detail, list):
                self._agent.conversations.writes.write(*call.detail)
            self._account(verdict, outcome if self._ran else "not run", used)
            entry = self.entry._replace(doubt="open" if in_doubt else "") if self._ran else self.entry
            self.entry = journal.end(entry, stored, is_progress=not isinstance(outcome.problem, Panic))
            if in_doubt:
                journal.doubt(self.entry)
        self._stage, self.outcome = Stage.ENDED, outcome
        self.event.order.arrived(self.entry.key)

    def _account(self, verdict: str, result: Outcome | str, used: Tokens | None = None) -> None:
        if self._reservation:
            self._reservation.settle(used, self._agent.storage.now())
        if self.is_gated:
            self.event.report(self.id, self.call, self.shown, verdict, result, used, self._audit_id, self._began)

    def abandon(self, resumes: bool) -> None:
        """The caller no longer waits. With `resumes`, its event goes on in a later run."""
        if self.task is not None:
            self.task.cancel()
        stage = self._stage
        with self._agent.storage.together():
            if stage is Stage.INTENDED:
                self._undo()
            if self.call.capability == "Clock" and (stage is Stage.RUNNING or self.entry.state == "started"):
                if not resumes:  # a sleep has one audit entry, from the run in which it is over
                    self._account("allowed", "cancelled")
                    self.entry = self.event.journal.put(self.entry._replace(state="new"))
            elif stage is Stage.RUNNING:
                result = "cancelled" if self._harmless else SUSPENDED if resumes and self._is_resting else CUT_OFF
                self._account(self._admission.verdict, result)
            elif not resumes and (self.event.withdraw_requests(self.entry.key) or stage in _UNDER_WAY):
                if stage is not Stage.ENDED:
                    self._admission.close()
                self._account("refused: the task was cancelled", "not run")
            unseen = stage is Stage.RUNNING or (self._succeeded() and not self.entry.doubt)
            if unseen and not self._harmless and not resumes:  # the caller never learns how it went, and may try again
                self.entry = self.event.journal.doubt(self.entry)
        self._stage = Stage.ABANDONED

    def _succeeded(self) -> bool:
        if self.outcome is not None:
            return self.outcome.problem is None
        return self.entry.state == "ended" and outcomes.is_success(self.entry.outcome)


def _noting(run: Callable[[], Value] | None, reached: list[None]) -> Callable[[], Value]:
    assert run is not None

    def noted() -> Value:
        reached.append(None)
        return run()

    return noted
