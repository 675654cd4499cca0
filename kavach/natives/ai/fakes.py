"""Fake models, as effect handlers: a test's script, and a dry run's samples. Neither needs a key."""

import re
from collections.abc import Callable
from math import hypot
from random import Random
from zlib import crc32

from kavach.ai.answers import loose_json
from kavach.ai.answers.writing import as_answer
from kavach.ai.messages import (
    CountRequest,
    Embeddings,
    EmbedRequest,
    Fault,
    Message,
    Reply,
    Request,
    Stop,
    Text,
    ToolCall,
    ToolResult,
    Usage,
    is_transient,
    text_of,
)
from kavach.ai.meter import ModelMeter, estimated_tokens
from kavach.ai.spending import Spending
from kavach.ai.transport.retries import with_retries
from kavach.ai.tries import Tries
from kavach.check.types import STRING
from kavach.data import codec, json_text
from kavach.interp.effects import Call, Handler
from kavach.interp.errors import AssertionFailed
from kavach.interp.machine import current_machine, make
from kavach.interp.values import Value
from kavach.natives.ai.functions import Fake, Hostile, Script, ScriptStep

_CHARACTERS_A_TOKEN = 4
_DIMENSIONS = 256


class Scripted:
    """Answers model requests from a test's script or rule. Each try takes a step, so resends and re-asks do too."""

    def __init__(self, parent: Handler, script: Script | Fake | Hostile) -> None:
        self._parent = parent
        self._steps = script.steps if isinstance(script, Script) else ()
        self._rule: Callable[[Request | EmbedRequest], ScriptStep] | None = None
        if isinstance(script, Fake):
            self._rule = lambda request: script.rule(_as_seen(request))
        elif isinstance(script, Hostile):
            from kavach.natives.ai.hostile import Hostility

            self._rule = Hostility(script.runs).step
        self._taken = 0
        self._chance = Random(0).random

    def perform(self, call: Call) -> Value:
        request = call.detail
        if isinstance(request, CountRequest):
            return estimated_tokens(request.request)
        if not isinstance(request, Request | EmbedRequest):
            return self._parent.perform(call)
        tries = call.meter.tries if isinstance(call.meter, ModelMeter) else Tries()

        def attempt() -> Reply | Embeddings | Fault:
            tries.begin()
            tries.end(outcome := self._next(request))
            return outcome

        return _spent(call, with_retries(attempt, request.model.retries, self._chance))

    def unused(self) -> str | None:
        """Why the script fails its test, once that is over. A task's panic over a missing step may have been caught."""
        if self._rule or self._taken == len(self._steps):
            return None
        if self._taken > len(self._steps):
            return self._ran_out()
        left = len(self._steps) - self._taken
        return f"`ai.Script` has {_steps(left)} that no request used, from step {self._taken + 1}"

    def _next(self, request: Request | EmbedRequest) -> Reply | Embeddings | Fault:
        self._taken += 1
        if self._rule is None and self._taken > len(self._steps):
            words = request.messages[-1].text if isinstance(request, Request) else request.texts[0]
            raise AssertionFailed(self._ran_out(), [f"it says: {words[:200]!r}"])
        step = self._rule(request) if self._rule else self._steps[self._taken - 1]
        if step.kind == "failure":
            return Fault(step.content, "a scripted failure", is_transient(step.content))
        if isinstance(request, EmbedRequest):
            return Embeddings(_scripted_vectors(step, self._taken, len(request.texts)))
        steps = step.content if step.kind == "parts" else [step]
        return _reply(request, *[_part(each, request, f"call_{self._taken}_{at}") for at, each in enumerate(steps, 1)])

    def _ran_out(self) -> str:
        count = len(self._steps)
        return f"`ai.Script` has {_steps(count)}, and none for request {count + 1}; re-asks and resends take steps too"


