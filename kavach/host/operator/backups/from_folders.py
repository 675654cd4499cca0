"""Copies the stores in agents' folders, as they all were at one instant, while the agents run."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from time import monotonic, sleep

from kavach.agents.audit.file import recorded_log, snapshot
from kavach.agents.stores import StoreError
from kavach.agents.stores.folder import RESTORING
from kavach.agents.stores.sqlite import FILE_NAME, SqliteStore
from kavach.agents.stores.sqlite_file import connect, make_private
from kavach.host.operator.backups.archive import folder_of
from kavach.host.operator.backups.copies import Located
from kavach.observe.timelines.file import FILE_NAME as TIMELINES

LOG = "audit.log"  # as a part of a backup
_PATIENCE = 30  # seconds
_LONGEST_HOLD = 0.5  # seconds, for which one store's commits wait while another's lock is sought
_BLOCK = 2**20


def copy_all(agents: Sequence[Located], scratch: str) -> list[str]:
    """Gives warnings. A log is copied after its store, so each entry is in one of the two."""
    warnings = []
    with ExitStack() as stack:
        readers = _begin_reading(agents, stack)
        for number, (agent, reader) in enumerate(zip(agents, readers, strict=True)):
            with _naming(agent):
                _copy(reader, os.path.join(folder_of(scratch, number), FILE_NAME))
            reader.close()
    for number, agent in enumerate(agents):
        folder = folder_of(scratch, number)
        try:
            with closing(SqliteStore(os.path.join(folder, FILE_NAME))) as copy:
                log = recorded_log(copy.find, agent.store)
        except StoreError:
            SqliteStore(os.path.join(agent.store, FILE_NAME)).close()  # which names the store itself
            raise
        if trouble := _copy_timelines(os.path.join(agent.store, TIMELINES), os.path.join(folder, TIMELINES)):
            warnings.append(f"the timelines of {agent.name} are left out: {trouble}")
        if path := log.path if log else agent.audit_file:
            _copy_log(path, os.path.join(folder, LOG))
    return warnings


def _begin_reading(agents: Sequence[Located], stack: ExitStack) -> list[sqlite3.Connection]:
    """No store can commit between the first of these reads and the last, so they see what a crash would leave."""

    def connected(agent: Located) -> sqlite3.Connection:
        if os.path.lexists(os.path.join(agent.store, RESTORING)):
            raise StoreError(f"a restore into {agent.store} is unfinished", "wait for it, or run it again")
        with _naming(agent):
            if not os.path.getsize(path := os.path.join(agent.store, FILE_NAME)):  # opening it would delete its `-wal`
                raise StoreError(f"the store {path} is damaged: it is empty")
            return stack.enter_context(closing(connect(path)))

    readers = [connected(agent) for agent in agents]
    writers = [(agent, connected(agent)) for agent in agents[:-1]]  # the last is read while the others stand still
    give_up = monotonic() + _PATIENCE
    while busy := _lock_all(writers):
        if monotonic() > give_up:
            raise StoreError(f"the store in {busy.store} can't be copied: another program keeps it locked")
        sleep(0.05)
    for agent, reader in zip(agents, readers, strict=True):
        with _naming(agent):
            reader.execute("BEGIN")
            reader.execute("SELECT count(*) FROM settings").fetchall()
    for _, writer in writers:
        writer.close()
    return readers


def _lock_all(writers: list[tuple[Located, sqlite3.Connection]]) -> Located | None:
    """Or locks none, and gives one that is busy. SQLite's own waits are too long for the gaps between busy commits."""
    give_up = monotonic() + _LONGEST_HOLD
    for agent, writer in writers:
        with _naming(agent):
            writer.execute("PRAGMA busy_timeout = 0")
            while not _try_to_lock(writer):
                if monotonic() > give_up:
                    for _, each in writers:
                        each.rollback()
                    return agent
                sleep(0.0005)
    return None


def _try_to_lock(writer: sqlite3.Connection) -> bool:
    try:
        writer.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            raise
    return writer.in_transaction


def _copy(source: sqlite3.Connection, path: str) -> None:
    make_private(path)
    with closing(connect(path, "synchronous = OFF")) as target:
        source.backup(target)


def _copy_timelines(source: str, path: str) -> str:
    """Gives why not. Nothing depends on timelines, so they stop no backup."""
    try:
        if os.path.exists(source):
            with closing(connect(source)) as timelines:
                timelines.execute("BEGIN")
                if timelines.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                    return f"{source} is damaged"
                _copy(timelines, path)
    except sqlite3.Error as error:
        with suppress(FileNotFoundError):
            os.remove(path)
        return f"{source} can't be copied: {error}"
    return ""


def _copy_log(source: str, path: str) -> None:
    with ExitStack() as stack:
        try:
            file, left = stack.enter_context(snapshot(source))
        except FileNotFoundError:
            return
        except OSError as error:
            raise StoreError(f"the audit log {source} can't be read: {error.strerror}") from None
        with open(path, "wb") as copy:
            while block := file.read(min(left, _BLOCK)):
                left -= copy.write(block)


@contextmanager
def _naming(agent: Located) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise StoreError(f"the store in {agent.store} can't be copied: {error}") from None
