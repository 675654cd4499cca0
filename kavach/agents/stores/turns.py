"""The lines in which events wait for their turn, as rows, and the statements by which either kind of store moves them.

A line that is not empty always has a holder: the commit in which one leaves also gives the turn to the next. The order
is that of the commits, so an event whose commit comes late cannot get in front of one that has begun.
"""

from typing import Any

from kavach.named_tuple import NamedTuple

QUEUED, GIVEN, TAKEN = range(3)  # a turn is `TAKEN` once its handler has begun


class Turn(NamedTuple):
    """An unfinished event's place in the line of its `in turn by` key."""

    event: int
    key: str  # a hash
    state: int
    place: int  # among those that are `QUEUED`


class JoinLine(NamedTuple):
    """Puts an event at the end of a line, unless it is in one. In an empty line it has the turn."""

    event: int
    key: str


class LeaveLine(NamedTuple):
    """Takes an event out of its line, if it is in one, and hands its turn on."""

    event: int


_ITS_LINE = "FROM turns WHERE key = (SELECT key FROM turns WHERE event = :event)"
STATEMENTS: dict[type[Any], tuple[str, ...]] = {
    JoinLine: (
        "INSERT INTO turns VALUES (:event, :key,"
        f" CASE WHEN EXISTS (SELECT 1 FROM turns WHERE key = :key) THEN {QUEUED} ELSE {GIVEN} END,"
        f" (SELECT coalesce(max(place), 0) + 1 FROM turns WHERE key = :key AND state = {QUEUED}))"
        " ON CONFLICT (event) DO NOTHING",
    ),
    LeaveLine: (
        f"UPDATE turns SET state = {GIVEN}"
        f" WHERE event = (SELECT event {_ITS_LINE} AND state = {QUEUED} ORDER BY place LIMIT 1)"
        f" AND NOT EXISTS (SELECT 1 {_ITS_LINE} AND state > {QUEUED} AND event <> :event)",
        "DELETE FROM turns WHERE event = :event",
    ),
}
LOCKS: dict[type[Any], str] = {  # which come first in PostgreSQL
    JoinLine: "SELECT take_lock('line ' || :key)",
    LeaveLine: "SELECT take_lock('line ' || key) FROM turns WHERE event = :event",
}

_TABLES = [
    "CREATE TABLE turns (event bigint PRIMARY KEY, key text NOT NULL, state bigint NOT NULL, place bigint NOT NULL)",
    "CREATE INDEX turns_in_order ON turns (key, state, place)",
    "ALTER TABLE events ADD COLUMN senders_turns text NOT NULL DEFAULT ''",
]
IN_SQLITE = [
    *_TABLES,
    f"CREATE TRIGGER handed_on AFTER UPDATE OF state ON turns WHEN old.state = {QUEUED} AND new.state = {GIVEN}"
    " BEGIN INSERT OR REPLACE INTO woken (event) VALUES (new.event); END",
]
IN_POSTGRES = [
    *_TABLES,
    "CREATE TRIGGER handed_on AFTER UPDATE OF state ON turns FOR EACH ROW"
    f" WHEN (OLD.state = {QUEUED} AND NEW.state = {GIVEN}) EXECUTE FUNCTION on_answer()",
]
