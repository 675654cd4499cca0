"""A command's visit to a store, on the virtual clock."""

from collections.abc import Callable

from kavach.agents.stores.rows import Entry, EventRow, Order
from kavach.agents.stores.sqlite import SqliteStore
from kavach.host.operator.in_folder import FolderVisit
from kavach.interp.errors import Cancelled
from tests.simulator import facts
from tests.simulator.world import World

_LOOK_MS, _MOST_LOOKS = 250, 80


class SimulatedVisit(FolderVisit):
    """Where a real command would wait for the agent on the real clock, it waits on the virtual one, or not at all."""

    def __init__(
        self, world: World, folder: str, store: SqliteStore, is_live: bool, poll: Callable[[], None] = lambda: None
    ) -> None:
        super().__init__(folder, store, is_live)
        self.now, self._world, self._poll = world.now, world, poll

    def under_way(self, event: int | None = None) -> list[Entry]:
        return []

    def carry_out(self, order: Order) -> None:
        world, origin = self._world, self._world.origin(f"{self.place}-{order.event}")
        world.note(facts.Cancelling(origin))
        for look in range(_MOST_LOOKS + 1):
            if not (self.is_live and self.store.find(Order, event=order.event)):
                break
            assert look < _MOST_LOOKS, f"the agent does not carry out the cancel of {origin}"
            world.wait(world.chance.randint(1, 100))  # until the agent next looks
            self._poll()
            world.wait(_LOOK_MS)
        if world.is_killed:
            raise Cancelled
        self._poll()
        super().carry_out(order)
        if self.store.find(EventRow, id=order.event, state="cancelled"):
            world.note(facts.Cancelled(origin))
