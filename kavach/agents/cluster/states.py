"""The entries of states, which all workers share.

A worker reads an entry, works the change out, and commits it with its journal entry only if the value is still the
same. That is one statement, so a frozen worker holds no lock. One that loses the race leaves a claim, for which
younger changes wait, so none starves. A claim only orders the tries, and runs out by itself.
"""

from collections.abc import Callable
from time import monotonic

from kavach.agents.cluster.fence import FencedWriteQueue, Unless
from kavach.agents.stores.rows import Remove
from kavach.agents.stores.state_entries import StateEntries
from kavach.agents.stores.states import StateRow
from kavach.interp.tasks.tasks import sleep

_SHORTEST_CLAIM_MS = 250
_FIRST_WAIT, _LONGEST_WAIT = 0.002, 0.05  # seconds, behind another's claim


class SharedEntries(StateEntries):
    """The entries as one attempt sees them. A change is committed at once, so nothing is read from memory."""

    _writes: FencedWriteQueue

    def __init__(self, writes: FencedWriteQueue, now: Callable[[], int]) -> None:
        super().__init__(writes)
        self._now = now

    def keys(self, state: str) -> list[str]:
        sql = "SELECT key FROM @.states WHERE id > %s AND id < %s"
        return [key for (key,) in self._writes.store.query(sql, f"{state} ", f"{state}!")]

    def change(self, id: str, change: Callable[[StateRow | None], Callable[[], None]]) -> None:
        since, wait, longest_try = self._now(), _FIRST_WAIT, 0.0
        while True:
            began = monotonic()
            write = change(row := self.get(id))
            longest_try = max(longest_try, monotonic() - began)
            claim_ms = _SHORTEST_CLAIM_MS + round(longest_try * 3_000)  # enough for the next try
            answer = self._writes.commit_unless(Unless(id, row.value if row else None, since, claim_ms), write)
            if answer == "done":
                return
            if answer == "behind":
                sleep(wait := min(wait * 1.5, _LONGEST_WAIT))

    def put(self, id: str, row: StateRow | None) -> None:
        self._writes.write(row or Remove(StateRow, "id", id))
