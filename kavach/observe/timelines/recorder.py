"""Keeps a timeline of each event, for `kavach ui`.

A step is masked and cut to size where it happens, since only there are its secrets known, and then joins a queue.
A thread writes what has gathered, a few times a second. If it falls behind or fails, timelines lose steps,
and the event never learns of it. A batch that a cluster's database surely did not get waits until that is back.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

from kavach.agents.audit.entries import result_words
from kavach.agents.journal.outcomes import Outcome
from kavach.agents.masking import Shown
from kavach.agents.stores import Unreachable
from kavach.agents.watch import Step, Watcher
from kavach.agents.wording import one_line
from kavach.interp.errors import Failure
from kavach.interp.running import current_machine
from kavach.observe.timelines.changes import MOST_STEPS, Began, Called, Change, Destination, Ended, Running, Usage
from kavach.observe.timelines.file import FileDestination

if TYPE_CHECKING:
    from kavach.agents.cluster.attempt import Attempt
    from kavach.agents.events.event import Event
    from kavach.agents.instance import Instance

LONGEST_TEXT = 4_000
_SHORT_TEXT = 100  # once an event has used up its room
_ROOM = 100_000  # characters for one event
_MOST_QUEUED = 50_000
_MOST_QUEUED_WITH_TEXT = 10_000
_PAUSE = 0.25  # seconds between batches


class Timelines(Watcher):
    """Get it from `machine.local`, which closes it."""

    def __init__(self) -> None:
        self._writers: dict[Instance | str, _Writer | None] = {}
        self._tallies: dict[Event, _Tally] = {}
        self._console = current_machine().console

    def began(self, event: Event) -> None:
        self._safely(self._begin, event)

    def called(self, event: Event, step: Step) -> None:
        self._safely(self._add, event, step)

    def ended(self, event: Event) -> None:
        self._safely(self._end, event)

    def parked(self, event: Event) -> None:
        self._tallies.pop(event, None)

    def _safely(self, record: Callable[..., None], event: Event, *more: Step) -> None:
        try:
            record(event, *more)
        except Exception as error:  # such as a value too deep to show. Its words might hold a secret
            if writer := self._writers.get(_key(event.agent)):
                writer.trouble = f"a step could not be described ({type(error).__name__})"

    def _begin(self, event: Event) -> None:
        agent, row = event.agent, event.journal.row
        if (key := _key(agent)) not in self._writers:
            self._writers[key] = (
                _Writer(agent.name, _destination(agent), agent.deployment.history) if agent.storage.disk else None
            )
        writer = self._writers[key]
        if writer is None or not agent.deployment.history:
            return
        self._report(writer)
        if agent.has_started and not writer.knows_running:
            writer.knows_running = True
            writer.queue.append(Running(list(agent.running)))
        if len(writer.queue) < _MOST_QUEUED:
            params, values = agent.declared.handlers[row.handler].params[1:], list(event.named_arguments.values())
            shown = row.shown or Shown(f"{agent.name}.{row.handler}", params, values, event.masks).text(300)
            attempt = cast("Attempt", agent).lease.fence if agent.settings.shared_as else 0
            self._tallies[event] = _Tally(writer, attempt, {} if event.journal.is_new else _waits(event))
            writer.add(Began(row.id, event.id, shown, row.began, event.journal.is_new, attempt))

    def _add(self, event: Event, step: Step) -> None:
        tally = self._tallies.get(event)
        if tally is None or len(tally.writer.queue) >= _MOST_QUEUED:
            return
        tally.steps += 1
        fields = usage = None
        if tally.steps <= MOST_STEPS and len(tally.writer.queue) < _MOST_QUEUED_WITH_TEXT:
            fields = {"began": tally.waits.get(step.id, step.began), "ended": step.ended, "name": step.call.name}
            texts = _model_texts(event, step, fields) if step.call.meter else _call_texts(step, fields)
            fields |= {name: tally.fit(text) for name, text in texts.items()}
            fields["verdict"] = _cut(event.masks.hide(step.verdict), 500)
        if step.used:
            from kavach.ai.meter import ModelMeter

            if isinstance(meter := step.call.meter, ModelMeter):
                usage = Usage(meter.settings.provider, meter.model, step.used)
        tally.writer.add(Called(event.journal.row.id, step.ended, fields, usage, tally.attempt))

    def _end(self, event: Event) -> None:
        tally = self._tallies.pop(event, None)
        if tally is None or event.ending is None:
            return
        outcome, shown = event.ending.outcome, Shown("", [], [], event.masks)
        if isinstance(outcome.problem, Failure):
            state, result = "stopped" if event.ending.unfinished else "failed", shown.result(outcome.problem.error)
        else:
            state, result = "done", "" if outcome.value is None else shown.result(outcome.value)
        now = event.agent.storage.now()
        tally.writer.add(Ended(event.journal.row.id, now, state, _cut(result, LONGEST_TEXT), tally.attempt))

    def close(self) -> None:
        for writer in self._writers.values():
            if writer:
                writer.close()
                self._report(writer)

    def _report(self, writer: _Writer) -> None:
        if writer.trouble and not writer.has_warned:
            writer.has_warned = True
            words = f"warning: timelines of agent `{writer.agent}` are being lost: {writer.trouble}"
            self._console.write_error(one_line(words) + "\n")


def _key(agent: Instance) -> Instance | str:
    """On a worker each attempt has an `Instance` of its own, and they share their store's writer."""
    return agent.settings.shared_as or agent