class Simulated:
    """Answers a dry run's model requests with a sample of the type, and tells `report` the call and the value."""

    def __init__(self, parent: Handler, report: Callable[[Call, Value], None]) -> None:
        self._parent = parent
        self._report = report
        self._random: Random | None = None

    def perform(self, call: Call) -> Value:
        request = call.detail
        if isinstance(request, CountRequest):
            self._report(call, tokens := estimated_tokens(request.request))
            return tokens
        if isinstance(request, EmbedRequest):
            vectors = [_vector_of_words(text) for text in request.texts]
            self._report(call, f"{len(vectors)} x {_DIMENSIONS} numbers")
            return _spent(call, Embeddings(vectors))
        if not isinstance(request, Request):
            return self._parent.perform(call)
        from kavach.data.samples.samples import NoSample, sample

        self._random = self._random or Random(current_machine().options.seed or 0)
        try:
            value = sample(request.answer, self._random, "answer")
        except NoSample as why:
            return Fault(0, f"the dry run has no answer: {why}")
        self._report(call, value)
        return _spent(call, _reply(request, Text(_as_answer(value, request))))


def _spent(call: Call, outcome: Value) -> Value:
    current_machine().local(Spending).add(call.meter, outcome)
    return outcome


def _scripted_vectors(step: ScriptStep, number: int, texts: int) -> list[list[float]]:
    match codec.encode(step.content):
        case [[_, *_], *_] as rows if len(rows) == texts and all(_is_vector(row, len(rows[0])) for row in rows):
            return [[float(str(number)) for number in row] for row in rows]
    wanted = f"`ai.reply` with a list of vectors of one length, here {texts} of them"
    raise AssertionFailed(f"step {number} of `ai.Script` answers `ai.embed`, so it must be {wanted}", [])


def _is_vector(row: Value, length: int) -> bool:
    return type(row) is list and len(row) == length and all(type(number) is json_text.Number for number in row)


def _vector_of_words(text: str) -> list[float]:
    """Texts that share words come out alike, so a dry run of a search finds something sensible."""
    counts = [0.0] * _DIMENSIONS
    for word in re.findall(r"\w+", text.casefold()) or [text]:
        counts[crc32(word.encode()) % _DIMENSIONS] += 1
    size = hypot(*counts)
    return [count / size for count in counts]


def _as_answer(value: Value, request: Request) -> str:
    """The text with which a model that does as it is told would give this value."""
    if request.answer == STRING and isinstance(value, str):
        return str(value)
    return as_answer(request.answer, codec.encode(value), request.wrapped)


def _part(step: ScriptStep, request: Request, id: str) -> Text | ToolCall:
    if step.kind == "call":
        name, arguments = step.content
        return ToolCall(id, name, arguments if type(arguments) is str else loose_json.write(codec.encode(arguments)))
    return Text(step.content if step.kind == "text" else _as_answer(step.content, request))


def _reply(request: Request, *parts: Text | ToolCall) -> Reply:
    asked = len(request.model.instructions or "") + sum([len(text_of(p)) for m in request.messages for p in m.parts])
    written = sum([len(text_of(part)) for part in parts])
    stop = Stop.TOOL_USE if any(isinstance(part, ToolCall) for part in parts) else Stop.END
    usage = Usage(asked // _CHARACTERS_A_TOKEN + 1, written // _CHARACTERS_A_TOKEN + 1)
    return Reply(Message("assistant", parts), stop, usage)


def _as_seen(request: Request | EmbedRequest) -> Value:
    model = request.model
    if isinstance(request, EmbedRequest):
        return make("std.ai.FakeRequest", model.name, "", "\n".join(request.texts), [], [])
    texts = (m.text.removesuffix(request.note) for m in reversed(request.messages) if m.role == "user")
    prompt, instructions = next(filter(None, texts), ""), ((model.instructions or "") + request.note).lstrip("\n")
    results = [part.text for part in request.messages[-1].parts if isinstance(part, ToolResult)]
    return make("std.ai.FakeRequest", model.name, instructions, prompt, [t.name for t in request.tools], results)


def _steps(count: int) -> str:
    return "1 step" if count == 1 else f"{count} steps"
