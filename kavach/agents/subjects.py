"""The hashes of an event's arguments, by which `kavach erase` finds what the event has left behind."""

from kavach.agents.config import AgentConfig
from kavach.agents.stores.rows import EventRow, Subject
from kavach.interp.values import Value


def subjects_of(agent: AgentConfig, row: EventRow, args: list[Value], identity: str) -> list[Subject]:
    """What to store with a new event. `identity` is its store's."""
    return []
