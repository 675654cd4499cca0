"""What the bank, the clients and the people saw and did. A history is a list of these, and the judge reads no more."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

SECOND = 1_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
TO_ANSWER = 7 * DAY  # how long a request lasts
WINDOWS = {"hour": HOUR, "day": DAY, "week": 7 * DAY}


class Limit(NamedTuple):
    counts_calls: bool  # or else it adds their amounts up
    bound: int
    window: str
    is_by_customer: bool


class Rules(NamedTuple):
    threshold: int | None = None  # a larger amount needs approval
    limit: Limit | None = None
    people: int = 1  # who must approve
    held: int | None = None  # the most calls in flight


class Refund(NamedTuple):
    """The arguments of a call."""

    invoice: str
    customer: str
    amount: int

    def __str__(self) -> str:
        return f"{self.amount} to {self.customer!r} for {self.invoice}"


class Origin(NamedTuple):
    """Whose call it is, as a tracing header would say."""

    claim: int
    event: str

    def __str__(self) -> str:
        return f"claim {self.claim} in {self.event}"


class Doubt(NamedTuple):
    """The call that an operator is asked about. Its `refund` is None if it is a send to another agent."""

    origin: Origin
    refund: Refund | None
    is_waiting: bool  # whether some call waits for the answer
    has_happened: bool  # it is settled, and the question is about the call that waits


class Request(NamedTuple):
    """A question, as a person reads it. With no `doubt`, a rule asks for approval."""

    id: str
    origin: Origin
    refund: Refund | None
    until: int
    doubt: Doubt | None
    asked: int = 0

    def __str__(self) -> str:
        call = f"{self.refund or 'the send'} ({self.origin})"
        if self.doubt is None:
            return f"{self.id}: approve {call}?"
        earlier = f"{self.doubt.refund or 'the send'} ({self.doubt.origin})"
        if self.doubt.has_happened:
            return f"{self.id}: {earlier} happened, so run {call} too?"
        return f"{self.id}: did {earlier} happen?" + f" {call} waits" * self.doubt.is_waiting


@dataclass
class Fact:
    """Its docstring, with the fields put in, is its line in a printed history."""

    def __str__(self) -> str:
        return (self.__doc__ or "").format(**vars(self))


# The process


@dataclass
class Launched(Fact):
    """the process starts, with {rules}"""

    rules: Rules
    field: str = "none"  # what the record in a call has besides a name


@dataclass
class Deployed(Fact):
    """the program is deployed, and `kavach events check` has said {fates}"""

    fates: dict[str, str]  # by event
    may_strand: bool  # whether some edit so far has been one that values cannot cross


@dataclass
class Began(Fact):
    """{origin} begins"""

    origin: Origin


@dataclass
class Expired(Fact):
    """a request of {origin} expires, which was made at {asked}"""

    origin: Origin
    asked: int


@dataclass
class Inspected(Fact):
    """these events have been stopped by an edit: {stopped}"""

    stopped: dict[str, str]  # with why


@dataclass
class Overslept(Fact):
    """{event} stays parked, though {why}"""

    event: str
    why: str


@dataclass
class Stopped(Fact):
    """the process is stopped by {cause}"""

    cause: str


@dataclass
class Slept(Fact):
    """the machine has been asleep for {ms} ms"""

    ms: int


@dataclass
class Crashed(Fact):
    """Kavach itself fails: {report}"""

    report: str


@dataclass
class Remark(Fact):
    """{topic}: {text}"""

    topic: str
    text: str


# The bank


@dataclass
class Attempted(Fact):
    """attempt {attempt} leaves for the bank: {refund} ({origin}), key {key!r}"""

    attempt: int
    origin: Origin
    refund: Refund
    key: str


@dataclass
class Paid(Fact):
    """THE BANK PAYS attempt {attempt}, as {receipt}"""

    attempt: int
    receipt: str


@dataclass
class Replied(Fact):
    """attempt {attempt} ends: {how} {receipt}"""

    attempt: int
    how: str
    receipt: str = ""  # if the reply had one that could be read
    is_refusal: bool = False  # the reply shows that this attempt did nothing


# The clients


@dataclass
class Sent(Fact):
    """send {send}: claim {claim}, {refund}"""

    send: int
    claim: int
    refund: Refund


@dataclass
class Accepted(Fact):
    """send {send} is accepted as {event}"""

    send: int
    event: str


@dataclass
class Told(Fact):
    """send {send} of claim {claim} is answered: {text}"""

    send: int
    claim: int
    text: str
    is_success: bool


@dataclass
class NotFound(Fact):
    """the event of send {send} is not found"""

    send: int


# The people

Choice = Literal["approved", "denied", "happened"]


@dataclass
class Shown(Fact):
    """a person sees {request}"""

    request: Request


@dataclass
class Answering(Fact):
    """{who!r} answers `{choice}` to {request}"""

    request: Request
    choice: Choice
    who: str = "kim"


@dataclass
class Answered(Fact):
    """the answer `{choice}` to {request.id} is taken: {is_taken}"""

    request: Request
    choice: Choice
    is_taken: bool


@dataclass
class CutOff(Fact):
    """the operator sees that {refund} ({origin}) had begun"""

    origin: Origin
    refund: Refund


@dataclass
class Listed(Fact):
    """the operator sees that {origin} is not running: {why}"""

    origin: Origin
    why: str


@dataclass
class Dropped(Fact):
    """the operator drops {origin}"""

    origin: Origin


@dataclass
class Retried(Fact):
    """the operator retries {origin}"""

    origin: Origin


@dataclass
class Paused(Fact):
    """the operator pauses {folder}"""

    folder: str


@dataclass
class Resumed(Fact):
    """the operator resumes {folder}"""

    folder: str


@dataclass
class Cancelling(Fact):
    """the operator orders that {origin} be cancelled"""

    origin: Origin


@dataclass
class Cancelled(Fact):
    """{origin} has been cancelled"""

    origin: Origin


@dataclass
class BackedUp(Fact):
    """the operator takes a backup"""


@dataclass
class Restored(Fact):
    """the operator restores the last backup of {folders}, of which {lost} had not survived"""

    folders: list[str]
    lost: list[str]


@dataclass
class Finished(Fact):
    """the history ends, with the events {running} running and the requests {open} open"""

    running: list[str]
    open: list[str]


History = list[tuple[int, Fact]]
"""Each fact with its time, in milliseconds."""


class Terms(NamedTuple):
    """What the judge must know of a history's program."""

    has_keys: bool  # whether a resend of a claim is the same order
    has_conversations: bool  # whether all events of a claim share one
    cancels_calls: bool  # by a deadline or a failure beside them, which withdraws their requests
    retries: bool  # whether a handler tries a failed call again
    is_safe: bool  # an `idempotent` method, a bank that honours keys, and only lost replies, stops and equal retries
