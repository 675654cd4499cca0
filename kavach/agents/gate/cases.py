"""An agent's stored cases, as its running events read and write them."""

from collections.abc import Callable

from kavach.agents.journal.stopping import left_behind
from kavach.agents.stores.cases import let_go, storing
from kavach.agents.stores.restored import Gap, gap_in
from kavach.agents.stores.rows import Add, Case, CaseState, Change, Entry, EventRow
from kavach.agents.stores.write_queue import WriteQueue


class Cases:
    """The cases of an agent on one machine. Most methods have none, and their calls then cost no look at the store."""

    def __init__(self, writes: WriteQueue, is_stored: bool, changed: Callable[[], None]) -> None:
        self._writes = writes
        self._changed = changed
        self._is_stored = is_stored
        self._may_have_gap = True
        self._written = 0  # how far `writes` must be committed to hold every change of a case
        stored = writes.find(Case) if is_stored else []
        self._names = {case.name for case in stored}
        self._shapes = {(case.name, case.shape) for case in stored if case.shape}

    def gap(self) -> Gap | None:
        """What a restore has lost. No store is restored while it runs, so one that has no gap is asked only once."""
        gap = gap_in(self._writes.find) if self._may_have_gap else None
        self._may_have_gap = gap is not None
        return gap

    def near(self, row: EventRow, entry: Entry, ids: set[str], can_be_in_doubt: bool) -> list[Case]:
        """The cases of this method that may bind this call, and those with these `ids`, the oldest first."""
        self._writes.flush(self._written)
        found = {case.id: case for case in self._look(row, entry, ids, can_be_in_doubt) if case.name == entry.name}
        return sorted(found.values(), key=lambda case: case.at)

    def may_have(self, row: EventRow, entry: Entry) -> bool:
        """If not, no case is `near` the call.

        Only an operator who drops an event makes a case from outside this process, for its key or conversation.
        """
        return entry.name in self._names or (self._is_stored and bool(row.scope or entry.conversation))

    def _look(self, row: EventRow, entry: Entry, ids: set[str], can_be_in_doubt: bool) -> list[Case]:
        wanted = [("scope", row.case_scope), *[("id", id) for id in ids]]
        if can_be_in_doubt:
            wanted += [("conversation", entry.conversation)]
            wanted += [("shape", shape) for name, shape in self._shapes if name == entry.name and shape != entry.shape]
            wanted += [("same", entry.same), ("exact", entry.exact)] * (entry.name in self._names)
        return [case for column, value in wanted if value for case in self._writes.find(Case, **{column: value})]

    def denials_in(self, row: EventRow, name: str) -> list[Case]:
        """Of this method, in this event or under its key. Those that are to be asked about again count too."""
        if not self.may_have(row, Entry(row.id, "", name)):
            return []
        found = self._find(scope=row.case_scope, name=name)
        return [case for case in found if case.state in (CaseState.DENIED, CaseState.LIFTED)]

    def get(self, id: str) -> Case | None:
        return next(iter(self._find(id=id)), None)

    def open_in(self, event: int) -> list[Case]:
        return self._find(event=event, state=CaseState.OPEN)

    def _find(self, **equal: int | str) -> list[Case]:
        self._writes.flush(self._written)
        return self._writes.find(Case, **equal)

    def free_reserved(self, row: EventRow) -> None:
        """For an event that ends. After an edit, it may not have made a repeat that an earlier run was to make."""
        reserved = self._find(event=row.id, state=CaseState.RESERVED)
        self.change(*[change for case in reserved for change in let_go(case)])

    def put(self, case: Case, releases: bool = True) -> None:
        """With `releases`, the calls that wait for it look at it again."""
        self._names.add(case.name)
        self.change(*(storing(case) if releases else [case]))

    def leave_behind(self, row: EventRow, now: int) -> None:
        """For an event that stops. Its writes must have been committed."""
        self.change(*left_behind(self._writes.find, row, now))

    def change(self, *changes: Change) -> None:
        if changes:
            added = [change.row for change in changes if isinstance(change, Add) and isinstance(change.row, Case)]
            self._names.update(case.name for case in added)
            self._shapes.update((case.name, case.shape) for case in added if case.shape)
            self._writes.write(*changes)
            self._written = self._writes.written
            self._changed()

    def awaits_filing(self, row: EventRow, entry: Entry) -> bool:
        """Whether a call that may bind this one was cut off in another event, and has no case yet.

        On one machine, those are filed before any event runs.
        """
        return False
