"""The natives of `ask` and `std.ai`."""

from __future__ import annotations

import os
from collections.abc import Callable
from math import hypot, isnan
from operator import mul
from typing import TYPE_CHECKING

from kavach.ai import ask as asking
from kavach.ai.calls import failure as ai_error
from kavach.ai.settings import BadSetting, Settings, lineup, parse_model
from kavach.ai.spending import Spending
from kavach.check.types import Type
from kavach.interp.errors import Panic
from kavach.interp.machine import current_machine, make
from kavach.interp.running import current
from kavach.interp.tasks.tasks import Scope
from kavach.interp.values import Record, Value
from kavach.light_dataclass import light_dataclass
from kavach.natives.key_variables import KeyVariables
from kavach.natives.registry import native

if TYPE_CHECKING:
    from kavach.ai.progress import Progress
    from kavach.natives.ai.stream import Stream
    from kavach.natives.tasks import Receiver

_BATCHES_AT_ONCE = 4


@light_dataclass
class ScriptStep:
    """What a fake model does with one request."""

    kind: str  # the function of `std.ai` that made it
    content: Value


class Fake:
    """`ai.Fake`: a fake model that answers by calling a function."""

    def __init__(self, rule: Callable[[Record], ScriptStep]) -> None:
        self.rule = rule


class Hostile:
    """`ai.Hostile`: a fake model that gives extreme answers, over several runs of a test."""

    def __init__(self, runs: int) -> None:
        self.runs = runs


class Script:
    """`ai.Script`: a fake model that gives a fixed list of answers."""

    def __init__(self, steps: list[ScriptStep]) -> None:
        self.steps = tuple(steps)


class Recorded:
    """`ai.Recorded`: a model whose answers are kept in a file. The test runner reads or writes that."""


def models_for(model: Record | None, may_override: bool = True) -> list[Settings]:
    machine = current_machine()
    models = lineup(model, machine.options.model_override if may_override else None, machine.options.ai_defaults)
    machine.local(KeyVariables).add(models)
    return models


def _with_lineup(model: Record | None, work: Callable[[list[Settings]], Value], may_override: bool = True) -> Value:
    try:
        return work(models_for(model, may_override))
    except BadSetting as bad:
        raise ai_error("Failed", 0, str(bad)) from None


@native("ask", typed=True, composite=True)
def ask(
    types: tuple[Type, ...], prompt: str, model: Record | None, files: list[Record], progress: Progress | None = None
) -> Value:
    question = asking.Question(prompt, current().model if model is None else model, files)
    return _with_lineup(question.model, lambda models: asking.ask(types[0], question, models, progress))


@native("std.ai.stream", typed=True, composite=True, spawns=True)
def stream(types: tuple[Type, ...], prompt: str, model: Record | None, files: list[Record], scope: Scope) -> Stream:
    from kavach.natives.ai.stream import Stream

    return Stream(lambda progress: ask(types, prompt, model, files, progress), scope)


@native("std.ai.Stream.partials")
def partials(stream: Stream) -> Receiver:
    return stream.partials()


@native("std.ai.Stream.wait")
def wait(stream: Stream) -> Value:
    return stream.wait()


@native("std.ai.Stream.cancel")
def cancel(stream: Stream) -> None:
    stream.cancel()


@native("std.ai.count_tokens", composite=True)
def count_tokens(prompt: str, model: Record | None) -> Value:
    given = current().model if model is None else model
    return _with_lineup(given, lambda models: asking.count_tokens(prompt, given, models[0]))


@native("std.ai.judge", composite=True)
def judge(answer: str, rubric: str, model: Record | None) -> Value:
    from kavach.ai.judging import VERDICT, prompt

    machine = current_machine()
    verdict = machine.program.library_types[VERDICT].type
    question = asking.Question(prompt(answer, rubric), current().model if model is None else model, [])
    may_override = model is None or not machine.options.keeps_judge
    return _with_lineup(question.model, lambda models: asking.ask(verdict, question, models), may_override)


