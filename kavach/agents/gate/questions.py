"""Requests at the terminal: a question if someone is there, and otherwise a line that says how to answer."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kavach.agents import answers
from kavach.agents.answers.details import review_of
from kavach.agents.settings import Deployment
from kavach.agents.stores import Find
from kavach.agents.stores.rows import AFTER_SUCCESS, Answer, ApprovalRow
from kavach.agents.wording import one_line
from kavach.data import json_text
from kavach.interp.errors import NotDone
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import Line, current


class Questions:
    """Puts one agent's requests to the person at the terminal. `give` says whether an answer came in time."""

    def __init__(
        self, deployment: Deployment, is_stored: bool, stays_open: bool, give: Callable[[Answer], bool], find: Find
    ) -> None:
        self._find = find
        self._deployment = deployment
        self._is_stored = is_stored
        self._stays_open = stays_open
        self._give = give
        self._machine = current_machine()

    def how_to_answer(self, request: ApprovalRow) -> str:
        return how_to_answer(request, self._deployment) if self._is_stored and not self._deployment.temporary else ""

    def ask(self, request: ApprovalRow) -> None:
        from kavach.agents.answers.receipts import receipt_for

        say = self._machine.console.write_error
        with self._machine.local(_Keyboard).turn():
            try:
                answer = self._answer_here(request)
            except BaseException:
                say(f"\n{request.id} no longer waits for an answer here.\n")
                raise
        try:
            if answer and not self._give(answer):
                say(f"That came too late: {request.id} was already settled.\n")
            elif answer and answer.who:
                receipt = receipt_for(self._find, request, answer.answer)
                say("".join([f"{one_line(note)}\n" for note in receipt.notes]))
                say(self.how_to_answer(request._replace(needed=1)) if receipt.is_open else "")
        except NotDone as error:
            say(f"error: {one_line(error.args[0])}\n")

    def _answer_here(self, request: ApprovalRow) -> Answer | None:
        """Only one person is at a terminal. A request that needs another is denied if nobody else could answer."""
        why = answers.why_not_again(request, login_name())
        if (why or request.needed > 1) and not self._stays_open:
            return Answer(request.id, "denied", "", "it needs more people than the one at the terminal")
        if why:
            self._machine.console.write_error(f"{one_line(why)}.\n{self.how_to_answer(request)}")
            return None
        return self._read_answer(request)

    def _read_answer(self, request: ApprovalRow) -> Answer | None:
        assert self._deployment.ask_person is not None
        prompt = one_line(f"Approve {request.id} as {request.role}? [y/n, or n and a reason] ")
        if request.about:
            prompt = one_line(f"Run {request.id}? [y/n, or n and a reason; if it happened, h and its result as JSON] ")
        lines = [f"{request.agent} wants to call {request.call}"]
        lines += [f"  because {request.why}"] if request.why else []
        if review := review_of(request):
            prompt = prompt.removesuffix("] ") + "; to correct it, c and the changes as JSON] "
            lines = [f"{request.agent} asks for a review of this {review.type}: {json_text.write(review.value)}"]
            lines += [f"  {request.why}"] if request.why else []
        lines += [f"  it has {answers.progress(request)}"] if request.needed > 1 else []
        if self._is_stored:
            program = self._deployment.program
            words = f"approvals{program}" if request.about else f"approve {request.id}{program} --as NAME"
            lines.append(f"  from another terminal: `kavach {words}`")
        question = "".join([f"{one_line(line)}\n" for line in lines]) + prompt
        while (typed := self._deployment.ask_person(question)) is not None:
            word, _, reason = typed.strip().partition(" ")
            if word.lower().rstrip(",:") in ("n", "no"):
                return Answer(request.id, "denied", login_name(), reason.strip())
            if word.lower() in ("y", "yes") and not reason:
                return Answer(request.id, "approved", login_name())
            question = prompt
            try:
                if word.lower() in ("h", "happened") and request.about:
                    return answers.happened(self._machine.program, request, answers.typed(reason), login_name())
                if word.lower() in ("c", "correct") and review and reason.strip():
                    return answers.corrected(
                        self._machine.program, request, answers.typed(reason, "value"), login_name()
                    )
            except answers.BadAnswer as bad:
                question = one_line("; ".join(bad.args)) + f"\n{prompt}"
        self._machine.console.write_error(f"\n{self.how_to_answer(request)}")
        return None if self._stays_open else Answer(request.id, "denied", "", "the terminal was closed")


def how_to_answer(request: ApprovalRow, deployment: Deployment) -> str:
    words = f"{request.id}{deployment.program} --as NAME"
    how = f"Answer with `kavach approve {words}` or `kavach deny {words}`"
    if request.about:
        settle = f"`kavach settle {request.id}{deployment.program} --result JSON --as NAME`"
        when = "If this is that call again" if request.purpose == AFTER_SUCCESS else "If it did happen"
        how = f"{request.why[0].upper()}{request.why[1:]}. {when}, answer with {settle}. If not, a{how[1:]}"
    how += ". To correct the value, approve it with `--value JSON`" if review_of(request) else ""
    count = f" ({answers.progress(request)})" if request.needed > 1 else ""
    return one_line(f"waiting for {request.role}{count}: {request.call}. {how}") + "\n"


class _Keyboard:
    """One request has the terminal until it is settled, so a mistyped answer is never tried again on another call."""

    def __init__(self) -> None:
        self._is_taken = False
        self._line = Line()

    @contextmanager
    def turn(self) -> Iterator[None]:
        while self._is_taken:
            current().suspend(self._line)
        self._is_taken = True
        try:
            yield
        finally:
            self._is_taken = False
            for task in list(self._line):
                task.wake()


def login_name() -> str:
    from getpass import getuser

    try:
        return getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()}"
