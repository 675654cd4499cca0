"""Requests that wait for a person.

Every answer goes through the store, whether it comes from the terminal, from code, from another process or from the
time running out. The store keeps the first, and the task that waits only ever reads it from there.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from kavach.agents import answers
from kavach.agents.gate.rules import ToolRequest
from kavach.agents.masking import Shown
from kavach.agents.settings import Deployment
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import AFTER_SUCCESS, Answer, ApprovalRow, Change
from kavach.agents.stores.storage import AgentStorage
from kavach.agents.wording import one_line, with_why
from kavach.interp.machine import current_machine
from kavach.interp.tasks.clock import NS_PER_MS
from kavach.interp.tasks.scheduler import Timer
from kavach.interp.tasks.tasks import Line, Task, current, detach, waiting_for_person

_POLL_NS = 200 * NS_PER_MS


class _Waiting:
    """A request, and the task that waits for it."""

    def __init__(self, request: ApprovalRow) -> None:
        self.request = request  # with its answer, once the task has read that
        self.line = Line()


class Approvals:
    """The requests that tasks of this process wait for, and the ways in which each can be answered."""

    def __init__(self, storage: AgentStorage, deployment: Deployment, is_of_agent: bool = True) -> None:
        self._storage = storage
        self._requests = storage.requests
        self._deployment = deployment
        self._machine = current_machine()
        self._scheduler = current().scheduler
        self._waiting: dict[str, _Waiting] = {}
        self._poll: Timer | None = None
        self._is_of_agent = is_of_agent
        self._is_shown = storage.is_stored and not deployment.temporary  # to other processes
        self._stays_open = storage.is_stored or deployment.temporary or self._machine.program.answers_requests

    def waiting(self) -> list[ApprovalRow]:
        """The requests that can be answered, and the calls in doubt."""
        found = answers.requests(self._requests.find, now := self._storage.now(), answer="")
        return [r for r in found if r.id in self._waiting or (answers.is_about_a_doubt(r) and r.until > now)]

    def without_asking(self, request: ApprovalRow, shown: Shown, tool: ToolRequest | None) -> ApprovalRow | None:
        """The request with its answer, in a dry run or if nobody could give one."""
        say, why = self._machine.console.write_error, request.why if self._is_of_agent else ""
        needs = one_line(f"{shown.text(200)} needs approval by {with_why(request.role, why)}")
        if self._deployment.dry_run:
            say(f"[dry run] {needs}: taken as given\n")
            return request._replace(answer="approved", who="the dry run")
        if (self._is_of_agent and self._stays_open) or self._deployment.ask_person or (tool and tool.announce):
            return None
        where = " or in a project, or give the agent a `folder`" if self._is_of_agent else ", or in an agent"
        say(f"{needs}, but nobody can answer: run at a terminal{where}\n")
        return request._replace(answer="denied")

    def wait(self, request: ApprovalRow, caller: Task, rest: Callable[[], None]) -> ApprovalRow:
        """Gives the request, which has been written to the storage, once it has an answer.

        The run may end once `rest` is called, so by then the request is stored, announced, and known to be open.
        """
        with waiting_for_person(caller):
            return self._wait(request, rest)

    def _wait(self, request: ApprovalRow, rest: Callable[[], None]) -> ApprovalRow:
        self._requests.sync()
        if (stored := self._stored(request)).answer:
            return stored
        waiting = self._waiting[request.id] = _Waiting(request)
        asker = self._announce(request)
        try:
            while not (stored := self._stored(request)).answer:
                if (left := request.until - self._storage.now()) <= 0:
                    self.answer(Answer(request.id, "expired"))
                    continue
                timer = self._scheduler.set_timer(left * NS_PER_MS, current().wake)
                try:
                    rest()
                    current().suspend(waiting.line)
                finally:
                    self._scheduler.clear_timer(timer)
            waiting.request = stored
            return stored
        finally:
            del self._waiting[request.id]
            if asker is not None:
                asker.cancel()

    def answer(self, answer: Answer, is_early: bool = False) -> bool:
        """Whether this was the first answer. One that `is_early` may come while its request is being stored."""
        if is_early and answer.id not in self._waiting:
            self._requests.write(answer)
            self._requests.sync()
            self._wake(answer.id)
            return True
        now = self._storage.now()
        for request in answers.requests(self._requests.find, now, id=answer.id) if answer.answer != "expired" else ():
            if answers.is_about_a_doubt(request):
                is_first = answers.settle(self._requests.find, self._commit, request, answer, now)
                self._wake_answered()
                return is_first
        if (waiting := self._waiting.get(answer.id)) is None or self._stored(request := waiting.request).answer:
            return False
        if answers.is_about_a_doubt(request) and answer.answer != "expired":  # an equal call is running in its place
            return False
        self._requests.write(answer if self._storage.now() < request.until else Answer(answer.id, "expired"))
        self._requests.sync()
        # The call may have read the answer by now, and have removed its request.
        stored = waiting.request if waiting.request.answer else self._stored(request)
        self._wake(answer.id)
        return (stored.answer, stored.who, stored.reason) == answer[1:4]

    def _commit(self, changes: list[Change]) -> None:
        self._requests.write(*changes)
        self._requests.flush(self._requests.written)

    def wake_released(self) -> None:
        """For when a case has changed. It takes effect once that is stored."""
        if self._waiting:
            self._requests.then(self._wake_answered)

    def _wake_answered(self) -> None:
        with suppress(StoreError):  # the next look may do better, and a request runs out of time all the same
            for answer in ("approved", "denied", "happened", "released"):
                for request in self._requests.find(ApprovalRow, answer=answer):
                    self._wake(request.id)

    def _stored(self, request: ApprovalRow) -> ApprovalRow:
        found = self._requests.find(ApprovalRow, id=request.id)
        return found[0] if found else request._replace(answer="denied", reason="the request was removed")

    def _wake(self, id: str) -> None:
        if id in self._waiting:
            for task in list(self._waiting[id].line):
                task.wake()

    def _announce(self, request: ApprovalRow) -> Task | None:
        if self._is_shown:
            self._keep_polling()
        if self._deployment.ask_person is None:  # at a terminal, the line would stand under another call's question
            self._machine.console.write_error(self._how_to_answer(request))
            return None
        return detach(lambda: self._ask_at_terminal(request), current().handler)

    def _keep_polling(self) -> None:
        if self._poll is None:
            self._poll = self._scheduler.set_timer(_POLL_NS, self._look_for_answers)

    def _look_for_answers(self) -> None:
        self._poll = None
        if self._waiting:
            self._wake_answered()
            self._keep_polling()

    def _how_to_answer(self, request: ApprovalRow) -> str:
        return how_to_answer(request, self._deployment) if self._is_shown else ""

    def _ask_at_terminal(self, request: ApprovalRow) -> None:
        with self._machine.local(_Keyboard).turn():
            try:
                answer = self._read_answer(request)
            except BaseException:
                self._machine.console.write_error(f"\n{request.id} no longer waits for an answer here.\n")
                raise
        try:
            if answer and not self.answer(answer):
                self._machine.console.write_error(f"That came too late: {request.id} was already settled.\n")
        except StoreError as error:
            self._machine.console.write_error(f"error: {error}\n")

    def _read_answer(self, request: ApprovalRow) -> Answer | None:
        assert self._deployment.ask_person is not None
        prompt = one_line(f"Approve {request.id} as {request.role}? [y/n, or n and a reason] ")
        if request.about:
            prompt = one_line(f"Run {request.id}? [y/n, or n and a reason; if it happened, h and its result as JSON] ")
        lines = [f"{request.agent} wants to call {request.call}"]
        lines += [f"  because {request.why}"] if request.why else []
        if self._storage.is_stored:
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
            if word.lower() in ("h", "happened") and request.about:
                try:
                    return answers.happened(self._machine.program, request, answers.typed(reason), login_name())
                except answers.BadAnswer as bad:
                    question = one_line("; ".join(bad.args)) + f"\n{prompt}"
        self._machine.console.write_error(f"\n{self._how_to_answer(request)}")
        return None if self._stays_open else Answer(request.id, "denied", "", "the terminal was closed")


def how_to_answer(request: ApprovalRow, deployment: Deployment) -> str:
    words = f"{request.id}{deployment.program} --as NAME"
    how = f"Answer with `kavach approve {words}` or `kavach deny {words}`"
    if request.about:
        settle = f"`kavach settle {request.id}{deployment.program} --result JSON --as NAME`"
        when = "If this is that call again" if request.purpose == AFTER_SUCCESS else "If it did happen"
        how = f"{request.why[0].upper()}{request.why[1:]}. {when}, answer with {settle}. If not, a{how[1:]}"
    return one_line(f"waiting for {request.role}: {request.call}. {how}") + "\n"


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
