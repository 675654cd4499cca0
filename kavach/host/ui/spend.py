"""The spend on models, added up over the reader's own hours or days."""

import re
from bisect import bisect_right
from collections.abc import Sequence

from kavach.host.operator.visit import Place
from kavach.host.serve.problems import Problem
from kavach.host.ui.api import Json
from kavach.host.ui.stores import Stores

_SUMS = ("requests", "tokens", "cost", "unpriced", "estimated")


def moments_in(text: str) -> list[int]:
    """The browser knows the reader's zone, so it says when each hour or day begins."""
    if not re.fullmatch("[0-9]{1,15}(,[0-9]{1,15}){0,99}", text):
        raise Problem(400, "expected up to 100 times in milliseconds, with commas between them")
    return sorted(map(int, text.split(",")))


def spend(stores: Stores, today: int, starts: Sequence[int]) -> Json:
    """The sums since `today` began, since the first of the `starts`, and from each of those to the next."""

    def periods_of(place: Place) -> list[Json]:
        with stores.timelines(place) as kept:
            return kept.spend() if kept else []

    periods, problems = stores.from_each(periods_of)
    parts: list[list[Json]] = [[] for _ in starts]
    for period in periods:
        if place := bisect_right(starts, period["began"]):
            parts[place - 1].append(period)
    return {
        "today": _sums([period for period in periods if period["began"] >= today]),
        "all": _sums([period for part in parts for period in part]),
        "parts": [_sums(part) | {"began": start} for start, part in zip(starts, parts, strict=True) if part],
        "is_coarse": any(_lies_across(period, edge) for period in periods for edge in (today, *starts)),
        "left_out": [name for name, its in stores.agents.items() if not (its.has_folder or its.shared_as)],
        "history": stores.project.deployment.history,
        "problems": problems,
    }


def _sums(periods: list[Json]) -> Json:
    return {name: sum(period[name] for period in periods) for name in _SUMS}


def _lies_across(period: Json, edge: int) -> bool:
    """Before format 3, timelines kept spend by the hour of UTC, which some zones cut in two."""
    return bool(period["began"] < edge < period["began"] + period["minutes"] * 60_000)
