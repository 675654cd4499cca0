"""Rolling totals that all workers share. The store adds them up, and `limits` judges them as it does any other."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import reduce

from kavach.agents.cluster.fence import FencedWriteQueue, Scale, Weight
from kavach.agents.cluster.rooms import SharedRooms
from kavach.agents.gate.tallies import EXACT, NOTHING, Spent, Tally
from kavach.agents.gate.totals import (
    SPANS,
    Plan,
    Sources,
    Total,
    Totals,
    Window,
    held_by,
    sources_of,
    tiers_of,
    wake_next,
)
from kavach.agents.stores.rows import KEPT_FOR_MS, Charge, Remove
from kavach.agents.stores.running import Hold
from kavach.check import tree
from kavach.interp.tasks.clock import NS_PER_MS
from kavach.interp.tasks.tasks import current

_POLL_NS = 50 * NS_PER_MS
_CHARGED = """
    SELECT at FROM @.charges WHERE event = 0 AND bucket = @.hashed(%s) || @.hashed(%s) AND at >= %s GROUP BY at
    HAVING min(coalesce(nullif(opened, 0), at)) <= %s AND sum(calls) > 0 AND sum(value) >= %s ORDER BY at LIMIT 1"""


class SharedWindow(Window):
    """A shared total for one value of `by`, as last read. Of the calls that wait here, one at a time reads it again."""

    _is_polling = False
    weight: Weight

    def set(self, weight: Weight) -> None:
        self.weight = weight

    def wait(self) -> None:
        if not self._is_polling:
            self._is_polling = True
            current().scheduler.set_timer(_POLL_NS, self._poll)
        super().wait()

    def _poll(self) -> None:
        self._is_polling = False
        wake_next(self)


Weighed = Mapping[tuple[str, str], SharedWindow]
"""The windows that are locked now, by total and key."""


class SharedTally(Tally):
    """A tally in a cluster. Each change is a charge of its own, so a call ends with no lock."""

    def __init__(self, name: str, writes: FencedWriteQueue, ids: Iterator[int], event: int) -> None:
        self._name = name
        self._writes = writes
        self._ids = ids
        self._holder = event

    def add(self, key: str, spent: Spent, now: int) -> None:
        self._writes.write(spent.as_charge(next(self._ids), 0, self._name, key, now))

    def amend(self, key: str, spent: Spent, at: int) -> None:
        self.add(key, spent, at)

    def charged(self, key: str, amount: Decimal, at: int) -> int | None:
        return next((row[0] for row in self._writes.store.query(_CHARGED, self._name, key, at, at, amount)), None)

    def hold(self, key: str, estimate: Decimal, now: int) -> int:
        charge = Spent(estimate).as_charge(id := next(self._ids), 0, self._name, key, now)
        self._writes.write(charge, Hold(id, self._holder, self._name, key, str(estimate)))
        return id

    def release(self, id: int) -> None:
        self._writes.write(Remove(Charge, "id", id), Remove(Hold, "id", id))


class SharedTotal(Total):
    """A limit's total in a cluster."""

    def __init__(self, limit: tree.Limit, sources: Sources, tallies: Mapping[str, Tally], weighed: Weighed) -> None:
        super().__init__(limit, sources, tallies)
        self._name = limit.total
        self._weighed = weighed

    def window(self, keys: tuple[str, ...], now: int) -> Window:
        window, weights = self._weighed[self._name, min(keys)], [self._weighed[self._name, key].weight for key in keys]
        window.spent = reduce(Spent.plus, [Spent(w.amount, w.calls, w.output) for w in weights], NOTHING)
        window.under_way = sum([weight.under_way for weight in weights])
        window.held = reduce(EXACT.add, [weight.held for weight in weights])
        return window

    def count_under_way(self, keys: tuple[str, ...], requests: int, held: Decimal) -> None:
        """The store counts them, by their holds."""


def shared_totals(
    limits: list[tree.Limit], plan: Plan, writes: FencedWriteQueue, ids: Iterator[int], event: int, weighed: Weighed
) -> Totals:
    """The totals that one attempt shares with others. It also tells the attempt's store how to weigh each."""
    rolling = [limit for limit in limits if limit.window in SPANS]
    tiers = tiers_of(rolling, plan, KEPT_FOR_MS)
    tallies = {name: SharedTally(name, writes, ids, event) for name in tiers}
    for limit in rolling:
        read, lock = sources_of(limit, plan).read, f"{limit.target.partition('.')[0]} {limit.measure}"
        spans = sorted({span for name in read for span in tiers[name]})
        writes.store.scales[limit.total] = Scale(lock, list(read), spans)
    totals: Totals = {limit.total: SharedTotal(limit, sources_of(limit, plan), tallies, weighed) for limit in rolling}
    if held := held_by(limits):
        totals.update(dict.fromkeys(held, SharedRooms(writes.store, ids)))
    return totals
