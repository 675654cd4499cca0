"""What an operator does with backups: make one, restore one, and end the questions that a restore leads to."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from time import time_ns
from typing import NamedTuple

from kavach.agents.audit.acts import Act
from kavach.agents.settings import Settings
from kavach.agents.stores import StoreError
from kavach.agents.stores.restored import gap_in, is_about_the_gap, reconciled_mark
from kavach.agents.stores.rows import Case, CaseState
from kavach.agents.stores.sqlite import FILE_NAME, SqliteStore
from kavach.agents.wording import when
from kavach.host.operator.acts import commit_act
from kavach.host.operator.backups import from_folders, into_folders
from kavach.host.operator.backups.archive import (
    Manifest,
    Saved,
    damaged,
    folder_of,
    looks_like_a_backup,
    pack,
    scratch_in,
    unpack,
)
from kavach.host.operator.backups.copies import Located, Put
from kavach.host.operator.backups.merging import backup_mark
from kavach.host.operator.in_cluster import InCluster
from kavach.host.operator.in_folder import InFolder
from kavach.host.operator.places import Places
from kavach.host.operator.visit import Visit
from kavach.interp.errors import NotDone
from kavach.project.project import MANIFEST, inside
from kavach.project.text_files import read_text


class BackedUp(NamedTuple):
    """A backup that has been made."""

    agents: list[str]
    made: int
    size: int  # in bytes
    warnings: list[str]


class Restored(NamedTuple):
    """A restore that has been made."""

    made: int  # when its backup was
    agents: dict[str, Put]
    untouched: list[str]  # agents that have a store, and are not in the backup
    is_of_cluster: bool


def back_up(places: Places, path: str, who: str) -> BackedUp:
    """Copies all of a program's stores into one file, while its agents run. Raises `NotDone`."""
    is_cluster, target = places.project.deployment.cluster is not None, os.path.realpath(path)
    with closing(places.shared), _naming(f"the backup {path} can't be written"):
        if os.path.lexists(target) and not (os.path.isfile(target) and _may_be_replaced(target)):
            raise NotDone(f"{path} is there already, and is not a backup", "name another file")
        if not (agents := _with_stores(places)):
            raise NotDone("no agent of this program has a store, so there is nothing to back up")
        made, warnings = _now(places), []
        with scratch_in(os.path.dirname(target)) as scratch:
            if is_cluster:
                from kavach.host.operator.backups import in_cluster

                in_cluster.copy_all(places.shared.database(), agents, scratch)
            else:
                warnings = from_folders.copy_all(agents, scratch)
            saved = [Saved(agent.name, sorted(os.listdir(folder_of(scratch, n)))) for n, agent in enumerate(agents)]
            pack(manifest := Manifest(os.urandom(16).hex(), made, _package(places), is_cluster, saved), scratch, target)
        for agent in agents:
            try:
                with _visiting(places, agent) as visit:
                    commit_act(visit, Act(who, "backup", subject=_shown(path)), [backup_mark(manifest.id)])
            except StoreError as error:
                warnings.append(f"the backup is whole, but {agent.name} has no record of it: {error.args[0]}")
        return BackedUp([agent.name for agent in agents], made, os.path.getsize(target), warnings)


def restore(places: Places, path: str, who: str) -> Restored:
    """Puts a backup's stores in place, and pauses their agents, which must not be running. Raises `NotDone`."""
    deployment, act = places.project.deployment, Act(who, "restore", subject=_shown(path))
    usual = inside(deployment.root, deployment.agents_folder)
    with closing(places.shared), _naming(f"{path} can't be restored"):
        present = _with_stores(places)
        with scratch_in(_room_for_copies(places, usual)) as scratch:
            manifest = unpack(path, scratch)
            agents, now = _destinations(places, manifest, path), _now(places)
            for number, agent in enumerate(agents):
                _verify(os.path.join(folder_of(scratch, number), FILE_NAME), agent.name, path)
            act = act._replace(result=f"restored as of {when(manifest.made)}")
            if deployment.cluster:
                from kavach.host.operator.backups import in_cluster

                done = in_cluster.restore_all(places.shared.database(), agents, manifest, scratch, act, now)
            else:
                guarded = usual if deployment.in_project else None
                done = into_folders.restore_all(agents, manifest, scratch, act, now, guarded)
    restored = {agent.name: put for agent, put in zip(agents, done, strict=True)}
    untouched = [agent.name for agent in present if agent.name not in restored]
    return Restored(manifest.made, restored, untouched, manifest.is_of_cluster)


def reconcile(places: Places, name: str, who: str) -> list[str]:
    """Lets an agent's calls run without the question whether they happened before its restore. Raises `NotDone`.

    Gives the ids of such questions that are still open. Agents that send to it are told first, since they have left
    it to ask for them.
    """
    with closing(places.shared):
        agents = {each.name: each for each in _with_stores(places)}
        if not (agent := agents.pop(name, None)):
            raise NotDone(f"no agent `{name}` has a store here")
        with _visiting(places, agent) as visit:
            if (gap := gap_in(visit.store.find)) is None or gap.is_reconciled:
                raise NotDone(f"{name} has no restore to reconcile")
            for other in [agents[each] for each in gap.careful_agents if each in agents]:
                with _visiting(places, other) as theirs:
                    theirs.store.commit([reconciled_mark(name)])
            commit_act(visit, Act(who, "reconciled"), [gap._replace(is_reconciled=True).as_row()])
            doubts = visit.store.find(Case, state=CaseState.OPEN)
            return [case.asked_as for case in doubts if is_about_the_gap(case, gap)]


