"""The steps that one run of an event adds to its timeline.

Each step is stored under a key when it begins, and again under that key as it changes and ends. Its fields are:

| Field | Meaning |
|---|---|
| `kind` | a `Kind` |
| `key`, `parent` | its own key, and that of the step which it is part of |
| `run`, `order` | when the run that wrote it began, and its number in that run |
| `began`, `ended` | times in milliseconds. One with no end is under way, or its run was cut off |
| `state` | a `State`, once it has ended |

`calls.py`, `requests.py` and `tools.py` add the fields of each kind.
"""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING, Any

from kavach.agents.watch import EventRun
from kavach.observe.timelines.changes import MOST_STEPS, Called, Usage
from kavach.observe.timelines.texts import Texts
from kavach.observe.timelines.writer import Writer

if TYPE_CHECKING:
    from kavach.interp.tasks.tasks import Task

Fields = dict[str, Any]

_MOST_PARTS = 500  # tries, waits and instructions, in one run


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


class RunSteps:
    """Writes the steps of one run. Past `MOST_STEPS` it only counts them, and what they used."""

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
        """The first fields of a step, or None if there is no room for it."""
        if kind in (Kind.TRY, Kind.WAIT, Kind.INSTRUCTIONS, Kind.RESULT):
            self._parts += 1
            has_room = self._parts <= _MOST_PARTS
        else:
            self._steps += 1
            has_room = self._steps <= MOST_STEPS
        if not (has_room and self.writer.has_room_for_text):
            return None
        fields = {"kind": kind, "key": key, "run": self.began, "order": self._steps + self._parts, "began": began}
        if parent:
            fields["parent"] = parent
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
        if fields:
            step = Called(self.run.row.id, fields["began"], fields, None, self.run.attempt, fields["key"], False)
            self.writer.add_under_way(step)

    def end(self, fields: Fields | None, at: int, usage: Usage | None = None, is_counted: bool = False) -> None:
        """Stores a step that has ended. Only calls count toward the event's `steps`."""
        if (fields or usage or is_counted) and self.writer.has_room:
            ended, key = (fields | {"ended": at}, fields["key"]) if fields else (None, "")
            self.writer.add(Called(self.run.row.id, at, ended, usage, self.run.attempt, key, is_counted))
