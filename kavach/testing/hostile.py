"""Repeats a test as often as its `ai.Hostile` model asks. Each run has the next seed, so any can be made the first."""

from collections.abc import Callable
from io import StringIO
from shlex import join

from kavach.check.tree import Test
from kavach.interp.console import Console
from kavach.interp.machine import Machine
from kavach.natives.ai.answers import Answers
from kavach.syntax.hidden import printable

Prepare = Callable[[Machine], None]
Run = Callable[[int, Console, Prepare], list[str]]

_MOST_ANSWERS = 20
_LONGEST_ANSWER = 300


def run_all(test: Test, run: Run, seed: int, console: Console, prepare: Prepare) -> list[str]:
    """Why the first run that failed did. Only the first run is prepared, and only it prints."""
    number, runs, answers = 0, 1, Answers()

    def listen(machine: Machine) -> None:
        nonlocal answers
        answers = machine.local(Answers)
        if number == 0:
            prepare(machine)

    while number < runs:
        if reasons := run(seed + number, Console(StringIO(), StringIO()) if number else console, listen):
            return [*reasons, *_account(test, answers, number, seed)] if answers.runs else reasons
        number, runs = number + 1, answers.runs
    return []


def _account(test: Test, answers: Answers, number: int, seed: int) -> list[str]:
    given = [printable(text[:_LONGEST_ANSWER]) + "…" * (len(text) > _LONGEST_ANSWER) for text in answers.given]
    lines = [f"  {place}. {text}" for place, text in enumerate(given, 1)]
    if len(lines) > _MOST_ANSWERS:
        lines[_MOST_ANSWERS // 2 : -_MOST_ANSWERS // 2] = ["  …"]
    command = join(["kavach", "test", test.span.source.path, f"--filter={test.name}", f"--seed={seed + number}"])
    said = "answered:" if lines else "was asked nothing"
    return [f"in run {number + 1} of {answers.runs}, the hostile model {said}", *lines, f"to repeat it: {command}"]
