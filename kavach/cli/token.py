"""`kavach token`."""

import os
from argparse import Namespace
from contextlib import closing

from kavach.agents.wording import one_line
from kavach.cli.stored import when
from kavach.cli.terminal import Terminal
from kavach.host.serve.token_variables import assignment, tokens_in, variable_of
from kavach.host.serve.tokens import Token, Tokens, hash_of, new_secret
from kavach.interp.errors import NotDone
from kavach.project.project import MANIFEST, find_project, is_project


def run(options: Namespace, terminal: Terminal) -> None:
    if options.action == "new":
        _check_new(options)
    if options.env:
        token, secret = Token(options.name, tuple(options.role), options.send, options.watch), new_secret()
        return terminal.write(f"{secret}\n{assignment(token, hash_of(secret))}\n")
    path = options.project or options.file
    if not os.path.isfile(path) and not is_project(path):
        raise NotDone(f"`{path}` is neither a file nor a folder with a `{MANIFEST}`")
    project = find_project(path)
    given = tokens_in({**project.variables, **os.environ})
    if options.action == "revoke" and options.name in [token.name for token in given.values()]:
        variable = variable_of(options.name)
        raise NotDone(f"the token `{options.name}` comes from {variable}", "remove that, and restart the server")
    with closing(Tokens(project.deployment, given)) as tokens:
        lines = _act(options, tokens)
    if not lines:
        terminal.say("There is no token.")
    terminal.write("".join([f"{one_line(line)}\n" for line in lines]))


def _check_new(options: Namespace) -> None:
    if not (options.send or options.role or options.watch):
        raise NotDone("a token needs a right", "add `--send`, `--role ROLE` or `--watch`")
    if not all(word and word.isprintable() for word in (options.name, *options.role)):
        raise NotDone("a name or a role must be one line of text, and not empty")


def _act(options: Namespace, tokens: Tokens) -> list[str]:
    if options.action == "list":
        return [f"{token.name}  {_rights(token)}  {_origin(token)}" for token in tokens.all()]
    name = options.name
    if options.action == "revoke":
        if not tokens.revoke(name):
            raise NotDone(f"there is no token `{name}`", "`kavach token list` lists them")
        return [f"revoked {name}"]
    if (secret := tokens.create(name, options.role, options.send, options.watch)) is None:
        raise NotDone(f"there is a token `{name}` already", "choose another name, or revoke that one first")
    return [secret]


def _origin(token: Token) -> str:
    return f"made {when(token.made)}" if token.made else f"from {variable_of(token.name)}"


def _rights(token: Token) -> str:
    rights = {
        "sends": token.may_send,
        f"approves as {', '.join(token.roles)}": bool(token.roles),
        "watches": token.watches,
    }
    return " and ".join([right for right, has_it in rights.items() if has_it])
