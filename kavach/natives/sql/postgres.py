"""The driver for PostgreSQL.

Every call is one transaction, and its connection is wiped before another call gets it. A query is a cursor in a
read-only transaction that is rolled back, so the server itself takes nothing but one `select`.
"""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import psycopg
from psycopg import errors, postgres
from psycopg.adapt import AdaptersMap, Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.types import array, none, numeric, string
from psycopg.types import bool as booleans
from psycopg.types import datetime as dates

from kavach.check.sql_text import Dialect, Token, tokens_of
from kavach.natives.sql.postgres_unchecked import refuse_unless_held
from kavach.natives.sql.work import Deadline, JsonText, Query, Statement, Table, Trouble

Connection = psycopg.Connection[Any]

_MOST_CONNECTIONS = 10
_LONGEST_MS = 2**31 - 1
_CONNECT_SECONDS = 10
_GRACE_SECONDS = 1  # for the server to report its own timeout
_SETTINGS = (
    "set local timezone = 'UTC'; set local datestyle = 'ISO'; set local extra_float_digits = 1; "
    "set local standard_conforming_strings = on; set local cursor_tuple_fraction = 1"
)
_TAKE_ANY_TYPE = {"concat", "concat_ws", "format", "to_json", "to_jsonb"}
_TAKE_ANY_TYPE |= {"json_build_object", "jsonb_build_object", "json_build_array", "jsonb_build_array"}
_PASSING = (errors.LockNotAvailable, errors.DeadlockDetected, errors.SerializationFailure)


class _JsonLoader(Loader):
    def load(self, data: Any) -> JsonText:
        return JsonText(bytes(data).decode())


@cache
def _adapters() -> AdaptersMap:
    """Numbers, truth values, bytes, JSON and arrays are read as such, and every other type as its text."""
    adapters = AdaptersMap(types=postgres.types)
    for module in (array, booleans, none, numeric, string):
        module.register_default_adapters(adapters)
    adapters.register_dumper("datetime.date", dates.DateDumper)
    adapters.register_dumper("datetime.datetime", dates.DatetimeDumper)
    for name in ("json", "jsonb"):
        adapters.register_loader(name, _JsonLoader)
    array.register_all_arrays(adapters)
    return adapters


def _bind(statement: Statement) -> tuple[str, list[Any]]:
    """The text with `$1`, `$2` and so on, and their values."""
    statement.check(Dialect.POSTGRES)
    tokens = [*tokens_of(statement.text, Dialect.POSTGRES), *[Token("", "")] * 3]
    parts = [token.gap + token.text for token in tokens]
    values: list[Any] = []

    def placed(value: Any) -> str:
        if value is None:  # the server may find no type for a parameter
            return "null"
        is_small = type(value) is int and -(2**31) <= value < 2**31  # typed as a literal is, and not as a `smallint`
        values.append(numeric.Int4(value) if is_small else value)
        return f"${len(values)}"

    for at, token in [(at, token) for at, token in enumerate(tokens) if token.kind == "param"]:
        value = statement.params[token.text[1:]]
        is_bracketed = (tokens[at - 1].word, tokens[at + 1].word) == ("(", ")")
        word = at - 1 - is_bracketed
        if tokens[word].word != "in" or not isinstance(value, list):
            text = placed(value) + "::text" * (type(value) is str and _may_be_any_type(tokens, at))
        elif value:
            text = ", ".join(map(placed, value))
        elif tokens[word - 1].word == "not":  # `in ()` is no SQL
            parts[word - 1], parts[word], text = "", " <> all", "'{}'"
        else:
            parts[word], text = " = any", "'{}'"
        parts[at] = f"{token.gap} {text if is_bracketed or tokens[word].word != 'in' else f'({text})'}"
    return "".join(parts), values


def _may_be_any_type(tokens: list[Token], at: int) -> bool:
    """Whether the server can tell no type for the parameter here from what stands around it."""
    if tokens[at - 1].word not in ("(", ",") or tokens[at + 1].word not in (")", ","):
        return tokens[at + 1].word == "is"
    depth = 1
    while depth and at:
        at -= 1
        depth += {")": 1, "(": -1}.get(tokens[at].word, 0)
    return tokens[at - 1].word in _TAKE_ANY_TYPE


