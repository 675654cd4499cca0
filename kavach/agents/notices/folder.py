"""A notifier's connection to a store on one machine."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import monotonic_ns, time_ns
from typing import Any

from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import Change
from kavach.agents.stores.sqlite_file import connect
from kavach.agents.stores.statements import statements


class FolderConnection:
    """It is apart from the agent's, whose reads must never wait. The agent holds the folder, so it has every turn."""

    def __init__(self, path: str, now: int) -> None:
        self._path = path
        self._ahead = now - monotonic_ns() // 1_000_000
        self._database: sqlite3.Connection | None = None

    def take_turn(self) -> bool:
        return True

    def now(self) -> int:
        """Like the agent's, it does not go back with the clock."""
        elapsed = monotonic_ns() // 1_000_000
        self._ahead = max(self._ahead, time_ns() // 1_000_000 - elapsed)
        return self._ahead + elapsed

    def read(self, sql: str, *values: int | str) -> list[tuple[Any, ...]]:
        with self._opened() as database:
            return database.execute(sql.replace("@.", ""), values).fetchall()

    def commit(self, changes: Sequence[Change]) -> None:
        """It does not wait for the disk, as that would hold the agent's commits up. A power cut may repeat a notice."""
        prepared = list(statements(changes))
        with self._opened() as database, database:
            database.execute("BEGIN IMMEDIATE")
            for sql, values in prepared:
                database.execute(sql, values)

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            self._database = self._database or connect(self._path, "synchronous = NORMAL", "secure_delete = ON")
            yield self._database
        except sqlite3.Error as error:
            raise StoreError(f"the store {self._path} can't be used: {error}") from None
