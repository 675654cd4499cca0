"""How events read and write the entries of states on one machine. `cluster/states.py` has the other way.

A change does not wait for the disk. It joins the write queue, and is read from memory until it is committed. That is
safe because commits keep the order of the queue, and every effect first waits for all that was written before it.
"""

from collections.abc import Callable
from functools import partial

from kavach.agents.stores.rows import Remove
from kavach.agents.stores.states import StateRow, entries_of
from kavach.agents.stores.write_queue import WriteQueue

_MOST_UNCOMMITTED = 1_000  # changes, after which a task waits for the disk


class StateEntries:
    """The entries of one agent's states, as its events see them."""

    def __init__(self, writes: WriteQueue) -> None:
        self._writes = writes
        self._latest: dict[str, tuple[int, StateRow | None]] = {}  # the uncommitted ones, each with its change's number
        self._changes = self._committed = 0

    def get(self, id: str) -> StateRow | None:
        if id in self._latest:
            return self._latest[id][1]
        return next(iter(self._writes.find(StateRow, id=id)), None)

    def keys(self, state: str) -> list[str]:
        """As JSON, in no order."""
        stored = [row.key for row in entries_of(self._writes.find, state) if row.id not in self._latest]
        return stored + [row.key for _, row in self._latest.values() if row and row.state == state]

    def change(self, id: str, change: Callable[[StateRow | None], Callable[[], None]]) -> None:
        """`change` gets the entry, and works out what to do. It gives the function that writes that, with `put`.

        No other task of this process may be changing the entry. All that the function writes is committed together.
        """
        if self._changes - self._committed > _MOST_UNCOMMITTED:
            self._writes.sync()
        write = change(self.get(id))
        with self._writes.together():
            write()

    def put(self, id: str, row: StateRow | None) -> None:
        self._changes += 1
        self._latest[id] = self._changes, row
        self._writes.write(row or Remove(StateRow, "id", id))
        self._writes.then(partial(self._forget, id, self._changes))

    def _forget(self, id: str, number: int) -> None:
        self._committed = number
        if self._latest[id][0] == number:
            del self._latest[id]

    @property
    def has_uncommitted(self) -> bool:
        return bool(self._latest)

    def flush(self) -> None:
        """Returns once each change is safe, and no other task gets a turn meanwhile. Raises `StoreError`."""
        if self._latest:
            self._writes.flush(self._writes.written)
