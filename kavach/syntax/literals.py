"""What numbers and text mean: digits, escapes and the indent of a block of text."""

import re
from os.path import commonprefix

from kavach.syntax.report import MAX_EXPONENT, MAX_WORD_LENGTH, Report, excerpt

_DIGITS = r"[0-9]++(?:_[0-9]++)*+"
_DECIMAL = rf"{_DIGITS}(?:\.{_DIGITS})?(?:[eE]([+-]?{_DIGITS}))?"
_BASED = r"0[xX][0-9a-fA-F]++(?:_[0-9a-fA-F]++)*+|0[bB][01]++(?:_[01]++)*+"
_ESCAPE = r"(?s)\\(?:u\{([0-9a-fA-F]{1,6})\}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|u\{\w*+\}|.)"
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", '"': '"', "'": "'", "{": "{", "}": "}"}
_UNITS = {
    "ms": "ms", "s": "seconds", "sec": "seconds", "seconds": "seconds", "m": "minutes", "min": "minutes",
    "minutes": "minutes", "h": "hours", "hours": "hours", "d": "days", "days": "days",
}  # fmt: skip


def number_digits(written: str, start: int, report: Report) -> str | None:
    """A number in decimal digits with no `_` and no spare zero in front. None, with a report, if it is no number."""
    end = start + len(written)
    if len(written) > MAX_WORD_LENGTH:
        report.repaired(start, end, f"this number is longer than the limit of {MAX_WORD_LENGTH:,} characters")
    elif written.isdigit():
        return written.lstrip("0") or "0"
    elif re.fullmatch(_BASED, written):
        return str(int(written, 0))
    elif not (decimal := re.fullmatch(_DECIMAL, written)):
        report.repaired(start, end, f"`{excerpt(written)}` is not a number", _number_hint(written))
    elif abs(int(decimal[1] or 0)) > MAX_EXPONENT:
        report.repaired(start, end, f"this number's exponent is past the limit of {MAX_EXPONENT:,}")
    else:
        digits = written.replace("_", "").lower().lstrip("0")
        return digits if digits[:1].isdigit() else "0" + digits
    return None


def _number_hint(written: str) -> str:
    if re.fullmatch("0[oO][0-7]+", written):
        return f"there are no octal numbers: write `{int(written, 8)}`"
    if written[:2].lower() in ("0x", "0b"):
        return "`0x` takes the digits 0 to 9 and a to f, and `0b` takes 0 and 1"
    if written.endswith("_") or "__" in written:
        return "a `_` goes between two digits, as in `1_000`"
    if split := re.fullmatch(rf"({_DECIMAL})_?(?P<suffix>[a-zA-Z]\w*)", written):
        number, suffix = split[1], split["suffix"]
        if suffix in _UNITS and number.isdigit():
            return f"a duration is written `{number}.{_UNITS[suffix]}`"
        if re.fullmatch(r"[iu](8|16|32|64|128|size)|[uUlLn]+", suffix):
            return f"Kavach has no sized integers and no `BigInt`: write `{number}`, which is an `Int` of 64 bits"
        if suffix in ("f", "F", "f32", "f64", "d", "D", "m", "M"):
            return f"a number takes the type that its place expects: write `{number}`"
    return "numbers look like `42`, `1_000`, `0xff`, `2.5` or `1e9`, and a name cannot start with a digit"


def check_escapes(written: str, start: int, report: Report) -> None:
    """Reports each backslash in `written` that starts no escape."""
    for found in re.finditer(_ESCAPE, written):
        if _escaped(found) is not None:
            continue
        escape = found[0]
        message = f"`{excerpt(escape)}` is not an escape"
        if escape == "\\\n":
            message, hint = "a `\\` does not join lines", "for a backslash write `\\\\`"
        elif escape.startswith("\\u{") or escape == "\\u":
            hint = "give a character's code as in `\\u{1F600}`: up to 10FFFF, and not D800 to DFFF"
        elif len(escape) > 2 or escape == "\\0":
            hint = f"write `\\u{{{escape[2:] or 0}}}`"
        else:
            hint = 'for a backslash write `\\\\`, or use raw text: `r"…"`'
        report.repaired(start + found.start(), start + found.end(), message, hint)


def unescape(written: str) -> str:
    if "\\" not in written:
        return written
    return re.sub(_ESCAPE, lambda found: _escaped(found) or "\ufffd", written)


def _escaped(found: re.Match[str]) -> str | None:
    if found[1] is None:
        return _ESCAPED.get(found[0][1:])
    code = int(found[1], 16)
    return None if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF else chr(code)


def dedent(pieces: list[str]) -> list[str]:
    """Takes the first and last line break and the common indent off a block of text.

    `pieces` are the parts around its interpolations, with escapes as written, so that neither an interpolated
    value nor a `\\n` counts as a line.
    """
    rows = [piece.split("\n") for piece in pieces]
    if len(rows[-1]) > 1 and not rows[-1][-1].strip(" \t"):
        rows[-1].pop()
    indents = []
    for row in rows:
        for number, line in enumerate(row[1:], 2):
            content = line.lstrip(" \t")
            if content or (number == len(row) and row is not rows[-1]):
                indents.append(line[: len(line) - len(content)])
    width = len(commonprefix(indents))  # noqa: RUF071 (these are not paths)
    rows = [[row[0], *(line[width:] for line in row[1:])] for row in rows]
    if "\n" in pieces[0] and not rows[0][0].strip(" \t"):
        del rows[0][0]
    return ["\n".join(row) for row in rows]
