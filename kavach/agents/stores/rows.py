"""What an agent keeps, as rows, and the changes that a commit makes to them."""

from enum import StrEnum
from typing import Any, TypeVar

from kavach.agents.stores.closed_requests import ClosedRequest
from kavach.agents.stores.origins import ORIGINS, Origin
from kavach.agents.stores.past_calls import PastCall
from kavach.agents.stores.running import Hold, Logged, News, ParkedSender, Room, Woken
from kavach.agents.stores.seen_mail import SeenMail
from kavach.agents.stores.signals import SIGNAL, WAIT_FOR, Signal, SignalChange, Waiter
from kavach.agents.stores.states import StateRow
from kavach.agents.stores.turns import JoinLine, LeaveLine, Turn
from kavach.agents.wording import duration, moment, not_in_time, with_why
from kavach.named_tuple import NamedTuple

DAY_MS = 86_400_000
KEPT_FOR_MS = 30 * DAY_MS  # the longest window of a limit, and how long an event's result is kept
MOST_STRIKES = 3
NEVER = 2**62  # as a time
OPERATOR = "operator"
PAUSED = "paused"  # is said of a parked event that waits for a pause to end
RETRIED = "an operator has asked for another try"  # as the note of an event
SENDER_UNKNOWN = "[]"  # as `confined`, from a format without it. On one machine, its agent's starter stands in
WITHHELD = "withheld"  # as the answer of a request from a backup, until its call has got past the operator
WHOLE_AGENT = 0  # as the event of an `Order`
PARAMETERS = "parameters"  # names the `Declared` row that has those of the last start
PROGRAM = "program"  # and the one that has what that start declared
# The `purpose` of a request for an operator: its call equals one in doubt, follows one, or follows one that happened.
AGAIN, AFTER_DOUBT, AFTER_SUCCESS = "again", "after", "besides"
# The keys that Kavach makes up begin with one of these. No value prints so.
SENT = "sent as "  # for a send of a program or of another agent
SERVED = "served as "  # to keep a result for a server's client
BY_TOKEN = "\tby "  # stands between an `Idempotency-Key` and the name of its token
# These stand where a token's name does, and no name has a tab.
ANY_TOKEN = "\tany"  # for an event from before stores said who sent it
STDIO = "\tstdio"  # for the client of `kavach serve --mcp-stdio`


