"""How full each limit is, as the page shows it."""

from typing import Any

from kavach.check import tree
from kavach.host.operator.bounds import Bounds, fixed_bounds
from kavach.host.operator.limits import limits_of
from kavach.host.operator.visit import Visit

__all__ = ["fixed_bounds", "gauges"]

MOST_KEYS = 6


def gauges(
    program: tree.Program, agent: str, rules: tree.Rules, bounds: Bounds, visit: Visit | None
) -> list[dict[str, Any]]:
    """For a limit with `by` or `per event`, the fullest few totals. Amounts are text, which keeps them exact."""
    declared, found = next(each for each in program.rules if each.name == agent), []
    for use in limits_of(program, declared, bounds, visit):
        totals = use.totals or []
        found.append(
            {
                "target": use.limit.target,
                "rule": use.limit.text,
                "measure": use.limit.measure,
                "bound": None if use.bound is None else str(use.bound),
                "totals": [{"key": f"{t.event} {t.key}".strip(), "used": str(t.amount)} for t in totals[:MOST_KEYS]],
                "more": max(len(totals) - MOST_KEYS, 0),
            }
        )
    return found
