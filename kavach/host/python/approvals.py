"""Answering a running agent's requests from Python."""

from collections.abc import Callable
from typing import Any

from kavach.agents import answers
from kavach.agents.started import Started, give_answer
from kavach.agents.stores.rows import Answer, ApprovalRow
from kavach.check.types import UNIT
from kavach.data import codec
from kavach.data.from_python import Unfit, from_python
from kavach.host.python import errors
from kavach.host.python.runtime import Runtime
from kavach.interp.errors import NotDone
from kavach.interp.machine import current_machine


class Approvals:
    """The requests and the calls in doubt of one running agent, as `desk.approvals`."""

    def __init__(self, runtime: Runtime, agent: Callable[[], Started]) -> None:
        self._runtime, self._agent = runtime, agent

    def waiting(self) -> list[dict[str, Any]]:
        """The oldest first, each as `kavach approvals --format json` gives it."""
        found: list[ApprovalRow] = self._runtime.call(lambda: self._agent().waiting())
        return [request.as_json() for request in sorted(found, key=lambda request: request.asked)]

    def answer(self, id: str, approved: bool, *, by: str, reason: str = "") -> None:
        """Approves or denies. Raises `Failure` if no such request waits."""
        if not isinstance(approved, bool):
            raise TypeError("`approved` must be True or False")
        self._give(id, by, lambda _: Answer(id, "approved" if approved else "denied", by, reason))

    def settle(self, id: str, result: object = None, *, by: str) -> None:
        """Says that a call in doubt happened, and gave this result. Raises `TypeError` if that does not fit."""

        def happened(request: ApprovalRow) -> Answer:
            program = current_machine().program
            wanted = answers.result_type(program, request) if request.about else None
            try:
                tree = (
                    result if wanted is None or wanted == UNIT else codec.encode(from_python(wanted, result, "result"))
                )
            except Unfit as unfit:
                raise TypeError(str(unfit)) from None
            return answers.happened(program, request, tree, by)

        self._give(id, by, happened)

    def _give(self, id: str, by: str, answer: Callable[[ApprovalRow], Answer]) -> None:
        def work() -> None:
            try:
                give_answer([self._agent()], id, by, answer)
            except NotDone as error:
                raise errors.Failure(error.args[0]) from None

        self._runtime.call(work)
