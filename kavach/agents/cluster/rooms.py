"""The rooms of `held` limits, which all workers share. The store keeps the lines: see `stores/postgres_rooms.sql`.

A call that waits for long gives up its worker, and keeps its place. The store wakes its event when its turn has come.
"""

import json
from collections.abc import Iterator
from contextlib import suppress

from kavach.agents.cluster.fence import FencedStore
from kavach.agents.gate.rooms import STALLED_MS, Seats, Wanted, report_stall
from kavach.agents.journal.step import Step
from kavach.agents.stores import StoreError
from kavach.agents.stores.database import escaped
from kavach.agents.stores.postgres import PostgresStore
from kavach.agents.wait import Wait, WaitKind
from kavach.interp.machine import current_machine
from kavach.interp.tasks.clock import NS_PER_MS
from kavach.interp.tasks.scheduler import Timer
from kavach.interp.tasks.tasks import Line, current

_LOOK_NS = 100 * NS_PER_MS
_IN_PLACE_NS = 1_000 * NS_PER_MS  # for which a call near the front of a line keeps its worker
_NEAR = 8  # places from the front
_WAITING = """
    SELECT event, step FROM @.seats JOIN unnest(%s::bigint[], %s::text[]) AS mine (event, step) USING (event, step)
    WHERE NOT is_given"""
_SEATED = "SELECT place, event FROM @.seats WHERE total = %s AND key = %s AND is_given ORDER BY place"
_HAS_LINE = "SELECT FROM @.seats WHERE total = %s AND key = %s AND NOT is_given LIMIT 1"


class _Lookout:
    """Looks, in one query, for the turns of all calls that wait in this process for the rooms of one store."""

    def __init__(self, store: PostgresStore) -> None:
        self._store = store
        self._scheduler = current().scheduler
        self._waiting = Line()  # each task brings its event and step
        self._timer: Timer | None = None
        self._watched: set[tuple[str, str]] = set()

    def wait(self, event: int, step: str) -> None:
        self._timer = self._timer or self._scheduler.set_timer(_LOOK_NS, self.look)
        current().suspend(self._waiting, (event, step))

    def look(self) -> None:
        if self._timer:
            self._scheduler.clear_timer(self._timer)
        self._timer = None
        if calls := list(self._waiting.values()):
            with suppress(StoreError):  # the next look may do better
                still = set(self._store.run(_WAITING, *map(list, zip(*calls, strict=True))))
                for task in [task for task, call in self._waiting.items() if call not in still]:
                    task.wake()
        if self._waiting:
            self._timer = self._scheduler.set_timer(_LOOK_NS, self.look)

    def watch(self, room: tuple[str, str], agent: str) -> None:
        """Reports it if its line stands still. The calls in that may all have left this process by then."""

        def look(before: list[tuple[int, ...]] | None) -> None:
            self._watched.discard(room)
            with suppress(StoreError):
                if not self._store.run(_HAS_LINE, *room):
                    return
                if (seated := self._store.run(_SEATED, *room)) == before:
                    return report_stall(self._scheduler, room[0], [f"{agent}-{event}" for _, event in seated])
                self._watched.add(room)
                self._scheduler.set_timer(STALLED_MS * NS_PER_MS, lambda: look(seated))

        if room not in self._watched:
            look(None)


class _Lookouts(dict[str, _Lookout]):
    """Those of this process, by the store's name."""


class SharedRooms:
    """The rooms, as one attempt uses them."""

    def __init__(self, store: FencedStore, ids: Iterator[int]) -> None:
        lookouts, name = current_machine().local(_Lookouts), store.shared.name
        self.lookout = lookouts.get(name) or lookouts.setdefault(name, _Lookout(store.shared))
        self.store = store
        self.ids = ids

    def seats_for(self, step: Step, attempt: int) -> Seats:
        return _SharedSeats(self, step, attempt)


class _SharedSeats:
    """The seats of one call, which the store knows by its event and its step."""

    def __init__(self, rooms: SharedRooms, step: Step, attempt: int) -> None:
        self._rooms = rooms
        self._step = step
        self._names = step.entry.event, attempt, step.entry.key, next(rooms.ids)
        self._count = 0  # that it has
        self._may_have_any = attempt > 1  # an earlier attempt may have left it a place

    def take(self, wanted: list[Wanted]) -> bool:
        step, scheduler, lookout = self._step, current().scheduler, self._rooms.lookout
        if has_waited := bool(number := self._ask(wanted)):
            for each in wanted:
                lookout.watch(each.room, step.id.partition("-")[0])
            stays = _IN_PLACE_NS if number <= _NEAR else 0
            timer = scheduler.set_timer(stays, lambda: step.rest(Wait(WaitKind.ROOM)))
            try:
                while number:
                    lookout.wait(step.entry.event, step.entry.key)
                    number = self._ask(wanted)
            finally:
                scheduler.clear_timer(timer)
            step.rest(None)
        self._count = len(wanted)
        return has_waited

    def _ask(self, wanted: list[Wanted]) -> int:
        """Its number in a line, or 0 once it has every seat."""
        self._may_have_any = True
        rooms = json.dumps([{name: escaped(value) for name, value in each._asdict().items()} for each in wanted])
        [(number,)] = self._rooms.store.query(
            "SELECT @.take_seats(%s, %s, %s, %s, %s, %s)", *self._names, rooms, _NEAR + 1
        )
        if number is None:
            raise StoreError("another worker has taken it over, or it was dropped")
        return int(number)

    def are_kept(self) -> bool:
        sql = "SELECT count(*) FROM @.seats WHERE event = %s AND step = %s AND ticket = %s"
        event, _, step, ticket = self._names
        return self._rooms.store.query(sql, event, step, ticket) == [(self._count,)]

    def give_back(self, keeps_place: bool) -> None:
        if self._count or (self._may_have_any and not keeps_place):
            self._count, self._may_have_any = 0, False
            self._rooms.store.query("SELECT @.leave_seats(%s, %s, %s, %s)", *self._names)
            self._rooms.lookout.look()
