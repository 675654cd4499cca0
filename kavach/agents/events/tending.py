"""Parks the events of an agent on one machine when they wait for long, and wakes them when their waits end.

All of it is done in rounds, one at a time. Whatever should wake an event is a row in the store: an answer, a signal
or its turn (`Woken`), the time (`parked_until`), the end of a pause, or news of the event that it sent
(`ParkedSender`). Only a round removes such a row, and not before the commit that unparks the event. So no crash loses a
wake, and none is lost that comes while its event is being parked.
"""

import json
from collections.abc import Iterable
from contextlib import suppress

from kavach.agents.context import AgentContext
from kavach.agents.events.cancelling import GRACE_MS
from kavach.agents.events.event import Event
from kavach.agents.events.parking import Parked, is_idle, parking, survives_a_stop
from kavach.agents.events.roster import Roster
from kavach.agents.events.tracked import Tracked
from kavach.agents.gate.gate import Resources
from kavach.agents.gate.gated_call import GatedCall
from kavach.agents.gate.rules import ToolRequest
from kavach.agents.journal.sources import has_other_version
from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import NEVER, PAUSED, WHOLE_AGENT, Change, Declared, EventRow, Order, Remove
from kavach.agents.stores.running import ParkedSender, Woken
from kavach.agents.stores.write_queue import WriteQueue
from kavach.agents.wait import WaitKind
from kavach.interp.machine import current_machine
from kavach.interp.tasks.clock import NS_PER_MS
from kavach.interp.tasks.scheduler import Timer
from kavach.interp.tasks.tasks import Task, current, detach, sleep

_POLL_MS = 100  # between two looks for what other processes have written
_IDLE_MS = 1_000  # the same, in a server whose agent has nothing to do: an operator may retry an event
_BUSY_MS = 10  # between two rounds, while more events are to be woken
_REST_MS = 3_000  # after which an event is parked
_MOST_RESTING = 200  # beyond which those that have rested longest are parked sooner
_MOST_WOKEN = 100  # for each reason, in a round
_MOST_LIVE = 1_000  # of the events that were woken
_MOST_SWEPT, _MOST_PASSED = 20, 500  # events that a round replays after a deploy, and that it looks at
_SWEPT = "swept"  # names the `Declared` row that says how far that has got


class Neighbours:
    """What the agents of one process know of each other. Get it from `machine.local`."""

    def __init__(self) -> None:
        self.tendings: list[Tending] = []
        self.awaited: dict[Task | None, Tracked] = {}  # the event that each call to an agent waits for


