"""A diagnostic as text for a terminal."""

from kavach.project.problems import Problem
from kavach.syntax.diagnostic import Diagnostic, Note
from kavach.syntax.hidden import printable
from kavach.syntax.source import Span

_COLOURS = {"error": "1;31", "panic": "1;31", "failed": "1;31", "warning": "1;33", "note": "1", "hint": "1;36"}
_MARGIN_COLOUR = "1;34"

_LONGEST_LINE = 140
_BEFORE_MARK = 40  # characters of a longer line that are shown before the place
_LONGEST_MESSAGE = 1_000
_TAB = "    "
_LINE_BREAKS = str.maketrans({"\n": "\\n", "\r": "\\u{D}"})


def escaped(text: str) -> str:
    """One line that cannot steer a terminal. Tabs stay."""
    return printable(text, _LINE_BREAKS)


def labelled(label: str, colour: bool) -> str:
    return _painted(f"{label}:", _COLOURS.get(label, "1"), colour)


def draw(item: Diagnostic | Problem, colour: bool = False) -> str:
    lines = [_line(item.level, Note(item.message), colour)]
    if isinstance(item, Diagnostic):
        lines += _excerpt(item.span, _COLOURS[item.level], colour)
        lines += [_line("note", note, colour) for note in item.notes]
    elif item.line is not None:
        lines.append(f" {_painted('-->', _MARGIN_COLOUR, colour)} {escaped(item.path)}:{item.line}")
    if item.hint:
        lines.append(_line("hint", Note(item.hint) if isinstance(item.hint, str) else item.hint, colour))
    return "".join(f"{line}\n" for line in lines)


def _line(label: str, note: Note, colour: bool) -> str:
    message = note.message if len(note.message) <= _LONGEST_MESSAGE else f"{note.message[:_LONGEST_MESSAGE]}…"
    return f"{labelled(label, colour)} {escaped(f'{message} ({note.span})' if note.span else message)}"


def _excerpt(span: Span, mark_colour: str, colour: bool) -> list[str]:
    """The span's first line, with marks under the span."""
    text, start = span.source.line_text(span.line), span.column - 1
    first = max(0, start - _BEFORE_MARK) if len(text) > _LONGEST_LINE else 0
    last = first + _LONGEST_LINE
    end = min(start + span.end - span.start, last)
    before = ("…" if first else "") + _visible(text[first:start])
    marked = _visible(text[start:end])
    after = _visible(text[end:last]) + ("…" if len(text) > last else "")
    number = str(span.line)
    gap = " " * len(number)
    marks = _painted("^" * max(1, _width(marked)), mark_colour, colour)
    return [
        f"{gap}{_painted('-->', _MARGIN_COLOUR, colour)} {escaped(str(span))}",
        f"{_painted(f'{number} |', _MARGIN_COLOUR, colour)} {before}{marked}{after}".rstrip(" "),
        f"{gap} {_painted('|', _MARGIN_COLOUR, colour)} {' ' * _width(before)}{marks}",
    ]


def _visible(text: str) -> str:
    return escaped(text).replace("\t", _TAB)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _painted(text: str, code: str, colour: bool) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if colour else text
