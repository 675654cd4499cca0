"""The steps that one run of an event adds to its timeline.

Each step is stored under a key when it begins, and again under that key as it changes and ends. Its fields are:

| Field | Meaning |
|---|---|
| `kind` | a `Kind` |
| `key`, `parent` | its own key, and that of the step which it is part of |
| `run`, `order` | when the run that wrote it began, and its number in that run |
| `began`, `ended` | times in milliseconds. One with no end is under way, or its run was cut off |
| `state` | a `State`, once it has ended |
| `is_late` | it is past the bound of its run, so a newer step may take its place |

`calls.py`, `requests.py` and `tools.py` add the fields of each kind.
"""

from __future__ import annotations

from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

from kavach.agents.watch import EventRun
from kavach.observe.timelines.changes import MOST_STEPS, Called, Usage
from kavach.observe.timelines.texts import Texts
from kavach.observe.timelines.writer import Writer

if TYPE_CHECKING:
    from kavach.interp.tasks.tasks import Task

Fields = dict[str, Any]

_MOST_PARTS = 500  # tries, waits and instructions, in one run
MOST_LATE = 100  # steps past those bounds


class Kind(StrEnum):
    """What a step is."""

    CALL = "call"  # a gated call
    MODEL = "model"  # a model request
    TIMER = "timer"  # a sleep, or a wait for a signal
    STATE = "state"  # a read or a change of the agent's state
    SIGNAL = "signal"  # one that the event sends
    STORE = "store"  # a use of a conversation, kept only if it had to wait for that
    TOOL = "tool"  # an assistant's call of a tool, or its handoff
    TRY = "try"  # of a model request, which gave no answer
    WAIT = "wait"  # of a call, or of the event for its turn
    INSTRUCTIONS = "instructions"  # which model requests name by their key
    RESUMED = "resumed"  # the start of any run but the first
    RESULT = "result"  # of the event, if that is too long for its own row


class State(StrEnum):
    """How a step ended."""

    DONE = "done"
    FAILED = "failed"
    REFUSED = "refused"
    NOT_RUN = "not_run"  # a tool call that could not be made, as for an unknown tool
    CANCELLED = "cancelled"  # its task no longer wanted it
    CUT_OFF = "cut_off"  # it was running, and may have had its effect


class _LatePlaces:
    """The places in which a run stores its steps past the bound. A new step takes that of the one which ended first."""

    def __init__(self, run: int) -> None:
        self._free = [f"late {run} {number}" for number in range(MOST_LATE)]
        self._under_way: dict[str, str] = {}  # places, by the keys of their steps
        self._ended: dict[str, str] = {}

    def take(self, key: str, has_ended: bool) -> str:
        """Empty if every place holds a step that is under way."""
        place = self._under_way.pop(key, "") or self._ended.pop(key, "") or self._spare()
        if place:
            (self._ended if has_ended else self._under_way)[key] = place
        return place

    def _spare(self) -> str:
        return self._free.pop() if self._free else self._ended.pop(next(iter(self._ended), ""), "")


class RunSteps:
    """Writes the steps of one run: the first `MOST_STEPS`, and the latest. It counts all, and what they used."""

    def __init__(self, run: EventRun, writer: Writer) -> None:
        self.run = run
        self.writer = writer
        self.texts = Texts(run.masks)
        self.began = run.row.began if run.is_new else run.now()
        self.tools: dict[Task, Fields] = {}  # the tool call that each task is in
        self.unwritten: set[str] = set()  # the keys of those that a replay has come into
        self.instructions: dict[str, str] = {}  # the key of each that has been written
        self.faults: dict[Task, tuple[str, str]] = {}  # the call and the model, if a task's last request failed
        self._steps = self._parts = 0

    def new(self, kind: Kind, key: str, began: int, parent: str = "") -> Fields | None:
        """The first fields of a step, or None if the writer is too far behind."""
        if kind in (Kind.TRY, Kind.WAIT, Kind.INSTRUCTIONS, Kind.RESULT):
            self._parts += 1
            is_late = self._parts > _MOST_PARTS
        else:
            self._steps += 1
            is_late = self._steps > MOST_STEPS
        if not self.writer.has_room_for_text:
            return None
        fields = {"kind": kind, "key": key, "run": self.began, "order": self._steps + self._parts, "began": began}
        if parent:
            fields["parent"] = parent
        if is_late:
            fields["is_late"] = True
        return fields

    def tool_around(self, task: Task, is_replay: bool = False) -> str:
        """The key of the innermost tool call that the task works for. Past the replay, each around it is written."""
        around = [self.tools[each] for each in task.lineage() if each in self.tools] if self.tools else []
        for tool in () if is_replay else around:
            if tool["key"] in self.unwritten:
                self.unwritten.remove(tool["key"])
                self.put(tool)
        return str(around[0]["key"]) if around else ""

    def put(self, fields: Fields | None) -> None:
        """Stores a step that has not ended. The writer's thread reads its fields, so they may not change afterwards."""
        if fields and (key := self._stored_as(fields, has_ended=False)):
            step = Called(self.run.row.id, fields["began"], fields, None, self.run.attempt, key, False)
            self.writer.add_under_way(step)

    def end(self, fields: Fields | None, at: int, usage: Usage | None = None, is_counted: bool = False) -> None:
        """Stores a step that has ended. Only calls count toward the event's `steps`."""
        if (fields or usage or is_counted) and self.writer.has_room:
            key = self._stored_as(fields, has_ended=True) if fields else ""
            ended = fields | {"ended": at} if fields and key else None
            self.writer.add(Called(self.run.row.id, at, ended, usage, self.run.attempt, key, is_counted))

    def _stored_as(self, fields: Fields, has_ended: bool) -> str:
        key: str = fields["key"]
        return self._late.take(key, has_ended) if "is_late" in fields else key

    @cached_property
    def _late(self) -> _LatePlaces:
        return _LatePlaces(self.began)
