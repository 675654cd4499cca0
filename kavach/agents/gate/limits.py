"""Judges a call by the limits that have totals, and reserves its share of each.

Judging and reserving never wait, so nothing can come between the two.
"""

from collections.abc import Iterable, Mapping, MutableMapping
from decimal import Decimal
from typing import NamedTuple

from kavach.agents.finished_call import Numbers
from kavach.agents.gate.rules import Claim, broken
from kavach.agents.gate.totals import EXACT, ZERO, Share, Total, Window
from kavach.agents.stores.rows import DAY_MS, Charge
from kavach.agents.stores.storage import AgentStorage, Spans
from kavach.agents.stores.write_queue import WriteQueue
from kavach.check import tree
from kavach.interp.effects import Meter, Tokens

SPANS = {"minute": 60_000, "hour": 3_600_000, "day": DAY_MS, "week": 7 * DAY_MS, "month": 30 * DAY_MS}
_METERED = ("tokens", "cost")

Totals = MutableMapping[str, Total]


def load_totals(
    limits: Iterable[tree.Limit], storage: AgentStorage, writes: WriteQueue | None, event: int = 0, new: bool = False
) -> Totals:
    """The totals of one event, or with no event the rolling ones."""
    mine = [limit for limit in limits if limit.window and (limit.window == "event") == bool(event)]
    totals: Totals = {m.total: Total(m.total, SPANS.get(m.window or ""), writes, storage.ids, event) for m in mine}
    if totals and writes and not new:
        for charge in sorted(writes.find(Charge, event=event), key=lambda charge: charge.at):
            storage.saw(charge.at)
            if charge.total in totals:
                totals[charge.total].restore(charge)
    return totals


def spans_of(claims: list[Claim]) -> Spans:
    return {(c.limit.total, c.key): SPANS[c.limit.window] for c in claims if c.limit.window in SPANS}


class Counted(NamedTuple):
    """Says that a call repeats an attempt which is in doubt, and which the totals have been charged for."""

    at: int  # exactly the `now` of the last attempt's reservation
    in_this_event: bool


class LimitCheck(NamedTuple):
    """What the limits say of a call. It may run if there are no `reasons` against it."""

    reasons: list[str]
    crowded: Window | None  # where the call would be refused only because of requests under way
    numbers: Mapping[str, Numbers] = {}  # by reason


def judge(claims: list[Claim], totals: Totals, under_way: str, now: int, counted: Counted | None = None) -> LimitCheck:
    reasons, crowded, numbers = [], None, {}
    for claim in claims:
        total = totals[claim.limit.total]
        window = total.window(claim.key, now)
        if _earlier_share(claim, total, counted, now):
            claim = claim._replace(amount=ZERO)
        alone, with_others = _fits(claim, window, under_way)
        if not alone:
            reasons.append(broken(claim.limit))
            numbers[reasons[-1]] = Numbers(window.amount, claim.amount, claim.bound)
        elif not with_others:
            crowded = window
    return LimitCheck(reasons, crowded, numbers)


def _earlier_share(claim: Claim, total: Total, counted: Counted | None, now: int) -> Share | None:
    """Where the total still holds the attempt that this call repeats."""
    if counted is None or claim.limit.measure in _METERED:
        return None
    if claim.limit.window == "event" and not counted.in_this_event:
        return None
    return total.charged(claim.key, claim.amount, counted.at, now)


def _fits(claim: Claim, window: Window, under_way: str) -> tuple[bool, bool]:
    def within(total: Decimal) -> bool:
        return total < claim.bound if claim.limit.strict else total <= claim.bound

    if claim.limit.measure not in _METERED or not claim.amount:
        return within(EXACT.add(window.amount, claim.amount)), True
    if under_way == "Largest":
        alone = EXACT.add(window.amount, claim.amount)
        return within(alone), within(EXACT.add(alone, window.held))
    has_room = window.amount < claim.bound
    if under_way == "NotCounted" or not window.under_way:
        return has_room, True
    # amount + under_way * (amount / calls) < bound, without the division. It is false when there is no mean yet.
    expected = EXACT.multiply(window.amount, window.calls + window.under_way)
    return has_room, window.calls > 0 and expected < EXACT.multiply(claim.bound, window.calls)


class Reservation:
    """What one call has taken from the totals. Limits that differ only in their bound share a total.

    A repeat moves the charge of the attempt before it to now, since it may only now take effect.
    """

    def __init__(
        self,
        claims: list[Claim],
        totals: Totals,
        under_way: str,
        meter: Meter | None,
        now: int,
        counted: Counted | None = None,
    ) -> None:
        self._meter = meter
        self._moved: list[tuple[Claim, Total, Share]] = []
        self._counted: list[tuple[Claim, Total, Share]] = []
        self._held: list[tuple[Claim, Total, Share]] = []
        for name, claim in {claim.limit.total: claim for claim in claims}.items():
            total = totals[name]
            if claim.limit.measure in _METERED:
                estimate = claim.amount if under_way == "Largest" else self._measure(claim, None)
                self._held.append((claim, total, total.hold(claim.key, claim.amount, estimate, now)))
            else:
                if earlier := _earlier_share(claim, total, counted, now):
                    total.take_back(claim.key, earlier, claim.amount)
                    self._moved.append((claim, total, earlier))
                self._counted.append((claim, total, total.add(claim.key, claim.amount, now)))

    def _measure(self, claim: Claim, used: Tokens | None) -> Decimal:
        assert self._meter is not None
        amount = self._meter.measure(claim.limit.measure == "cost", used or self._meter.estimate)
        return claim.amount if amount is None else amount

    def settle(self, used: Tokens | None, now: int) -> None:
        """The call has ended. A model request that reported no usage keeps its estimate, but sets no mean."""
        for claim, total, share in self._held:
            amount = self._measure(claim, used) if used else share.amount
            total.add(claim.key, amount, now, calls=int(bool(used and amount)))
            total.release(claim.key, share, claim.amount)
        self._moved, self._counted, self._held = [], [], []

    def cancel(self) -> None:
        """The call did not start."""
        for claim, total, share in self._counted:
            total.take_back(claim.key, share, claim.amount)
        for claim, total, share in self._moved:
            total.put_back(claim.key, share, claim.amount)
        for claim, total, share in self._held:
            total.release(claim.key, share, claim.amount)
        self._moved, self._counted, self._held = [], [], []
