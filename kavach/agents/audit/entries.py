"""What the audit log says of a call."""

from typing import Any

from kavach.agents.finished_call import FinishedCall
from kavach.agents.wording import clipped, moment, one_line

Fields = dict[str, Any]

_LONGEST_VALUE = 10_000
_OPTIONAL = ("used", "asked", "allowed", "model", "input_tokens", "output_tokens", "cost")


def audit_fields(agent: str, finished: FinishedCall) -> Fields:
    call, used = finished.call, finished.used
    fields: Fields = {
        "time": moment(finished.ended),
        "agent": agent,
        "request": finished.id,
        "call": call.name,
        "shown": finished.shown.text(_LONGEST_VALUE),
        "verdict": finished.verdict.text,
        "result": clipped(finished.result_text, _LONGEST_VALUE),
    }
    if finished.verdict.numbers:
        fields |= finished.verdict.numbers.fields
    if call.meter:
        cost = used and call.meter.measure(True, used)
        fields["model"] = call.meter.model
        fields["input_tokens"], fields["output_tokens"] = used[:2] if used else (None, None)
        fields["cost"] = None if cost is None else float(cost)
    return fields


def as_line(fields: Fields, format: str) -> str:
    import json

    if format == "JsonLines":
        line = json.dumps(fields, ensure_ascii=False)
        return line if line.isprintable() else json.dumps(fields)
    optional = "".join([f" {name}={fields[name]}" for name in _OPTIONAL if fields.get(name) is not None])
    return one_line("{time} {request} {shown} | {verdict} | {result}".format_map(fields) + optional)