class Setting(NamedTuple):
    """A fact about the store: its unique `identity`, its `edition`, or the counter `runs`, `events` or `clock`."""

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
    state: str = "unfinished"  # or "aside", "done", "failed", "cancelled"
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
    awaits_resend: int = 0  # it has no key, and its sender may not know how it went, so an equal send may be the same
    round: int = 0  # how often its key had expired or been forgotten before
    has_old_keys: int = 0  # a release began it that derived no call key from its key
    program: str = ""  # the version that can replay its journal. Empty if that is not known
    parked_until: int = 0  # on one machine, while it is parked: when its wait ends by itself
    parked_as: str = ""  # and whether it is "waiting", "sleeping" or "paused"
    senders: str = ""  # if another agent's event sent it, the `hashes` of that one's `Subject`
    confined: str = ""  # JSON: the folders and hosts to which its sender was confined. Empty if it was not
    senders_turns: str = ""  # the marks of the turns whose holders wait for it

    @property
    def agent(self) -> str:
        return self.shown.partition(".")[0]

    @property
    def name(self) -> str:
        """As people know it, such as `Desk-7`."""
        return f"{self.agent}-{self.id}"

    @property
    def origin(self) -> Origin | None:
        """What posted it, if no sender waits for it."""
        return ORIGINS.get(self.token)

    @property
    def given_key(self) -> str | None:
        """Its `once by` key or its `Idempotency-Key`, as the sender gave it."""
        return None if self.once is None or self.once.startswith((SENT, SERVED)) else self.once.partition(BY_TOKEN)[0]

    @property
    def is_known_by_arguments(self) -> bool:
        """Whether it has no key that its sender knows, so that an equal send of a later run may be the same."""
        return self.once is None or bool(self.awaits_resend) or (self.once.startswith(SENT) and not self.scope)

    @property
    def has_once_by_key(self) -> bool:
        return self.given_key is not None and self.given_key == self.once

    @property
    def has_lasting_key(self) -> bool:
        """Whether its key is kept for good. That of a due time need not be, since the time cannot come again."""
        return self.has_once_by_key if self.origin is Origin.SCHEDULE else bool(self.given_key)

    @property
    def case_scope(self) -> str:
        return self.scope or str(self.id)

    @property
    def has_stopped(self) -> bool:
        """Whether its last run panicked or was stopped, and no operator has asked for another."""
        return self.ended is None and self.note not in ("", RETRIED)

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
        """One that another agent sent, and that had an effect, stays until its sender has recorded that."""
        if self.effects and self.scope and (self.once or "").startswith(SENT):
            return False
        return self.ended is not None and now - max(self.ended, self.sent) >= KEPT_FOR_MS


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
    doubt: str = ""  # one of `UNDER_WAY` while a crash would leave it in doubt, or `FILED` once a case says so
    turn: int | None = None  # the order in which outcomes are handed back
    outcome: str | None = None
    same: str = ""  # a hash of the arguments' values, secret ones too
    call_key: str = ""  # of a call that is not harmless, once it has started
    conversation: str = ""  # the stored one that it belongs to
    approvers: str = ""  # JSON: a role and a name for each approval
    case_id: str = ""  # its case, or that of the call which it repeats
    shape: str = ""  # a hash of its method's parameters

    @property
    def has_succeeded(self) -> bool:
        return self.state == "ended" and (self.outcome is None or self.outcome.startswith('{"ok"'))

    @property
    def is_effect(self) -> bool:
        """Whether it is a call that has succeeded, and that another event would do over again."""
        return bool(self.call_key) and self.has_succeeded and not self.doubt

    @property
    def is_open_send(self) -> bool:
        """Whether it waits for an event of another agent."""
        return self.state == "started" and bool(self.call_key) and not self.doubt

    @property
    def is_of_a_state(self) -> bool:
        return self.name.startswith("state.")

    @property
    def is_signal(self) -> bool:
        """Whether its call has sent a signal or taken one."""
        return self.name in (SIGNAL, WAIT_FOR) and self.has_succeeded and self.outcome != '{"ok":[]}'


UNDER_WAY = UNSAFE, KEYED = "open", "keyed"  # a `KEYED` call may be repeated with its call key
FILED = "filed"


class Charge(NamedTuple):
    """The amount that some calls added to a limit's total."""

    id: int
    event: int  # 0 unless the limit is `per event`
    total: str
    key: str
    at: int
    amount: str
    calls: int
    opened: int = 0  # when the first of its calls came, if that was before `at`
    output: str = ""  # the part of `amount` that models' answers make up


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
    answer: str = ""  # or "approved", "denied", "happened", "expired"; or "released", when its case has changed
    who: str = ""
    reason: str = ""
    name: str = ""  # of the method
    same: str = ""  # as in an `Entry`
    about: str = ""  # the case, if an operator is asked because a call is in doubt
    doubt: str = ""  # JSON: that call and its attempts
    result: str = ""  # JSON, with the answer "happened", or the value that a reviewer left
    needed: int = 1  # how many different people must approve
    answers: str = ""  # JSON: those that people have given so far
    details: str = ""  # JSON: what an approver is shown beside the call
    extended: int = 0  # by how much pauses have put `until` off
    tell_at: int = 0  # when its role is next to get a notice of it. A new one is due at once
    brief: str = ""  # JSON: what a list shows of its arguments
    searched: str = ""  # its id, its method and the texts in its `details`, folded for a search
    is_review: int = 0

    @property
    def rule(self) -> str | None:
        """The reason of the rule that asked. None if an operator is asked because a call is in doubt."""
        return self.purpose[len(self.role) + 1 :] if self.purpose.startswith(f"{self.role} ") else None

    @property
    def within(self) -> int:
        """How long its rule gives people to answer."""
        return self.until - self.asked - self.extended

    @property
    def asks_to_repeat(self) -> bool:
        return self.purpose == AGAIN

    @property
    def refusal(self) -> str | None:
        """The reason that the program gets, if the answer refuses the call."""
        if self.answer == "expired":
            return f"{not_in_time(self.role)} {duration(self.within)}"
        who = with_why(self.role, self.why if self.rule is None else self.rule)
        return f"not approved by {who}{f': {self.reason}' if self.reason else ''}" if self.answer == "denied" else None

    def as_json(self) -> dict[str, Any]:
        import json

        fields: dict[str, Any] = {"id": self.id, "agent_name": self.agent, "call": self.call, "by": self.role}
        fields |= {"why": self.why, "asked": moment(self.asked), "until": moment(self.until)}
        if self.doubt:
            fields |= {"doubt": json.loads(self.doubt), "until": None if self.until == NEVER else fields["until"]}
        return fields


