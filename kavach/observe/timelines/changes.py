"""What a timeline is told of its event, wherever it is kept. In a cluster, `attempt` is the fence of the run."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Protocol

from kavach.interp.effects import Tokens
from kavach.light_dataclass import field, light_dataclass
from kavach.named_tuple import NamedTuple

if TYPE_CHECKING:
    from kavach.ai.prices import Tariff
    from kavach.observe.timelines.arguments import Argument

MOST_STEPS = 500
# The fields of a step that search and erasure pass over.
NOT_TEXT = ("kind", "key", "parent", "state", "status", "entry", "case", "instructions", "waits_for", "verdict_kind")
SPEND_MINUTES = 15  # spend is kept in periods of this length, so that one begins at midnight in every zone


class Began(NamedTuple):
    """A run of an event has begun."""

    event: int
    name: str
    shown: str
    at: int
    is_new: bool
    attempt: int = 0
    token: str = ""  # the name of the one that sent it, if a server did
    arguments: str = ""  # from `kept_arguments`


class Asked(NamedTuple):
    """An event has a request for a role, which may see its timeline from then on."""

    event: int
    role: str
    attempt: int = 0


class Usage(NamedTuple):
    """What a model request used."""

    tariff: Tariff
    tokens: Tokens
    is_estimate: bool = False  # it gave no answer, and may be billed all the same

    def price(self) -> float | None:
        """In dollars, if it is known. The first call may load the price list, which is slow."""
        return None if (dollars := self.tariff.price(self.tokens)) is None else float(dollars)

    def stored(self) -> str:
        provider, model, host, own = self.tariff
        return json.dumps([provider, model, self.tokens, host, own], default=str)

    @staticmethod
    def from_stored(text: str) -> Usage:
        """The host, the model's own price and the tier may be left out."""
        from kavach.ai.prices import Tariff
        from kavach.ai.settings import Price

        provider, model, tokens, *more = json.loads(text)
        host, rates = more or ("", None)
        own = rates and Price(*[rate and Decimal(rate) for rate in rates])
        return Usage(Tariff(provider, model, host, own), Tokens(*tokens))


class Called(NamedTuple):
    """A step of an event, such as a gated call. With no `fields`, it is only counted."""

    event: int
    at: int
    fields: dict[str, Any] | None
    usage: Usage | None
    attempt: int = 0
    key: str = ""  # with one, it takes the place of the event's earlier step with that key
    is_over: bool = True  # or else it is not counted yet

    @property
    def identity(self) -> tuple[int, str]:
        """Its event and its own key. Steps that take each other's place in a long run differ in this."""
        return self.event, self.fields.get("key", self.key) if self.fields else self.key

    @property
    def period(self) -> int:
        """When the period of spend began in which it falls."""
        return self.at - self.at % (SPEND_MINUTES * 60_000)

    @property
    def tokens(self) -> int:
        return self.usage.tokens.input + self.usage.tokens.output if self.usage else 0

    @property
    def is_estimate(self) -> bool:
        return bool(self.usage and self.usage.is_estimate)

    @property
    def used(self) -> dict[str, int]:
        """What a model request adds to its `fields`."""
        return {"input": self.usage.tokens.input, "output": self.usage.tokens.output} if self.usage else {}


class Ended(NamedTuple):
    """A run of an event has ended."""

    event: int
    at: int
    state: str
    result: str
    attempt: int = 0


class Running(NamedTuple):
    """The events that go on in a folder. Any other without an end is parked, or was dropped or lost."""

    events: list[int]


Change = Began | Asked | Called | Ended | Running


@light_dataclass
class Run:
    """As much of one run of an event as one batch has."""

    event: int
    attempt: int
    began: Began | None
    steps: list[Called]
    ended: Ended | None = None
    roles: list[str] = field(default_factory=list)

    @property
    def count(self) -> int:
        """Of the steps that are over."""
        return sum(map(attrgetter("is_over"), self.steps))


def counted_once(changes: Sequence[Change], stored: Callable[[int], list[dict[str, Any]]]) -> Iterator[Change]:
    """Leaves out the estimate for a try that a crash cut off, if the timeline shows that no try is still uncounted.

    The run that makes the estimate cannot know that: an earlier one may have made it, or the crash came between tries.
    """
    for place, change in enumerate(changes):
        if isinstance(change, Called) and (lost := change.fields) and lost.get("is_lost"):
            unwritten = [each.fields for each in changes[:place] if isinstance(each, Called) and each.fields]
            steps = {step.get("key"): step for step in [*stored(change.event), *unwritten]}
            request = steps.get(lost["parent"], {})
            if lost["key"] in steps or "ended" in request or ("sent" in request and request["sent"] is None):
                continue
        yield change


def runs_in(changes: Iterable[Change]) -> list[Run]:
    runs: list[Run] = []
    latest: dict[tuple[int, int], Run] = {}
    for change in changes:
        if isinstance(change, Running):
            continue
        key, began = (change.event, change.attempt), change if isinstance(change, Began) else None
        if began or (run := latest.get(key)) is None:
            run = latest[key] = Run(*key, began, [])
            runs.append(run)
        if isinstance(change, Called):
            run.steps.append(change)
        elif isinstance(change, Asked):
            run.roles.append(change.role)
        elif isinstance(change, Ended):
            run.ended = change
    return runs


class Destination(Protocol):
    """Where one thread writes timelines. It opens at its first use, and again after `close`."""

    def write(self, changes: list[Change], history: int) -> None:
        """With a `history` of 0, it removes all that is kept."""

    def close(self) -> None: ...


class Viewer(NamedTuple):
    """Someone who sees only some timelines: those that match any of these."""

    token: str | None = None  # that sent the event
    roles: Sequence[str] = ()  # of which the event has asked one
    events: Sequence[int] = ()


def newest_trim(trims: Iterable[tuple[str, str, int]], viewer: Viewer | None) -> int | None:
    """Each trim has a kind, the name of a token or a role, and when the newest of its removed timelines began."""
    theirs = viewer and [("token", viewer.token), *[("role", role) for role in viewer.roles]]
    return max([began for kind, name, began in trims if not theirs or (kind, name) in theirs], default=None)


Position = tuple[int, int]  # when an event began, and its number. Lists are in this order, the newest first
NEWEST: Position = (2**62, 0)


class Kept(Protocol):
    """Stored timelines, as the page reads them. With no `viewer`, it gives those of all events."""

    def events(self, most: int, before: Position = NEWEST, viewer: Viewer | None = None) -> list[dict[str, Any]]:
        """The newest first. An event's `revision` rises with each change of it or its steps."""

    def event(self, id: int, viewer: Viewer | None = None) -> list[dict[str, Any]]: ...

    def arguments(self, event: int) -> list[Argument] | None:
        """None if they were not kept."""

    def steps(self, event: int, after: int = 0) -> list[dict[str, Any]]:
        """Those that have changed since the event's revision was `after`. Each has its `place`, which it keeps."""

    def contents(self, events: Sequence[int]) -> dict[int, list[str]]:
        """What is stored of each, still as JSON: its arguments, and then its steps."""

    def trimmed(self, viewer: Viewer | None = None) -> int | None:
        """When the newest of the timelines began that were removed to make room, if any is known to have been."""

    def spend(self) -> list[dict[str, Any]]:
        """For each period: when it `began`, its `minutes`, and the sums of its model `requests`."""
