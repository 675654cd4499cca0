"""A notifier's connection to a cluster's store, on which one worker at a time has the turn to send.

The turn is an advisory lock, and all its holder's statements run in the session that holds it. The server ends that
session if the worker dies or falls silent. Another then takes the turn, and the first can change nothing more.
"""

from collections.abc import Sequence
from time import monotonic_ns
from typing import Any

from kavach.agents.stores.database import Session
from kavach.agents.stores.postgres import PostgresStore, steps
from kavach.agents.stores.rows import Change


class SharedConnection:
    """Only the worker that has the turn keeps a session for it."""

    def __init__(self, store: PostgresStore, patience_ms: int) -> None:
        self._store = store
        self._patience_ms = patience_ms
        self._lock = f"{store.schema} notices"
        self._session: Session | None = None
        self._ahead = 0

    def take_turn(self) -> bool:
        if not self._store.run("SELECT pg_try_advisory_xact_lock(hashtextextended(%s, 0))", self._lock)[0][0]:
            return False
        self._session = self._store.database.connect()
        self.read("SELECT set_config('idle_session_timeout', ?, false)", str(self._patience_ms))
        [(has_turn,)] = self.read("SELECT pg_try_advisory_lock(hashtextextended(?, 0))", self._lock)
        if not has_turn:
            self.close()
        return bool(has_turn)

    def now(self) -> int:
        """By the database's clock."""
        if not self._ahead:
            self._ahead = self.read("SELECT @.now_ms()")[0][0] - monotonic_ns() // 1_000_000
        return self._ahead + monotonic_ns() // 1_000_000

    def read(self, sql: str, *values: int | str) -> list[tuple[Any, ...]]:
        assert self._session is not None
        return self._store.run(sql.replace("?", "%s"), *values, session=self._session)

    def commit(self, changes: Sequence[Change]) -> None:
        self.read("SELECT @.apply(?)", steps(changes))

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._session, self._ahead = None, 0
