"""The values of a request or a timeline, for the page: at first in brief, and then in parts or as a download.

A route decides who may see the values, and passes its query on. With no `at` the reply is the first view. With `at`,
`from` and `to` it is the next part of that value, and with `at` and `download` all of it.
"""

import json
import re
from collections.abc import Mapping

from kavach.agents.answers.details import details_of
from kavach.agents.stores.rows import ApprovalRow
from kavach.data import json_text, outlines
from kavach.data.call_text import outline_of_call
from kavach.data.json_text import Tree
from kavach.data.outlines import Outline
from kavach.host.serve.problems import Problem
from kavach.host.ui.diffs import change_of
from kavach.host.ui.value_views import ROWS, At, View, Viewer, hidden_in, parts_of, text_of
from kavach.interp.errors import SECRET

Query = Mapping[str, str]

_SECTIONS = ("arguments", "event", "earlier")
_PLACE = "[0-9]{1,12}"


def of_request(request: ApprovalRow, query: Query) -> View:
    """The call's `arguments`, those of its `event`, and those of the `earlier` call if it is about a doubt."""
    details, doubt = details_of(request), json.loads(request.doubt or "{}")
    arguments, event = _arguments_of(request, details), _event_of(details)
    earlier = outline_of_call(doubt["call"]) if doubt else None
    sections = [_with_change(arguments, details), event, earlier]
    if "at" in query:
        return _further(["tuple", sections], query)
    views = [section and Viewer().view(section, (place,)) for place, section in enumerate(sections)]
    hidden = hidden_in([arguments, None if doubt.get("is_repeat") else earlier])
    return dict(zip(_SECTIONS, views, strict=True)) | {"hidden": hidden, "hidden_in_event": hidden_in(event)}


def of_closed(call: str, is_review: bool) -> View:
    """The `arguments` of a request that is over, of which only the call's text is kept."""
    arguments = whole(_asked_about(call, outline_of_call(call), is_review))
    return {"arguments": arguments, "hidden": arguments["hidden"]}


def reply(outline: Outline, query: Query) -> View:
    return _further(outline, query) if "at" in query else Viewer().view(outline) | {"hidden": hidden_in(outline)}


def whole(outline: Outline) -> View:
    """A view with nothing left out, for an outline that is known to be small."""
    return Viewer(is_whole=True).view(outline) | {"hidden": hidden_in(outline)}


def _arguments_of(request: ApprovalRow, details: dict[str, Tree]) -> Outline:
    """An earlier release kept no outlines. Its call's text has the kinds of values, which their JSON has lost."""
    if "outlines" in details:
        arguments = _restored(details["arguments"], details["outlines"]["arguments"])
    elif (arguments := outline_of_call(request.call))[0] != "record" and "arguments" in details:
        arguments = outlines.of_json(details["arguments"])
    return _asked_about(request.call, arguments, "review" in details)


def _asked_about(call: str, arguments: Outline, is_review: bool) -> Outline:
    """A tool's own arguments, a plan's calls or a review's value. For any other call, its arguments."""
    match call.partition(".")[0], arguments:
        case "tool", ["record", _, {"arguments": ["record" | "map" | "list", *_] as of_tool}]:
            return of_tool
        case _, ["record", _, {"value": reviewed}] if is_review:  # its other arguments are its rule
            return outlines.of_fields({"value": reviewed})
    return arguments


def _event_of(details: dict[str, Tree]) -> Outline:
    if "event" not in details:
        return None
    return _restored(details["event"]["arguments"], details.get("outlines", {}).get("event", {}))


def _restored(trees: dict[str, Tree], kept: dict[str, Outline]) -> Outline:
    return outlines.of_fields({name: kept[name] if name in kept else outlines.of_json(trees[name]) for name in trees})


def _with_change(arguments: Outline, details: dict[str, Tree]) -> Outline:
    """The last argument of a write is what it writes."""
    if "file" not in details:
        return arguments
    *_, (name, content) = arguments[2].items()
    return outlines.of_fields(arguments[2] | {name: change_of(details["file"], content)})


def _further(outline: Outline, query: Query) -> View:
    at = _places_in(query["at"])
    for place in at:
        if place >= len(parts := parts_of(outline)):
            raise Problem(404, "the value has no such part")
        outline = parts[place]
    if "download" in query:
        return _download(outline)
    if not all(re.fullmatch(_PLACE, query.get(name, "")) for name in ("from", "to")):
        raise Problem(422, "`from` and `to` must be whole numbers")
    if text_of(outline) is None and not (isinstance(outline, list) and outline[0] in ROWS):
        raise Problem(422, "only a text or a value with rows can be read in parts")
    return Viewer().part(outline, at, int(query["from"]), int(query["to"]))


def _places_in(at: str) -> At:
    if not re.fullmatch(rf"({_PLACE}(\.{_PLACE})*)?", at):
        raise Problem(422, "`at` must be whole numbers with dots between them")
    return tuple(map(int, at.split("."))) if at else ()


def _download(outline: Outline) -> View:
    match outline:
        case ["bytes", base64]:
            return {"name": "value.bin", "base64": base64}
        case ["lines", items]:
            return {"name": "change.txt", "text": "".join(map(_as_line, items))}
    if (text := text_of(outline)) is not None:
        return {"name": "value.txt", "text": text}
    return {"name": "value.json", "text": json_text.write(_as_json(outline), indent=2)}


def _as_line(item: Outline) -> str:
    if item[0] == "same":
        return f"@@ {item[1]} lines stay as they are\n"
    _, facts, (text,) = item
    return f"{facts['sign']}{text_of(text)}" + (facts["ending"] or "\n\\ No line break at the end\n")


def _as_json(outline: Outline) -> Tree:
    match outline:
        case ["record", _, fields]:
            return {name: _as_json(field) for name, field in fields.items()}
        case ["variant", name, fields]:
            return {name: _as_json(["record", name, fields])} if fields else name
        case ["list" | "set" | "tuple" | "map", _]:
            return list(map(_as_json, parts_of(outline)))
        case ["utf8" | "cut", inner] | ["change", _, [_, inner]]:
            return _as_json(inner)
        case ["duration", ms]:
            return {"ms": ms}
        case ["secret"]:
            return SECRET
        case [_, value, *_]:
            return value
    return outline
