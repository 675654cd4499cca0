"""What backups on one machine and in a cluster both need: the agents, the tables to copy, and erased audit entries."""

from collections.abc import Collection
from typing import NamedTuple

from kavach.agents.audit.entries import Fields
from kavach.agents.audit.parsing import event_of
from kavach.host.operator.backups.merging import Merged
from kavach.host.operator.erasure.entries import emptied


class Located(NamedTuple):
    """Where an agent keeps what a backup holds."""

    name: str
    store: str  # its folder, or its name in the cluster
    audit_file: str | None = None
    audit_format: str = "Text"


class Put(NamedTuple):
    """A store that a restore has put in place."""

    merged: Merged
    asks: bool  # whether an operator is asked about calls that may have been made since the backup
    replaced: str  # where the store that was there is kept, if there was one
    log_copy: str = ""  # where the backup's audit log is, if another log was in its place


def without_erased(fields: Fields, erased: Collection[int]) -> Fields:
    """An audit entry with no values if its event has been erased, and otherwise the same dict."""
    return emptied(fields) if event_of(fields) in erased else fields
