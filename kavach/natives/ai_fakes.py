"""Handlers that stand where the provider does: a test's script, and a dry run's samples. Neither needs a key."""

from collections.abc import Callable
from random import Random

from kavach.ai.messages import Fault, Reply, Request, Usage, assistant, is_transient
from kavach.ai.retries import with_retries
from kavach.check.types import STRING
from kavach.interp import codec, json_text
from kavach.interp.effects import Call, Handler
from kavach.interp.errors import AssertionFailed
from kavach.interp.machine import current_machine
from kavach.interp.values import Value
from kavach.natives.ai import Script

_CHARACTERS_A_TOKEN = 4


class Scripted:
    """Each try takes one step, so resends and re-asks take theirs too."""

    def __init__(self, parent: Handler, script: Script) -> None:
        self._parent = parent
        self._steps = script.steps
        self._taken = 0
        self._chance = Random(0).random

    def perform(self, call: Call) -> Value:
        request = call.detail
        if not isinstance(request, Request):
            return self._parent.perform(call)
        return with_retries(lambda: self._next(request), request.model.retries, self._chance)

    def unused(self) -> str | None:
        """Why the script fails its test, once that is over. A task's panic over a missing step may have been caught."""
        if self._taken == len(self._steps):
            return None
        if self._taken > len(self._steps):
            return self._ran_out()
        left = len(self._steps) - self._taken
        return f"`ai.Script` has {_steps(left)} that no request used, from step {self._taken + 1}"

    def _next(self, request: Request) -> Reply | Fault:
        self._taken += 1
        if self._taken > len(self._steps):
            raise AssertionFailed(self._ran_out(), [f"it says: {request.messages[-1].text[:200]!r}"])
        step = self._steps[self._taken - 1]
        if step.kind == "failure":
            return Fault(step.content, "a scripted failure", is_transient(step.content))
        return _reply(request, step.content if step.kind == "text" else _as_answer(step.content, request))

    def _ran_out(self) -> str:
        count = len(self._steps)
        return f"`ai.Script` has {_steps(count)}, and none for request {count + 1}; re-asks and resends take steps too"


class Simulated:
    """Answers with a sample of the type, and tells `report` the call and the value."""

    def __init__(self, parent: Handler, report: Callable[[Call, Value], None]) -> None:
        self._parent = parent
        self._report = report
        self._random: Random | None = None

    def perform(self, call: Call) -> Value:
        request = call.detail
        if not isinstance(request, Request):
            return self._parent.perform(call)
        from kavach.interp.samples import NoSample, sample

        self._random = self._random or Random(current_machine().options.seed or 0)
        try:
            value = sample(request.answer, self._random, "answer")
        except NoSample as why:
            return Fault(0, f"the dry run has no answer: {why}")
        self._report(call, value)
        return _reply(request, _as_answer(value, request))


def _as_answer(value: Value, request: Request) -> str:
    """The text with which a model that does as it is told would give this value."""
    if request.answer == STRING and isinstance(value, str):
        return str(value)
    tree = codec.encode(value)
    return json_text.write({"value": tree} if request.wrapped else tree)


def _reply(request: Request, text: str) -> Reply:
    asked = len(request.model.instructions or "") + sum([len(message.text) for message in request.messages])
    return Reply(assistant(text), usage=Usage(asked // _CHARACTERS_A_TOKEN + 1, len(text) // _CHARACTERS_A_TOKEN + 1))


def _steps(count: int) -> str:
    return "1 step" if count == 1 else f"{count} steps"
