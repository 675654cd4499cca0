"""Copies a cluster's stores into files, and back. Each way is one transaction over all the agents.

A store's rows go into a SQLite store, so one rule restores both kinds. What only a cluster has goes into files of JSON
lines, each named after its table.
"""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, TypeVar

from kavach.agents.audit.acts import Act
from kavach.agents.audit.entries import Fields
from kavach.agents.cluster.leases import Leases
from kavach.agents.digests import hashed
from kavach.agents.stores import StoreError
from kavach.agents.stores.database import Database, Session
from kavach.agents.stores.lasting import LASTING_TABLES
from kavach.agents.stores.postgres import PostgresStore, steps
from kavach.agents.stores.rows import TABLES, EventRow, Holder, Setting
from kavach.agents.stores.sqlite import FILE_NAME, SqliteStore
from kavach.agents.stores.sqlite_file import connect
from kavach.agents.wording import moment
from kavach.host.operator.acts import deliver
from kavach.host.operator.backups.archive import Manifest, folder_of
from kavach.host.operator.backups.copies import Located, Put, without_erased
from kavach.host.operator.backups.merging import Merged, finish, merge
from kavach.host.operator.in_cluster import ClusterVisit

T = TypeVar("T")

_BATCH = 200
_TIMELINES = ("timelines", "timeline_steps", "timeline_spend", "timeline_trims")
_BEFORE_FORMAT_3 = {"revision": 1, "arguments": "", "minutes": 60, "estimated": 0}  # what older timelines lack
_IN_ORDER = ("audit", "timeline_steps")
_OWN_SETTINGS = "name IN ('first name', 'moved')"  # they tell of the schema, and not of the agent
_COUNTERS = {"events": "event_numbers", "runs": "runs"}  # the sequence that stands for each setting
_GIVEN = "json_populate_recordset(NULL::@.{}, %s)"
# A store that began again from nothing has given the same ids to other entries. An entry's time comes first in it.
_AUDIT = f"""
    INSERT INTO @.audit (id, fields)
    SELECT CASE WHEN a.id IS NULL THEN g.id ELSE -abs(hashtextextended(g.id || left(g.fields, 36), 0) / 2) END, g.fields
    FROM {_GIVEN.format("audit")} g LEFT JOIN @.audit a USING (id)
    WHERE a.id IS NULL OR left(a.fields, 36) <> left(g.fields, 36) ORDER BY g.place ON CONFLICT (id) DO NOTHING"""
# No attempt from before the restore has such a fence.
_LEASES = """
    INSERT INTO @.leases (event, workflow, state, version, sender, streams, trace, fence, why, parked)
    SELECT event, g.workflow,
        CASE WHEN e.ended IS NOT NULL THEN 'ended' WHEN l.state = 'stopped' THEN 'stopped' ELSE 'queued' END,
        l.version, l.sender, l.streams, l.trace, greatest(l.fence, %s) + 1,
        CASE WHEN l.state = 'stopped' THEN l.why ELSE '' END, l.parked
    FROM unnest(%s::bigint[], %s::text[]) AS g (event, workflow)
        JOIN pg_temp.known_leases l USING (event) JOIN @.events e ON e.id = event"""


def copy_all(database: Database, agents: Sequence[Located], scratch: str) -> None:
    stores = [PostgresStore(database, agent.store) for agent in agents]
    with _transaction(database, "ISOLATION LEVEL REPEATABLE READ READ ONLY") as session:
        for number, store in enumerate(stores):
            _copy_rows(store, session, os.path.join(folder := folder_of(scratch, number), FILE_NAME))
            for table in ("leases", "audit", *_TIMELINES):
                sql = f"SELECT row_to_json(t)::text FROM @.{table} t {'ORDER BY place' * (table in _IN_ORDER)}"
                with open(os.path.join(folder, f"{table}.jsonl"), "w", encoding="utf-8", newline="\n") as file:
                    file.writelines(f"{line}\n" for page in _pages(store, session, sql) for (line,) in page)


