"""Tallies: the stored charges from which limits add up their totals.

A tally is for one method and one thing to measure, and belongs to no limit. A limit's total is the sum, over its
window, of the tallies of the methods that it binds. So editing its window or its target changes only what it reads.

A check looks at no charge but those that have just left a window. For each key a tally has one tier for each window
that is in use, and one for the rest of the month. A charge moves down the tiers as it ages. A tier is exact to the
millisecond up to `_EXACT` charges. Past that, calls that come within a thousandth of its window share a charge, which
has the time of the last of them. So memory and the store are bounded however many calls there are, and a total can only
stay high slightly longer.
"""

from collections import OrderedDict, deque
from collections.abc import Iterator, Sequence
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal
from itertools import islice
from typing import Protocol

from kavach.agents.stores.rows import Charge, Remove, Update
from kavach.agents.stores.write_queue import WriteQueue
from kavach.light_dataclass import light_dataclass
from kavach.named_tuple import NamedTuple

EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)
ZERO = Decimal(0)
_EXACT = 1_000
_CHANGING = ("at", "amount", "calls", "opened", "output")  # the columns of a charge that more calls can change


class Spent(NamedTuple):
    """What some calls came to. An amount with no `calls` says nothing of how large the next will be."""

    amount: Decimal = ZERO
    calls: int = 0
    output: Decimal = ZERO  # the part of `amount` that models' answers make up

    def plus(self, other: "Spent") -> "Spent":
        output = EXACT.add(self.output, other.output) if other.output else self.output
        return Spent(EXACT.add(self.amount, other.amount), self.calls + other.calls, output)

    @property
    def negated(self) -> "Spent":
        return Spent(EXACT.minus(self.amount), -self.calls, EXACT.minus(self.output))

    def as_charge(self, id: int, event: int, tally: str, key: str, at: int, opened: int = 0) -> Charge:
        return Charge(id, event, tally, key, at, str(self.amount), self.calls, opened, str(self.output or ""))


NOTHING = Spent()


class Tally(Protocol):
    """The charges of one method for one measure, by the value of `by`."""

    def add(self, key: str, spent: Spent, now: int) -> None: ...

    def amend(self, key: str, spent: Spent, at: int) -> None:
        """Adds to the charge of that moment, to take a call back or to undo that."""

    def charged(self, key: str, amount: Decimal, at: int) -> int | None:
        """The time of the charge that has a call of this amount from that moment, if there is one."""

    def hold(self, key: str, estimate: Decimal, now: int) -> int:
        """For a model request. The store has the estimate, which is what counts if the process dies."""

    def release(self, id: int) -> None:
        """Takes what `hold` gave."""


@light_dataclass
class _Share:
    """A charge in memory."""

    id: int
    opened: int
    at: int
    spent: Spent


class _Tier:
    """The shares that are inside one window and outside the shorter ones, oldest first, beside their sum."""

    __slots__ = ("shares", "span", "spent")

    def __init__(self, span: int) -> None:
        self.span = span
        self.shares: deque[_Share] = deque()
        self.spent = NOTHING


class LocalTally(Tally):
    """A tally that only this process adds to. `spans` are in milliseconds, shortest first. One event's never ends."""

    def __init__(
        self, name: str, spans: Sequence[int], writes: WriteQueue | None, ids: Iterator[int], event: int = 0
    ) -> None:
        self._name = name
        self._spans = spans
        self._writes = writes
        self._ids = ids
        self._event = event
        self._tiers: OrderedDict[str, list[_Tier]] = OrderedDict()  # by key, the longest unused first

    def restore(self, charge: Charge) -> None:
        """Takes stored charges, oldest first."""
        spent, tier = Spent(Decimal(charge.amount), charge.calls, Decimal(charge.output or 0)), self._newest(charge.key)
        tier.shares.append(_Share(charge.id, charge.opened or charge.at, charge.at, spent))
        tier.spent = tier.spent.plus(spent)

    def within(self, key: str, span: int, now: int) -> Spent:
        spent = NOTHING
        for tier in self._aged(key, now):
            if tier.span <= span:
                spent = tier.spent if spent is NOTHING else spent.plus(tier.spent)
        return spent

    def add(self, key: str, spent: Spent, now: int) -> None:
        for oldest in list(islice(self._tiers, 2)):
            self._aged(oldest, now)
        share = _Share(next(self._ids), now, now, spent)
        joined = self._join(self._newest(key), share)
        self._save(key, joined, is_new=joined is share)

    def amend(self, key: str, spent: Spent, at: int) -> None:
        for tier, share in self._holding(key, at):
            if EXACT.add(share.spent.amount, spent.amount) >= 0 and share.spent.calls + spent.calls >= 0:
                tier.spent, share.spent = tier.spent.plus(spent), share.spent.plus(spent)
                return self._save(key, share)

    def charged(self, key: str, amount: Decimal, at: int) -> int | None:
        shares = [share for _, share in self._holding(key, at)]
        return next((share.at for share in shares if share.spent.calls and share.spent.amount >= amount), None)

    def hold(self, key: str, estimate: Decimal, now: int) -> int:
        self._save(key, share := _Share(next(self._ids), now, now, Spent(estimate)), is_new=True)
        return share.id

    def release(self, id: int) -> None:
        if self._writes:
            self._writes.write(Remove(Charge, "id", id))

    def _holding(self, key: str, at: int) -> list[tuple[_Tier, _Share]]:
        tiers = self._tiers.get(key, ())
        return [(tier, share) for tier in tiers for share in tier.shares if share.opened <= at <= share.at]

    def _newest(self, key: str) -> _Tier:
        tiers = self._tiers.get(key) or self._tiers.setdefault(key, [_Tier(span) for span in self._spans])
        self._tiers.move_to_end(key)
        return tiers[0]

    def _join(self, tier: _Tier, share: _Share) -> _Share:
        """Gives the share of the tier that then has it."""
        shares, tier.spent = tier.shares, tier.spent.plus(share.spent)
        if not shares or share.at - shares[-1].opened > (tier.span // _EXACT if len(shares) >= _EXACT else 0):
            shares.append(share)
            return share
        last = shares[-1]
        last.opened, last.at = min(last.opened, share.opened), max(last.at, share.at)
        last.spent = last.spent.plus(share.spent)
        return last

    def _aged(self, key: str, now: int) -> Sequence[_Tier]:
        tiers, has_dropped = self._tiers.get(key, []), False
        for place, tier in enumerate(tiers):
            while tier.shares and now - tier.shares[0].at >= tier.span:
                share = tier.shares.popleft()
                tier.spent = tier.spent.plus(share.spent.negated)
                if tier is tiers[-1]:
                    has_dropped = True
                    self.release(share.id)
                elif (joined := self._join(tiers[place + 1], share)) is not share:
                    self._save(key, joined, instead_of=share)
        if has_dropped and not any(tier.shares for tier in tiers):
            del self._tiers[key]
        return tiers

    def _save(self, key: str, share: _Share, instead_of: _Share | None = None, is_new: bool = False) -> None:
        """A stored charge keeps its key, which `kavach erase` may have replaced by its hash."""
        if self._writes:
            opened = share.opened if share.opened < share.at else 0
            charge = share.spent.as_charge(share.id, self._event, self._name, key, share.at, opened)
            change = charge if is_new else Update(Charge, {"id": share.id}, {c: getattr(charge, c) for c in _CHANGING})
            self._writes.write(change, *([Remove(Charge, "id", instead_of.id)] if instead_of else []))
