"""Puts restored stores in agents' folders.

All is worked out on copies. Then each folder gets a file that names where its old store has been copied, and no agent
starts in a folder with that file. It goes once every store is in place. So a restore that is killed can be run again,
and then takes that copy for the store that it replaces.
"""

import os
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from glob import escape, glob
from typing import NamedTuple

from kavach.agents.audit.acts import Act
from kavach.agents.audit.entries import Fields
from kavach.agents.audit.file import LogFile, lines_in, recorded_log, snapshot
from kavach.agents.audit.parsing import fields_of
from kavach.agents.stores import StoreError
from kavach.agents.stores.folder import RESTORING, Folder
from kavach.agents.stores.sqlite import FILE_NAME, SqliteStore
from kavach.agents.stores.sqlite_file import connect, flush_to_disk, make_private
from kavach.agents.wording import moment
from kavach.host.operator.acts import deliver_to
from kavach.host.operator.backups.archive import Manifest, folder_of
from kavach.host.operator.backups.copies import Located, Put, without_erased
from kavach.host.operator.backups.from_folders import LOG
from kavach.host.operator.backups.merging import Merged, finish, merge
from kavach.host.operator.logs import rewrite_logs
from kavach.observe.timelines.file import FILE_NAME as TIMELINES

_REPLACED = ".replaced"
_SUFFIXES = ("", "-wal")  # of the files that hold a database's rows
_JSON_START = b'{"time": "'
_PACKED = (".gz", ".xz", ".bz2", ".zst", ".new")


class _Plan(NamedTuple):
    """What is to go into one folder."""

    agent: Located
    parts: str  # the folder with those of the backup
    old: str  # the folder with the store that is replaced
    log: LogFile | None
    merged: Merged


def restore_all(
    agents: Sequence[Located], manifest: Manifest, scratch: str, act: Act, now: int, guarded: str | None
) -> list[Put]:
    """`guarded` is a project's folder for agents, which no handler can read."""
    with ExitStack() as stack:
        for agent in sorted(agents, key=lambda agent: not os.path.isdir(agent.store)):  # none is made if one is held
            stack.callback(Folder(agent.store, patience=1).release)
        plans = [_plan(agent, folder_of(scratch, number), manifest, now) for number, agent in enumerate(agents)]
        project = {plan.agent.name: plan.merged for plan in plans}
        asks = [finish(plan.agent.name, plan.merged, project, act, manifest.made, now) for plan in plans]
        stamp = moment(now).replace(":", "")
        kept = [_keep_old(plan, stamp, guarded) for plan in plans]
        for plan, place in zip(plans, kept, strict=True):
            with open(note := os.path.join(plan.parts, RESTORING), "wb") as file:
                file.write(
                    os.fsencode(place and os.path.relpath(os.path.realpath(place), os.path.realpath(plan.agent.store)))
                )
            _install(note, os.path.join(plan.agent.store, RESTORING))
        done = [Put(plan.merged, asks[n], kept[n], _put(plan, stamp)) for n, plan in enumerate(plans)]
        for plan in plans:
            os.remove(os.path.join(plan.agent.store, RESTORING))
            flush_to_disk(plan.agent.store)
        for plan in plans:
            with closing(SqliteStore(os.path.join(plan.agent.store, FILE_NAME))) as store:
                deliver_to(plan.log, store)
    return done


def _plan(agent: Located, parts: str, manifest: Manifest, now: int) -> _Plan:
    old, saved = _old_folder(agent.store), os.path.join(parts, FILE_NAME)
    replaced = _sound_copy(old, os.path.join(parts, "replaced"))
    with closing(SqliteStore(saved)) as store:
        log = recorded_log(store.find, agent.store)
    if agent.audit_file:  # the program says where the log belongs, and a backup may come from anywhere
        log = LogFile(agent.audit_file, log.format if log else agent.audit_format)
    elif log:
        log = log._replace(path=os.path.join(agent.store, LOG))
    entries = _entries_since(log.path, manifest.made) if log else ()
    return _Plan(agent, parts, old, log, merge(agent.name, saved, replaced, entries, manifest.id, manifest.made, now))


def _old_folder(folder: str) -> str:
    """Empty if a restore was cut off that had found no store here."""
    try:
        with open(os.path.join(folder, RESTORING), "rb") as file:
            place = os.fsdecode(file.read())
    except FileNotFoundError:
        return folder
    return place and os.path.normpath(os.path.join(os.path.realpath(folder), place))


def _databases_in(folder: str, *names: str) -> list[str]:
    found = [name + suffix for name in names for suffix in _SUFFIXES]
    return [name for name in found if folder and os.path.exists(os.path.join(folder, name))]


def _sound_copy(folder: str, to: str) -> str | None:
    """None if the store is missing or cannot be used. It is never opened itself, as that might change it."""
    os.mkdir(to)
    for name in _databases_in(folder, FILE_NAME):
        shutil.copyfile(os.path.join(folder, name), os.path.join(to, name))
    try:
        SqliteStore(path := os.path.join(to, FILE_NAME)).close()
    except StoreError:
        return None
    return path


