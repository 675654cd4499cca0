"""The expression after `once by`, in a form that a store keeps, so that a later start can tell whether it has changed.

No one text can outlast both a rename and a reordering, as the first keeps only a parameter's place and the second only
its name. So the form holds all the parameters, and `is_same_key` pairs those of two forms.
"""

from typing import NamedTuple

from kavach.check.types import Field, Type
from kavach.check.written import Params, Tokens, renames, tokens_of
from kavach.syntax import ast


class _Key(NamedTuple):
    shown: str
    type: str
    tokens: Tokens
    params: dict[str, Params]  # by owner, `agent` or `handler`


def written_key(node: ast.Expr, type: Type, agent_params: list[Field], handler_params: list[Field]) -> str:
    import json

    owners = {"agent": agent_params, "handler": handler_params}
    params = {owner: {param.name: str(param.type) for param in fields} for owner, fields in owners.items()}
    owner_of = {name: owner for owner, names in params.items() for name in names}
    read = {
        part.span.start: [owner_of[part.name], part.name]
        for part in ast.walk(node)
        if isinstance(part, ast.Variable) and part.name in owner_of
    }
    return json.dumps(_Key(" ".join(node.span.text.split()), str(type), tokens_of(node, read), params)._asdict())


def shown_key(written: str) -> str:
    """As the program had it, on one line."""
    return _read(written).shown


def key_type(written: str) -> str:
    return _read(written).type


def is_same_key(written_before: str, written_now: str) -> bool:
    """Whether the two differ only in layout, and in the names, order and number of parameters."""
    before, now = _read(written_before), _read(written_now)
    names = {owner: renames(params, now.params[owner]) for owner, params in before.params.items()}
    tokens = [t if isinstance(t, str) else [t[0], names[t[0]].get(t[1], t[1])] for t in before.tokens]
    return (before.type, tokens) == (now.type, now.tokens)


def _read(written: str) -> _Key:
    import json

    return _Key(**json.loads(written))
