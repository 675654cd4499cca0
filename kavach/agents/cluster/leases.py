"""What a cluster knows of each event beside its rows: its workflow, its state, and the one attempt that may write it.

Every method blocks. The functions that they call are in `stores/postgres.sql`.
"""

import hmac
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from typing import NamedTuple, cast

from kavach.agents.stores.database import Session
from kavach.agents.stores.postgres import PostgresStore, schema_for, steps
from kavach.agents.stores.restored import GAP_RECORD
from kavach.agents.stores.rows import (
    ANY_TOKEN,
    DAY_MS,
    KEPT_FOR_MS,
    PAUSED,
    WHOLE_AGENT,
    Change,
    Entry,
    EventRow,
    Expire,
)
from kavach.agents.stores.turns import JoinLine
from kavach.interp.errors import PANIC_MARK

Next = float | str | None
"""What follows an attempt: the seconds until the next, the version of the program that should make it, or nothing."""

OVER = ("ended", "stopped")
RESTING = ("waiting", "sleeping")
_SIGNAL_AGAIN_MS = 5_000
_MOST_SIGNALS = 200
_COLUMNS = ", ".join([f"e.{name}" for name in EventRow._fields])
_STATE = """CASE
    WHEN l.state = 'running' AND @.time_left(l.renewed, l.patience) <= 0 THEN 'queued'
    WHEN l.state IN ('waiting', 'sleeping') AND EXISTS (SELECT FROM @.wakes w WHERE w.event = l.event) THEN 'queued'
    ELSE l.state END"""
_WAKE = (
    "INSERT INTO @.wakes (event, workflow, tried) SELECT event, workflow, {} FROM lease RETURNING id, event, workflow"
)

# The row is locked only so that it is read as the last attempt left it, which the claim may have waited for.
_CLAIM = f"""
    SELECT c.*, @.now_ms(), EXISTS (SELECT FROM @.orders),
        EXISTS (SELECT FROM @.declared WHERE name = '{GAP_RECORD}'), e.*
    FROM @.claim(%s, %s, %s, %s) c LEFT JOIN LATERAL (
        SELECT {_COLUMNS} FROM @.events e WHERE e.id = %s AND c.fence IS NOT NULL FOR SHARE
    ) e ON true"""


class LeasedEvent(NamedTuple):
    """An event's row, and what its lease says of it."""

    row: EventRow
    state: str  # "queued", "running", or one of `RESTING` or `OVER`
    fence: int
    in_doubt: bool
    version: str
    is_panic: bool
    why: str  # it stopped


class Wake(NamedTuple):
    """A signal that an event's workflow has yet to get."""

    id: int
    event: int
    workflow: str


class Lease(NamedTuple):
    """An attempt's right to write an event, and what the store held when it was claimed."""

    event: int
    fence: int
    version: str  # of the program that sent the event, or last got further with it
    streams: bool  # whether a client may follow it
    trace: str  # the sender's W3C headers, as JSON
    was_parked: bool
    identity: str  # the store's
    now: int
    has_orders: bool  # of an operator, for any event
    has_gap: bool  # which a restore has left
    row: EventRow | None


class Parting(NamedTuple):
    """How an attempt leaves its event."""

    state: str
    seconds: float | None = None  # until the next attempt, unless something wakes it
    is_panic: bool = False
    why: str = ""  # it stopped
    is_parked: bool = False


class Orphan(NamedTuple):
    """An event with no key of the program's, whose sender will not collect its result."""

    event: int
    key: str
    sender: int


