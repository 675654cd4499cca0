"""Why an event gave no result, as data from which the page makes a sentence."""

import json
from functools import partial
from typing import NamedTuple

from kavach.agents.ending import EndingKind
from kavach.agents.finished_call import Approval
from kavach.agents.gate.rules import broken
from kavach.agents.journal.happened import effects_of
from kavach.agents.started import EventStatus, Started
from kavach.agents.stores import Store
from kavach.agents.stores.closed_requests import ClosedRequest, Fate
from kavach.agents.stores.rows import Case, CaseState, EventRow
from kavach.agents.wording import not_in_time
from kavach.host.serve.states import State
from kavach.interp.errors import PANIC_MARK, Failure
from kavach.interp.printing import show
from kavach.interp.values import Record, Value

_AI_ERROR, _RUN_ERROR = "std.ai.AiError", "std.assistant.RunError"
_OF_A_MODEL = {"NoKey": "no_key", "Failed": "model", "InvalidOutput": "unfit"}
_OF_AN_ASSISTANT = {"MaxSteps": "budget", "OverBudget": "budget", "WindowFull": "too_long", "Guard": "guard"}


class Cause(NamedTuple):
    """The kind of a failure. It holds no text of the failure itself, which only a `State` has masked."""

    kind: str
    role: str = ""  # that denied a call, or did not answer in time
    reason: str = ""  # that the person gave
    effects: int = 0  # how many calls that are not safe to repeat are known to have happened
    may_go_on: bool = False


def cause_of(agent: Started, status: EventStatus, state: State) -> Cause:
    """For an event that has failed or stopped."""
    ending, row = status.ending, status.row
    assert ending is not None
    if state.name != "stopped":
        return _of_failure(agent, status)._replace(effects=ending.effects)
    if ending.kind is EndingKind.SET_ASIDE:
        kind = "set_aside"
    else:
        kind = "panic" if ending.kind is EndingKind.PANICKED or row.note.startswith(PANIC_MARK) else "stopped"
    effects = agent.read(lambda store: len(effects_of(store.find, row)))
    return Cause(kind, effects=effects, may_go_on=agent.is_durable and ending.is_kept and row.ended is None)


def _of_failure(agent: Started, status: EventStatus) -> Cause:
    assert status.ending is not None
    outcome = status.ending.outcome
    assert isinstance(outcome.problem, Failure)
    if status.row.state == "cancelled":
        return Cause("cancelled")
    error = _innermost(outcome.problem.cause)
    if not isinstance(error, Record):
        return _refusal(agent, status, show(error)) if outcome.is_refusal else Cause("said")
    if error.variant.name == "Denied" and isinstance(reason := _field(error, "reason"), str):
        return _refusal(agent, status, reason)
    return Cause(_kind_of(error))


def _field(error: Record, name: str) -> Value:
    return next((value for field, value in zip(error.variant.fields, error, strict=True) if field.name == name), None)


def _innermost(error: Value) -> Value:
    """An assistant wraps the error of a model's request."""
    is_wrapped = isinstance(error, Record) and error.variant.qualified == f"{_RUN_ERROR}.Ai"
    return _field(error, "error") if is_wrapped else error


def _kind_of(error: Record) -> str:
    owner, name = error.variant.owner.qualified, error.variant.name
    if (owner, name) == (_AI_ERROR, "Failed") and _is_outage(_field(error, "status")):
        return "provider"
    return {_AI_ERROR: _OF_A_MODEL, _RUN_ERROR: _OF_AN_ASSISTANT}.get(owner, {}).get(name, "error")


def _is_outage(status: int) -> bool:
    """A status of 0 says that none came."""
    return status in (0, 429) or status >= 500


def _refusal(agent: Started, status: EventStatus, words: str) -> Cause:
    """Finds the answer or the limit that gave the program these words."""
    if answer := agent.read(partial(_answer, status.row, words)):
        return answer
    return Cause("limit" if any(broken(limit) in words for limit in agent.config.rules.limits) else "refused")


def _answer(row: EventRow, words: str, store: Store) -> Cause | None:
    for case in store.find(Case, scope=row.case_scope):
        if case.state == CaseState.DENIED and case.reason and case.reason in words:
            requests = store.find(ClosedRequest, id=case.id)
            given = [Approval(*each) for request in requests for each in json.loads(request.answers)]
            reasons = [answer.reason for answer in given if answer.answer == "denied" and answer.reason in words]
            return Cause("denied", case.role, "".join(reasons[-1:]))
    for closed in store.find(ClosedRequest, event=row.id):
        if closed.fate == Fate.EXPIRED and not_in_time(closed.role) in words:
            return Cause("expired", closed.role)
    return None
