"""Everywhere that one agent keeps things: its store, its timelines and its audit logs."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import ExitStack, closing, suppress

from kavach.agents.audit.entries import Fields
from kavach.agents.settings import Settings
from kavach.agents.stores import StoreError, sqlite
from kavach.host.operator.erasure.tables import FileTables, SchemaTables, Tables
from kavach.host.operator.logs import agent_of, log_of
from kavach.host.operator.visit import Visit
from kavach.observe.timelines import file as timeline_file

_ROTATED = r"[-.]\d[-.\d]*|\.restored-[-.\dT]+Z"  # follows a log's name, as `.1` and `-20270102` do


class Holdings:
    """What one agent keeps, open until the `stack` closes."""

    def __init__(self, visit: Visit, agents: Mapping[str, Settings], others: Collection[str], stack: ExitStack) -> None:
        """`others` has the names of the agents that may share its log."""
        self.visit, self.agent, store = visit, agent_of(visit), visit.store
        self._others = {*agents, *others} - {self.agent}
        self.store: Tables
        self._stack = stack
        self._timeline_file: FileTables | None = None
        if isinstance(store, sqlite.SqliteStore):
            self.folder = visit.place
            self.store = stack.enter_context(closing(FileTables(os.path.join(self.folder, sqlite.FILE_NAME))))
            real = os.path.realpath(self.folder)
            mine = [each for each in agents.values() if os.path.realpath(each.folder) == real]
        else:
            mine = [each for each in agents.values() if each.shared_as == store.name]
            self.folder = mine[0].folder if mine else ""
            self.store = SchemaTables(store, visit.place)
        self.has_journal = all(each.journal for each in mine)
        usual = self.folder and os.path.join(self.folder, "audit.log")
        named = [usual, (log := log_of(visit)) and log.path, *[each.audit_file for each in mine]]
        self.logs = with_rotated([path for path in named if path])

    @property
    def timelines(self) -> list[Tables]:
        """A running agent may make their file at any time. A store that has moved to a cluster has left one behind."""
        path = os.path.join(self.folder, timeline_file.FILE_NAME)
        if self._timeline_file is None and self.folder and os.path.exists(path):
            try:
                timeline_file.upgrade(self.folder)
                self._timeline_file = self._stack.enter_context(closing(FileTables(path)))
            except StoreError as error:
                raise StoreError(str(error), "if it is damaged, delete it: only timelines are lost") from None
        shared: list[Tables] = [self.store] if isinstance(self.store, SchemaTables) else []
        return [*shared, file] if (file := self._timeline_file) and file.run("SELECT 1 FROM sqlite_schema") else shared

    @property
    def databases(self) -> list[str]:
        """The files that only SQLite may open."""
        names = [timeline_file.FILE_NAME, *[sqlite.FILE_NAME] * isinstance(self.store, FileTables)]
        paths = [os.path.realpath(os.path.join(self.folder, name)) for name in names]
        return [path + ending for path in paths for ending in ("", "-wal", "-shm")]

    @property
    def tables(self) -> list[Tables]:
        return list(dict.fromkeys([self.store, *self.timelines]))

    def id(self, event: int) -> str:
        return f"{self.agent}-{event}"

    def has_written(self, entry: Fields) -> bool:
        """An entry with an unknown agent's name is from before this one was renamed."""
        return entry["agent"] not in self._others


def with_rotated(logs: list[str], ending: str = "") -> list[str]:
    """Those of these logs that are files, and the copies that rotating them has made, with this `ending`."""
    found = []
    for folder, name in map(os.path.split, logs):
        pattern = re.compile(f"{re.escape(name)}(?:{_ROTATED})?{ending}")
        with suppress(OSError):
            copies = filter(pattern.fullmatch, sorted(os.listdir(folder or os.curdir)))
            found += [os.path.join(folder, each) for each in copies]
    files = [path for path in found if os.path.isfile(path) and not os.path.abspath(path).startswith("/dev/std")]
    return list({os.path.realpath(path): path for path in files}.values())