class CaseState(StrEnum):
    """What is known of the call of a `Case`."""

    OPEN = "open"  # it is in doubt
    RUNNING = "running"  # a repeat of it is under way
    RESERVED = "reserved"  # it did not happen, and the call whose request was approved is to run in its place
    APPROVED = "approved"  # it did not happen, and its own event or conversation may repeat it
    VOID = "void"  # it did not happen, and nothing more follows from that
    HAPPENED = "happened"  # and its event has not learnt so. A repeat gets its result
    PASSED = "passed"  # the same, and an operator has let a call with other arguments follow it
    CLOSED = "closed"  # it happened, and its event has had the result
    DENIED = "denied"
    LIFTED = "lifted"  # it was denied, and an operator has had the question put again


class Case(NamedTuple):
    """A call that is in doubt, or that a person has settled or denied. It outlasts the event that made the call."""

    id: str  # that of the first request about it, such as `Desk-7-2`
    event: int  # that tried it last, or is to
    key: str  # of that call's entry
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
    attempts: str = "[]"  # JSON: when each began, and its approvers. One may add the arguments that `shown` cuts
    is_idempotent: int = 0
    quiet_until: int = 0  # until when its event may clear it up without an operator
    asked_as: str = ""  # the id under which an operator sees it. Each attempt that ends in doubt has a new one
    request: str = ""  # that was answered last
    answer: str = ""
    role: str = OPERATOR
    who: str = ""
    reason: str = ""  # of a denial, as the program gets it
    result: str = ""  # JSON, if it happened
    shape: str = ""
    told: int = NEVER  # turns that began with more messages than this have the result in their conversation


class Key(NamedTuple):
    """A key whose event has ended. It is kept for good."""

    hash: str
    handler: str
    event: int
    ended: int
    round: int  # as in its event's row; or, if it `is_free`, that of the next event
    is_free: int = 0  # an operator has dropped its event or forgotten it
    given: str = ""  # a hash of the key without its token
    agent: str = ""

    @property
    def is_of_a_token(self) -> bool:
        return self.given not in ("", self.hash)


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
    event: int = 0  # that added it, if that is known


class CompactionRow(NamedTuple):
    """What is sent to a model in place of a conversation's first messages: a summary, or those messages cut short."""

    conversation: str
    position: int  # the conversation's length after the turn that made it
    window_size: int  # in bytes, that it was made for
    covers: int  # how many messages it stands for
    size: int  # of those
    messages: str  # one a line


class Holder(NamedTuple):
    """The run whose turn it is in a conversation."""

    token: str
    conversation: str
    event: int


