"""How much of each limit and history is used, from what an agent's store holds. Nothing here changes a store."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from kavach.agents.edits.declaration import recorded
from kavach.agents.edits.histories import matches
from kavach.agents.edits.start import plan_in
from kavach.agents.gate.limit_keys import hidden_key, is_hidden_key
from kavach.agents.gate.tallies import EXACT, ZERO
from kavach.agents.gate.totals import SPANS, Plan, sources_of
from kavach.agents.settings import Deployment, Settings, settings_of
from kavach.agents.stores.past_calls import MOST_BYTES, MOST_CALLS
from kavach.agents.stores.rows import PARAMETERS, Charge, Declared, EventRow
from kavach.agents.stores.running import Room
from kavach.agents.wording import duration
from kavach.check import tree
from kavach.check.symbols import Agent
from kavach.host.operator.bounds import Bounds, bounds_of, fixed_bounds, fixed_key
from kavach.host.operator.typed_keys import stored_keys
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone
from kavach.interp.printing import show_decimal


class Used(NamedTuple):
    """One total of a limit."""

    key: str  # the value of its `by` as code, or a hash of that. Empty if it has no `by`
    amount: Decimal
    event: str = ""  # for a limit `per event`
    waiting: int = 0  # calls, under a `held` limit


class LimitUse(NamedTuple):
    """A limit that has totals, and those that are above 0, the fullest first."""

    agent: str
    limit: tree.Limit
    bound: Decimal | None  # unless it is known only at each call
    totals: list[Used] | None  # unless only the agent's memory has them

    @property
    def unit(self) -> str:
        """Of its amounts. Empty for a plain `sum`."""
        value = self.limit.value
        if value and value.value.type.definition.qualified == "Duration":
            return "ms"
        return {"sum": "", "tokens": "tokens", "cost": "USD"}.get(self.limit.measure or "", "calls")

    def as_json(self) -> dict[str, Any]:
        return _as_json(self, self.limit.target, self.limit.text, self.limit.measure, self.limit.window)


class HistoryUse(NamedTuple):
    """The size of a stored history for each value of its `by`, the fullest first, in calls or in bytes."""

    agent: str
    history: tree.History
    unit: str
    bound: Decimal
    totals: list[Used] | None  # unless only the agent's memory has them

    def as_json(self) -> dict[str, Any]:
        return _as_json(self, self.history.target, self.history.name, "history", None)


Use = LimitUse | HistoryUse


def amount_in_words(amount: Decimal, unit: str) -> str:
    return duration(int(amount)) if unit == "ms" else "$" * (unit == "USD") + format(amount, ",f")


def _as_json(use: Use, target: str, rule: str, measure: str | None, window: str | None) -> dict[str, Any]:
    """Amounts are text, which keeps them exact."""
    totals = [
        {"key": t.key or None, "event": t.event or None, "used": show_decimal(t.amount), "waiting": t.waiting}
        for t in use.totals or ()
    ]
    return {
        "agent": use.agent,
        "target": target,
        "rule": rule,
        "measure": measure,
        "window": window,
        "unit": use.unit or None,
        "bound": None if use.bound is None else show_decimal(use.bound),
        "totals": None if use.totals is None else totals,
    }


def limits_in(
    program: tree.Program, deployment: Deployment, visits: Sequence[Visit], key: str | None = None
) -> list[Use]:
    """Those of all the program's agents. With a `key`, as a person types it, only its totals, or else `NotDone`."""
    found, bounds = list[Use](), fixed_bounds(program)
    for agent, rules in program.rules.items():
        settings = settings_of(agent.name, rules.written, deployment)
        visit = next((visit for visit in visits if _is_store_of(settings, visit)), None)
        found += limits_of(program, agent, settings, bounds, visit)
        for size in _histories_of(program, agent, visit):
            found.append(size if settings.state or settings.shared_as else size._replace(totals=None))
    return found if key is None else _under_key(found, key)


def _histories_of(program: tree.Program, agent: Agent, visit: Visit | None) -> Iterator[HistoryUse]:
    """Over the longest `within` of the last start."""
    record = recorded(visit.store.find) if visit else None
    for match in [m for m in matches(program, agent, record.histories if record else ()) if m.kept.key]:
        sizes = []
        if visit and match.before:
            sizes = visit.store.history_sizes(match.before.name, visit.now - (match.before.span or visit.now))
        if match.kept.key and sizes and (fixed := fixed_key(program, match.kept.key)):
            sizes = [(fixed if key == hidden_key(fixed) else key, calls, size) for key, calls, size in sizes]
        for column, (unit, bound) in enumerate([("calls", MOST_CALLS), ("bytes", MOST_BYTES)], 1):
            totals = sorted([Used(size[0], Decimal(size[column])) for size in sizes], key=_fullest_first)
            yield HistoryUse(agent.name, match.kept.histories[0], unit, Decimal(bound), totals)


