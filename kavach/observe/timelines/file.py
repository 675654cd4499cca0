"""An agent's timelines, in a file beside its store. Nothing depends on them, so they are never synced to the disk.

Loading the price list takes longer than a short run does. So a model request waits in `to_price` until a reader wants
its cost, or until many have gathered.
"""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, count
from typing import Any

from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import KEPT_FOR_MS
from kavach.agents.stores.sqlite import parked_in
from kavach.agents.stores.sqlite_file import connect, format_of, make_private
from kavach.agents.stores.statements import parts
from kavach.observe.timelines.arguments import Argument, arguments_in
from kavach.observe.timelines.changes import (
    MOST_STEPS,
    NEWEST,
    SPEND_MINUTES,
    Began,
    Called,
    Change,
    Position,
    Run,
    Running,
    Usage,
    Viewer,
    counted_once,
    newest_trim,
    runs_in,
)

FILE_NAME = "timelines.db"
FORMAT = 3
_MOST_TO_PRICE = 500
_EVENTS = "events (id, name, shown, began, ended, state, result, steps, tokens, estimated, token, arguments)"
_ASKED = "asked (event, role)"
_STEPS = "steps (id, event, fields, key, revision)"
_TO_PRICE = "to_price (event, step, period, usage)"
_SPEND = f"""
INSERT INTO spend VALUES (?, 1, ?, 0, 0, {SPEND_MINUTES}, ?) ON CONFLICT DO UPDATE
SET requests = requests + 1, tokens = tokens + excluded.tokens, estimated = estimated + excluded.estimated
"""
_OLD = "SELECT id FROM events WHERE ended IS NOT NULL ORDER BY ended DESC, id DESC LIMIT -1 OFFSET ?"
_NOTE_TRIMS = f"""
WITH gone AS (SELECT id, token, began FROM events WHERE id IN ({_OLD}))
INSERT INTO trims SELECT 'token', token, max(began) FROM gone GROUP BY token
UNION ALL SELECT 'role', role, max(began) FROM gone JOIN asked ON event = id GROUP BY role
ON CONFLICT DO UPDATE SET began = max(began, excluded.began)
"""
_SEEN = """
    (token = :token OR id IN (SELECT value FROM json_each(:events))
    OR EXISTS (SELECT 1 FROM asked WHERE event = events.id AND role IN (SELECT value FROM json_each(:roles))))"""
_LISTED = """
SELECT id, name, shown, began, ended, state, result, steps, tokens, cost, unpriced, estimated, revision, token
FROM events"""
_PRICE_STEP = """
UPDATE steps SET fields = json_set(fields, '$.cost', :price), revision = (SELECT revision FROM events WHERE id = :event)
WHERE id = :step"""
# Given pairs of an event and a key. It gives one row, since each row has to win Python's lock back from the busy tasks.
_STORED_STEPS = """
SELECT json_group_array(json_array(wanted.key, steps.id)) FROM json_each(?) AS wanted CROSS JOIN steps
ON steps.event = json_extract(wanted.value, '$[0]') AND steps.key = json_extract(wanted.value, '$[1]')"""
_FORMAT_1 = """
CREATE TABLE events (
    id INTEGER PRIMARY KEY, name TEXT, shown TEXT, began INTEGER, ended INTEGER, state TEXT, result TEXT,
    steps INTEGER DEFAULT 0, tokens INTEGER DEFAULT 0, cost REAL DEFAULT 0, unpriced INTEGER DEFAULT 0
);
CREATE INDEX events_by_end ON events (ended);
CREATE TABLE steps (id INTEGER PRIMARY KEY, event INTEGER REFERENCES events ON DELETE CASCADE, fields TEXT);
CREATE INDEX steps_by_event ON steps (event);
CREATE TABLE spend (hour INTEGER PRIMARY KEY, requests INTEGER, tokens INTEGER, cost REAL, unpriced INTEGER);
CREATE TABLE to_price (
    id INTEGER PRIMARY KEY AUTOINCREMENT, event INTEGER REFERENCES events ON DELETE SET NULL,
    step INTEGER REFERENCES steps ON DELETE SET NULL, hour INTEGER, usage TEXT
);
CREATE INDEX to_price_by_event ON to_price (event);
CREATE INDEX to_price_by_step ON to_price (step);
"""
_FORMAT_2 = """
ALTER TABLE events ADD COLUMN token TEXT NOT NULL DEFAULT '';
CREATE TABLE asked (event INTEGER REFERENCES events ON DELETE CASCADE, role TEXT, PRIMARY KEY (event, role));
"""
# `trims` says, for each token and role, when the newest of its removed timelines began.
_FORMAT_3 = """
ALTER TABLE events ADD COLUMN revision INTEGER NOT NULL DEFAULT 1;
ALTER TABLE events ADD COLUMN estimated INTEGER NOT NULL DEFAULT 0;
ALTER TABLE events ADD COLUMN arguments TEXT NOT NULL DEFAULT '';
CREATE INDEX events_by_beginning ON events (began);
UPDATE events SET state = 'ended' WHERE state = 'stopped' AND ended = began AND result = '';
ALTER TABLE steps ADD COLUMN key TEXT;
ALTER TABLE steps ADD COLUMN revision INTEGER NOT NULL DEFAULT 1;
CREATE UNIQUE INDEX steps_by_key ON steps (event, key) WHERE key IS NOT NULL;
ALTER TABLE spend RENAME COLUMN hour TO began;
ALTER TABLE spend ADD COLUMN minutes INTEGER NOT NULL DEFAULT 60;
ALTER TABLE spend ADD COLUMN estimated INTEGER NOT NULL DEFAULT 0;
ALTER TABLE to_price RENAME COLUMN hour TO period;
CREATE TABLE trims (kind TEXT, name TEXT, began INTEGER, PRIMARY KEY (kind, name));
"""


