"""Fills a limit's window with calls, then prints the nanoseconds that one check takes and the total that it saw.

No program can hold a window at ten calls while it is checked many times, so this calls what the gate calls.
"""

import sys
from decimal import Decimal
from itertools import count
from timeit import repeat

from kavach.agents.gate.limits import judge
from kavach.agents.gate.rules import Claim
from kavach.agents.gate.tallies import LocalTally, Spent
from kavach.agents.gate.totals import LocalTotal, Sources
from kavach.agents.stores.rows import DAY_MS, KEPT_FOR_MS
from kavach.check.tree import Limit

calls, checks = map(int, sys.argv[1:])
limit = Limit("Notes", "count <= N per day", [], [])
limit.measure, limit.window, limit.total = "count", "day", "calls"
tally = LocalTally("calls", [DAY_MS, KEPT_FOR_MS], None, count())
totals = {"calls": LocalTotal(limit, Sources(("calls",)), {"calls": tally})}
for number in range(calls):
    tally.add("", Spent(Decimal(1), 1), number * DAY_MS // calls)
claims, now = [Claim(limit, "", Decimal(1), Decimal(calls + 1))], DAY_MS - 1
seconds = min(repeat(lambda: judge(claims, totals, "Average", now), number=checks))
print(round(seconds / checks * 1e9), totals["calls"].window(("",), now).spent.amount)
