"""What went wrong in one file, and the limits past which reading it stops."""

from typing import NoReturn

from kavach.syntax.diagnostic import Diagnostic, Note
from kavach.syntax.hidden import one_line
from kavach.syntax.source import Source, Span

MAX_NESTING = 256
MAX_TREE_DEPTH = 2_000
MAX_WORD_LENGTH = 1_000  # of a name or a number
MAX_EXPONENT = 100_000
MAX_ERRORS = 100


class Stopped(Exception):
    """The rest of the file is not read. The report says why."""


class Report:
    """Collects diagnostics. `complete` holds while every mistake had one clear repair."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.errors: list[Diagnostic] = []
        self.warnings: dict[Span, Diagnostic] = {}
        self.complete = True
        self._damaged_lines: set[int] = set()
        self._unreported = 0

    def repaired(self, start: int, end: int, message: str, hint: str | None = None) -> None:
        """A mistake after which the tree is still what the author meant."""
        if self.is_damaged(start):
            self._unreported += 1
            if self._unreported > 10 * MAX_ERRORS:  # this is no program, and there is an error to show
                raise Stopped
            return
        if len(self.errors) >= MAX_ERRORS:
            self.stop(start, end, f"more than {MAX_ERRORS} syntax errors, so the rest of the file is not checked")
        self.errors.append(Diagnostic(message, Span(self.source, start, end), hint=Note(hint) if hint else None))

    def broken(self, start: int, end: int, message: str, hint: str | None = None) -> None:
        """A mistake that costs part of the tree. Later ones on its line are taken to follow from it."""
        self.repaired(start, end, message, hint)
        self.damage(start)

    def damage(self, offset: int) -> None:
        """Reports nothing more on the line of `offset`."""
        self.complete = False
        self._damaged_lines.add(self.source.position(offset)[0])

    def is_damaged(self, offset: int) -> bool:
        return self.source.position(offset)[0] in self._damaged_lines

    def stop(self, start: int, end: int, message: str, hint: str | None = None) -> NoReturn:
        self.complete = False
        self.errors.append(Diagnostic(message, Span(self.source, start, end), hint=Note(hint) if hint else None))
        raise Stopped

    def warn(self, span: Span, message: str, hint: str) -> None:
        self.warnings[span] = Diagnostic(message, span, hint=Note(hint), level="warning")

    def retract(self, count: int) -> None:
        """Forgets all but the first `count` errors, because their text is read again another way."""
        self._damaged_lines -= {error.span.line for error in self.errors[count:]}
        del self.errors[count:]

    def has_error_at(self, start: int) -> bool:
        return any(error.span.start == start for error in self.errors)

    def in_order(self) -> list[Diagnostic]:
        return sorted([*self.errors, *self.warnings.values()], key=lambda diagnostic: diagnostic.span.start)


def excerpt(text: str) -> str:
    """Source text, made short and printable enough to quote in a message."""
    shown = text.partition("\n")[0][:40]
    cut = "…" if shown != text else ""
    return one_line(shown) + cut
