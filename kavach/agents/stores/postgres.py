"""The store as one schema of a PostgreSQL database."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from contextlib import closing
from functools import cache, partial
from hashlib import sha256
from importlib.resources import files
from typing import Any

from psycopg.sql import Literal

from kavach.agents.stores import StoreError, origins, seen_mail, signals, statements, states, turns
from kavach.agents.stores.briefs import missing_briefs
from kavach.agents.stores.database import Database, Session, escaped
from kavach.agents.stores.past_calls import (
    MOST_BYTES,
    MOST_CALLS,
    PAST_CALLS,
    SIZES,
    Found,
    PastCall,
    is_too_much,
    measuring,
)
from kavach.agents.stores.rows import (
    KEYED_BY_TWO,
    TABLES,
    Add,
    Answer,
    Change,
    Charge,
    CompactionRow,
    Expire,
    MessageRow,
    Note,
    R,
    Remove,
    Resume,
    Update,
)
from kavach.agents.stores.statements import COUNT_STOPPED, condition, limit
from kavach.agents.stores.upgrade import (
    ADDED_COLUMNS,
    CASE_COLUMNS,
    CASE_INDEXES,
    COMPACTION_COLUMNS,
    CONFINED_EVENTS,
    FOR_OPERATING,
    FOR_THE_PAGE,
    carried_forward,
)

FORMAT = 7
_UPGRADES = {  # from each format to the next: statements, then scripts
    1: (
        [
            *ADDED_COLUMNS,
            f"CREATE TABLE cases ({CASE_COLUMNS})",
            *[f"CREATE INDEX ON cases USING hash ({column})" for column in CASE_INDEXES],
        ],
        ["postgres_2.sql", "postgres_totals.sql", "postgres_timelines_2.sql"],
    ),
    2: (FOR_OPERATING, ["postgres_3.sql", "postgres_rooms.sql"]),
    3: ([*PAST_CALLS, *CONFINED_EVENTS], ["postgres_histories.sql"]),
    4: (
        [
            *seen_mail.IN_POSTGRES,
            *origins.INDEXES,
            *states.IN_POSTGRES,
            *signals.IN_POSTGRES,
            *turns.IN_POSTGRES,
        ],
        ["postgres_states.sql"],
    ),
    5: (
        [
            *FOR_THE_PAGE,
            "CREATE INDEX ON requests (until, id) WHERE answer = '' AND about = ''",
        ],
        ["postgres_timelines_3.sql"],
    ),
    6: (
        [
            f"CREATE TABLE compactions ({COMPACTION_COLUMNS})",
            "CREATE UNIQUE INDEX ON compactions (hashed(conversation), position)",
            "CREATE INDEX ON compactions USING hash (conversation)",
            "ALTER TABLE compactions REPLICA IDENTITY FULL",
        ],
        ["postgres_commits.sql"],
    ),
}
_BATCH = 1_000
_KEYS: dict[Any, str] = {table: ", ".join(table._fields[:2]) for table in KEYED_BY_TWO}
_KEYS |= dict.fromkeys([MessageRow, CompactionRow], "hashed(conversation), position") | {Note: "hashed(name)"}
_ANSWER = (
    "UPDATE requests SET answer = $1->>1, who = $1->>2, reason = $1->>3, result = $1->>4"
    " WHERE id = $1->>0 AND answer = ''"
)
_OF_A_HISTORY = "key = %s AND at > %s AND history = %s"
# Each transaction before the snapshot's `xmin` has ended, so a later read need only look at what the others wrote.
_PAST_CALLS = f"""
    SELECT calls, bytes, pg_snapshot_xmin(pg_current_snapshot())::text, {", ".join(PastCall._fields)}
    FROM ({measuring(f"FROM @.past_calls WHERE {_OF_A_HISTORY}")}) AS total LEFT JOIN @.past_calls
    ON calls <= {MOST_CALLS} AND bytes <= {MOST_BYTES} AND {_OF_A_HISTORY} AND written >= %s::xid8"""
_EXPIRE = [
    sql.replace(":before", "($1->>0)::bigint")
    .replace(":longest", "($1->>1)::bigint")
    .replace("charges WHERE event IN", "charges WHERE event <> 0 AND event IN")
    for sql in statements.EXPIRE
]


def schema_for(name: str) -> str:
    """Readable, short enough for PostgreSQL, and safe to write into a statement."""
    return f"kavach_{re.sub('[^a-z0-9]+', '_', name.lower())[-40:].strip('_')}_{sha256(name.encode()).hexdigest()[:12]}"


class PostgresStore:
    """One agent's store, for any thread. Closing it leaves the database open."""

    def __init__(self, database: Database, name: str) -> None:
        """Raises `StoreError` unless the store exists."""
        self.database = database
        self.name = name
        self.schema = schema_for(name)
        first = "(SELECT value FROM @.settings WHERE name = 'first name')"  # which `kavach store rename` leaves
        [(format, self.key, self.first_name)] = self.run(
            f"SELECT format, key, coalesce({first}, %s) FROM @.store", name
        )
        if format > FORMAT:
            reads = f"this Kavach reads up to {FORMAT}: upgrade it"
            raise StoreError(f"`{name}` in {database.name} has format {format}, and {reads}")
        if format < FORMAT:
            self._upgrade()

    @classmethod
    def existing(cls, database: Database, name: str) -> PostgresStore | None:
        with database.session() as session:
            exists = _exists(session, name)
        return cls(database, name) if exists else None

    @classmethod
    def names(cls, database: Database) -> list[str]:
        """Of all its stores, also those that this user may not read. Each is the comment on its schema."""
        schemas = database.run("SELECT nspname, obj_description(oid, 'pg_namespace') FROM pg_namespace")
        return sorted([name for schema, name in schemas if name and schema == schema_for(name)])

    @classmethod
    def create(cls, database: Database, name: str) -> PostgresStore:
        """Opens the store, and makes it if there is none. Of many processes that try, one does."""
        schema = schema_for(name)
        with database.transaction() as session:
            session.run("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", schema)
            if not _exists(session, name):
                session.run(f"CREATE SCHEMA {schema}; SET LOCAL search_path = {schema}")
                session.run(f"COMMENT ON SCHEMA {schema} IS {Literal(escaped(name)).as_string(session.connection)}")
                for part in ("postgres.sql", "postgres_timelines.sql"):
                    session.run(_script(part))
                session.run("INSERT INTO store VALUES (1, %s)", os.urandom(32).hex())
                session.run("INSERT INTO settings VALUES ('identity', %s)", os.urandom(16).hex())
        return cls(database, name)

    def _upgrade(self) -> None:
        """In one transaction. Of many processes that try, one does."""
        with closing(self.database.connect()) as session:  # not one of the pool's, whose long waits count as an outage
            session.run(f"BEGIN; SET LOCAL search_path = {self.schema}")
            session.run("SET LOCAL idle_in_transaction_session_timeout = '10min'")
            [(format,)] = session.run("SELECT format FROM store FOR UPDATE")
            if format == FORMAT:
                return
            if session.run("SELECT 1 FROM versions WHERE time_left(renewed, patience) > 0"):
                raise StoreError(f"a worker of an earlier Kavach is running `{self.name}`: stop all of those first")
            for each in range(format, FORMAT):
                statements, scripts = _UPGRADES[each]
                session.run(";".join([*statements, *map(_script, scripts)]))
            _apply(session, carried_forward(partial(self._find, session)) if format < 2 else [])
            _apply(session, missing_briefs(partial(self._find, session)) if format < 6 else [])
            session.run(f"UPDATE store SET format = {FORMAT}; COMMIT")

    def run(self, sql: str, *values: object, session: Session | None = None) -> list[tuple[Any, ...]]:
        """In `sql`, `@.` stands for this store's schema."""
        return (session or self.database).run(sql.replace("@.", f"{self.schema}."), *values)

    def commit(self, changes: Sequence[Change]) -> None:
        self.run("SELECT @.apply(%s)", steps(changes))

    def update(self, change: Update) -> bool:
        """Commits it, and says whether any row had the values in `where`."""
        values, where = [[f"{column} = %s" for column in part] for part in (change.values, change.where)]
        sql = f"UPDATE @.{TABLES[change.table]} SET {', '.join(values)} WHERE {' AND '.join(where)} RETURNING 1"
        return bool(self.run(sql, *change.values.values(), *change.where.values()))

    def find(self, table: type[R], **equal: int | str) -> list[R]:
        return self._find(None, table, **equal)

    def _find(self, session: Session | None, table: type[R], **equal: int | str) -> list[R]:
        sql = f"SELECT {', '.join(table._fields)} {_from(table, equal)} ORDER BY 1, 2{limit(equal)}"
        return [table(*row) for row in self.run(sql, *equal.values(), session=session)]

    def first(self, table: type[R], most: int, column: str, low: int, high: int, **equal: int | str) -> list[R]:
        sql = f"SELECT {', '.join(table._fields)} {_from(table, equal)} AND {column} BETWEEN %s AND %s"
        return [table(*row) for row in self.run(f"{sql} ORDER BY {column} LIMIT %s", *equal.values(), low, high, most)]

    def read(self, sql: str, *values: int | str) -> list[tuple[Any, ...]]:
        return self.run(re.sub(r" INDEXED BY \w+", "", sql).replace("?", "%s"), *values)

    def past_calls(self, history: str, key: str, since: int, seen: str, session: Session | None = None) -> Found:
        given = key, since, history
        found = self.run(_PAST_CALLS, *given, *given, seen or "0", session=session)
        calls, size, seen = found[0][:3]
        rows = [PastCall(*row[3:]) for row in found if row[3] is not None]
        return Found(calls, None if is_too_much(calls, size) else rows, seen)

    def history_sizes(self, history: str, since: int) -> list[tuple[str, int, int]]:
        return [(key, calls, int(size)) for key, calls, size in self.run(SIZES.replace("?", "%s"), history, since)]

    def stopped(self) -> int:
        return int(self.run(COUNT_STOPPED)[0][0])

    def count(self, table: type[R], **equal: int | str) -> int:
        return int(self.run(f"SELECT count(*) {_from(table, equal)}", *equal.values())[0][0])

    def now(self) -> int:
        """By the database's clock."""
        moment: int = self.run("SELECT @.now_ms()")[0][0]
        return moment

    def close(self) -> None:
        pass


