"""Finds the store that an agent has left behind under an earlier name.

A project may hold several programs, so a store that this one does not declare need be no orphan. It is one if no other
file declares its agent, and if that agent was like this one and was never declared beside it.
"""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import chain
from typing import Protocol

from kavach.agents.config import AgentConfig
from kavach.agents.edits import renaming
from kavach.agents.edits.declaration import Declaration, recorded
from kavach.agents.edits.losses import Holdings, Loss, listed
from kavach.agents.edits.unrecorded import inferred, normalising
from kavach.agents.settings import Deployment, Settings, settings_of
from kavach.agents.stores import Find, StoreError
from kavach.agents.stores.rows import Change, Setting
from kavach.check import tree
from kavach.check.symbols import Agent

_NO_SOURCES = ("node_modules", "__pycache__", "site-packages")


class Neighbours(Protocol):
    """The stores beside an agent's own."""

    def names(self, declared: list[Settings]) -> list[str]:
        """Of those that none of these agents has, as `kavach store` takes them."""

    def open(self, name: str) -> AbstractContextManager[Find]: ...

    def place(self, name: str) -> str: ...


def folder_named(name: str, deployment: Deployment) -> str:
    """That of an agent with this name, or with this `folder`."""
    usual = os.path.join(deployment.root, deployment.agents_folder, name)
    return os.path.normpath(usual if os.path.lexists(usual) else os.path.join(deployment.root, name))


class Folders:
    """The neighbours of an agent on one machine: in the agents' folder, in an earlier one, and beside its `folder`."""

    def __init__(self, config: AgentConfig) -> None:
        self._deployment = deployment = config.deployment
        self._usual = os.path.abspath(os.path.join(deployment.root, deployment.agents_folder))
        root = os.path.abspath(deployment.root)
        earlier: list[str] = []
        with suppress(OSError):
            earlier = [os.path.join(root, name, config.name) for name in os.listdir(root) if deployment.in_project]
        folders = [os.path.abspath(config.settings.folder), *filter(os.path.isdir, earlier)]
        self._parents = dict.fromkeys([self._usual, *map(os.path.dirname, folders)])

    def names(self, declared: list[Settings]) -> list[str]:
        from kavach.agents.stores.sqlite import FILE_NAME

        taken, found = {os.path.realpath(settings.folder) for settings in declared}, []
        for parent in self._parents:
            with suppress(OSError):
                for name in sorted(os.listdir(parent)):
                    path = os.path.join(parent, name)
                    if os.path.exists(os.path.join(path, FILE_NAME)) and os.path.realpath(path) not in taken:
                        found.append(
                            name if parent == self._usual else os.path.relpath(path, self._deployment.root or ".")
                        )
        return found

    @contextmanager
    def open(self, name: str) -> Iterator[Find]:
        from kavach.agents.stores.sqlite import FILE_NAME, SqliteStore

        with closing(SqliteStore(os.path.join(self.place(name), FILE_NAME), in_a_hurry=True)) as store:
            yield store.find

    def place(self, name: str) -> str:
        return folder_named(name, self._deployment)


def names_beside(config: AgentConfig, program: tree.Program, neighbours: Neighbours) -> list[str]:
    return neighbours.names(
        [settings_of(a.name, rules.written, config.deployment) for a, rules in program.rules.items()]
    )


def look_around(
    config: AgentConfig, program: tree.Program, me: Declaration, find: Find, neighbours: Neighbours, now: int
) -> tuple[list[str], list[Loss]]:
    """The stores that are known not to be this agent's, and the orphans. Those in `me.others` are not opened."""
    others, losses = [], []
    for name in names_beside(config, program, neighbours):
        if name in me.others:
            others.append(name)
            continue
        with suppress(StoreError), neighbours.open(name) as theirs:  # one that cannot be read is no reason to stop
            old = recorded(theirs) or inferred(theirs, os.path.basename(name))
            if not old.handlers and not old.tallies:  # as a start that was refused leaves it
                continue
            is_copy = theirs(Setting, name="identity") == find(Setting, name="identity")
            if is_copy or _is_another(old, me, config.deployment):
                others.append(name)
            elif _resembles(old, me) and (kinds := Holdings(theirs, now).of_agent(old)):
                whose = "from another `folder`" if old.agent == me.agent else f"of agent `{old.agent}`, which is gone"
                losses.append(Loss(f"{neighbours.place(name)} has {listed(kinds)} {whose}", name, me.agent, name))
            elif old.handlers and not _resembles(old, me):
                others.append(name)
    return others, losses


