"""The totals of limits: the tallies that each reads, over its window, and the model requests that are under way."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, MutableMapping
from decimal import Decimal

from kavach.agents.gate.arguments import http_method
from kavach.agents.gate.rooms import LocalRooms, Rooms
from kavach.agents.gate.tallies import EXACT, NOTHING, ZERO, LocalTally, Tally
from kavach.agents.stores.rows import DAY_MS, KEPT_FOR_MS, NEVER, Charge
from kavach.agents.stores.storage import AgentStorage
from kavach.agents.stores.write_queue import WriteQueue
from kavach.check import tree
from kavach.check.siblings import ANY_REQUEST
from kavach.interp.effects import Call
from kavach.interp.tasks.tasks import Line, current
from kavach.named_tuple import NamedTuple

SPANS = {"minute": 60_000, "hour": 3_600_000, "day": DAY_MS, "week": 7 * DAY_MS, "month": 30 * DAY_MS}
ENDLESS = NEVER  # the span of `per event`
TALLIED_VERBS = ("GET", "HEAD", "POST")  # a rule can bind a `Net.request` for these alone, so each has its own tallies


class Sources(NamedTuple):
    """The names of the tallies that make up a limit's total."""

    read: tuple[str, ...]
    by_method: Mapping[str, tuple[str, ...]] = {}  # those that have a method's calls. New ones go to the first

    def of(self, call: Call | None) -> tuple[str, ...]:
        name = call.name if call else ""
        if call and name == ANY_REQUEST and (verb := http_method(call)) in TALLIED_VERBS:
            name = f"{name} {verb}"
        return self.by_method.get(name) or self.read[:1]


Plan = Mapping[str, Sources]
"""By `Limit.total`. A limit that is left out has one tally of that name, as in an agent with no store."""


def sources_of(limit: tree.Limit, plan: Plan) -> Sources:
    return plan.get(limit.total) or Sources((limit.total,))


def span_of(limit: tree.Limit) -> int:
    return SPANS.get(limit.window or "", ENDLESS)


def tiers_of(limits: Iterable[tree.Limit], plan: Plan, kept: int) -> dict[str, list[int]]:
    """For each tally that these limits read: their spans and `kept`, for which charges are kept at least."""
    spans: dict[str, set[int]] = {}
    for limit in limits:
        for name in sources_of(limit, plan).read:
            spans.setdefault(name, {max(kept, span_of(limit))}).add(span_of(limit))
    return {name: sorted(each) for name, each in spans.items()}


class Window:
    """A total for one value of its limit's `by`, as it was last read."""

    __slots__ = ("held", "line", "spent", "under_way")

    def __init__(self) -> None:
        self.spent = NOTHING
        self.under_way = 0  # model requests whose size is not known yet
        self.held = ZERO  # what those are known to count as
        self.line = Line()  # the requests that wait for them

    def wait(self) -> None:
        """Until a request under way may have ended."""
        current().suspend(self.line)


class Total(ABC):
    """One limit's total. Wherever a method takes `keys`, they are a claim's key and its twin, and have one total."""

    def __init__(self, limit: tree.Limit, sources: Sources, tallies: Mapping[str, Tally]) -> None:
        self.span = span_of(limit)
        self._sources = sources
        self._tallies = tallies

    def tallies_of(self, call: Call | None) -> list[Tally]:
        """Those that have calls like this one. It is charged to the first."""
        return [self._tallies[name] for name in self._sources.of(call)]

    @abstractmethod
    def window(self, keys: tuple[str, ...], now: int) -> Window: ...

    @abstractmethod
    def count_under_way(self, keys: tuple[str, ...], requests: int, held: Decimal) -> None:
        """For a model request that begins, or with negative numbers ends."""


class LocalTotal(Total):
    """A total that only this process adds to."""

    def __init__(self, limit: tree.Limit, sources: Sources, tallies: Mapping[str, LocalTally]) -> None:
        super().__init__(limit, sources, tallies)
        self._read = [tallies[name] for name in sources.read]
        self._busy: dict[str, Window] = {}  # those with requests under way or waiting

    def window(self, keys: tuple[str, ...], now: int) -> Window:
        window, spent = self._busy.get(min(keys)) or Window(), NOTHING
        for tally in self._read:
            for key in keys:
                if (more := tally.within(key, self.span, now)) is not NOTHING:
                    spent = more if spent is NOTHING else spent.plus(more)
        window.spent = spent
        if self._busy and not window.under_way and not window.line:
            self._busy.pop(min(keys), None)
        return window

    def count_under_way(self, keys: tuple[str, ...], requests: int, held: Decimal) -> None:
        window = self._busy.setdefault(min(keys), Window())
        window.under_way += requests
        window.held = EXACT.add(window.held, held)
        if requests < 0:
            wake_next(window)
        if not window.under_way and not window.line:
            del self._busy[min(keys)]


Totals = MutableMapping[str, Total | Rooms]
"""By `Limit.total`. All `held` limits have the same `Rooms`."""


def held_by(limits: Iterable[tree.Limit]) -> list[str]:
    """The names of the totals that count calls in flight."""
    return [limit.total for limit in limits if limit.measure == "held"]


def load_totals(
    limits: list[tree.Limit],
    plan: Plan,
    storage: AgentStorage,
    writes: WriteQueue | None,
    event: int = 0,
    new: bool = False,
) -> Totals:
    """The totals of one event, or with no event those that events share."""
    totals: Totals = {}
    if not event and (held := held_by(limits)):
        totals.update(dict.fromkeys(held, LocalRooms(storage.requests if storage.is_stored else None)))
    mine = [limit for limit in limits if limit.window and (limit.window == "event") == bool(event)]
    if not mine:
        return totals
    tiers = tiers_of(mine, plan, KEPT_FOR_MS if writes else 0)
    tallies = {name: LocalTally(name, spans, writes, storage.ids, event) for name, spans in tiers.items()}
    if writes and not new:
        for charge in sorted(writes.find(Charge, event=event), key=lambda charge: charge.at):
            storage.saw(charge.at)
            if charge.total in tallies:
                tallies[charge.total].restore(charge)
    totals.update({limit.total: LocalTotal(limit, sources_of(limit, plan), tallies) for limit in mine})
    return totals


def wake_next(window: Window) -> None:
    """Waiting requests are checked again one by one: each that stops waiting wakes the next."""
    if window.line:
        next(iter(window.line)).wake()
