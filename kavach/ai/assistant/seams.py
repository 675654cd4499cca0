"""What a run needs from the layers above it, and how its parts end it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from kavach.ai.settings import Settings
from kavach.data.json_text import Tree
from kavach.interp.errors import Failure
from kavach.interp.machine import make
from kavach.interp.printing import show
from kavach.interp.values import Record, Value

StoredCompaction = tuple[int, int, int, str]  # the fields of a `recall.Compaction`


class Talk(Protocol):
    """A stored conversation, during a run's turn."""

    length: int  # when the turn began. What was stored after that is not seen

    @property
    def key(self) -> tuple[str, str]:
        """Under one key, a conversation only grows."""

    @property
    def last_compaction(self) -> StoredCompaction | None: ...

    def compaction(self, least_window: int) -> StoredCompaction | None:
        """The last that was made for a window of at least this size."""

    def messages(self, start: int) -> list[str]: ...

    def add(self, messages: list[str], compaction: StoredCompaction | None) -> None: ...


class Services(NamedTuple):
    models: Callable[[Record | None], list[Settings]]
    conversation: Callable[[str], AbstractContextManager[Talk]]
    busy: type[Exception]  # what `conversation` raises for a run inside another of the same
    request_approval: Callable[[str, str, str, str, Callable[[str], None] | None], str | None]
    role_still_asked: Callable[[str, Tree], str | None]
    answer_request: Callable[[str, bool, str | None], bool]


class Stopped(Exception):
    """Ends a run with the variant `kind` of `RunError`. It never leaves the task that raised it."""

    def __init__(self, kind: str, reason: str, error: Record | None = None) -> None:
        self.kind = kind
        self.reason = reason
        self.error = error


def ai_stop(error: Record) -> Stopped:
    """For an `AiError`."""
    match error.variant.name:
        case "NoKey":
            return Stopped("Ai", f"the variable `{error[0]}` holds no key", error)
        case "InvalidOutput":
            return Stopped("Ai", "no answer fitted the type", error)
    return Stopped("Ai", error[-1], error)


def mistake(reason: str) -> Stopped:
    """For an assistant that is not set up properly."""
    return ai_stop(make("std.ai.AiError.Failed", 0, reason))


def attempt(what: str, function: Callable[..., Value], *arguments: Value) -> Value:
    """Calls the program's code, without which the run cannot go on."""
    try:
        return function(*arguments)
    except Failure as failure:
        raise mistake(f"{what} failed: {show(failure.error)}") from None
