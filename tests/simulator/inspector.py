"""Looks into the stores of running agents, for events that an edit has stopped and for those that nothing wakes."""

from kavach.agents.stores.rows import PAUSED, WHOLE_AGENT, ApprovalRow, EventRow, Order
from kavach.agents.stores.sqlite import SqliteStore
from tests.simulator import facts
from tests.simulator.world import World

_TO_REPLAY_MS = 200  # in which an agent has tried its events after a start
_TO_WAKE_MS = 500


class Inspector:
    """The inspector of one history."""

    def __init__(self, world: World, stores: dict[str, SqliteStore]) -> None:
        self._world, self._stores = world, stores
        self._stopped: dict[str, str] = {}  # as last noted

    def after_start(self, is_deploy: bool) -> None:
        self._stopped = {}
        if is_deploy:
            self._world.wait(_TO_REPLAY_MS)

    def inspect(self) -> None:
        if overdue := self._overdue():
            self._world.wait(_TO_WAKE_MS)
            for event, why in sorted(overdue.items() & self._overdue().items()):
                self._world.note(facts.Overslept(event, why))
        stopped = {event: row.note for event, row, _ in self._unfinished() if "program has changed" in row.note}
        if stopped != self._stopped:
            self._stopped = stopped
            self._world.note(facts.Inspected(stopped))

    def _unfinished(self) -> list[tuple[str, EventRow, SqliteStore]]:
        stores = self._stores.items()
        return [
            (f"{f}-{row.id}", row, store) for f, store in stores for row in store.find(EventRow, state="unfinished")
        ]

    def _overdue(self) -> dict[str, str]:
        parked = [(event, row, store) for event, row, store in self._unfinished() if row.parked_until]
        return {event: why for event, row, store in parked if (why := self._why_over(row, store))}

    def _why_over(self, row: EventRow, store: SqliteStore) -> str:
        """Why the wait of a parked event is over. Empty if it is not."""
        if row.parked_until <= self._world.now:
            return "its time has come"
        if row.parked_as == PAUSED:
            return "" if store.find(Order, event=WHOLE_AGENT) else "the pause is over"
        requests = store.find(ApprovalRow, event=row.id)
        unanswered = {each.key for each in requests if not each.answer}
        is_left_over = unanswered and self._world.plan.has_model  # after a deploy, a tool's call may have been given up
        if {each.key for each in requests} - unanswered and not is_left_over:
            return "a call of it has all its answers"
        if row.parked_as == "sleeping" or requests:
            return ""
        claims, desk = self._world.claims, self._stores["desk"]
        events = desk.find(EventRow) if store is not desk else []
        sent = [each for each in events if claims.get(f"desk-{each.id}") == claims[f"front-{row.id}"]]
        return "" if any(each.parked_until for each in sent) else "it waits for no request and no parked event"
