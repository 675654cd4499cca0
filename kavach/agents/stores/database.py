"""Connections to PostgreSQL, whose errors become `StoreError`s that name the server and quote no value.

`psycopg_pool` would hide why a connection cannot be made behind a timeout, and users need that cause.
"""

import os
import re
import selectors
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from queue import SimpleQueue
from time import monotonic
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from kavach.agents.settings import Cluster
from kavach.agents.stores import StoreError, Unreachable

OLDEST = 14
_MOST_CONNECTIONS = 4
_MOST_CURSORS = 50  # of a connection
_NETWORK = {  # unless the address says otherwise, a server that falls silent is given up in about ten seconds
    "application_name": "kavach",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}
_SESSION = """
SELECT set_config('idle_in_transaction_session_timeout', %s, false),
    set_config('default_transaction_isolation', 'read committed', false),
    set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)
"""
_PASSING = ("08", "25", "40", "53", "55", "57", "58")  # classes of SQLSTATE, after which a second try may work
_ESCAPES = {"\0": "\1\1", "\1": "\1\2"}  # PostgreSQL's text holds no NUL; these keep the order


def escaped(value: Any) -> Any:
    if isinstance(value, str) and ("\0" in value or "\1" in value):
        return value.replace("\1", _ESCAPES["\1"]).replace("\0", _ESCAPES["\0"])
    return value


def _unescaped(value: Any) -> Any:
    if isinstance(value, str) and "\1" in value:
        return re.sub("\1([\1\2])", lambda found: chr(ord(found[1]) - 1), value)
    return value


class Session:
    """One connection, in which each statement commits by itself until one says `BEGIN`."""

    def __init__(self, connection: psycopg.Connection[Any], name: str) -> None:
        self.connection = connection
        self._name = name
        # A cursor that runs the same object again keeps its converters.
        self._cursor = lru_cache(_MOST_CURSORS)(lambda sql: (connection.cursor(), sql.encode()))
        self._selector = selectors.DefaultSelector()
        self._selector.register(connection.fileno(), selectors.EVENT_READ)

    def run(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        try:
            cursor, statement = self._cursor(sql)
            result = cursor.execute(statement, [escaped(value) for value in values] or None).pgresult
            assert result is not None
            rows = cursor.fetchall() if result.nfields else []
            result.clear()
            return [tuple(map(_unescaped, row)) for row in rows]
        except psycopg.Error as error:
            cause = error.diag.message_primary or _first_line(error)
            if self.connection.closed or (error.sqlstate or "").startswith(_PASSING):
                raise Unreachable(self._name, cause, self.connection.closed) from None
            raise StoreError(f"{self._name} can't be used: {cause}") from None

    @property
    def is_open(self) -> bool:
        """A server says nothing to an idle client but goodbye."""
        return not self.connection.closed and not self._selector.select(0)

    def close(self) -> None:
        self._selector.close()
        self.connection.close()


class Database:
    """A pool of connections, for any thread. The server ends a transaction that is silent for `patience_ms`."""

    def __init__(self, address: str, variable: str = "the address", patience_ms: int = 10_000) -> None:
        try:
            given = {name: str(value) for name, value in conninfo_to_dict(address).items()}
        except psycopg.Error:  # whose words may quote the password
            raise StoreError(
                f"{variable} is no PostgreSQL address, such as `postgresql://user@host/database`"
            ) from None
        self._parameters: dict[str, Any] = _NETWORK | given | {"client_encoding": "UTF8"}
        place = f"{given.get('host', 'localhost')}:{given.get('port', '5432')}".rpartition("@")[2]
        self.name = f"the store (PostgreSQL at {place})"
        self._patience_ms = patience_ms
        self._idle: list[Session] = []
        self._free: SimpleQueue[None] = SimpleQueue()  # an item for each connection that is not in use
        for _ in range(_MOST_CONNECTIONS):
            self._free.put(None)
        self._asked: dict[Session, float] = {}  # when each that is in use was taken
        self._timed_out: tuple[float, str] = 0, ""  # until when no connection is tried, and why

    def longest_wait(self) -> float:
        """In seconds. A server that is frozen, on a machine that is not, trips no timeout."""
        return monotonic() - min(self._asked.copy().values(), default=monotonic())

    def break_off(self) -> None:
        """Fails the statements that other threads wait for."""
        for session in self._asked.copy():
            with suppress(OSError, psycopg.Error), socket.socket(fileno=os.dup(session.connection.fileno())) as line:
                line.shutdown(socket.SHUT_RDWR)

    def run(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        with self.session() as session:
            return session.run(sql, *values)

    @contextmanager
    def session(self) -> Iterator[Session]:
        """One that is left in a transaction is closed, which rolls that back."""
        self._free.get()
        try:
            session = self._reused() or self.connect()
            self._asked[session] = monotonic()
            try:
                yield session
            finally:
                del self._asked[session]
                if session.connection.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                    self._idle.append(session)
                else:
                    session.close()
        finally:
            self._free.put(None)

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        with self.session() as session:
            session.run("BEGIN")
            yield session
            session.run("COMMIT")

    def connect(self) -> Session:
        """One for the caller alone."""
        until, why = self._timed_out
        if monotonic() < until:  # or each of a thousand sends would wait for a timeout of its own
            raise Unreachable(self.name, why)
        try:
            connection = psycopg.connect(autocommit=True, **self._parameters)
        except psycopg.Error as error:
            why = _first_line(error)
            if isinstance(error, psycopg.errors.ConnectionTimeout):
                self._timed_out = monotonic() + 1, why
            raise Unreachable(self.name, why) from None
        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            if connection.info.server_version < OLDEST * 10_000:
                raise StoreError(f"{self.name} is too old: a cluster needs PostgreSQL {OLDEST} or later")
            (session := Session(connection, self.name)).run(_SESSION, str(self._patience_ms))
            on_failure.pop_all()
        return session

    def close(self) -> None:
        while session := self._reused():
            session.close()

    def _reused(self) -> Session | None:
        while True:
            try:
                session = self._idle.pop()
            except IndexError:
                return None
            if session.is_open:
                return session
            session.close()


def database_of(cluster: Cluster, variables: Mapping[str, str] = {}) -> Database:
    """`variables` are those of `.env`, for a command that does not put them in its environment."""
    name = cluster.postgres_env
    if not (address := os.environ.get(name, variables.get(name, "")).strip()):
        example = "such as `postgresql://user@host/database`"
        raise StoreError(f"`[cluster]` needs PostgreSQL's address, {example}, in the variable {name} or in `.env`")
    return Database(address, name, cluster.heartbeat * 1000)


def _first_line(error: psycopg.Error) -> str:
    return str(error).partition("\n")[0].rpartition(" failed: ")[2].removeprefix("FATAL:").strip()
