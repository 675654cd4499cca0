"""Cursors: how far an agent has got through something outside, such as a schedule's times or a mailbox's messages."""

from typing import NamedTuple


class Cursor(NamedTuple):
    """A named position that only moves forward: the store ignores a row that is not ahead of the one that it has."""

    name: str  # under 1,000 bytes
    position: int


_TABLE = "CREATE TABLE cursors (name text PRIMARY KEY, position bigint NOT NULL)"
IN_SQLITE = [
    _TABLE,
    "CREATE TRIGGER only_forward BEFORE INSERT ON cursors"
    " WHEN EXISTS (SELECT 1 FROM cursors WHERE name = new.name AND position >= new.position)"
    " BEGIN SELECT RAISE(IGNORE); END",
]
IN_POSTGRES = [
    _TABLE.replace("text", 'text COLLATE "C"'),
    "CREATE FUNCTION ignore_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'",
    "CREATE TRIGGER only_forward BEFORE UPDATE ON cursors FOR EACH ROW"
    " WHEN (OLD.position >= NEW.position) EXECUTE FUNCTION ignore_row()",
]
