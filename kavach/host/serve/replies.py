"""The pieces that an event has streamed, put together for a client that asks again and again."""

from collections.abc import Iterable
from typing import NamedTuple
from zlib import crc32

from kavach.agents.started import Piece


class Step(NamedTuple):
    """A call that has ended, with the text that came before it. Its id is the same in every run of its event."""

    id: str
    text: str
    call: str
    verdict: str


class Reply(NamedTuple):
    """What an event has said so far."""

    steps: list[Step]
    draft: str  # the text since the last step, which a resend of the model's request takes back
    tools: list[str]  # that are at work


def reply_of(pieces: Iterable[Piece]) -> Reply:
    steps: list[Step] = []
    draft: list[str] = []
    tools: list[str] = []
    for kind, data in pieces:
        if kind == "text":
            draft.append(data["text"])
        elif kind == "call":
            steps.append(Step(data["id"], "".join(draft), data["call"], data["verdict"]))
        elif kind == "tool_started":
            tools.append(data["name"])
        elif kind == "tool_finished" and data["name"] in tools:
            tools.remove(data["name"])
        if kind in ("call", "restart"):
            draft.clear()
    return Reply(steps, "".join(draft), tools)


def steps_after(steps: list[Step], id: str) -> list[Step]:
    """All of them, if none has that id."""
    ids = [step.id for step in steps]
    return steps[len(ids) - ids[::-1].index(id) :] if id in ids else steps


def mark_of(draft: str) -> str:
    """Stands for a text that a client has."""
    return f"{len(draft)}:{crc32(draft.encode(errors='surrogatepass'))}"


def added_since(draft: str, mark: str) -> str | None:
    """What a client with this mark lacks. None if its text is not the start of this one."""
    digits = mark.partition(":")[0]
    length = int(digits) if digits.isdecimal() and len(digits) < 12 else 0
    return draft[length:] if mark_of(draft[:length]) == mark else None
