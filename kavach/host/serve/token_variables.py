"""Tokens that a server is given in its environment, as `KAVACH_TOKEN_SHOP=send,sha256:…`.

A variable holds a token's rights and its hash, and never the token. So an agent or a child process that reads the
environment cannot approve its own calls.
"""

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

from kavach.host.serve.tokens import Token
from kavach.interp.errors import NotDone

_PREFIX = "KAVACH_TOKEN_"
_HASH = re.compile(r"sha256:([0-9a-fA-F]{64})")
_HOW = "`kavach token new NAME --send --env` prints a token, and then the variable for it"


def variable_of(name: str) -> str:
    return _PREFIX + name.upper()


def assignment(token: Token, hash: str) -> str:
    """The line for a file of variables. It needs no quotes."""
    if not re.fullmatch("[a-z0-9_]+", token.name):
        raise NotDone("with `--env`, a name can have only a to z, digits and `_`, as it becomes part of a variable's")
    rights = ["send"] * token.may_send + [f"role:{quote(role)}" for role in token.roles] + ["watch"] * token.watches
    return f"{variable_of(token.name)}={','.join(rights)},sha256:{hash}"


def tokens_in(variables: Mapping[str, str]) -> dict[str, Token]:
    """By their hashes. Raises `NotDone`, which never shows a value, since that may be a token by mistake."""
    found: dict[str, Token] = {}
    for variable in sorted([name for name in variables if name.startswith(_PREFIX)]):
        hash, token = _read(variable, variables[variable])
        if hash in found:
            raise NotDone(
                f"{variable_of(found[hash].name)} and {variable} have the same hash", "give each its own token"
            )
        found[hash] = token
    return found


def _read(variable: str, value: str) -> tuple[str, Token]:
    def bad(why: str) -> NotDone:
        return NotDone(f"the variable {variable} {why}", _HOW)

    *rights, last = [part.strip() for part in value.split(",")]
    if not re.fullmatch(f"{_PREFIX}[A-Z0-9_]+", variable):
        raise bad("must end in a name of capital letters, digits and `_`")
    if not (hash := _HASH.fullmatch(last)):
        raise bad("must end in `sha256:` and the 64 digits of a token's hash, and not hold the token itself")
    roles = {unquote(right.removeprefix("role:")) for right in rights if right.startswith("role:")}
    others = {right for right in rights if not right.startswith("role:")}
    if not rights or others - {"send", "watch"} or not all(role and role.isprintable() for role in roles):
        raise bad("must begin with its rights, each `send`, `role:ROLE` or `watch`, with a comma after each")
    if roles and "send" in others:
        raise bad("has both `send` and a role, and no token both sends and approves")
    name = variable.removeprefix(_PREFIX).lower()
    return hash[1].lower(), Token(name, tuple(sorted(roles)), "send" in others, "watch" in others)
