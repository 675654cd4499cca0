"""Reads the audit logs of a program's agents, on one machine or in a cluster."""

from __future__ import annotations

import heapq
import json
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from time import time_ns
from typing import TYPE_CHECKING

from kavach.agents.audit.acts import oldest_first, pending_acts
from kavach.agents.audit.file import FILE_NAME, LogFile, is_plain, not_in_file, snapshot
from kavach.agents.audit.reading import AuditEntry, Wanted, in_file, in_table
from kavach.agents.audit.since import moment_of
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import PendingAuditRow
from kavach.agents.wording import moment, when
from kavach.host.operator.in_cluster import ClusterVisit
from kavach.host.operator.in_folder import InFolder
from kavach.host.operator.logs import agent_of, log_of
from kavach.host.operator.places import Places
from kavach.interp.errors import NotDone

if TYPE_CHECKING:
    from kavach.agents.stores.postgres import PostgresStore

__all__ = ["AuditEntry", "Warn", "audit_entries", "wanted_by"]

Warn = Callable[[str], None]

_EVENT = re.compile(r"(\w+)-([1-9][0-9]{0,17})(-[0-9].*)?")
_TURN_ON = "to keep one, add `audit: Audit()` to the agent's `settings`"


@dataclass
class _Log:
    """One audit log. An agent that keeps none has one that is only the operators' entries in its store."""

    format: str
    path: str = ""
    table: PostgresStore | None = None
    agents: set[str] = field(default_factory=set)  # that write it
    is_own: bool = False  # whether it lies with an agent's store, and so goes along when that is renamed
    pending: list[PendingAuditRow] = field(default_factory=list)

    def belongs_to(self, agent: str) -> bool:
        """Then its entries under an earlier name are that agent's too."""
        return self.is_own and self.agents == {agent}


