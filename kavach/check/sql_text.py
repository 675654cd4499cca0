"""Splits SQL into tokens, so that a `:name` is told from the same letters in a string, a comment or a cast."""

import re
from collections.abc import Collection, Iterator
from enum import Enum
from functools import cache, lru_cache
from typing import NamedTuple

from kavach.check.hints import did_you_mean

LONGEST_STATEMENT = 100_000  # characters


class Dialect(Enum):
    """A kind of database."""

    SQLITE = "SQLite"
    POSTGRES = "PostgreSQL"


class Token(NamedTuple):
    """A piece of a statement. `kind` is "word", "quoted" (a name), "literal", "param" or "mark"."""

    kind: str
    text: str
    gap: str = ""  # the spaces and comments before it

    @property
    def word(self) -> str:
        """A word in lower case, or a mark. Empty for any other token."""
        return self.text.lower() if self.kind in ("word", "mark") else ""


_LETTER = r"(?:[A-Za-z_]|[^\x00-\x7f])"
_LATER = r"(?:[A-Za-z0-9_$]|[^\x00-\x7f])"
_STRING = r"[xX]?'(?:[^']|'')*+'?"
_NUMBER = r"0[xX][0-9a-fA-F]+|(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_QUOTED = r'"(?:[^"]|"")*+"?'
_OWN = {  # each dialect's comments, other strings, and other quoted names
    Dialect.SQLITE: (r"--[^\n]*|/\*.*?(?:\*/|\Z)", "", r"`(?:[^`]|``)*+`?|\[[^\]]*\]?|"),
    Dialect.POSTGRES: (
        r"--[^\n\r]*",
        rf"[eE]'(?:[^'\\]|\\.|'')*+'?|(?P<tag>\$(?:{_LETTER}\w*)?\$).*?(?:(?P=tag)|\Z)|",
        "",
    ),
}


@cache
def _pattern(dialect: Dialect) -> re.Pattern[str]:
    comment, strings, names = _OWN[dialect]
    return re.compile(
        rf"(?P<gap>[ \t\n\r\f\v]+|{comment})|(?P<literal>{strings}{_STRING}|{_NUMBER})|(?P<quoted>{names}{_QUOTED})"
        rf"|(?P<word>{_LETTER}{_LATER}*)|(?P<param>(?<![0-9\]]):{_LETTER}\w*)"
        r"|(?P<mark>::|\|\||->>?|[<>!=]=|<>|<<|>>|/\*|\$[0-9]+|.)",
        re.DOTALL,
    )


@lru_cache(maxsize=256)
def tokens_of(statement: str, dialect: Dialect) -> tuple[Token, ...]:
    """All but the comments and semicolons at its end. Any text has tokens: the database judges whether it is SQL."""
    tokens = list(_scan(statement, _pattern(dialect)))
    while tokens and tokens[-1].text == ";":
        tokens.pop()
    return tuple(tokens)


def _scan(statement: str, pattern: re.Pattern[str]) -> Iterator[Token]:
    at = start = 0
    while found := pattern.match(statement, at):
        if found[0] == "/*":
            at = _past_nested_comment(statement, at)
        elif found.lastgroup == "gap":
            at = found.end()
        else:
            yield Token(found.lastgroup or "", found[0], statement[start:at])
            at = start = found.end()


def _past_nested_comment(statement: str, start: int) -> int:
    depth = 0
    for mark in re.compile(r"/\*|\*/").finditer(statement, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(statement)


class Mistake(NamedTuple):
    """What is wrong with a statement, and how to mend it."""

    message: str
    hint: str


_CONTROL = ("begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release", "prepare")


def mistake_in(statement: str, dialect: Dialect, given: Collection[str] | None) -> Mistake | None:
    """`given` are the names that have values, if those are known."""
    tokens = tokens_of(statement, dialect)
    if not tokens or tokens[0].text == ";":
        return Mistake("the statement is empty", "write one, such as `select 1`")
    if tokens[0].word in _CONTROL:
        hint = "each call commits by itself; to commit several statements together, give them to `transaction`"
        return Mistake(f"a statement cannot begin with `{tokens[0].word}`", hint)
    is_definition = tokens[0].word == "create"  # whose body may have statements and parameters of its own
    for mark in [] if is_definition else [token.text for token in tokens if token.kind == "mark"]:
        if mark == ";":
            return Mistake("this is more than one statement", "make a call for each, or give them to `transaction`")
        if mark.startswith("$") or (mark == "?" and dialect is Dialect.SQLITE):
            return Mistake(f"`{mark}` is not how a parameter is written", 'write `:name`, and pass `["name": value]`')
    if given is None:
        return None
    named = dict.fromkeys([token.text[1:] for token in tokens if token.kind == "param"])
    spare = [name for name in given if name not in named]
    for name in [name for name in named if name not in given]:
        return Mistake(f"`:{name}` has no value", did_you_mean(name, spare) or f'pass `["{name}": value]`')
    for name in spare:
        return Mistake(f"the statement has no `:{name}`", "remove the value, or write its name outside any quotes")
    return None