class Note(NamedTuple):
    """A text that an assistant keeps between runs."""

    name: str
    text: str
    event: int = 0  # that wrote it, if that is known


class Source(NamedTuple):
    """A version of the program that an unfinished event may need."""

    version: str
    files: str  # JSON


class Order(NamedTuple):
    """An operator's word that no call may start: in an event, which is to be cancelled, or in the whole agent."""

    event: int  # or `WHOLE_AGENT`, which is paused
    who: str
    at: int
    reason: str = ""


class Notice(NamedTuple):
    """Something that one address has yet to be told of. One with no `role` says that it has been queued for all."""

    id: str
    kind: str  # "request", "reminder", "doubt", "stopped" or "failed"
    about: str  # the id of the request or the doubt
    event: int  # that has stopped or failed
    role: str = ""
    address: int = 0  # its place among those of the role
    batch: int = 0  # later ones have higher numbers


class Subject(NamedTuple):
    """Hashes of an event's arguments, by which `kavach erase` finds what the event has left behind."""

    event: int
    at: int
    hashes: str


Row = (
    Setting
    | EventRow
    | Entry
    | Charge
    | ApprovalRow
    | ClosedRequest
    | Case
    | Key
    | Reader
    | Declared
    | PendingAuditRow
    | MessageRow
    | CompactionRow
    | Holder
    | Note
    | Source
    | Order
    | Notice
    | Subject
    | PastCall
    | StateRow
    | SeenMail
    | Signal
    | Waiter
    | Turn
    | Woken
    | ParkedSender
    | Room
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
    ClosedRequest: "closed_requests",
    Case: "cases",
    Key: "keys",
    Reader: "readers",
    Declared: "declared",
    PendingAuditRow: "unlogged",
    MessageRow: "said",
    CompactionRow: "compactions",
    Holder: "holders",
    Note: "notes",
    Source: "sources",
    Order: "orders",
    Notice: "notices",
    Subject: "subjects",
    PastCall: "past_calls",
    StateRow: "states",
    SeenMail: "seen_mail",
    Signal: "signals",
    Waiter: "signal_waits",
    Turn: "turns",
    Woken: "woken",
    ParkedSender: "parked_senders",
    Room: "rooms",
    Hold: "holds",
    Logged: "audit",
    News: "news",
}
R = TypeVar("R", bound=Row)


class NotBeginning(str):
    """A value for `find` that matches each row whose column does not begin with this text, or has none."""


class Remove(NamedTuple):
    """Deletes the rows that have this value."""

    table: type[Row]
    column: str
    value: int | str


class Add(NamedTuple):
    """Stores a row, unless one has its key."""

    row: Case | ClosedRequest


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
    mark: str = ""  # by which its sender knows it among the request's answers, if the reply is lost


class Expire(NamedTuple):
    """Drops what is older than this time: ended events, closed requests, rolling charges, and cases that bind no call.

    The time is `KEPT_FOR_MS` before now. A past call goes once now is past its `until`, and it is older than `longest`.
    """

    before: int
    longest: int = 0  # of the `within`s that today's rules give their histories


class ForgetReceipts(NamedTuple):
    """Deletes the ended events that were kept in case `main` did not finish. A cluster goes by their leases instead."""


class Resume(NamedTuple):
    """Ends a pause, and puts each request's deadline off by the time that it stood still."""

    now: int


Change = Row | Remove | Add | Update | Answer | Expire | ForgetReceipts | Resume | SignalChange | JoinLine | LeaveLine
"""A row replaces the one with the same key. That is its first column, or two for those in `KEYED_BY_TWO`."""
KEYED_BY_TWO = (Entry, MessageRow, CompactionRow, Key, Reader, ClosedRequest)


def forget_event(id: int) -> list[Change]:
    return [*clear_journal(id), Remove(EventRow, "id", id)]


def clear_journal(event: int) -> list[Change]:
    return [Remove(table, "event", event) for table in (Entry, Charge, ApprovalRow)]
