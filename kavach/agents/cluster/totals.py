"""Rolling totals that all workers share. The store adds them up, and `limits` judges them as it does any other."""

from collections.abc import Iterator, Mapping
from decimal import Decimal

from kavach.agents.cluster.fence import FencedWriteQueue, Weight
from kavach.agents.gate.totals import Share, Total, Window, wake_next
from kavach.agents.stores.rows import Charge, Hold, Remove
from kavach.interp.tasks.clock import NS_PER_MS
from kavach.interp.tasks.tasks import current

_POLL_NS = 50 * NS_PER_MS


class SharedWindow(Window):
    """A shared total for one value of `by`, as last read. Of the calls that wait here, one at a time reads it again."""

    _is_polling = False

    def set(self, weight: Weight) -> None:
        _, self.amount, self.calls, self.under_way, self.held = weight

    def wait(self) -> None:
        if not self._is_polling:
            self._is_polling = True
            current().scheduler.set_timer(_POLL_NS, self._poll)
        super().wait()

    def _poll(self) -> None:
        self._is_polling = False
        wake_next(self)


class SharedTotal(Total):
    """A limit's total in a cluster. A call has its own charge, and ends with no lock. `weighed` windows are locked."""

    def __init__(
        self,
        name: str,
        writes: FencedWriteQueue,
        ids: Iterator[int],
        event: int,
        weighed: Mapping[tuple[str, str], Window],
    ) -> None:
        super().__init__(name, None, writes, ids)
        self._write = writes.write
        self._query = writes.store.query
        self._holder = event
        self._weighed = weighed

    def window(self, key: str, now: int) -> Window:
        return self._weighed[self._name, key]

    def add(self, key: str, amount: Decimal, now: int, calls: int = 1) -> Share:
        self._save(key, share := Share(next(self._ids), now, now, amount, calls))
        return share

    def charged(self, key: str, amount: Decimal, at: int, now: int) -> Share | None:
        mine = "event = 0 AND bucket = @.hashed(%s) || @.hashed(%s) AND at = %s"
        [(found, calls)] = self._query(
            f"SELECT sum(value), sum(calls) FROM @.charges WHERE {mine}", self._name, key, at
        )
        return Share(0, at, at) if calls and found >= amount else None

    def put_back(self, key: str, share: Share, amount: Decimal) -> None:
        self.add(key, amount, share.at)

    def take_back(self, key: str, share: Share, amount: Decimal) -> None:
        """By a charge of the opposite amount, since another worker may have merged the first with others."""
        self.add(key, amount.copy_negate(), share.at, calls=-1)

    def hold(self, key: str, most: Decimal, estimate: Decimal, now: int) -> Share:
        share = self.add(key, estimate, now, calls=0)
        self._write(Hold(share.id, self._holder, self._name, key, str(most)))
        return share

    def release(self, key: str, share: Share, most: Decimal) -> None:
        self._write(Remove(Charge, "id", share.id), Remove(Hold, "id", share.id))