def upgrade(folder: str) -> None:
    """Brings the file in this folder to the newest format, for those who then use its tables."""
    try:
        TimelineFile(folder).close()
    except sqlite3.Error as error:
        raise StoreError(f"{os.path.join(folder, FILE_NAME)} can't be used: {error}") from None


class FileDestination:
    """The file as a `Destination`. One that is damaged is begun again."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._file: TimelineFile | None = None

    def write(self, changes: list[Change], history: int, is_second_try: bool = False) -> None:
        if not history:
            return self._remove()
        for running in [change for change in changes if isinstance(change, Running)]:
            running.events.extend(parked_in(self._folder))
        try:
            self._file = self._file or TimelineFile.create(self._folder)
            self._file.write(changes, history)
        except sqlite3.DatabaseError as error:  # a power cut may damage a file that is not synced
            if is_second_try or error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            self._remove()
            self.write(changes, history, is_second_try=True)

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _remove(self) -> None:
        self.close()
        for suffix in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                os.remove(os.path.join(self._folder, FILE_NAME + suffix))


class TimelineFile:
    """The open file, for the thread that writes it or for the page."""

    def __init__(self, folder: str) -> None:
        self._path = path = os.path.join(folder, FILE_NAME)
        self._database = connect(path, "synchronous = OFF", "foreign_keys = ON", "secure_delete = ON", patience=2)
        self._database.row_factory = sqlite3.Row
        try:
            format = format_of(self._database, path, FORMAT)
            self.is_blank = format == 0
            if 0 < format < FORMAT:
                self._upgrade()
        except BaseException:
            self.close()
            raise

    @classmethod
    def create(cls, folder: str) -> TimelineFile:
        """Opens the file, and makes it if there is none."""
        make_private(os.path.join(folder, FILE_NAME))
        file = cls(folder)
        if file.is_blank:
            file._database.executescript("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL")
            file._upgrade()
            file.is_blank = False
        return file

    def _upgrade(self) -> None:
        """In one transaction. Of two processes that try, one does."""
        with self._database:
            self._database.execute("BEGIN IMMEDIATE")
            script = "".join((_FORMAT_1, _FORMAT_2, _FORMAT_3)[format_of(self._database, self._path, FORMAT) :])
            for statement in f"{script} PRAGMA user_version = {FORMAT}".split(";"):
                self._database.execute(statement)

    def close(self) -> None:
        self._database.close()

    def write(self, changes: Sequence[Change], history: int) -> None:
        run = self._database.execute
        with self._database:
            run("BEGIN IMMEDIATE")
            for running in [change for change in changes if isinstance(change, Running)]:
                others = "ended IS NULL AND id NOT IN (SELECT value FROM json_each(?))"
                run(f"UPDATE events SET ended = began, state = 'ended' WHERE {others}", (json.dumps(running.events),))
            self._write_runs(runs_in(counted_once(changes, self.steps)))
            for statement in (_NOTE_TRIMS, f"DELETE FROM events WHERE id IN ({_OLD})"):
                run(statement, (min(history, 2**62),))
            run("DELETE FROM spend WHERE began < (SELECT max(began) FROM spend) - ?", (KEPT_FOR_MS,))
        if run("SELECT count(*) FROM to_price").fetchone()[0] > _MOST_TO_PRICE:
            self.price()

    def price(self) -> None:
        """Adds the cost of the requests that have none yet. Of two processes that try, one does."""
        rows, run = self._rows("SELECT id, usage FROM to_price"), self._database.execute
        if not rows:
            return
        prices = {row["id"]: Usage.from_stored(row["usage"]).price() for row in rows}
        sums = "cost = cost + coalesce(:price, 0), unpriced = unpriced + (:price IS NULL)"
        with self._database:
            run("BEGIN IMMEDIATE")
            for id, price in prices.items():
                for row in run("DELETE FROM to_price WHERE id = ? RETURNING *", (id,)).fetchall():
                    values = dict(row) | {"price": price}
                    run(f"UPDATE events SET {sums}, revision = revision + 1 WHERE id = :event", values)
                    run(f"UPDATE spend SET {sums} WHERE began = :period", values)
                    run(_PRICE_STEP, values)

    def _write_runs(self, runs: list[Run]) -> None:
        """Rows go many to a statement, since each statement has to win Python's lock back from the busy tasks."""
        rows: dict[str, list[tuple[object, ...]]] = {table: [] for table in (_EVENTS, _ASKED, _TO_PRICE)}
        steps = _Steps(self._database, [run for run in runs if not (run.began and run.began.is_new)])
        for run in runs:
            asks = [step for step in run.steps if step.usage]
            counts = run.count, sum(step.tokens for step in asks), sum(step.is_estimate for step in asks)
            event, revision = run.event, 1
            if run.began and run.began.is_new and run.ended:
                rows[_EVENTS].append((*run.began[:4], *run.ended[1:4], *counts, run.began.token, run.began.arguments))
            elif not (revision := self._update(run, counts)):
                event = 0  # its timeline is gone, and only what it spends is kept
            rows[_ASKED] += [(event, role) for role in run.roles if event]
            for step in run.steps:
                id = steps.add(step, revision) if event else None
                if step.usage:
                    self._database.execute(_SPEND, (step.period, step.tokens, step.is_estimate))
                    rows[_TO_PRICE].append((event or None, id, step.period, step.usage.stored()))
        for table in (_EVENTS, _ASKED):
            self._put(f"INSERT OR REPLACE INTO {table}", rows[table])
        replacing = "ON CONFLICT (id) DO UPDATE SET fields = excluded.fields, revision = excluded.revision"
        self._put(f"INSERT INTO {_STEPS}", steps.rows(), replacing)
        self._put(f"INSERT INTO {_TO_PRICE}", rows[_TO_PRICE])

    def _update(self, run: Run, counts: tuple[int, int, int]) -> int:
        """Gives the event's new revision, or 0 if it has no timeline."""
        execute = self._database.execute
        if run.began:
            self._begin(run.began)
        if run.ended:
            execute("UPDATE events SET ended = ?, state = ?, result = ? WHERE id = ?", (*run.ended[1:4], run.event))
        sums = "steps = steps + ?, tokens = tokens + ?, estimated = estimated + ?, revision = revision + 1"
        rows = execute(f"UPDATE events SET {sums} WHERE id = ? RETURNING revision", (*counts, run.event)).fetchall()
        return rows[0]["revision"] if rows else 0

    def _put(self, insert: str, rows: list[tuple[object, ...]], on_conflict: str = "") -> None:
        for part in parts(rows):
            marks = ", ".join([f"({', '.join('?' * len(part[0]))})"] * len(part))
            self._database.execute(f"{insert} VALUES {marks} {on_conflict}", list(chain(*part)))

    def _begin(self, began: Began) -> None:
        run = self._database.execute
        if began.is_new:  # a store that was removed gives its numbers out again
            run("DELETE FROM events WHERE id = ?", (began.event,))
        else:
            old = "SELECT id FROM steps WHERE event = ? ORDER BY id DESC LIMIT -1 OFFSET ?"
            run(f"DELETE FROM steps WHERE id IN ({old})", (began.event, MOST_STEPS))
        run(
            "INSERT INTO events (id, name, shown, began, token, arguments, state, result)"
            " VALUES (?, ?, ?, ?, ?, ?, 'running', '')"
            " ON CONFLICT DO UPDATE SET ended = NULL, state = 'running', result = ''",
            (*began[:4], began.token, began.arguments),
        )

    def events(self, most: int, before: Position = NEWEST, viewer: Viewer | None = None) -> list[dict[str, Any]]:
        page = "(began, id) < (:began, :id) ORDER BY began DESC, id DESC LIMIT :most"
        return self._seen_by(viewer, page, began=before[0], id=before[1], most=most)

    def event(self, id: int, viewer: Viewer | None = None) -> list[dict[str, Any]]:
        return self._seen_by(viewer, "id = :id", id=id)

    def whole(self, event: int) -> dict[str, Any]:
        """What `event` leaves out: the `token` that sent it, the `roles` that it asked, its `arguments`, and the
        stored fields (`kept`) and `keys` of its steps."""
        roles = [row["role"] for row in self._rows("SELECT role FROM asked WHERE event = :id", id=event)]
        steps = self._rows("SELECT fields, key FROM steps WHERE event = :id ORDER BY id", id=event)
        (row,) = self._rows("SELECT token, arguments FROM events WHERE id = :id", id=event)
        return row | {"roles": roles, "kept": [s["fields"] for s in steps], "keys": [s["key"] for s in steps]}

    def arguments(self, event: int) -> list[Argument] | None:
        rows = self._rows("SELECT arguments FROM events WHERE id = :id", id=event)
        return arguments_in(rows[0]["arguments"]) if rows else None

    def steps(self, event: int, after: int = 0) -> list[dict[str, Any]]:
        changed = "SELECT id, fields FROM steps WHERE event = :id AND revision > :after ORDER BY id"
        return [json.loads(row["fields"]) | {"place": row["id"]} for row in self._rows(changed, id=event, after=after)]

    def contents(self, events: Sequence[int]) -> dict[int, list[str]]:
        among, ids = "IN (SELECT value FROM json_each(:ids))", json.dumps(events)
        rows = self._rows(f"SELECT id, arguments FROM events WHERE id {among}", ids=ids)
        found = {row["id"]: [row["arguments"]] for row in rows}
        for row in self._rows(f"SELECT event, fields FROM steps WHERE event {among} ORDER BY event, id", ids=ids):
            found.get(row["event"], []).append(row["fields"])
        return found

    def trims(self) -> list[tuple[str, str, int]]:
        return [(row["kind"], row["name"], row["began"]) for row in self._rows("SELECT * FROM trims")]

    def trimmed(self, viewer: Viewer | None = None) -> int | None:
        return newest_trim(self.trims(), viewer)

    def spend(self) -> list[dict[str, Any]]:
        return self._rows("SELECT * FROM spend")

    def _seen_by(self, viewer: Viewer | None, where: str, **values: int | str) -> list[dict[str, Any]]:
        if viewer is None:
            return self._rows(f"{_LISTED} WHERE {where}", **values)
        lists = {"roles": json.dumps(viewer.roles), "events": json.dumps(viewer.events)}
        return self._rows(f"{_LISTED} WHERE {_SEEN} AND {where}", token=viewer.token, **lists, **values)

    def _rows(self, query: str, **values: int | str | None) -> list[dict[str, Any]]:
        return [] if self.is_blank else [dict(row) for row in self._database.execute(query, values)]


class _Steps:
    """The rows of one batch's steps. A step that replaces another gets that one's id, and so its place."""

    def __init__(self, database: sqlite3.Connection, older: list[Run]) -> None:
        """`older` are the runs whose events may have steps in the file."""
        keys = list({(step.event, step.key) for run in older for step in run.steps})
        (found,) = database.execute(_STORED_STEPS, (json.dumps(keys),)).fetchone()
        self._known: dict[tuple[int, str], int] = {keys[place]: id for place, id in json.loads(found)}
        self._ids = count(database.execute("SELECT coalesce(max(id), 0) + 1 FROM steps").fetchone()[0])
        self._latest: dict[int, tuple[Called, int]] = {}  # with its revision, by id

    def add(self, step: Called, revision: int) -> int | None:
        """Gives the id of its row, if it has one."""
        id: int | None = self._known.get((step.event, step.key))
        if step.fields:
            id = id or next(self._ids)
            self._latest[id] = step, revision
            if step.key:
                self._known[step.event, step.key] = id
        return id

    def rows(self) -> list[tuple[object, ...]]:
        return [
            (id, step.event, json.dumps((step.fields or {}) | step.used), step.key or None, revision)
            for id, (step, revision) in self._latest.items()
        ]
