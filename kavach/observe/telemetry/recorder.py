"""Turns what a run does into spans and metrics.

It watches from three places. As a `Watcher` it sees events and the gate. As the handler below every gate it sees each
call that really runs, so a replayed one never reaches it; such a call adds to the gate's span if it has one. Through
`Tracing` it sees assistants' runs and tool calls. A replay does go through those again, so they are dropped if they
end before their event has made a new call.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from opentelemetry.trace import SpanKind

from kavach.agents.context import AgentContext
from kavach.agents.finished_call import FinishedCall, NoOutcome, VerdictKind
from kavach.agents.journal.outcomes import Outcome
from kavach.agents.masking import Masks, Shown
from kavach.agents.watch import EventRun, Watcher
from kavach.ai.assistant.tracing import Tracing
from kavach.ai.messages import Fault, Reply, Request, Stop
from kavach.ai.meter import ModelMeter
from kavach.check.built_in import TOOL
from kavach.data import json_text
from kavach.interp.effects import Call, Handler
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import Machine
from kavach.interp.printing import show_plainly
from kavach.interp.running import current
from kavach.interp.values import Value
from kavach.observe.telemetry import genai
from kavach.observe.telemetry.exporters import Exporters
from kavach.observe.telemetry.genai import Attributes
from kavach.observe.telemetry.metrics import Metrics
from kavach.observe.telemetry.spans import Open, error_type

if TYPE_CHECKING:
    from kavach.agents.ending import Ending
    from kavach.agents.journal.step import Step
    from kavach.ai.assistant.batch import Slot
    from kavach.ai.assistant.loop import Run

_AGENT = "gen_ai.agent.name"
_OPERATION = "gen_ai.operation.name"


class Recorder(Watcher):
    """The maker of one run's spans and metrics."""

    def __init__(self, machine: Machine, parent: Handler, exporters: Exporters, with_content: bool) -> None:
        self._parent = parent
        self._exporters = exporters
        self._with_content = with_content
        self._metrics = Metrics(exporters.meter)
        self._masks = Masks(machine.local(Masks))  # the latest secrets of any call, whose echo may leave its event
        self._events: dict[EventRun, Open] = {}
        self._at_gate: dict[EventRun, dict[str, Open]] = {}
        machine.local(AgentContext).watchers.append(self)
        machine.local(lambda: self)  # so that the run closes it
        tracing = machine.local(Tracing)
        tracing.run = self._run
        tracing.tools.append(self._tool)

    def close(self) -> None:
        for run in list(self._events):
            self.parked(run)
        self._exporters.close()

    def _open(self, parent: object, name: str, attributes: Attributes, kind: SpanKind = SpanKind.INTERNAL) -> Open:
        span = Open(self._exporters, parent, name, self._masks, kind)
        if span.event is not None:
            span.labels[_AGENT] = span.event.labels[_AGENT]
        span.set(span.labels | attributes)
        return span

    @contextmanager
    def _within(self, span: Open) -> Iterator[None]:
        task = current()
        before, task.trace = task.trace, span
        try:
            yield
        except (Failure, Panic) as problem:
            self._failed(span, problem)
            raise
        except BaseException:
            self._stopped(span, task.group is not None and task.group.resumes)
            raise
        finally:
            task.trace = before
            if not span.is_repeated:
                span.end()

    def _fail(self, span: Open, kind: str, words: str) -> None:
        """An error's words may quote a prompt or an argument, so they count as content."""
        span.fail(kind, words if self._with_content else None)

    def _failed(self, span: Open, problem: Failure | Panic) -> None:
        words = None
        if self._with_content:
            words = problem.summary if isinstance(problem, Panic) else show_plainly(problem.error, span.clean)
        span.fail(error_type(problem), words)

    def _stopped(self, span: Open, resumes: bool) -> None:
        if resumes:
            span.set({"kavach.suspended": True})
        else:
            span.fail("cancelled")

    # Events

    def began(self, run: EventRun) -> None:
        name, is_resumed = run.agent.name, not run.is_new
        labels = {_AGENT: name, "kavach.event.handler": run.row.handler}
        given = {_OPERATION: "invoke_agent", "kavach.event.id": run.id, "kavach.resumed": is_resumed or None}
        span = run.trace = self._open(current().trace, f"invoke_agent {name}", labels | given)
        span.event, span.is_replaying, span.is_in_call, span.labels = span, is_resumed, False, labels
        span.masks += (run.masks,)
        self._events[run], self._at_gate[run] = span, {}

    def ended(self, run: EventRun, ending: Ending, now: int) -> None:
        span = self._events.pop(run)
        del self._at_gate[run]
        if ending.outcome.problem is not None:
            self._failed(span, ending.outcome.problem)
        self._metrics.event_time.record(span.seconds, span.labels)
        span.end()

    def parked(self, run: EventRun) -> None:
        span = self._events.pop(run)
        del self._at_gate[run]
        if not span.is_repeated:
            self._stopped(span, run.is_durable)
            span.end()

    # Calls

    def calling(self, run: EventRun, step: Step) -> None:
        if step.call.traits.is_gated or step.call.traits.has_span:
            current().trace = self._at_gate[run][step.id] = self._open_call(step.caller.trace, step.call, step.given)

    def called(self, run: EventRun, finished: FinishedCall) -> None:
        call, kind, verdict = finished.call, finished.verdict.kind, finished.verdict.kind.name.lower()
        self._events[run].is_replaying = False
        span = self._at_gate[run].pop(finished.id, None) or self._open_call(current().trace, call, finished.shown)
        span.set({"kavach.call.id": finished.id, "kavach.verdict": verdict})
        if self._with_content and kind is not VerdictKind.ALLOWED:
            span.set({"kavach.verdict.reason": span.clean(finished.verdict.text)})
        labels = {_AGENT: run.agent.name, "kavach.call.name": call.name, "kavach.verdict": verdict}
        self._note_result(span, finished)
        if kind in (VerdictKind.REFUSED, VerdictKind.WOULD_REFUSE) and call.capability != TOOL:  # its tool counts that
            self._metrics.refusals.add(1, labels | {"kavach.refused_by": "gate"})
        self._metrics.call_time.record(span.seconds, labels)
        span.end()

    def perform(self, call: Call) -> Value:
        task = current()
        if not call.traits.has_span or task.group is not None:  # an event's own task comes here only to replay
            return self._parent.perform(call)
        shown = Shown.of(call, self._masks)
        if isinstance(task.trace, Open) and task.trace.call is call:
            return self._send(task.trace, call)
        span = self._open_call(task.trace, call, shown)
        with self._within(span):
            value = self._send(span, call)
            self._note_result(span, FinishedCall(call, shown, Outcome(value)))
            return value

    def _open_call(self, parent: object, call: Call, shown: Shown) -> Open:
        attributes: Attributes = {"kavach.call.name": call.name}
        if isinstance(call.meter, ModelMeter):
            labels = genai.labels(call.detail, call.meter.settings)
            attributes |= labels | genai.of_request(call.detail)
            span = self._open(parent, f"{labels[_OPERATION]} {call.meter.model}", attributes, SpanKind.CLIENT)
            span.model = call.meter.settings
            span.labels |= labels
        else:
            span = self._open(parent, call.name, attributes)
        span.call, span.is_in_call = call, True
        if self._with_content and span.model and isinstance(call.detail, Request):
            span.set(genai.prompt(call.detail, span.clean))
        elif self._with_content:
            span.set({"kavach.call.arguments": span.clean(shown.text())})
        return span

    def _note_result(self, span: Open, finished: FinishedCall) -> None:
        if isinstance(result := finished.result, NoOutcome):
            self._fail(span, "refused" if finished.verdict.kind is VerdictKind.REFUSED else "cancelled", result.value)
        elif result.problem is not None:
            self._failed(span, result.problem)
        elif self._with_content and span.model is None:
            span.set({"kavach.call.result": span.clean(finished.result_text())})

    def _send(self, span: Open, call: Call) -> Value:
        """A model request is timed here, without its wait at the gate."""
        if not isinstance(call.meter, ModelMeter):
            return self._parent.perform(call)
        began, labels = time.monotonic(), dict(span.labels)
        try:
            result = self._parent.perform(call)
        except BaseException as problem:
            self._metrics.request_time.record(time.monotonic() - began, labels | {"error.type": error_type(problem)})
            raise
        seconds = time.monotonic() - began
        if isinstance(result, Fault):
            self._fail(span, str(result.status or "no_reply"), result.message)
        else:
            self._note_reply(span, call.meter, result, labels)
        self._metrics.request_time.record(seconds, dict(span.labels))
        return result

    def _note_reply(self, span: Open, meter: ModelMeter, result: object, labels: Attributes) -> None:
        usage = meter.usage(result)
        span.set(genai.of_result(result, usage))
        for kind, count in (("input", usage.input), ("output", usage.output)):
            if count:
                self._metrics.tokens.record(count, labels | {"gen_ai.token.type": kind})
        if (cost := meter.cost(result)) is not None:
            span.set({"kavach.cost": float(cost)})
            self._metrics.cost.add(float(cost), labels)
        if isinstance(result, Reply) and result.stop is Stop.REFUSED:
            self._metrics.refusals.add(1, labels | {"kavach.refused_by": "model"})
        if isinstance(result, Reply) and self._with_content:
            span.set(genai.answer(result, span.clean))

    # Assistants

    @contextmanager
    def _run(self, run: Run) -> Iterator[None]:
        name = run.job.assistant.get("name")
        span = self._open(current().trace, f"invoke_agent {name}".strip(), {_OPERATION: "invoke_agent", _AGENT: name})
        if run.job.conversation is not None:
            span.set({"gen_ai.conversation.id": span.clean(run.job.conversation)})
        with self._within(span):
            yield
            span.set({"kavach.run.steps": run.steps})
            if run.stop is not None:
                self._fail(span, f"RunError.{run.stop.kind}", run.stop.reason)

    @contextmanager
    def _tool(self, slot: Slot) -> Iterator[None]:
        name = slot.tool.name if slot.tool else ""  # any other name is a model's words
        named = {"gen_ai.tool.name": name} if name else {}
        attributes = named | {_OPERATION: "execute_tool", "gen_ai.tool.type": "function"}
        span = self._open(current().trace, f"execute_tool {name}".strip(), attributes)
        span.labels |= named
        span.set({"gen_ai.tool.call.id": span.clean(slot.call.id)})
        with self._within(span):
            yield
            self._note_tool(span, slot)

    def _note_tool(self, span: Open, slot: Slot) -> None:
        if slot.result is None or span.is_repeated:
            return
        if slot.result.is_error and not slot.has_begun and not slot.objection:
            self._metrics.refusals.add(1, span.labels | {"kavach.refused_by": "assistant"})
            self._fail(span, "refused", slot.result.text)
        elif slot.result.is_error:
            self._fail(span, "failed" if slot.has_begun else "not_run", slot.result.text)
        elif self._with_content:
            span.set({"gen_ai.tool.call.result": span.clean(slot.result.text)})
        if self._with_content and slot.arguments is not None:
            span.set({"gen_ai.tool.call.arguments": span.clean(json_text.write(slot.arguments.tree))})
        self._metrics.tool_time.record(span.seconds, span.labels)
