"""A history of the office, arranged by job and by step.

The judge does not see a step run. It sees the note before it and the note that has its result, so each step is an
interval, and one step is *surely before* another if their intervals do not meet.
"""

from collections.abc import Iterator
from typing import NamedTuple

from tests.simulator import facts
from tests.simulator.facts import History
from tests.simulator.office.facts import Job, Noted, Step
from tests.simulator.record import Record


def branches(history: History) -> Iterator[History]:
    """The restore of a lost store goes back to the backup. Gives each branch that is given up, then the last."""
    kept, backup = History(), 0
    for at, fact in history:
        if isinstance(fact, facts.Restored) and fact.lost:
            yield kept
            cancels = [(at, each) for _, each in kept[backup:] if isinstance(each, facts.Cancelling)]  # which may stand
            kept = [*kept[:backup], (kept[backup - 1][0], facts.Stopped("the loss of its store")), *cancels]
        kept.append((at, fact))
        backup = len(kept) if isinstance(fact, facts.BackedUp) else backup
    yield kept


class Run(NamedTuple):
    """A step that has run, or that may have."""

    job: int
    index: int
    step: Step
    began: int  # the position of the last note before it
    ended: int  # of the first note with its result, or the end of the history
    result: str | None  # if a note has it

    @property
    def mark(self) -> str:
        return f"{self.job}.{self.index}"

    def is_before(self, other: "Run") -> bool:
        return self.index < other.index if self.job == other.job else self.ended < other.began

    def __str__(self) -> str:
        return f"`{self.step.verb}` {self.mark}"


class Diary(Record):
    """One branch of a history."""

    def __init__(self, history: History, jobs: list[Job]) -> None:
        super().__init__(history)
        self._jobs, self._notes = jobs, self._all(Noted)
        self._times.append(self._times[-1])
        self._runs = [run for id in range(len(jobs)) for run in self._runs_of(id)]
        self._live = list(_live_times(history))

    def _runs_of(self, id: int) -> Iterator[Run]:
        """A note that is written again had no outcome on disk, so the steps after it had none either."""
        notes = [(at, note) for at, note in self._notes if note.job == id]
        for index, step in enumerate(self._jobs[id].steps if notes else ()):
            began = max([at for at, note in notes if len(note.results) <= index], default=0)
            told = [(at, note.results[index]) for at, note in notes if len(note.results) > index]
            yield Run(id, index, step, began, *(told[0] if told else (len(self._times) - 1, None)))
            if step.is_told and not told:
                return

    def _with(self, *verbs: str, key: str | None = None) -> list[Run]:
        return [run for run in self._runs if run.step.verb in verbs and key in (None, run.step.key)]

    def _given_up(self, event: int) -> int:
        """The position from which an operator may have ended an event, or else the history's end."""
        orders = [*self._all(facts.Cancelling), *self._all(facts.Dropped)]
        return min([at for at, each in orders if each.origin.event == f"desk-{event}"], default=len(self._times))


def _live_times(history: History) -> Iterator[int]:
    """For each position, how long a process has been running and not paused until then."""
    total, before, is_running, is_paused = 0, 0, False, False
    for at, fact in history:
        total += (at - before) * (is_running and not is_paused and not isinstance(fact, facts.Slept))
        before = at
        is_running = isinstance(fact, facts.Launched) or (is_running and not isinstance(fact, facts.Stopped))
        is_paused = isinstance(fact, facts.Paused | facts.Restored) or (
            is_paused and not isinstance(fact, facts.Resumed)
        )
        yield total
    yield total
