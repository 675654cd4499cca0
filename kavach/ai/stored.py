"""Messages as JSON trees, whole, for journals and histories.

A tree holds only text, truth values, lists and objects, so any JSON reader gives it back as it was. Opaque data is kept
as JSON text for that reason.
"""

import json
from base64 import b64decode
from typing import Any

from kavach.ai.messages import Attachment, Message, Part, Text, Thinking, ToolCall, ToolResult

_PARTS: dict[str, Any] = {
    "text": Text,
    "thinking": Thinking,
    "tool_call": ToolCall,
    "tool_result": ToolResult,
    "attachment": Attachment,
}
_NAMES = {part: name for name, part in _PARTS.items()}
_FLAGS = ("redacted", "is_error")


class BadMessage(Exception):
    """A tree that is no message. The text says where."""


def to_tree(message: Message) -> dict[str, Any]:
    return {"role": message.role, "parts": [part_to_tree(part) for part in message.parts]}


def from_tree(tree: Any) -> Message:
    match tree:
        case {"role": "user" | "assistant" as role, "parts": list(parts)}:
            return Message(role, tuple([part_from_tree(part, f"parts[{at}]") for at, part in enumerate(parts)]))
    raise BadMessage('a message has a `role`, which is "user" or "assistant", and a list of `parts`')


def part_to_tree(part: Part) -> dict[str, Any]:
    usual = part._field_defaults
    tree = {name: value for name, value in part._asdict().items() if name not in usual or value != usual[name]}
    if "opaque" in tree:
        tree["opaque"] = json.dumps(tree["opaque"])
    if isinstance(part, Attachment):
        tree["content"] = part.base64
    return {"type": _NAMES[type(part)], **tree}


def part_from_tree(tree: Any, path: str) -> Part:
    match tree:
        case {"type": str(name)} if name in _PARTS:
            kind = _PARTS[name]
        case _:
            raise BadMessage(f"`{path}.type` must be one of {', '.join(_PARTS)}")
    wanted = [name for name in kind._fields if name in tree or name not in kind._field_defaults]
    part: Part = kind(**{name: _field(name, tree.get(name), f"{path}.{name}") for name in wanted})
    return part


def _field(name: str, value: Any, path: str) -> Any:
    if not isinstance(value, bool if name in _FLAGS else str):
        raise BadMessage(f"`{path}` must be {'true or false' if name in _FLAGS else 'text'}")
    try:
        if name == "content":
            return b64decode(str(value), validate=True)
        if name != "opaque":
            return value
        if isinstance(opaque := json.loads(str(value)), dict):
            return opaque
    except (ValueError, RecursionError):
        pass
    raise BadMessage(f"`{path}` must be {'base64' if name == 'content' else 'the text of a JSON object'}")
