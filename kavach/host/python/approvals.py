"""Answering a running agent's requests from Python."""

import json
import sys
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from typing import Any

from kavach.agents import answers
from kavach.agents.answers.corrections import type_named
from kavach.agents.answers.details import review_of
from kavach.agents.answers.listing import request_tree
from kavach.agents.answers.queue import oldest
from kavach.agents.answers.receipts import receipt_for
from kavach.agents.started import Started, give_answer
from kavach.agents.stores.rows import Answer, ApprovalRow
from kavach.check.types import UNIT
from kavach.data import codec, json_text
from kavach.data.from_python import Unfit, from_python
from kavach.data.json_text import Tree
from kavach.host.python import errors
from kavach.host.python.runtime import Runtime
from kavach.interp.errors import NotDone
from kavach.interp.machine import current_machine


class Approvals:
    """The requests and the calls in doubt of one running agent, as `desk.approvals`."""

    def __init__(self, runtime: Runtime, agent: Callable[[], Started]) -> None:
        self._runtime, self._agent = runtime, agent

    def waiting(self, most: int | None = None) -> list[dict[str, Any]]:
        """The oldest first, each as `kavach approvals --format json` gives it. A fraction is a `Decimal`."""
        if most is not None and (type(most) is not int or most < 0):
            raise TypeError("`most` must be a whole number, and not negative")

        def work() -> list[ApprovalRow]:
            agent = self._agent()
            return agent.read(partial(oldest, now=agent.now(), most=sys.maxsize if most is None else most))

        found: list[ApprovalRow] = self._runtime.call(work)
        return [json.loads(json_text.write(request_tree(request)), parse_float=Decimal) for request in found]

    def answer(
        self, id: str, approved: bool, *, by: str, reason: str = "", value: object = answers.NO_RESULT
    ) -> dict[str, Any]:
        """Approves or denies, and says where the request stands. Raises `Failure` if the answer does not count.

        `value` corrects a review: one of its type, or a `dict` of the fields to change. A misfit raises `TypeError`.
        """
        if not isinstance(approved, bool):
            raise TypeError("`approved` must be True or False")
        if not isinstance(reason, str):
            raise TypeError("`reason` must be text")

        def decision(request: ApprovalRow) -> Answer:
            program = current_machine().program
            if value is answers.NO_RESULT:
                return answers.decision(program, request, approved, by, reason)
            try:
                answers.refuse_value(request, "approved" if approved else "denied")
                return answers.corrected(program, request, _as_json(request, value), by, reason)
            except (Unfit, answers.BadAnswer) as unfit:
                raise TypeError(str(unfit) if isinstance(unfit, Unfit) else unfit.args[0]) from None

        return self._give(id, by, decision)

    def settle(self, id: str, result: object = None, *, by: str) -> dict[str, Any]:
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

        return self._give(id, by, happened)

    def _give(self, id: str, by: str, answer: Callable[[ApprovalRow], Answer]) -> dict[str, Any]:
        def work() -> dict[str, Any]:
            agent, given = self._agent(), []

            def noted(request: ApprovalRow) -> Answer:
                given.append((request, made := answer(request)))
                return made

            try:
                give_answer([agent], id, by, noted)
                request, made = given[-1]
                return agent.read(lambda store: receipt_for(store.find, request, made.answer)).tree
            except NotDone as error:
                raise errors.Failure(error.args[0]) from None

        receipt: dict[str, Any] = self._runtime.call(work)
        return receipt


def _as_json(request: ApprovalRow, value: object) -> Tree:
    """A corrected value, which is JSON already or else of the reviewed type. Raises `Unfit`."""
    program, review = current_machine().program, review_of(request)
    try:
        return codec.encode(from_python(program.library_types["Json"].type, value, "value"))
    except Unfit:
        if review is None or (wanted := type_named(program, review.known_as)) is None:
            raise
        return codec.encode(from_python(wanted, value, "value"))
