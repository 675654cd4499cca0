"""The unfinished events of an agent on one machine: those in memory, and the parked ones that someone holds."""

from collections import deque
from collections.abc import Callable, Sequence
from weakref import WeakValueDictionary

from kavach.agents import confined_senders
from kavach.agents.ending import Ending
from kavach.agents.events.cancelling import carried_out, senders_are_due
from kavach.agents.events.event import Event
from kavach.agents.events.parking import Parked, park
from kavach.agents.events.recovery import revive, stored_ending
from kavach.agents.events.tracked import Tracked
from kavach.agents.gate.gate import Resources
from kavach.agents.journal.sources import drop_if_unneeded
from kavach.agents.masking import Masks, Shown
from kavach.agents.stores.rows import SENDER_UNKNOWN, EventRow, Order
from kavach.agents.wording import one_line
from kavach.interp.errors import Failure
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import current

_MOST_KEPT_STREAMS = 100  # of parked events that nobody follows, for a client that comes late


class Roster:
    """Runs, parks and cancels events, and sees to it that each has one `Tracked`, and at most one run at a time."""

    def __init__(self, resources: Resources) -> None:
        self.live: dict[int, Tracked] = {}
        self.keyed: dict[tuple[str, str | None], Tracked] = {}  # the live ones, by handler and key
        self.resting: dict[int, int] = {}  # since when, the longest first. One may have gone on since
        self.reports_failures = False  # of events that nobody waits for
        self.on_change: Callable[[], None] = lambda: None  # an event has begun to run, or to rest
        self._resources = resources
        self._storage, self._writes = resources.storage, resources.storage.events
        self._console = current_machine().console
        self._outside = current().handler
        self._starter_confined = confined_senders.of_running_code()
        self._parked: WeakValueDictionary[int, Tracked] = WeakValueDictionary()
        self._streams: deque[Tracked] = deque(maxlen=_MOST_KEPT_STREAMS)

    def all(self) -> list[Tracked]:
        return [*self.live.values(), *self._parked.values()]

    @property
    def queued(self) -> list[Event]:
        """Those that wait for their turn, and are soon to be parked."""
        return [event for id in self.resting if (event := self.live[id].event) and event.is_queued]

    def find(self, id: int) -> Tracked | None:
        return self.live.get(id) or self._parked.get(id)

    def give_key(self, tracked: Tracked, key: str) -> None:
        tracked.give_key(key)
        if tracked.event:
            self.keyed[tracked.row.handler, key] = tracked

    def tracked(self, row: EventRow) -> Tracked:
        """For an event that is live or parked."""
        return self.find(row.id) or self._parked.setdefault(row.id, Tracked(row, self._writes))

    def add(self, event: Event, tracked: Tracked | None = None) -> Tracked:
        row, event.on_end, event.on_rest = event.journal.row, self._ended, self._rests
        self.live[row.id] = tracked = tracked or Tracked(row, self._writes)
        tracked.attach(event)
        if row.once is not None:
            self.keyed[row.handler, row.once] = tracked
        self.on_change()
        return tracked

    def wake(self, ids: Sequence[int]) -> list[Tracked]:
        """Replays those that are parked. Their open requests are not announced again."""
        if ids:
            self._writes.flush(self._writes.written)
        rows = [row for id in ids for row in self._writes.find(EventRow, id=id) if row.parked_until]
        found = [self.revive(row) for row in rows]
        if any(tracked.ending for tracked in found):  # or a sender would find its row still parked, and wait for ever
            self._writes.flush(self._writes.written)
        for tracked in found:
            for requests in tracked.event.journal.requests.values() if tracked.event else ():
                self._resources.approvals.announced.update([each.id for each in requests if not each.answer])
            if self.reports_failures and not tracked.followers:
                self.warn(tracked)
        return found

    def revive(self, row: EventRow) -> Tracked:
        """Replays an event that is not in memory, and all of whose writes have been committed."""
        tracked, was_parked = self.tracked(row), bool(row.parked_until)
        for order in self._writes.find(Order, event=row.id) if row.ended is None else ():
            self.cancel(order)
            return tracked
        row = row._replace(parked_until=0, parked_as="")
        if row.confined == SENDER_UNKNOWN:
            row = row._replace(confined=self._starter_confined)
        if was_parked:
            self._writes.write(row, senders_are_due(row.id))
        task = current()
        before, task.handler = task.handler, (tracked.outside or self._outside) if was_parked else task.handler
        try:
            found = revive(self._resources, row)
        finally:
            task.handler = before
        del self._parked[row.id]
        if not isinstance(found, Event):
            self._resources.conversations.release_of(row.id)
            tracked.detach(found, row)
            return tracked
        found.was_parked = was_parked
        if row.token and not row.origin and row.ended is None:  # its client may come back for what it says
            tracked.stream()
        return self.add(found, tracked)

    def park(self, chosen: Sequence[tuple[Event, Parked]]) -> None:
        """Their rows are committed before any task can ask for one of them."""
        for event, _ in chosen:
            event.suspend()
        for event, _ in chosen:
            park(event)
        for event, parked in [(event, parked) for event, parked in chosen if event.ending is None]:
            event.journal.save(parked_until=parked.until, parked_as=parked.state)
            self._parked[event.journal.row.id] = tracked = self._remove(event)
            tracked.detach()
            tracked.outside = event.gate.outside
            if tracked.past:
                self._streams.append(tracked)
        self._writes.flush(self._writes.written)

    def cancel(self, order: Order) -> None:
        """Unless its event has ended by itself."""
        writes, tracked = self._storage.requests, self.find(order.event)
        if tracked and (event := tracked.event):
            park(event)
            if event.ending is None:
                self._parked[order.event] = self._remove(event)
                tracked.detach()
        writes.flush(writes.written)
        self._resources.cases.change(*carried_out(writes.find, order, self._storage.now()))
        for version in {row.program for row in writes.find(EventRow, id=order.event)} - {self._resources.agent.version}:
            drop_if_unneeded(writes, version)
        writes.flush(writes.written)
        self._resources.conversations.release_of(order.event)
        if tracked := self._parked.pop(order.event, None):
            row = next(iter(writes.find(EventRow, id=order.event)), tracked.row)
            tracked.detach(stored_ending(self._resources.agent, row, bool(self._resources.cases.open_in(row.id))), row)

    def warn(self, tracked: Tracked) -> None:
        """Of an event that has failed, since nobody may be waiting to hear of it."""
        if (ending := tracked.ending) and ending.outcome.problem:
            warning = ending.warning(self._resources.agent, tracked.row, _words(ending, tracked.masks))
            self._console.write_error(f"warning: {one_line(warning) if tracked.row.origin else warning}\n")

    def _rests(self, event: Event, is_new: bool) -> None:
        id = event.journal.row.id
        if self._storage.is_durable and (is_new or id not in self.resting):
            self.resting.pop(id, None)
            self.resting[id] = self._storage.now()
            self.on_change()

    def _remove(self, event: Event) -> Tracked:
        row = event.journal.row
        self.keyed.pop((row.handler, row.once), None)
        self.resting.pop(row.id, None)
        return self.live.pop(row.id)

    def _ended(self, event: Event) -> None:
        tracked, ending = self._remove(event), event.ending
        tracked.detach(ending)
        self._resources.conversations.release_of(event.journal.row.id)
        if not (self.reports_failures and ending and ending.outcome.problem):
            return
        if tracked.row.origin:
            current().shielded(lambda: self.warn(tracked))
        elif not (tracked.followers or ending.panic):
            words = current().shielded(lambda: _words(ending, event.masks))
            self._console.write_error(f"error in a task nobody waited for: {words} (event {event.id})\n")


def _words(ending: Ending, masks: Masks | None) -> str:
    assert isinstance(ending.outcome.problem, Failure)
    return Shown("", [], [], masks).result(ending.outcome.problem.error)
