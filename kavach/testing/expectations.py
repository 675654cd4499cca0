"""Compares what a block of code did with the `output` block after it. Each function gives the differences, as lines."""

from difflib import unified_diff

from kavach.syntax.diagnostic import Diagnostic

_MOST_LINES = 60


def output_differences(expected: str | None, printed: str) -> list[str]:
    if expected is None:
        return []
    _, _, *changes = [*unified_diff(_lines(expected), _lines(printed), lineterm="")] or ["", ""]
    if not changes:
        return []
    shown = [f"{line[0]} {line[1:]}" for line in changes if not line.startswith("@@")]
    more = [f"... and {len(shown) - _MOST_LINES:,} more lines"] if len(shown) > _MOST_LINES else []
    return ["the output differs (- expected, + printed)", *shown[:_MOST_LINES], *more]


def error_differences(expected: str | None, diagnostics: list[Diagnostic]) -> list[str]:
    """Each expected line must be part of a message, a note or a hint, and each error must have such a line."""
    errors = [diagnostic for diagnostic in diagnostics if diagnostic.level == "error"]
    if not errors:
        return ["the block is marked `error`, but it passes the check"]
    if expected is None:
        return []
    wanted = [line.strip() for line in _lines(expected) if line]
    said = [line for diagnostic in diagnostics for line in _said(diagnostic)]
    absent = [f"expected: {text}" for text in wanted if not any(text in line for line in said)]
    extra = [error for error in errors if not any(text in _said(error)[0] for text in wanted)]
    return absent + [f"not expected: {error.message} ({error.span})" for error in extra]


def _said(diagnostic: Diagnostic) -> list[str]:
    hints = [f"hint: {diagnostic.hint.message}"] if diagnostic.hint else []
    return [
        f"{diagnostic.level}: {diagnostic.message}",
        *[f"note: {note.message}" for note in diagnostic.notes],
        *hints,
    ]


def _lines(text: str) -> list[str]:
    """Without the spaces at their ends, which a page cannot show."""
    return [line.rstrip() for line in text.rstrip().split("\n")] if text.strip() else []
