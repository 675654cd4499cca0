"""The audit log: one entry for each gated call, change of a state and signal, however the process ends.

A file and a database cannot be changed in one step, so an entry goes to the store first. With a call's intent goes an
entry that says the call was cut off; with its outcome goes the true one, in that one's place. Only then is it
appended to the log, and it leaves the store once the log is on disk. At the next start, what is still in the store
is appended unless the log already has it.
"""

import json
import os
from collections import deque
from contextlib import suppress
from typing import Protocol

from kavach.agents.audit.acts import marking, pending_acts, write_acts
from kavach.agents.audit.entries import Fields, as_line
from kavach.agents.audit.file import LogFile, append, mark_of, not_in_file, open_locked, open_to_append, snapshot
from kavach.agents.config import AgentConfig
from kavach.agents.finished_call import VerdictKind
from kavach.agents.settings import Settings
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import PendingAuditRow, Remove
from kavach.agents.stores.storage import LocalStorage
from kavach.extras import needs_extra
from kavach.interp.machine import current_machine
from kavach.named_tuple import NamedTuple

_MOST_UNFLUSHED = 256


class Collector(Protocol):
    """A server that gets a copy of each entry."""

    def send(self, fields: Fields, verdict: VerdictKind, line: str) -> None:
        """Returns at once."""

    def close(self) -> None: ...


class Audit(Protocol):
    """An audit log, as the gate writes it."""

    def begin(self, fields: Fields) -> int:
        """Stores the entry that stands if no other replaces it. Gives its id."""

    def withdraw(self, id: int) -> None: ...

    def record(self, fields: Fields, verdict: VerdictKind, replacing: int | None) -> None: ...

    def trouble(self) -> str | None:
        """Why no call may run."""

    def take_acts(self) -> None:
        """Moves to the log the entries of operators that still wait in the store. Returns at once."""


class _Entry(NamedTuple):
    id: int
    fields: Fields
    verdict: VerdictKind


