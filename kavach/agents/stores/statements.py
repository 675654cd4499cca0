"""A commit's changes as few SQL statements.

Each statement lets go of Python's lock, and the committing thread must then win it back from the busy tasks. So like
changes to a table share one statement. Only those in `_ACROSS_TABLES` read one table to change another, so the
rest need to keep their order only within a table.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

from kavach.agents.stores import signals, turns
from kavach.agents.stores.rows import (
    KEPT_FOR_MS,
    NEVER,
    RETRIED,
    TABLES,
    WHOLE_AGENT,
    Add,
    Answer,
    ApprovalRow,
    Change,
    Expire,
    ForgetReceipts,
    NotBeginning,
    Remove,
    Resume,
    Update,
)
from kavach.agents.stores.states import PAGE, PageAfter

Statement = tuple[str, Sequence[object] | dict[str, object]]

SUBJECTS_KEPT = 250_000  # so many of the latest events keep theirs at any age, for the sake of their audit entries
_EXPIRED = (
    "ended < :before AND sent < :before AND NOT (effects > 0 AND scope <> '' AND substr(once, 1, 8) = 'sent as ')"
)
EXPIRE = (
    *[
        f"DELETE FROM {table} WHERE event IN (SELECT id FROM events WHERE {_EXPIRED})"
        for table in ("entries", "charges")
    ],
    f"DELETE FROM events WHERE {_EXPIRED}",
    "DELETE FROM charges WHERE event = 0 AND at < :before",
    "DELETE FROM closed_requests WHERE at < :before"
    " AND NOT EXISTS (SELECT 1 FROM events WHERE events.id = closed_requests.event AND ended IS NULL)",
    signals.EXPIRE,
    "DELETE FROM readers WHERE NOT EXISTS (SELECT 1 FROM events WHERE id = event)",
    "DELETE FROM cases WHERE at < :before AND state NOT IN ('open', 'running')"
    " AND NOT (length(scope) = 32 AND state IN ('denied', 'lifted', 'happened', 'passed'))"  # a key's scope
    f" AND NOT (conversation <> '' AND told = {NEVER} AND state IN ('happened', 'passed'))"
    " AND NOT EXISTS (SELECT 1 FROM events WHERE events.id = cases.event)"
    " AND id NOT IN (SELECT about FROM requests WHERE about <> '')"
    " AND id NOT IN (SELECT case_id FROM entries WHERE case_id <> '')",
    f"DELETE FROM past_calls WHERE until < :before + {KEPT_FOR_MS} AND at < :before + {KEPT_FOR_MS} - :longest",
    f"DELETE FROM subjects WHERE event <= (SELECT max(event) FROM subjects) - {SUBJECTS_KEPT} AND at < :before"
    " AND NOT EXISTS (SELECT 1 FROM events WHERE events.id = subjects.event)"
    " AND NOT EXISTS (SELECT 1 FROM said WHERE said.event = subjects.event)"
    " AND NOT EXISTS (SELECT 1 FROM cases WHERE cases.event = subjects.event)"
    " AND NOT EXISTS (SELECT 1 FROM past_calls WHERE past_calls.event = subjects.event)"
    " AND NOT EXISTS (SELECT 1 FROM closed_requests WHERE closed_requests.event = subjects.event)"
    " AND event NOT IN (SELECT event FROM notes)",
)
_RECEIPTS = "FROM events WHERE awaits_resend = 1 AND token = '' AND ended IS NOT NULL"
_FORGET_RECEIPTS = (
    *[f"DELETE FROM {table} WHERE event IN (SELECT id {_RECEIPTS})" for table in ("entries", "charges", "requests")],
    f"DELETE {_RECEIPTS}",
)
_PAUSED_AT = f"(SELECT at FROM orders WHERE event = {WHOLE_AGENT})"
_LOST = f"(:now - CASE WHEN asked > {_PAUSED_AT} THEN asked ELSE {_PAUSED_AT} END)"
RESUME = (
    f"UPDATE requests SET until = until + {_LOST}, extended = extended + {_LOST}"
    f" WHERE answer = '' AND until > {_PAUSED_AT} AND until < {NEVER} - {_LOST} AND {_LOST} > 0",
    f"DELETE FROM orders WHERE event = {WHOLE_AGENT}",
)
_ACROSS_TABLES: dict[type[Any], Sequence[str]] = {Expire: EXPIRE, ForgetReceipts: _FORGET_RECEIPTS, Resume: RESUME}
_ACROSS_TABLES |= signals.STATEMENTS | turns.STATEMENTS
_ANSWER = "UPDATE requests SET answer = ?, who = ?, reason = ?, result = ? WHERE id = ? AND answer = ''"
_MOST_ROWS = 64  # in a statement, which then has under 999 parameters, the lowest limit that SQLite is built with


COUNT_STOPPED = f"""
    SELECT (SELECT count(*) FROM @.events WHERE note <> '' AND ended IS NULL AND note <> '{RETRIED}')
         + (SELECT count(*) FROM @.events WHERE state = 'aside' AND note = '')"""


def condition(column: str, value: int | str, place: str) -> str:
    """What a value that is given to `find` asks of its column. `place` stands for the value."""
    if isinstance(value, NotBeginning):
        return f"substr(coalesce({column}, ''), 1, {len(value)}) <> {place}"
    return f"{column} {'>' if isinstance(value, PageAfter) else '='} {place}"


def limit(equal: dict[str, int | str]) -> str:
    """How the query of a `find` with these values ends."""
    return f" LIMIT {PAGE}" if isinstance(equal.get("id"), PageAfter) else ""


def statements(changes: Sequence[Change]) -> list[Statement]:
    found: list[Statement] = []
    by_table: defaultdict[type[Any], list[Any]] = defaultdict(list)
    change: Any
    for change in changes:
        if (kind := type(change)) in TABLES:
            by_table[kind].append(change)
        elif kind in _ACROSS_TABLES:
            found += _merged(by_table) + [(sql, change._asdict()) for sql in _ACROSS_TABLES[kind]]
            by_table.clear()
        else:
            table = ApprovalRow if kind is Answer else type(change.row) if kind is Add else change.table
            by_table[table].append(change)
    return found + _merged(by_table)


def _merged(by_table: dict[Any, list[Any]]) -> list[Statement]:
    found: list[Statement] = []
    for table, changes in by_table.items():
        for kind, run in groupby(changes, type):
            if kind is table:
                for part in parts(list(run)):
                    found.append((_put(table, len(part)), list(chain(*part))))
            elif kind is Remove:
                for column, alike in groupby(run, attrgetter("column")):
                    found += [(_delete(table, column, len(part)), part) for part in parts([e.value for e in alike])]
            elif kind is Answer:
                found += [(_ANSWER, (*each[1:5], each.id)) for each in run]
            elif kind is Add:
                found += [(_put(table, 1).replace("REPLACE", "IGNORE"), each.row) for each in run]
            else:
                found += map(_update, run)
    return found


def _update(change: Update) -> Statement:
    values, where = [[f"{column} = ?" for column in part] for part in (change.values, change.where)]
    sql = f"UPDATE {TABLES[change.table]} SET {', '.join(values)} WHERE {' AND '.join(where)}"
    return sql, [*change.values.values(), *change.where.values()]


def parts(items: list[Any]) -> list[list[Any]]:
    """Their sizes are powers of two, so that there are few statements to prepare."""
    found, start = [], 0
    while left := len(items) - start:
        size = min(1 << left.bit_length() - 1, _MOST_ROWS)
        found.append(items[start : start + size])
        start += size
    return found


@cache
def _put(table: Any, rows: int) -> str:
    row = f"({', '.join('?' * len(table._fields))})"
    return f"INSERT OR REPLACE INTO {TABLES[table]} VALUES {', '.join([row] * rows)}"


@cache
def _delete(table: Any, column: str, values: int) -> str:
    return f"DELETE FROM {TABLES[table]} WHERE {column} IN ({', '.join('?' * values)})"