def audit_entries(
    source: Places | str,
    warn: Warn,
    agent: str | None = None,
    since: str | None = None,
    event: str | None = None,
    warns_if_empty: bool = True,
) -> Generator[AuditEntry, None, None]:
    """The entries of a program's logs, or of the one log at this path, merged by time. It holds no agent up.

    `since` is as `moment_of` takes it, and `event` is an id such as `Desk-17`. `warn` hears of what is left out.
    Raises `NotDone`, before any entry, for a wrong filter and where no log is kept.
    """
    start = 0 if since is None else moment_of(since, time_ns() // 1_000_000)
    wanted = wanted_by(agent, event)._replace(since=moment(start) if start else "")
    logs = [_Log("", source)] if isinstance(source, str) else _logs(source, warn)
    is_empty = True
    for entry in heapq.merge(*[_read(log, wanted, warn) for log in logs], key=lambda entry: entry.fields["time"]):
        is_empty = False
        yield entry
    declared = {} if isinstance(source, str) else source.agents
    asked = [wanted.agent] if wanted.agent else list(declared)
    unlogged = [name for name in asked if name in declared and not declared[name].audit_file]
    if not is_empty:
        for name in unlogged:
            warn(f"agent `{name}` keeps no audit log, so its calls are missing here")
        return
    if unlogged == asked and (asked or not logs):
        who = f"agent `{asked[0]}` keeps no" if len(asked) == 1 else "no agent here keeps an"
        raise NotDone(f"{who} audit log", _TURN_ON)
    known = sorted({*declared, *[name for log in logs for name in log.agents]})
    if wanted.agent and known and wanted.agent not in known:
        raise NotDone(f"the program has no agent `{wanted.agent}`", f"it has {', '.join(known)}")
    if wanted.event and not start:
        raise NotDone(f"the audit log has no entry of event `{event}`", "an event has one for each call that has ended")
    if warns_if_empty:
        warn("the audit log has no entry" + (f" since {when(start)}" if start else " yet"))


def wanted_by(agent: str | None, event: str | None) -> Wanted:
    if agent is not None and not agent.isidentifier():
        raise NotDone(f"`{agent}` is not an agent's name")
    if event is None:
        return Wanted(agent or "")
    if not (id := _EVENT.fullmatch(event)):
        raise NotDone(f"`{event}` is not an event's id", "an id is an agent's name and a number, such as `Desk-17`")
    if id[3]:
        raise NotDone(f"`{event}` is the id of a call", f"its event is `{id[1]}-{id[2]}`")
    if agent not in (None, id[1]):
        raise NotDone(f"event `{event}` is not one of agent `{agent}`")
    return Wanted(id[1], int(id[2]))


def _read(log: _Log, wanted: Wanted, warn: Warn) -> Iterator[AuditEntry]:
    if log.belongs_to(wanted.agent):
        wanted = wanted._replace(agent="")
    pending = [json.loads(row.fields) for row in log.pending]
    if log.table:
        yield from (AuditEntry(fields, log.format) for fields in in_table(log.table, wanted, pending))
        return
    try:
        if is_plain(log.path):
            with snapshot(log.path) as (file, size):
                lacked = [json.loads(row.fields) for row in not_in_file(log.pending, file.fileno(), size)]
                yield from in_file(
                    file.fileno(), size, log.format, wanted, lacked, lambda what: warn(f"{log.path} {what}")
                )
            return
        with suppress(FileNotFoundError):
            os.stat(log.path)
            warn(f"the audit log {log.path} is not a file, so what went there can't be read back")
    except OSError as error:
        raise NotDone(f"the audit log {log.path} can't be read: {error.strerror}") from None
    yield from [AuditEntry(fields, log.format or "Text") for fields in pending if wanted.fits(fields)]


# Finding the logs


def _logs(places: Places, warn: Warn) -> list[_Log]:
    """Stores are read first, so an entry that moves from one to its file meanwhile is found in the one or the other."""
    files: dict[str, _Log] = {}
    others: list[_Log] = []

    def add(file: LogFile, agent: str, folder: str) -> _Log:
        log = files.setdefault(real := os.path.realpath(file.path), _Log(file.format, file.path))
        log.agents.add(agent)
        log.is_own |= os.path.dirname(real) == os.path.realpath(folder)
        return log

    stored, moved = {os.path.realpath(folder) for folder in places.folders}, set()
    for name, settings in places.agents.items():
        if settings.shared_as and os.path.realpath(settings.folder) not in stored:
            moved.add(os.path.realpath(settings.folder))
            if settings.audit_file and is_plain(path := settings.audit_file) and os.path.getsize(path):
                warn(f"`kavach audit {path}` shows the entries of `{name}` from before it moved to the cluster")
        elif settings.audit_file:
            add(LogFile(settings.audit_file, settings.audit_format), name, settings.folder)
    for folder in places.folders:
        try:
            with closing(InFolder(folder)) as place, place.visit() as visit:
                if visit is None:
                    continue
                agent, file, store = agent_of(visit), log_of(visit), visit.store
                # Beside a running agent, the other pending entries are those of calls that are still under way.
                pending = pending_acts(store) if visit.is_live else oldest_first(store.find(PendingAuditRow))
        except StoreError as error:
            warn(f"entries that have not left a store yet may be missing: {error.args[0]}")
            continue
        if file:
            add(file, agent, folder).pending += pending
        elif own := [log for log in files.values() if agent in log.agents]:
            own[0].pending += pending
        elif pending:
            others.append(_Log("Text", agents={agent}, is_own=True, pending=pending))
    for folder in [*places.folders, *_former_folders(places)]:
        path = os.path.join(folder, FILE_NAME)
        if os.path.isfile(path) and os.path.realpath(path) not in files and os.path.realpath(folder) not in moved:
            add(LogFile(path, ""), os.path.basename(os.path.abspath(folder)), folder)
    return [*files.values(), *others, *(_tables(places) if places.project.deployment.cluster else [])]


def _former_folders(places: Places) -> list[str]:
    """A log outlasts its store."""
    deployment = places.project.deployment
    parent = os.path.normpath(os.path.join(deployment.root, deployment.agents_folder))
    with suppress(OSError):
        return [os.path.join(parent, name) for name in sorted(os.listdir(parent)) if places.is_whole_project]
    return []


def _tables(places: Places) -> Iterator[_Log]:
    declared = {settings.shared_as: (name, settings.audit_format) for name, settings in places.agents.items()}
    for store in places.shared_stores():
        agent, format = declared.get(store.name) or (agent_of(ClusterVisit(store)), "Text")
        yield _Log(format, table=store, agents={agent}, is_own=True, pending=pending_acts(store))
