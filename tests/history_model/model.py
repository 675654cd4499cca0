"""The naive model: a history is the diary's calls of a method, filtered by event or user and by age.

The diary has one line for each thing as it happens: a handler has `asked` for a call, the bank has `started` it and
`succeeded`, and it has `returned` to the handler. The gate judges a call at some moment between the first and the last.
So of each other call the model says whether a rule *must* have seen it then, and whether it *may* have.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations, permutations
from math import inf
from typing import NamedTuple

from tests.history_model.jobs import Timing

_SEEN = re.compile(r"because (\w+) sees \[(.*)\]")
_SCOPE_OF = {"pay": "long", "tip": "event"}  # of the histories that their rules read


class Line(NamedTuple):
    """Of the diary."""

    place: float
    time: float
    text: str = ""


_NEVER = Line(inf, inf)


class Breach(NamedTuple):
    """A way in which Kavach differed from the model."""

    kind: str
    detail: str


class Call:
    """A planned call, with the first time that each thing happened to it."""

    def __init__(self, job: dict, planned: dict, lines: dict[tuple[str, str], list[Line]]) -> None:
        self.event, self.user = job["id"], job["user"]
        self.tag, self.method, self.order, self.amount = (planned[f] for f in ("tag", "method", "order", "amount"))
        self.asked, self.started, self.succeeded, self.returned = (
            min(lines[kind, self.tag], default=_NEVER) for kind in ("asked", "started", "succeeded", "returned")
        )
        kills = zip(lines["killing", "-"], lines["killed", "-"], strict=True)
        self.met_a_kill = any(self.asked < end and begin < self.returned for begin, end in kills)
        self.met_a_kill |= "by operator" in self.returned.text and self.started == _NEVER  # a worker lost its lease
        # A kill can come between the record that a call starts and its start. And one in doubt can start again.
        self.last_start = self.returned if self.met_a_kill else max(lines["started", self.tag], default=_NEVER)

    def item(self, word: str) -> str:
        """As a list shows it. The bank answers with one more than the amount."""
        return f"{self.tag}/{self.order}/{self.amount + (word == 'earlier')}"


class Model:
    """The judge of one run. `counts` says what the run held."""

    def __init__(self, jobs: list[dict], timing: Timing, diary: str, errors: str) -> None:
        lines = defaultdict(list)
        for place, line in enumerate(diary.splitlines()):
            time, kind, tag, *text = line.split(" ", 3)
            lines[kind, tag].append(Line(place, int(time), *text))
        calls = [Call(job, planned, lines) for job in jobs for lane in job["lanes"] for planned in lane]
        self._calls = {call.tag: call for call in calls if call.asked != _NEVER}
        self._windows = {"event": inf, "long": timing.long, "short": timing.short}
        self._looks = [(self._calls[tag], json.loads(f"{{{lists}}}")) for tag, lists in _SEEN.findall(errors)]
        self.counts = Counter({"kills": len(lines["killed", "-"]), "calls": len(self._calls)})
        self.breaches = [*self._of_lists(), *self._of_order(), *self._of_verdicts(), *self._of_races()]

    def _beside(self, call: Call, method: str, scope: str) -> list[Call]:
        """The other calls that share a history with this one."""
        return [
            other
            for other in self._calls.values()
            if other is not call and other.method == method
            if {"event": other.event == call.event, "long": other.user == call.user, "short": True}[scope]
        ]

    def _must(self, call: Call, word: str, method: str, scope: str) -> list[Call]:
        return [
            other
            for other in self._beside(call, method, scope)
            if (other.started < call.asked if word == "tried" else other.returned < call.asked)
            if word == "tried" or other.returned.text == other.item(word)
            if scope == "event" or call.returned.time - other.asked.time < self._windows[scope]
        ]

    def _may(self, call: Call, word: str, method: str, scope: str) -> list[Call]:
        return [
            other
            for other in self._beside(call, method, scope)
            if other.asked < call.returned and (other.started != _NEVER or other.met_a_kill)
            if word == "tried" or other.succeeded < call.returned
            if call.asked.time - other.last_start.time <= self._windows[scope]
        ]

    def _of_lists(self) -> Iterator[Breach]:
        seen = {look.tag for look, _ in self._looks}
        for look in self._calls.values():
            if look.method == "look" and "limit broken" in look.returned.text and look.tag not in seen:
                yield Breach("a rule is not worked out", look.tag)
        for look, lists in self._looks:
            for name, items in lists.items():
                word, method, scope = name.split()
                must, may = (judge(look, word, method, scope) for judge in (self._must, self._may))
                where = f"{look.tag} sees {items} as `{name}`"
                if lost := [call.tag for call in must if call.item(word) not in items]:
                    yield Breach("a call is missing", f"{where}, without {lost}")
                if extra := list((Counter(items) - Counter(call.item(word) for call in may)).elements()):
                    yield Breach("a call is too many", f"{where}, with {extra}")
                self.counts[f"items of `{word}`, {scope}"] += len(must)
                self.counts["items in flight"] += sum(look.returned < call.succeeded < _NEVER for call in must)
                self.counts["items that failed"] += sum("Declined" in call.returned.text for call in must)
                self.counts["items that met a kill"] += sum(call.met_a_kill for call in must)
                aged = [c for c in self._beside(look, method, scope) if c.succeeded < look.asked and c not in may]
                self.counts[f"items too old, {scope}"] += len(aged)

    def _of_order(self) -> Iterator[Breach]:
        """`tried` goes by starts and `earlier` by successes. A kill or another worker never changes the order."""
        pairs = set()
        for look, lists in self._looks:
            for name, items in lists.items():
                calls = [call for item in items if (call := self._calls.get(item.partition("/")[0]))]
                for first, second in combinations(calls, 2):
                    is_late = second.last_start < first.asked if "tried" in name else second.returned < first.succeeded
                    if is_late or (name, second, first) in pairs:
                        yield Breach("the order is wrong", f"{look.tag} sees {items} as `{name}`")
                    pairs.add((name, first, second))

    def _of_verdicts(self) -> Iterator[Breach]:
        for call in [call for call in self._calls.values() if call.method in _SCOPE_OF]:
            scope, reason = _SCOPE_OF[call.method], call.returned.text
            found, may_be_found = (
                any(
                    f.order == call.order and call.amount <= f.amount + 1 for f in judge(call, "earlier", "find", scope)
                )
                for judge in (self._must, self._may)
            )
            may_be_taken = any(other.order == call.order for other in self._may(call, "tried", call.method, scope))
            if call.started != _NEVER and not may_be_found:
                yield Breach("a call passes wrongly", f"nothing was found for {call.tag}")
            if ("broken: earlier" in reason and found) or ("broken: tried" in reason and not may_be_taken):
                yield Breach("a call is refused wrongly", f"{call.tag} gets {reason}")
            self.counts["calls approved"] += call.amount > 40 and call.started != _NEVER
            self.counts["calls denied"] += "not approved by finance" in reason

    def _of_races(self) -> Iterator[Breach]:
        for one, other in permutations([call for call in self._calls.values() if call.method in _SCOPE_OF], 2):
            scope = _SCOPE_OF[one.method]
            if one.order != other.order or not one.started < other.started:
                continue
            if other not in self._beside(one, one.method, scope):
                continue
            apart = other.started.time - min(one.asked.time, other.asked.time)
            if other.started != _NEVER and apart < self._windows[scope]:
                yield Breach("two calls pass", f"{one.tag} and {other.tag}")
            self.counts[f"races, {scope}"] += other.asked < one.started and "broken: tried" in other.returned.text
