"""The stored histories that rules read with `earlier(…, by: …)` and `tried(…, by: …)`, as rows."""

from kavach.named_tuple import NamedTuple

MOST_CALLS = 10_000  # that a history holds
MOST_BYTES = 32_000_000
EDITED = "histories edited"  # names the `Setting` that another process changes with these rows, so agents read anew
NO_VALUES = '{"values":{},"erased":true}'  # the arguments or the result of a call that has been erased
SIZES = "SELECT key, count(*), sum(size) FROM @.past_calls WHERE history = ? AND at > ? GROUP BY key"


class StoredAs(NamedTuple):
    """The names that a store has for a history and its fields. An edit of the program does not change them."""

    history: str  # as in `History.name`
    name: str
    fields: tuple[tuple[str, str], ...] = ()  # each parameter whose name is another in the rows, and that name


class PastCall(NamedTuple):
    """One call in one history. It is stored with the call's intent, and its `result` with the outcome."""

    id: str
    event: int  # that first made the call
    call: str  # the id of the step that first made it, without the agent's name, such as `7-2`
    history: str  # its name in the store, such as `Orders.find by event.customer`
    key: str  # a hash of the value of `by`, as `hidden_key` gives it for a total. Letter case does not count
    spelling: str  # a hash of that value as it is
    same: str  # as in an `Entry`
    exact: str
    began: int  # when its first attempt started. `tried` is in the order of this, and then of `number`
    number: int
    at: int  # when its last attempt started, from which `within` counts
    until: int  # when it may be dropped
    size: int  # of `arguments` and `result`, in bytes
    arguments: str  # JSON
    result: str = ""  # JSON, once it has succeeded, if an `earlier` reads the history
    ended: int = 0  # when it did. `earlier` is in the order of this, and then of `number`


class Found(NamedTuple):
    """What a store has of one history for one key, after some time."""

    calls: int
    rows: list[PastCall] | None  # None if there are too many. It may leave out those that were `seen` before
    seen: str  # how far the store has now been read


def is_too_much(calls: int, size: int) -> bool:
    return calls > MOST_CALLS or size > MOST_BYTES


def measuring(where: str) -> str:
    """The query for the number and the size of some rows, which stops once they are too many."""
    sizes = f"SELECT size {where} LIMIT {MOST_CALLS + 1}"
    return f"SELECT count(*) AS calls, coalesce(sum(size), 0) AS bytes FROM ({sizes}) AS sizes"


PAST_CALLS = [  # the table, which SQLite's format 5 and PostgreSQL's 4 add
    "CREATE TABLE past_calls (id text PRIMARY KEY, event bigint NOT NULL, call text NOT NULL, history text NOT NULL,"
    " key text NOT NULL, spelling text NOT NULL, same text NOT NULL, exact text NOT NULL, began bigint NOT NULL,"
    " number bigint NOT NULL, at bigint NOT NULL, until bigint NOT NULL, size bigint NOT NULL,"
    " arguments text NOT NULL, result text NOT NULL, ended bigint NOT NULL)",
    "CREATE INDEX past_calls_by_key ON past_calls (key, at)",
    "CREATE INDEX past_calls_by_event ON past_calls (event)",
    "CREATE INDEX past_calls_by_end ON past_calls (until)",
]
