"""Keeps a timeline of each event, for `kavach ui`.

A step is masked and cut to size where it happens, since only there are its secrets known, and then joins a queue.
A thread writes what has gathered, a few times a second. If it falls behind or fails, timelines lose steps,
and the event never learns of it. A batch that a cluster's database surely did not get waits until that is back.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from kavach.agents.config import AgentConfig
from kavach.agents.ending import Ending
from kavach.agents.finished_call import FinishedCall
from kavach.agents.journal.outcomes import Outcome
from kavach.agents.masking import Shown
from kavach.agents.stores import Unreachable
from kavach.agents.stores.rows import ApprovalRow
from kavach.agents.watch import EventRun, Watcher
from kavach.agents.wording import one_line
from kavach.interp.errors import Failure
from kavach.interp.running import current_machine
from kavach.observe.timelines.arguments import kept_arguments
from kavach.observe.timelines.changes import (
    MOST_STEPS,
    Asked,
    Began,
    Called,
    Change,
    Destination,
    Ended,
    Running,
    Usage,
)
from kavach.observe.timelines.file import FileDestination

LONGEST_TEXT = 4_000
_SHORT_TEXT = 100  # once an event has used up its room
_ROOM = 100_000  # characters for one event
_MOST_QUEUED = 50_000
_MOST_QUEUED_WITH_TEXT = 10_000
_PAUSE = 0.25  # seconds between batches


class Timelines(Watcher):
    """The watcher that makes timelines. Get it from `machine.local`, which closes it."""

    def __init__(self) -> None:
        self._writers: dict[AgentConfig, _Writer] = {}
        self._tallies: dict[EventRun, _Tally] = {}
        self._console = current_machine().console

    def began(self, run: EventRun) -> None:
        if run.agent.settings.has_folder:
            self._safely(self._begin, run)

    def asked(self, run: EventRun, request: ApprovalRow) -> None:
        writer = self._writers.get(run.agent)
        if writer and run.agent.deployment.history and len(writer.queue) < _MOST_QUEUED:
            writer.add(Asked(run.row.id, request.role, run.attempt))

    def called(self, run: EventRun, finished: FinishedCall) -> None:
        self._safely(self._add, run, finished)

    def ended(self, run: EventRun, ending: Ending, now: int) -> None:
        self._safely(self._end, run, ending, now)

    def parked(self, run: EventRun) -> None:
        self._tallies.pop(run, None)

    def _safely(self, record: Callable[..., None], run: EventRun, *more: object) -> None:
        try:
            record(run, *more)
        except Exception as error:  # such as a value too deep to show. Its words might hold a secret
            if writer := self._writers.get(run.agent):
                writer.trouble = f"a step could not be described ({type(error).__name__})"

    def _begin(self, run: EventRun) -> None:
        agent, row = run.agent, run.row
        if agent not in self._writers:
            self._writers[agent] = _Writer(agent.name, _destination(run), agent.deployment.history)
        writer = self._writers[agent]
        if not agent.deployment.history:
            return
        self._report(writer)
        if writer.recovered is not None and not run.shared:
            writer.recovered.add(row.id)
            if run.is_new:
                writer.queue.append(Running(list(writer.recovered)))
                writer.recovered = None
        if len(writer.queue) < _MOST_QUEUED:
            sent = agent.shown(agent.declared.handlers[row.handler], run.args, run.masks)
            shown, arguments = row.shown if row.digest else sent.text(300), kept_arguments(sent.tree())
            self._tallies[run] = _Tally(writer)
            writer.add(Began(row.id, run.id, shown, row.began, run.is_new, run.attempt, row.token, arguments))

    def _add(self, run: EventRun, step: FinishedCall) -> None:
        tally = self._tallies.get(run)
        if tally is None or len(tally.writer.queue) >= _MOST_QUEUED:
            return
        tally.steps += 1
        fields = usage = None
        if tally.steps <= MOST_STEPS and len(tally.writer.queue) < _MOST_QUEUED_WITH_TEXT:
            began = run.waits.get(step.id, step.began)
            fields = {"began": began, "ended": step.ended, "name": step.call.name, "failed": step.has_failed}
            texts = _model_texts(run, step, fields) if step.call.meter else _call_texts(step)
            fields |= {name: tally.fit(text) for name, text in texts.items()}
            fields["verdict"] = _cut(run.masks.hide(step.verdict.text), 500)
            if numbers := step.verdict.numbers:
                fields["numbers"] = numbers.fields
        if step.used:
            from kavach.ai.meter import ModelMeter

            if isinstance(meter := step.call.meter, ModelMeter):
                usage = Usage(meter.tariff, step.used)
        tally.writer.add(Called(run.row.id, step.ended, fields, usage, run.attempt))

    def _end(self, run: EventRun, ending: Ending, now: int) -> None:
        if tally := self._tallies.pop(run, None):
            value = problem.error if isinstance(problem := ending.outcome.problem, Failure) else ending.outcome.value
            result = "" if value is None else Shown("", [], [], run.masks).result(value)
            tally.writer.add(Ended(run.row.id, now, ending.state, _cut(result, LONGEST_TEXT), run.attempt))

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()
            self._report(writer)

    def _report(self, writer: _Writer) -> None:
        if writer.trouble and not writer.has_warned:
            writer.has_warned = True
            words = f"warning: timelines of agent `{writer.agent}` are being lost: {writer.trouble}"
            self._console.write_error(one_line(words) + "\n")


def _destination(run: EventRun) -> Destination:
    if run.shared is None:
        return FileDestination(run.agent.settings.folder)
    from kavach.observe.timelines.tables import TablesDestination

    return TablesDestination(run.shared)


class _Tally:
    """How much of its room one event has used."""

    def __init__(self, writer: _Writer) -> None:
        self.writer = writer
        self.steps = 0
        self._characters = 0

    def fit(self, text: str) -> str:
        text = _cut(text, LONGEST_TEXT if self._characters < _ROOM else _SHORT_TEXT)
        self._characters += len(text)
        return text


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"


def _call_texts(step: FinishedCall) -> dict[str, str]:
    return {"shown": step.shown.text(LONGEST_TEXT), "result": step.result_text}


def _model_texts(run: EventRun, step: FinishedCall, fields: dict[str, Any]) -> dict[str, str]:
    """Of a conversation, only what this request adds: the earlier messages are the earlier steps."""
    from kavach.ai.messages import Attachment, Reply, Request, ToolCall, text_of
    from kavach.ai.meter import ModelMeter
    from kavach.ai.transport.endpoint import without_key

    meter, request, result = step.call.meter, step.call.detail, step.result
    assert meter is not None
    fields["model"] = meter.model
    if not isinstance(request, Request) or not isinstance(meter, ModelMeter):
        return _call_texts(step)
    parts = request.messages[-1].parts if request.messages else ()
    prompt = "\n\n".join([f"[{part.media_type}]" if isinstance(part, Attachment) else text_of(part) for part in parts])
    fields["reask"] = request.is_reask
    texts = {"prompt": prompt}
    if isinstance(result, Outcome) and result.problem is None:
        is_whole, texts["result"] = meter.answer(result.value)
        if is_whole and isinstance(reply := result.value, Reply):
            calls = [f"{part.name}({part.arguments})" for part in reply.message.parts if isinstance(part, ToolCall)]
            texts |= {"result": reply.message.text, "tools": "\n".join(calls)}
    else:
        texts["result"] = step.result_text
    return {name: without_key(run.masks.hide(text), meter.settings) for name, text in texts.items()}


class _Writer:
    def __init__(self, agent: str, destination: Destination, history: int) -> None:
        self.agent = agent
        self.queue: deque[Change] = deque()
        self.recovered: set[int] | None = set()  # the events of earlier runs that went on, until a new one begins
        self.trouble = ""
        self.has_warned = False
        self._destination = destination
        self._history = history
        self._has_work = threading.Event()
        self._is_closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="kavach timelines", daemon=True)
        self._thread.start()

    def add(self, change: Change) -> None:
        self.queue.append(change)
        if not self._has_work.is_set():
            self._has_work.set()

    def close(self) -> None:
        self._is_closing.set()
        self._has_work.set()
        self._thread.join()

    def _work(self) -> None:
        while True:
            is_last = self._is_closing.wait(_PAUSE)
            self._has_work.clear()
            batch = [self.queue.popleft() for _ in range(len(self.queue))]
            try:
                self._destination.write(batch, self._history)
            except Exception as error:  # whatever it is, the agent goes on
                self._destination.close()
                may_wait = not is_last and len(batch) + len(self.queue) < _MOST_QUEUED_WITH_TEXT
                if may_wait and isinstance(error, Unreachable) and not error.maybe_done:
                    self.queue.extendleft(reversed(batch))
                    continue
                self.trouble = str(error)
            if is_last:
                return self._destination.close()
            if not self._is_closing.is_set():
                self._has_work.wait()
