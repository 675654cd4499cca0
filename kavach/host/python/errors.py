"""The exceptions that the Python API raises."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from kavach.project.problems import Problem
from kavach.syntax.diagnostic import Diagnostic


class Finding(NamedTuple):
    """An error or a warning from checking a program. One about a file as a whole may have no line."""

    level: str
    message: str
    path: str
    line: int | None
    column: int | None
    hint: str | None

    @classmethod
    def of(cls, item: Diagnostic | Problem) -> "Finding":
        if isinstance(item, Problem):
            return cls(item.level, item.message, item.path, item.line, None, item.hint)
        span = item.span
        hint = item.hint.message if item.hint else None
        return cls(item.level, item.message, span.source.path, span.line, span.column, hint)

    def __str__(self) -> str:
        place = ":".join([str(part) for part in (self.path, self.line, self.column) if part is not None])
        return f"{place}: {self.level}: {self.message}" + (f"\n  hint: {self.hint}" if self.hint else "")


class CheckError(Exception):
    """Raised when a program cannot be read, or has mistakes. None of it has run."""

    __module__ = "kavach"

    def __init__(self, diagnostics: Sequence[Finding]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class Failure(Exception):
    """Raised when a Kavach call fails. `value` is the typed error, or the text of an `Error` that is only text.

    A capability's method raises one to fail in a way that it declares.
    """

    __module__ = "kavach"

    def __init__(self, value: Any, message: str | None = None) -> None:
        super().__init__(value, message)
        self.value = value
        self._message = message

    def __str__(self) -> str:
        return self._message or (self.value if type(self.value) is str else repr(self.value))


class Panic(Exception):
    """Raised when the program meets a bug, or cannot go on. The text says where."""

    __module__ = "kavach"
