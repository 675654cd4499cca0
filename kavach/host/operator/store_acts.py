"""The audit entries of `kavach store rename`, `forget` and `migrate`, which hold their stores without a visit."""

from __future__ import annotations

from contextlib import closing, suppress
from time import time_ns
from typing import TYPE_CHECKING
from zlib import crc32

from kavach.agents.audit.acts import Act, act_entry, oldest_first, write_pending
from kavach.agents.audit.file import is_plain, recorded_log
from kavach.agents.edits.declaration import recorded
from kavach.agents.stores import Store, StoreError
from kavach.agents.stores.rows import Change, PendingAuditRow
from kavach.agents.stores.running import Logged
from kavach.host.operator.acts import deliver
from kavach.host.operator.in_folder import InFolder
from kavach.host.operator.places import Places

if TYPE_CHECKING:
    from kavach.agents.stores.database import Session
    from kavach.agents.stores.postgres import PostgresStore


def entry_for(places: Places, agent: str, act: Act) -> Change:
    """To be committed with the change. Call `deliver_for` afterwards.

    In a folder its id follows from the act, so a command that was cut off and is given again replaces its first entry.
    """
    row = act_entry(act, agent, _now())
    if places.project.deployment.cluster:
        return Logged(row.id, row.fields)
    return row._replace(id=-1 - crc32(f"{act.name} {act.subject}".encode()))


def deliver_for(places: Places, agent: str) -> None:
    if places.project.deployment.cluster is None:
        with suppress(StoreError), closing(InFolder(places.agents[agent].folder)) as place, place.visit() as visit:
            if visit:
                deliver(visit)


def log_last_in_folder(act: Act, store: Store, folder: str) -> None:
    """For a store that is about to be removed. Raises `StoreError` unless its log then has all that it held back."""
    if (log := recorded_log(store.find, folder)) is None or not is_plain(log.path):
        return
    record = recorded(store.find)
    last = act_entry(act, record.agent if record else act.subject, _now())
    try:
        write_pending(log, lambda: [*oldest_first(store.find(PendingAuditRow)), last])
    except OSError as error:
        raise StoreError(f"the audit log {log.path} can't be written: {error.strerror}") from None


def log_last_in_cluster(places: Places, act: Act, store: PostgresStore, session: Session) -> None:
    """For a store that is about to be removed with its log. The entry goes to that of another agent of the program."""
    from kavach.agents.stores.postgres import PostgresStore

    heirs = sorted([each for each in places.agents.values() if each.shared_as], key=lambda each: not each.audit_file)
    if heirs:
        record, heir = recorded(store.find), PostgresStore.create(store.database, heirs[0].shared_as or "")
        log_in(heir, session, record.agent if record else act.subject, act)


def log_in(store: PostgresStore, session: Session, agent: str, act: Act) -> None:
    """In this transaction."""
    from kavach.agents.stores.postgres import steps

    row = act_entry(act, agent, store.now())
    store.run("SELECT @.apply(%s)", steps([Logged(row.id, row.fields)]), session=session)


def _now() -> int:
    return time_ns() // 1_000_000
