"""The records of `std.assistant`, to and from what the loop works with."""

import json

from kavach.ai import stored
from kavach.ai.messages import Attachment, Message, Part, Text, Thinking, ToolCall, ToolResult, Usage
from kavach.data import codec, json_text
from kavach.data.json_text import Tree
from kavach.interp.machine import current_machine, make
from kavach.interp.values import Record, Value

_SIGNED = ("opaque", "provider", "redacted")


def record(name: str, *fields: Value) -> Record:
    return make(f"std.assistant.{name}", *fields)


def with_defaults(name: str, /, **given: Value) -> Record:
    machine = current_machine()
    kind = machine.library_class(f"std.assistant.{name}")
    return kind([given[f.name] if f.name in given else machine.default(f) for f in kind.variant.fields])


def usage_record(usage: Usage, cost: Value) -> Record:
    return make("std.ai.Usage", *usage, usage.input + usage.output, cost)


def call_record(id: str, name: str, arguments: Tree) -> Record:
    return record("ToolCall", id, name, codec.to_json(arguments))


def as_written(arguments: str) -> Tree:
    try:
        return json_text.parse(arguments.strip() or "{}")
    except json_text.JsonError:
        return arguments


def message_record(message: Message) -> Record:
    return record("Message", record(f"Role.{message.role.title()}"), [_part_record(part) for part in message.parts])


def _part_record(part: Part) -> Record:
    match part:
        case ToolResult():
            return record("Part.Result", *part)
        case Attachment():
            return record("Part.File", part.name, part.media_type, part.base64)
    signed = ""
    if part.opaque is not None:
        tree = stored.part_to_tree(part)
        signed = json.dumps({name: tree[name] for name in _SIGNED if name in tree})
    if isinstance(part, ToolCall):
        return record("Part.Call", part.id, part.name, part.arguments, signed)
    return record(f"Part.{type(part).__name__}", part.text, signed)


def message_of(given: Record) -> Message:
    """Raises `stored.BadMessage`."""
    parts = tuple([_part_of(part, f"parts[{at}]") for at, part in enumerate(given.get("parts"))])
    return Message("user" if given.get("role").variant.name == "User" else "assistant", parts)


def _part_of(part: Record, path: str) -> Part:
    match part.variant.name:
        case "Result":
            return ToolResult(*part)
        case "File":
            tree = {"type": "attachment", "name": part[0], "media_type": part[1], "content": part[2]}
            return stored.part_from_tree(tree, path)
        case "Call":
            plain: Part = ToolCall(*part[:3])
        case name:
            plain = Text(part[0]) if name == "Text" else Thinking(part[0])
    if not part.get("signed"):
        return plain
    try:
        signed = json.loads(part.get("signed"))
        return stored.part_from_tree(stored.part_to_tree(plain) | {n: signed[n] for n in _SIGNED if n in signed}, path)
    except (ValueError, TypeError, RecursionError, stored.BadMessage):
        raise stored.BadMessage(f"`{path}.signed` is not as a run left it") from None
