"""The storage that an event is given, and its form on one machine. `cluster/storage.py` has the other."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Protocol

from kavach.agents.settings import Settings
from kavach.agents.stores.closed_requests import ClosedRequest, Fate
from kavach.agents.stores.closing import losing_track
from kavach.agents.stores.rows import DAY_MS, KEPT_FOR_MS, ApprovalRow, EventRow, Expire, Remove, Setting
from kavach.agents.stores.wakes import Wakes
from kavach.agents.stores.write_queue import DiskWriteQueue, WriteQueue
from kavach.agents.wait import Wait
from kavach.agents.wording import duration
from kavach.interp.machine import current_machine
from kavach.interp.tasks.clock import NS_PER_MS
from kavach.interp.tasks.tasks import in_thread

if TYPE_CHECKING:
    from kavach.agents.stores.folder import Folder
    from kavach.agents.stores.postgres import PostgresStore
    from kavach.agents.stores.state_entries import StateEntries

Spans = Mapping[tuple[str, str], int]
"""The windows of some rolling totals, in milliseconds, by the total's name and key."""

_NOTICED_SET_BACK_MS = 60_000


class AgentStorage(Protocol):
    """Where a running event writes, and the clock that it goes by."""

    requests: WriteQueue  # also of conversations and of the audit log
    events: WriteQueue  # and their journals
    is_stored: bool  # whether `requests` outlast the process
    is_durable: bool  # whether `events` do
    identity: str  # which no other store has
    ids: Iterator[int]  # for rows that need no pretty number
    wakes: Wakes
    shared: PostgresStore | None = None  # the store, in a cluster
    has_orders: bool = True  # whether an operator's order may be in the store, as far as this process has seen
    attempt: int = 0  # the fence under which it writes there

    @property
    def damage(self) -> str:
        """Empty unless its store has turned out to be damaged since it was opened."""
        return ""

    @property
    def states(self) -> StateEntries:
        """The entries of the agent's `state` maps."""
        from kavach.agents.stores.state_entries import StateEntries

        return StateEntries(self.requests)

    def now(self) -> int:
        """The time in milliseconds, which never goes back."""

    def saw(self, moment: int) -> None:
        """A stored time that `now` must not be before."""

    def together(self) -> AbstractContextManager[object]:
        """The writes inside are committed together. No task may wait in here."""
        return self.requests.together()

    def weighing(self, spans: Spans) -> AbstractContextManager[object]:
        """Like `together`, and meanwhile nobody else can reserve from these totals."""
        return self.requests.together()

    def wait_for_services(self, rest: Callable[[Wait | None], None]) -> None:
        """Comes before each call, and returns once the servers that it needs are there. One machine needs none."""
        return


class LocalStorage(AgentStorage):
    """The storage of an agent on one machine. What its settings do not keep on disk is kept in memory."""

    def __init__(self, name: str, settings: Settings, temporary: bool, stand_in: WriteQueue | None = None) -> None:
        self._name = name
        self._machine = current_machine()
        self._folder: Folder | None = None
        self.disk: WriteQueue | None = None
        self.memory = WriteQueue()
        self.wakes = Wakes()
        stored: dict[str, str] = {}
        if stand_in or (settings.has_folder and not temporary):
            self.disk = stand_in or self._open(settings.folder)
            stored = dict(self.disk.find(Setting))
        self.requests = self.disk or self.memory
        self.events = self.requests if settings.journal else self.memory
        self.totals = self.disk if settings.state else None
        self.is_stored, self.is_durable = self.disk is not None, self.events is self.disk
        self.identity = stored.get("identity") or os.urandom(16).hex()
        self.last_event = int(stored.get("events", 0))
        self._ahead = int(stored.get("clock", 0)) - self._machine.clock.monotonic_ms()
        self._warned = False
        self.is_closed = False
        self.longest_within = 0  # of the histories that its rules read
        self._next_expiry = 0
        run = int(stored.get("runs", 0)) + 1
        self.ids = count(run << 36)
        if self.disk:
            self.disk.write(Setting("runs", str(run)))
            if not self.is_durable:  # their events are forgotten; those of a journal that was turned off are not
                self._drop_orphans(self.disk)

    def _open(self, path: str) -> WriteQueue:
        from kavach.agents.stores.folder import Folder

        self._folder = in_thread(lambda: Folder(path))
        try:
            return DiskWriteQueue(self._folder.open_store())
        except BaseException:
            self._folder.release()
            raise

    def _drop_orphans(self, disk: WriteQueue) -> None:
        orphans = [request for request in disk.find(ApprovalRow) if not disk.find(EventRow, id=request.event)]
        started = {closed.event for closed in disk.find(ClosedRequest, fate=Fate.STARTED)}
        lost = [losing_track(event=event) for event in started if not disk.find(EventRow, id=event)]
        disk.write(*[Remove(ApprovalRow, "id", request.id) for request in orphans], *lost)

    def now(self) -> int:
        """When the clock is set back, this goes on from where it was."""
        clock = self._machine.clock
        elapsed = clock.elapsed_ns() // NS_PER_MS
        lead = self._ahead - (clock.now_ms() - elapsed)
        if lead < 0:
            self._ahead -= lead
        elif lead > _NOTICED_SET_BACK_MS and not self._warned and not clock.virtual:
            self._warned = True
            self._machine.console.write_error(
                f"warning: the clock is {duration(round(lead, -3))} behind the last time that agent `{self._name}` "
                "saw, so its limits and waits go on from that later time\n"
            )
        return self._ahead + elapsed

    @property
    def damage(self) -> str:
        return str(getattr(self.disk.store, "damage", None) or "") if self.disk else ""

    @cached_property
    def states(self) -> StateEntries:
        from kavach.agents.stores.state_entries import StateEntries

        return StateEntries(self.totals or self.memory)

    def new_event(self) -> int:
        """A number that this store has never given out."""
        self.last_event += 1
        if self.disk:
            now = self.now()
            self.disk.write(Setting("events", str(self.last_event)), Setting("clock", str(now)))
            if now >= self._next_expiry:
                self._next_expiry = now + DAY_MS // 24
                self.disk.write(Expire(now - KEPT_FOR_MS, self.longest_within))
        return self.last_event

    def saw(self, moment: int) -> None:
        self._ahead = max(self._ahead, moment - self._machine.clock.monotonic_ms())

    def close(self) -> None:
        self.is_closed = True
        self.memory.close()
        try:
            if self.disk:
                self.disk.close()
        finally:
            if self._folder:
                self._folder.release()
