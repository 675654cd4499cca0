"""What a file held when a person was asked to approve a write to it, so that they can be shown the change.

The agent reads it as it asks, and the request keeps it: whoever shows the request may be on another machine, and opens
no file. It is read only if the code that writes could have read it too, with no rule to pass.
"""

from enum import StrEnum

from kavach.agents.gate.gate import Gate
from kavach.check.siblings import binds
from kavach.data import outlines
from kavach.data.json_text import Number, Tree
from kavach.interp.effects import Call, Direct, FileEdit
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine

LARGEST_COMPARED = 1_000_000  # bytes
_LAST_LINES = 3  # that are kept of a file which is appended to
_WRITES = ("Fs.write_text", "Fs.write_bytes", "Fs.append_text")


class Held(StrEnum):
    """What the file was."""

    NOTHING = "nothing"
    TEXT = "text"
    BINARY = "binary"
    TOO_MUCH = "too much"
    UNKNOWN = "unknown"  # it may not be read, or is no plain file


def old_file(gate: Gate, call: Call) -> dict[str, Tree] | None:
    """None for a call that writes no file. `way` says what becomes of the write if the file changes meanwhile."""
    if not call.is_on_files or call.name not in _WRITES:
        return None
    hide = gate.run.masks.hide
    if isinstance(call.detail, FileEdit):  # its tool has read the file, in a call of its own
        before = call.detail.before
        held = {"held": Held.NOTHING} if before is None else {"held": Held.TEXT, "text": outlines.of_text(before, hide)}
        return {"way": "edit"} | held
    way = "append" if call.method == "append_text" else "replace"
    if gate.agent.guard_files is None or _has_rules_on_reading(gate):
        return {"way": way, "held": Held.UNKNOWN}
    try:
        found = _peek(gate, call)
    except Failure:
        return {"way": way, "held": Held.UNKNOWN}
    if found is None:
        return {"way": way, "held": Held.NOTHING}
    size, modified, data = found
    facts = {"way": way, "size": Number(str(size)), "modified": Number(str(modified))}
    if len(data) > LARGEST_COMPARED:
        return facts | {"held": Held.TOO_MUCH}
    if (text := _as_text(data)) is None:
        return facts | {"held": Held.BINARY}
    outline = outlines.of_text(text, hide)
    return facts | {"held": Held.TEXT} | (_end_of(outline) if way == "append" else {"text": outline})


def has_changed(shown: dict[str, Tree] | None, gate: Gate, call: Call) -> bool:
    """Whether the call would now replace something other than what its request has `shown`.

    The same text is no change, whenever it was written. Masks may hide one, and then the file's time decides.
    """
    if not shown or shown["way"] != "replace" or shown["held"] == Held.UNKNOWN:
        return False
    now = old_file(gate, call) or {}
    is_plain = isinstance(shown.get("text"), str) and isinstance(now.get("text"), str)
    return any(shown.get(fact) != now.get(fact) for fact in (["text"] if is_plain else ["held", "size", "modified"]))


def _has_rules_on_reading(gate: Gate) -> bool:
    """Whether one could refuse a read for its path, or ask a person first."""
    rules = gate.agent.rules
    conditions = [limit.target for limit in rules.limits if limit.measure is None or limit.params]
    targets = conditions + [approval.target for approval in rules.approvals]
    return any(binds(target, "Fs.read", "Fs.read_text") for target in targets)


def _peek(gate: Gate, write: Call) -> tuple[int, int, bytes] | None:
    """It passes the guards that a read would, but is no call of the program's: nothing counts or records it."""
    assert gate.agent.guard_files is not None
    library, path = current_machine().library, write.arguments[0]
    handler = gate.agent.guard_files(Direct())
    for each in (*write.confinements, *gate.confinements):
        handler = library.confine(handler, each.files)
    read = Call("Fs.read", "read_text", arguments=[path], run=lambda: library.peek(path, LARGEST_COMPARED + 1))
    found: tuple[int, int, bytes] | None = handler.perform(read)
    return found


def _as_text(data: bytes) -> str | None:
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def _end_of(outline: outlines.Outline) -> dict[str, Tree]:
    """Its last lines, and how many come before them."""
    text, masks = outlines.text_and_masks(outline)
    end = "\n".join(text.rsplit("\n", _LAST_LINES + 1)[-_LAST_LINES - 1 :])
    return {"text": outlines.masked(end, masks), "skipped": Number(str(text.count("\n") - end.count("\n")))}
