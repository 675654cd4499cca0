"""Signals and the calls that wait for them, as rows, and the statements by which either kind of store pairs them.

The commit that adds or frees a signal or a waiter also pairs the oldest free signal with the oldest waiter that may
have it. A signal is then held for that waiter alone, which takes it, passes it over, or withdraws. So no two waiters
race for a signal, and a signal that came in time is the waiter's, however late its event is woken.
"""

from typing import Any

from kavach.named_tuple import NamedTuple

KEPT_MS = 30 * 86_400_000
WAIT_FOR, SIGNAL = "Clock.wait_for", "agents.signal"  # as the journal names the two calls
_FREE, _CHOSEN, _HELD = range(3)  # a signal is `_CHOSEN` only between two statements of one commit


class Signal(NamedTuple):
    """A signal that nobody has taken yet."""

    id: int
    key: str  # a hash
    event: int  # that sent it
    at: int
    value: str  # JSON
    place: int  # among those with its key
    state: int
    misfits: str  # the hashes of the types that it does not fit
    why: str  # it did not fit the last of them


class Waiter(NamedTuple):
    """A call of `agents.wait_for` that has begun, and whose task has not had the outcome."""

    id: str
    key: str
    event: int
    step: str  # the key of its entry
    since: int
    until: int
    type: str  # a hash
    place: int = 0  # among those with its key
    signal: int = 0  # that is held for it


class SendSignal(NamedTuple):
    """Stores a signal behind the others with its key."""

    id: int
    key: str
    event: int
    at: int
    value: str


class BeginWait(NamedTuple):
    """Stores a waiter behind the others with its key. One that is stored keeps its place and its signal."""

    id: str
    key: str
    event: int
    step: str
    since: int
    until: int
    type: str


class TakeSignal(NamedTuple):
    """Removes a waiter, and the signal that is held for it."""

    id: str
    key: str


class PassOver(NamedTuple):
    """Frees the signal that is held for a waiter, since it does not fit that waiter's type."""

    id: str
    key: str
    type: str
    why: str


class Withdraw(NamedTuple):
    """Removes a waiter, and frees the signal that is held for it, if one is."""

    id: str
    key: str


_FREE_WAITERS = "FROM signal_waits w WHERE w.key = :key AND w.signal = 0"
_MAY_HAVE = f"s.at <= w.until AND s.at > w.since - {KEPT_MS} AND s.misfits NOT LIKE '%' || w.type || '%'"
_THE_CHOSEN = f"s.key = :key AND s.state = {_CHOSEN}"
_ITS_SIGNAL = "id = (SELECT signal FROM signal_waits WHERE id = :id)"
_PAIR = (  # the `CASE` spares a walk through all the signals when nobody waits
    f"UPDATE signals SET state = {_CHOSEN} WHERE id = CASE WHEN EXISTS (SELECT 1 {_FREE_WAITERS}) THEN ("
    f"SELECT s.id FROM signals s WHERE s.key = :key AND s.state = {_FREE}"
    f" AND (SELECT w.id {_FREE_WAITERS} AND {_MAY_HAVE} LIMIT 1) IS NOT NULL ORDER BY s.place LIMIT 1) END",
    f"UPDATE signal_waits SET signal = (SELECT s.id FROM signals s WHERE {_THE_CHOSEN}) WHERE id = (SELECT ("
    f"SELECT w.id {_FREE_WAITERS} AND {_MAY_HAVE} ORDER BY w.place LIMIT 1) FROM signals s WHERE {_THE_CHOSEN})",
    f"UPDATE signals SET state = {_HELD} WHERE key = :key AND state = {_CHOSEN}",
)
_LAST_PLACE = "(SELECT coalesce(max(place), 0) + 1 FROM {} WHERE key = :key)"
_REMOVE_WAITER = "DELETE FROM signal_waits WHERE id = :id"
STATEMENTS: dict[type[Any], tuple[str, ...]] = {
    SendSignal: (
        "INSERT INTO signals VALUES (:id, :key, :event, :at, :value,"
        f" {_LAST_PLACE.format('signals')}, {_FREE}, '', '')",
        *_PAIR,
    ),
    BeginWait: (
        "INSERT INTO signal_waits VALUES (:id, :key, :event, :step, :since, :until, :type,"
        f" {_LAST_PLACE.format('signal_waits')}, 0)"
        " ON CONFLICT (id) DO UPDATE SET since = excluded.since, until = excluded.until, type = excluded.type",
        *_PAIR,
    ),
    TakeSignal: (f"DELETE FROM signals WHERE {_ITS_SIGNAL}", _REMOVE_WAITER),
    PassOver: (
        f"UPDATE signals SET state = {_FREE}, misfits = misfits || ' ' || :type, why = :why WHERE {_ITS_SIGNAL}",
        "UPDATE signal_waits SET signal = 0 WHERE id = :id",
        *_PAIR * 2,  # each of the two may find another
    ),
    Withdraw: (f"UPDATE signals SET state = {_FREE} WHERE {_ITS_SIGNAL}", _REMOVE_WAITER, *_PAIR),
}
SignalChange = SendSignal | BeginWait | TakeSignal | PassOver | Withdraw
EXPIRE = f"DELETE FROM signals WHERE at < :before AND state = {_FREE}"

_TABLES = [
    "CREATE TABLE signals (id bigint PRIMARY KEY, key text NOT NULL, event bigint NOT NULL, at bigint NOT NULL,"
    " value text NOT NULL, place bigint NOT NULL, state bigint NOT NULL, misfits text NOT NULL, why text NOT NULL)",
    "CREATE INDEX signals_in_order ON signals (key, place)",
    "CREATE INDEX signals_by_state ON signals (key, state, place)",
    "CREATE TABLE signal_waits (id text PRIMARY KEY, key text NOT NULL, event bigint NOT NULL, step text NOT NULL,"
    " since bigint NOT NULL, until bigint NOT NULL, type text NOT NULL, place bigint NOT NULL, signal bigint NOT NULL)",
    "CREATE INDEX signal_waits_in_order ON signal_waits (key, place)",
    "CREATE INDEX signal_waits_by_signal ON signal_waits (key, signal, place)",
    "CREATE INDEX signal_waits_by_event ON signal_waits (event)",
]
IN_SQLITE = [
    *_TABLES,
    "CREATE TRIGGER signalled AFTER UPDATE OF signal ON signal_waits WHEN new.signal <> 0"
    " BEGIN INSERT OR REPLACE INTO woken (event) VALUES (new.event); END",
]
IN_POSTGRES = [
    *[statement.replace(" text ", ' text COLLATE "C" ') for statement in _TABLES],
    "CREATE TRIGGER signalled AFTER UPDATE OF signal ON signal_waits FOR EACH ROW WHEN (NEW.signal <> 0)"
    " EXECUTE FUNCTION on_answer()",
]
