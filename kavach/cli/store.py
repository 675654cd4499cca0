"""`kavach store migrate`."""

from __future__ import annotations

import os
from argparse import Namespace
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from kavach.agents.stores import needing_the_cluster_extra
from kavach.agents.wording import one_line
from kavach.cli.terminal import Terminal
from kavach.host.operator.places import Places
from kavach.interp.errors import NotDone
from kavach.project.project import MANIFEST

if TYPE_CHECKING:
    from kavach.agents.stores.database import Session
    from kavach.agents.stores.postgres import PostgresStore


def run(options: Namespace, terminal: Terminal) -> None:
    places = Places(options.project or options.file)
    if places.project.deployment.cluster is None:
        raise NotDone("there is no cluster to move to", f"name a project with a `[cluster]` in its `{MANIFEST}`")
    if places.program is None:
        raise NotDone("the program, which says where its agents are, does not pass the check", "run `kavach check`")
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
