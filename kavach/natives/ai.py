"""`ask` and `std.ai`."""

from kavach.ai import ask as asking
from kavach.ai.settings import BadSetting, lineup, parse_model
from kavach.check.types import Type
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import current_machine, make
from kavach.interp.running import current
from kavach.interp.values import Record, Value
from kavach.natives.key_variables import KeyVariables
from kavach.natives.registry import native
from kavach.plain import plain


@plain
class ScriptStep:
    kind: str  # the function of `std.ai` that made it
    content: Value


class Script:
    def __init__(self, steps: list[ScriptStep]) -> None:
        self.steps = tuple(steps)


@native("ask", typed=True, composite=True)
def ask(types: tuple[Type, ...], prompt: str, model: Record | None) -> Value:
    machine = current_machine()
    given = current().model if model is None else model
    try:
        models = lineup(given, machine.options.model_override, machine.options.ai_defaults)
        machine.local(KeyVariables).add([each.api_key_env for each in models if each.api_key_env])
        return asking.ask(types[0], prompt, given, models)
    except BadSetting as bad:
        raise Failure(make("std.ai.AiError.Failed", 0, str(bad))) from None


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
