"""A write queue that behaves as `DiskWriteQueue` does, with timers of the virtual clock in place of its thread."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import Change, EventRow, Setting, Update
from kavach.agents.stores.running import ParkedSender
from kavach.agents.stores.sqlite import SqliteStore
from kavach.agents.stores.write_queue import WriteQueue
from kavach.interp.tasks.clock import NS_PER_MS
from kavach.interp.tasks.tasks import Line, current
from tests.simulator.world import World


def new_store(identity: str) -> SqliteStore:
    """It is in memory, and stands for the file."""
    store = SqliteStore()
    store.commit([Setting("identity", identity)])
    return store


class SimulatedQueue(WriteQueue):
    """Writes are committed in groups a little later. Until then `find` does not see them, and a kill loses them."""

    def __init__(self, world: World, folder: str, store: SqliteStore) -> None:
        self.store, self._folder = store, folder
        self._world = world
        self._scheduler = current().scheduler
        self._queue: deque[tuple[Change, ...]] = deque()
        self._committed = 0
        self._groups = 0
        self._is_committing = False
        self._waiting = Line()  # each task brings how far it needs the queue committed
        self._actions: deque[tuple[int, Callable[[], None]]] = deque()

    def write(self, *changes: Change) -> None:
        match changes:
            case [EventRow(id=id, parked_until=until)] if until:
                self._world.begin("parking", f"{self._folder}-{id}")
            case [ParkedSender(sender=id, store=store)]:
                self._world.begin("parking behind another agent", f"{store}-{id}")
            case [EventRow(id=id), Update()]:
                self._world.begin("waking", f"{self._folder}-{id}")
        self._queue.append(changes)
        self.written += 1
        self._world.moment()
        self._call()

    @contextmanager
    def together(self) -> Iterator[None]:
        self._groups += 1
        try:
            yield
        finally:
            self._groups -= 1

    def sync(self) -> None:
        self._fail_if_killed()
        if self._committed < self.written:
            current().suspend(self._waiting, self.written)
        else:
            self._settle()

    def flush(self, written: int) -> None:
        assert not self._groups, "a flush would commit a part of the writes that belong together"
        if self._committed < written:
            self._commit(self.written)
            self._fail_if_killed()
            self._settle()

    def then(self, action: Callable[[], None]) -> None:
        self._actions.append((self.written, action))

    def close(self) -> None:
        self.flush(self.written)

    def _later(self, action: Callable[[], None]) -> None:
        self._scheduler.set_timer(self._world.chance.randint(1, 3) * NS_PER_MS, action)

    def _call(self) -> None:
        if self._queue and not self._is_committing and not self._world.is_killed:
            self._is_committing = True
            self._later(self._begin)

    def _begin(self) -> None:
        """A commit holds what was queued when it began."""
        reached = self.written

        def end() -> None:
            self._commit(reached)
            self._is_committing = False
            self._settle()
            self._call()

        self._later(end)

    def _commit(self, reached: int) -> None:
        self._world.moment()
        if self._committed < reached and not self._world.is_killed:
            self.store.commit([change for _ in range(reached - self._committed) for change in self._queue.popleft()])
            self._committed = reached
        self._world.moment()

    def _settle(self) -> None:
        while self._actions and self._actions[0][0] <= self._committed:
            self._actions.popleft()[1]()
        for task, written in list(self._waiting.items()):
            if self._world.is_killed:
                task.interrupt(StoreError("the process was killed"))
            elif written <= self._committed:
                task.wake()

    def _fail_if_killed(self) -> None:
        if self._world.is_killed:
            raise StoreError("the process was killed")
