"""Syntax errors for symbols and characters that Kavach does not have, each with the Kavach spelling."""

import re
import unicodedata
from typing import NamedTuple

from kavach.syntax.hidden import one_line
from kavach.syntax.report import excerpt
from kavach.syntax.tokens import RESERVED


class Foreign(NamedTuple):
    """The error for one such symbol: where it ends, what to say, and what to read in its place."""

    end: int
    message: str
    hint: str | None
    tokens: list[tuple[str, str]] | None  # the kinds and values that were meant, if that is clear
    operator: bool = False  # whether it is surely code, and no stray part of some text


_SPELLINGS = {
    "&&": "and", "||": "or", "===": "==", "!==": "!=", "::": ".", "...": "..=", "≠": "!=", "≤": "<=", "≥": ">=",
    "→": "->", "⇒": "=>", "÷": "/", "\N{MULTIPLICATION SIGN}": "*", "\N{MINUS SIGN}": "-", "\N{EN DASH}": "-",
    "\N{EM DASH}": "-", "\N{FULLWIDTH COMMA}": ",", "\N{FULLWIDTH COLON}": ":", "\N{FULLWIDTH EQUALS SIGN}": "=",
}  # fmt: skip
_BIT_HINTS = {
    "&": "between conditions write `and`; values are passed without `&`",
    "^": "for a power write `**`",
    "~": "for the opposite of a condition write `not`",
    "<<": "multiply by a power of two: `n * 2 ** 3`",
}
_HINTS = {
    ":=": "declare a name with `const name = value`, or with `let` if it changes",
    "**=": "write `x = x ** n`",
    "*/": "remove it, or start the comment with `/*`",
    "\\": "a line goes on by itself when it ends in an operator, a comma or an open bracket",
    "$": 'a name needs no `$`, and text interpolates with braces: `"{name}"`',
    "'": "a character is written `'a'`, and text `\"abc\"`",
}
_QUOTED = "[“”„][^“”\"\n]*+[“”\"]|[\u2018\u2019][^\u2018\u2019'\n]*+[\u2018\u2019']|`[^`\n]*+`"


def read_foreign(text: str, start: int, end: int, in_brackets: bool) -> Foreign:
    """Explains what starts at `start`. `in_brackets` says that a line break would mean nothing there."""
    if text.startswith("&&", start):
        end += 1
    symbol = text[start:end]
    if symbol == "||" and text[max(start - 40, 0) : start].rstrip(" ").endswith(("(", "=", ",")):
        return Foreign(end, "a lambda is not written with `||`", "write `() => value`", None, operator=True)
    if symbol == "...":
        return Foreign(end, "Kavach has no `...`", "a range is `1..5` or `1..=5`, and `+` joins lists", None)
    if symbol in _SPELLINGS:
        meant = _SPELLINGS[symbol]
        return Foreign(end, f"Kavach has no `{symbol}`", f"write `{meant}`", [(meant, meant)])
    if symbol in _BIT_HINTS:
        return Foreign(end, f"Kavach has no bit operators such as `{symbol}`", _BIT_HINTS[symbol], None, operator=True)
    if symbol in ("++", "--"):
        return _step(text, symbol, end)
    if symbol == ";":
        if in_brackets:
            return Foreign(end, "Kavach has no `;`", "separate items with `,`, and count with `for i in 0..n`", None)
        return Foreign(end, "Kavach has no `;`", "remove it: a line break ends a statement", [("NEWLINE", "")])
    if symbol in ("#", "@"):
        return _remark(text, start)
    if quoted := re.compile(_QUOTED).match(text, start):
        hint = f'write `"{excerpt(quoted[0][1:-1].replace("${", "{"))}"`'
        return Foreign(quoted.end(), "text goes in straight double quotes", hint, [("INVALID", "")])
    if symbol in _HINTS:
        return Foreign(end, f"`{symbol}` means nothing here", _HINTS[symbol], None)
    return _character(text, start)


def _step(text: str, symbol: str, end: int) -> Foreign:
    message, sign = f"Kavach has no `{symbol}`", symbol[0]
    if re.compile(r"[ \t]*+(?:[\n;}]|//|\Z)").match(text, end):
        return Foreign(end, message, f"write `{sign}= 1`", [(f"{sign}=", f"{sign}="), ("NUMBER", "1")])
    hint = f"`n {sign}= 1` is a statement of its own, and `+` joins text and lists"
    return Foreign(end, message, hint, None, operator=True)


def _remark(text: str, start: int) -> Foreign:
    """A `#` comment, or an attribute such as `@deprecated` or `#[test]`."""
    if attribute := re.compile(r"@(\w+)(?:\([^()\n]*+\))?|#\[(\w+)[^\]\n]*+\]").match(text, start):
        name = attribute[1] or attribute[2]
        if name == "deprecated":
            return Foreign(attribute.end(), "Kavach has no `deprecated`", "say so in the `///` comment", [])
        hint = f"`{name}` is a word of its own, with no mark in front" if name in RESERVED else "remove it"
        return Foreign(attribute.end(), "Kavach has no attributes or decorators", hint, [])
    if text[start] == "#":
        line_end = text.find("\n", start)
        return Foreign(len(text) if line_end < 0 else line_end, "`#` does not start a comment", "write `//`", [])
    return Foreign(start + 1, "`@` means nothing here", None, None)


def _character(text: str, start: int) -> Foreign:
    character, end = text[start], start + 1
    while text.startswith(character, end):
        end += 1
    described = f"U+{ord(character):04X} {unicodedata.name(character, '').lower()}".rstrip()
    if character.isspace():
        return Foreign(end, f"this is not an ordinary space but {described}", "replace it with a space", [])
    if one_line(character) != character:
        return Foreign(end, f"there is an invisible character here: {described}", "remove it", [])
    usual = unicodedata.normalize("NFKC", character)
    hint = f"write `{usual}`" if usual.isascii() and usual != character else "remove it, or put it in quotes"
    return Foreign(end, f"`{character}` ({described}) means nothing outside text", hint, None)
