"""Requests that wait for a person.

Every answer goes through the store, whether it comes from the terminal, from code, from another process or from the
time running out. The store keeps the first, and the task that waits only ever reads it from there.
"""

from __future__ import annotations

from contextlib import suppress

from kavach.agents.books import Books
from kavach.agents.settings import Home
from kavach.agents.stores import Answer, Request, StoreError
from kavach.agents.wording import one_line
from kavach.interp.clock import NS_PER_MS
from kavach.interp.machine import current_machine
from kavach.interp.scheduler import Timer
from kavach.interp.tasks import Line, Task, current, detach

_POLL_NS = 200 * NS_PER_MS


class Approvals:
    def __init__(self, books: Books, home: Home) -> None:
        self._books = books
        self._desk = books.desk
        self._home = home
        self._machine = current_machine()
        self._scheduler = current().scheduler
        self._waiting: dict[str, tuple[Request, Line]] = {}
        self._poll: Timer | None = None
        self._stays_open = books.disk is not None or home.temporary or self._machine.program.answers_requests
        self.can_be_answered = self._stays_open or home.ask_person is not None

    def waiting(self) -> list[Request]:
        return [request for request, _ in self._waiting.values()]

    def wait(self, request: Request) -> Request:
        """Gives the request, which the caller has written to the desk, once it has an answer."""
        self._desk.sync()
        if (stored := self._stored(request)).answer:
            return stored
        line = Line()
        self._waiting[request.id] = request, line
        asker = self._announce(request)
        try:
            while not (stored := self._stored(request)).answer:
                if (left := request.until - self._books.now()) <= 0:
                    self.answer(Answer(request.id, "expired"))
                    continue
                timer = self._scheduler.set_timer(left * NS_PER_MS, current().wake)
                try:
                    current().suspend(line)
                finally:
                    self._scheduler.clear_timer(timer)
            return stored
        finally:
            del self._waiting[request.id]
            if asker is not None:
                asker.cancel()

    def answer(self, answer: Answer) -> bool:
        """Whether this was the first answer."""
        if answer.id not in self._waiting or self._stored(request := self._waiting[answer.id][0]).answer:
            return False
        self._desk.write(answer)
        self._desk.sync()
        stored = self._stored(request)
        self._wake(answer.id)
        return (stored.answer, stored.who, stored.reason) == answer[1:]

    def _stored(self, request: Request) -> Request:
        found = self._desk.find(Request, id=request.id)
        return found[0] if found else request._replace(answer="denied", reason="the request was removed")

    def _wake(self, id: str) -> None:
        if id in self._waiting:
            for task in list(self._waiting[id][1]):
                task.wake()

    def _announce(self, request: Request) -> Task | None:
        if self._books.disk is not None:
            self._keep_polling()
            self._machine.console.write_error(
                f"{one_line(f'waiting for {request.role}: {request.call}')}. "
                f"Answer with `kavach approve {request.id} --as NAME` or `kavach deny {request.id} --as NAME`\n"
            )
        if self._home.ask_person is None:
            return None
        return detach(lambda: self._ask_at_terminal(request), current().handler)

    def _keep_polling(self) -> None:
        if self._poll is None:
            self._poll = self._scheduler.set_timer(_POLL_NS, self._look_for_answers)

    def _look_for_answers(self) -> None:
        self._poll = None
        with suppress(StoreError):  # the next look may do better, and a request runs out of time all the same
            for answer in ("approved", "denied"):
                for request in self._desk.find(Request, answer=answer):
                    self._wake(request.id)
        if self._waiting:
            self._keep_polling()

    def _ask_at_terminal(self, request: Request) -> None:
        from getpass import getuser

        assert self._home.ask_person is not None
        why = f"\n  because {one_line(request.why)}" if request.why else ""
        question = f"{one_line(f'{request.agent} wants to call {request.call}')}{why}\n"
        question += f"Approve as {one_line(request.role)}? [y/n, or n and a reason] "
        while (typed := self._home.ask_person(question)) is not None:
            word, _, reason = typed.strip().partition(" ")
            if word.lower() in ("n", "no") or (word.lower() in ("y", "yes") and not reason):
                answer = Answer(request.id, "approved" if word[0] in "yY" else "denied", getuser(), reason.strip())
                break
        else:
            if self._stays_open:
                return
            answer = Answer(request.id, "denied", "", "the terminal was closed")
        try:
            self.answer(answer)
        except StoreError as error:
            self._machine.console.write_error(f"error: {error}\n")
