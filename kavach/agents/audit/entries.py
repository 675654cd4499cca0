"""What the audit log says of a call."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kavach.agents.journal.outcomes import Outcome
from kavach.agents.masking import Shown
from kavach.agents.wording import clipped, moment, one_line
from kavach.check.types import UNIT
from kavach.interp.effects import Call, Tokens
from kavach.interp.errors import Failure, Panic
from kavach.interp.values import ErrorValue

if TYPE_CHECKING:
    from kavach.agents.events.event import Event

CUT_OFF = "cut off: it may have happened"
SUSPENDED = "suspended: it waits in the other agent"
_LONGEST_VALUE = 10_000
_USAGE = ("model", "input_tokens", "output_tokens", "cost")


def call_fields(
    event: Event, id: str, call: Call, shown: Shown, verdict: str, result: Outcome | str, used: Tokens | None = None
) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "time": moment(event.agent.storage.now()),
        "agent": event.agent.name,
        "request": id,
        "call": call.name,
        "shown": shown.text(_LONGEST_VALUE),
        "verdict": verdict,
        "result": result if isinstance(result, str) else clipped(result_words(call, shown, result), _LONGEST_VALUE),
    }
    if call.meter:
        cost = used and call.meter.measure(True, used)
        fields["model"] = call.meter.model
        fields["input_tokens"], fields["output_tokens"] = used[:2] if used else (None, None)
        fields["cost"] = None if cost is None else float(cost)
    return fields


def as_line(fields: dict[str, Any], format: str) -> str:
    import json

    if format == "JsonLines":
        line = json.dumps(fields, ensure_ascii=False)
        return line if line.isprintable() else json.dumps(fields)
    usage = "".join([f" {name}={fields[name]}" for name in _USAGE if fields.get(name) is not None])
    return one_line("{time} {request} {shown} | {verdict} | {result}".format_map(fields) + usage)


def result_words(call: Call, shown: Shown, outcome: Outcome) -> str:
    if isinstance(outcome.problem, Failure):
        return f"failed: {shown.result(outcome.problem.error)}"
    if isinstance(outcome.problem, Panic):
        return shown.result(ErrorValue(outcome.problem.summary))
    if call.meter:
        is_whole, words = call.meter.answer(outcome.value)
        return shown.result(words) if is_whole else f"failed: {shown.result(ErrorValue(words))}"
    return "done" if call.result == UNIT else shown.result(outcome.value)