class AuditLog:
    """The audit log as a file, on one machine."""

    def __init__(self, path: str, settings: Settings, storage: LocalStorage, collector: Collector | None) -> None:
        self._path = path
        self._format = settings.audit_format
        self._makes_folder = os.path.dirname(path) == settings.folder
        self._storage = storage
        self._disk = storage.disk
        self._collector = collector
        self._console = current_machine().console
        self._recorded: deque[tuple[int, _Entry]] = deque()  # each with the write that must be committed first
        self._unwritten: deque[tuple[int, bytes]] = deque()
        self._opened: object = None  # the `moment` at which it last could be
        self._unflushed: list[int] = []
        self._is_taking = False  # operators' entries. A pipe cannot be searched, so it would get them twice
        self._seen: os.stat_result | None = None  # the file, as it last was
        log = LogFile(path, self._format).as_row(settings.folder)
        if self._disk and log not in self._disk.find(type(log), name=log.name):
            self._disk.write(log)
        self._recover()

    def begin(self, fields: Fields, replacing: int | None = None) -> int:
        id = replacing or next(self._storage.ids)
        if self._disk:
            self._disk.write(PendingAuditRow(id, mark_of(self._seen) if self._seen else 0, json.dumps(fields)))
        return id

    def withdraw(self, id: int) -> None:
        if self._disk:
            self._disk.write(Remove(PendingAuditRow, "id", id))

    def record(self, fields: Fields, verdict: VerdictKind, replacing: int | None) -> None:
        entry, writes = _Entry(self.begin(fields, replacing), fields, verdict), self._storage.requests
        self._recorded.append((writes.written, entry))
        writes.then(self._append_committed)

    def trouble(self) -> str | None:
        """Whether the log cannot be opened, or still lacks an entry."""
        moment = self._storage.requests.moment()
        if self._unwritten or moment != self._opened:
            try:
                self._write()
            except OSError as error:
                return f"the audit log can't be written: {error.strerror}"
            self._opened = moment
        return None

    def take_acts(self, is_recovering: bool = False) -> None:
        """Moves operators' entries from the store to the log. A command does so itself, unless it is killed first."""
        with suppress(OSError, StoreError):  # they stay in the store
            if self._disk and not self._is_taking and (rows := pending_acts(self._disk.store)):
                self._disk.write(*marking(rows, None if is_recovering else self._path))
                self._is_taking = True
                self._disk.then(self._write_acts)

    def _write_acts(self) -> None:
        assert self._disk is not None
        self._is_taking = False
        with suppress(OSError, StoreError):
            self._write()
            rows = write_acts(self._disk.store, LogFile(self._path, self._format))
            self._disk.write(*[Remove(PendingAuditRow, "id", row.id) for row in rows])

    def close(self) -> None:
        """Call it once all that was recorded is committed."""
        self._flush()

    def _append_committed(self) -> None:
        entries, committed = [], self._storage.requests.committed
        while self._recorded and self._recorded[0][0] <= committed:
            entries.append(self._recorded.popleft()[1])
        if entries:
            self._append(entries)

    def _append(self, entries: list[_Entry]) -> None:
        lines = {entry.id: as_line(entry.fields, self._format) for entry in entries}
        self._unwritten += [(id, f"{line}\n".encode()) for id, line in lines.items()]
        if trouble := self.trouble():
            for line in [lines[id] for id, _ in self._unwritten if id in lines]:
                self._console.write_error(f"error: {trouble} ({self._path}). The entry is: {line}\n")
        if self._collector:
            for id, fields, verdict in entries:
                self._collector.send(fields, verdict, lines[id])
        if len(self._unflushed) >= _MOST_UNFLUSHED:
            self._flush()
            self.take_acts()

    def _write(self) -> None:
        """The log is opened for each write, so it may be rotated at any time."""
        if self._makes_folder and not (self._seen and self._seen.st_size):
            os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
        if self._unwritten:
            file, status = open_locked(self._path)
        else:
            status = os.fstat(file := open_to_append(self._path))
        try:
            if (seen := self._seen) and (status.st_size < seen.st_size or status.st_ino != seen.st_ino):
                self._forget_written()  # they are in the file that was rotated away, or in its rewritten copy
                self._read_again()
            self._seen = status
            if self._unwritten:
                size = status.st_size  # only before the first line may the last one be torn
                while self._unwritten:
                    append(file, size, self._unwritten[0][1])
                    self._unflushed.append(self._unwritten.popleft()[0])
                    size = 0
                self._seen = os.fstat(file)
        finally:
            os.close(file)

    def _read_again(self) -> None:
        """What has rewritten the log has also changed the entries that were on their way to it."""
        for place, (id, _) in enumerate(list(self._unwritten)):
            with suppress(StoreError):
                for row in self._disk.find(PendingAuditRow, id=id) if self._disk else ():
                    self._unwritten[place] = id, f"{as_line(json.loads(row.fields), self._format)}\n".encode()

    def _flush(self) -> None:
        if self._disk and self._unflushed and os.path.isfile(self._path):
            from kavach.agents.stores.sqlite_file import flush_to_disk

            try:
                flush_to_disk(self._path)
            except OSError:
                return  # so they stay in the store
        self._forget_written()

    def _forget_written(self) -> None:
        if self._disk and self._unflushed:
            self._disk.write(*[Remove(PendingAuditRow, "id", id) for id in self._unflushed])
        self._unflushed.clear()

    def _recover(self) -> None:
        rows = [row for row in self._disk.find(PendingAuditRow) if row.id > 0] if self._disk else []
        missing = not_in_log(rows, self._path)
        self._unflushed += {row.id for row in rows} - {row.id for row in missing}
        for row in missing:
            fields = json.loads(row.fields)
            self._append([_Entry(row.id, fields, VerdictKind.of_stored(fields["verdict"]))])
        self._flush()
        self.take_acts(is_recovering=True)


def open_collector(agent: AgentConfig) -> Collector | None:
    if not (agent.settings.otlp and agent.deployment.otlp):
        return None
    try:
        from kavach.agents.audit.otlp import OtlpCollector
    except ImportError:
        raise StoreError(needs_extra("its `otlp: true`", "otel")) from None
    return OtlpCollector(agent.deployment.otlp, agent.name)


def not_in_log(rows: list[PendingAuditRow], path: str, format: str = "") -> list[PendingAuditRow]:
    """Those of these pending entries that the log lacks, in any format."""
    if not rows:
        return []
    try:
        with snapshot(path) as (file, size):
            return not_in_file(rows, file.fileno(), size)
    except OSError:
        return rows  # an entry twice is better than none
