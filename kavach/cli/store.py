"""`kavach store migrate`, `rename` and `forget`."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from kavach.agents.audit.acts import Act
from kavach.agents.edits.forgetting import given_up_with
from kavach.agents.edits.in_folder import FolderStores
from kavach.agents.edits.mending import Mending
from kavach.agents.stores import Store, needing_the_cluster_extra
from kavach.agents.stores.rows import Change
from kavach.agents.wording import one_line
from kavach.check.tree import Program
from kavach.cli.stored import operator_of
from kavach.cli.terminal import Terminal
from kavach.host.operator.bounds import quiet_machine
from kavach.host.operator.places import Places
from kavach.host.operator.store_acts import deliver_for, entry_for, log_in, log_last_in_cluster, log_last_in_folder
from kavach.host.operator.typed_keys import keys_meant_by
from kavach.interp.errors import NotDone
from kavach.project.project import MANIFEST

if TYPE_CHECKING:
    from kavach.agents.cluster.edits import ClusterStores
    from kavach.agents.stores.database import Session
    from kavach.agents.stores.postgres import PostgresStore


def run(options: Namespace, terminal: Terminal) -> None:
    places = Places(options.project or options.file)
    if options.action == "migrate":
        return _migrate(places, operator_of(options), terminal)
    program, names = _program_of(places), options.names
    agent, _, member = names[0].partition(".")
    declared = next((each for each in program.agents if each.name == agent), None) if member else None
    act = Act(operator_of(options), f"store.{options.action}", subject=", ".join(names))
    given_up: list[str] = []

    def giving_up(words: str) -> Act:
        given_up.append(words and f"gave up {words}")
        return act._replace(result=given_up[-1] or act.result)

    def forget_member(mending: Mending) -> list[Change]:
        keys_of = None if options.key is None else partial(keys_meant_by, options.key)
        work = partial(mending.forget_calls, member, keys_of) if keys_of else partial(mending.forget, member)
        changes = quiet_machine(program).run(work)  # in which stored calls are read
        return [*changes, entry_for(places, agent, giving_up(mending.given_up(changes)))]

    def before_folder_goes(store: Store, folder: str) -> None:
        log_last_in_folder(giving_up(given_up_with(store.find)), store, folder)

    def before_schema_goes(store: PostgresStore, session: Session) -> None:
        log_last_in_cluster(places, giving_up(given_up_with(store.find)), store, session)

    if options.key is not None and not declared:
        raise NotDone("`--key` goes with a history", "`kavach limits` lists them")
    with _stores_of(places) as stores:
        if declared:
            begin = partial(Mending, program, declared, places.project.deployment)
            entry = entry_for(places, agent, act)
            if options.action == "forget":
                stores.mend(agent, begin, forget_member)
            elif names[1].startswith(f"{agent}."):
                stores.mend(agent, begin, lambda mending: [*mending.rename(member, names[1].partition(".")[2]), entry])
            else:
                raise NotDone(f"`{names[0]}` can only take another name in its own agent", f"begin it with `{agent}.`")
            deliver_for(places, agent)
        elif options.action == "forget":
            if isinstance(stores, FolderStores):
                stores.forget(names[0], before_folder_goes)
            else:
                stores.forget(names[0], before_schema_goes)
        elif names[1] in places.agents and places.agents[names[1]].has_folder:
            stores.rename(names[0], names[1], [entry_for(places, names[1], act)])
            deliver_for(places, names[1])
        else:
            raise NotDone(f"the program has no agent `{names[1]}` that keeps a store", "edit the program first")
    done = f"forgot {names[0]}" if options.action == "forget" else f"renamed {names[0]} to {names[1]}"
    terminal.write(one_line(", and ".join(filter(None, [done, *given_up]))) + "\n")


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


def _migrate(places: Places, who: str, terminal: Terminal) -> None:
    if places.project.deployment.cluster is None:
        raise NotDone("there is no cluster to move to", f"name a project with a `[cluster]` in its `{MANIFEST}`")
    _program_of(places)
    with needing_the_cluster_extra():
        from kavach.agents.cluster.migration import migrate
        from kavach.observe.timelines.tables import copy_timelines

    def along(agent: str, folder: str, store: PostgresStore, session: Session) -> None:
        log_in(store, session, agent, Act(who, "store.migrate", subject=agent))
        if trouble := copy_timelines(folder, places.project.deployment.history, store, session):
            terminal.say(one_line(f"warning: timelines are left behind: {trouble}"))

    left = {os.path.realpath(folder): folder for folder in places.folders}
    if not left:
        terminal.say("No agent has a store in its folder.")
    with closing(places.shared.database()) as database:
        for name, settings in places.agents.items():
            if settings.shared_as and left.pop(os.path.realpath(settings.folder), None):
                moved = migrate(settings, database, partial(along, name, settings.folder))
                if moved is None:
                    terminal.write(f"{name} had been moved before, and its file is now retired\n")
                    continue
                terminal.write(
                    f"moved {name}: unfinished events {moved.unfinished:,}, waiting requests {moved.requests:,}, "
                    f"keys {moved.keys:,}, charges to limits {moved.charges:,}, conversations {moved.conversations:,}\n"
                )
    for folder in left.values():
        terminal.say(one_line(f"{folder} stays, as this program keeps no agent there. Name the file that does."))
