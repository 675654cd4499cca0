"""An expression in a form that a store can keep, and the pairing of parameters that tells a rename from a change."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from kavach.named_tuple import NamedTuple

if TYPE_CHECKING:
    from kavach.syntax import ast

Tokens = list[str | list[str]]
"""The words of an expression. One that reads a parameter is its owner and its name."""
Params = dict[str, str]
"""The type of each parameter, in order."""


class Counts(NamedTuple):
    """A limit without its target, bound and window. The owner of a parameter is `agent`, `call` or `event`."""

    shown: str  # `sum(amount) by customer`
    tokens: Tokens
    key_type: str


def on_one_line(code: str) -> str:
    """As written, but for its line breaks."""
    return " ".join([line.strip() for line in code.strip().split("\n")])


def tokens_of(node: ast.Expr, read: Mapping[int, list[str]]) -> Tokens:
    """Without layout or outer brackets. `read` has the parameters by where they stand in the source."""
    from kavach.syntax import ast
    from kavach.syntax.lexer import lex
    from kavach.syntax.report import Report
    from kavach.syntax.source import Source

    while isinstance(node, ast.Group):
        node = node.inner
    text = node.span.text
    tokens: Tokens = []
    for token in lex(Report(Source("", text))).tokens:
        if token.kind in (")", "]", "}") and tokens[-1] == ",":
            tokens.pop()
        if word := text[token.start : token.end].strip("\n"):
            tokens.append(read.get(node.span.start + token.start, word))
    return tokens


def renames(before: Params, now: Params) -> dict[str, str]:
    """For each parameter that is gone, the new one of its type that stands for it, if that can be told."""
    found: dict[str, str] = {}
    for type in set(before.values()):
        gone = [name for name in before if before[name] == type and name not in now]
        new = [name for name in now if now[name] == type and name not in before]
        if len(gone) == len(new):
            found.update(zip(gone, new, strict=True))
        else:
            found.update([(old, name) for old, name in zip(before, now, strict=False) if old in gone and name in new])
    return found
