"""What an event is given in a cluster's store: its storage, its audit log and its conversations."""

import json
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import AbstractContextManager, contextmanager

from kavach.agents.audit.entries import Fields, as_line
from kavach.agents.audit.log import Collector
from kavach.agents.cluster.fence import FencedWriteQueue
from kavach.agents.cluster.leases import Lease, Leases
from kavach.agents.cluster.link import PAUSE, Link
from kavach.agents.cluster.states import SharedEntries
from kavach.agents.cluster.totals import SharedWindow
from kavach.agents.finished_call import VerdictKind
from kavach.agents.gate.cases import Cases
from kavach.agents.stores import Unreachable
from kavach.agents.stores.conversations import Conversations
from kavach.agents.stores.rows import Case, Entry, EventRow, Holder, PendingAuditRow, Remove
from kavach.agents.stores.running import Logged
from kavach.agents.stores.storage import AgentStorage, Spans
from kavach.agents.stores.wakes import Wakes
from kavach.agents.wait import Wait, WaitKind
from kavach.interp.machine import current_machine
from kavach.interp.tasks.tasks import sleep

Windows = MutableMapping[tuple[str, str], SharedWindow]  # by total and key
_WITHOUT_TEMPORAL_MS = 2_000  # after which an event that was let go of is tried again


def clock_from(now: int) -> Callable[[], int]:
    """A clock that goes on from this reading of the database's."""
    elapsed = current_machine().clock.monotonic_ms
    ahead = now - elapsed()
    return lambda: ahead + elapsed()


class ClusterStorage(AgentStorage):
    """The storage of one attempt on a worker. All is written under its fence, and the time is the database's."""

    is_stored = is_durable = True

    def __init__(
        self, writes: FencedWriteQueue, lease: Lease, link: Link, ids: Iterator[int], windows: Windows
    ) -> None:
        self.requests = self.events = self._writes = writes
        self.identity, self.ids, self.shared, self.attempt = lease.identity, ids, writes.store.shared, lease.fence
        self.has_orders = lease.has_orders
        self.weighed: Windows = {}
        self.wakes = Wakes(poll_ms=PAUSE * 1000)
        self._clock = clock_from(lease.now)
        self._link = link
        self._windows = windows

    @property
    def states(self) -> SharedEntries:
        return SharedEntries(self._writes, self.now)

    def now(self) -> int:
        return self._clock()

    def saw(self, moment: int) -> None:
        if moment > self.now():
            self._clock = clock_from(moment)

    def weighing(self, spans: Spans) -> AbstractContextManager[object]:
        return self._locked(spans) if spans else self.together()

    @contextmanager
    def _locked(self, spans: Spans) -> Iterator[None]:
        with self._writes.weighing(spans) as weights:
            self._clock = clock_from(max(weight.now for weight in weights))
            self.weighed.clear()
            for total, weight in zip(spans, weights, strict=True):
                self.weighed[total] = self._windows.setdefault(total, SharedWindow())
                self.weighed[total].set(weight)
            yield

    def wait_for_services(self, rest: Callable[[Wait | None], None]) -> None:
        """A call that cannot reach Temporal gives up its worker, since another worker may still reach it."""
        link = self._link
        while True:
            try:
                link.reach_temporal()
                break
            except Unreachable as error:
                link.note(link.temporal, error)
                rest(Wait(WaitKind.SERVICE, self.now() + _WITHOUT_TEMPORAL_MS))
                sleep(PAUSE)
                rest(None)
        link.note(link.temporal, None)


class SharedAudit:
    """The audit log as a table of the store, so an entry is committed with the outcome that it tells of."""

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

    def record(self, fields: Fields, verdict: VerdictKind, replacing: int | None) -> None:
        entry = Logged(replacing or next(self._ids), json.dumps(fields))
        self._writes.write(*([Remove(PendingAuditRow, "id", replacing)] if replacing else []), entry)
        if collector := self._collector:
            self._writes.then(lambda: collector.send(fields, verdict, as_line(fields, self._format)))

    def trouble(self) -> None:
        return None

    def take_acts(self) -> None:
        """Here an operator commits straight to the log."""


class SharedConversations(Conversations):
    """Conversations in a cluster. The store keeps the line, and wakes the event whose turn has come."""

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


class SharedCases(Cases):
    """Cases in a cluster, where any worker may have made one, or may have died with a call under way."""

    def __init__(
        self, writes: FencedWriteQueue, link: Link, leases: Leases, has_gap: bool, changed: Callable[[], None]
    ) -> None:
        super().__init__(writes, False, changed)
        self._may_have_gap = has_gap
        self._store, self._link, self._leases = writes.store, link, leases

    def awaits_filing(self, row: EventRow, entry: Entry) -> bool:
        """Its own next attempt files it. Until then its worker may yet come back, with its outcome."""
        lost = [each for each in self._link.patiently(lambda: self._leases.cut_off(entry.name)) if each.event != row.id]
        facts = [(column, getattr(entry, column)) for column in ("same", "exact", "conversation")]
        return any(value and getattr(each, column) == value for each in lost for column, value in facts)

    def get(self, id: str) -> Case | None:
        """Waits for a transaction that has changed it, whose release of the waiting calls may have come too early."""
        self._writes.flush(self._written)
        found = self._store.query(f"SELECT {', '.join(Case._fields)} FROM @.cases WHERE id = %s FOR SHARE", id)
        return Case(*found[0]) if found else None

    def may_have(self, row: EventRow, entry: Entry) -> bool:
        return True

    def _look(self, row: EventRow, entry: Entry, ids: set[str], can_be_in_doubt: bool) -> list[Case]:
        sql = f"""
            SELECT {", ".join(Case._fields)} FROM @.cases
            WHERE scope = %s OR id = ANY (%s::text[]) OR same = %s OR exact = %s OR conversation = %s
            OR (state = 'open' AND name = %s AND shape <> %s)"""
        alike = [each if each and can_be_in_doubt else None for each in (entry.same, entry.exact, entry.conversation)]
        return [
            Case(*found) for found in self._store.query(sql, row.case_scope, list(ids), *alike, entry.name, entry.shape)
        ]
