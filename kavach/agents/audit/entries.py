"""What the audit log says of a call."""

import re
from typing import Any

from kavach.agents.finished_call import Approval, FinishedCall, VerdictKind
from kavach.agents.stores.rows import EventRow
from kavach.agents.wording import moment, one_line

Fields = dict[str, Any]

FORMATS = ("Text", "JsonLines")
# These end a line of text.
OPTIONAL = ("used", "asked", "allowed", "model", "input_tokens", "output_tokens", "cost", "act", "sender")
VERDICT_START = re.compile(rf" \| (?={'|'.join(VerdictKind)})")
TAIL_START = re.compile(r" (?:used|model|act|sender)=")
_BAR = r"\u{7C}"
_LONGEST_VALUE = 10_000


def audit_fields(agent: str, finished: FinishedCall, version: str, event: EventRow) -> Fields:
    """`version` is that of the program whose rules applied. The handler may have run on an older one."""
    call, used, handler_version = finished.call, finished.used, event.program
    fields: Fields = {
        "time": moment(finished.ended),
        "agent": agent,
        "request": finished.id,
        "call": call.name,
        "shown": finished.shown.text(_LONGEST_VALUE),
        "verdict": finished.verdict.text,
        "result": finished.result_text(_LONGEST_VALUE),
    }
    if finished.verdict.numbers:
        fields |= finished.verdict.numbers.fields
    if call.meter:
        cost = used and call.meter.measure(True, used)
        fields["model"] = call.meter.model
        fields["input_tokens"], fields["output_tokens"] = used[:2] if used else (None, None)
        fields["cost"] = None if cost is None else float(cost)
    fields["version"] = version or None
    if handler_version and handler_version != version:
        fields["handler_version"] = handler_version
    if event.origin:
        fields["sender"] = f"{event.origin.name.lower()}:{event.handler}"
    fields["rules"] = list(finished.verdict.rules)
    fields["approvals"] = list(map(approval_fields, finished.verdict.approvals))
    return fields


def approval_fields(approval: Approval) -> Fields:
    by, role, at, answer, reason, _ = approval
    return {"by": by, "role": role, "at": moment(at), "answer": answer, "reason": reason}


def as_line(fields: Fields, format: str) -> str:
    import json

    if format == "JsonLines":
        line = json.dumps(fields, ensure_ascii=False)
        return line if one_line(line) == line else json.dumps(fields)
    optional = "".join([f" {name}={fields[name]}" for name in OPTIONAL if fields.get(name) is not None])
    shown, verdict, result = fields["shown"], fields["verdict"], fields["result"]
    if "version" in fields and "|" in shown + verdict + result:  # an earlier release's entry keeps the line that it had
        shown, result = [VERDICT_START.sub(lambda _: f" {_BAR} ", part) for part in (shown, result)]
        verdict = re.sub(r"(?<= )\|(?= |$)", lambda _: _BAR, verdict)
    if "version" in fields and "=" in result:  # after its last quote, it could pass for the optional fields
        quoted, quote, rest = result.rpartition('"')
        result = quoted + quote + TAIL_START.sub(lambda found: found[0][:-1] + r"\u{3D}", rest)
    return one_line(f"{fields['time']} {fields['request']} {shown} | {verdict} | {result}{optional}")