def restore_all(
    database: Database, agents: Sequence[Located], manifest: Manifest, scratch: str, act: Act, now: int
) -> list[Put]:
    found = [PostgresStore.existing(database, agent.store) for agent in agents]
    for store in filter(None, found):
        _demand_stopped(store, None)
    stores = [PostgresStore.create(database, agent.store) for agent in agents]
    with _transaction(database) as session:
        for store in sorted(stores, key=lambda store: store.name):
            tables = ", ".join([f"@.{TABLES[table]}" for table in LASTING_TABLES])
            store.run(f"LOCK TABLE @.leases, @.versions, {tables} IN EXCLUSIVE MODE", session=session)
            _demand_stopped(store, session)
        project: dict[str, Merged] = {}
        for number, (agent, store) in enumerate(zip(agents, stores, strict=True)):
            saved, replaced = [os.path.join(folder_of(scratch, number), name) for name in (FILE_NAME, "replaced.db")]
            _copy_rows(store, session, replaced)
            entries = _entries_since(store, session, manifest.made)
            project[agent.name] = merge(agent.name, saved, replaced, entries, manifest.id, manifest.made, now)
        done = []
        for number, (agent, store) in enumerate(zip(agents, stores, strict=True)):
            asks = finish(agent.name, merged := project[agent.name], project, act, manifest.made, now)
            done.append(Put(merged, asks, _keep_old(store, session, now) if found[number] else ""))
            _put(store, session, merged, folder_of(scratch, number))
    for store in stores:
        deliver(ClusterVisit(store))
    return done


@contextmanager
def _transaction(database: Database, how: str = "") -> Iterator[Session]:
    """On a connection of its own, whose long waits count as no outage. Closing that rolls it back."""
    with closing(database.connect()) as session:
        session.run(f"BEGIN {how}; SET LOCAL idle_in_transaction_session_timeout = '1h'")
        yield session
        session.run("COMMIT")


def _demand_stopped(store: PostgresStore, session: Session | None) -> None:
    if store.run("SELECT 1 FROM @.versions WHERE @.time_left(renewed, patience) > 0", session=session):
        raise StoreError(f"a worker is running `{store.name}` in the cluster: stop it first")


def _pages(store: PostgresStore, session: Session, sql: str) -> Iterator[list[Any]]:
    store.run(f"DECLARE pages NO SCROLL CURSOR FOR {sql}", session=session)
    while page := session.run(f"FETCH {_BATCH} FROM pages"):
        yield page
    session.run("CLOSE pages")


def _batches(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, _BATCH)):
        yield batch


def _copy_rows(store: PostgresStore, session: Session, path: str) -> None:
    SqliteStore.create(path)
    with closing(connect(path, "synchronous = OFF")) as file, file:
        file.execute("BEGIN")
        for table in LASTING_TABLES:
            name, columns = TABLES[table], ", ".join(table._fields)
            which = f"WHERE NOT {_OWN_SETTINGS}" if table is Setting else "ORDER BY place" * (table is Holder)
            put = f"INSERT OR REPLACE INTO {name} ({columns}) VALUES ({', '.join('?' * len(table._fields))})"
            for page in _pages(store, session, f"SELECT {columns} FROM @.{name} {which}"):
                file.executemany(put, page)
        for setting, sequence in _COUNTERS.items():
            [(last,)] = store.run(f"SELECT last_value - (NOT is_called)::int FROM @.{sequence}", session=session)
            file.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (setting, str(last)))


def _entries_since(store: PostgresStore, session: Session, since: int) -> Iterator[Fields]:
    sql = f"""SELECT fields FROM @.audit WHERE substr(fields, 11, 24) COLLATE "C" >= '{moment(since)}' ORDER BY place"""
    return (json.loads(fields) for page in _pages(store, session, sql) for (fields,) in page)


def _keep_old(store: PostgresStore, session: Session, now: int) -> str:
    """Copies its tables, but for the audit log, which stays."""
    session.run(f"CREATE SCHEMA {(schema := f'replaced_{now}_{hashed(store.name)[:12]}')}")
    for table in (*[TABLES[table] for table in LASTING_TABLES], "leases", *_TIMELINES):
        store.run(f"CREATE TABLE {schema}.{table} AS TABLE @.{table}", session=session)
    return f"the schema {schema}"