def _with_stores(places: Places) -> list[Located]:
    """Those that the program declares, and in a whole project those that it no longer does."""
    if places.program is None:
        how = "name a project or a `.kav` file that passes `kavach check`"
        raise NotDone("only the program says where all its agents are, and it can't be read", how)
    declared = {each.store: each for each in _declared(places).values()}
    if (cluster := places.project.deployment.cluster) is None:
        by_path = {os.path.realpath(store): agent for store, agent in declared.items()}
        return [
            by_path.get(os.path.realpath(f)) or Located(_unlike(os.path.basename(f), places), f) for f in places.folders
        ]
    for folder in places.folders:
        raise NotDone(f"the store in {folder} is not in the cluster", "`kavach store migrate` moves it")
    names = [store.name for store in places.shared_stores()]
    return [declared.get(n) or Located(_unlike(n.removeprefix(f"{cluster.package}/"), places), n) for n in names]


def _unlike(name: str, places: Places) -> str:
    """The name in a backup of a store that no agent has. An agent with that name may keep its store elsewhere."""
    return f"./{name}" if name in places.agents else name


def _declared(places: Places) -> dict[str, Located]:
    def located(name: str, settings: Settings) -> Located:
        return Located(name, settings.shared_as or settings.folder, settings.audit_file, settings.audit_format)

    return {name: located(name, settings) for name, settings in places.agents.items() if settings.has_folder}


def _destinations(places: Places, manifest: Manifest, path: str) -> list[Located]:
    deployment, declared, package = places.project.deployment, _declared(places), _package(places)
    names = [agent.name for agent in manifest.agents]
    if manifest.package != package:
        theirs, ours = [
            f"the package `{each}`" if each else "a program with no package" for each in (manifest.package, package)
        ]
        raise NotDone(f"{path} is a backup of {theirs}, and this is {ours}")
    if not declared.keys() & set(names):
        raise NotDone(f"{path} is a backup of {', '.join(names)}, and this program keeps no such agent")
    if manifest.is_of_cluster and not deployment.cluster:
        raise NotDone(f"{path} is a backup of a cluster, and this project has none", f"add `[cluster]` to `{MANIFEST}`")
    if deployment.cluster and not manifest.is_of_cluster:
        how = "restore it without `[cluster]`, then put that back and run `kavach store migrate`"
        raise NotDone(f"{path} is a backup of one machine, and this project has a cluster", how)

    def undeclared(name: str) -> Located:
        own = name.removeprefix("./")
        if deployment.cluster:
            return Located(name, f"{package}/{own}")
        if own != os.path.basename(own) or own in ("", os.curdir, os.pardir):
            raise damaged(path, f"`{name}` is no name of an agent")
        return Located(name, inside(deployment.root, deployment.agents_folder, own))

    agents = [declared.get(name) or undeclared(name) for name in names]
    if len({os.path.realpath(agent.store) for agent in agents}) < len(agents):
        raise NotDone(
            f"two stores of {path} would go to one place", "restore it under the program that it was made with"
        )
    return agents


def _verify(copy: str, agent: str, path: str) -> None:
    """Also brings the copy to today's format."""
    try:
        SqliteStore(copy).close()
    except StoreError as error:
        cause = error.args[0].replace(copy, f"of {agent}").partition(", and was left")[0]
        raise NotDone(f"the backup {path} can't be used: {cause}") from None


def _room_for_copies(places: Places, usual: str) -> str:
    """Near the stores, which have room for their like, and not in a temporary folder that may be memory."""
    import tempfile

    near = [usual, places.project.deployment.root or os.curdir]
    return next((each for each in near if os.access(each, os.W_OK)), None) or tempfile.gettempdir()


def _may_be_replaced(path: str) -> bool:
    return not os.path.getsize(path) or looks_like_a_backup(path)


def _package(places: Places) -> str:
    import tomllib

    if places.project.folder is None:
        return ""
    return str(tomllib.loads(read_text(inside(places.project.folder, MANIFEST))).get("package", {}).get("name", ""))


def _now(places: Places) -> int:
    """By the clock that the agents go by."""
    if places.project.deployment.cluster is None:
        return time_ns() // 1_000_000
    return int(places.shared.database().run("SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)")[0][0])


def _shown(path: str) -> str:
    return os.fsencode(os.path.abspath(path)).decode(errors="replace")


@contextmanager
def _visiting(places: Places, agent: Located) -> Iterator[Visit]:
    place = InCluster(places.shared, agent.store) if places.project.deployment.cluster else InFolder(agent.store)
    with closing(place), place.visit() as visit:
        if visit is None:
            raise StoreError("its store is gone")
        yield visit


@contextmanager
def _naming(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise NotDone(f"{what}: {error.strerror or error}") from None
    except sqlite3.Error as error:
        raise NotDone(f"{what}: {error}") from None
