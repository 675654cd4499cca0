"""Describes a call for its event's timeline, from its start through its waits to its end."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from kavach.agents.finished_call import FinishedCall, NoOutcome, VerdictKind
from kavach.agents.journal.step import Step
from kavach.agents.masking import Shown
from kavach.agents.stores.rows import ApprovalRow
from kavach.agents.stores.signals import WAIT_FOR
from kavach.agents.wait import Wait, WaitKind
from kavach.agents.wording import clipped
from kavach.check.built_in import SIGNALS, STATE_CALLS, Journaled
from kavach.check.types import UNIT
from kavach.interp.effects import Call
from kavach.interp.errors import Failure
from kavach.observe.timelines.steps import Fields, Kind, RunSteps, State

if TYPE_CHECKING:
    from kavach.observe.timelines.changes import Usage

_LONGEST_REASON = 500
_VERDICTS = {kind: kind.name.lower() for kind in VerdictKind}


class CallRecord:
    """One call that is under way. Its `id` is as in the audit log, and its `entry` is its key in the journal.

    A call that a later run makes again is a new step. One that only goes on waiting there is the same step.
    """

    def __init__(self, steps: RunSteps, step: Step) -> None:
        self.step = step
        self.request: ApprovalRow | None = None  # that it has put to a person last
        self._steps = steps
        self._event = step.caller.group
        self._kind = kind = _kind_of(step.call)
        self._key = step.id if kind is Kind.TIMER or step.joins else f"{step.id}#{step.entry.attempts}"
        self._began = steps.run.waits.get(step.id) or steps.run.now()
        self._wait: Wait | None = None
        self._waiting: Fields | None = None  # the step of that wait
        self._waits = 0
        self.fields = None if kind is Kind.STORE else self._first_fields()
        step.on_wait = partial(steps.writer.safely, self._note_wait)

    @property
    def _is_suspended(self) -> bool:
        """Whether its event is being stopped only to go on in a later run."""
        return self._event is not None and self._event.resumes

    def _first_fields(self) -> Fields | None:
        step, steps = self.step, self._steps
        if fields := steps.new(self._kind, self._key, self._began, steps.tool_around(step.caller)):
            fields |= {"id": step.id, "entry": step.entry.key, "name": step.call.name, **self._given()}
        steps.put(fields)
        return fields

    def _given(self) -> Fields:
        return _arguments(self._steps, self.step.given)

    def _update(self, **changes: object) -> None:
        self.fields = self.fields and self.fields | changes
        self._steps.put(self.fields)

    def _note_wait(self, wait: Wait | None) -> None:
        if self._is_suspended or (wait and wait.kind) is (self._wait and self._wait.kind):
            return
        now, self._wait = self._steps.run.now(), wait
        self._steps.end(self._waiting, now)
        self._waiting = None
        if wait is None:
            return
        if self._kind is Kind.STORE and self.fields is None:
            self.fields = self._first_fields()
        self._waits += 1
        key = f"{self._key}/wait {self._steps.began} {self._waits}"
        if self.fields and (fields := self._steps.new(Kind.WAIT, key, now, self._key)):
            fields |= {"waits_for": wait.kind.name.lower(), "until": wait.until}
            if wait.kind is WaitKind.PERSON and (request := self.request):
                fields |= {"id": request.id, "role": request.role, "is_about_doubt": bool(request.about)}
            self._steps.put(fields)
            self._waiting = fields

    def end(self, finished: FinishedCall) -> None:
        self.step.on_wait = None
        if finished.result is NoOutcome.SUSPENDED:
            return
        steps = self._steps
        if self._waiting:
            steps.end(self._waiting, finished.ended)
        if self.fields:
            is_suspended = isinstance(finished.result, NoOutcome) and self._is_suspended
            decision = _decision(steps, finished, is_suspended)
            self.fields = {**self.fields, **decision, **self._outcome(finished), "ended": finished.ended}
        steps.end(self.fields, finished.ended, self._usage(finished), is_counted=self._kind is not Kind.STORE)

    def _outcome(self, finished: FinishedCall) -> Fields:
        return {} if self._kind is Kind.STORE else _result(self._steps, finished)

    def _usage(self, finished: FinishedCall) -> Usage | None:
        return None


def add_instant(steps: RunSteps, finished: FinishedCall, parent: str) -> None:
    """For a call that never came to the gate: a reading of chance, or one that the agent may not make."""
    if fields := steps.new(Kind.CALL, f"{finished.id} {finished.call.name}", finished.began, parent):
        fields |= {"id": finished.id, "name": finished.call.name, **_arguments(steps, finished.shown)}
        fields |= _decision(steps, finished, False) | _result(steps, finished)
    steps.end(fields, finished.ended, is_counted=True)


def _kind_of(call: Call) -> Kind:
    if call.meter:
        return Kind.MODEL
    if (traits := call.traits).is_gated:
        return Kind.TIMER if traits.journaled is Journaled.TIMER else Kind.CALL
    return Kind.STATE if call.capability in STATE_CALLS else Kind.SIGNAL if call.capability == SIGNALS else Kind.STORE


def _arguments(steps: RunSteps, shown: Shown) -> Fields:
    most = steps.texts.longest
    return {"shown": steps.texts.fit(clipped(shown.text(most - 100), most))}


def _decision(steps: RunSteps, finished: FinishedCall, is_suspended: bool) -> Fields:
    """What the gate and people decided, and how the call ended."""
    verdict, hide = finished.verdict, steps.run.masks.hide
    fields: Fields = {"state": _state_of(finished, is_suspended), "verdict_kind": _VERDICTS[verdict.kind]}
    if verdict.reason:
        fields["reason"] = clipped(hide(verdict.reason), _LONGEST_REASON)
    if verdict.numbers:
        fields["numbers"] = {name: str(number) for name, number in verdict.numbers.fields.items()}
    if verdict.approvals:
        people = [each._replace(reason=clipped(hide(each.reason), _LONGEST_REASON)) for each in verdict.approvals]
        fields["answers"] = [each._asdict() for each in people]
    elif verdict.who:
        fields["who"] = verdict.who
    return fields


def _state_of(finished: FinishedCall, is_suspended: bool) -> State:
    if finished.verdict.kind is VerdictKind.REFUSED:
        return State.REFUSED
    if isinstance(finished.result, NoOutcome):
        return State.CUT_OFF if is_suspended or finished.result is NoOutcome.CUT_OFF else State.CANCELLED
    return State.FAILED if finished.has_failed else State.DONE


def _result(steps: RunSteps, finished: FinishedCall) -> Fields:
    call, shown, result = finished[:3]
    if isinstance(result, NoOutcome):
        return {}
    if isinstance(result.problem, Failure):
        return {"error": steps.texts.of_result(shown, result.problem.error)}
    if finished.has_failed or call.meter:
        return {"error" if finished.has_failed else "result": steps.texts.fit(finished.result_text())}
    if call.name == WAIT_FOR:
        return {"result": steps.texts.of_result(shown, result.value[0])} if result.value else {"timed_out": True}
    return {} if call.result == UNIT else {"result": steps.texts.of_result(shown, result.value)}
