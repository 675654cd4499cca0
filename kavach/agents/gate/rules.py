"""Works out what an agent's rules say of one call. Nothing here changes a total."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from decimal import Decimal
from operator import attrgetter
from typing import TYPE_CHECKING

from kavach.agents.gate.arguments import Unjudged, argument, bound_by, holds_nan, places
from kavach.agents.gate.limit_keys import keys_of
from kavach.agents.gate.places import Place, judging
from kavach.agents.masking import Masks
from kavach.agents.stores.rows import DAY_MS, Answer, ApprovalRow, Change
from kavach.agents.wording import one_line
from kavach.check import tree
from kavach.interp.effects import Call
from kavach.interp.errors import Panic
from kavach.interp.machine import current_machine
from kavach.interp.values import Record, Value
from kavach.light_dataclass import light_dataclass
from kavach.named_tuple import NamedTuple

if TYPE_CHECKING:
    from kavach.agents.gate.histories.recall import Recall

_MOST_PEOPLE = 1_000


class Refused(Exception):
    """The gate does not let a call run. Its arguments are the reason, and who answered if someone did."""


class _Way(NamedTuple):
    """One way to read a call and its histories. A rule is worked out in each, and the stricter answer holds."""

    place: Place | None = None
    is_last: bool = False  # the calls in its histories have the last reading of their paths, and not the first
    is_exact: bool = False  # `tried` leaves out other spellings of its key, as `earlier` always does


class Claim(NamedTuple):
    """What a call would add to a limit's total. For `tokens` and `cost`, `amount` is the most that it could."""

    limit: tree.Limit
    key: str
    amount: Decimal
    bound: Decimal
    twin: str = ""  # with `by`, another key whose charges count as this one's. It must be neither stored nor shown
    call: Call | None = None


class Need(NamedTuple):
    """An approval that a call needs."""

    role: str
    why: str = ""
    within: int = 7 * DAY_MS
    people: int = 1  # who must all be different


@light_dataclass
class ToolRequest:
    """A question to a person about a tool, as the `detail` of a call that only asks it. The program may answer too."""

    need: Need
    announce: Callable[[str], None] | None
    answer: Answer | None = None
    stored_as: str | None = None

    def storing(self, request: ApprovalRow) -> list[Change]:
        """The request, and an answer that came before it."""
        self.stored_as = request.id
        return [request, *([self.answer._replace(id=request.id)] if self.answer else [])]


def broken(limit: tree.Limit) -> str:
    return f"limit broken: {limit.text}"