def _put(store: PostgresStore, session: Session, merged: Merged, parts: str) -> None:
    def run(sql: str, *values: object) -> list[Any]:
        return store.run(sql, *values, session=session)

    [(fence,)] = run("SELECT coalesce(max(fence), 0) FROM @.leases")
    run("CREATE TEMP TABLE known_leases (LIKE @.leases, PRIMARY KEY (event))")
    run(f"INSERT INTO pg_temp.known_leases SELECT * FROM @.leases WHERE {merged.has_survived}")
    for batch in _saved_rows(parts, "leases"):
        run(
            f"INSERT INTO pg_temp.known_leases SELECT * FROM {_GIVEN.format('leases')} ON CONFLICT DO NOTHING",
            json.dumps(batch),
        )
    run("DELETE FROM @.leases")  # which logs the calls that were in flight, and has each workflow look again
    for table in LASTING_TABLES:
        run(f"DELETE FROM @.{TABLES[table]} {f'WHERE NOT {_OWN_SETTINGS}' * (table is Setting)}")
    _put_rows(store, session, merged.path, fence)
    run("DROP TABLE pg_temp.known_leases")
    if not merged.has_survived:
        _put_history(store, session, merged, parts)
    run("DELETE FROM @.unlogged WHERE id IN (SELECT id FROM @.audit)")
    run("SELECT setval('@.places', greatest((SELECT last_value FROM @.places), -min(id))) FROM @.charges")
    run("INSERT INTO @.wakes (event, workflow) SELECT event, workflow FROM @.leases WHERE state = 'queued'")


def _put_rows(store: PostgresStore, session: Session, path: str, fence: int) -> None:
    leases = Leases(store)
    with closing(connect(path)) as file:
        for table in LASTING_TABLES:
            order = "ORDER BY rowid" * (table is Holder)  # which is that of their turns
            for batch in _batches(file.execute(f"SELECT {', '.join(table._fields)} FROM {TABLES[table]} {order}")):
                rows = [table(*row) for row in batch]
                store.run("SELECT @.apply(%s)", steps(rows), session=session)
                if table is EventRow:
                    workflows = [leases.workflow(row.handler, row.once or "") for row in rows]
                    store.run(_LEASES, fence, [row.id for row in rows], workflows, session=session)
    for setting, sequence in _COUNTERS.items():
        moved = "WITH moved AS (DELETE FROM @.settings WHERE name = %s RETURNING value::bigint)"
        store.run(f"{moved} SELECT setval('@.{sequence}', value) FROM moved", setting, session=session)


def _put_history(store: PostgresStore, session: Session, merged: Merged, parts: str) -> None:
    """The backup's timelines take the place of the store's. Its audit entries are added to those that are there."""
    store.run("DELETE FROM @.timelines; DELETE FROM @.timeline_spend; DELETE FROM @.timeline_trims", session=session)
    for table in [table for table in _TIMELINES if os.path.exists(os.path.join(parts, f"{table}.jsonl"))]:
        columns = "event, attempt, fields, key, revision" if table == "timeline_steps" else "*"
        target = table if columns == "*" else f"{table} ({columns})"
        for batch in _saved_rows(parts, table):
            sql = f"INSERT INTO @.{target} SELECT {columns} FROM {_GIVEN.format(table)}"
            rows = [_BEFORE_FORMAT_3 | {"began": row.get("hour")} | row for row in batch]
            store.run(sql, json.dumps(rows), session=session)
    store.run("DELETE FROM @.timelines WHERE id = ANY (%s::bigint[])", list(merged.erased), session=session)
    for batch in _saved_rows(parts, "audit"):
        for row in batch if merged.erased else ():
            row["fields"] = json.dumps(without_erased(json.loads(row["fields"]), merged.erased))
        store.run(_AUDIT, json.dumps(batch), session=session)


def _saved_rows(parts: str, table: str) -> Iterator[list[dict[str, Any]]]:
    with open(os.path.join(parts, f"{table}.jsonl"), "rb") as file:
        yield from _batches(map(json.loads, file))
