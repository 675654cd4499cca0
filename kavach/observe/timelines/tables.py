"""An agent's timelines in a cluster: tables in its schema, which `stores/postgres_timelines*.sql` make and change.

A worker lives long, so it prices each model request as it writes it, and a reader changes nothing.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from time import monotonic
from typing import Any

from kavach.agents.cluster.leases import Leases
from kavach.agents.stores import StoreError
from kavach.agents.stores.database import Session, escaped
from kavach.agents.stores.postgres import PostgresStore
from kavach.agents.stores.rows import KEPT_FOR_MS
from kavach.agents.stores.statements import parts
from kavach.observe.timelines.arguments import Argument, arguments_in
from kavach.observe.timelines.changes import (
    MOST_STEPS,
    NEWEST,
    SPEND_MINUTES,
    Change,
    Position,
    Run,
    Viewer,
    counted_once,
    newest_trim,
    runs_in,
)
from kavach.observe.timelines.file import FILE_NAME, TimelineFile

Json = dict[str, Any]

_SWEEP_SECONDS = 10
_ADD = "@.add_to_timelines(%s, %s, %s)"
_SUMS = ("tokens", "cost", "unpriced", "estimated")
_EVENT = ("id", "name", "shown", "began", "ended", "state", "result", "steps", *_SUMS, "revision", "token")
_PERIOD = ("began", "minutes", "requests", *_SUMS)
# Given a condition and an order. An event that no worker has begun has only its row in the store.
_IDS = """
    (SELECT began, id FROM @.timelines WHERE {0}) UNION ALL (
        SELECT began, id FROM (
            SELECT began, id, token, '{{}}'::text[] AS roles FROM @.events e WHERE ended IS NULL AND state <> 'done'
            AND NOT EXISTS (SELECT FROM @.timelines t WHERE t.id = e.id)
        ) AS queued WHERE {0}
    )"""
# Given events, and the states of those that are not over.
# Any other with no end of its own is `ended`, unless the store still knows how.
_EVENTS = """
    SELECT id, coalesce(t.name, split_part(e.shown, '.', 1) || '-' || id), coalesce(t.shown, e.shown),
        coalesce(t.began, e.began) AS first, CASE WHEN told THEN t.ended END,
        CASE WHEN told THEN t.state WHEN e.ended IS NOT NULL THEN replace(e.state, 'cancelled', 'failed')
            ELSE coalesce(l.state, 'ended') END,
        CASE WHEN told THEN t.result WHEN l.state = 'stopped' THEN coalesce(e.note, '') ELSE '' END,
        coalesce(steps, 0), coalesce(tokens, 0), coalesce(cost, 0), coalesce(unpriced, 0), coalesce(estimated, 0),
        coalesce(t.revision, 0), coalesce(t.token, e.token)
    FROM unnest(%s::bigint[], %s::text[]) AS l (id, state) LEFT JOIN @.timelines t USING (id)
        LEFT JOIN @.events e USING (id),
        LATERAL (
            SELECT t.state = 'stopped' AND l.state = 'stopped' OR t.state IN ('done', 'failed') AND l.state IS NULL
        ) AS own (told)
    WHERE coalesce(t.shown, e.shown) IS NOT NULL ORDER BY first DESC, id DESC"""
_COPY_TRIMS = """
    INSERT INTO @.timeline_trims SELECT * FROM unnest(%s::text[], %s::text[], %s::bigint[]) ON CONFLICT DO NOTHING"""


class TablesDestination:
    """The tables as a `Destination`. It has a connection of its own, so that no event waits for one."""

    def __init__(self, store: PostgresStore) -> None:
        self._store = store
        self._session: Session | None = None
        self._next_sweep = monotonic()

    def write(self, changes: list[Change], history: int) -> None:
        if self._session is None or not self._session.is_open:
            self.close()
            self._session = self._store.database.connect()
            self._session.run("SET synchronous_commit = off")
        periods: list[Json] = []
        runs = [_priced(run, periods) for run in runs_in(counted_once(changes, TimelineTables(self._store).steps))]
        sweeps = monotonic() >= self._next_sweep
        values = *_batch(runs, periods), min(history, 2**62), KEPT_FOR_MS, sweeps
        self._store.run(f"SELECT {_ADD}, @.trim_timelines(%s, %s, %s)", *values, session=self._session)
        if sweeps:
            self._next_sweep = monotonic() + _SWEEP_SECONDS

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._session = None


def _priced(run: Run, periods: list[Json]) -> Json:
    """Adds its model requests to `periods`."""
    spent, latest = [], dict[str | int, str]()
    for place, step in enumerate(run.steps):
        used: Json = step.used
        if step.usage:
            used["cost"] = price = step.usage.price()
            sums = step.tokens, price or 0, int(price is None), int(step.is_estimate)
            spent.append(dict(zip(_PERIOD, (step.period, SPEND_MINUTES, 1, *sums), strict=True)))
        if step.fields:
            latest[step.key or place] = json.dumps(step.fields | used)
    periods += spent
    row: Json = {name: sum(each[name] for each in spent) for name in _SUMS}
    row |= {"id": run.event, "attempt": run.attempt, "steps": run.count, "roles": run.roles}
    row |= {"kept": list(latest.values()), "keys": [key if isinstance(key, str) else None for key in latest]}
    if began := run.began:
        row |= {"name": began.name, "shown": began.shown, "began": began.at}
        row |= {"token": began.token, "arguments": began.arguments}
    if ended := run.ended:
        return row | {"ended": ended.at, "state": ended.state, "result": ended.result}
    return row | {"state": "running", "result": ""}


def _batch(runs: Iterable[Json], periods: list[Json]) -> tuple[str, str, int]:
    """The values of `_ADD`."""
    rows = [{name: escaped(value) for name, value in run.items()} | {"roles": _escaped(run["roles"])} for run in runs]
    return json.dumps(rows, ensure_ascii=False), json.dumps(periods), MOST_STEPS


def _escaped(texts: Iterable[str]) -> list[str]:
    return [escaped(text) for text in texts]


def _seen_by(viewer: Viewer | None) -> tuple[str, list[object]]:
    """A condition on an event's `id`, `token` and `roles`, and its values."""
    if viewer is None:
        return "true", []
    condition = "(token = %s OR roles && %s::text[] OR id = ANY (%s::bigint[]))"
    return condition, [viewer.token, _escaped(viewer.roles), list(viewer.events)]


