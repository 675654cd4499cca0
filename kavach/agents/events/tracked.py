"""An event on one machine as its senders and followers hold it, whether it is in memory or parked."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from kavach.agents.ending import Ending
from kavach.agents.events.event import Event
from kavach.agents.masking import Masks
from kavach.agents.past import Past
from kavach.agents.started import Activity, EventStatus, Piece
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import EventRow
from kavach.agents.stores.write_queue import WriteQueue
from kavach.interp.effects import Handler
from kavach.interp.tasks.tasks import Line, current, sleep


class Tracked:
    """One event through all its runs in this process. While it is parked, it has no `event`."""

    def __init__(self, row: EventRow, writes: WriteQueue) -> None:
        self.event: Event | None = None
        self.ending: Ending | None = None
        self.masks: Masks | None = None
        self.past: Past | None = None  # what it has said, if it streams
        self.outside: Handler | None = None  # once parked: through which a sender that waits sees its effects
        self.followers = 0
        self.writes = writes
        self._row = row
        self._line = Line()
        self._readers: tuple[Callable[[Piece], None], ...] = ()
        self._is_let_go = False

    @property
    def row(self) -> EventRow:
        return self.event.journal.row if self.event else self._row

    @property
    def is_parked(self) -> bool:
        return self.event is None and self.ending is None

    @property
    def is_resting(self) -> bool:
        return self.event.is_resting if self.event else self.ending is None

    @property
    def activity(self) -> Activity:
        if self.event:
            return self.event.activity
        return Activity.RUNNING if self.ending else parked_activity(self._row)

    def status(self) -> EventStatus:
        return EventStatus(self.row, self.activity, self.ending, self.masks)

    def attach(self, event: Event) -> None:
        self.event = event
        if self.past is not None:
            event.feed().join(self._hear)
        self.ask_again()

    def detach(self, ending: Ending | None = None, row: EventRow | None = None) -> None:
        """Its run is over. With no `ending` it is parked."""
        self.masks = self.event.masks if self.event and ending else None
        self._row, self.event, self.ending = row or self.row, None, ending
        self.ask_again()

    def let_go(self) -> None:
        """Its agent stops, so nobody is to wait for it any longer."""
        self._is_let_go = True
        self.ask_again()

    def give_key(self, key: str) -> None:
        if self.event:
            self.event.journal.save(once=key)
        else:
            self._row = self._row._replace(once=key)
            self.writes.write(self._row)

    def stream(self) -> None:
        """From here on its models are asked to stream, and what it says is kept."""
        if self.past is None:
            self.past = Past()
            if self.event:
                self.event.feed().join(self._hear)

    def follow(self, until: Callable[[], object], hear: Callable[[Piece], None] | None = None) -> None:
        """Waits for its end, or for `until`, which is asked now and whenever it begins or ceases to rest."""
        if hear:
            self.stream()
            for piece in self.past or ():
                hear(piece)
            self._readers += (hear,)
        self.followers += 1
        try:
            while not (self.ending or self._is_let_go or until()):
                if event := self.event:
                    event.wait(until)
                if self.event is event and not (self._is_let_go or (event and until())):
                    current().suspend(self._line)
        finally:
            self.followers -= 1
            self._readers = tuple(reader for reader in self._readers if reader != hear)

    def wait_until_stored(self) -> None:
        """Until its row is as safe as its agent can make it, or it has ended as not accepted. Raises `StoreError`."""
        if not self.event or self.event.is_accepted:
            self.writes.sync()
        while self.event and not self.event.is_accepted:
            sleep(0)  # the event's own task writes its row, and learns first whether that worked
            with suppress(StoreError):
                self.writes.sync()

    def settle(self) -> None:
        """Waits until it has ended, or waits only for people and timers."""
        if self.event:
            self.event.settle()

    def ask_again(self) -> None:
        if self.event:
            self.event.ask_again()
        for task in list(self._line):
            task.wake()

    def _hear(self, piece: Piece) -> None:
        if self.past is not None and not (self.event and self.event.is_repeating):
            self.past.add(piece)
            for reader in self._readers:
                reader(piece)


def parked_activity(row: EventRow) -> Activity:
    return Activity.SLEEPING if row.parked_as == "sleeping" else Activity.WAITING
