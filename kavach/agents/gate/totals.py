"""The totals of limits, each over a window of time.

Checking one looks at no charge but those that have just left its window.
A window holds its charges oldest first, beside their sum. It is exact to the millisecond up to `_EXACT` charges. Past
that, calls that come within a thousandth of the window share a charge, which has the time of the last of them. So
memory and the store are bounded however many calls there are, and a total can only stay high slightly longer.
"""

from collections import OrderedDict, deque
from collections.abc import Iterator
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal

from kavach.agents.stores.rows import Charge, Remove
from kavach.agents.stores.write_queue import WriteQueue
from kavach.interp.tasks.tasks import Line, current
from kavach.light_dataclass import light_dataclass

EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)
ZERO = Decimal(0)
_EXACT = 1_000


@light_dataclass
class Share:
    """What some calls added to a total, while it is in a window. It is stored as a `Charge`."""

    id: int
    opened: int
    at: int
    amount: Decimal = ZERO
    calls: int = 0
    expired: bool = False


class Window:
    """The total for one value of a limit's `by`."""

    __slots__ = ("amount", "calls", "held", "line", "shares", "under_way")

    def __init__(self) -> None:
        self.shares: deque[Share] = deque()
        self.amount = ZERO
        self.calls = 0
        self.under_way = 0  # model requests whose size is not known yet
        self.held = ZERO  # the most that those can come to
        self.line = Line()  # the requests that wait for them

    def wait(self) -> None:
        """Until a request under way may have ended."""
        current().suspend(self.line)


class Total:
    """One limit's windows. `span` is in milliseconds, and None for `per event`."""

    def __init__(
        self, name: str, span: int | None, writes: WriteQueue | None, ids: Iterator[int], event: int = 0
    ) -> None:
        self._name = name
        self._span = span
        self._writes = writes
        self._ids = ids
        self._event = event
        self._windows: OrderedDict[str, Window] = OrderedDict()  # the longest unused first

    def restore(self, charge: Charge) -> None:
        """Takes stored charges, oldest first."""
        window = self._keep(charge.key)
        window.shares.append(Share(charge.id, charge.at, charge.at))
        self._move(window, window.shares[-1], Decimal(charge.amount), charge.calls)

    def window(self, key: str, now: int) -> Window:
        for oldest in [key for key, _ in zip(self._windows, range(2), strict=False)]:
            self._expire(oldest, now)
        self._expire(key, now)
        return self._windows.get(key) or Window()

    def add(self, key: str, amount: Decimal, now: int, calls: int = 1) -> Share:
        """`calls` is 0 for an amount that says nothing of how large the next will be."""
        window = self._keep(key)
        shares, span = window.shares, self._span
        if not shares or now - shares[-1].opened > (0 if len(shares) < _EXACT else span // _EXACT if span else now):
            shares.append(Share(next(self._ids), now, now))
        share = shares[-1]
        share.at = now
        self._move(window, share, amount, calls)
        self._save(key, share)
        return share

    def charged(self, key: str, amount: Decimal, at: int, now: int) -> Share | None:
        """The share that has a call of this amount from that moment, if the window still holds it."""
        shares = [share for share in self.window(key, now).shares if share.opened <= at <= share.at]
        return next((share for share in shares if share.calls > 0 and share.amount >= amount), None)

    def put_back(self, key: str, share: Share, amount: Decimal) -> None:
        """Undoes `take_back`."""
        if not share.expired:
            self._move(self._windows[key], share, amount, 1)
            self._save(key, share)

    def take_back(self, key: str, share: Share, amount: Decimal) -> None:
        """For a call that did not start after all."""
        if not share.expired:
            self._move(self._windows[key], share, amount.copy_negate(), -1)
            self._save(key, share)

    def hold(self, key: str, most: Decimal, estimate: Decimal, now: int) -> Share:
        """For a model request. The store has the estimate, which is what counts if the process dies."""
        window = self._keep(key)
        window.under_way += 1
        window.held = EXACT.add(window.held, most)
        share = Share(next(self._ids), now, now, estimate)
        self._save(key, share)
        return share

    def release(self, key: str, share: Share, most: Decimal) -> None:
        window = self._windows[key]
        window.under_way -= 1
        window.held = EXACT.subtract(window.held, most)
        if self._writes:
            self._writes.write(Remove(Charge, "id", share.id))
        wake_next(window)

    def _keep(self, key: str) -> Window:
        window = self._windows.get(key) or self._windows.setdefault(key, Window())
        self._windows.move_to_end(key)
        return window

    def _move(self, window: Window, share: Share, amount: Decimal, calls: int) -> None:
        for holder in (window, share):
            holder.amount = EXACT.add(holder.amount, amount)
            holder.calls += calls

    def _save(self, key: str, share: Share) -> None:
        if self._writes:
            self._writes.write(Charge(share.id, self._event, self._name, key, share.at, str(share.amount), share.calls))

    def _expire(self, key: str, now: int) -> None:
        window = self._windows.get(key)
        if window is None or self._span is None:
            return
        while window.shares and now - window.shares[0].at >= self._span:
            share = window.shares.popleft()
            self._move(window, share, share.amount.copy_negate(), -share.calls)
            share.expired = True
            if self._writes:
                self._writes.write(Remove(Charge, "id", share.id))
        if not window.shares and not window.under_way and not window.line:
            del self._windows[key]


def wake_next(window: Window) -> None:
    """Waiting requests are checked again one by one: each that stops waiting wakes the next."""
    if window.line:
        next(iter(window.line)).wake()