def _apply(session: Session, changes: Sequence[Change]) -> None:
    for start in range(0, len(changes), _BATCH):
        session.run("SELECT apply(%s)", steps(changes[start : start + _BATCH]))


def _script(name: str) -> str:
    return (files(__package__) / name).read_text()


def _exists(session: Session, name: str) -> bool:
    return bool(session.run("SELECT 1 FROM pg_namespace WHERE nspname = %s", schema_for(name)))


def steps(changes: Sequence[Change]) -> str:
    """The changes as `apply` in the schema takes them. All lock the keys of signals in the same order."""
    keys = {change.key for change in changes if isinstance(change, signals.SignalChange)}
    found: list[tuple[str, object]] = [("SELECT take_lock('signal ' || ($1->>0))", [key]) for key in sorted(keys)]
    for change in changes:
        values = [escaped(value) for value in change]
        if isinstance(change, Remove):
            given = "($1->>0)::bigint" if isinstance(change.value, int) else "$1->>0"
            where = _equal(change.table, change.column, change.value, given)
            found.append((f"DELETE FROM {TABLES[change.table]} WHERE {where}", values[2:]))
        elif isinstance(change, Add):
            row = {column: escaped(value) for column, value in change.row._asdict().items()}
            added: Any = type(change.row)
            found.append((f"{_put(added).partition(' DO UPDATE')[0]} DO NOTHING", row))
        elif isinstance(change, Update):
            found.append(_update(change))
        elif isinstance(change, Answer):
            found.append((_ANSWER, values))
        elif isinstance(change, Expire):
            found += [(sql, values) for sql in _EXPIRE]
        elif shared := _SHARED.get(type(change)):
            found += [(sql, values) for sql in shared]
        elif isinstance(change, Resume):
            found += [(sql.replace(":now", "($1->>0)::bigint"), values) for sql in statements.RESUME]
        else:
            table: Any = type(change)
            found.append((_put(table), dict(zip(change._fields, values, strict=True))))
    return json.dumps(found, ensure_ascii=False)


