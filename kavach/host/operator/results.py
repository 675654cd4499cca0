"""Checks a value that a person gives with an answer, where no program is running."""

from collections.abc import Callable
from io import StringIO

from kavach.agents.answers import BadAnswer
from kavach.agents.stores.rows import Answer
from kavach.check.tree import Program
from kavach.interp.console import Console
from kavach.interp.machine import Machine
from kavach.natives.registry import StandardLibrary


def checked_outside(program: Program, check: Callable[[Program], Answer]) -> Answer:
    """Runs `answers.happened` or `answers.corrected` for code that is in no task. Raises `BadAnswer`."""

    def work() -> Answer | BadAnswer:
        try:
            return check(program)
        except BadAnswer as bad:
            return bad

    found: Answer | BadAnswer = Machine(program, StandardLibrary(), console=Console(StringIO(), StringIO())).run(work)
    if isinstance(found, BadAnswer):
        raise found
    return found
