"""What is kept of a request once it no longer waits: who answered, and what became of its call.

A request's own row goes when its call starts or is refused, and the journal goes with the event. This row is written in
the same commit as that removal, and is kept for 30 days, so that an approver can still learn what followed.
"""

from enum import StrEnum

from kavach.named_tuple import NamedTuple


class Kind(StrEnum):
    """What a request asks."""

    CALL = "call"  # whether a call may run
    TOOL = "tool"  # whether an assistant may use a tool
    REVIEW = "review"  # that a value be checked
    DOUBT = "doubt"  # whether a call happened. No call waits for the answer
    REPEAT = "repeat"  # the same, and an equal call waits
    AFTER_DOUBT = "after_doubt"  # the same, and another call of that method waits
    AFTER_SUCCESS = "after_success"  # whether a call is a retry of one that happened


AFTER_A_CASE = Kind.AFTER_DOUBT, Kind.AFTER_SUCCESS


class Fate(StrEnum):
    """What became of the call that waited for a request."""

    STARTED = "started"
    RAN = "ran"
    FAILED = "failed"
    UNKNOWN = "unknown"  # it began, and may or may not have happened
    SETTLED = "settled"  # it got the result of a call that had happened, and did not run
    DENIED = "denied"  # by the answer to this request
    EXPIRED = "expired"
    NOT_APPROVED = "not_approved"  # another request for it was denied, or ran out of time
    REFUSED = "refused"  # by the gate, as for a limit
    WITHDRAWN = "withdrawn"  # its handler no longer waited for this answer
    REPLACED = "replaced"  # the call went on without this request, perhaps to make another
    CANCELLED = "cancelled"  # with its event
    DROPPED = "dropped"  # with its event


class ClosedRequest(NamedTuple):
    """A request that no longer waits. Its texts are masked and cut short."""

    id: str
    asked: int  # tells apart the questions that have had one id
    event: int
    key: str
    agent: str
    role: str
    kind: str
    call: str
    why: str
    needed: int
    about: str  # the case, as in the request
    at: int  # when it was last changed
    answers: str = "[]"  # JSON
    fate: str = ""  # empty while no call has acted on the answer about a doubt
    text: str = ""  # the call's result, its failure, or why it was refused or cancelled
    who: str = ""  # cancelled it
    numbers: str = ""  # JSON: what a total had used, was asked for and allows, if it refused the call
    call_key: str = ""  # once the call has started


CLOSED_REQUESTS = [
    "CREATE TABLE closed_requests (id text NOT NULL, asked bigint NOT NULL, event bigint NOT NULL, key text NOT NULL,"
    " agent text NOT NULL, role text NOT NULL, kind text NOT NULL, call text NOT NULL, why text NOT NULL,"
    " needed bigint NOT NULL, about text NOT NULL, at bigint NOT NULL, answers text NOT NULL, fate text NOT NULL,"
    " text text NOT NULL, who text NOT NULL, numbers text NOT NULL, call_key text NOT NULL, PRIMARY KEY (id, asked))",
    "CREATE INDEX closed_requests_by_event ON closed_requests (event)",
    "CREATE INDEX closed_requests_by_age ON closed_requests (at)",
]
