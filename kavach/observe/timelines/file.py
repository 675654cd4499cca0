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

from kavach.agents.stores.rows import KEPT_FOR_MS
from kavach.agents.stores.sqlite import parked_in
from kavach.agents.stores.sqlite_file import connect, format_of, make_private
from kavach.agents.stores.statements import parts
from kavach.observe.timelines.changes import MOST_STEPS, Began, Change, Run, Running, Usage, Viewer, runs_in

FILE_NAME = "timelines.db"
FORMAT = 2
_MOST_TO_PRICE = 500
_EVENTS = "events (id, name, shown, began, ended, state, result, steps, tokens, token)"
_ASKED = "asked (event, role)"
_STEPS = "steps (id, event, fields)"
_TO_PRICE = "to_price (event, step, hour, usage)"
_SPEND = """
INSERT INTO spend VALUES (?, 1, ?, 0, 0)
ON CONFLICT DO UPDATE SET requests = requests + 1, tokens = tokens + excluded.tokens
"""
_SEEN = """
    (token = :token OR id IN (SELECT value FROM json_each(:events))
    OR id IN (SELECT event FROM asked WHERE role IN (SELECT value FROM json_each(:roles))))"""
_LISTED = "SELECT id, name, shown, began, ended, state, result, steps, tokens, cost, unpriced FROM events"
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
            script = "".join((_FORMAT_1, _FORMAT_2)[format_of(self._database, self._path, FORMAT) :])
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
                run(f"UPDATE events SET ended = began, state = 'stopped' WHERE {others}", (json.dumps(running.events),))
            self._write_runs(runs_in(changes))
            old = "SELECT id FROM events WHERE ended IS NOT NULL ORDER BY ended DESC, id DESC LIMIT -1 OFFSET ?"
            run(f"DELETE FROM events WHERE id IN ({old})", (min(history, 2**62),))
            run("DELETE FROM spend WHERE hour < (SELECT max(hour) FROM spend) - ?", (KEPT_FOR_MS,))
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
                    run(f"UPDATE events SET {sums} WHERE id = :event", values)
                    run(f"UPDATE spend SET {sums} WHERE hour = :hour", values)
                    run("UPDATE steps SET fields = json_set(fields, '$.cost', :price) WHERE id = :step", values)

    def _write_runs(self, runs: list[Run]) -> None:
        """Rows go many to a statement, since each statement has to win Python's lock back from the busy tasks."""
        rows: dict[str, list[tuple[object, ...]]] = {table: [] for table in (_EVENTS, _ASKED, _STEPS, _TO_PRICE)}
        ids = count(self._database.execute("SELECT coalesce(max(id), 0) + 1 FROM steps").fetchone()[0])
        for run in runs:
            counts, event = (len(run.steps), sum(step.tokens for step in run.steps)), run.event
            if run.began and run.began.is_new and run.ended:
                rows[_EVENTS].append((*run.began[:4], *run.ended[1:4], *counts, run.began.token))
            elif not self._update(run, counts):
                event = 0  # its timeline is gone, and only what it spends is kept
            rows[_ASKED] += [(event, role) for role in run.roles if event]
            for step in run.steps:
                if id := event and step.fields and next(ids):
                    rows[_STEPS].append((id, event, json.dumps((step.fields or {}) | step.used)))
                if step.usage:
                    self._database.execute(_SPEND, (step.hour, step.tokens))
                    rows[_TO_PRICE].append((event or None, id or None, step.hour, step.usage.stored()))
        for table, its_rows in rows.items():
            self._put(table, its_rows)

    def _update(self, run: Run, counts: tuple[int, int]) -> bool:
        """Whether the event has a timeline."""
        execute = self._database.execute
        if run.began:
            self._begin(run.began)
        if run.ended:
            execute("UPDATE events SET ended = ?, state = ?, result = ? WHERE id = ?", (*run.ended[1:4], run.event))
        more = "UPDATE events SET steps = steps + ?, tokens = tokens + ? WHERE id = ?"
        return execute(more, (*counts, run.event)).rowcount > 0

    def _put(self, table: str, rows: list[tuple[object, ...]]) -> None:
        for part in parts(rows):
            marks = ", ".join([f"({', '.join('?' * len(part[0]))})"] * len(part))
            self._database.execute(f"INSERT OR REPLACE INTO {table} VALUES {marks}", list(chain(*part)))

    def _begin(self, began: Began) -> None:
        run = self._database.execute
        if began.is_new:  # a store that was removed gives its numbers out again
            run("DELETE FROM events WHERE id = ?", (began.event,))
        else:
            old = "SELECT id FROM steps WHERE event = ? ORDER BY id DESC LIMIT -1 OFFSET ?"
            run(f"DELETE FROM steps WHERE id IN ({old})", (began.event, MOST_STEPS))
        run(
            "INSERT INTO events (id, name, shown, began, token, state, result) VALUES (?, ?, ?, ?, ?, 'running', '')"
            " ON CONFLICT DO UPDATE SET ended = NULL, state = 'running', result = ''",
            (*began[:4], began.token),
        )

    def events(self, most: int, holding: str = "", viewer: Viewer | None = None) -> list[dict[str, Any]]:
        match = "instr(lower(name || ' ' || shown || ' ' || state), lower(:holding))"
        return self._seen_by(viewer, f"{match} ORDER BY id DESC LIMIT :most", holding=holding, most=most)

    def event(self, id: int, viewer: Viewer | None = None) -> list[dict[str, Any]]:
        return self._seen_by(viewer, "id = :id", id=id)

    def audience(self, event: int) -> dict[str, Any]:
        """The `token` that sent an event, and the `roles` that it asked."""
        roles = [row["role"] for row in self._rows("SELECT role FROM asked WHERE event = :id", id=event)]
        return self._rows("SELECT token FROM events WHERE id = :id", id=event)[0] | {"roles": roles}

    def steps(self, event: int) -> list[dict[str, Any]]:
        rows = self._rows("SELECT fields FROM steps WHERE event = :id ORDER BY id", id=event)
        return [json.loads(row["fields"]) for row in rows]

    def spend(self) -> list[dict[str, Any]]:
        return self._rows("SELECT * FROM spend")

    def _seen_by(self, viewer: Viewer | None, where: str, **values: int | str) -> list[dict[str, Any]]:
        if viewer is None:
            return self._rows(f"{_LISTED} WHERE {where}", **values)
        lists = {"roles": json.dumps(viewer.roles), "events": json.dumps(viewer.events)}
        return self._rows(f"{_LISTED} WHERE {_SEEN} AND {where}", token=viewer.token, **lists, **values)

    def _rows(self, query: str, **values: int | str | None) -> list[dict[str, Any]]:
        return [] if self.is_blank else [dict(row) for row in self._database.execute(query, values)]
