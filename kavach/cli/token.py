"""`kavach token`."""

import os
from argparse import Namespace
from contextlib import closing

from kavach.agents.wording import one_line
from kavach.cli.stored import when
from kavach.cli.terminal import Terminal
from kavach.host.serve.tokens import Token, Tokens
from kavach.interp.errors import NotDone
from kavach.project.project import MANIFEST, find_project, is_project


def run(options: Namespace, terminal: Terminal) -> None:
    path = options.project or options.file
    if not os.path.isfile(path) and not is_project(path):
        raise NotDone(f"`{path}` is neither a file nor a folder with a `{MANIFEST}`")
    with closing(Tokens(find_project(path).deployment)) as tokens:
        lines = _act(options, tokens)
    if not lines:
        terminal.say("There is no token.")
    terminal.write("".join([f"{one_line(line)}\n" for line in lines]))


def _act(options: Namespace, tokens: Tokens) -> list[str]:
    if options.action == "list":
        return [f"{token.name}  {_rights(token)}  made {when(token.made)}" for token in tokens.all()]
    name = options.name
    if options.action == "revoke":
        if not tokens.revoke(name):
            raise NotDone(f"there is no token `{name}`", "`kavach token list` lists them")
        return [f"revoked {name}"]
    if not (options.send or options.role or options.watch):
        raise NotDone("a token needs a right", "add `--send`, `--role ROLE` or `--watch`")
    if not all(word and word.isprintable() for word in (name, *options.role)):
        raise NotDone("a name or a role must be one line of text, and not empty")
    if (secret := tokens.create(name, options.role, options.send, options.watch)) is None:
        raise NotDone(f"there is a token `{name}` already", "choose another name, or revoke that one first")
    return [secret]


def _rights(token: Token) -> str:
    rights = {
        "sends": token.may_send,
        f"approves as {', '.join(token.roles)}": bool(token.roles),
        "watches": token.watches,
    }
    return " and ".join([right for right, has_it in rights.items() if has_it])
