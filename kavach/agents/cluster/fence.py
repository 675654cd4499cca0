"""The store as one attempt may use it.

Every commit names the attempt's fence, and the database refuses it once a later attempt has claimed the event. An
intent is committed before its effect starts, so an attempt that has been replaced starts none.

A store that cannot be reached is waited for. The outcome of a call in flight is then stored when it is back, and the
call is in no doubt. A read that waits holds up the whole worker, which could start nothing anyway.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from decimal import Decimal
from functools import partial
from time import monotonic
from typing import Any, NamedTuple, TypeVar

from kavach.agents.cluster.leases import Lease
from kavach.agents.cluster.link import Link
from kavach.agents.stores import StoreError, Unreachable
from kavach.agents.stores.database import Session
from kavach.agents.stores.past_calls import Found
from kavach.agents.stores.postgres import PostgresStore, steps
from kavach.agents.stores.rows import Change, EventRow, R, Remove
from kavach.agents.stores.running import Hold
from kavach.agents.stores.storage import Spans
from kavach.agents.stores.write_queue import DiskWriteQueue

T = TypeVar("T")

_TRUSTED_SHARE = 0.8  # of a lease's time
_WEIGH = "SELECT * FROM @.weigh(%s, %s::text[], %s::bigint[], %s, %s)"


class Weight(NamedTuple):
    """A rolling total, as the database has added it up."""

    now: int
    amount: Decimal
    calls: int
    output: Decimal
    under_way: int
    held: Decimal


class Scale(NamedTuple):
    """How the database adds a total up."""

    lock: str  # the same for all totals that can share a tally, in any version of the program
    tallies: list[str]
    tiers: list[int]  # the spans to a thousandth of which their charges must stay exact


class Unless(NamedTuple):
    """What keeps a commit from being made: that an entry of a state has changed, or that an older change claims it."""

    id: str
    seen: str | None  # its value, if it had one
    since: int  # when the first try began
    claim_ms: int  # for how long younger changes are to wait, if this one loses


class FencedStore:
    """The store of one attempt, which the database lets write only until a later attempt claims the event."""

    def __init__(self, link: Link, store: PostgresStore, lease: Lease) -> None:
        self.version = lease.version  # which follows the event's row. Workers of that one come first for the event
        self.lost: StoreError | None = None  # why this attempt can write no more
        self.scales: dict[str, Scale] = {}  # by total
        self._link = link
        self.shared = store
        self._lease = lease
        self._commits = 0
        self._session: Session | None = None  # of a transaction that holds totals or histories
        self._confirmed = monotonic()

    @property
    def is_sure(self) -> bool:
        """Whether the last commit is so recent that the lease which it renewed cannot have run out."""
        return monotonic() - self._confirmed < self._link.heartbeat * _TRUSTED_SHARE

    def find(self, table: type[R], **equal: int | str) -> list[R]:
        return self._link.patiently(lambda: self.shared.find(table, **equal))

    def first(self, table: type[R], most: int, column: str, low: int, high: int, **equal: int | str) -> list[R]:
        return self._link.patiently(lambda: self.shared.first(table, most, column, low, high, **equal))

    def count(self, table: type[R], **equal: int | str) -> int:
        return self._link.patiently(lambda: self.shared.count(table, **equal))

    def read(self, sql: str, *values: int | str) -> list[tuple[Any, ...]]:
        return self._link.patiently(lambda: self.shared.read(sql, *values))

    def past_calls(self, history: str, key: str, since: int, seen: str) -> Found:
        read = partial(self.shared.past_calls, history, key, since, seen)
        return self._while_holding(read) if self._session else self._link.patiently(read)

    def stopped(self) -> int:
        return self._link.patiently(self.shared.stopped)

    def query(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        return self._link.patiently(lambda: self.shared.run(sql, *values))

    def commit(self, changes: Sequence[Change]) -> None:
        def apply(batch: str) -> bool:
            return self._commit_weighed(batch) if self._session else self._link.patiently(lambda: self._apply(batch))

        self._commit(changes, apply)

    def commit_unless(self, changes: Sequence[Change], unless: Unless) -> str:
        """Gives `done`, or why not: `changed` or `behind`."""
        answer = ""

        def apply(batch: str) -> bool:
            nonlocal answer
            sent, given = monotonic(), (self._lease.event, self._lease.fence, self._commits, self.version, batch)
            [(answer,)] = self.query(f"SELECT @.apply_if({', '.join(['%s'] * 9)})", *given, *unless)
            self._confirmed = sent
            self._commits += answer != "done"
            return bool(answer != "replaced")

        self._commit(changes, apply)
        return answer

    def _commit(self, changes: Sequence[Change], apply: Callable[[str], bool]) -> None:
        """`apply` says whether the attempt still has the event."""
        if self.lost:
            raise StoreError(*self.lost.args)
        for row in [change for change in changes if isinstance(change, EventRow) and change.id == self._lease.event]:
            self.version = row.program
        batch = steps(changes)
        self._commits += 1
        try:
            if not apply(batch):
                raise StoreError("another worker has taken it over, or it was dropped")
        except StoreError as error:
            self.lost = error
            raise

    def close(self) -> None:
        pass

    def locking(self, names: Collection[str]) -> AbstractContextManager[int]:
        """Holds these locks until the next commit, and gives the time. They come before those of any total."""
        locks, ordered = "@.take_lock(%s), " * len(names), sorted(names)
        return self._holding(
            lambda session: self.shared.run(f"SELECT {locks}@.now_ms()", *ordered, session=session)[0][-1]
        )

    def weighing(self, spans: Spans) -> AbstractContextManager[list[Weight]]:
        """Locks these totals until the next commit. All workers lock in the same order, so none waits in a circle."""

        def weigh(session: Session) -> list[Weight]:
            found = {
                (name, key): self.shared.run(_WEIGH, *self.scales[name], key, spans[name, key], session=session)[0]
                for name, key in sorted(spans, key=lambda total: (self.scales[total[0]].lock, total[1]))
            }
            return [Weight(*found[total]) for total in spans]

        return nullcontext(self._while_holding(weigh)) if self._session else self._holding(weigh)

    @contextmanager
    def _holding(self, lock: Callable[[Session], T]) -> Iterator[T]:
        """Begins a transaction with `lock`, which the next commit ends."""

        def begin() -> tuple[ExitStack, T]:
            with ExitStack() as stack:
                session = stack.enter_context(self.shared.database.session())
                session.run("BEGIN")
                found, self._session = lock(session), session
                return stack.pop_all(), found

        stack, found = self._link.patiently(begin)
        with stack:
            try:
                yield found
            finally:
                session, self._session = self._session, None
                if session:
                    with suppress(StoreError):  # it has only tidied
                        session.run("COMMIT")

    def _while_holding(self, work: Callable[[Session], T]) -> T:
        """It cannot be tried again, since the locks went with the transaction. So it ends the attempt if it fails."""
        assert self._session is not None
        try:
            return work(self._session)
        except Unreachable as error:
            self.lost = error
            raise

    def _apply(self, batch: str, session: Session | None = None) -> bool:
        self._confirmed = monotonic()
        given = self._lease.event, self._lease.fence, self._commits, self.version, batch
        return bool(self.shared.run("SELECT @.apply_as(%s, %s, %s, %s, %s)", *given, session=session)[0][0])

    def _commit_weighed(self, batch: str) -> bool:
        """It cannot be tried again, since the totals may have changed. But it may have been made."""
        session, self._session = self._session, None
        assert session is not None
        try:
            is_held = self._apply(batch, session)
            session.run("COMMIT")
        except Unreachable:
            session.close()
            sql = "SELECT 1 FROM @.leases WHERE event = %s AND fence = %s AND commits = %s"
            self.query("SELECT 1 FROM @.leases WHERE event = %s FOR SHARE", self._lease.event)  # waits for its end
            if not self.query(sql, self._lease.event, self._lease.fence, self._commits):
                raise
            return True
        return is_held


class FencedWriteQueue(DiskWriteQueue):
    """The write queue of one attempt."""

    store: FencedStore

    def sync(self) -> None:
        """A worker that froze between a commit and this return may have been replaced since, so it asks again."""
        super().sync()
        while not self.store.is_sure:
            self.write(Remove(Hold, "id", 0))
            super().sync()

    def commit_unless(self, unless: Unless, write: Callable[[], None]) -> str:
        """Commits what `write` writes, with all that is queued, or else drops it and its `then`s.

        No task gets a turn meanwhile.
        """
        with self._commit_lock, self._queue_lock:
            queued, actions = len(self._queue), len(self._actions)
            write()
            if (answer := self.store.commit_unless(self._queue, unless)) == "done":
                queued, self._committed = 0, self.written
            del self._queue[queued:]
            while answer != "done" and len(self._actions) > actions:
                self._actions.pop()
        return answer

    @contextmanager
    def weighing(self, spans: Spans) -> Iterator[list[Weight]]:
        """The writes inside are committed in the transaction that read these totals. No task may wait in here."""
        with self._commit_lock, self._queue_lock, self.store.weighing(spans) as weights:
            yield weights
            self.flush(self.written)

    @contextmanager
    def locking(self, names: Collection[str]) -> Iterator[int]:
        """The same for a transaction that holds these locks. A `weighing` may come inside, and then commits it."""
        with self._commit_lock, self._queue_lock, self.store.locking(names) as now:
            yield now
            self.flush(self.written)
