"""Reads the JSON with which a person answers a request, for `POST /approvals/ID` and for the page.

A field that is not understood is refused. Were it passed over, `{"approved": true, "amount": 60}` would approve the
whole amount for someone who meant to approve a part.
"""

from collections.abc import Callable
from typing import NamedTuple

from kavach.agents.answers import NO_RESULT, BadAnswer, corrected, happened, refuse_value
from kavach.agents.stores.rows import Answer, ApprovalRow
from kavach.check.tree import Program
from kavach.data.json_text import Tree
from kavach.host.serve.problems import Problem

WithProgram = Callable[[Callable[[Program], Answer]], Answer]
"""Runs a check that needs the program's types. Raises `BadAnswer`."""

_FIELDS = {"approved": ("approved", "value", "reason"), "happened": ("happened", "result", "reason")}


class AnswerBody(NamedTuple):
    """What a person has said about a request."""

    word: str  # "approved", "denied" or "happened"
    reason: str
    result: Tree = NO_RESULT  # of a call that happened, or the corrected value of a review

    def answer_to(self, request: ApprovalRow, who: str, run: WithProgram) -> Answer:
        if self.word != "happened" and self.result is NO_RESULT:
            return Answer(request.id, self.word, who, self.reason)
        try:
            if self.word != "happened":
                refuse_value(request, self.word)
            check = happened if self.word == "happened" else corrected
            return run(lambda program: check(program, request, self.result, who, self.reason))
        except BadAnswer as bad:
            raise Problem(422, "; ".join(bad.args), path=bad.path) from None


def read_answer(body: Tree) -> AnswerBody:
    if not isinstance(body, dict):
        raise Problem(422, "expected an object with `approved` or `happened`", path="")
    if "approved" in body and "happened" in body:
        raise _misfit("happened", "give `approved` or `happened`, not both")
    kind = "happened" if "happened" in body else "approved"
    for name in [name for name in body if name not in _FIELDS[kind]]:
        known = ", ".join([f"`{each}`" for each in _FIELDS[kind]])
        raise _misfit(name, f"this answer has only the fields {known}, and is for the call exactly as it was asked")
    if not isinstance(reason := body.get("reason"), str | None):
        raise _misfit("reason", "expected text")
    reason = (reason or "").strip()
    if kind == "happened":
        if body[kind] is not True:
            raise _misfit(kind, "expected `true`. If the call did not happen, say with `approved` whether to run it")
        return AnswerBody(kind, reason, body.get("result", NO_RESULT))
    if not isinstance(body.get(kind), bool):
        raise _misfit(kind, "expected `true` or `false`")
    return AnswerBody("approved" if body[kind] else "denied", reason, body.get("value", NO_RESULT))


def _misfit(field: str, why: str) -> Problem:
    return Problem(422, f"{field}: {why}", path=field)
