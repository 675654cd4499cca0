"""`std.assistant`."""

import sys
from collections.abc import Callable
from importlib import import_module
from operator import methodcaller
from types import ModuleType

from kavach.agents.context import Busy
from kavach.agents.events.current import current_event
from kavach.ai.assistant import tools
from kavach.ai.assistant.loop import Job
from kavach.ai.assistant.records import as_written, call_record, record, with_defaults
from kavach.ai.assistant.running import Running, finished
from kavach.ai.assistant.seams import Services, Stopped
from kavach.ai.calls import failure
from kavach.check.types import STRING, Type
from kavach.data import codec
from kavach.interp.errors import Failure, Panic
from kavach.interp.machine import current_machine
from kavach.interp.values import ErrorValue, Record, Value
from kavach.natives.ai.functions import models_for
from kavach.natives.echoes import OutsideEvents
from kavach.natives.registry import native
from kavach.natives.tasks import CLOSED, Channel, Receiver

_LIMITS = ("MaxSteps", "OverBudget", "WindowFull")
_TASK = {
    "properties": {"task": {"type": "string", "description": "The task, with all that is needed to do it."}},
    "required": ["task"],
}


def _services() -> Services:
    current_machine().local(OutsideEvents)
    return Services(
        models_for,
        lambda name: _of_agents().conversation(name),
        Busy,
        lambda *request: _of_agents().request_approval(*request),
        lambda *call: _of_agents().role_still_asked(*call) if current_event() else None,
        lambda *answer: _of_agents().answer_request(*answer),
    )


def _of_agents() -> ModuleType:
    """It brings in the gate and the stores, which a run needs only in an event, a conversation or an approval."""
    return import_module("kavach.agents.services")


native("std.assistant.tool_from")(tools.of_function)


@native("std.assistant.Tool.raw")
def raw(name: str, description: str, schema: Record, run: Callable[[Record], Record]) -> Record:
    return tools.of_schema(name, description, codec.encode(schema), run)


@native("std.assistant.Tool.wrap")
def wrap(tool: Record, policy: Callable[..., Value]) -> Record:
    code, wrapped = tool.get("code"), type(tool)(tool)
    wrapped[tool.indexes["code"]] = tools.Code(code.form, code.run, code.gives_nothing, (*code.policies, policy))
    return wrapped


@native("std.assistant.Tool.schema")
def schema(tool: Record) -> Record:
    return codec.to_json(tool.get("code").form.schema)


@native("std.assistant.Assistant.run", typed=True, composite=True)
def run(types: tuple[Type, ...], *arguments: Value) -> Value:
    return finished(_services(), types[0], Job(*arguments), Running.wait)


@native("std.assistant.Assistant.start", typed=True, composite=True, spawns=True)
def start(types: tuple[Type, ...], *arguments: Value) -> Running:
    return Running(_services(), types[0], Job(*arguments[:-1]), arguments[-1], Channel(sys.maxsize))


@native("std.assistant.ask_with_tools", typed=True, composite=True)
def ask_with_tools(
    types: tuple[Type, ...], prompt: str, model: Value, given: list[Record], files: list[Record], name: str | None
) -> Value:
    def as_ai_error(stop: Stopped) -> Failure:
        if stop.error is not None:
            return Failure(stop.error)
        return failure("Denied", stop.reason) if stop.kind in _LIMITS else failure("Failed", 0, stop.reason)

    job = Job(with_defaults("Assistant", model=model, tools=given), prompt, [], name, files)
    return finished(_services(), types[0], job, lambda running: _output(running, as_ai_error))


@native("std.assistant.Assistant.as_tool")
def as_tool(assistant: Record, name: str, description: str) -> Record:
    def as_error(stop: Stopped) -> Failure:
        return Failure(ErrorValue(f"`{assistant.get('name')}` gave no answer: {stop.reason}"))

    def delegate(arguments: Record) -> Value:
        task, around = codec.encode(arguments)["task"], Running.around()
        above = around.run if around else None
        if type(task) is not str:
            raise Failure(ErrorValue("`task` must be text"))
        job = Job(assistant, task, [], None, [])
        return finished(_services(), STRING, job, lambda running: _output(running, as_error), above)

    return tools.of_schema(name or assistant.get("name"), description or assistant.get("description"), _TASK, delegate)


def _output(running: Running, as_failure: Callable[[Stopped], Failure]) -> Value:
    if (stop := running.join()) is not None:
        raise as_failure(stop)
    return running.run.output


class _EventSource:
    def __init__(self, running: Running) -> None:
        self._running = running

    def take(self) -> Value:
        assert isinstance(self._running.reader, Channel)
        event = self._running.reader.take()
        if event is CLOSED or event.variant.name == "Failed":
            self._running.heard()
        return event


@native("std.assistant.Running.events")
def events(running: Running) -> Receiver:
    return Receiver(_EventSource(running))


@native("std.assistant.Running.is_done")
def is_done(running: Running) -> bool:
    return running.run.is_decided


native("std.assistant.Running.steer")(Running.steer)
native("std.assistant.Running.cancel")(Running.cancel)
native("std.assistant.Running.answer")(Running.answer)
native("std.assistant.Running.wait")(Running.wait)


@native("std.assistant.current")
def current() -> Record:
    running = Running.around()
    if running is None:
        raise Panic("`assistant.current()` works only in a tool, a hook or a guard, while its run is under way")
    return running.seen_from_inside()


@native("std.assistant.Current.steer")
def steer(seen: Record, text: str) -> None:
    seen.get("control").steer(text)


@native("std.assistant.Current.cancel")
def cancel(seen: Record, reason: str) -> None:
    seen.get("control").cancel(reason)


native("std.assistant.RunError.reason")(methodcaller("get", "reason"))
native("std.assistant.RunError.messages")(methodcaller("get", "messages"))


def _parts(message: Record, kind: str) -> list[Record]:
    return [part for part in message.get("parts") if part.variant.name == kind]


@native("std.assistant.Message.text")
def text(message: Record) -> str:
    return "".join([part.get("text") for part in _parts(message, "Text")])


@native("std.assistant.Message.calls")
def calls(message: Record) -> list[Record]:
    return [call_record(id, name, as_written(arguments)) for id, name, arguments, _ in _parts(message, "Call")]


@native("std.assistant.Message.results")
def results(message: Record) -> list[Record]:
    return [record("ToolResult", *part) for part in _parts(message, "Result")]
