"""Backs up and restores stores that are in no folder, such as those of a simulation, by the rule that commands use."""

import os
from collections.abc import Mapping
from contextlib import closing
from tempfile import TemporaryDirectory
from typing import NamedTuple

from kavach.agents.audit.acts import Act
from kavach.agents.stores import Store
from kavach.agents.stores.lasting import LASTING_TABLES
from kavach.agents.stores.rows import Change
from kavach.agents.stores.sqlite import SqliteStore
from kavach.host.operator.backups.merging import backup_mark, finish, merge


class Snapshot(NamedTuple):
    """A backup in memory."""

    id: str
    made: int
    rows: dict[str, list[Change]]  # by agent


def snapshot_of(stores: Mapping[str, Store], now: int) -> Snapshot:
    """No store may commit meanwhile."""
    snapshot = Snapshot(os.urandom(16).hex(), now, {agent: _rows(store) for agent, store in stores.items()})
    for store in stores.values():
        store.commit([backup_mark(snapshot.id)])
    return snapshot


def restored_from(snapshot: Snapshot, surviving: Mapping[str, Store], who: str, now: int) -> dict[str, SqliteStore]:
    """New stores in memory, which are paused. Those that are `surviving` stay as they are."""
    with TemporaryDirectory() as folder:
        project = {}
        for number, (agent, rows) in enumerate(snapshot.rows.items()):
            saved, old = _written(rows, os.path.join(folder, f"{number}.saved")), surviving.get(agent)
            replaced = _written(_rows(old), os.path.join(folder, f"{number}.replaced")) if old else None
            project[agent] = merge(agent, saved, replaced, (), snapshot.id, snapshot.made, now)
        restored = {agent: SqliteStore() for agent in project}
        for agent, merged in project.items():
            finish(agent, merged, project, Act(who, "restore"), snapshot.made, now)
            with closing(SqliteStore(merged.path)) as file:
                restored[agent].commit(_rows(file))
    return restored


def _rows(store: Store) -> list[Change]:
    return [row for table in LASTING_TABLES for row in store.find(table)]


def _written(rows: list[Change], path: str) -> str:
    SqliteStore.create(path)
    with closing(SqliteStore(path)) as store:
        store.commit(rows)
    return path