class Reading:
    """The rules, as they apply to one call of one event."""

    def __init__(
        self,
        rules: tree.Rules,
        call: Call,
        parameters: Sequence[Value],
        event: Mapping[str, Value],
        masks: Masks,
        recall: Recall | None,
    ) -> None:
        """Its histories are as `recall` has last read them."""
        self.recall = recall
        self.limits = rules.limits and bound_by(call, rules.limits)
        self._approvals = rules.approvals and bound_by(call, rules.approvals)
        self._call = call
        self._parameters = parameters
        self._event = event
        self._masks = masks
        self._asking: list[tree.Approval] = []  # the rules that `needs` found to apply

    @property
    def asks_by_history(self) -> bool:
        """Whether who must approve depends on what came before."""
        return any(map(attrgetter("histories"), self._approvals))

    def applied(self) -> tuple[str, ...]:
        """The limits on the call, and the `approve` rules whose conditions it met, as they are written."""
        if not (self.limits or self._asking):
            return ()
        limits = [f"limit {limit.target} {{ {limit.text} }}" for limit in self.limits]
        return (*limits, *[f"approve {rule.target} {rule.written}" for rule in self._asking])

    def claims(self, only_metered: bool) -> tuple[list[Claim], list[str]]:
        """The claims, and the reasons of the limits that are broken whatever the totals are."""
        claims, reasons = [], self.recall.obstacles if self.recall and not only_metered else []
        for limit in self.limits:
            if limit.measure == "held" or (only_metered and limit.measure not in ("tokens", "cost")):
                continue
            try:
                if limit.measure is not None:
                    claims.append(self._claim(limit))
                elif not all(self._work_out(limit, limit.value, way) for way in self._ways(limit)):
                    reasons.append(broken(limit))
            except Panic as panic:
                reasons.append(self._explain(limit.text, panic) or broken(limit))
        return claims, reasons

    def holds(self) -> tuple[list[Claim], list[str]]:
        """A claim of 1 for each `held` limit, and the reasons of those that could not be worked out."""
        claims, reasons = [], []
        for limit in [limit for limit in self.limits if limit.measure == "held"]:
            try:
                claims.append(self._claim(limit))
            except Panic as panic:
                reasons.append(self._explain(limit.text, panic) or broken(limit))
        return claims, reasons

    def needs(self) -> list[Need]:
        needs: list[Need] = []
        self._asking = []
        for rule in self._approvals:
            try:
                found = list(filter(None, dict.fromkeys([self._need(rule, way) for way in self._ways(rule)])))
                needs += found
                self._asking += [rule] * bool(found)
            except Panic as panic:
                self._asking.append(rule)
                reason = self._explain(f"approve {rule.target}", panic)
                raise Refused(reason or f"the approval rule for {rule.target} could not be worked out") from None
        return needs

    def _need(self, rule: tree.Approval, way: _Way) -> Need | None:
        if rule.condition and not self._work_out(rule, rule.condition, way):
            return None
        need = Need(self._work_out(rule, rule.role, way), rule.text)
        if rule.count:
            need = need._replace(people=self._work_out(rule, rule.count, way))
            if not 1 <= need.people <= _MOST_PEOPLE:
                raise Panic(f"it asks for {need.people} people, and a request needs from 1 to {_MOST_PEOPLE:,}")
        return need._replace(within=self._work_out(rule, rule.within, way)[0]) if rule.within else need

    def _claim(self, limit: tree.Limit) -> Claim:
        ways = self._ways(limit)
        amount: Decimal | None = Decimal(1)
        if limit.measure == "sum":
            amount = max([_number(self._work_out(limit, limit.value, way)).copy_abs() for way in ways])
        elif limit.measure in ("tokens", "cost"):
            assert self._call.meter is not None
            amount = self._call.meter.measure(limit.measure == "cost", self._call.meter.largest)
            if amount is None:
                raise Panic(self._call.meter.why_unpriced)
        key, twin = keys_of(self._work_out(limit, limit.key, ways[0]), self._masks) if limit.key else ("", "")
        assert amount is not None
        bound = min([_number(self._work_out(limit, limit.bound, way)) for way in ways])
        return Claim(limit, key, amount, bound, twin, self._call)

    def _ways(self, rule: tree.Rule) -> list[_Way]:
        found, recall = places(rule, self._call), self.recall
        if not rule.histories:
            return list(map(_Way, found))
        assert recall is not None
        ways = [_Way(found[0])]
        if len(found) > 1 or any(map(recall.has_two_readings, rule.histories)):
            ways.append(_Way(found[-1], is_last=True))
        if any(history.word == "tried" and recall.has_other_spellings(history) for history in rule.histories):
            ways += [way._replace(is_exact=True) for way in ways]
        return ways

    def _work_out(self, rule: tree.Limit | tree.Approval, body: tree.Body | None, way: _Way) -> Value:
        assert body is not None
        if missing := [name for name in rule.event if name not in self._event]:
            raise Panic(f"this event has no `{missing[0]}`")
        given = [argument(rule.target, name, self._call, way.place) for name in rule.params]
        given.append([self._event[name] for name in rule.event])
        if holds_nan(given):
            raise Panic("it met a NaN")
        known = [{id(way.place.text): way.place}] if way.place else []
        for history in rule.histories:
            if self.recall and history in body.histories:
                listing = self.recall.listing(history, way.is_exact or history.word == "earlier")
                given.append(listing.last if way.is_last else listing.first)
                known += [listing.places] * bool(listing.places)
            else:
                given.append([])
        with judging(known) if known else nullcontext():
            return current_machine().evaluate(body, *self._parameters, *given)

    def _explain(self, rule: str, panic: Panic) -> str | None:
        """Gives the reason for the refusal, if it is not the usual one."""
        cause = one_line(self._masks.hide(panic.message))
        current_machine().console.write_error(f"warning: the rule `{rule}` refuses a call, because {cause}\n")
        return cause if isinstance(panic, Unjudged) else None


def _number(value: Value) -> Decimal:
    number = Decimal(value[0] if isinstance(value, Record) else repr(value) if type(value) is float else value)
    if not number.is_finite():
        raise Panic(f"it met {'a NaN' if number.is_nan() else 'an infinity'}")
    return number
