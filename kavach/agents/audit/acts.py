"""The audit entries of what people do to an agent.

Such an entry is committed to the store with the change that it tells of, and has a negative id there. On one machine
any process may then move it to the file, in three steps: mark where the file ends, append the entry under the file's
lock unless it is past that mark already, and remove it from the store. A step may be repeated or cut off at any time.
"""

import json
import os
from collections.abc import Callable

from kavach.agents.audit.entries import Fields, approval_fields, as_line
from kavach.agents.audit.file import LogFile, append, mark_of, not_in_file, open_locked
from kavach.agents.finished_call import Approval, VerdictKind
from kavach.agents.stores import Store
from kavach.agents.stores.rows import NEVER, Answer, ApprovalRow, Case, Change, PendingAuditRow, Update
from kavach.agents.wording import clipped, moment
from kavach.named_tuple import NamedTuple

_UNMARKED = -1  # as the `start` of an entry that nobody has begun to write
_LONGEST_CALL = 10_000
_ANSWERS = {"approved": "approve", "denied": "deny", "happened": "settle"}


class Act(NamedTuple):
    """Something that an operator did to an agent."""

    who: str
    name: str  # such as "pause" or "cancel"
    event: int = 0  # that it was done to, if to one
    result: str = "done"
    reason: str = ""
    subject: str = ""  # what else it was done to
    approvals: tuple[Approval, ...] = ()  # the answers that it gives
    request: str = ""  # that it answers
    discarded: tuple[tuple[ApprovalRow, Approval], ...] = ()  # answers to calls that will now never run


def act_entry(act: Act, agent: str, now: int, version: str = "") -> PendingAuditRow:
    """Its `act` is random, so that no two entries have the same line."""
    id, name = os.urandom(7).hex(), f"operator.{act.name}"
    fields: Fields = {
        "time": moment(now),
        "agent": agent,
        "request": act.request or (f"{agent}-{act.event}" if act.event else agent),
        "call": name,
        "shown": f"{name}({act.subject})",
        "verdict": f"{VerdictKind.ALLOWED}: done by {act.who}" + f" ({act.reason})" * bool(act.reason),
        "result": act.result,
        "version": version or None,
        "rules": [],
        "approvals": [
            *map(approval_fields, act.approvals),
            *[approval_fields(each) | {"request": asked.id, "call": _call_of(asked)} for asked, each in act.discarded],
        ],
        "by": act.who,
        "reason": act.reason,
        "act": id,
    }
    for asked in dict.fromkeys([asked for asked, _ in act.discarded]):
        answers = [f"{each.answer} by {each.by}" for other, each in act.discarded if other == asked]
        fields["verdict"] += f" ({_call_of(asked)} had been {', '.join(answers)})"
    return PendingAuditRow(-1 - int(id, 16), _UNMARKED, json.dumps(fields))


def _call_of(request: ApprovalRow) -> str:
    return clipped(request.call, _LONGEST_CALL)


def answer_entry(request: ApprovalRow, case: Case, answer: Answer, now: int) -> PendingAuditRow:
    """For an answer about a call in doubt. It names that call, whichever call was waiting for the answer."""
    given = Approval(answer.who, request.role, now, answer.answer, answer.reason)
    name = _ANSWERS[answer.answer]
    act = Act(answer.who, name, request.event, "done", answer.reason, case.shown, (given,), request.id)
    return act_entry(act, request.agent, now)


def pending_acts(store: Store) -> list[PendingAuditRow]:
    return oldest_first(store.first(PendingAuditRow, NEVER, "id", -NEVER, -1))


def oldest_first(rows: list[PendingAuditRow]) -> list[PendingAuditRow]:
    return sorted(rows, key=lambda row: json.loads(row.fields)["time"])


def marking(rows: list[PendingAuditRow], path: str | None) -> list[Change]:
    """The first step. With no path, the whole log will be searched."""
    mark = mark_of(os.stat(path)) if path and os.path.isfile(path) else 0
    return [Update(PendingAuditRow, {"id": row.id, "start": _UNMARKED}, {"start": mark}) for row in rows]


def write_acts(store: Store, log: LogFile) -> list[PendingAuditRow]:
    """The second step. Gives the entries that are now safe in the log. Raises `OSError`."""
    return write_pending(log, lambda: [row for row in pending_acts(store) if row.start != _UNMARKED])


def write_pending(log: LogFile, find: Callable[[], list[PendingAuditRow]]) -> list[PendingAuditRow]:
    """Appends those that the log lacks. They are found under its lock, since a rewrite also changes them."""
    from kavach.agents.stores.sqlite_file import flush_to_disk

    file, status = open_locked(log.path)
    try:
        rows = find()
        lines = [as_line(json.loads(row.fields), log.format) for row in not_in_file(rows, file, status.st_size)]
        if lines:
            append(file, status.st_size, "".join([f"{line}\n" for line in lines]).encode())
        if os.path.isfile(log.path):
            flush_to_disk(log.path)
            flush_to_disk(os.path.dirname(log.path) or os.curdir)
        return rows
    finally:
        os.close(file)