def _with_fields(kind: type[Any], shared: Sequence[str]) -> list[str]:
    """The statements that both stores have for a kind of change, with its fields taken from `$1`."""
    casts = {name: "::bigint" * (type is int) for name, type in kind.__annotations__.items()}
    given = {name: f"($1->>{at}){cast}" for at, (name, cast) in enumerate(casts.items())}
    return [re.sub(r":(\w+)", lambda field: given[field[1]], sql) for sql in shared]


_SHARED = {kind: _with_fields(kind, shared) for kind, shared in signals.STATEMENTS.items()}
_SHARED |= {kind: _with_fields(kind, [lock, *turns.STATEMENTS[kind]]) for kind, lock in turns.LOCKS.items()}


def _update(change: Update) -> tuple[str, object]:
    given = [*change.values.items(), *change.where.items()]
    parts = [f"{c} = ($1->>{at}){'::bigint' * isinstance(value, int)}" for at, (c, value) in enumerate(given)]
    values, where = parts[: len(change.values)], parts[len(change.values) :]
    sql = f"UPDATE {TABLES[change.table]} SET {', '.join(values)} WHERE {' AND '.join(where)}"
    return sql, [escaped(value) for _, value in given]


def _from(table: type[Any], equal: dict[str, int | str]) -> str:
    where = " AND ".join([_equal(table, column, value, "%s") for column, value in equal.items()]) or "true"
    return f"FROM @.{TABLES[table]} WHERE {where}"


def _equal(table: type[Any], column: str, value: int | str, given: str) -> str:
    """Only the charges of events are in the index by event, and the planner has to be told that this is one."""
    return condition(column, value, given) + " AND event <> 0" * (table is Charge and column == "event" and value != 0)


@cache
def _put(table: Any) -> str:
    name, columns = TABLES[table], ", ".join(table._fields)
    changed = ", ".join([f"{column} = excluded.{column}" for column in table._fields[1:]])
    return (
        f"INSERT INTO {name} ({columns}) SELECT {columns} FROM json_populate_record(NULL::{name}, $1)"
        f" ON CONFLICT ({_KEYS.get(table, table._fields[0])}) DO UPDATE SET {changed}"
    )
