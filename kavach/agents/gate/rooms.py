"""Holds calls to the `held` limits, which bound how many are in flight.

A *room* is one such limit for one value of its `by`. A call takes a *seat* in each room that binds it, and waits in
line for a room that is full. All calls take their rooms in one order, so none waits for another in a circle. The
narrowest comes first, so that a call in the line of one customer keeps no other customer from a seat.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Protocol

from kavach.agents.gate.limit_keys import hidden_key
from kavach.agents.gate.rules import Claim, broken
from kavach.agents.journal.step import Step
from kavach.agents.stores.rows import Remove
from kavach.agents.stores.running import Room
from kavach.agents.stores.write_queue import WriteQueue
from kavach.agents.wording import duration, one_line
from kavach.interp.tasks.clock import NS_PER_MS
from kavach.interp.tasks.scheduler import Scheduler, Timer
from kavach.interp.tasks.tasks import Line, current
from kavach.named_tuple import NamedTuple

STALLED_MS = 60_000  # after which a line that has not moved is reported
_MOST = 2**62


class Wanted(NamedTuple):
    """A seat that a call needs."""

    total: str
    key: str  # hashed, so that it is the same whether or not an event knows it for a secret
    shown: str  # the key as an operator may see it
    most: int  # calls in flight, this one included
    waits: bool  # or it takes a seat even in a full room
    refusal: str

    @property
    def room(self) -> tuple[str, str]:
        return self.total, self.key


def most_of(claim: Claim) -> int:
    return min(int(claim.bound) - claim.limit.strict, _MOST)


def wanted_by(claims: list[Claim], waits: bool) -> list[Wanted]:
    """In the order in which they are taken. Of two limits on one room, the tighter counts.

    A call that is let through in spite of a limit that leaves no room waits until it is alone.
    """
    found: dict[str, Wanted] = {}
    for claim in sorted(claims, key=lambda c: (not c.key, "." not in c.limit.target, c.limit.total, most_of(c))):
        limit, most = claim.limit, max(most_of(claim), 1)
        found.setdefault(limit.total, Wanted(limit.total, hidden_key(claim.key), claim.key, most, waits, broken(limit)))
    return list(found.values())


class Seats(Protocol):
    """The seats of one call, and its place in a line."""

    def take(self, wanted: list[Wanted]) -> bool:
        """Returns once it has them all. Says whether it had to wait."""

    def are_kept(self) -> bool:
        """False if they were taken away, because this process seemed to have died."""

    def give_back(self, keeps_place: bool) -> None:
        """With `keeps_place`, a later run of the event may go on from its place in line. No task waits in here."""


class Rooms(Protocol):
    """All the rooms of an agent."""

    def seats_for(self, step: Step, attempt: int) -> Seats: ...


def report_stall(scheduler: Scheduler, total: str, holders: Iterable[str]) -> None:
    scheduler.console.write_error(
        one_line(
            f"warning: calls have waited {duration(STALLED_MS)} for room under `{total}`, and none has come free. "
            f"It is held by {', '.join(holders)}. A call that itself waits for a call under this limit will never end"
        )
        + "\n"
    )


class _LocalRoom:
    """A room that some call is in, or waits for."""

    __slots__ = ("id", "line", "seated", "shown", "stall", "total")

    def __init__(self, wanted: Wanted) -> None:
        self.id, self.total, self.shown = " ".join(wanted.room), wanted.total, wanted.shown
        self.seated: dict[_LocalSeats, None] = {}
        self.line: OrderedDict[_LocalSeats, int] = OrderedDict()  # each with its `most`
        self.stall: Timer | None = None


class LocalRooms:
    """The rooms of an agent on one machine. The store is only told how full they are, for `kavach limits`."""

    def __init__(self, writes: WriteQueue | None) -> None:
        self._writes = writes
        self._scheduler = current().scheduler
        self._rooms: dict[tuple[str, str], _LocalRoom] = {}
        if writes and (left := writes.find(Room)):
            writes.write(*[Remove(Room, "id", row.id) for row in left])

    def seats_for(self, step: Step, attempt: int) -> Seats:
        return _LocalSeats(self, step)

    def is_full(self, wanted: Wanted) -> bool:
        room = self._rooms.get(wanted.room)
        return room is not None and (bool(room.line) or len(room.seated) >= wanted.most)

    def join(self, seats: _LocalSeats, wanted: Wanted) -> bool:
        """Says whether it has a seat at once."""
        must_wait = wanted.waits and self.is_full(wanted)
        room = self._rooms.get(wanted.room) or self._rooms.setdefault(wanted.room, _LocalRoom(wanted))
        if wanted.shown == wanted.key:  # some event knows it for a secret
            room.shown = wanted.shown
        if must_wait:
            room.line[seats] = wanted.most
        else:
            room.seated[seats] = None
        self._changed(room, has_moved=False)
        return not must_wait

    def leave(self, seats: _LocalSeats, wanted: Wanted) -> None:
        room = self._rooms[wanted.room]
        room.line.pop(seats, None)
        room.seated.pop(seats, None)
        before = len(room.seated)
        while room.line and len(room.seated) < next(iter(room.line.values())):
            first, _ = room.line.popitem(last=False)
            room.seated[first] = None
            first.wake()
        self._changed(room, has_moved=len(room.seated) > before)
        if not room.seated:
            del self._rooms[wanted.room]

    def _changed(self, room: _LocalRoom, has_moved: bool) -> None:
        if room.stall and (has_moved or not room.line):
            self._scheduler.clear_timer(room.stall)
            room.stall = None
        if room.line and not room.stall:
            room.stall = self._scheduler.set_timer(STALLED_MS * NS_PER_MS, self._reporter(room))
        if self._writes:
            row = Room(room.id, room.total, room.shown, len(room.seated), len(room.line))
            self._writes.write(row if room.seated else Remove(Room, "id", room.id))

    def _reporter(self, room: _LocalRoom) -> Callable[[], None]:
        return lambda: report_stall(self._scheduler, room.total, [seats.step.id for seats in room.seated])


class _LocalSeats:
    """A call that waits here does not rest, so its event stays in memory, and keeps its place."""

    def __init__(self, rooms: LocalRooms, step: Step) -> None:
        self.step = step
        self._rooms = rooms
        self._joined: list[Wanted] = []
        self._waiting = Line()

    def take(self, wanted: list[Wanted]) -> bool:
        has_waited = False
        for each in wanted:
            self._joined.append(each)
            if not self._rooms.join(self, each):
                has_waited = True
                self.step.wait_in_line(lambda: current().suspend(self._waiting))
        return has_waited

    def wake(self) -> None:
        for task in list(self._waiting):
            task.wake()

    def are_kept(self) -> bool:
        return True

    def give_back(self, keeps_place: bool) -> None:
        while self._joined:
            self._rooms.leave(self, self._joined.pop())