def _destination(agent: Instance) -> Destination:
    if not agent.settings.shared_as:
        return FileDestination(agent.settings.folder)
    from kavach.observe.timelines.tables import TablesDestination

    return TablesDestination(cast("Attempt", agent).leases.store)


def _waits(event: Event) -> dict[str, int]:
    """Since when each call has waited that an earlier run left with a person or a timer, by its id."""
    journal = event.journal
    since = {key: e.at for key, e in journal.unclaimed.items() if e.state == "started" and e.name.startswith("Clock.")}
    for request in journal.requests.values():
        since[request.key] = min(request.asked, since.get(request.key, request.asked))
    entries = [entry for key, entry in journal.unclaimed.items() if key in since and key not in journal.afresh]
    return {f"{event.id}-{entry.number}": since[entry.key] for entry in entries}


class _Tally:
    """How much of its room one event has used."""

    def __init__(self, writer: _Writer, attempt: int, waits: dict[str, int]) -> None:
        self.writer = writer
        self.attempt = attempt
        self.waits = waits
        self.steps = 0
        self._characters = 0

    def fit(self, text: str) -> str:
        text = _cut(text, LONGEST_TEXT if self._characters < _ROOM else _SHORT_TEXT)
        self._characters += len(text)
        return text


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}… ({len(text) - most:,} more characters)"


def _call_texts(step: Step, fields: dict[str, Any]) -> dict[str, str]:
    result = step.result
    fields["failed"] = isinstance(result, str) or result.problem is not None
    words = result if isinstance(result, str) else result_words(step.call, step.shown, result)
    return {"shown": step.shown.text(LONGEST_TEXT), "result": words}


def _model_texts(event: Event, step: Step, fields: dict[str, Any]) -> dict[str, str]:
    """Of a conversation, only what this request adds: the earlier messages are the earlier steps."""
    from kavach.ai.messages import Attachment, Reply, Request, ToolCall, text_of
    from kavach.ai.meter import ModelMeter
    from kavach.ai.transport.endpoint import without_key

    meter, request, result = step.call.meter, step.call.detail, step.result
    assert meter is not None
    fields["model"] = meter.model
    if not isinstance(request, Request) or not isinstance(meter, ModelMeter):
        return _call_texts(step, fields)
    parts = request.messages[-1].parts if request.messages else ()
    prompt = "\n\n".join([f"[{part.media_type}]" if isinstance(part, Attachment) else text_of(part) for part in parts])
    fields["reask"] = request.is_reask
    texts = {"prompt": prompt}
    if isinstance(result, Outcome) and result.problem is None:
        is_whole, texts["result"] = meter.answer(result.value)
        fields["failed"] = not is_whole
        if is_whole and isinstance(reply := result.value, Reply):
            calls = [f"{part.name}({part.arguments})" for part in reply.message.parts if isinstance(part, ToolCall)]
            texts |= {"result": reply.message.text, "tools": "\n".join(calls)}
    else:
        texts["result"] = _call_texts(step, fields)["result"]
    return {name: without_key(event.masks.hide(text), meter.settings) for name, text in texts.items()}


class _Writer:
    def __init__(self, agent: str, destination: Destination, history: int) -> None:
        self.agent = agent
        self.queue: deque[Change] = deque()
        self.knows_running = False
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
