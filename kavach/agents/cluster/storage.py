"""What an agent keeps, when it keeps it in a cluster's store: its books, its audit log and its conversations."""

from __future__ import annotations

import json
from collections.abc import Callable, Container, Iterator, MutableMapping
from contextlib import contextmanager

from kavach.agents.audit.entries import as_line
from kavach.agents.audit.log import Collector, Fields
from kavach.agents.cluster.fence import FencedWriteQueue
from kavach.agents.cluster.link import PAUSE, Link
from kavach.agents.cluster.totals import SharedWindow
from kavach.agents.gate.limits import SPANS
from kavach.agents.gate.rules import Claim
from kavach.agents.settings import Settings
from kavach.agents.stores import Unreachable
from kavach.agents.stores.conversations import Conversations
from kavach.agents.stores.rows import Holder, Logged, PendingAuditRow, Remove
from kavach.agents.stores.storage import AgentStorage
from kavach.agents.stores.write_queue import WriteQueue
from kavach.interp.tasks.tasks import sleep

Windows = MutableMapping[tuple[str, str], SharedWindow]  # by total and key
_WITHOUT_TEMPORAL_MS = 2_000  # after which an event that was let go of is tried again


class SharedStorage(AgentStorage):
    """All is in one ledger, and the time is the database's."""

    def __init__(self, name: str, settings: Settings, writes: WriteQueue, now: int) -> None:
        super().__init__(name, settings, temporary=True)
        self.disk = self.requests = self.events = self.totals = writes
        self.is_durable = True
        self.set_time(now)

    def set_time(self, now: int) -> None:
        self._ahead = now - self._machine.clock.monotonic_ms()

    def now(self) -> int:
        return self._ahead + self._machine.clock.monotonic_ms()


class AttemptStorage(SharedStorage):
    def __init__(
        self, name: str, settings: Settings, writes: FencedWriteQueue, now: int, link: Link, windows: Windows
    ) -> None:
        super().__init__(name, settings, writes, now)
        self.weighed: Windows = {}
        self._writes = writes
        self._link = link
        self._windows = windows

    @contextmanager
    def weighing(self, claims: list[Claim]) -> Iterator[None]:
        spans = {(c.limit.total, c.key): SPANS[c.limit.window] for c in claims if c.limit.window in SPANS}
        if not spans:
            with self.together():
                yield
            return
        with self._writes.weighing(spans) as weights:
            self.set_time(max(weight.now for weight in weights))
            self.weighed.clear()
            for total, weight in zip(spans, weights, strict=True):
                self.weighed[total] = self._windows.setdefault(total, SharedWindow())
                self.weighed[total].set(weight)
            yield

    def wait_for_services(self, rest: Callable[[bool, int | None], None]) -> None:
        """Other workers may still reach Temporal. So a call that cannot rests, and its event is let go of."""
        link = self._link
        while True:
            try:
                link.reach_temporal()
                break
            except Unreachable as error:
                link.note(link.temporal, error)
                rest(True, self.now() + _WITHOUT_TEMPORAL_MS)
                sleep(PAUSE)
                rest(False, None)
        link.note(link.temporal, None)


class SharedAudit:
    """The log is in the store, so an entry is committed with the outcome that it tells of."""

    def __init__(self, storage: AgentStorage, event: int, format: str, collector: Collector | None) -> None:
        self._writes = storage.requests
        self._ids = storage.ids
        self._event = event
        self._format = format
        self._collector = collector

    def begin(self, fields: Fields) -> int:
        self._writes.write(PendingAuditRow(id := next(self._ids), self._event, json.dumps(fields)))
        return id

    def withdraw(self, id: int) -> None:
        self._writes.write(Remove(PendingAuditRow, "id", id))

    def record(self, fields: Fields, replacing: int | None = None) -> None:
        entry = Logged(replacing or next(self._ids), json.dumps(fields))
        self._writes.write(*([Remove(PendingAuditRow, "id", replacing)] if replacing else []), entry)
        if collector := self._collector:
            self._writes.then(lambda: collector.send(fields, as_line(fields, self._format)))

    def trouble(self) -> None:
        return None

    def close(self) -> None:
        pass


class SharedConversations(Conversations):
    """The store keeps the line, and wakes the event whose turn has come."""

    writes: FencedWriteQueue

    def take_turn(self, wanted: Holder, rest: Callable[[bool], None]) -> None:
        self.writes.write(wanted)
        self.writes.sync()
        first = "SELECT token FROM @.holders WHERE conversation = %s ORDER BY place LIMIT 1"
        while self.writes.store.query(first, wanted.conversation) not in ([(wanted.token,)], []):
            rest(True)
            sleep(PAUSE)
        rest(False)

    def release(self, holder: Holder) -> None:
        self.writes.write(Remove(Holder, "token", holder.token))

    def release_all_but(self, events: Container[int]) -> None:
        """The store does so when a lease says that its event is over."""
