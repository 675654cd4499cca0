"""The rows that tell of what runs now: who is to be woken, what is in flight, and what has been said."""

from kavach.named_tuple import NamedTuple


class Woken(NamedTuple):
    """An event that has got an answer, a signal or its turn. Only a store on one machine has this and the next."""

    id: int
    event: int


class ParkedSender(NamedTuple):
    """A parked event of another agent, which waits for a parked event of this one."""

    id: str
    event: int
    store: str  # the identity of the other agent's
    sender: int
    is_due: int = 0  # the event that it waits for is parked no longer


class Room(NamedTuple):
    """How many calls are in flight under a `held` limit, for an operator to see. In a cluster it can only be read."""

    id: str
    total: str
    key: str
    used: int
    waiting: int


class Hold(NamedTuple):
    """A model request under way, with the id of its charge. Only a cluster's store has this and the next two."""

    id: int
    event: int
    total: str
    key: str
    most: str


class Logged(NamedTuple):
    """An entry of the audit log."""

    id: int
    fields: str


class News(NamedTuple):
    """What a running event has said to those who follow it."""

    id: int
    event: int
    pieces: str
