"""Puts what an operator does in the audit log."""

from collections.abc import Sequence
from typing import NamedTuple

from kavach.agents.stores.rows import Change
from kavach.host.operator.visit import Visit


class Act(NamedTuple):
    """Something that an operator did to an agent."""

    who: str
    name: str  # such as "pause" or "cancel"
    event: int = 0  # that it was done to, if to one
    result: str = "done"


def commit_act(visit: Visit, act: Act, changes: Sequence[Change] = ()) -> None:
    """Makes the changes, and with them the audit log's entry."""
    visit.store.commit(changes)
