"""The rows of `check --explain` that say what an agent's child processes may do."""

import os
from collections.abc import Iterator, Sequence

from kavach.check.symbols import Agent
from kavach.check.tree import Rules
from kavach.natives.child_policy import Allowed, allowed

_WITHHELD = {"Fs.read": "no files", "Fs.write": "no writing", "Net": "no network"}


def children_rows(agent: Agent, rules: Rules) -> Iterator[tuple[str, str]]:
    """Each is a label, which only the first has, and a text."""
    for number, text in enumerate(_lines(agent, rules)):
        yield "" if number else "children", text


def _lines(agent: Agent, rules: Rules) -> Iterator[str]:
    names = {grant.name.partition(".")[0] for grant in agent.can}
    if "Process" in names:
        given = allowed(agent.can, rules.closed_to_children)
        read, write = _listed([*given.read, *given.write]), _listed(given.write)
        yield f"a process reads {read}; writes {write}; reaches {_hosts(given)}"
        if "Fs.read" not in rules.closed_to_children:
            yield f"a shell also reads {'' if 'Fs.write' in rules.closed_to_children else 'and writes '}its root"
        for capability, rule in sorted(rules.closed_to_children.items()):
            yield f"it gets {_WITHHELD[capability]}, as `{rule}` cannot judge a child"
    if "Mcp" in names:
        yield "a stdio MCP server with no `sandbox` keeps this user's files and network"
    for span, is_off in rules.sandboxes:
        words = "NO SANDBOX, so all that this user can do" if is_off else "granted outright"
        yield f"{words}: {' '.join(span.text.split())}   {span.source.path}:{span.line}"
    if names & {"Process", "Mcp"}:
        yield "in a sandbox, none touches `.env`, a store or a token, or writes the program's source"


def _listed(paths: Sequence[str]) -> str:
    here = os.getcwd()
    shown = [os.path.normpath(path).removeprefix(here + os.sep) for path in paths]
    return ", ".join(dict.fromkeys(["the current folder" if path == here else path for path in shown])) or "no folder"


def _hosts(given: Allowed) -> str:
    if given.hosts is None:
        return "no host"
    return ", ".join([str(pattern) for patterns in given.hosts for pattern in patterns]) or "any host"
