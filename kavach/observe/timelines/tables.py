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
from kavach.observe.timelines.changes import MOST_STEPS, Change, Run, Viewer, runs_in
from kavach.observe.timelines.file import FILE_NAME, TimelineFile

Json = dict[str, Any]

_SWEEP_SECONDS = 10
_ADD = "@.add_to_timelines(%s, %s, %s)"
_EVENT = ("id", "name", "shown", "began", "ended", "state", "result", "steps", "tokens", "cost", "unpriced")
_HOUR = ("hour", "requests", "tokens", "cost", "unpriced")
_UNENDED = """
    SELECT id FROM (
        SELECT id, token, roles FROM @.timelines WHERE ended IS NULL
        UNION ALL SELECT id, token, '{}' FROM @.events WHERE ended IS NULL AND state <> 'done'
    ) AS unended WHERE"""
# Given the events that are not over, and their states. One that no worker has begun has only its row in the store.
# Any other with no end of its own is `ended`, unless the store still knows how.
_EVENTS = """
    SELECT id, name, shown, began, ended, state, result, steps, tokens, cost, unpriced FROM (
        SELECT id, coalesce(t.name, split_part(e.shown, '.', 1) || '-' || id) AS name,
            coalesce(t.shown, e.shown) AS shown, coalesce(t.began, e.began) AS began,
            CASE WHEN told THEN t.ended END AS ended,
            CASE WHEN told THEN t.state WHEN e.ended IS NOT NULL THEN e.state
                ELSE coalesce(l.state, 'ended') END AS state,
            CASE WHEN told THEN t.result WHEN l.state = 'stopped' THEN e.note ELSE '' END AS result,
            coalesce(steps, 0) AS steps, coalesce(tokens, 0) AS tokens, coalesce(cost, 0) AS cost,
            coalesce(unpriced, 0) AS unpriced, coalesce(t.token, e.token) AS token, t.roles
        FROM @.timelines t FULL JOIN unnest(%s::bigint[], %s::text[]) AS l (id, state) USING (id)
            LEFT JOIN @.events e USING (id),
            LATERAL (SELECT t.state NOT IN ('running', 'ended') AND t.state = coalesce(l.state, t.state)) AS own (told)
    ) AS listed WHERE name IS NOT NULL AND"""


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
        hours: list[Json] = []
        runs = [_priced(run, hours) for run in runs_in(changes)]
        sweeps = monotonic() >= self._next_sweep
        values = *_batch(runs, hours), min(history, 2**62), KEPT_FOR_MS, sweeps
        self._store.run(f"SELECT {_ADD}, @.trim_timelines(%s, %s, %s)", *values, session=self._session)
        if sweeps:
            self._next_sweep = monotonic() + _SWEEP_SECONDS

    def close(self) -> None:
        if self._session:
            self._session.close()
        self._session = None


def _priced(run: Run, hours: list[Json]) -> Json:
    """Adds its model requests to `hours`."""
    spent, kept = [], []
    for step in run.steps:
        used: Json = step.used
        if step.usage:
            used["cost"] = price = step.usage.price()
            spent.append(dict(zip(_HOUR, (step.hour, 1, step.tokens, price or 0, int(price is None)), strict=True)))
        if step.fields:
            kept.append(json.dumps(step.fields | used))
    hours += spent
    row: Json = {name: sum(each[name] for each in spent) for name in ("tokens", "cost", "unpriced")}
    row |= {"id": run.event, "attempt": run.attempt, "steps": len(run.steps), "kept": kept, "roles": run.roles}
    if began := run.began:
        row |= {"name": began.name, "shown": began.shown, "began": began.at, "token": began.token}
    if ended := run.ended:
        return row | {"ended": ended.at, "state": ended.state, "result": ended.result}
    return row | {"state": "running", "result": ""}


def _batch(runs: Iterable[Json], hours: list[Json]) -> tuple[str, str, int]:
    """The values of `_ADD`."""
    rows = [{name: escaped(value) for name, value in run.items()} | {"roles": _escaped(run["roles"])} for run in runs]
    return json.dumps(rows, ensure_ascii=False), json.dumps(hours), MOST_STEPS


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
            # A higher number is of a store that was removed, and the cluster will give it out again.
            for events in parts([event for event in file.events(2**62) if event["id"] < next_number]):
                runs = [
                    e | file.audience(e["id"]) | {"attempt": 1, "kept": list(map(json.dumps, file.steps(e["id"])))}
                    for e in events
                ]
                store.run(f"SELECT {_ADD}", *_batch(runs, []), session=session)
    except (sqlite3.Error, json.JSONDecodeError) as error:
        return f"{path} can't be read: {error}"
    return None


class TimelineTables:
    """The tables, as the page reads them. The state of an event that is not over is that of its lease."""

    def __init__(self, store: PostgresStore) -> None:
        self._store = store

    def events(self, most: int, holding: str = "", viewer: Viewer | None = None) -> list[Json]:
        seen, whose = _seen_by(viewer)
        newest = f"{_UNENDED} {seen} GROUP BY id ORDER BY id DESC LIMIT %s"
        unended = [id for (id,) in self._store.run(newest, *whose, None if holding else most)]
        match = "strpos(lower(name || ' ' || shown || ' ' || state), lower(%s)) > 0"
        return self._events(unended, f"{seen} AND {match} ORDER BY id DESC LIMIT %s", *whose, holding, most)

    def event(self, id: int, viewer: Viewer | None = None) -> list[Json]:
        seen, whose = _seen_by(viewer)
        return self._events([id], f"{seen} AND id = %s", *whose, id)

    def steps(self, event: int) -> list[Json]:
        rows = self._store.run("SELECT fields FROM @.timeline_steps WHERE event = %s ORDER BY attempt, place", event)
        return [json.loads(fields) for (fields,) in rows]

    def spend(self) -> list[Json]:
        rows = self._store.run(f"SELECT {', '.join(_HOUR)} FROM @.timeline_spend ORDER BY hour")
        return [dict(zip(_HOUR, row, strict=True)) for row in rows]

    def _events(self, unended: Sequence[int], where: str, *values: object) -> list[Json]:
        states = {id: state for id, (state, _) in Leases(self._store).states(unended).items() if state != "ended"}
        rows = self._store.run(f"{_EVENTS} {where}", list(states), list(states.values()), *values)
        return [dict(zip(_EVENT, row, strict=True)) for row in rows]
