"""Describes a model request for its event's timeline: what it asks, each of its tries, and what those used."""

from __future__ import annotations

from functools import partial
from zlib import crc32

from kavach.agents.finished_call import FinishedCall
from kavach.agents.journal.outcomes import Outcome
from kavach.agents.journal.step import Step
from kavach.ai import messages
from kavach.ai.messages import Attachment, Fault, Reply, Request, ToolCall, ToolResult, text_of
from kavach.ai.meter import ModelMeter
from kavach.ai.tries import Try
from kavach.observe.timelines.calls import CallRecord
from kavach.observe.timelines.changes import Usage
from kavach.observe.timelines.steps import Fields, Kind, RunSteps, State


class RequestRecord(CallRecord):
    """One model request. `sent` is when its last try began, and each try that gave no answer is a step below it."""

    def __init__(self, steps: RunSteps, step: Step) -> None:
        assert isinstance(step.call.meter, ModelMeter)
        self._meter = step.call.meter
        self._sent: int | None = None
        self._tries = 0
        self._is_summary = isinstance(step.call.detail, Request) and step.call.detail.is_summary
        steps.texts.model = self._meter.settings
        super().__init__(steps, step)
        self._meter.tries.on_change = partial(steps.writer.safely, self._note_try)
        if step.entry.state == "started" and steps.run.row.strikes:
            self._add_try_lost_in_a_crash()

    def _given(self) -> Fields:
        """Of a conversation, only what this request adds: earlier messages and tools' results are earlier steps."""
        step, model = self.step, self._meter.model
        fields: Fields = {"model": model}
        call, failed_model = self._steps.faults.pop(step.caller, ("", model))
        if call == step.entry.shown and failed_model != model:
            fields["in_place_of"] = failed_model
        if not isinstance(request := step.call.detail, Request):
            return fields | super()._given()
        last = request.messages[-1].parts[request.recalled :] if request.messages else ()
        new = [part for part in last if not isinstance(part, ToolResult)]
        texts = [f"[{part.media_type}]" if isinstance(part, Attachment) else text_of(part) for part in new]
        prompt = step.call.arguments[0] if request.is_summary else "\n\n".join(texts)
        prompt = prompt.removeprefix("\n\n") if request.recalled else prompt
        fields |= {"prompt": self._steps.texts.keep(prompt), "reask": request.is_reask}
        if len(new) < len(last):
            fields["tool_results"] = len(last) - len(new)
        if instructions := request.model.instructions:
            fields["instructions"] = self._steps.instructions.get(instructions) or self._add_instructions(instructions)
        return fields

    def _add_instructions(self, text: str) -> str:
        """Gives their key, which is the same in every run."""
        steps = self._steps
        masked = steps.texts.hide(text)
        key = f"instructions {len(masked)} {crc32(masked.encode(errors='replace'))}"
        if fields := steps.new(Kind.INSTRUCTIONS, key, self._began):
            steps.end(fields | {"text": steps.texts.fit(masked)}, self._began)
            steps.instructions[text] = key
        return key

    def _note_try(self, one: Try) -> None:
        if not one.is_over:
            self._sent, self._tries = self._steps.run.now(), self._tries + 1
            self._update(sent=self._sent)
        elif one.fault:
            self._add_try(one, self._steps.run.now())
            self._update(sent=None)

    def _add_try(self, one: Try, now: int) -> None:
        steps, meter, sent, self._sent = self._steps, self._meter, self._sent, None
        fields = self.fields and steps.new(Kind.TRY, f"{self._key}/try {self._tries}", sent or now, self._key)
        if fields and one.fault:
            error = steps.texts.keep(one.fault.message, meter.settings)
            fields |= {"state": State.FAILED, "status": one.fault.status, "error": error}
        elif fields:
            fields["state"] = State.CUT_OFF
        steps.end(fields, now, self._estimate(one.usage()) if one.may_be_billed else None)

    def _add_try_lost_in_a_crash(self) -> None:
        """The run that sent it could not say what it had used."""
        earlier = f"{self.step.id}#{self.step.entry.attempts - 1}"
        fields = self._steps.new(Kind.TRY, f"{earlier}/lost", self.step.entry.at, earlier)
        self._steps.end(fields and fields | {"is_lost": True}, self._began, self._estimate(messages.Usage()))

    def _estimate(self, known: messages.Usage) -> Usage:
        """The same as limits count."""
        return Usage(self._meter.tariff, self._meter.at_stake(known), is_estimate=True)

    def end(self, finished: FinishedCall) -> None:
        tries = self._meter.tries
        tries.on_change = None
        if tries.made and not tries.made[-1].is_over:
            self._add_try(tries.made[-1], finished.ended)
            self._update(sent=None)
        if isinstance(finished.result, Outcome) and isinstance(finished.result.value, Fault):
            self._steps.faults[self.step.caller] = self.step.entry.shown, self._meter.model
        super().end(finished)

    def _outcome(self, finished: FinishedCall) -> Fields:
        result = finished.result
        keep = partial(self._steps.texts.keep, model=self._meter.settings)
        if not isinstance(result, Outcome):
            return {}
        if result.problem is not None:
            return {"error": keep(finished.result_text())}
        if isinstance(fault := result.value, Fault):
            return {"status": fault.status, "error": keep(fault.message)}
        is_whole, words = self._meter.answer(result.value)
        fields: Fields = {"is_estimate": True} if self._meter.is_estimated(result.value) else {}
        if not isinstance(reply := result.value, Reply) or self._is_summary:
            return fields | {"result": words}
        fields["result"] = keep(reply.message.text)
        if calls := [f"{part.name}({part.arguments})" for part in reply.message.parts if isinstance(part, ToolCall)]:
            fields["tools"] = keep("\n".join(calls))
        return fields if is_whole else fields | {"error": keep(f"{words}: {reply.detail}" if reply.detail else words)}

    def _usage(self, finished: FinishedCall) -> Usage | None:
        if finished.used is None or not isinstance(finished.result, Outcome):
            return None
        return Usage(self._meter.tariff, finished.used, self._meter.is_estimated(finished.result.value))
