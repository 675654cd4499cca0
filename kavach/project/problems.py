"""What is wrong with an input as a whole. Unlike a diagnostic, it never shows a line's text, which may hold a key."""

from typing import Literal, NamedTuple


class Problem(NamedTuple):
    message: str
    path: str
    line: int | None = None
    hint: str | None = None
    level: Literal["error", "warning"] = "error"


class BadInput(Exception):
    """A file that cannot be used, so nothing that depends on it is checked or run."""

    def __init__(self, message: str, path: str, line: int | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.problem = Problem(message, path, line, hint)