class Tending:
    """The rounds of one agent."""

    def __init__(self, resources: Resources, roster: Roster) -> None:
        machine, agent = current_machine(), resources.agent
        self._resources, self._roster = resources, roster
        self._storage, self._writes = resources.storage, resources.storage.requests
        self._context, self._neighbours = machine.local(AgentContext), machine.local(Neighbours)
        self._scheduler, self._outside = current().scheduler, current().handler
        self._polls = self._storage.is_stored and not agent.deployment.temporary and not machine.clock.virtual
        self.looks_when_idle = False
        self._timer: Timer | None = None
        self._timer_due = NEVER
        self._task: Task | None = None
        self._is_open = self._has_more = self._has_told_of_damage = False
        self._next_due = NEVER  # when the wait of a parked event ends
        self._woken: list[Tracked] = []  # by rounds, while they are in memory
        self._swept = NEVER  # the id up to which parked events have been tried on this program
        if self._storage.is_durable:
            stored = [json.loads(row.value) for row in self._writes.find(Declared, name=_SWEPT)]
            self._swept = next((id for version, id in stored if version == agent.version), 0)
        self._is_hurried = False  # a wait may have ended since the last round began
        roster.on_change, resources.approvals.on_answer = self._plan, self.look_soon
        self._storage.wakes.on_commit = self._hurry

    @property
    def is_sweeping(self) -> bool:
        return self._swept != NEVER

    def open(self) -> None:
        self._is_open = True
        self._neighbours.tendings.append(self)
        if self._storage.is_stored:
            self.look_soon()

    def close(self) -> None:
        if self._is_open:
            self._neighbours.tendings.remove(self)
        self._is_open = False
        if self._timer:
            self._scheduler.clear_timer(self._timer)

    def join(self) -> None:
        while self._task:
            self._task.join()

    def look_soon(self) -> None:
        self._look_in(0)

    def _hurry(self) -> None:
        self._is_hurried = True
        self.look_soon()

    def look_now(self) -> list[Tracked]:
        """Makes a round, and gives the events that it woke."""
        self.join()
        found: list[Tracked] = []
        if self._is_open and (self._storage.is_stored or self._is_hurried):
            self._begin(found)
            self.join()
        return found

    def _plan(self) -> None:
        resting = self._roster.resting
        if self._polls:
            self._look_in(_POLL_MS)
        if len(resting) > _MOST_RESTING:
            self._look_in(0)
        elif resting:
            self._look_in(next(iter(resting.values())) + _REST_MS - self._storage.now())

    def _look_in(self, ms: int) -> None:
        if self._is_open and (due := self._scheduler.clock.monotonic_ms() + ms) < self._timer_due:
            if self._timer:
                self._scheduler.clear_timer(self._timer)
            self._timer, self._timer_due = self._scheduler.set_timer(ms * NS_PER_MS, self._on_time, is_poll=True), due

    def _on_time(self) -> None:
        self._timer, self._timer_due = None, NEVER
        if self._task:
            self._has_more = True
        elif self._scheduler.ending is None:
            self._begin([])

    def _begin(self, found: list[Tracked]) -> None:
        self._task = detach(lambda: self._round(found), self._outside, scheduler=self._scheduler)
        self._task.on_end = self._end

    def _end(self, _: Task) -> None:
        self._task = None
        if self._context.is_closing:
            return
        if self._has_more or self._is_hurried:
            self._look_in(0 if self._is_hurried else _BUSY_MS)
        if self._next_due != NEVER:
            self._look_in(max(self._next_due - self._storage.now(), _BUSY_MS))
        if self._roster.resting or self._next_due != NEVER or any(map(_can_go_on, self._roster.live.values())):
            self._plan()  # otherwise no timer is left, and the scheduler can tell a deadlock
        elif self._polls and self.looks_when_idle:
            self._look_in(_IDLE_MS)

    def _round(self, found: list[Tracked]) -> None:
        is_hurried, self._is_hurried, self._has_more = self._is_hurried, False, False
        with suppress(StoreError):  # the next may do better, and each event that writes reports it
            orders = self._writes.find(Order) if self._storage.is_stored else []
            for order in [order for order in orders if order.event != WHOLE_AGENT]:
                self._cancel(order)
            found += self._wake_all(is_hurried, is_paused=any(order.event == WHOLE_AGENT for order in orders))
            if self._resources.audit:
                self._resources.audit.take_acts()
            sleep(0)  # in which the tasks go on whose requests have been answered
            if self._storage.is_durable:
                self._park()
                first = self._first(1, "parked_until", NEVER, state="unfinished")
                self._next_due = first[0].parked_until if first else NEVER
        if self._storage.damage and not self._has_told_of_damage:  # no event may be in memory to report it
            self._has_told_of_damage, name = True, self._resources.agent.name
            current_machine().console.write_error(f"error: agent `{name}` can do no more: {self._storage.damage}\n")
        if not self._polls and found:
            for other in self._neighbours.tendings:
                other.look_soon()

    def _cancel(self, order: Order) -> None:
        event = tracked.event if (tracked := self._roster.find(order.event)) else None
        if event is None or survives_a_stop(event) or self._storage.now() >= order.at + GRACE_MS:
            self._roster.cancel(order)
        else:
            self._has_more = True

    # Waking

    def _first(self, most: int, column: str, high: int, **equal: int | str) -> list[EventRow]:
        return self._writes.store.first(EventRow, most, column, 1, high, **equal)

    def _wake_all(self, is_hurried: bool, is_paused: bool) -> list[Tracked]:
        answers = self._writes.store.first(Woken, _MOST_WOKEN, "id", 0, NEVER)
        for woken in answers:
            self._resources.approvals.wake_in(woken.event)
            self._storage.wakes.wake_in(woken.event)
        if is_hurried and self._storage.events is not self._writes:
            self._wake_unjournaled()
        done: list[Change] = [Remove(Woken, "id", woken.id) for woken in answers]
        if self._context.is_closing:
            return []
        ids, news = [woken.event for woken in answers], self._news_of_sends()
        ids += [each.sender for _, each in news]
        self._has_more |= len(ids) >= _MOST_WOKEN
        if self._storage.is_durable:
            ids += self._due(is_paused)
            ids += [] if answers and self._polls else self._to_sweep(done)  # an approved call goes first
        found = self._wake(ids, done) if ids or done else []
        for writes, each in news:
            writes.write(Remove(ParkedSender, "id", each.id))
        for writes in {writes for writes, _ in news}:
            writes.flush(writes.written)
        return found

    def _wake_unjournaled(self) -> None:
        """With no journal, signals and turns are in a store in memory."""
        for woken in self._storage.events.find(Woken):
            self._storage.wakes.wake_in(woken.event)
            self._storage.events.write(Remove(Woken, "id", woken.id))

    def _news_of_sends(self) -> list[tuple[WriteQueue, ParkedSender]]:
        queues = [other._writes for other in self._neighbours.tendings if other._storage.is_durable]
        return [
            (writes, each)
            for writes in queues
            if writes is not self._writes and self._storage.is_durable
            for each in writes.store.first(ParkedSender, _MOST_WOKEN, "is_due", 1, 1, store=self._storage.identity)
        ]

    def _due(self, is_paused: bool) -> list[int]:
        """Not all at once, since an event takes memory until it ends or is parked.

        One that rests and could not be parked does not count, as it may be waiting for an event that is due.
        """
        soon = self._roster.resting
        self._woken = [each for each in self._woken if each.event and (not each.is_resting or each.row.id in soon)]
        room = max(min(_MOST_WOKEN, _MOST_LIVE - len(self._woken)), 0)
        due = self._first(room, "parked_until", self._storage.now(), state="unfinished")
        resumed = [] if is_paused else self._first(room, "parked_until", NEVER, parked_as=PAUSED)
        self._has_more |= room in (len(due), len(resumed))
        return [row.id for row in due + resumed]

    def _to_sweep(self, done: list[Change]) -> list[int]:
        """After a deploy each parked event is replayed once, so that it goes over to the new program if it can."""
        if not self.is_sweeping:
            return []
        version, looked = self._resources.agent.version, self._swept
        store, ids = self._writes.store, list[int]()
        if not looked and not has_other_version(store, version):
            self._swept = NEVER
            return []
        for _ in range(_MOST_PASSED // _MOST_SWEPT):
            rows = store.first(EventRow, _MOST_SWEPT - len(ids), "id", self._swept + 1, NEVER, state="unfinished")
            ids += [row.id for row in rows if row.parked_until and row.program != version]
            self._swept = rows[-1].id if rows else NEVER
            if not rows or len(ids) == _MOST_SWEPT:
                break
        self._has_more |= self.is_sweeping and not self._polls
        if ids or looked or self.is_sweeping:  # a store that one round gets through needs no record
            done.append(Declared(_SWEPT, json.dumps([version, self._swept])))
        return ids

    def _wake(self, ids: Iterable[int], done: list[Change]) -> list[Tracked]:
        writes, roster = self._writes, self._roster
        away = [id for id in dict.fromkeys(ids) if id not in roster.live] if self._storage.is_durable else []
        found = roster.wake(away)
        writes.write(*done)
        writes.sync()
        self._woken += found
        return found

    # Parking

    def _park(self) -> None:
        """A server that stops parks all that it can, since its next start has to replay the rest."""
        resting, now = self._roster.resting, self._storage.now()
        extra = len(resting) - _MOST_RESTING // 2 if len(resting) > _MOST_RESTING else 0
        extra = len(resting) if self._context.is_closing else extra
        chosen: list[tuple[Event, Parked]] = []
        told: set[WriteQueue] = set()
        for id in [id for place, (id, since) in enumerate(resting.items()) if place < extra or now - since >= _REST_MS]:
            del resting[id]  # it comes back when it next rests
            if (event := self._roster.live[id].event) is None or not event.is_resting:
                continue
            if not is_idle(event):
                resting[id] = now
            elif self._can_park(event) and (parked := parking(event, now)):
                chosen.append((event, parked))
                told |= self._leave_word(event)
        for writes in told:
            writes.flush(writes.written)
        if chosen:
            self._roster.park(chosen)
            self._has_more |= any(parked.state == PAUSED for _, parked in chosen)  # the pause may have just ended

    def _can_park(self, event: Event) -> bool:
        return event.has_waits and all(map(self._can_leave, event.calls.values()))

    def _can_leave(self, gated: GatedCall) -> bool:
        """Whether a round will see the end of its wait, and nothing in this process is still to answer it."""
        step = gated.step
        match step.wait.kind if step.wait else None:
            case WaitKind.TIMER | WaitKind.SIGNAL | WaitKind.OPERATOR:
                return True
            case WaitKind.PERSON:
                is_for_code = isinstance(step.call.detail, ToolRequest) and step.call.detail.announce
                return not is_for_code and self._resources.agent.deployment.ask_person is None
            case WaitKind.EVENT:
                return step.joins and (sent := self._neighbours.awaited.get(gated.task)) is not None and sent.is_parked
        return False

    def _leave_word(self, event: Event) -> set[WriteQueue]:
        """With the parked events that it waits for, so that it is woken when one of them is."""
        id, store = event.journal.row.id, self._storage.identity
        awaited = [sent for gated in event.calls.values() if (sent := self._neighbours.awaited.get(gated.task))]
        for sent in awaited:
            sent.writes.write(ParkedSender(f"{sent.row.id} {store} {id}", sent.row.id, store, id))
        return {sent.writes for sent in awaited}


def _can_go_on(tracked: Tracked) -> bool:
    event = tracked.event
    return event is not None and (not event.is_resting or event.has_waits or bool(event.deadlines))