def _entries_since(path: str, since: int) -> Iterator[Fields]:
    """Of a log, and of the plain files that it has been rotated to."""
    folder, name = os.path.split(path)
    start = moment(since).encode()
    for each in sorted(os.listdir(folder or os.curdir)) if os.path.isdir(folder or os.curdir) else ():
        if each == name or (each.startswith((f"{name}.", f"{name}-")) and not each.endswith(_PACKED)):
            with suppress(FileNotFoundError), snapshot(os.path.join(folder, each)) as (file, size):
                for lines in lines_in(file.fileno(), 0, size):
                    recent = [line for line in lines if line.removeprefix(_JSON_START) >= start]
                    yield from filter(None, [fields_of(line.decode(errors="replace")) for line in recent])


def _keep_old(plan: _Plan, stamp: str, guarded: str | None) -> str:
    """Gives the folder that has the copy, or nothing if there is no store to replace."""
    folder = plan.agent.store
    if plan.old != folder:
        return plan.old
    if not (names := _databases_in(folder, FILE_NAME, TIMELINES)):
        return ""
    above, name = os.path.split(os.path.normpath(folder))
    is_guarded = guarded is not None and os.path.realpath(above) == os.path.realpath(guarded)
    steps = (above, _REPLACED, stamp, name) if is_guarded else (folder, _REPLACED, stamp)
    place = steps[0]
    for step in steps[1:]:
        os.makedirs(os.path.join(place, step), mode=0o700, exist_ok=True)
        flush_to_disk(place or os.curdir)
        place = os.path.join(place, step)
    for name in names:
        make_private(copy := os.path.join(place, name))
        flush_to_disk(shutil.copyfile(os.path.join(folder, name), copy))
    flush_to_disk(place)
    return place


def _put(plan: _Plan, stamp: str) -> str:
    """Gives where the backup's audit log is, if it had to go beside another."""
    folder, merged = plan.agent.store, plan.merged
    _replace_database(merged.path, os.path.join(folder, FILE_NAME))
    if not (merged.has_survived and _databases_in(folder, TIMELINES)):
        timelines = os.path.join(plan.parts, TIMELINES)
        _replace_database(timelines if _erase_timelines(timelines, merged) else None, os.path.join(folder, TIMELINES))
    if plan.log is None or not os.path.exists(saved := os.path.join(plan.parts, LOG)):
        return ""
    path = plan.log.path
    if is_taken := os.path.lexists(path):
        logs = [path, *glob(f"{escape(path)}.restored-*Z")]
        if merged.has_survived or not os.path.isfile(path) or any(_goes_on_from(log, saved) for log in logs):
            return ""
        path += f".restored-{stamp}"
    if merged.erased:
        rewrite_logs([], partial(without_erased, erased=merged.erased), [saved])
    os.makedirs(os.path.dirname(path) or os.curdir, mode=0o700, exist_ok=True)
    _install(saved, path)
    return path * is_taken


def _erase_timelines(path: str, merged: Merged) -> bool:
    """Whether there is a sound file."""
    try:
        with closing(connect(path, "foreign_keys = ON", "secure_delete = ON")) as timelines, timelines:
            timelines.execute("BEGIN")
            timelines.executemany("DELETE FROM events WHERE id = ?", [(event,) for event in merged.erased])
    except sqlite3.Error:
        return False
    return True


def _goes_on_from(path: str, saved: str) -> bool:
    """Whether a log has the last entry of another. An erasure may have changed all but its time and its request."""
    with snapshot(saved) as (file, size):
        ending = [line for lines in lines_in(file.fileno(), max(size - 2**20, 0), size) for line in lines]
    last = next(filter(None, (fields_of(line.decode(errors="replace")) for line in reversed(ending))), None)
    if last is None:
        return not size
    time, request = last["time"].encode(), last["request"].encode()
    with snapshot(path) as (file, size):
        return any(time in line and request in line for lines in lines_in(file.fileno(), 0, size) for line in lines)


def _replace_database(source: str | None, path: str) -> None:
    """The old `-wal` must never meet the new file."""
    for suffix in (*_SUFFIXES, "-shm"):
        with suppress(FileNotFoundError):
            os.remove(path + suffix)
    if source:
        flush_to_disk(os.path.dirname(path))
        _install(source, path)


def _install(source: str, path: str) -> None:
    """Moves a file in one step, from any file system. It goes to the owner of its folder, who runs the agent."""
    folder, draft = os.path.dirname(path) or os.curdir, f"{path}.new"
    os.chmod(source, 0o600)
    make_private(draft)
    shutil.move(source, draft)
    if os.geteuid() == 0:
        os.chown(draft, (status := os.stat(folder)).st_uid, status.st_gid)
    flush_to_disk(draft)
    os.replace(draft, path)
    flush_to_disk(folder)
