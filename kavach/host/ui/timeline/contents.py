"""The texts and values of a timeline, as the page draws them. A part has a `value`, or else a `text`."""

from kavach.data import json_text, outlines
from kavach.data.call_text import outline_of_call
from kavach.data.outlines import Outline
from kavach.host.ui import values
from kavach.host.ui.api import Json
from kavach.observe.timelines.arguments import Argument
from kavach.observe.timelines.steps import Kind
from kavach.observe.timelines.texts import LONGEST_TEXT, Text

_PARTS = ("text", "shown", "prompt", "arguments", "changed_to", "result", "tools", "error")


def of_step(step: Json) -> list[Json]:
    return [{"name": name} | _part(step, name) for name in _PARTS if step.get(name)]


def of_arguments(arguments: list[Argument] | None, shown: str) -> Outline:
    """Formats 1 and 2 have only the send as text, which is cut short."""
    if arguments is None:
        return outline_of_call(shown)
    whole = {each.name: outlines.of_json(each.value) for each in arguments}
    return outlines.of_fields(whole | {each.name: ["cut", whole[each.name]] for each in arguments if each.left_out})


def of_result(event: Json, stored: list[Json]) -> Json:
    """A long one is a step of its own."""
    long = [step["result"] for step in stored if step["kind"] == Kind.RESULT]
    if long and len(event["result"]) >= LONGEST_TEXT:
        return _text(long[0])
    return _value(event["result"]) if event["state"] == "done" else _text(event["result"])


def _part(step: Json, name: str) -> Json:
    text = step[name]
    if not isinstance(text, str):
        return _text(text)
    if name == "shown":
        return {"value": values.whole(outline_of_call(text))}
    if name in ("arguments", "changed_to"):
        return _json(text)
    return _value(text) if name == "result" and step["kind"] not in (Kind.MODEL, Kind.TOOL) else _text(text)


def _text(text: Text) -> Json:
    return {"text": text} if isinstance(text, str) else dict(zip(("text", "left_out", "end"), text, strict=True))


def _value(code: str) -> Json:
    """For a value as Kavach writes it."""
    match outline_of_call(f"of(value: {code})"):
        case ["record", _, {"value": value} as fields] if len(fields) == 1:
            return {"value": values.whole(value)}
    return _text(code)


def _json(text: str) -> Json:
    """A model may have written something else."""
    try:
        return {"value": values.whole(outlines.of_json(json_text.parse(text)))}
    except json_text.JsonError:
        return _text(text)