@native("std.ai.embed", composite=True)
def embed(texts: list[str], model: Record) -> list[list[float]]:
    from kavach.ai.embed import batches, vectors
    from kavach.natives.tasks import parallel_map

    requests = _with_lineup(model, lambda models: batches(texts, models), may_override=False)
    found = parallel_map(requests, lambda request: vectors(request, model), _BATCHES_AT_ONCE)
    if len({len(batch[0]) for batch in found}) > 1:
        raise ai_error("Failed", 200, "the provider's vectors are not all of one length")
    return [vector for batch in found for vector in batch]


@native("std.ai.similarity")
def similarity(a: list[float], b: list[float]) -> float:
    if len(a) != len(b):
        raise Panic(f"`ai.similarity` got vectors of {len(a)} and {len(b)} numbers: embed both with the same model")
    size_a, size_b = hypot(*a), hypot(*b)
    if not size_a or not size_b:
        return 0.0
    if not 1e-250 < size_a * size_b < 1e250:  # the products would overflow, or lose digits
        a, b, size_a, size_b = [x / size_a for x in a], [y / size_b for y in b], 1.0, 1.0
    cosine: float = sum(map(mul, a, b)) / (size_a * size_b)
    return cosine if isnan(cosine) else max(-1.0, min(1.0, cosine))


@native("std.ai.spent", effect="Time")  # like the clock, it needs no permission and is journaled
def spent() -> Record:
    spending = current_machine().local(Spending)
    usage = spending.usage
    return make("std.ai.Usage", *usage, usage.input + usage.output, spending.cost())


@native("std.ai.Attachment.bytes")
def attachment(data: bytes, media_type: str, name: str = "") -> Record:
    from kavach.ai import attachments

    found = attachments.media_type(data) or media_type
    return make("std.ai.Attachment", name, found, len(data), attachments.digest(data), data)


@native("std.ai.read_attachment")
def read_attachment(path: str) -> Record:
    from kavach.ai import attachments
    from kavach.natives.fs.functions import read_at_most
    from kavach.natives.fs.paths import failed

    data = read_at_most(path, attachments.MOST_BYTES + 1)
    if len(data) > attachments.MOST_BYTES:
        raise failed(path, f"the attachment is {attachments.TOO_LARGE}")
    if attachments.media_type(data) is None:
        raise failed(path, f"it is {attachments.UNKNOWN_KIND}")
    return attachment(data, "", os.path.basename(path))


@native("std.ai.Model.of")
def model_of(text: str) -> Record:
    try:
        chosen = parse_model(text)
    except BadSetting as bad:
        raise Panic(str(bad)) from None
    machine = current_machine()
    model = machine.library_class("std.ai.Model")
    given = {"name": chosen.name, "provider": make(f"std.ai.Provider.{chosen.provider}")}
    return model([given[f.name] if f.name in given else machine.default(f) for f in model.variant.fields])


@native("std.ai.Script.new")
def script(steps: list[ScriptStep]) -> Script:
    return Script(steps)


@native("std.ai.reply")
def reply(value: Value) -> ScriptStep:
    return ScriptStep("reply", value)


@native("std.ai.text")
def text(raw: str) -> ScriptStep:
    return ScriptStep("text", raw)


@native("std.ai.failure")
def failure(status: int) -> ScriptStep:
    if status != 0 and not 400 <= status <= 599:
        raise Panic(f"`ai.failure` takes a status from 400 to 599, or 0 for a dropped connection, not {status}")
    return ScriptStep("failure", status)


@native("std.ai.call")
def call(tool: str, arguments: Value) -> ScriptStep:
    return ScriptStep("parts", [ScriptStep("call", (tool, arguments))])


@native("std.ai.calls")
def calls(steps: list[ScriptStep]) -> ScriptStep:
    if any(step.kind == "failure" for step in steps):
        raise Panic("`ai.calls` takes calls, texts and replies, but no failure")
    return ScriptStep("parts", [part for step in steps for part in (step.content if step.kind == "parts" else [step])])


@native("std.ai.Recorded.new")
def recorded() -> Recorded:
    return Recorded()


@native("std.ai.Hostile.new")
def hostile(runs: int) -> Hostile:
    if runs < 1:
        raise Panic(f"`ai.Hostile` needs at least 1 run, and `runs` is {runs}")
    return Hostile(runs)


@native("std.ai.Fake.new")
def fake(rule: Callable[[Record], ScriptStep]) -> Fake:
    return Fake(rule)
