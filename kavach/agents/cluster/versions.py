"""Versions of the program in a cluster: the sources that its store keeps, and the parked events of other versions."""

from kavach.agents.cluster.leases import RESTING, Leases
from kavach.agents.cluster.link import Link
from kavach.agents.journal.sources import CAN_RUN_AGAIN
from kavach.agents.stores.postgres import PostgresStore, steps
from kavach.agents.stores.rows import Declared, Source

_IN_USE = "version of "  # and a process's number, names the `Declared` row that says which version it runs
_MOST_MARKS = 100  # that may gather while there is only one version
_MOST_WOKEN = 100  # at a time, so that new events need not queue behind all the parked ones

_DROP_SOURCES = """
    WITH marks AS MATERIALIZED (
        SELECT name, value, pg_try_advisory_xact_lock_shared(substr(name, length(%s) + 1)::bigint) AS is_gone
        FROM (SELECT * FROM @.declared WHERE starts_with(name, %s) OFFSET 0) AS found
    ), gone AS (
        DELETE FROM @.declared WHERE name IN (SELECT name FROM marks WHERE is_gone)
    ) DELETE FROM @.sources s WHERE version NOT IN (SELECT value FROM marks)
    AND NOT EXISTS (SELECT FROM @.events e WHERE e.program = s.version AND e.state = ANY (%s))"""
_WAKE_PARKED = """
    WITH page AS (
        SELECT event, workflow FROM @.leases
        WHERE event > %s AND state = ANY (%s) AND version <> ALL (%s::text[]) ORDER BY event LIMIT %s
    ), woken AS (INSERT INTO @.wakes (event, workflow, tried) SELECT event, workflow, 0 FROM page)
    SELECT max(event) FROM page"""


def keep_source(link: Link, store: PostgresStore, source: Source) -> None:
    """Stores this process's, and keeps it for as long as the process lives, since that may yet send an event."""
    mark = Declared(f"{_IN_USE}{link.sender}", source.version)
    link.attend()
    if not store.count(Declared, name=mark.name) or not store.count(Source, version=source.version):
        _in_turn(store, "SELECT @.apply(%s)", steps([mark, source]))


def drop_sources(store: PostgresStore) -> None:
    """Those that no event needs and no process runs. A dead process's mark goes first, and its source the next time."""
    if store.count(Source) > 1 or store.count(Declared) > _MOST_MARKS:
        _in_turn(store, _DROP_SOURCES, _IN_USE, _IN_USE, list(CAN_RUN_AGAIN))


def _in_turn(store: PostgresStore, sql: str, *values: object) -> None:
    """So no source is dropped by one who has not yet seen its mark."""
    with store.database.transaction() as session:
        store.run("SELECT @.take_lock('sources')", session=session)
        store.run(sql, *values, session=session)


class Sweep:
    """Wakes each parked event whose version has no worker, once, so that one which would stop says so early."""

    def __init__(self, leases: Leases, version: str) -> None:
        self._leases = leases
        self._version = version
        self._live: set[str] = set()
        self._after: int | None = 0  # the last event that it has woken. None once it has been through all

    def go_on(self) -> None:
        """Wakes the next few. It starts again when some version has lost its last worker."""
        live = self._leases.versions() | {self._version}
        self._after, self._live = 0 if self._live - live else self._after, live
        if self._after is not None:
            [(self._after,)] = self._leases.store.run(_WAKE_PARKED, self._after, list(RESTING), list(live), _MOST_WOKEN)
