"""`std.plugins`."""

import re
from urllib.parse import quote

from kavach.agents import services
from kavach.interp.errors import Failure
from kavach.interp.machine import make
from kavach.interp.values import ErrorValue, Record
from kavach.natives.registry import native

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_LONGEST_FRONT_MATTER = 20_000


@native("std.plugins.one_line")
def one_line(text: str) -> str:
    return " ".join(text.split())


@native("std.plugins.stored_notes")
def stored_notes(scope: str) -> dict[str, str]:
    start = _stored_name(scope, "")
    return {name.removeprefix(start): text for name, text in services.notes().items() if name.startswith(start)}


@native("std.plugins.store_note")
def store_note(scope: str, name: str, text: str | None) -> None:
    services.set_note(_stored_name(scope, name), text)


def _stored_name(scope: str, name: str) -> str:
    return f"{quote(scope, safe='')}/{name}"


@native("std.plugins.resolve")
def resolve(path: str, root: str) -> str:
    from kavach.natives.workspace import files

    return files.resolve(path, root)


@native("std.plugins.parse_skill")
def parse_skill(text: str, folder_name: str, folder: str) -> Record:
    import yaml

    text = text.replace("\r\n", "\n")
    front = _FRONT_MATTER.match(text[:_LONGEST_FRONT_MATTER])
    if front is None:
        raise Failure(ErrorValue("it must begin with `name:` and `description:` between two lines of `---`"))
    try:
        fields = yaml.load(front[1], yaml.BaseLoader)  # which builds only text, lists and maps
    except (yaml.YAMLError, RecursionError) as error:
        problem = getattr(error, "problem", None) or "it cannot be read"
        raise Failure(ErrorValue(f"its front matter is not YAML: {problem}. Quote text that holds a `: `")) from None
    fields = fields if isinstance(fields, dict) else {}
    name, description = fields.get("name") or folder_name, fields.get("description")
    if not (isinstance(name, str) and isinstance(description, str) and description.strip()):
        raise Failure(ErrorValue("its front matter needs a `description`, and that and any `name` must be text"))
    return make("std.plugins.Skill", one_line(name), description, text[front.end() :].strip(), folder)
