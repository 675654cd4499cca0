"""Checks the result that an operator gives for a call in doubt, where no program is running."""

from io import StringIO

from kavach.agents.answers import BadAnswer, happened
from kavach.agents.stores.rows import Answer, ApprovalRow
from kavach.check.tree import Program
from kavach.data.json_text import Tree
from kavach.interp.console import Console
from kavach.interp.machine import Machine
from kavach.natives.registry import StandardLibrary


def happened_outside(program: Program, request: ApprovalRow, result: Tree, who: str, reason: str = "") -> Answer:
    """`answers.happened`, for code that runs in no task."""

    def work() -> Answer | BadAnswer:
        try:
            return happened(program, request, result, who, reason)
        except BadAnswer as bad:
            return bad

    found: Answer | BadAnswer = Machine(program, StandardLibrary(), console=Console(StringIO(), StringIO())).run(work)
    if isinstance(found, BadAnswer):
        raise found
    return found