def _is_another(old: Declaration, me: Declaration, deployment: Deployment) -> bool:
    if old.agent != me.agent and (me.agent in old.beside or old.agent in me.beside):
        return True
    if old.file == me.file:
        return False
    root = deployment.root or os.curdir
    paths, mine = (
        chain([os.path.join(root, old.file)], _sources(root, deployment.in_project)),
        os.path.join(root, me.file),
    )
    return any(_declares(path, old.agent) and os.path.realpath(path) != os.path.realpath(mine) for path in paths)


def is_declared_elsewhere(old: Declaration, agents: list[Agent], deployment: Deployment) -> bool:
    """Whether the file that last started this agent still declares it, and is none of those that declare these."""
    path = os.path.realpath(os.path.join(deployment.root, old.file))
    spans = filter(None, [agent.definition.span for agent in agents])
    return _declares(path, old.agent) and path not in [os.path.realpath(span.source.path) for span in spans]


def _declares(path: str, agent: str) -> bool:
    """By its text, since another program need not pass the check."""
    with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
        return re.search(rf"(?m)^[ \t]*(pub\s+)?agent\s+{re.escape(agent)}\b", file.read()) is not None
    return False


def _sources(root: str, in_project: bool) -> Iterator[str]:
    for folder, below, files in os.walk(root):
        below[:] = [name for name in below if in_project and not name.startswith(".") and name not in _NO_SOURCES]
        yield from [os.path.join(folder, name) for name in files if name.endswith(".kav")]


def _resembles(old: Declaration, me: Declaration) -> bool:
    """It has a handler of the same name. Or it made the same calls, from a handler that is like one of these."""
    if old.agent == me.agent or old.handlers.keys() & me.handlers.keys():
        return True
    theirs, mine = [
        {name.partition(".")[0] for name in [*d.methods, *[t.method for t in d.tallies]]} for d in (old, me)
    ]
    is_alike = any(signature.resembles(new) for signature in old.handlers.values() for new in me.handlers.values())
    is_same_file = old.file == me.file and (not theirs or not mine) and theirs == mine
    return (bool(theirs & mine) or is_same_file) and (is_alike or not old.handlers)


def demand_orphan(find: Find, name: str, deployment: Deployment, agents: Collection[str]) -> None:
    """Raises `StoreError` if the store is that of another program's agent. `agents` are this program's."""
    old = recorded(find)
    if old and old.agent not in agents and _declares(os.path.join(deployment.root, old.file), old.agent):
        raise StoreError(f"`{name}` is the store of an agent that {old.file} still declares")


def demand_unused(find: Find, agent: str, now: int, how_to_give_up: str) -> None:
    """Raises `StoreError` unless another store may take the place of this one."""
    if kinds := Holdings(find, now).of_agent(recorded(find) or inferred(find, agent)):
        why = f"agent `{agent}` has {listed(kinds)} of its own, and two stores can't be merged"
        raise StoreError(why, f"to give those up, {how_to_give_up}")


def as_renamed(find: Find, name: str, agent: str) -> list[Change]:
    """Makes the store with this name that agent's."""
    record = recorded(find)
    old = record or inferred(find, os.path.basename(name))
    first = [] if record else normalising(find)
    return [*first, *renaming.of_agent(find, old.agent, agent, {}), old._replace(agent=agent).as_row()]
