"""When one call takes its seats under `held` limits, and when it gives them back. `rooms.py` has the lines."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from kavach.agents.gate.gate import Gate
from kavach.agents.gate.rooms import LocalRooms, Rooms, Wanted, most_of, wanted_by
from kavach.agents.gate.rules import Claim, Reading, Refused, broken
from kavach.agents.gate.totals import Total, held_by
from kavach.agents.journal.step import Step
from kavach.agents.stores import StoreError
from kavach.interp.effects import Call, Handler
from kavach.interp.tasks.clock import NS_PER_MS
from kavach.interp.tasks.scheduler import Timer
from kavach.interp.tasks.tasks import current
from kavach.interp.values import Value

if TYPE_CHECKING:
    from kavach.agents.gate.histories.recall import Recall

_LONG_REST_NS = 1_000 * NS_PER_MS


class Seating:
    """The seats of a call that some `held` limit binds."""

    def __init__(self, gate: Gate, step: Step, rooms: Rooms, recall: Recall | None) -> None:
        self._gate = gate
        self._recall = recall
        self._held: tuple[list[Claim], list[str]] | None = None
        self._call = step.call
        self._rooms = rooms
        self._seats = rooms.seats_for(step, gate.storage.attempt)
        self._scheduler = step.caller.scheduler
        self._taken: list[Wanted] = []
        self._rest: Timer | None = None

    @classmethod
    def of(cls, gate: Gate, step: Step, reading: Reading) -> Seating | None:
        for name in held_by(reading.limits):
            rooms = gate.totals[name]
            assert not isinstance(rooms, Total)
            return cls(gate, step, rooms, reading.recall)
        return None

    @property
    def _holds(self) -> tuple[list[Claim], list[str]]:
        """They follow the call's histories until it has its seats."""
        if self._held is None or (self._recall and not self._taken):
            self._held = self._gate.reading(self._call, self._recall).holds()
        return self._held

    @property
    def broken(self) -> list[str]:
        """The reasons of the limits under which no wait would bring room."""
        claims, reasons = self._holds
        return reasons + [broken(claim.limit) for claim in claims if most_of(claim) < 1]

    @property
    def is_seated(self) -> bool:
        return bool(self._taken)

    def take(self, waits: bool) -> bool:
        """Says whether it had to wait. Raises `Refused` if it would be waiting for a call that may wait for it."""
        wanted, gate, rooms = wanted_by(self._holds[0], waits), self._gate, self._rooms
        if waits and isinstance(rooms, LocalRooms) and (full := [each for each in wanted if rooms.is_full(each)]):
            outer = {each.room for call in _around(gate) if call._rooms is rooms for each in call._taken}
            for each in [each for each in full if each.room in outer]:
                raise Refused(f"{each.refusal}, and it was made inside a call that holds room under that limit")
            if len(gate.steps) == 1:  # a crash is then no fault of this event's
                gate.journal.set_resting(True)
        has_waited = self._seats.take(wanted)
        self._taken = wanted
        return has_waited

    def are_kept(self) -> bool:
        return not self._taken or self._seats.are_kept()

    def step_aside(self) -> None:
        """Gives back the seats that it has, if any."""
        if self._taken:
            self.leave(keeps_place=False)

    def leave(self, keeps_place: bool) -> None:
        """Also leaves a line, unless a later run of its event is to go on from there."""
        self._taken = []
        self._end_rest()
        with suppress(StoreError):  # this process is then ending, and the seats of one that has ended are taken back
            self._seats.give_back(keeps_place)

    @contextmanager
    def aside_if_it_waits(self) -> Iterator[None]:
        """Gives the seats back as soon as the running task waits for anything in here."""
        task, scheduler = current(), self._scheduler
        timer = scheduler.set_timer(0, lambda: None if scheduler.running is task else self.step_aside())
        try:
            yield
        finally:
            scheduler.clear_timer(timer)

    def follow_event(self, is_resting: bool) -> None:
        """For a send. It is not in flight while the event that it began waits for long, as for a person."""
        if is_resting:
            self._rest = self._rest or self._scheduler.set_timer(_LONG_REST_NS, self.step_aside)
            return
        self._end_rest()
        if not self._taken:
            self.take(waits=False)

    def _end_rest(self) -> None:
        if self._rest:
            self._scheduler.clear_timer(self._rest)
        self._rest = None


class _Within:
    """An effect handler that passes every call on. It tells an event that is sent under it which calls it is inside."""

    def __init__(self, parent: Handler, seatings: list[Seating]) -> None:
        self.seatings = seatings
        self._parent = parent

    def perform(self, call: Call) -> Value:
        return self._parent.perform(call)


def _around(gate: Gate) -> list[Seating]:
    return gate.outside.seatings if isinstance(gate.outside, _Within) else []


def within(gate: Gate, seating: Seating | None, handler: Handler) -> Handler:
    """The effect handler for the implementation of a call."""
    if not (around := _around(gate)) and seating is None:
        return handler
    seatings = [each for each in [*around, seating] if each and each.is_seated]
    return _Within(handler, seatings) if seatings else handler
