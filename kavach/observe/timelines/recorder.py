"""Keeps a timeline of each event, for the page.

A step is masked and cut to size where it happens, since only there are its secrets known. `steps.py` says what a step
is, and `writer.py` takes it to the disk or the database without holding the event up.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from kavach.agents.config import AgentConfig
from kavach.agents.ending import Ending
from kavach.agents.events.steps import Steps
from kavach.agents.finished_call import FinishedCall
from kavach.agents.journal.step import Step
from kavach.agents.masking import Shown
from kavach.agents.stores.rows import NEVER, ApprovalRow
from kavach.agents.watch import EventRun, Watcher
from kavach.agents.wording import clipped, one_line
from kavach.ai.assistant.tracing import Tracing
from kavach.interp.errors import Failure
from kavach.interp.running import current, current_machine
from kavach.observe.timelines.arguments import LONGEST_ARGUMENT, kept_arguments
from kavach.observe.timelines.calls import CallRecord, add_instant
from kavach.observe.timelines.changes import Asked, Began, Destination, Ended, Running
from kavach.observe.timelines.file import FileDestination
from kavach.observe.timelines.steps import Fields, Kind, RunSteps
from kavach.observe.timelines.texts import LONGEST_TEXT, both_ends
from kavach.observe.timelines.tools import ToolRecord
from kavach.observe.timelines.writer import Writer

if TYPE_CHECKING:
    from kavach.ai.assistant.batch import Slot


class Timelines(Watcher):
    """The watcher that makes timelines. Get it from `machine.local`, which closes it."""

    def __init__(self) -> None:
        self._writers: dict[AgentConfig, Writer] = {}
        self._runs: dict[EventRun, _Recording] = {}
        self._console = current_machine().console
        current_machine().local(Tracing).tools.append(self._around_tool)

    def began(self, run: EventRun) -> None:
        agent = run.agent
        if not agent.settings.has_folder:
            return
        if agent not in self._writers:
            self._writers[agent] = Writer(agent.name, _destination(run), agent.deployment.history)
        if agent.deployment.history:
            self._writers[agent].safely(self._begin, run, self._writers[agent])

    def _begin(self, run: EventRun, writer: Writer) -> None:
        self._report(writer)
        if writer.recovered is not None and not run.shared:
            writer.recovered.add(run.row.id)
            if run.is_new:
                writer.add(Running(list(writer.recovered)))
                writer.recovered = None
        if writer.has_room:
            self._runs[run] = _Recording(run, writer)

    def resumed(self, run: EventRun, was_parked: bool) -> None:
        self._tell(run, _Recording.resumed, was_parked)

    def queued(self, run: EventRun, is_queued: bool) -> None:
        self._tell(run, _Recording.queued, is_queued)

    def calling(self, run: EventRun, step: Step) -> None:
        self._tell(run, _Recording.calling, step)

    def asked(self, run: EventRun, request: ApprovalRow) -> None:
        self._tell(run, _Recording.asked, request)

    def called(self, run: EventRun, finished: FinishedCall) -> None:
        self._tell(run, _Recording.called, finished)

    called_ungated = called

    def ended(self, run: EventRun, ending: Ending, now: int) -> None:
        self._tell(run, _Recording.ended, ending, now)
        self._runs.pop(run, None)

    def parked(self, run: EventRun) -> None:
        self._runs.pop(run, None)

    def _tell(self, run: EventRun, note: Callable[..., None], *news: object) -> None:
        if recording := self._runs.get(run):
            recording.steps.writer.safely(note, recording, *news)

    def _around_tool(self, slot: Slot) -> AbstractContextManager[None]:
        event = current().group
        if isinstance(event, Steps) and (recording := self._runs.get(event.gate.run)):
            return ToolRecord(recording.steps, event, slot).around()
        return nullcontext()

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()
            self._report(writer)

    def _report(self, writer: Writer) -> None:
        if writer.trouble and not writer.has_warned:
            writer.has_warned = True
            words = f"warning: timelines of agent `{writer.agent}` are being lost: {writer.trouble}"
            self._console.write_error(one_line(words) + "\n")


def _destination(run: EventRun) -> Destination:
    if run.shared is None:
        return FileDestination(run.agent.settings.folder)
    from kavach.observe.timelines.tables import TablesDestination

    return TablesDestination(run.shared)


class _Recording:
    """One run of an event, from its start until it ends or is parked."""

    def __init__(self, run: EventRun, writer: Writer) -> None:
        agent, row = run.agent, run.row
        sent = agent.shown(agent.declared.handlers[row.handler], run.args, run.masks)
        shown, arguments = (row.shown if row.digest else sent.text(300)), kept_arguments(sent.tree(LONGEST_ARGUMENT))
        writer.add(Began(row.id, run.id, shown, row.began, run.is_new, run.attempt, row.token, arguments))
        self.steps = RunSteps(run, writer)
        self._calls: dict[str, CallRecord] = {}  # that are under way, by id
        self._last: Fields | None = None  # of the call that ended last
        self._turn: Fields | None = None

    def resumed(self, was_parked: bool) -> None:
        steps = self.steps
        if fields := steps.new(Kind.RESUMED, f"resumed {steps.began}", steps.began):
            steps.end(fields | {"was_parked": was_parked}, steps.began)

    def queued(self, is_queued: bool) -> None:
        steps = self.steps
        if not is_queued:
            steps.end(self._turn, steps.run.now())
        elif fields := steps.new(Kind.WAIT, f"turn {steps.began}", steps.began):
            self._turn = fields | {"waits_for": "turn"}
            steps.put(self._turn)

    def calling(self, step: Step) -> None:
        if step.call.meter:
            from kavach.observe.timelines.requests import RequestRecord

            self._calls[step.id] = RequestRecord(self.steps, step)
        else:
            self._calls[step.id] = CallRecord(self.steps, step)

    def asked(self, request: ApprovalRow) -> None:
        steps, last = self.steps, self._last
        if steps.writer.has_room:
            steps.writer.add(Asked(steps.run.row.id, request.role, steps.run.attempt))
        if request.until != NEVER:
            for call in self._calls.values():
                if call.step.entry.key == request.key:
                    call.request = request
        elif last and last["entry"] == request.key:  # it has just been left in doubt
            steps.end(last | {"case": request.about}, last["ended"])

    def called(self, finished: FinishedCall) -> None:
        if call := self._calls.pop(finished.id, None):
            call.end(finished)
            self._last = call.fields
        else:
            add_instant(self.steps, finished, self.steps.tool_around(current()))

    def ended(self, ending: Ending, now: int) -> None:
        steps, run, outcome = self.steps, self.steps.run, ending.outcome
        value = outcome.problem.error if isinstance(outcome.problem, Failure) else outcome.value
        result, end = ("", "") if value is None else Shown("", [], [], run.masks).ends_of_result(value, LONGEST_TEXT)
        if len(result) > LONGEST_TEXT and (fields := steps.new(Kind.RESULT, "result", now)):
            is_text = isinstance(value, str)  # which is kept without its escapes
            steps.end(fields | {"result": both_ends(run.masks.hide(value)) if is_text else both_ends(result, end)}, now)
        steps.writer.add(Ended(run.row.id, now, ending.state, clipped(result, LONGEST_TEXT), run.attempt))
