"""A diagnostic is data. The rule that finds a mistake words it; the terminal and JSON are views of it."""

from typing import Literal

from kavach.named_tuple import NamedTuple
from kavach.syntax.source import Span


class Note(NamedTuple):
    message: str
    span: Span | None = None


class Diagnostic(NamedTuple):
    message: str
    span: Span
    notes: tuple[Note, ...] = ()
    hint: Note | None = None
    level: Literal["error", "warning"] = "error"
