"""Describes an assistant's tool call for its event's timeline.

No journal has tool calls, so a replay goes through them again. One that begins and ends within the replay is not
written again. One that goes on past it takes the place of the earlier run's, since its key is the same.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from zlib import crc32

from kavach.agents.wording import clipped
from kavach.data import json_text
from kavach.interp.errors import Cancelled
from kavach.interp.tasks.tasks import current
from kavach.observe.timelines.steps import Fields, Kind, RunSteps, State

if TYPE_CHECKING:
    from kavach.agents.events.steps import Steps
    from kavach.ai.assistant.batch import Slot

_LONGEST_NAME = 100  # a model may make one up


class ToolRecord:
    """One tool call. The calls that the running task makes inside `around` are steps below it."""

    def __init__(self, steps: RunSteps, event: Steps, slot: Slot) -> None:
        self._steps, self._event, self._slot = steps, event, slot
        self._task = current()
        self._outer = steps.tools.get(self._task)
        self._given = slot.arguments  # which a `permission` may change
        self._fields: Fields | None = None

    @contextmanager
    def around(self) -> Iterator[None]:
        safely, unfinished = self._steps.writer.safely, State.FAILED
        safely(self._begin)
        try:
            yield
        except Cancelled:
            unfinished = State.CANCELLED
            raise
        finally:
            safely(self._end, unfinished)

    def _begin(self) -> None:
        steps, slot, is_repeating = self._steps, self._slot, self._event.is_repeating
        name = clipped(steps.texts.hide(slot.name), _LONGEST_NAME)
        key = f"tool {self._event.coming_call()} {crc32(slot.call.id.encode(errors='replace'))}"
        fields = steps.new(Kind.TOOL, key, steps.run.now(), steps.tool_around(self._task, is_repeating))
        if fields is None:
            return
        fields |= {"name": name, "arguments": steps.texts.keep(self._arguments())}
        if slot.target is not None:
            fields["hands_to"] = steps.texts.hide(slot.target.get("name"))
        self._fields = steps.tools[self._task] = fields
        if is_repeating:
            steps.unwritten.add(key)
        else:
            steps.put(fields)

    def _arguments(self) -> str:
        """As the model wrote them, if the tool could not read them."""
        slot = self._slot
        return json_text.write(slot.arguments.tree) if slot.arguments else slot.call.arguments

    def _end(self, unfinished: State) -> None:
        steps, slot, fields = self._steps, self._slot, self._fields
        if fields is None:
            return
        del steps.tools[self._task]
        if self._outer:
            steps.tools[self._task] = self._outer
        is_replayed = fields["key"] in steps.unwritten and self._event.is_repeating
        steps.unwritten.discard(fields["key"])
        if is_replayed or (slot.result is None and self._event.resumes):
            return
        ending: Fields = {"state": _state_of(slot) or unfinished}
        if slot.result:
            ending["error" if slot.result.is_error else "result"] = steps.texts.keep(slot.result.text)
        if slot.arguments is not self._given:
            ending["changed_to"] = steps.texts.keep(self._arguments())
        steps.end(fields | ending, steps.run.now())


def _state_of(slot: Slot) -> State | None:
    if slot.result is None:
        return None
    if not slot.result.is_error:
        return State.DONE
    return State.REFUSED if slot.is_refused else State.FAILED if slot.has_begun else State.NOT_RUN