class Leases:
    """The leases of one agent's events."""

    def __init__(self, store: PostgresStore) -> None:
        self.store = store
        self._run = store.run
        self.queue = f"kavach-{self._hashed('queue')}"

    def workflow(self, handler: str, key: str) -> str:
        """Whoever reads Temporal cannot tell the key from it, nor try guesses."""
        return f"kavach-{self._hashed(f'{handler} {key}')}"

    def _hashed(self, text: str) -> str:
        return hmac.digest(self.store.key.encode(), f"{self.store.first_name} {text}".encode(), "sha256").hex()[:40]

    # For senders

    def accept(
        self,
        row: EventRow,
        version: str,
        sender: int | None,
        streams: bool,
        trace: str,
        line: str | None = None,
        session: Session | None = None,
    ) -> Wake | None:
        """Numbers and stores an event, unless another has just taken its key. It joins the `line` of its turn."""
        given = {name: value for name, value in row._asdict().items() if name not in ("id", "began")}
        sql = f"""
            WITH lease AS (
                INSERT INTO @.leases (event, workflow, state, version, sender, streams, trace)
                VALUES (nextval('@.event_numbers'), %s, 'queued', %s, %s, %s, %s)
                ON CONFLICT (workflow) DO NOTHING RETURNING event, workflow
            ), afresh AS (
                DELETE FROM @.dropped WHERE workflow IN (SELECT workflow FROM lease)
            ), made AS (
                INSERT INTO @.events (id, began, {", ".join(given)})
                SELECT event, @.now_ms(){", %s" * len(given)} FROM lease
            ) {_WAKE.format("@.now_ms()")}"""
        lease = self.workflow(row.handler, row.once or ""), version, sender, streams, trace
        return self._queue_in(line, sql, *lease, *given.values(), session=session)

    def _queue_in(self, line: str | None, sql: str, *values: object, session: Session | None = None) -> Wake | None:
        """Runs a statement that queues an event. The line is locked first, so numbers are given out in its order."""
        if line is None:
            return next((Wake(*made) for made in self._run(sql, *values, session=session)), None)
        with nullcontext(session) if session else self.store.database.transaction() as session:
            self._run("LOCK TABLE @.leases IN ROW EXCLUSIVE MODE", session=session)  # before the line, as all do
            self._run("SELECT @.take_lock('line ' || %s)", line, session=session)
            wake = next((Wake(*made) for made in self._run(sql, *values, session=session)), None)
            if wake:
                self._run("SELECT @.apply(%s)", steps([JoinLine(wake.event, line)]), session=session)
        return wake

    def resume(
        self, leased: LeasedEvent, afresh: bool = False, resent: EventRow | None = None, line: str | None = None
    ) -> bool:
        """Queues an event that no worker has, unless it has run since. `afresh` takes its strikes away.

        `resent` has the arguments and confinements that a send gives it.
        """
        sql = f"""
            WITH lease AS (
                UPDATE @.leases SET state = 'queued', why = '', due = @.now_ms()
                WHERE event = %s AND fence = %s RETURNING event, workflow
            ), reopened AS (
                UPDATE @.events SET state = 'unfinished', ended = NULL, result = NULL, note = '', arguments = %s,
                    confined = coalesce(%s, confined), strikes = CASE WHEN %s THEN 0 ELSE strikes END
                WHERE id IN (SELECT event FROM lease)
            ) {_WAKE.format("0")}"""
        arguments, confined = (resent.arguments, resent.confined) if resent else (leased.row.arguments, None)
        return bool(self._queue_in(line, sql, leased.row.id, leased.fence, arguments, confined, afresh))

    def find(self, event: int) -> LeasedEvent | None:
        return next(iter(self._select("e.id = %s", event)), None)

    def with_key(self, key: str) -> list[LeasedEvent]:
        return self._select("e.once = %s", key)

    def stopped(self) -> list[LeasedEvent]:
        return self._select("l.state = 'stopped'")

    def _select(self, where: str, *values: object) -> list[LeasedEvent]:
        in_doubt = "EXISTS (SELECT FROM @.cases WHERE event = e.id AND state = 'open')"
        rows = self._run(
            f"SELECT {_STATE}, l.fence, {in_doubt}, l.version, l.why, {_COLUMNS}"
            f" FROM @.events e JOIN @.leases l ON l.event = e.id WHERE {where} ORDER BY e.id",
            *values,
        )
        return [LeasedEvent(EventRow(*row[5:]), row[0], row[1], row[2], row[3], *_read_why(row[4])) for row in rows]

    def states(self, events: Collection[int]) -> dict[int, tuple[str, int]]:
        """The state and the fence of each that exists."""
        sql = f"SELECT l.event, {_STATE}, l.fence FROM @.leases l WHERE l.event = ANY (%s::bigint[])"
        return {event: (state, fence) for event, state, fence in self._run(sql, list(events))}

    def unfinished(self) -> int:
        count: int = self._run("SELECT count(*) FROM @.events WHERE state = 'unfinished'")[0][0]
        return count

    def orphans(self) -> list[tuple[str, str, Orphan]]:
        """Each with its handler and digest. A live sender holds the advisory lock with its number."""
        sql = """
            SELECT e.handler, e.digest, e.id, e.once, l.sender FROM @.leases l JOIN @.events e ON e.id = l.event
            WHERE l.sender IS NOT NULL AND e.token IN ('', %s) AND pg_try_advisory_xact_lock_shared(l.sender)
            ORDER BY e.id"""
        rows = self._run(sql, ANY_TOKEN)
        return [(handler, digest, Orphan(*rest)) for handler, digest, *rest in rows]

    def left_by_a_server(self, row: EventRow) -> list[tuple[Orphan, str]]:
        """The events of the last day that equal this new one, and whose server has died. Each with its arguments."""
        sql = """
            SELECT e.id, e.once, l.sender, e.arguments FROM @.leases l JOIN @.events e ON e.id = l.event
            WHERE l.sender IS NOT NULL AND (e.handler, e.digest, e.token) = (%s, %s, %s) AND e.began > @.now_ms() - %s
            AND pg_try_advisory_xact_lock_shared(l.sender) ORDER BY e.id"""
        found = self._run(sql, row.handler, row.digest, row.token, DAY_MS)
        return [(Orphan(event, key, sender), arguments) for event, key, sender, arguments in found]

    def forget_receipts(self, sender: int) -> None:
        """Those of this sender, and of senders that have died."""
        receipts = """
            SELECT e.id FROM @.events e JOIN @.leases l ON l.event = e.id WHERE e.awaits_resend = 1
            AND l.state = 'ended' AND (l.sender = %s OR pg_try_advisory_xact_lock_shared(l.sender))"""
        self._remove(receipts, False, sender)

    def cut_off(self, name: str | None = None) -> list[Entry]:
        """The calls that were under way in attempts that are gone. An attempt files them with its first commit."""
        sql = f"""
            SELECT {", ".join([f"e.{column}" for column in Entry._fields])}
            FROM @.entries e JOIN @.leases l USING (event)
            WHERE e.doubt IN ('open', 'keyed') AND e.name = coalesce(%s, e.name)
            AND NOT (l.state = 'running' AND l.commits > 0 AND @.time_left(l.renewed, l.patience) > 0)"""
        return [Entry(*row) for row in self._run(sql, name)]

    def started(self) -> list[Entry]:
        """The entries that have no outcome yet, of the events that workers have."""
        sql = f"""
            SELECT {", ".join([f"e.{column}" for column in Entry._fields])}
            FROM @.entries e JOIN @.leases l USING (event)
            WHERE e.state = 'started' AND l.state = 'running' AND @.time_left(l.renewed, l.patience) > 0"""
        return [Entry(*row) for row in self._run(sql)]

    def end(self, event: int, changes: Callable[[EventRow], Sequence[Change]]) -> None:
        """Takes an event from any worker, and ends it with these changes, unless it has ended by itself."""
        taken = "UPDATE @.leases SET fence = fence + 1, state = 'running' WHERE event = %s RETURNING fence"
        with self.store.database.transaction() as session:
            self._run("SELECT FROM @.leases WHERE event = %s FOR UPDATE", event, session=session)
            for row in [row for row in self.store.find(EventRow, id=event) if row.ended is None]:
                [(fence,)] = self._run(taken, event, session=session)
                self._run("SELECT @.apply(%s)", steps(changes(row)), session=session)
                self._run("SELECT @.finish(%s, %s, 'ended', '', false, 0)", event, fence, session=session)
                self._run("SELECT @.wake(%s)", event, session=session)  # its workflow, which then ends
            self._run("DELETE FROM @.orders WHERE event = %s", event, session=session)

    def adopt(self, orphan: Orphan, sender: int) -> bool:
        """False if another has, or its own sender had only lost its connection."""
        sql = """
            UPDATE @.leases SET sender = %s WHERE event = %s AND sender = %s AND pg_try_advisory_xact_lock_shared(%s)
            RETURNING event"""
        return bool(self._run(sql, sender, orphan.event, orphan.sender, orphan.sender))

    def disown(self, key: str) -> None:
        """No later send is to take it up."""
        self._run("UPDATE @.leases SET sender = NULL WHERE event IN (SELECT id FROM @.events WHERE once = %s)", key)

    def dropped(self, handler: str, key: str) -> int | None:
        """The event that had this key, if it was dropped and no other has had the key since."""
        rows = self._run("SELECT event FROM @.dropped WHERE workflow = %s", self.workflow(handler, key))
        return rows[0][0] if rows else None

    def add_waiter(self, event: int, store: str, waiter: int) -> bool:
        """Its end will wake that event of that store. False if it is over already."""
        sql = """
            WITH lease AS (SELECT event FROM @.leases WHERE event = %s AND state NOT IN ('ended', 'stopped') FOR SHARE),
            added AS (INSERT INTO @.waiters SELECT event, %s, %s FROM lease ON CONFLICT DO NOTHING)
            SELECT event FROM lease"""
        return bool(self._run(sql, event, schema_for(store), waiter))

    def forget(self, key: str, keeps_receipt: bool = False) -> None:
        """Drops the event with this key, if it has ended. With `keeps_receipt`, one with an effect is only marked."""
        mark = "UPDATE @.events SET awaits_resend = 1 WHERE once = %s AND effects > 0 RETURNING id"
        if keeps_receipt and self._run(mark, key):
            return
        ended = "SELECT e.id FROM @.events e JOIN @.leases l ON l.event = e.id WHERE e.once = %s AND l.state = 'ended'"
        self._remove(ended, False, key)

    def drop(self, leased: LeasedEvent, changes: Sequence[Change] = ()) -> bool:
        """False if a worker has taken it since. Otherwise the `changes` are made too."""
        same = "SELECT event FROM @.leases WHERE event = %s AND fence = %s FOR UPDATE"
        with self.store.database.transaction() as session:
            if is_dropped := self._remove(same, True, leased.row.id, leased.fence, session=session):
                self._run("SELECT @.apply(%s)", steps(changes), session=session)
        return is_dropped

    def _remove(self, chosen: str, is_noted: bool, *values: object, session: Session | None = None) -> bool:
        sql = f"""
            WITH gone AS (DELETE FROM @.events WHERE id IN ({chosen}) RETURNING id),
            a AS (DELETE FROM @.entries WHERE event IN (SELECT id FROM gone)),
            b AS (DELETE FROM @.charges WHERE event <> 0 AND event IN (SELECT id FROM gone)),
            c AS (DELETE FROM @.requests WHERE event IN (SELECT id FROM gone)),
            noted AS (
                INSERT INTO @.dropped SELECT workflow, event, @.now_ms() FROM @.leases
                WHERE %s AND event IN (SELECT id FROM gone) ON CONFLICT DO NOTHING
            ) SELECT id FROM gone"""
        return bool(self._run(sql, *values, is_noted, session=session))

    def expire(self, longest_within: int = 0) -> None:
        self.store.commit([Expire(before := self.store.now() - KEPT_FOR_MS, longest_within)])
        self._run("DELETE FROM @.dropped WHERE at < %s", before)

    def set_aside(self, event: int) -> None:
        stopped = "SELECT event FROM @.leases WHERE event = %s AND state = 'stopped' FOR SHARE"
        self._run(f"UPDATE @.events SET state = 'aside' WHERE id IN ({stopped})", event)

    def keep(self, event: int) -> None:
        """Its client is given its id, and may listen from its next attempt on. So no later send takes it up."""
        sql = (
            "UPDATE @.leases SET streams = true, sender = NULL WHERE event = %s AND (NOT streams OR sender IS NOT NULL)"
        )
        self._run(sql, event)

    def news(self, event: int, after: int) -> list[tuple[int, str]]:
        sql = "SELECT place, pieces FROM @.news WHERE event = %s AND place > %s ORDER BY place"
        return [(place, pieces) for place, pieces in self._run(sql, event, after)]

    def versions(self) -> set[str]:
        """Those of the program that have a worker."""
        return {row[0] for row in self._run("SELECT version FROM @.versions WHERE @.time_left(renewed, patience) > 0")}

    def sent(self, wakes: list[Wake]) -> None:
        sql = """
            WITH sent AS (DELETE FROM @.wakes WHERE id = ANY (%s::bigint[]) RETURNING event)
            UPDATE @.leases SET state = 'queued', due = @.now_ms()
            WHERE event IN (SELECT event FROM sent) AND state = ANY (%s)"""
        self._run(sql, [wake.id for wake in wakes], list(RESTING))

    def refused(self, wake: Wake, why: str) -> None:
        self._run("UPDATE @.wakes SET refusal = %s WHERE id = %s", why, wake.id)

    def refusals(self, events: Collection[int]) -> list[str]:
        """Why Temporal refuses signals that these events wait for."""
        sql = "SELECT DISTINCT refusal FROM @.wakes WHERE event = ANY (%s::bigint[]) AND refusal <> '' ORDER BY 1"
        return [row[0] for row in self._run(sql, list(events))]

    # For workers

    def new_run(self) -> int:
        run: int = self._run("SELECT nextval('@.runs')")[0][0]
        return run

    def due(self) -> list[Wake]:
        """Signals that nobody else is sending, and new ones for events that were parked in a pause which is over."""
        sql = f"""
            WITH again AS (
                UPDATE @.wakes SET tried = @.now_ms() WHERE id IN (
                    SELECT id FROM @.wakes WHERE tried < @.now_ms() - {_SIGNAL_AGAIN_MS}
                    ORDER BY id LIMIT {_MOST_SIGNALS} FOR UPDATE SKIP LOCKED
                ) RETURNING id, event, workflow
            ), lease AS (
                UPDATE @.leases SET why = '' WHERE event IN (
                    SELECT event FROM @.leases l WHERE why = '{PAUSED}' AND state = 'waiting'
                    AND NOT EXISTS (SELECT FROM @.orders WHERE event = {WHOLE_AGENT})
                    AND NOT EXISTS (SELECT FROM @.orders o WHERE o.event = l.event)
                    LIMIT {_MOST_SIGNALS} FOR UPDATE SKIP LOCKED
                ) RETURNING event, workflow
            ), resumed AS ({_WAKE.format("@.now_ms()")})
            SELECT * FROM again UNION ALL SELECT * FROM resumed"""
        return [Wake(*row) for row in self._run(sql)]

    def claim(self, event: int, version: str, patience_ms: int, may_replace: bool) -> Lease | Next:
        [(fence, wait, *rest)] = self._run(_CLAIM, event, version, patience_ms, may_replace, event)
        if not fence:
            return wait / 1000 if wait else cast(str | None, rest[0])
        row, lease = rest[-len(EventRow._fields) :], rest[: -len(EventRow._fields)]
        return Lease._make([event, fence, *lease, row[0] and EventRow(*row)])

    def wake_overdue(self, after_ms: int) -> None:
        """Temporal may have lost their workflows. Or they are in a long queue, so each is woken less and less often."""
        sql = f"""
            WITH lease AS (
                UPDATE @.leases l SET due = @.now_ms() + least(@.now_ms() - began, 3600000) FROM @.events e
                WHERE e.id = event AND event IN (
                    SELECT event FROM @.leases WHERE state <> 'ended' AND due < (SELECT @.now_ms() - %s)
                    AND state <> 'stopped' AND (state <> 'running' OR @.time_left(renewed, patience) <= 0)
                    FOR UPDATE SKIP LOCKED
                ) RETURNING event, workflow
            ) {_WAKE.format("0")}"""
        self._run(sql, after_ms)

    def renew(self, run: int, version: str, patience_ms: int, fences: Mapping[int, int]) -> None:
        """A lease that is locked is being renewed by its commit."""
        sql = """
            WITH seen AS (
                INSERT INTO @.versions VALUES (%s, %s, @.now_ms(), %s)
                ON CONFLICT (run) DO UPDATE SET renewed = excluded.renewed
            ) UPDATE @.leases SET renewed = @.now_ms() WHERE event IN (
                SELECT event FROM @.leases JOIN unnest(%s::bigint[], %s::bigint[]) AS mine (event, fence)
                USING (event, fence) FOR UPDATE OF leases SKIP LOCKED
            )"""
        self._run(sql, run, version, patience_ms, list(fences), list(fences.values()))

    def finish(self, lease: Lease, parting: Parting) -> None:
        why, wait_ms = PANIC_MARK * parting.is_panic + parting.why, round((parting.seconds or 0) * 1000)
        values = lease.event, lease.fence, parting.state, why, parting.is_parked, wait_ms
        self._run("SELECT @.finish(%s, %s, %s, %s, %s, %s)", *values)

    def leave(self, run: int) -> None:
        self._run("DELETE FROM @.versions WHERE run = %s OR @.time_left(renewed, patience) < 0", run)

    def drop_old_news(self, before: int) -> int:
        """Of events that are over, up to the place that an earlier call gave. Gives the latest place."""
        sql = """
            WITH old AS (
                DELETE FROM @.news n WHERE place <= %s AND NOT EXISTS (
                    SELECT FROM @.leases l WHERE l.event = n.event AND l.state NOT IN ('ended', 'stopped')
                )
            ) SELECT last_value FROM @.places"""
        place: int = self._run(sql, before)[0][0]
        return place


def _read_why(stored: str) -> tuple[bool, str]:
    return stored.startswith(PANIC_MARK), stored.removeprefix(PANIC_MARK)
