"""What a call waits for, when it needs no work of this process to go on."""

from enum import Enum, auto

from kavach.named_tuple import NamedTuple


class WaitKind(Enum):
    """Who or what ends a wait."""

    PERSON = auto()
    EVENT = auto()  # another event: one that was sent to another agent, or one that has the turn in a conversation
    TIMER = auto()
    SIGNAL = auto()  # or the time for it running out
    ROOM = auto()  # a call in flight, which leaves no room under a limit
    OPERATOR = auto()  # who has paused the agent, or is cancelling the event
    SERVICE = auto()  # a server that is away, or the next start of a process that is stopping


class Wait(NamedTuple):
    """A wait that may be long. `until` is when it ends by itself, in milliseconds."""

    kind: WaitKind
    until: int | None = None
