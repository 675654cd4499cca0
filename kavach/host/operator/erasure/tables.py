"""Searches the tables of a SQLite file or of a PostgreSQL schema, with the same SQL.

In a statement, `@.` stands before a table's name and `?` for a value.
"""

from __future__ import annotations

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any

from kavach.agents.stores import StoreError
from kavach.agents.stores.sqlite_file import connect
from kavach.host.operator.erasure.wanted import Wanted

if TYPE_CHECKING:
    from kavach.agents.stores.postgres import PostgresStore

Values = tuple[Any, ...]

_PAGE = 500
_PATIENCE = 10  # seconds


class Tables(ABC):
    """The tables of a store, or of its timelines."""

    place: str  # as a message names them
    like: str  # the operator that compares without letter case
    timelines: str  # these three name the tables of timelines, and what tells an event's steps apart
    steps: str
    step_id: str

    @abstractmethod
    def run(self, sql: str, *values: object) -> list[Values]: ...

    @abstractmethod
    def each(self, sql: str, *values: object) -> Iterator[Values]:
        """For a query that may have more rows than fit in memory."""

    @abstractmethod
    def text_columns(self) -> dict[str, list[str]]:
        """By table."""

    def compact(self) -> bool:
        """Overwrites what has been deleted, if that is ours to do. False if another process is in the way."""
        return True

    def holding(self, wanted: Wanted, selected: str, table: str, *columns: str) -> Iterator[Values]:
        """The rows that may have the value in one of these columns."""
        has_all = [" AND ".join([f"{column} {self.like} ?"] * len(wanted.anchors)) or "1 = 1" for column in columns]
        patterns = [f"%{anchor}%" for _ in columns for anchor in wanted.anchors]
        return self.each(f"SELECT {selected} FROM @.{table} WHERE ({') OR ('.join(has_all)})", *patterns)

    def among(self, sql: str, values: Collection[int] | Collection[str]) -> list[Values]:
        """Runs a statement that ends with `IN` for these values."""
        listed: Sequence[object] = list(values)
        pages = [listed[start : start + _PAGE] for start in range(0, len(listed), _PAGE)]
        return [row for page in pages for row in self.run(f"{sql} ({', '.join('?' * len(page))})", *page)]


class FileTables(Tables):
    """A SQLite file, which its agent may be using."""

    like, timelines, steps, step_id = "LIKE", "events", "steps", "id"

    def __init__(self, path: str) -> None:
        self.place = path
        with self._naming():
            self._database = connect(path, "secure_delete = ON", "foreign_keys = ON", "synchronous = FULL")

    def close(self) -> None:
        self._database.close()

    def run(self, sql: str, *values: object) -> list[Values]:
        return list(self.each(sql, *values))

    def each(self, sql: str, *values: object) -> Iterator[Values]:
        with self._naming():
            yield from self._database.execute(sql.replace("@.", ""), values)

    def text_columns(self) -> dict[str, list[str]]:
        columns = "sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND lower(c.type) = 'text'"
        return _grouped(self.run(f"SELECT t.name, c.name FROM {columns}"))

    def compact(self) -> bool:
        """Even with `secure_delete`, a page may keep copies of rows that have moved. So all pages are made anew."""
        self.run("VACUUM")
        self.run("PRAGMA busy_timeout = 100")  # the agent cannot write while a checkpoint waits
        give_up = monotonic() + _PATIENCE
        while (is_busy := self.run("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]) and monotonic() < give_up:
            sleep(0.05)
        self.run(f"PRAGMA busy_timeout = {_PATIENCE * 1000}")
        return not is_busy

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise StoreError(f"{self.place} can't be used: {error}") from None


class SchemaTables(Tables):
    """An agent's schema in a cluster."""

    like, timelines, steps, step_id = "ILIKE", "timelines", "timeline_steps", "place"

    def __init__(self, store: PostgresStore, place: str) -> None:
        self._store, self.place = store, place

    def run(self, sql: str, *values: object) -> list[Values]:
        return self._store.run(sql.replace("?", "%s"), *values)

    def each(self, sql: str, *values: object) -> Iterator[Values]:
        with closing(self._store.database.connect()) as session:  # a long wait on the pool would count as an outage
            session.run("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10min'")
            self._store.run(f"DECLARE found CURSOR FOR {sql.replace('?', '%s')}", *values, session=session)
            while page := session.run(f"FETCH {_PAGE} FROM found"):
                yield from page

    def text_columns(self) -> dict[str, list[str]]:
        columns = "information_schema.columns WHERE table_schema = ? AND data_type = 'text'"
        return _grouped(self.run(f"SELECT table_name::text, column_name::text FROM {columns}", self._store.schema))


def _grouped(pairs: list[Values]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for table, column in sorted(pairs):
        columns.setdefault(table, []).append(column)
    return columns
