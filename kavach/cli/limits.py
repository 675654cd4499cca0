"""`kavach limits`."""

import json
from argparse import Namespace
from decimal import Decimal

from kavach.cli.stored import with_stores
from kavach.cli.terminal import Terminal
from kavach.host.operator.limits import HistoryUse, LimitUse, Use, Used, amount_in_words, limits_in
from kavach.host.operator.places import Places
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone

_MOST_KEYS = 5  # of a history, whose keys are hashes


def run(options: Namespace, terminal: Terminal) -> int:
    def work(visits: list[Visit], places: Places) -> list[str]:
        if places.program is None:
            hint = "name a program or a project that passes `kavach check`"
            raise NotDone("the limits are in the program, and there is none here that can be read", hint)
        if len(visits) < len(places.folders):  # its totals would show as 0
            raise NotDone("the totals are not known, since a store can't be read")
        uses = limits_in(places.program, places.project.deployment, visits, options.key)
        if options.format == "json":
            return json.dumps([use.as_json() for use in uses], indent=2).split("\n")
        if not uses:
            terminal.say("No agent here has a limit with a total.")
        return [line for use in uses for line in ["", *_as_text(use)]][1:]

    return with_stores(options, terminal, work)


def _as_text(use: Use) -> list[str]:
    if isinstance(use, HistoryUse):
        title, most = f"{use.agent}: {use.unit} in the history {use.history.name}", _MOST_KEYS
    else:
        title, most = f"{use.agent}: limit {use.limit.target} {{ {use.limit.text} }}", None
    if use.totals is None:
        return [title, "  kept only in memory, so it cannot be shown"]
    totals = use.totals[:most] or [Used("", Decimal(0))]
    amounts = [amount_in_words(total.amount, use.unit) for total in totals]
    width = max(map(len, amounts))
    lines = [f"  {amount:>{width}}{_beside(use, total)}" for amount, total in zip(amounts, totals, strict=True)]
    lines += [f"  and {len(use.totals) - len(totals):,} more keys"] * (len(use.totals) > len(totals))
    return [title, *lines, *["  Its bound is worked out at each call."] * (use.bound is None)]


def _beside(use: Use, total: Used) -> str:
    words = "" if use.bound is None else f" of {amount_in_words(use.bound, use.unit)}"
    words += " in flight" * (isinstance(use, LimitUse) and use.limit.measure == "held")
    words += f", {total.waiting:,} waiting" * bool(total.waiting)
    return words + f" for {total.key}" * bool(total.key) + f" in {total.event}" * bool(total.event)
