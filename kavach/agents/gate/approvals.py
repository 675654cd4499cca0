"""Requests that wait for a person.

Every answer goes through the store, whether it comes from the terminal, from code, from another process or from the
time running out. The store keeps the first, and the task that waits only ever reads it from there.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

from kavach.agents import answers
from kavach.agents.gate.questions import Questions
from kavach.agents.gate.rules import ToolRequest
from kavach.agents.masking import Shown
from kavach.agents.settings import Deployment
from kavach.agents.stores import StoreError
from kavach.agents.stores.orders import pause_in, standing_still
from kavach.agents.stores.rows import Answer, ApprovalRow, Change, EventRow, Update
from kavach.agents.stores.storage import AgentStorage
from kavach.agents.stores.write_queue import WriteQueue
from kavach.agents.wait import Wait, WaitKind
from kavach.agents.wording import one_line, with_why
from kavach.interp.machine import current_machine
from kavach.interp.tasks.clock import NS_PER_MS
from kavach.interp.tasks.scheduler import Timer
from kavach.interp.tasks.tasks import Line, Task, current, detach, waiting_for_person

_PAUSED_MS = 200  # the least time between two looks at a deadline that stands still
_POLL_NS = 200 * NS_PER_MS


class Approvals:
    """The requests that tasks of this process wait for, and the ways in which each can be answered."""

    def __init__(self, storage: AgentStorage, deployment: Deployment, is_of_agent: bool = True) -> None:
        self._storage = storage
        self._requests = storage.requests
        self._deployment = deployment
        self._machine = current_machine()
        self._scheduler = current().scheduler
        self._waiting: dict[str, Line] = {}  # by request
        self._events: dict[str, int] = {}  # of those requests
        self._poll: Timer | None = None
        self.on_answer: Callable[[], None] | None = None  # of someone who watches the store, and calls `wake_in`
        self.announced: set[str] = set()  # the requests of parked events that are being replayed
        self._is_of_agent = is_of_agent
        self._is_shown = storage.is_stored and not deployment.temporary  # to other processes
        self._stays_open = storage.is_stored or deployment.temporary or self._machine.program.answers_requests
        self._questions = Questions(deployment, storage.is_stored, self._stays_open, self.answer, self._requests.find)

    def waiting(self) -> list[ApprovalRow]:
        """The requests that can be answered, and the calls in doubt."""
        found = answers.requests(self._requests.find, now := self._storage.now(), answer="")
        return [r for r in found if r.id in self._waiting or (r.until > now and self._outlasts_its_task(r))]

    def _outlasts_its_task(self, request: ApprovalRow) -> bool:
        """Its event may be parked or stopped."""
        return answers.is_about_a_doubt(request) or bool(self._storage.events.find(EventRow, id=request.event))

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

    def wait(self, request: ApprovalRow, caller: Task, rest: Callable[[Wait], None]) -> ApprovalRow:
        """Gives the request, which has been written to the storage, once it has an answer.

        The run may end once `rest` is called, so by then the request is stored, announced, and known to be open.
        """
        with waiting_for_person(caller):
            return self._wait(request, rest)

    def _wait(self, request: ApprovalRow, rest: Callable[[Wait], None]) -> ApprovalRow:
        is_announced = request.id in self.announced
        self.announced.discard(request.id)
        self._requests.sync()
        if (stored := self._stored(request)).answer:
            return stored
        line = self._waiting[request.id] = Line()
        self._events[request.id] = request.event
        asker = self._announce(request, is_announced)
        try:
            while not (stored := self._stored(request)).answer:
                now, pause = self._storage.now(), pause_in(self._requests.find)
                until = standing_still(stored, pause, now).until
                if until <= now:
                    self._requests.write(Answer(request.id, "expired"))
                    self._requests.sync()
                    continue
                timer = self._scheduler.set_timer(
                    max(until - now, _PAUSED_MS if pause else 0) * NS_PER_MS, current().wake
                )
                try:
                    rest(Wait(WaitKind.OPERATOR) if pause and stored.until <= now else Wait(WaitKind.PERSON, until))
                    current().suspend(line)
                finally:
                    self._scheduler.clear_timer(timer)
            return stored
        finally:
            del self._waiting[request.id], self._events[request.id]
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
        for request in answers.requests(self._requests.find, now, id=answer.id):
            if answers.is_about_a_doubt(request):
                is_first = answers.give(_QueuedStore(self._requests), request, answer, now)
                self._wake_answered()
                return is_first
            if not request.answer and (request.id in self._waiting or self._outlasts_its_task(request)):
                is_first = answers.give(_QueuedStore(self._requests), request, answer, now)
                self._wake(request.id)
                if self.on_answer:
                    self.on_answer()
                return is_first
        return False

    def wake_released(self) -> None:
        """For when a case has changed. It takes effect once that is stored."""
        if self._waiting or self.on_answer:
            self._requests.then(self._wake_answered)

    def wake_in(self, event: int) -> None:
        """For an event one of whose requests has been answered."""
        for request in self._requests.find(ApprovalRow, event=event) if self._waiting else ():
            if request.answer:
                self._wake(request.id)

    def _wake_answered(self) -> None:
        if self.on_answer:
            return self.on_answer()
        with suppress(StoreError):  # the next look may do better, and a request runs out of time all the same
            for event in set(self._events.values()):
                self.wake_in(event)

    def _stored(self, request: ApprovalRow) -> ApprovalRow:
        found = self._requests.find(ApprovalRow, id=request.id)
        return found[0] if found else request._replace(answer="denied", reason="the request was removed")

    def _wake(self, id: str) -> None:
        if id in self._waiting:
            for task in list(self._waiting[id]):
                task.wake()

    def _announce(self, request: ApprovalRow, is_announced: bool) -> Task | None:
        if self._is_shown and not self.on_answer:
            self._keep_polling()
        if self._deployment.ask_person is None:  # at a terminal, the line would stand under another call's question
            self._machine.console.write_error("" if is_announced else self._questions.how_to_answer(request))
            return None
        return detach(lambda: self._questions.ask(request), current().handler)

    def _keep_polling(self) -> None:
        if self._poll is None:
            self._poll = self._scheduler.set_timer(_POLL_NS, self._look_for_answers)

    def _look_for_answers(self) -> None:
        self._poll = None
        if self._waiting:
            self._wake_answered()
            self._keep_polling()


class _QueuedStore:
    """A write queue as the store of someone who answers. No task gets a turn between a write and the next read."""

    def __init__(self, writes: WriteQueue) -> None:
        self._writes = writes
        self.find = writes.find

    def commit(self, changes: Sequence[Change]) -> None:
        self._writes.write(*changes)
        self._writes.flush(self._writes.written)

    def update(self, change: Update) -> bool:
        self.commit([change])
        return bool(self.find(change.table, **change.where | change.values))
