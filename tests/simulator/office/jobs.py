"""The editions of the office's program, and the jobs that a seed chooses."""

from pathlib import Path
from random import Random
from typing import NamedTuple

from tests.simulator.facts import DAY, HOUR, MINUTE, SECOND
from tests.simulator.office.facts import Job, Step

KEYS = ["a", "b"]  # of signals, of the state's lists and of turns

_PROGRAM, _BODY = (Path(__file__).parent / "office.kav.txt").read_text().split("// BODY\n")
_VERBS = {"add": 3, "pair": 1, "copy": 2, "read": 1, "signal": 4, "other": 0.5, "wait": 4, "hurry": 1.5, "sleep": 1}
_LONGEST = [0, 10, 10, 2 * SECOND, 20 * SECOND, 10 * MINUTE, 3 * HOUR, 3 * DAY]
_SCHEDULE = (
    """on nine(due: DateTime) ! Error at "0 9 * * *" in "Europe/Berlin" { try Diary.note("due|{due.iso()}|") }"""
)


class Edition(NamedTuple):
    """One version of the program."""

    has_schedule: bool
    has_field: bool = False  # a new one with a default, in the record that the state and the signals hold
    sleeps_first: bool = False  # so events that have begun go on in their own version

    @property
    def source(self) -> str:
        body = "\n" + "time.sleep(1.ms)\n" * self.sleeps_first + _BODY
        source = _PROGRAM.replace("BODY", body).replace("MORE", _SCHEDULE * self.has_schedule)
        return source.replace("FIELD", ', colour: String = "red"' * self.has_field)

    def edited(self, chance: Random) -> "Edition":
        name = chance.choice(["has_field", "sleeps_first"])
        return self._replace(**{name: not getattr(self, name)})


def jobs_of(chance: Random) -> list[Job]:
    """A job's id is its position. Each seed favours some verbs, so that they meet."""
    keys, told = KEYS[: chance.randint(1, 2)], chance.choice([0.2, 0.6, 1])
    weights = [weight * chance.choice([0.1, 1, 3]) for weight in _VERBS.values()]
    handlers = ["first", "second", *["free"] * chance.choice([1, 4])]

    def step(turn: str) -> Step:
        verb, key, ms = chance.choices(list(_VERBS), weights)[0], chance.choice(keys), chance.choice(_LONGEST)
        if verb == "copy":
            verb, key = ("copy", f"of-{turn}") if turn else ("add", key)
        return Step(verb, key, chance.randint(verb == "hurry", max(ms, 1)), chance.random() < told)

    def job(handler: str) -> Job:
        turn = "" if handler == "free" else chance.choice(keys)
        return Job(handler, turn, [step(turn) for _ in range(chance.randint(1, 4))])

    return [job(chance.choice(handlers)) for _ in range(chance.randint(3, 10))]
