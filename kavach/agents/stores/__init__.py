"""Stores: where an agent keeps its rows, in SQLite or in PostgreSQL, behind one interface."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

from kavach.agents.stores.past_calls import Found
from kavach.agents.stores.rows import Change, R, Update
from kavach.extras import needs_extra
from kavach.interp.errors import NotDone


class StoreError(NotDone):
    """A store cannot be used. The message names it and the cause."""


class Locked(StoreError):
    """Another connection is writing to the store."""


class Unreachable(StoreError):
    """A server that may come back. With `maybe_done`, what was asked of it may have been done."""

    def __init__(self, server: str, why: str, maybe_done: bool = False) -> None:
        super().__init__(f"{server} can't be reached: {why}")
        self.server, self.why, self.maybe_done = server, why, maybe_done


class Find(Protocol):
    """A store's `find`."""

    def __call__(self, table: type[R], **equal: int | str) -> list[R]: ...


class Store(Protocol):
    """The rows of one agent."""

    def commit(self, changes: Sequence[Change]) -> None:
        """Makes all the changes, in order and durably, or none. One thread at a time may call it."""

    def find(self, table: type[R], **equal: int | str) -> list[R]:
        """The committed rows with these values, in the order of their keys."""

    def first(self, table: type[R], most: int, column: str, low: int, high: int, **equal: int | str) -> list[R]:
        """Of those whose `column` is from `low` to `high`, the `most` with the lowest. It pages through many rows."""

    def count(self, table: type[R], **equal: int | str) -> int: ...

    def read(self, sql: str, *values: int | str) -> list[tuple[Any, ...]]:
        """The rows of a query. `?` stands for a value, and `@.` comes before a table.

        `INDEXED BY` is for SQLite alone, and `@.hashed(text)` for PostgreSQL, which indexes long texts by their hashes.
        """

    def past_calls(self, history: str, key: str, since: int, seen: str) -> Found:
        """Those of a history for one key that started after `since`. `seen` is from the last such read, or empty."""

    def stopped(self) -> int:
        """How many events are stopped or set aside."""

    def close(self) -> None: ...


class AnswerStore(Protocol):
    """A store as those have it who answer requests."""

    @property
    def find(self) -> Find: ...

    def commit(self, changes: Sequence[Change]) -> None: ...

    def update(self, change: Update) -> bool:
        """Commits it, and says whether any row had the values in `where`."""


@contextmanager
def needing_the_cluster_extra() -> Iterator[None]:
    """For the imports of a cluster's modules."""
    try:
        yield
    except ImportError:
        raise StoreError(needs_extra("`[cluster]`", "cluster")) from None
