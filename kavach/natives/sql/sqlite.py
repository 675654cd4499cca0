"""The driver for SQLite.

A reading connection is held by `query_only` and by an authorizer. It is opened for writing all the same, as only such
a connection can roll back what a killed writer has left in the file.

Handing a query to a thread costs more than most queries do. So one that was quick the last time is first tried with
no thread. That try waits for no lock and is given up after a moment, which is safe as a query changes nothing.
"""

from __future__ import annotations

import math
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from functools import partial
from stat import S_ISREG
from time import monotonic
from typing import Any, TypeVar
from urllib.parse import quote

from kavach.check.sql_text import Dialect, tokens_of
from kavach.natives.sql import sqlite_numbers as numbers
from kavach.natives.sql.sqlite_schema import Schema
from kavach.natives.sql.sqlite_text import AGAINST_NUMBER, AVERAGE, COMPUTE, ORDER, RETURNED, ROUND, SUM, Bound, bind
from kavach.natives.sql.work import MOST_BYTES, Deadline, Query, Row, Statement, Table, Trouble, too_many_bytes

T = TypeVar("T")

_MOST_IDLE = 8
_BUSY_SECONDS = 0.05  # after which a wait for a lock looks at its deadline
_STEPS_BETWEEN_CHECKS = 100_000
_AT_ONCE_MS, _AT_ONCE_STEPS = 2, 1_000  # for a query with no thread: its time, and the steps between looks at that
_MOST_QUICK = 256
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_UNSAFE_FUNCTIONS = ("load_extension", "fts3_tokenizer")
_DESCRIBING = ("table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo", "foreign_key_list")
_READ_PRAGMAS = ("data_version", "user_version", "page_size", "schema_version")  # with no value
_WRITTEN_PRAGMAS = ("user_version", "defer_foreign_keys", "quick_check")
_LOCKED = "the database stayed locked by another connection"


