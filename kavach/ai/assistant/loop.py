"""One run: ask, run the calls, ask again, until there is an answer.

A run has two tasks. The inner one takes the steps, and is what `cancel` and the time budget stop. The outer one holds
the conversation and outlives it, so that on every way out it can give each open call its result, store the messages and
tell the last event. All that happens follows from the outcomes of `Call`s and the order of tasks' turns, so an agent
replays a run like any other code.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from kavach.ai.answers.forms import Forms
from kavach.ai.answers.locate import Misfit
from kavach.ai.ask import complete, unanswered
from kavach.ai.assistant import subtasks
from kavach.ai.assistant.batch import Batch
from kavach.ai.assistant.budget import Account
from kavach.ai.assistant.corrections import Correction, misfit, no_answer
from kavach.ai.assistant.events import Events
from kavach.ai.assistant.history import History, calls_of
from kavach.ai.assistant.recall import Recall
from kavach.ai.assistant.records import record, usage_record
from kavach.ai.assistant.requests import Replied, Requests, Topic
from kavach.ai.assistant.seams import Services, Stopped, Talk, ai_stop, mistake
from kavach.ai.assistant.streaming import thinking_of
from kavach.ai.assistant.team import Team
from kavach.ai.attachments import checked
from kavach.ai.calls import failure
from kavach.ai.messages import Attachment, Message, Stop, user
from kavach.ai.settings import BadSetting
from kavach.ai.validation import verify
from kavach.check.types import STRING, Type
from kavach.data import codec, json_text
from kavach.interp.errors import Cancelled, Failure
from kavach.interp.machine import current_machine
from kavach.interp.printing import show
from kavach.interp.tasks.tasks import Scope, Task, current
from kavach.interp.values import Record, Value

_STUCK_AFTER = 3


class Job(NamedTuple):
    """The arguments of `run`."""

    assistant: Record
    prompt: str
    history: list[Record]
    conversation: str | None
    attachments: list[Record]


class Run:
    def __init__(
        self, services: Services, type: Type, job: Job, reader: Callable[[Record], None] | None, above: Run | None
    ) -> None:
        """`above` is the run that delegates to this one."""
        self.services = services
        self.job = job
        self.form = None if type == STRING else current_machine().local(Forms)[type]
        self.chain: list[Run] = [self, *(above.chain if above else ())]
        self.team: Team = Team(services, above.team if above else None)
        self.events: Events = Events(self.team, reader, above.events if above else None)
        self.account: Account = Account(job.assistant, above.account if above else None)
        self.history = History()
        self.recall = Recall(self.history)
        self.steps = 0
        self.requests: set[str] = set()  # for approval
        self.steering: deque[str] = deque()
        self.is_decided = False  # from here on nothing changes how it ends
        self.has_told_end = False
        self.stop: Stopped | None = None
        self.output: Value = None
        self.thinking: list[str] = []
        self.worker: Task | None = None
        self._text = ""
        self._files: tuple[Attachment, ...] = ()
        self._batch: Batch | None = None
        self._failures: dict[tuple[str, str, str], int] = {}

    def ask_person(self, role: str, name: str, arguments: json_text.Tree, why: str, calls: list[Record]) -> str | None:
        """None once it is approved, and otherwise the reason. Only a run from `start` has an id to answer it by."""

        def announce(id: str) -> None:
            for run in self.chain:
                run.requests.add(id)
            self.events.emit("ApprovalRequested", id, role, calls)

        if not self.events.has_reader:
            self.events.emit("ApprovalRequested", "", role, calls)
        current().stop_if_cancelled()
        answerable = announce if self.events.has_reader else None
        return self.services.request_approval(role, name, json_text.write(arguments), why, answerable)

    def error(self) -> Record:
        assert self.stop is not None
        cause = [] if self.stop.error is None else [self.stop.error]
        return record(f"RunError.{self.stop.kind}", *cause, self.stop.reason, self.history.records())

    def abandon(self, reason: str) -> None:
        """For a run whose outer task was cancelled. No hook is told."""
        self.stop = self.stop or Stopped("Cancelled", reason)
        self._close_calls(reason)

    def _close_calls(self, reason: str) -> None:
        if self._batch is not None and calls_of(self.history.added[-1]):
            self.history.added.append(self._batch.close(reason))

    def live(self) -> None:
        """The work of the outer task."""
        task, name = current(), self.job.conversation
        try:
            try:
                with self._on_its_own() if name is None else self.services.conversation(name) as talk:
                    self._supervise(talk)
            except self.services.busy:
                self.stop = Stopped("Busy", f"the conversation `{name}` is held by the run that started this one")
            self.is_decided = True
            if self._batch is not None:
                self._batch.report()
            self.has_told_end = True
            if self.stop is None:
                self.events.emit("Finished", self._text)
            elif self.events.are_heard:
                self.events.emit("Failed", self.error())
        finally:
            self.is_decided = True
            while self.team.closers and not (task.group and task.group.resumes):
                task.shielded(self.team.closers.pop())

    @contextmanager
    def _on_its_own(self) -> Iterator[None]:
        """No conversation tells a later run what this one has done, so its event must know if it gives no answer."""
        group, prompt, has_answer = current().group, self.job.prompt, False
        steps = group.steps if group else 0
        if group and not self.job.history:
            group.before_run(prompt)
        try:
            yield
            has_answer = self.stop is None
        finally:
            if group and not has_answer and not group.resumes:
                group.after_failure(steps, prompt)

    def _supervise(self, talk: Talk | None) -> None:
        self.recall.talk = talk
        try:
            with Scope() as scope:
                self.worker = subtasks.begin(self._work, scope)
                self.account.bind(self.worker)
                subtasks.join(self.worker)
        except Cancelled:
            group = current().group
            if talk is not None and not (group and group.resumes):  # the next turn must know what its tools did
                self.abandon("the task was cancelled")
                current().shielded(self.recall.store)
            raise
        finally:
            self.account.close()
        if not self.is_decided:
            self.is_decided, self.stop = True, self.account.out_of_time()
        if self.stop is not None:
            self._close_calls(self.stop.reason)
        if self.history.added and not self.team.all("input_guards"):
            self.history.added += [self.history.kept(user(text)) for text in self.steering]
        if talk is not None:
            current().shielded(self.recall.store)
            current().stop_if_cancelled()

    def _work(self) -> None:
        requests = Requests(self.team, self.recall, self.events, self.account, self.form)
        try:
            self._converse(requests, self._begin(requests))
            return
        except Stopped as stopped:
            stop = stopped
        except BadSetting as bad:
            stop = mistake(str(bad))
        except Failure as failed:
            stop = ai_stop(failed.value)
        if not self.is_decided:
            self.is_decided, self.stop = True, stop

    def _begin(self, requests: Requests) -> Topic:
        job = self.job
        if job.conversation is not None and job.history:
            raise mistake("a run takes a `history` or a `conversation`, and not both")
        self.account.begin()
        self._files = checked([(file.get("name"), file.get("data")) for file in job.attachments])
        for message in self.history.given(job.history):
            self.recall.view.add(message)
        self._turn_to(job.assistant)
        requests.recall()
        self.recall.view.pinned.append(self._add(user(job.prompt, self._files)))
        return Topic(job.prompt, self._files, job.attachments)

    def _turn_to(self, assistant: Record) -> None:
        is_new = self.team.turn_to(assistant)
        self.account.follow([member.given for member in self.team.path[1:]])
        if is_new:
            member = self.team.active
            verify(list(member.models), self._files)
            for model in member.models:
                if self.form is not None:
                    self.form.verify(model)
            _guard(member.all("input_guards"), self.job.prompt)

    def _add(self, message: Message) -> Message:
        message = self.history.kept(message)
        self.recall.add(message)
        return message

    def _converse(self, requests: Requests, topic: Topic) -> None:
        wrong: Correction | None = None
        misfits, has_answer, needs_tools = 0, False, True
        while True:
            self.events.give_way()
            if has_answer and not self.steering:
                self.is_decided = True
                return
            if said := self._take_steering():
                topic = topic._replace(text=f"{topic.text}\n\n{said}") if self.steps == 0 else Topic(said)
                wrong = None
            self.account.take_step()
            replied = requests.next(topic, wrong, needs_tools, self.steps)
            self.steps += 1
            self.thinking += filter(None, [thinking_of(replied.reply.message)])
            wrong, has_answer = None, False
            if calls_of(replied.reply.message):
                self._use_tools(replied)
                misfits, needs_tools = 0, False
                topic = Topic(f"(step {self.steps + 1} of `{self.team.active.name}`)")
            elif (wrong := self._read_answer(replied)) is None:
                misfits, has_answer = 0, True
            else:
                misfits, needs_tools = misfits + 1, needs_tools or wrong.is_for_a_call
                self._ask_again(replied, wrong, misfits)

    def _take_steering(self) -> str:
        said = []
        while self.steering:
            _guard(self.team.all("input_guards"), self.steering[0])
            said.append(self.steering.popleft())
            self.recall.view.pinned[1:] = [self._add(user(said[-1]))]
        return "\n\n".join(said)

    def _use_tools(self, replied: Replied) -> None:
        written = replied.reply.message
        pairs = zip(calls_of(written), calls_of(self._add(written)), strict=True)
        calls = [call._replace(id=kept.id) for call, kept in pairs]
        batch = self._batch = Batch(calls, self.team, self.events, self.account, self.ask_person, self.job.prompt)
        if not self.events.holds_text:
            replied.streaming.tell_rest(written)
        batch.run(replied.reply)
        self._add(batch.close())
        self._batch = None
        self._finish_step(replied)
        if batch.stop is not None:
            raise batch.stop
        self._failures = {failed: self._failures.get(failed, 0) + 1 for failed in sorted(batch.failures())}
        for (name, _, text), times in self._failures.items():
            if times == _STUCK_AFTER:
                raise Stopped("Stuck", f"the same call of `{name[:100]}` failed {times} times in a row: {text[:500]}")
        if batch.target is not None:
            before = self.team.active.name
            self._turn_to(batch.target)
            self.events.emit("HandedOff", before, self.team.active.name)

    def _read_answer(self, replied: Replied) -> Correction | None:
        """Takes a reply without calls as the answer, or says what is wrong with it."""
        request, reply, text = replied.request, replied.reply, replied.reply.message.text
        if self.form is not None and reply.stop is Stop.OFF_SCHEMA:
            return misfit("it does not match the form")
        if wrong := no_answer(request, reply, self.form):
            return wrong
        complete(reply, request.model)
        try:
            self.output = text if self.form is None else self.form.reader.read(text, request.wrapped)
        except Misfit as why:
            return misfit(str(why))
        if guards := self.team.all("output_guards"):  # a typed value too, as escapes could hide a word in the text
            for spelling in dict.fromkeys([text, json_text.write(codec.encode(self.output))] if self.form else [text]):
                _guard(guards, spelling)
        self._text = text
        self._add(reply.message)
        replied.streaming.tell_rest(reply.message)
        self._finish_step(replied)
        return None

    def _ask_again(self, replied: Replied, wrong: Correction, misfits: int) -> None:
        message, model = replied.reply.message, replied.request.model
        self._add(message)
        if not self.events.holds_text:
            replied.streaming.tell_rest(message)
        if misfits <= model.reasks:
            self._add(wrong.message)
            self.events.emit("Retrying", wrong.reason)
        self._finish_step(replied)
        if misfits > model.reasks:
            from kavach.ai.transport.endpoint import without_key

            if wrong.is_for_an_answer:
                raise failure("InvalidOutput", without_key(message.text, model))
            raise unanswered(without_key(wrong.reason, model))

    def _finish_step(self, replied: Replied) -> None:
        if self.events.are_heard:
            used = usage_record(replied.meter.usage(replied.reply), replied.meter.cost(replied.reply))
            self.events.emit("StepFinished", self.team.active.name, self.steps, used)


def _guard(guards: list[Callable[[str], str | None]], text: str) -> None:
    """A guard that fails has not passed the text."""
    for guard in guards:
        try:
            reason = guard(text)
        except Failure as failed:
            reason = f"a guard failed: {show(failed.error)}"
        if reason is not None:
            raise Stopped("Guard", reason)
