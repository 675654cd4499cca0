"""Errors about an input file as a whole. Unlike a diagnostic, one never shows a line's text, which may hold a key."""

from typing import Literal

from kavach.named_tuple import NamedTuple


class Problem(NamedTuple):
    """An error or a warning about a file, with at most a line number for its place."""

    message: str
    path: str
    line: int | None = None
    hint: str | None = None
    level: Literal["error", "warning"] = "error"


class BadInput(Exception):
    """The error for a file that cannot be used, so nothing that depends on it is checked or run."""

    def __init__(self, message: str, path: str, line: int | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.problem = Problem(message, path, line, hint)