class Connection:
    """One connection, which one thread uses at a time."""

    def __init__(self, target: str) -> None:
        self.raw = raw = sqlite3.connect(target, _BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
        self._why = ""  # what one of our callbacks has refused, which SQLite does not pass on
        self._is_reading: bool | None = None
        self._waits = True  # for a lock
        self._schema: Schema | None = None
        raw.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        raw.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MOST_BYTES)
        raw.execute("pragma foreign_keys = on")
        raw.create_function(COMPUTE, 4, self._noting(numbers.compute), deterministic=True)
        raw.create_function(ROUND, 2, numbers.rounded, deterministic=True)
        raw.create_collation(ORDER, numbers.in_order)
        raw.create_collation(AGAINST_NUMBER, numbers.against_number)
        sums = numbers.Sums()
        raw.create_function(SUM, 1, self._noting(sums.sum), deterministic=True)
        raw.create_function(AVERAGE, 1, self._noting(sums.average), deterministic=True)

    def _noting(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def noting(*values: Any) -> Any:
            try:
                return function(*values)
            except numbers.Inexact as why:
                self._why = str(why)
                raise

        return noting

    def _authorize(self, action: int, first: str | None, second: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_PRAGMA:
            name = (first or "").lower()
            is_allowed = name in _DESCRIBING or (name in _READ_PRAGMAS and second is None)
            if is_allowed or (name in _WRITTEN_PRAGMAS and not self._is_reading):
                return sqlite3.SQLITE_OK
            self._why = f"`pragma {name}` is not allowed"
        elif action == sqlite3.SQLITE_ATTACH or (action == sqlite3.SQLITE_FUNCTION and second in _UNSAFE_FUNCTIONS):
            self._why = "a statement cannot use another file"
        elif not self._is_reading or action in _READING or (action, first) == (sqlite3.SQLITE_UPDATE, "sqlite_master"):
            return sqlite3.SQLITE_OK  # SQLite asks for that update when a function such as `json_each` is first used
        else:
            self._why = "a query can only read: to change the database, call `execute`"
        return sqlite3.SQLITE_DENY

    @contextmanager
    def _working(self, deadline: Deadline, is_reading: bool, waits: bool = True) -> Iterator[None]:
        raw, self._why = self.raw, ""
        try:
            if (is_reading, waits) != (self._is_reading, self._waits):
                raw.set_authorizer(None)
                raw.execute(f"pragma query_only = {int(is_reading)}")
                raw.execute(f"pragma busy_timeout = {round(_BUSY_SECONDS * 1000) if waits else 0}")
                raw.set_authorizer(self._authorize)
                self._is_reading, self._waits = is_reading, waits
            raw.set_progress_handler(deadline.has_passed, _STEPS_BETWEEN_CHECKS if waits else _AT_ONCE_STEPS)
            yield
        except (sqlite3.Error, UnicodeError) as error:
            raise Trouble("Failed", self._why) if self._why else trouble_of(error) from None
        except MemoryError:
            raise Trouble("TooLarge", "the statement needs too much memory") from None
        finally:
            raw.set_progress_handler(None, 0)
            if raw.in_transaction:
                self._schema = None  # whose version may come again, for other definitions
                raw.rollback()

    def bind(self, statement: Statement, computes: bool, amounts: frozenset[str] | None = None) -> Bound:
        [(version,)] = self.raw.execute("pragma schema_version").fetchall()
        if self._schema is None or self._schema.version != version:
            self._schema = Schema(self.raw, version)
        return bind(statement, self._schema, computes, amounts)

    def read(self, query: Query, deadline: Deadline, waits: bool = True) -> Table:
        query.statement.check(Dialect.SQLITE)
        with self._working(deadline, is_reading=True, waits=waits):
            bound = _when_unlocked(partial(self.bind, query.statement, query.is_for_json, query.amounts), deadline)
            cursor = _when_unlocked(partial(self.raw.execute, bound.text, bound.values), deadline)
            try:
                table = Table([bound.column_name(column[0]) for column in cursor.description or ()], Dialect.SQLITE)
                while rows := cursor.fetchmany(1 if query.is_unchecked else table.next_batch()):
                    table.add(rows)
                    deadline.check()
            finally:
                cursor.close()
        return table

    def write(self, statements: list[Statement], deadline: Deadline) -> list[int]:
        for statement in statements:
            statement.check(Dialect.SQLITE)
        with self._working(deadline, is_reading=False):
            _when_unlocked(partial(self.raw.execute, "begin immediate"), deadline)
            counts = [each.result(*self._change(self.bind(each, computes=True), deadline)) for each in statements]
            deadline.check()
            self.raw.set_progress_handler(None, 0)
            try:
                _when_unlocked(self.raw.commit, deadline)
            except sqlite3.OperationalError as error:
                if _code(error) == sqlite3.SQLITE_IOERR:
                    raise Trouble("Unknown", f"the commit failed part of the way: {error}") from None
                raise
        return counts

    def image(self) -> bytes:
        """The whole database, as its file would be. One that was never written is empty."""
        self.raw.set_authorizer(None)
        self._is_reading = None
        return self.raw.serialize() if self.raw.execute("pragma page_count").fetchone()[0] else b""

    def _change(self, bound: Bound, deadline: Deadline) -> tuple[int, Row]:
        """How many rows it changed, and the last row of its own `returning`."""
        deadline.check()
        before, row = self.raw.total_changes, ()
        cursor = self.raw.execute(bound.text, bound.values)
        try:
            for row in cursor:
                _refuse_rounding(row, bound.long_amounts)
            names = [column[0] for column in cursor.description or ()]
        finally:
            cursor.close()
        changed = 0 if self.raw.total_changes == before else self.raw.execute("select changes()").fetchone()[0]
        return changed, row[names.index(RETURNED) + 1 :] if RETURNED in names else ()


def _refuse_rounding(row: tuple[Any, ...], amounts: list[Decimal]) -> None:
    for amount in amounts:
        for cell in row:
            is_near = isinstance(cell, int | float) and math.isclose(cell, amount, rel_tol=1e-14)
            if is_near and (isinstance(cell, float) or cell != amount):
                raise Trouble("Failed", f"{numbers.too_long(amount)}: round it, or keep it in a `text` column")


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _when_unlocked(work: Callable[[], T], deadline: Deadline) -> T:
    while True:
        try:
            return work()
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or deadline.has_passed():
                raise


def trouble_of(error: Exception) -> Trouble:
    match _code(error):
        case sqlite3.SQLITE_BUSY:
            return Trouble("Unreachable", _LOCKED)
        case sqlite3.SQLITE_INTERRUPT:
            return Trouble("TimedOut")
        case sqlite3.SQLITE_TOOBIG:
            return too_many_bytes()
        case sqlite3.SQLITE_CONSTRAINT:
            return Trouble("Constraint", str(error))
    return Trouble("Failed", str(error))


def open_file(path: str, may_create: bool = False) -> Connection:
    """`path` has no links, and has passed the guards. SQLite says which file it opened, in case that has changed."""
    try:
        connection = Connection(f"file:{quote(os.fsencode(path))}?mode={'rwc' if may_create else 'rw'}")
        opened = connection.raw.execute("pragma database_list").fetchone()[2]
    except sqlite3.Error as error:
        raise Trouble("Failed", f"{path} cannot be opened: {error}") from None
    if opened != path:
        connection.raw.close()
        raise Trouble("Denied", f"{path} became a link while it was being opened")
    return connection


class _QuickQueries:
    """The queries of one database that were quick the last time."""

    def __init__(self) -> None:
        self._texts: set[str] = set()

    def __contains__(self, query: Query) -> bool:
        return query.statement.text in self._texts and not query.is_unchecked

    def read(self, connection: Connection, query: Query, deadline: Deadline, waits: bool = True) -> Table:
        """Reads, and notes whether that was quick."""
        self._texts.discard(query.statement.text)
        began = monotonic()
        table = connection.read(query, deadline, waits)
        if (monotonic() - began) * 1000 < _AT_ONCE_MS:
            if len(self._texts) >= _MOST_QUICK:
                self._texts.clear()
            self._texts.add(query.statement.text)
        return table

    def try_at_once(self, connection: Connection, query: Query) -> Table | None:
        try:
            return self.read(connection, query, Deadline(_AT_ONCE_MS), waits=False)
        except Trouble:  # the next try, in a thread, waits or says what is wrong
            return None


class File:
    """The `Driver` of a file. It keeps some connections open between calls, while the file stays the same one."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._idle: list[tuple[tuple[int, int], Connection]] = []
        self._writing = threading.Lock()  # SQLite's own wait for a lock sleeps, and keeps no order
        self._quick = _QuickQueries()

    def read(self, query: Query, deadline: Deadline) -> Table:
        if query.is_unchecked:
            from kavach.natives.sql.sqlite_apart import read_apart

            self._identity()
            return read_apart(self._path, query, deadline)
        with self._connection() as connection:
            return self._quick.read(connection, query, deadline)

    def read_at_once(self, query: Query) -> Table | None:
        if query not in self._quick:
            return None
        with self._connection() as connection:
            return self._quick.try_at_once(connection, query)

    def write(self, statements: list[Statement], deadline: Deadline) -> list[int]:
        first = [token.word for statement in statements[:1] for token in tokens_of(statement.text, Dialect.SQLITE)[:1]]
        with _holding(self._writing, deadline):
            if first == ["create"] and not os.path.lexists(self._path):
                open_file(self._path, may_create=True).raw.close()
            with self._connection() as connection:
                return connection.write(statements, deadline)

    def _identity(self) -> tuple[int, int]:
        with suppress(OSError):
            if S_ISREG((found := os.stat(self._path)).st_mode):
                return found.st_dev, found.st_ino
        raise Trouble("Failed", f"there is no database at {self._path}")

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        identity, connection = self._identity(), None
        with suppress(IndexError):
            while connection is None:
                was, connection = self._idle.pop()
                if was != identity:
                    connection.raw.close()
                    connection = None
        connection = connection or open_file(self._path)
        try:
            yield connection
        finally:
            if len(self._idle) < _MOST_IDLE:
                self._idle.append((identity, connection))
            else:
                connection.raw.close()

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for _, connection in idle:
            connection.raw.close()


class Memory:
    """The `Driver` of a database in memory, which lasts for the run."""

    def __init__(self, script: str = "") -> None:
        self._connection = Connection(":memory:")
        self._lock = threading.Lock()
        self._quick = _QuickQueries()
        try:
            self._connection.raw.executescript(script).connection.commit()
        except (sqlite3.Error, ValueError) as error:
            raise trouble_of(error) from None

    def read(self, query: Query, deadline: Deadline) -> Table:
        with _holding(self._lock, deadline):
            if not query.is_unchecked:
                return self._quick.read(self._connection, query, deadline)
            image = self._connection.image()
        from kavach.natives.sql.sqlite_apart import read_apart

        return read_apart(image, query, deadline)

    def read_at_once(self, query: Query) -> Table | None:
        if query not in self._quick or not self._lock.acquire(blocking=False):
            return None
        try:
            return self._quick.try_at_once(self._connection, query)
        finally:
            self._lock.release()

    def write(self, statements: list[Statement], deadline: Deadline) -> list[int]:
        with _holding(self._lock, deadline):
            return self._connection.write(statements, deadline)

    def close(self) -> None:
        if self._lock.acquire(blocking=False):  # or a cancelled call is still ending
            self._connection.raw.close()


@contextmanager
def _holding(lock: threading.Lock, deadline: Deadline) -> Iterator[None]:
    if not lock.acquire(timeout=min(deadline.left, threading.TIMEOUT_MAX)):
        raise Trouble("Unreachable", _LOCKED)
    try:
        yield
    finally:
        lock.release()
