"""The store as one SQLite file, or in memory."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import starmap
from typing import Any

from kavach.agents.stores import Locked, StoreError, origins, seen_mail, signals, states, turns
from kavach.agents.stores.briefs import missing_briefs
from kavach.agents.stores.past_calls import PAST_CALLS, SIZES, Found, PastCall, is_too_much, measuring
from kavach.agents.stores.rows import SENDER_UNKNOWN, TABLES, Change, EventRow, R, Update
from kavach.agents.stores.sqlite_file import connect, flush_to_disk, format_of, make_private
from kavach.agents.stores.statements import COUNT_STOPPED, condition, limit, statements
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
from kavach.cache import Cache

FILE_NAME = "store.db"
FORMAT = 8
_APPLICATION = int.from_bytes(b"KAVA")
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = 1;
CREATE TABLE settings (
    name TEXT PRIMARY KEY, value TEXT NOT NULL CHECK (name = 'identity' OR value = CAST(value AS INTEGER))
) WITHOUT ROWID;
CREATE TABLE events (
    id INTEGER PRIMARY KEY, handler TEXT NOT NULL, arguments TEXT NOT NULL, parameters TEXT NOT NULL,
    shown TEXT NOT NULL, digest TEXT NOT NULL, began INTEGER NOT NULL, once TEXT, state TEXT NOT NULL,
    strikes INTEGER NOT NULL, note TEXT NOT NULL, ended INTEGER, result TEXT, ended_by TEXT NOT NULL
);
CREATE INDEX events_by_once ON events (once) WHERE once IS NOT NULL;
CREATE INDEX events_by_end ON events (ended) WHERE ended IS NOT NULL;
CREATE TABLE entries (
    event INTEGER NOT NULL, key TEXT NOT NULL, name TEXT NOT NULL, digest TEXT NOT NULL, exact TEXT NOT NULL,
    shown TEXT NOT NULL, number INTEGER NOT NULL, state TEXT NOT NULL, at INTEGER NOT NULL, attempts INTEGER NOT NULL,
    requests INTEGER NOT NULL, doubt TEXT NOT NULL, turn INTEGER, outcome TEXT, PRIMARY KEY (event, key)
) WITHOUT ROWID;
CREATE TABLE charges (
    id INTEGER PRIMARY KEY, event INTEGER NOT NULL, total TEXT NOT NULL, key TEXT NOT NULL, at INTEGER NOT NULL,
    amount TEXT NOT NULL CHECK (amount GLOB '*[0-9I]*'), calls INTEGER NOT NULL
);
CREATE INDEX charges_by_event ON charges (event);
CREATE TABLE requests (
    id TEXT PRIMARY KEY, event INTEGER NOT NULL, key TEXT NOT NULL, purpose TEXT NOT NULL, agent TEXT NOT NULL,
    call TEXT NOT NULL, role TEXT NOT NULL, why TEXT NOT NULL, asked INTEGER NOT NULL, until INTEGER NOT NULL,
    answer TEXT NOT NULL, who TEXT NOT NULL, reason TEXT NOT NULL
);
CREATE INDEX requests_by_event ON requests (event);
CREATE INDEX requests_by_answer ON requests (answer);
CREATE TABLE unlogged (id INTEGER PRIMARY KEY, start INTEGER NOT NULL, fields TEXT NOT NULL CHECK (json_valid(fields)));
"""
_UPGRADES = {  # from each format to the next; a new store is made as format 1, and takes them all
    1: (
        "CREATE TABLE said (conversation TEXT NOT NULL, position INTEGER NOT NULL, message TEXT NOT NULL,"
        " PRIMARY KEY (conversation, position))",
        "CREATE TABLE holders (token TEXT PRIMARY KEY, conversation TEXT NOT NULL, event INTEGER NOT NULL)",
        "CREATE TABLE notes (name TEXT PRIMARY KEY, text TEXT NOT NULL)",
    ),
    2: (
        *ADDED_COLUMNS,
        f"CREATE TABLE cases ({CASE_COLUMNS})",
        *[f"CREATE INDEX cases_by_{column} ON cases ({column})" for column in CASE_INDEXES],
        "CREATE TABLE keys (hash TEXT NOT NULL, handler TEXT NOT NULL, event INTEGER NOT NULL, ended INTEGER NOT NULL,"
        " round INTEGER NOT NULL, is_free INTEGER NOT NULL, given TEXT NOT NULL, agent TEXT NOT NULL,"
        " PRIMARY KEY (hash, handler)) WITHOUT ROWID",
        "CREATE TABLE readers (event INTEGER NOT NULL, token TEXT NOT NULL, PRIMARY KEY (event, token))",
        "CREATE TABLE declared (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE INDEX requests_by_case ON requests (about)",
    ),
    3: (
        *FOR_OPERATING,
        "DROP INDEX requests_by_answer",
        "DROP INDEX requests_by_case",
        "CREATE INDEX requests_by_case ON requests (about, answer)",
        "CREATE TABLE subjects (event INTEGER PRIMARY KEY, at INTEGER NOT NULL, hashes TEXT NOT NULL)",
        "CREATE TABLE woken (id INTEGER PRIMARY KEY AUTOINCREMENT, event INTEGER NOT NULL UNIQUE)",
        "CREATE TABLE parked_senders (id TEXT PRIMARY KEY, event INTEGER NOT NULL, store TEXT NOT NULL,"
        " sender INTEGER NOT NULL, is_due INTEGER NOT NULL)",
        "CREATE INDEX parked_senders_by_event ON parked_senders (event)",
        "CREATE INDEX parked_senders_due ON parked_senders (store, is_due)",
        "CREATE INDEX holders_by_event ON holders (event)",
        "CREATE TABLE rooms (id TEXT PRIMARY KEY, total TEXT NOT NULL, key TEXT NOT NULL, used INTEGER NOT NULL,"
        " waiting INTEGER NOT NULL)",
        "CREATE TRIGGER answered AFTER UPDATE OF answer ON requests WHEN old.answer = '' AND new.answer <> ''"
        " BEGIN INSERT OR REPLACE INTO woken (event) VALUES (new.event); END",
        "CREATE INDEX events_by_state ON events (state, parked_until)",
        "CREATE INDEX events_in_order ON events (state) WHERE state = 'unfinished'",  # by id, for reading in pages
        "CREATE INDEX events_paused ON events (parked_as, parked_until) WHERE parked_as = 'paused'",
        "CREATE INDEX events_without_key ON events (state) WHERE once IS NULL",
        "CREATE INDEX events_to_resend ON events (awaits_resend) WHERE awaits_resend = 1",
        "CREATE INDEX events_with_old_keys ON events (has_old_keys) WHERE has_old_keys = 1",
        "CREATE INDEX entries_by_doubt ON entries (doubt) WHERE doubt = 'open' OR doubt = 'keyed'",
    ),
    4: (*PAST_CALLS, *CONFINED_EVENTS, f"UPDATE events SET confined = '{SENDER_UNKNOWN}' WHERE ended IS NULL"),
    5: (
        *seen_mail.IN_SQLITE,
        *origins.INDEXES,
        *states.IN_SQLITE,
        *signals.IN_SQLITE,
        *turns.IN_SQLITE,
    ),
    6: (
        *FOR_THE_PAGE,
        # SQLite reads through a row's large columns to reach those behind them, so these have all that a list needs.
        "CREATE INDEX requests_by_deadline ON requests"
        " (answer, about, until, id, role, is_review, event, asked, purpose) WHERE answer = ''",
        "CREATE INDEX requests_in_brief ON requests"
        " (answer, id, event, purpose, agent, role, asked, until, name, about, needed, answers, extended,"
        " is_review, brief) WHERE answer = ''",
    ),
    7: (f"CREATE TABLE compactions ({COMPACTION_COLUMNS}, PRIMARY KEY (conversation, position))",),
}
_IN_PARTIAL_INDEXES = ("state", "parked_as", "answer", "doubt")
_WRITING = "synchronous = FULL", "secure_delete = ON", "journal_size_limit = 4194304"
_PATIENCE_SECONDS = 300  # for another process's write, since an erasure rewrites the whole file
_MOST_CHECKED_PAGES = 1_000  # of a store that is opened in a hurry: 4 MB, or about 10 ms
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class SqliteStore:
    """A store in SQLite, or with no path in memory. A file has a second connection for reads, which never waits."""

    def __init__(self, path: str | None = None, is_in_use: bool = False, in_a_hurry: bool = False) -> None:
        """One that `is_in_use` by a running agent is not upgraded, as that could then write no more.

        Every page is checked, but `in_a_hurry` only if the store is small or is to be upgraded. Damage to a large one
        then shows when it is read. From there on nothing is committed, so nobody is told that it keeps their work.
        """
        self.damage: StoreError | None = None
        self._path = path or "in memory"
        self._has_committed = False
        self._waits = True  # whether the writer waits for locks
        if path is None:
            self._reader = self._writer = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
            _fill(self._writer)
            return
        with self._naming("opened"):
            self._verify_header(path)
            self._reader = connect(path)
            try:
                self._verify(in_a_hurry)
                if is_in_use and format_of(self._reader, path, FORMAT) < FORMAT:
                    raise StoreError(f"an earlier Kavach is running the agent of {path}: stop it, or use its commands")
                self._writer = connect(path, *_WRITING, patience=_PATIENCE_SECONDS)
                _upgrade(self._writer)
            except BaseException:
                self._reader.close()
                raise

    @classmethod
    def create(cls, path: str) -> None:
        """The file appears whole or not at all. So an empty one is damage, and never a reason to start again from 0."""
        draft = f"{path}.new"
        try:
            for left_over in (draft, f"{draft}-journal", f"{draft}-wal"):
                with suppress(FileNotFoundError):
                    os.remove(left_over)
            make_private(draft)
            with closing(connect(draft, "synchronous = OFF")) as database:  # it reaches the disk once, when it is whole
                _fill(database)
                database.execute("PRAGMA journal_mode = WAL")
            flush_to_disk(draft)
            os.replace(draft, path)
            flush_to_disk(os.path.dirname(path))
        except (OSError, sqlite3.Error) as error:
            raise StoreError(f"the store {path} can't be made: {getattr(error, 'strerror', None) or error}") from None

    def commit(self, changes: Sequence[Change], waits: bool = True) -> None:
        """Unless it `waits`, it raises `Locked` at once if another connection is writing."""
        if self.damage:
            raise StoreError(*self.damage.args)
        run, planned = self._writer.execute, statements(changes)
        try:
            self._wait_for_locks(waits)
            if len(planned) == 1:  # which is a transaction by itself
                run(*planned[0])
            else:
                with self._writer:
                    run("BEGIN IMMEDIATE")
                    for sql, values in planned:
                        run(sql, values)
        except sqlite3.Error as error:
            raise self._failure(error, "written") from None
        self._has_committed = True

    def _wait_for_locks(self, waits: bool) -> None:
        if waits != self._waits:
            self._writer.execute(f"PRAGMA busy_timeout = {_PATIENCE_SECONDS * 1000 if waits else 0}")
            self._waits = waits

    def update(self, change: Update) -> bool:
        """Commits it, and says whether any row had the values in `where`."""
        before = self._writer.total_changes
        self.commit([change])
        return self._writer.total_changes > before

    def find(self, table: type[R], **equal: int | str) -> list[R]:
        try:
            return _find(self._reader, table, **equal)
        except sqlite3.Error as error:
            raise self._failure(error, "read") from None

    def first(self, table: type[R], most: int, column: str, low: int, high: int, **equal: int | str) -> list[R]:
        where, values = _where(equal)
        sql = f"SELECT * FROM {TABLES[table]} WHERE {where} AND {column} BETWEEN ? AND ? ORDER BY {column} LIMIT ?"
        with self._naming("read"):
            return list(starmap(table, self._reader.execute(sql, [*values, low, high, most])))

    def read(self, sql: str, *values: int | str) -> list[tuple[Any, ...]]:
        with self._naming("read"):
            return self._reader.execute(sql.replace("@.hashed", "").replace("@.", ""), values).fetchall()

    def without_key(self) -> list[EventRow]:
        """The unfinished events that have no key."""
        sql = "SELECT * FROM events INDEXED BY events_without_key WHERE once IS NULL AND state = 'unfinished'"
        with self._naming("read"):
            return [EventRow(*row) for row in self._reader.execute(sql)]

    def count(self, table: type[R], **equal: int | str) -> int:
        with self._naming("read"):
            where, values = _where(equal)
            return int(
                self._reader.execute(f"SELECT count(*) FROM {TABLES[table]} WHERE {where}", values).fetchone()[0]
            )

    def past_calls(self, history: str, key: str, since: int, seen: str) -> Found:
        where, values = "FROM past_calls WHERE key = ? AND at > ? AND history = ?", (key, since, history)
        with self._naming("read"):
            calls, size = self._reader.execute(measuring(where), values).fetchone()
            if is_too_much(calls, size):
                return Found(calls, None, "")
            rows = [PastCall(*row) for row in self._reader.execute(f"SELECT * {where}", values)]
        return Found(len(rows), rows, "all")

    def history_sizes(self, history: str, since: int) -> list[tuple[str, int, int]]:
        """Each key, with its calls and their bytes."""
        with self._naming("read"):
            return self._reader.execute(SIZES.replace("@.", ""), (history, since)).fetchall()

    def stopped(self) -> int:
        with self._naming("read"):
            return int(self._reader.execute(COUNT_STOPPED.replace("@.", "")).fetchone()[0])

    def empty_log(self) -> bool:
        """Empties the `-wal`, which still holds what commits have wiped. Gives False at once if it is in use.

        No commit may run meanwhile.
        """
        with suppress(sqlite3.Error):  # a commit will report what is wrong
            self._wait_for_locks(False)
            return not self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        return False

    def close(self) -> None:
        if self._has_committed:  # SQLite removes the `-wal` only if no other process has the store open
            self.empty_log()
        self._reader.close()
        self._writer.close()

    def _verify_header(self, path: str) -> None:
        """Looks at the file alone. Opening it in earnest would delete its `-wal`, where the latest commits are."""
        with closing(connect(path, how="immutable=1&mode=ro")) as file:
            try:
                if file.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
                    raise self._damaged("it is not an agent's store")
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_CORRUPT:  # as it looks halfway through a checkpoint
                    raise

    def _verify(self, in_a_hurry: bool) -> None:
        is_ours = self._reader.execute("PRAGMA application_id").fetchone() == (_APPLICATION,)
        if not is_ours or (format := format_of(self._reader, f"the store {self._path}", FORMAT)) < 1:
            raise self._damaged("it is not an agent's store")
        (pages,) = self._reader.execute("PRAGMA page_count").fetchone()
        if in_a_hurry and format == FORMAT and pages > _MOST_CHECKED_PAGES:
            return
        if self._reader.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise self._damaged("it fails SQLite's own check")

    def _damaged(self, cause: object) -> StoreError:
        advice = "Restore it from a backup. Moving it away instead forgets its limit totals and unfinished events"
        return StoreError(f"the store {self._path} is damaged ({cause}), and was left as it is. {advice}")

    def _failure(self, error: sqlite3.Error, verb: str) -> StoreError:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        if code in _DAMAGE:
            if hasattr(error, "sqlite_errorcode"):  # the others are the Python module's own
                self.damage = self._damaged(error)
            return self._damaged(error)
        kind = Locked if code == sqlite3.SQLITE_BUSY else StoreError
        return kind(f"the store {self._path} can't be {verb}: {error}")

    @contextmanager
    def _naming(self, verb: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._failure(error, verb) from None


def _find(database: sqlite3.Connection, table: type[R], **equal: int | str) -> list[R]:
    where, values = _where(equal)
    sql = f"SELECT * FROM {TABLES[table]} WHERE {where} ORDER BY {', '.join(table._fields[:2])}{limit(equal)}"
    return list(starmap(table, database.execute(sql, values)))


def _where(equal: dict[str, int | str]) -> tuple[str, list[int | str]]:
    """A condition, and the values for its places.

    SQLite prepares a statement again each time that a value is bound which a partial index tests. So such a word is
    written into the condition.
    """
    conditions, values = [], []
    for column, value in equal.items():
        if column in _IN_PARTIAL_INDEXES and type(value) is str and (value.isalpha() or not value):
            conditions.append(f"{column} = '{value}'")
        else:
            conditions.append(condition(column, value, "?"))
            values.append(value)
    return " AND ".join(conditions) or "1", values


def _fill(database: sqlite3.Connection) -> None:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as new:
        new.deserialize(_empty_store())
        new.execute("INSERT INTO settings VALUES ('identity', ?)", (os.urandom(16).hex(),))
        new.backup(database)


def _empty_store() -> bytes:
    """The pages of a store that has taken every upgrade. They are cached under the statements that make them."""
    cache, key = Cache(), ("store", sqlite3.sqlite_version, FORMAT, _SCHEMA, *_UPGRADES.values())
    if (pages := cache.get(key)) is None:
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
            database.executescript(_SCHEMA)
            _upgrade(database)
            cache.put(key, pages := database.serialize())
    return pages


def _upgrade(database: sqlite3.Connection) -> None:
    """In one transaction, so a crash leaves the old format or today's."""
    if database.execute("PRAGMA user_version").fetchone()[0] < FORMAT:
        with database:
            database.execute("BEGIN IMMEDIATE")
            (format,) = database.execute("PRAGMA user_version").fetchone()  # another process may have been first
            for statement in [statement for each in range(format, FORMAT) for statement in _UPGRADES[each]]:
                database.execute(statement)
            for sql, values in statements(carried_forward(partial(_find, database))) if format < 3 else ():
                database.execute(sql, values)
            for sql, values in statements(missing_briefs(partial(_find, database))) if format < 7 else ():
                database.execute(sql, values)
            database.execute(f"PRAGMA user_version = {FORMAT}")


def parked_in(folder: str) -> list[int]:
    """The parked events of the store in this folder. Raises `sqlite3.Error`."""
    with closing(connect(os.path.join(folder, FILE_NAME))) as database:
        sql = "SELECT id FROM events WHERE state = 'unfinished' AND parked_until > 0"
        return [id for (id,) in database.execute(sql)]
