"""What an agent keeps, as rows, and the changes that a commit makes to them."""

from typing import Any, NamedTuple, TypeVar

from kavach.agents.wording import moment

DAY_MS = 86_400_000
KEPT_FOR_MS = 30 * DAY_MS  # the longest window of a limit, and how long an event's result is kept
MOST_STRIKES = 3
AGAIN, AFTER_DOUBT = "again ", "after "  # begin the `purpose` of a request about a call in doubt, or one after it
# These stand where a token's name does, and no name has a tab.
ANY_TOKEN = "\tany"  # for an event from before stores said who sent it
STDIO = "\tstdio"  # for the client of `kavach serve --mcp-stdio`


class Setting(NamedTuple):
    """A fact about the store: its `identity`, which no other has, or the counter `runs`, `events` or `clock`."""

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
    scope: str = ""  # the same for each event that stands for one send of a key. Its call keys derive from it
    token: str = ""  # the name of the one that sent it, if a server did
    folder: str = ""  # where it began: from the project's folder if it is inside that. Empty until it runs
    sent: int = 0  # when its key last came again
    effects: int = 0  # how many of its calls that are not safe to repeat had succeeded when it ended
    is_receipt: int = 0  # `main` has had its result, and it is kept until that run finishes

    @property
    def agent(self) -> str:
        return self.shown.partition(".")[0]

    @property
    def is_set_aside(self) -> bool:
        return self.state == "aside" or self.strikes >= MOST_STRIKES

    @property
    def set_aside_text(self) -> str:
        return f"is set aside after {MOST_STRIKES} tries" if self.strikes >= MOST_STRIKES else "is set aside"

    @property
    def why_set_aside(self) -> str:
        return self.note or "the process died while it ran"

    def has_expired(self, now: int) -> bool:
        return self.ended is not None and now - self.ended >= KEPT_FOR_MS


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
    same: str = ""  # a hash of the arguments' values, secret ones too
    call_key: str = ""  # of a call that is not harmless, once it has started
    conversation: str = ""  # the stored one that it belongs to
    approvers: str = ""  # JSON: a role and a name for each approval
    case_id: str = ""  # the case of the call that it repeats


class Charge(NamedTuple):
    """The amount that some calls added to a limit's total."""

    id: int
    event: int  # 0 unless the limit is `per event`
    total: str
    key: str
    at: int
    amount: str
    calls: int


class ApprovalRow(NamedTuple):
    """A request: a call that waits for a person, and their answer."""

    id: str
    event: int
    key: str
    purpose: str  # tells apart the requests of one call. For a rule, it is the role, a space and the rule's reason
    agent: str
    call: str
    role: str
    why: str
    asked: int
    until: int
    answer: str = ""  # or "approved", "denied", "expired"
    who: str = ""
    reason: str = ""
    name: str = ""  # of the method
    same: str = ""  # as in an `Entry`
    about: str = ""  # the case, if an operator is asked because a call is in doubt
    doubt: str = ""  # JSON: that call and its attempts
    result: str = ""  # JSON, with the answer "happened"

    @property
    def rule(self) -> str | None:
        """The reason of the rule that asked. None if an operator is asked because a call is in doubt."""
        return self.purpose[len(self.role) + 1 :] if self.purpose.startswith(f"{self.role} ") else None

    @property
    def asks_to_repeat(self) -> bool:
        return self.rule is None and self.purpose.startswith(AGAIN)

    def as_json(self) -> dict[str, str]:
        times = {"asked": moment(self.asked), "until": moment(self.until)}
        return {"id": self.id, "agent_name": self.agent, "call": self.call, "by": self.role, "why": self.why} | times


class Case(NamedTuple):
    """A call that is in doubt, or that a person has settled or denied. It outlasts the event that made the call."""

    id: str  # the call's, such as `Desk-7-2`
    event: int
    key: str  # of its entry
    agent: str
    name: str
    shown: str
    same: str
    exact: str
    scope: str
    once: str  # a hash of the event's key, if it has one
    conversation: str
    state: str
    at: int  # when it came to this state
    call_key: str = ""
    attempts: str = "[]"  # JSON: when each began, and its approvers
    is_idempotent: int = 0
    quiet_until: int = 0  # until when its event may clear it up without an operator
    role: str = ""  # that denied it
    who: str = ""
    reason: str = ""
    result: str = ""  # JSON, if it happened


class Key(NamedTuple):
    """A key whose event has ended. It is kept for good."""

    hash: str
    handler: str
    event: int
    ended: int
    round: int  # how often it had expired or been forgotten before
    is_forgotten: int = 0


class Reader(NamedTuple):
    """A token that may read an event which another sent first, since it has sent the same key and arguments."""

    event: int
    token: str


class Declared(NamedTuple):
    """A fact about the program that last started the agent, as JSON."""

    name: str
    value: str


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
    """A text that an assistant keeps between runs."""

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
    | Case
    | Key
    | Reader
    | Declared
    | PendingAuditRow
    | MessageRow
    | Holder
    | Note
    | Hold
    | Logged
    | News
)
TABLES: dict[type[Any], str] = {
    Setting: "settings",
    EventRow: "events",
    Entry: "entries",
    Charge: "charges",
    ApprovalRow: "requests",
    Case: "cases",
    Key: "keys",
    Reader: "readers",
    Declared: "declared",
    PendingAuditRow: "unlogged",
    MessageRow: "said",
    Holder: "holders",
    Note: "notes",
    Hold: "holds",
    Logged: "audit",
    News: "news",
}
R = TypeVar("R", bound=Row)


class Remove(NamedTuple):
    """Deletes the rows that have this value."""

    table: type[Row]
    column: str
    value: int | str


class Update(NamedTuple):
    """Gives `values` to the rows that have those in `where`."""

    table: type[Row]
    where: dict[str, int | str]
    values: dict[str, int | str]


class Answer(NamedTuple):
    """Answers a request, unless it has been answered."""

    id: str
    answer: str
    who: str = ""
    reason: str = ""
    result: str = ""


class Expire(NamedTuple):
    """Drops the events that ended, and the rolling charges that were made, before this time."""

    before: int


Change = Row | Remove | Update | Answer | Expire
"""A row replaces the one with the same key. That is its first column, or two for those in `KEYED_BY_TWO`."""
KEYED_BY_TWO = (Entry, MessageRow, Key, Reader)


def forget_event(id: int) -> list[Change]:
    return [*clear_journal(id), Remove(EventRow, "id", id)]


def clear_journal(event: int) -> list[Change]:
    return [Remove(table, "event", event) for table in (Entry, Charge, ApprovalRow)]
