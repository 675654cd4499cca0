"""The expression after `once by`, in a form that a store keeps, so that a later start can tell whether it has changed.

No one text can outlast both a rename and a reordering, as the first keeps only a parameter's place and the second only
its name. So the form holds all the parameters, and `is_same_key` pairs those of two forms.
"""

from typing import NamedTuple

from kavach.check.types import Field, Type
from kavach.syntax import ast


class _Key(NamedTuple):
    shown: str
    type: str
    tokens: list[str | list[str]]  # a parameter is its owner and its name
    params: dict[str, dict[str, str]]  # by owner, `agent` or `handler`: the type of each, in order


def written_key(node: ast.Expr, type: Type, agent_params: list[Field], handler_params: list[Field]) -> str:
    import json

    from kavach.syntax.lexer import lex
    from kavach.syntax.report import Report
    from kavach.syntax.source import Source

    owners = {"agent": agent_params, "handler": handler_params}
    params = {owner: {param.name: str(param.type) for param in fields} for owner, fields in owners.items()}
    owner_of = {name: owner for owner, names in params.items() for name in names}
    while isinstance(node, ast.Group):
        node = node.inner
    read = {
        part.span.start - node.span.start: [owner_of[part.name], part.name]
        for part in ast.walk(node)
        if isinstance(part, ast.Variable) and part.name in owner_of
    }
    text = node.span.text
    tokens: list[str | list[str]] = []
    for token in lex(Report(Source("", text))).tokens:
        if token.kind in (")", "]", "}") and tokens[-1] == ",":
            tokens.pop()
        if word := text[token.start : token.end]:
            tokens.append(read.get(token.start, word))
    return json.dumps(_Key(" ".join(text.split()), str(type), tokens, params)._asdict())


def shown_key(written: str) -> str:
    """As the program had it, on one line."""
    return _read(written).shown


def is_same_key(written_before: str, written_now: str) -> bool:
    """Whether the two differ only in layout, and in the names, order and number of parameters."""
    before, now = _read(written_before), _read(written_now)
    names = {owner: _renames(params, now.params[owner]) for owner, params in before.params.items()}
    tokens = [t if isinstance(t, str) else [t[0], names[t[0]].get(t[1], t[1])] for t in before.tokens]
    return (before.type, tokens) == (now.type, now.tokens)


def _read(written: str) -> _Key:
    import json

    return _Key(**json.loads(written))


def _renames(before: dict[str, str], now: dict[str, str]) -> dict[str, str]:
    """For each parameter that is gone, the new one of its type that stands for it, if that can be told."""
    renames = {}
    for type in set(before.values()):
        gone = [name for name in before if before[name] == type and name not in now]
        new = [name for name in now if now[name] == type and name not in before]
        if len(gone) == len(new):
            renames.update(zip(gone, new, strict=True))
        else:
            renames.update([(old, name) for old, name in zip(before, now, strict=False) if old in gone and name in new])
    return renames