class Server:
    """The `Driver` of one address and login."""

    def __init__(self, address: str, passwords: dict[str, str]) -> None:
        try:
            given = conninfo_to_dict(address)
        except (psycopg.Error, UnicodeError) as error:
            raise Trouble("Failed", f"the address cannot be used: {_words(error)}") from None
        self._options: dict[str, Any] = {"fallback_application_name": "kavach", **given, **passwords}
        self._options["client_encoding"] = "utf8"
        self._idle: list[Connection] = []
        self._room = threading.Semaphore(_MOST_CONNECTIONS)

    def read(self, query: Query, deadline: Deadline) -> Table:
        text, values = _bind(query.statement)
        if tokens_of(text, Dialect.POSTGRES)[0].word not in ("select", "with", "values", "table", "("):
            raise Trouble("Failed", "a query can only read, with `select`: to change the database, call `execute`")
        with self._transaction("read only", deadline, is_kept=not query.is_unchecked) as connection:
            cursor = connection.cursor()
            if query.is_unchecked:
                refuse_unless_held(connection, text)
            # Asking for binary results selects the protocol in which the server takes only one statement.
            cursor.execute(f"declare result no scroll cursor for {text}", values, binary=True)
            asked = 0 if query.is_unchecked else 8
            rows = cursor.execute(f"fetch {asked} from result", binary=False).fetchall()
            table = Table([column.name for column in cursor.description or ()], Dialect.POSTGRES)
            table.add(rows)
            while len(table.rows) == asked:
                deadline.check()
                asked += (more := table.next_batch())
                if query.is_unchecked:  # any row may be huge
                    self._one_by_one(connection, more, table)
                else:
                    table.add(cursor.execute(f"fetch {more} from result", binary=False).fetchall())
            return table

    def read_at_once(self, query: Query) -> None:
        return None

    def _one_by_one(self, connection: Connection, count: int, table: Table) -> None:
        rows = connection.cursor().stream(f"fetch {count} from result")
        for row in rows:
            try:
                table.add([row])
            except Trouble:
                connection.close()  # or the rest would be read first
                raise

    def write(self, statements: list[Statement], deadline: Deadline) -> list[int]:
        bound = [_bind(statement) for statement in statements]
        with self._transaction("read write", deadline) as connection:
            counts = []
            for statement, (text, values) in zip(statements, bound, strict=True):
                deadline.check()
                cursor = connection.execute(text, values, binary=True)
                returned = cursor.fetchone() if statement.gives_id and cursor.description else None
                counts.append(statement.result(max(cursor.rowcount, 0), returned or ()))
            deadline.check()
            try:
                connection.execute("commit")
            except psycopg.Error as error:
                if connection.broken or error.sqlstate is None:  # with any other, the server has undone all
                    raise Trouble("Unknown", f"the commit was sent, and no answer came: {_words(error)}") from None
                raise
            return counts

    @contextmanager
    def _transaction(self, mode: str, deadline: Deadline, is_kept: bool = True) -> Iterator[Connection]:
        if not self._room.acquire(timeout=min(deadline.left, threading.TIMEOUT_MAX)):
            raise Trouble("Unreachable", f"all {_MOST_CONNECTIONS} connections stayed in use")
        try:
            while True:
                connection, was_idle = self._connection(deadline)
                has_begun = False
                try:
                    with _cut_at(deadline, connection), self._wiped(connection, is_kept):
                        ms = min(max(round(deadline.left * 1000), 2), _LONGEST_MS)
                        limits = f"set local statement_timeout = {ms}; set local lock_timeout = {ms * 4 // 5}"
                        connection.execute(f"begin {mode}; {limits}; {_SETTINGS}")
                        has_begun = True
                        yield connection
                    return
                except (psycopg.Error, UnicodeError) as error:
                    if has_begun or not was_idle or deadline.has_passed():
                        raise _trouble_of(error, deadline, has_begun) from None
                finally:
                    if not connection.closed:
                        self._idle.append(connection)
        finally:
            self._room.release()

    @contextmanager
    def _wiped(self, connection: Connection, is_kept: bool) -> Iterator[None]:
        """Afterwards the connection has no transaction, lock or setting left, or else it is closed."""
        try:
            yield
        finally:
            try:
                if is_kept:
                    connection.rollback()
                    connection.execute("discard all")
            except psycopg.Error:
                is_kept = False
            if not is_kept:
                connection.close()

    def _connection(self, deadline: Deadline) -> tuple[Connection, bool]:
        """One to use, and whether it has been idle, in which time the server may have ended it."""
        with suppress(IndexError):
            return self._idle.pop(), True
        options = {"connect_timeout": max(min(int(deadline.left), _CONNECT_SECONDS), 2), **self._options}
        try:
            connection = psycopg.connect(autocommit=True, prepare_threshold=None, context=_adapters(), **options)
        except psycopg.OperationalError as error:
            raise Trouble("Unreachable", _words(error)) from None
        except (psycopg.Error, UnicodeError) as error:
            raise Trouble("Failed", f"the address cannot be used: {_words(error)}") from None
        connection.cursor_factory = psycopg.RawCursor  # which takes `$1`, and leaves `%` alone
        return connection, False

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.close()


@contextmanager
def _cut_at(deadline: Deadline, connection: Connection) -> Iterator[None]:
    """Stops the server's work and ends the wait for it, if the call is cancelled or the server stays silent."""
    line = socket.socket(fileno=os.dup(connection.fileno()))
    woken, lock, is_over, was_cut = threading.Event(), threading.Lock(), False, False

    def watch() -> None:
        nonlocal was_cut
        woken.wait(min(deadline.left + _GRACE_SECONDS, threading.TIMEOUT_MAX))
        with lock, suppress(OSError):
            if was_cut := not is_over:
                with suppress(psycopg.Error):
                    connection.cancel_safe(timeout=_GRACE_SECONDS)
                line.shutdown(socket.SHUT_RDWR)

    deadline.interrupt = woken.set
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        with lock:
            is_over = True
            line.close()
        woken.set()
        if was_cut:
            connection.close()


def _trouble_of(error: Exception, deadline: Deadline, has_begun: bool) -> Trouble:
    """For an error before the commit, or one with which the server answered that."""
    state = getattr(error, "sqlstate", None) or ""
    is_lost = state.startswith(("08", "57P")) or (not state and isinstance(error, psycopg.OperationalError))
    if isinstance(error, _PASSING) or (is_lost and state != "08P01" and not (has_begun and deadline.has_passed())):
        return Trouble("Unreachable", _words(error))
    if is_lost or isinstance(error, errors.QueryCanceled):
        return Trouble("TimedOut") if deadline.left < 0.01 else Trouble("Failed", _words(error))
    return Trouble("Constraint" if isinstance(error, psycopg.IntegrityError) else "Failed", _words(error))


def _words(error: Exception) -> str:
    """On one line, and without the quoted statement, which is not as it was written."""
    if isinstance(error, psycopg.Error) and error.diag.message_primary:
        return "; ".join(filter(None, [error.diag.message_primary, error.diag.message_detail, error.diag.message_hint]))
    return " ".join(str(error).split())
