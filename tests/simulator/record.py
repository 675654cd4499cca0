"""A history, arranged for those who judge it."""

from collections import defaultdict
from typing import TypeVar

from tests.simulator import facts
from tests.simulator.facts import History, Rules

F = TypeVar("F", bound=facts.Fact)


class Record:
    """Facts are ordered by their positions in the history, since many share a millisecond."""

    def __init__(self, history: History) -> None:
        self._times = [at for at, _ in history]
        self._facts: dict[type, list[tuple[int, facts.Fact]]] = defaultdict(list)
        for position, (_, fact) in enumerate(history):
            self._facts[type(fact)].append((position, fact))
        self._gaps = [
            (self._all(facts.BackedUp, before=at)[-1][0], at, restored.lost)
            for at, restored in self._all(facts.Restored)
            if restored.lost
        ]

    def _all(self, kind: type[F], after: int = -1, before: int | None = None) -> list[tuple[int, F]]:
        end = len(self._times) if before is None else before
        return [(at, fact) for at, fact in self._facts[kind] if after < at < end and isinstance(fact, kind)]

    def _rules_at(self, position: int) -> Rules:
        return self._all(facts.Launched, before=position)[-1][1].rules

    def _forgotten_at(self, position: int, folder: str | None = None) -> int:
        """The position of the restore that lost a store's record of what happened here, or else the history's end."""
        ends = [end for start, end, lost in self._gaps if start < position < end and folder in (None, *lost)]
        return min(ends, default=len(self._times))

    def _is_forgotten(self, position: int) -> bool:
        return self._forgotten_at(position) < len(self._times)
