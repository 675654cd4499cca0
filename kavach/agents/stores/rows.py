"""What an agent keeps, as rows, and the changes that a commit makes to them."""

from __future__ import annotations

from typing import NamedTuple, TypeVar

DAY_MS = 86_400_000
KEPT_FOR_MS = 30 * DAY_MS  # the longest window of a limit, and how long a `once by` key counts


class Setting(NamedTuple):
    """`identity`, which no other store has, and the counters `runs`, `events` and `clock`."""

    name: str
    value: str


class EventRow(NamedTuple):
    """An event that has not ended, or that has and is remembered by its `once` key."""

    id: int
    handler: str
    arguments: str  # JSON, by name
    parameters: str  # the agent's
    shown: str  # the send, with secrets masked
    digest: str  # of the arguments
    began: int
    once: str | None = None
    state: str = "unfinished"  # or "aside", "done", "failed"
    strikes: int = 0  # runs that got no further
    note: str = ""  # why it stopped
    ended: int | None = None
    result: str | None = None
    ended_by: str = ""  # the keys of the entries to try afresh


class Entry(NamedTuple):
    """One step of an event's journal: a call, a reading of the clock or of chance, or a deadline."""

    event: int
    key: str  # the task's path, and the step's position in that task
    name: str
    digest: str = ""  # of the call with secrets masked, so that a changed key leaves it the same
    exact: str = ""  # of the call with text from `env` as it is
    shown: str = ""
    number: int = 0  # among the event's gated calls
    state: str = "new"  # or "started", "ended"
    at: int = 0  # when it started
    attempts: int = 0
    requests: int = 0
    doubt: str = ""  # "open" while it may have happened unseen, "answered" once an operator has been asked
    turn: int | None = None  # the order in which outcomes are handed back
    outcome: str | None = None


class Charge(NamedTuple):
    """What some calls added to a limit's total."""

    id: int
    event: int  # 0 unless the limit is `per event`
    total: str
    key: str
    at: int
    amount: str
    calls: int


class ApprovalRow(NamedTuple):
    """A call that waits for a person."""

    id: str
    event: int
    key: str
    purpose: str  # tells apart the requests of one call
    agent: str
    call: str
    role: str
    why: str
    asked: int
    until: int
    answer: str = ""  # or "approved", "denied", "expired"
    who: str = ""
    reason: str = ""


class PendingAuditRow(NamedTuple):
    """An audit entry that is not known to be safe in the log. If it is there, it is past `start`."""

    id: int
    start: int
    fields: str


class MessageRow(NamedTuple):
    """One message of a conversation."""

    conversation: str
    position: int
    message: str


class Holder(NamedTuple):
    """The run whose turn it is in a conversation."""

    token: str
    conversation: str
    event: int


class Note(NamedTuple):
    name: str
    text: str


class Hold(NamedTuple):
    """A model request under way, with the id of its charge. Only a cluster's store has this and the next two."""

    id: int
    event: int
    total: str
    key: str
    most: str


class Logged(NamedTuple):
    """An entry of the audit log."""

    id: int
    fields: str


class News(NamedTuple):
    """What a running event has said to those who follow it."""

    id: int
    event: int
    pieces: str


Row = (
    Setting
    | EventRow
    | Entry
    | Charge
    | ApprovalRow
    | PendingAuditRow
    | MessageRow
    | Holder
    | Note
    | Hold
    | Logged
    | News
)
R = TypeVar("R", bound=Row)


class Remove(NamedTuple):
    table: type[Row]
    column: str
    value: int | str


class Answer(NamedTuple):
    """Answers a request, unless it has been answered."""

    id: str
    answer: str
    who: str = ""
    reason: str = ""


class Expire(NamedTuple):
    """Drops the events that ended, and the rolling charges that were made, before this time."""

    before: int


Change = Row | Remove | Answer | Expire
"""A row replaces the one with the same key: the first two columns of an `Entry` or a `MessageRow`, else the first."""


def forget_event(id: int) -> list[Change]:
    return [*clear_journal(id), Remove(EventRow, "id", id)]


def clear_journal(event: int) -> list[Change]:
    return [Remove(table, "event", event) for table in (Entry, Charge, ApprovalRow)]
