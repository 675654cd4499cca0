"""What the office's clients and its diary saw. Stops and an operator's acts are the facts of the refund desk."""

from dataclasses import dataclass
from typing import NamedTuple

from tests.simulator.facts import Fact


class Step(NamedTuple):
    """One thing that a job does. What it writes or signals is its mark, such as `3.0` for the first step of job 3.

    | Verb | Does | Its result |
    |---|---|---|
    | `add` | appends its mark to a list in the state, with `update` | the list's length |
    | `pair` | the same, from two tasks at once | both lengths |
    | `copy` | the same with `get`, a sleep and `set`, which only a turn makes safe | the length |
    | `read` | `get` | the length |
    | `signal`, `other` | sends a signal, which fits the waiters or does not | |
    | `wait` | waits for a signal | its mark, or `none` |
    | `hurry` | the same, in a task that is cancelled after `ms` | also `gave up` |
    | `sleep` | sleeps | |
    """

    verb: str
    key: str
    ms: int
    is_told: bool  # whether a note in the diary follows it at once

    def __str__(self) -> str:
        return f"{self.verb} {self.key} {self.ms} {'told' if self.is_told else 'untold'}"


class Job(NamedTuple):
    handler: str
    turn: str  # empty if its handler takes none
    steps: list[Step]


@dataclass
class Submitted(Fact):
    """job {job} is on disk as event {event}"""

    job: int
    event: int


@dataclass
class Noted(Fact):
    """job {job} (event {event}) notes {results}; it has ended: {is_end}; the diary refuses: {is_refused}"""

    job: int
    event: int
    results: list[str]  # of its steps so far
    is_end: bool
    is_refused: bool  # so the job fails here


@dataclass
class Fired(Fact):
    """event {event} runs for the due time {due}"""

    event: int
    due: int


@dataclass
class Counted(Fact):
    """the state is {state}, and these signals are left: {left}"""

    state: dict[str, list[str]]
    left: list[tuple[str, str, str]]  # each with the verb that sent it, its key and its mark