def copy_timelines(folder: str, history: int, store: PostgresStore, session: Session) -> str | None:
    """From a folder, in the transaction that moves its store. Gives why not all could be read, which stops no move."""
    if not history or not os.path.exists(path := os.path.join(folder, FILE_NAME)):
        return None
    [(next_number,)] = store.run("SELECT last_value FROM @.event_numbers", session=session)
    try:
        file = TimelineFile(folder)
    except (sqlite3.Error, StoreError) as error:
        return f"{path} can't be read: {error}"
    try:
        with closing(file):
            file.price()
            store.run(f"SELECT {_ADD}", *_batch([], file.spend()), session=session)
            if trims := file.trims():
                kinds, names, times = zip(*trims, strict=True)
                store.run(_COPY_TRIMS, list(kinds), _escaped(names), list(times), session=session)
            # A higher number is of a store that was removed, and the cluster will give it out again.
            for events in parts([event for event in file.events(2**62) if event["id"] < next_number]):
                runs = [event | file.whole(event["id"]) | {"attempt": 1} for event in events]
                store.run(f"SELECT {_ADD}", *_batch(runs, []), session=session)
    except (sqlite3.Error, json.JSONDecodeError) as error:
        return f"{path} can't be read: {error}"
    return None


class TimelineTables:
    """The tables, as the page reads them. The state of an event that is not over is that of its lease."""

    def __init__(self, store: PostgresStore) -> None:
        self._store = store

    def events(self, most: int, before: Position = NEWEST, viewer: Viewer | None = None) -> list[Json]:
        seen, whose = _seen_by(viewer)
        page = "ORDER BY began DESC, id DESC LIMIT %s"
        ids = _IDS.format(f"{seen} AND (began, id) < (%s, %s) {page}")
        return self._events(f"{ids} {page}", *[*whose, *before, most] * 2, most)

    def event(self, id: int, viewer: Viewer | None = None) -> list[Json]:
        seen, whose = _seen_by(viewer)
        return self._events(_IDS.format(f"{seen} AND id = %s"), *[*whose, id] * 2)

    def arguments(self, event: int) -> list[Argument] | None:
        rows = self._store.run("SELECT arguments FROM @.timelines WHERE id = %s", event)
        return arguments_in(rows[0][0]) if rows else None

    def steps(self, event: int, after: int = 0) -> list[Json]:
        sql = "SELECT place, fields FROM @.timeline_steps WHERE event = %s AND revision > %s ORDER BY attempt, place"
        return [json.loads(fields) | {"place": place} for place, fields in self._store.run(sql, event, after)]

    def contents(self, events: Sequence[int]) -> dict[int, list[str]]:
        steps = "SELECT fields FROM @.timeline_steps WHERE event = t.id ORDER BY attempt, place"
        sql = f"SELECT id, arguments, ARRAY({steps}) FROM @.timelines t WHERE id = ANY (%s::bigint[])"
        return {id: [arguments, *fields] for id, arguments, fields in self._store.run(sql, list(events))}

    def trimmed(self, viewer: Viewer | None = None) -> int | None:
        return newest_trim(self._store.run("SELECT kind, name, began FROM @.timeline_trims"), viewer)

    def spend(self) -> list[Json]:
        rows = self._store.run(f"SELECT {', '.join(_PERIOD)} FROM @.timeline_spend ORDER BY began")
        return [dict(zip(_PERIOD, row, strict=True)) for row in rows]

    def _events(self, finding: str, *values: object) -> list[Json]:
        ids = [id for _, id in self._store.run(finding, *values)]
        states = {id: state for id, (state, _) in Leases(self._store).states(ids).items() if state != "ended"}
        rows = self._store.run(_EVENTS, ids, [states.get(id) for id in ids])
        return [dict(zip(_EVENT, row, strict=True)) for row in rows]
