"""How full each limit's window is, from the charges in an agent's store."""

from collections import defaultdict
from contextlib import suppress
from decimal import Decimal
from functools import partial
from io import StringIO
from typing import Any

from kavach.agents.edits.start import plan_in
from kavach.agents.gate.tallies import EXACT
from kavach.agents.gate.totals import SPANS, sources_of
from kavach.agents.stores.rows import Charge, EventRow
from kavach.check import tree
from kavach.host.operator.visit import Visit
from kavach.interp.console import Console
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import Machine
from kavach.interp.tasks.tasks import current
from kavach.interp.values import Record
from kavach.natives.registry import StandardLibrary
from kavach.project.agent_check import TIME_LIMIT_MS

MOST_KEYS = 6

Bounds = dict[tree.Limit, float]


def fixed_bounds(program: tree.Program) -> Bounds:
    """A bound that reads a parameter is known only at each call, and is left out."""
    machine = Machine(program, StandardLibrary(), console=Console(StringIO(), StringIO()))

    def work_out(body: tree.Body) -> float:
        current().set_deadline(TIME_LIMIT_MS)
        value = machine.evaluate(body, *[None] * len(body.params))
        return float(value[0] if isinstance(value, Record) else value)

    bounds = {}
    for limit in [limit for rules in program.rules.values() for limit in rules.limits]:
        if limit.bound and not any(isinstance(node, tree.Load) for node in tree.walk(limit.bound)):
            with suppress(Panic, Failure):
                bounds[limit] = machine.run(partial(work_out, limit.bound))
    return bounds


def gauges(
    program: tree.Program, agent: str, rules: tree.Rules, bounds: Bounds, visit: Visit | None
) -> list[dict[str, Any]]:
    """For a limit with `by` or `per event`, the fullest few totals. Amounts are text, which keeps them exact."""
    spans = {limit.total: SPANS.get(limit.window) for limit in rules.limits if limit.window}
    totals: dict[str, dict[str, Decimal]] = {name: defaultdict(Decimal) for name in spans}
    if visit and spans:
        unended = {row.id for row in visit.store.find(EventRow, state="unfinished")} if None in spans.values() else ()
        plan = plan_in(visit.store.find, program, next(each for each in program.agents if each.name == agent))
        charges = visit.store.find(Charge)
        for limit in {limit.total: limit for limit in rules.limits if limit.window}.values():
            read, span, total = sources_of(limit, plan).read, spans[limit.total], totals[limit.total]
            for charge in [charge for charge in charges if charge.total in read]:
                if visit.now - charge.at < span if span else charge.event in unended:
                    key = charge.key if span else f"{agent}-{charge.event} {charge.key}".strip()
                    total[key] = EXACT.add(total[key], Decimal(charge.amount))
    found = []
    for limit in [limit for limit in rules.limits if limit.window]:
        fullest = sorted(totals[limit.total].items(), key=lambda total: total[1], reverse=True)
        found.append(
            {
                "target": limit.target,
                "rule": limit.text,
                "measure": limit.measure,
                "bound": str(bounds[limit]) if limit in bounds else None,
                "totals": [{"key": key, "used": str(used)} for key, used in fullest[:MOST_KEYS]],
                "more": max(len(fullest) - MOST_KEYS, 0),
            }
        )
    return found