def limits_of(
    program: tree.Program, agent: Agent, settings: Settings, bounds: Bounds, visit: Visit | None
) -> list[LimitUse]:
    """Those of one agent. `bounds` are the program's `fixed_bounds`. It has no `visit` until it has started."""
    is_kept = {None: settings.has_folder, "event": settings.journal}
    return [
        use if is_kept.get(use.limit.window, settings.state) or settings.shared_as else use._replace(totals=None)
        for use in _stored_limits(program, agent, bounds, visit)
    ]


def _stored_limits(program: tree.Program, agent: Agent, bounds: Bounds, visit: Visit | None) -> list[LimitUse]:
    limits = [limit for limit in program.rules[agent].limits if limit.measure]
    if visit is None:
        return [LimitUse(agent.name, limit, bounds.get(limit), []) for limit in limits]
    if others := [limit for limit in limits if limit not in bounds]:
        for stored in visit.store.find(Declared, name=PARAMETERS):
            bounds = bounds | bounds_of(program, agent, others, stored.value)
    stored_totals = _StoredTotals(program, agent, visit)
    totals = {name: stored_totals.of(limit) for name, limit in {limit.total: limit for limit in limits}.items()}
    return [LimitUse(agent.name, limit, bounds.get(limit), totals[limit.total]) for limit in limits]


def _is_store_of(settings: Settings, visit: Visit) -> bool:
    if settings.shared_as:
        return getattr(visit.store, "name", None) == settings.shared_as
    return os.path.realpath(visit.place) == os.path.realpath(settings.folder)


def _under_key(uses: list[Use], typed: str) -> list[Use]:
    keys = [use.limit.key if isinstance(use, LimitUse) else use.history.key for use in uses]
    keyed = [(use, key.value.type) for use, key in zip(uses, keys, strict=True) if key]
    if not keyed:
        raise NotDone("no limit of this program has a `by`, so no total has a key", "`kavach limits` shows them all")
    found: list[Use] = []
    for use, type in keyed:
        meant = stored_keys(typed, type)
        if totals := [total for total in use.totals or () if total.key in meant]:
            found.append(use._replace(totals=totals))
    if found:
        return found
    if all(use.totals is None for use, _ in keyed):
        raise NotDone("the totals that have keys are kept only in memory", "turn `state` on in the agent's `settings`")
    raise NotDone(f"no limit has a total for `{typed}` now", "`kavach limits` lists the keys that have one")


class _StoredTotals:
    """The totals in one store. Its charges are read once, however many limits add them up."""

    def __init__(self, program: tree.Program, agent: Agent, visit: Visit) -> None:
        self._program, self._agent, self._visit = program, agent, visit

    @cached_property
    def _plan(self) -> Plan:
        return plan_in(self._visit.store.find, self._program, self._agent)

    @cached_property
    def _charges(self) -> dict[str, list[Charge]]:
        by_tally = defaultdict(list)
        for charge in self._visit.store.find(Charge):
            by_tally[charge.total].append(charge)
        return by_tally

    @cached_property
    def _unended(self) -> set[int]:
        return {row.id for row in self._visit.store.find(EventRow, state="unfinished")}

    def of(self, limit: tree.Limit) -> list[Used]:
        totals = self._in_flight(limit) if limit.measure == "held" else self._added_up(limit)
        return sorted([total for total in totals if total.amount or total.waiting], key=_fullest_first)

    def _in_flight(self, limit: tree.Limit) -> list[Used]:
        """With no process, none is, whatever a crash has left in the store."""
        rooms = self._visit.store.find(Room, total=limit.total) if self._visit.is_live else []
        return [Used(room.key, Decimal(room.used), waiting=room.waiting) for room in rooms]

    def _added_up(self, limit: tree.Limit) -> list[Used]:
        """A key and its hash have one total, which is shown under the hash: it was a secret, or has been erased."""
        amounts: dict[tuple[int, str], Decimal] = {}
        for charge in self._counted(limit):
            at = charge.event, charge.key
            amounts[at] = EXACT.add(amounts.get(at, ZERO), Decimal(charge.amount))
        for event, key in list(amounts) if any(is_hidden_key(key) for _, key in amounts) else ():
            if (twin := (event, hidden_key(key))) in amounts and twin != (event, key):
                amounts[twin] = EXACT.add(amounts[twin], amounts.pop((event, key)))
        name = self._agent.name
        return [Used(key, amount, f"{name}-{event}" if event else "") for (event, key), amount in amounts.items()]

    def _counted(self, limit: tree.Limit) -> Iterator[Charge]:
        span, now = SPANS.get(limit.window or ""), self._visit.now
        for tally in sources_of(limit, self._plan).read:
            for charge in self._charges.get(tally, ()):
                if (not charge.event and now - charge.at < span) if span else charge.event in self._unended:
                    yield charge


def _fullest_first(total: Used) -> tuple[Decimal, int, str, str]:
    return total.amount.copy_negate(), -total.waiting, total.event, total.key
