"""The one interface through which commands and the page reach an agent's store, in a folder or in a cluster."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from kavach.agents import answers
from kavach.agents.events.cancelling import given_up
from kavach.agents.stores.cases import CutOff, changing, cut_off, denials, key_row
from kavach.agents.stores.restored import spent_mark
from kavach.agents.stores.rows import (
    PAUSED,
    RETRIED,
    Answer,
    ApprovalRow,
    Case,
    CaseState,
    Change,
    Entry,
    EventRow,
    Order,
)

if TYPE_CHECKING:
    from kavach.agents.stores.postgres import PostgresStore
    from kavach.agents.stores.sqlite import SqliteStore
    from kavach.observe.timelines.changes import Kept

WHY_PARKED = {
    "waiting": "it is parked until its wait ends",
    "sleeping": "it waits for a timer",
    PAUSED: "it waits for a pause to end",
}


class Visit(ABC):
    """One look at an agent's store, beside the processes that may be running it."""

    place: str  # as a message names it
    store: SqliteStore | PostgresStore
    is_live: bool  # whether a process runs its events
    may_have_orphans = False  # requests of events that had no journal, and so ended with their process
    now: int  # never before a time that the agent has seen
    idle: str  # is said of an agent that is not live
    later: str  # is when that one goes on

    def requests(self, **equal: int | str) -> list[ApprovalRow]:
        """Calls in doubt are among them."""
        return answers.requests(self.store.find, self.now, self.unfiled_doubts(), **equal)

    def waiting(self, **equal: int | str) -> list[ApprovalRow]:
        """The requests that can be answered. Given `answer` beside `event`, SQLite would go through all that wait."""
        found = self.requests(**equal) if "event" in equal else self.requests(answer="", **equal)
        return [request for request in found if not request.answer and request.until > self.now]

    def answer(self, request: ApprovalRow, answer: Answer) -> bool:
        """Whether it was the first, and in time."""
        for each in [each for each in self._unfiled if each.case.id == request.about]:
            self.store.commit(each.changes)
        return answers.give(self.store, request, answer, self.now)

    def why_stopped(self, event: int) -> str:
        """Empty unless its last run could not go on, as after an edit, and nobody has asked for another try."""
        return next((row.note for row in self.store.find(EventRow, id=event) if row.note != RETRIED), "")

    def doubts(self) -> list[Case]:
        """The calls that may have happened unseen, the oldest first."""
        found = {case.id: case for case in self.store.find(Case, state=CaseState.OPEN)}
        found |= {each.case.id: each.case for each in self._unfiled}
        return sorted(found.values(), key=lambda case: (case.event, case.at))

    def unfiled_doubts(self) -> list[Case]:
        """Those of them that are not stored as open yet."""
        return [each.case for each in self._unfiled]

    @cached_property
    def _unfiled(self) -> list[CutOff]:
        """The cases of calls that a crash has cut off, and that no process has filed since.

        Each is dated by its call, so that it is the same question at every visit.
        """
        found = cut_off(self.store.find, self.cut_off_entries(), self.now)
        unfiled = [each for each in found if each.changes]
        return [each._replace(case=each.case._replace(quiet_until=0, at=each.entry.at)) for each in unfiled]

    def lift_denials(self, row: EventRow) -> list[Case]:
        """Their calls are asked about again."""
        tried = {entry.case_id for entry in self.store.find(Entry, event=row.id) if entry.case_id}
        found = [case for id in sorted(tried) for case in self.store.find(Case, id=id) if case.scope != row.case_scope]
        found += self.store.find(Case, scope=row.case_scope)
        denied = [case for case in found if case.state == CaseState.DENIED]
        waiting = {request.event for case in denied for request in self.store.find(ApprovalRow, about=case.id)}
        others = [other for event in waiting - {row.id} for other in self.store.find(EventRow, id=event)]
        theirs = [case for other in others for case in self._denials(other)]  # which stand
        self.store.commit([*theirs, *[changing(case, case._replace(state=CaseState.LIFTED)) for case in denied]])
        return denied

    def drop(self, row: EventRow, entry: Sequence[Change] = ()) -> None:
        """Gives up an event and frees its key. Its doubts and denials stand, and its key gives the same call keys."""
        key = [key_row(row)._replace(is_free=1)] * row.has_lasting_key
        is_spent = any(each.is_of_a_state or each.is_signal for each in self.store.find(Entry, event=row.id))
        self.remove(row, [*given_up(self.store.find, row, self.now), *key, *[spent_mark(row.id)] * is_spent, *entry])

    def _denials(self, row: EventRow) -> list[Case]:
        return denials(self.store.find, row, self.store.find(Entry, event=row.id), self.now)

    def forget(self, row: EventRow, entry: Sequence[Change] = ()) -> None:
        """Drops an event that has ended. Its key then counts as new, with call keys of its own."""
        self.remove(row, [key_row(row)._replace(is_free=1, round=row.round + 1), *entry])

    @abstractmethod
    def cut_off_entries(self) -> list[Entry]:
        """Those that were under way in a process that is gone."""

    @abstractmethod
    def is_running(self, row: EventRow) -> bool: ...

    @abstractmethod
    def why_unfinished(self, row: EventRow) -> str: ...

    @abstractmethod
    def parked_as(self, row: EventRow) -> str:
        """Empty unless it is parked."""

    @abstractmethod
    def under_way(self, event: int | None = None) -> list[Entry]:
        """The calls that a live process has started and not ended."""

    @abstractmethod
    def carry_out(self, order: Order) -> None:
        """Returns once the event of this stored order has ended, in one way or another."""

    @abstractmethod
    def end_timeline(self, row: EventRow, order: Order) -> None:
        """Of a cancelled event."""

    @abstractmethod
    def retry(self, row: EventRow, entry: Sequence[Change] = ()) -> str:
        """Takes its strikes away. Gives when it will run."""

    @abstractmethod
    def remove(self, row: EventRow, changes: list[Change]) -> None:
        """Removes the event, and with that makes these changes."""


class Place(Hashable, Protocol):
    """Where one agent keeps its store and its timelines. Each is None until the agent has made it."""

    def visit(self) -> AbstractContextManager[Visit | None]: ...

    def timelines(self) -> AbstractContextManager[Kept | None]: ...

    def add_states(self, rows: list[dict[str, Any]]) -> None:
        """Gives each timeline the state that its event has now."""

    def close(self) -> None: ...
