"""Judges a call by the limits that have totals, and reserves its share of each.

Judging and reserving never wait, so nothing can come between the two.
"""

from collections.abc import Mapping
from decimal import ROUND_CEILING, Context, Decimal
from functools import reduce

from kavach.agents.finished_call import Numbers
from kavach.agents.gate.rules import Claim, broken
from kavach.agents.gate.tallies import EXACT, ZERO, Spent, Tally
from kavach.agents.gate.totals import SPANS, Total, Totals, Window
from kavach.agents.stores.storage import Spans
from kavach.interp.effects import Meter, Tokens
from kavach.named_tuple import NamedTuple

_METERED = ("tokens", "cost")
_DEAREST_TIER = 6  # times the standard price, as Claude Opus 4.6 cost in fast mode
_ROUNDING_UP = Context(prec=12, rounding=ROUND_CEILING)


def spans_of(claims: list[Claim]) -> Spans:
    return {(c.limit.total, key): SPANS[c.limit.window] for c in claims if c.limit.window in SPANS for key in _keys(c)}


def _keys(claim: Claim) -> tuple[str, ...]:
    return (claim.key, claim.twin) if claim.twin else (claim.key,)


def _total(totals: Totals, claim: Claim) -> Total:
    total = totals[claim.limit.total]
    assert isinstance(total, Total)
    return total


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
        total = _total(totals, claim)
        window, asked = total.window(_keys(claim), now), claim.amount
        if claim.limit.measure in _METERED and asked:
            asked, alone, with_others = _request_fits(claim, window, under_way)
        else:
            if (earlier := _earlier_charge(claim, total, counted)) and now - earlier.at < total.span:
                asked = ZERO
            alone, with_others = _is_within(claim, window.spent.amount, asked), True
        if not alone:
            reasons.append(broken(claim.limit))
            numbers[reasons[-1]] = Numbers(window.spent.amount, asked, claim.bound)
        elif not with_others:
            crowded = window
    return LimitCheck(reasons, crowded, numbers)


def _is_within(claim: Claim, *amounts: Decimal) -> bool:
    total = reduce(EXACT.add, amounts)
    return total < claim.bound if claim.limit.strict else total <= claim.bound


def _request_fits(claim: Claim, window: Window, under_way: str) -> tuple[Decimal, bool, bool]:
    """What a model request counts as, whether that fits alone, and whether it fits beside those under way."""
    used, answers, output = window.spent
    if under_way == "Largest":
        return claim.amount, _is_within(claim, used, claim.amount), _is_within(claim, used, claim.amount, window.held)
    assert claim.call is not None and claim.call.meter is not None
    asked = _measure(claim, claim.call.meter, claim.call.meter.estimate)
    if under_way == "NotCounted":
        return asked, used < claim.bound, True
    if not answers:
        return asked, _is_within(claim, used, asked), not window.under_way
    mean_output = _ROUNDING_UP.divide(output, answers)
    if claim.limit.measure == "tokens":
        mean_output = mean_output.to_integral_value(ROUND_CEILING)
    asked = EXACT.add(asked, mean_output)
    by_their_prompts = EXACT.fma(mean_output, window.under_way, window.held)
    by_the_mean = EXACT.multiply(_ROUNDING_UP.divide(used, answers), window.under_way)
    return asked, _is_within(claim, used, asked), _is_within(claim, used, asked, max(by_their_prompts, by_the_mean))


def _measure(claim: Claim, meter: Meter, tokens: Tokens) -> Decimal:
    """A request that was let in with a price may still be served at a tier that has none."""
    amount = meter.measure(claim.limit.measure == "cost", tokens)
    if amount is None and tokens.tier:
        return EXACT.multiply(_measure(claim, meter, tokens._replace(tier="")), _DEAREST_TIER)
    return claim.amount if amount is None else amount


class _Charge(NamedTuple):
    """Where a call's amount stands."""

    tally: Tally
    key: str
    at: int


def _earlier_charge(claim: Claim, total: Total, counted: Counted | None) -> _Charge | None:
    """That of the attempt which this call repeats. A limit that was added since has none."""
    if counted is None or claim.limit.measure in _METERED:
        return None
    if claim.limit.window == "event" and not counted.in_this_event:
        return None
    for tally in total.tallies_of(claim.call):
        for key in _keys(claim):
            if (at := tally.charged(key, claim.amount, counted.at)) is not None:
                return _Charge(tally, key, at)
    return None


class Reservation:
    """What one call has taken from the totals. Limits that measure the same thing share one charge.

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
        self.at = now
        self._meter = meter
        self._added: dict[_Charge, Spent] = {}
        self._moved: dict[_Charge, Spent] = {}
        self._held: dict[Tally, tuple[Claim, int]] = {}
        self._under_way: dict[Total, tuple[Claim, Decimal]] = {}
        for claim in claims:
            total = _total(totals, claim)
            tally = total.tallies_of(claim.call)[0]
            if claim.limit.measure in _METERED:
                self._hold(claim, total, tally, under_way)
                continue
            self._added[_Charge(tally, claim.key, now)] = spent = Spent(claim.amount, 1)
            if earlier := _earlier_charge(claim, total, counted):
                self._moved[earlier] = spent
        for charge, spent in self._moved.items():
            charge.tally.amend(charge.key, spent.negated, charge.at)
        for charge, spent in self._added.items():
            charge.tally.add(charge.key, spent, now)

    def _hold(self, claim: Claim, total: Total, tally: Tally, under_way: str) -> None:
        assert self._meter is not None
        held = claim.amount if under_way == "Largest" else _measure(claim, self._meter, self._meter.estimate)
        if total not in self._under_way:
            self._under_way[total] = claim, held
            total.count_under_way(_keys(claim), 1, held)
        if tally not in self._held:
            self._held[tally] = claim._replace(amount=held), tally.hold(claim.key, held, self.at)

    def settle(self, used: Tokens | None, now: int) -> None:
        """The call has ended."""
        for tally, (claim, _) in self._held.items():
            tally.add(claim.key, self._spent(claim, used), now)
        self._release()

    def _spent(self, claim: Claim, used: Tokens | None) -> Spent:
        """A model request that got no answer keeps at least what it held, and sets no mean."""
        meter = self._meter
        assert meter is not None
        wasted = reduce(EXACT.add, [_measure(claim, meter, tokens) for tokens in meter.wasted], ZERO)
        if used is None:
            return Spent(max(wasted, claim.amount))
        amount = _measure(claim, meter, used)
        output = EXACT.subtract(amount, _measure(claim, meter, used._replace(output=0)))
        return Spent(EXACT.add(amount, wasted), int(bool(amount)), output)

    def cancel(self) -> None:
        """The call did not start."""
        for charge, spent in self._added.items():
            charge.tally.amend(charge.key, spent.negated, charge.at)
        for charge, spent in self._moved.items():
            charge.tally.amend(charge.key, spent, charge.at)
        self._release()

    def _release(self) -> None:
        for tally, (_, id) in self._held.items():
            tally.release(id)
        for total, (claim, held) in self._under_way.items():
            total.count_under_way(_keys(claim), -1, EXACT.minus(held))
        self._added, self._moved, self._held, self._under_way = {}, {}, {}, {}
