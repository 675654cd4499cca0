"""`kavach store migrate`, `rename` and `forget`."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from kavach.agents.edits.in_folder import FolderStores
from kavach.agents.edits.mending import Mending
from kavach.agents.stores import needing_the_cluster_extra
from kavach.agents.wording import one_line
from kavach.check.tree import Program
from kavach.cli.terminal import Terminal
from kavach.host.operator.places import Places
from kavach.interp.errors import NotDone
from kavach.project.project import MANIFEST

if TYPE_CHECKING:
    from kavach.agents.cluster.edits import ClusterStores
    from kavach.agents.stores.database import Session
    from kavach.agents.stores.postgres import PostgresStore


def run(options: Namespace, terminal: Terminal) -> None:
    places = Places(options.project or options.file)
    if options.action == "migrate":
        return _migrate(places, terminal)
    program, names = _program_of(places), options.names
    agent, _, member = names[0].partition(".")
    declared = next((each for each in program.agents if each.name == agent), None) if member else None
    with _stores_of(places) as stores:
        if declared:
            begin = partial(Mending, program, declared, places.project.deployment)
            if options.action == "forget":
                stores.mend(agent, begin, lambda mending: mending.forget(member))
            elif names[1].startswith(f"{agent}."):
                stores.mend(agent, begin, lambda mending: mending.rename(member, names[1].partition(".")[2]))
            else:
                raise NotDone(f"`{names[0]}` can only take another name in its own agent", f"begin it with `{agent}.`")
        elif options.action == "forget":
            stores.forget(names[0])
        elif names[1] in places.agents and places.agents[names[1]].has_folder:
            stores.rename(*names)
        else:
            raise NotDone(f"the program has no agent `{names[1]}` that keeps a store", "edit the program first")
    done = f"forgot {names[0]}" if options.action == "forget" else f"renamed {names[0]} to {names[1]}"
    terminal.write(f"{one_line(done)}\n")


def _program_of(places: Places) -> Program:
    if places.program is None:
        raise NotDone("the program, which says where its agents are, does not pass the check", "run `kavach check`")
    return places.program


@contextmanager
def _stores_of(places: Places) -> Iterator[FolderStores | ClusterStores]:
    deployment = places.project.deployment
    if deployment.cluster is None:
        from kavach.observe.timelines.file import FILE_NAME

        yield FolderStores(deployment, places.agents, FILE_NAME)
        return
    with closing(places.shared.database()) as database:
        from kavach.agents.cluster.edits import ClusterStores

        yield ClusterStores(deployment, places.agents, database)


def _migrate(places: Places, terminal: Terminal) -> None:
    if places.project.deployment.cluster is None:
        raise NotDone("there is no cluster to move to", f"name a project with a `[cluster]` in its `{MANIFEST}`")
    _program_of(places)
    with needing_the_cluster_extra():
        from kavach.agents.cluster.migration import migrate
        from kavach.observe.timelines.tables import copy_timelines

    def timelines(folder: str, store: PostgresStore, session: Session) -> None:
        if trouble := copy_timelines(folder, places.project.deployment.history, store, session):
            terminal.say(one_line(f"warning: timelines are left behind: {trouble}"))

    left = {os.path.realpath(folder): folder for folder in places.folders}
    if not left:
        terminal.say("No agent has a store in its folder.")
    with closing(places.shared.database()) as database:
        for name, settings in places.agents.items():
            if settings.shared_as and left.pop(os.path.realpath(settings.folder), None):
                moved = migrate(settings, database, partial(timelines, settings.folder))
                if moved is None:
                    terminal.write(f"{name} had been moved before, and its file is now retired\n")
                    continue
                terminal.write(
                    f"moved {name}: unfinished events {moved.unfinished:,}, waiting requests {moved.requests:,}, "
                    f"keys {moved.keys:,}, charges to limits {moved.charges:,}, conversations {moved.conversations:,}\n"
                )
    for folder in left.values():
        terminal.say(one_line(f"{folder} stays, as this program keeps no agent there. Name the file that does."))
