"""The one interface through which commands and the page reach an agent's store, in a folder or in a cluster."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

from kavach.agents.stores.rows import ApprovalRow, EventRow

if TYPE_CHECKING:
    from kavach.agents.stores.postgres import PostgresStore
    from kavach.agents.stores.sqlite import SqliteStore
    from kavach.observe.timelines.changes import Kept


class Visit(ABC):
    """One look at an agent's store, beside the processes that may be running it."""

    place: str  # as a message names it
    store: SqliteStore | PostgresStore
    is_live: bool  # whether a process runs its events
    now: int  # never before a time that the agent has seen
    idle: str  # is said of an agent that is not live
    later: str  # is when that one goes on

    def requests(self, **equal: int | str) -> list[ApprovalRow]:
        return self.store.find(ApprovalRow, **equal)

    def waiting(self, **equal: int | str) -> list[ApprovalRow]:
        """The requests that can be answered."""
        return [request for request in self.requests(answer="", **equal) if request.until > self.now]

    @abstractmethod
    def sends(self, events: Collection[int]) -> dict[int, str]:
        """How each of these events was sent."""

    @abstractmethod
    def is_running(self, row: EventRow) -> bool: ...

    @abstractmethod
    def why_unfinished(self, row: EventRow) -> str: ...

    def version(self, row: EventRow) -> str:
        """Of the program that the event belongs to, where that is known."""
        return ""

    @abstractmethod
    def retry(self, row: EventRow) -> str:
        """Takes its strikes away. Gives when it will run."""

    @abstractmethod
    def remove(self, row: EventRow) -> None: ...


class Place(Protocol):
    """Where one agent keeps its store and its timelines. Each is None until the agent has made it."""

    def visit(self) -> AbstractContextManager[Visit | None]: ...

    def timelines(self) -> AbstractContextManager[Kept | None]: ...

    def add_states(self, rows: list[dict[str, Any]]) -> None:
        """Gives each timeline without an end the state that its event has now."""

    def close(self) -> None: ...
