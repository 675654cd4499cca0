"""Makes a restored store out of a backup's copy and whatever has survived, as SQLite files, also for a cluster.

A backup leaves a mark in each store that it copies. A store with that mark has lived through the time since, so its
record of events and effects stands, and the backup gives back only conversations, notes and dropped events. Without
such a store, that time is a `Gap`. An audit log can show that a call was made in it, but never that none was: a log
lacks the calls that were in flight, and does not say which keys were used.

States, signals, turns, and how far schedules and mailboxes have got, come from the same store as the journals,
with which they were committed.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from typing import Any, NamedTuple

from kavach.agents.audit.acts import Act, act_entry
from kavach.agents.audit.entries import Fields
from kavach.agents.audit.parsing import denial_in, doer_of, event_of
from kavach.agents.digests import hashed
from kavach.agents.edits.declaration import recorded
from kavach.agents.finished_call import VerdictKind
from kavach.agents.stores.cases import key_row
from kavach.agents.stores.conversations import new_edition
from kavach.agents.stores.past_calls import NO_VALUES
from kavach.agents.stores.restored import (
    ERASED,
    OUTDATED,
    Gap,
    Trace,
    erased_mark,
    gap_in,
    logged_mark,
    outdated_mark,
    reconciled_mark,
    spent_mark,
)
from kavach.agents.stores.rows import NEVER, WHOLE_AGENT, WITHHELD, Change, Declared, EventRow, Order, Remove, Setting
from kavach.agents.stores.seen_mail import POSITION
from kavach.agents.stores.signals import Withdraw
from kavach.agents.stores.sqlite import SqliteStore
from kavach.agents.stores.sqlite_file import connect
from kavach.agents.stores.statements import statements
from kavach.agents.stores.turns import LeaveLine
from kavach.agents.wording import moment, when

_NUMBERS_PER_MS = 10  # no agent keeps up such a rate, so the clock is always ahead of the numbers that it has used
_TRACES = ".traces"  # ends the name of the file, beside a merged store, with what its audit log shows
_CAN_RUN = "state NOT IN ('done', 'cancelled')"
_ERASED = "IN (SELECT event FROM erased)"
_RETURNING = "IN (SELECT event FROM outdated)"
_NOTES = """
    CREATE TEMP TABLE erased (event INTEGER PRIMARY KEY);
    CREATE TEMP TABLE outdated (event INTEGER PRIMARY KEY);
    CREATE TEMP TABLE acts (name TEXT, event INTEGER, who TEXT, reason TEXT);
    CREATE TABLE traces.marks (name TEXT PRIMARY KEY, value TEXT, trace TEXT, agent TEXT)"""
# In these, `main` is the store that survived and `other` the backup's.
_BRING_BACK = f"""
    INSERT INTO outdated SELECT id FROM other.events e
        WHERE {_CAN_RUN} AND id NOT IN (SELECT id FROM main.events) AND id NOT {_ERASED}
        AND NOT EXISTS (SELECT 1 FROM main.events WHERE once = e.once)
        AND NOT EXISTS (SELECT 1 FROM main.declared WHERE name = spent_name(e.id))
        AND coalesce(
            (SELECT is_free AND event = e.id AND round = e.round FROM main.keys
                WHERE hash = hashed(e.once) AND handler = e.handler),
            id IN (SELECT event FROM acts WHERE name = 'drop'));
    CREATE TEMP TABLE newer AS SELECT conversation FROM main.holders
        UNION SELECT conversation FROM main.entries UNION SELECT conversation FROM other.said WHERE event {_ERASED};
    DELETE FROM main.said WHERE conversation NOT IN newer;
    INSERT INTO main.said SELECT * FROM other.said WHERE conversation NOT IN newer;
    DELETE FROM main.compactions WHERE conversation NOT IN newer;
    INSERT INTO main.compactions SELECT * FROM other.compactions WHERE conversation NOT IN newer;
    UPDATE main.cases SET told = {NEVER} WHERE conversation NOT IN newer
        AND told >= (SELECT count(*) FROM main.said WHERE conversation = cases.conversation);
    DELETE FROM main.notes WHERE name NOT IN (SELECT name FROM other.notes WHERE event {_ERASED});
    INSERT INTO main.notes SELECT * FROM other.notes WHERE event NOT {_ERASED};
    INSERT INTO main.events SELECT * FROM other.events WHERE id {_RETURNING};
    INSERT OR IGNORE INTO main.holders SELECT * FROM other.holders
        WHERE event {_RETURNING} AND conversation NOT IN newer;
    INSERT OR IGNORE INTO main.sources SELECT * FROM other.sources
        WHERE version IN (SELECT program FROM main.events WHERE id {_RETURNING})"""
_OF_AN_EVENT = ("entries", "charges", "requests", "cases", "readers", "subjects")
# In these, `main` is the backup's and `other` a store that does not go on from it.
_LEARN = f"""
    INSERT OR REPLACE INTO main.keys SELECT hash, name_then(handler), event, ended, round, is_free, given, agent
        FROM other.keys k WHERE NOT is_free AND NOT EXISTS (
            SELECT 1 FROM main.keys WHERE (hash, handler) = (k.hash, name_then(k.handler)) AND ended >= k.ended);
    INSERT INTO main.charges
        SELECT (:run << 36) + row_number() OVER (), event, total, key, at, amount, calls, opened, output
        FROM other.charges c WHERE event = 0 AND at >= :since AND (total, key, at, amount) NOT IN (
            SELECT total, key, at, amount FROM main.charges WHERE at >= :since);
    INSERT INTO main.past_calls
        SELECT (:run << 36) + row_number() OVER (), 0, call, history, key, spelling, same, exact, began, number, at,
            until, size, arguments, result, ended
        FROM other.past_calls WHERE at >= :since AND (history, key, call, began) NOT IN (
            SELECT history, key, call, began FROM main.past_calls);
    INSERT OR IGNORE INTO main.declared  -- a mailbox that the backup lacks is read again from its first start
        SELECT name, json_set(value, '$.after', 0, '$.reached', json_extract(value, '$.after'))
        FROM other.declared WHERE name GLOB '{POSITION}*'"""
_ERASE = f"""
    DELETE FROM main.events WHERE id {_ERASED};
    DELETE FROM main.compactions WHERE conversation IN (SELECT conversation FROM main.said WHERE event {_ERASED});
    DELETE FROM main.said WHERE conversation IN (SELECT conversation FROM main.said WHERE event {_ERASED});
    UPDATE main.past_calls SET arguments = '{NO_VALUES}', result = iif(result = '', '', '{NO_VALUES}'), size = 0
        WHERE event {_ERASED};
    DELETE FROM main.unlogged WHERE id > 0 AND event_of(fields) {_ERASED}"""
_CANCEL = """
    INSERT OR IGNORE INTO main.orders SELECT event, who, :now, reason FROM acts
        WHERE name = 'cancel' AND event IN (SELECT id FROM main.events WHERE ended IS NULL)"""
_WITHHOLD = f"""
    UPDATE main.requests SET answer = '{WITHHELD}' WHERE answer = '' AND about = '' AND event {_RETURNING}
        AND until > coalesce((SELECT at FROM main.orders WHERE event = {WHOLE_AGENT}), :now)"""


class Merged(NamedTuple):
    """A restored store that is not yet in place, and what is known about it."""

    path: str
    has_survived: bool  # the replaced store went on from the backup
    is_blind: bool  # nothing tells all that the agent did after the backup
    outdated: int  # events that may have gone on since their journals were copied
    logged: int  # different calls that the audit log has since the backup
    erased: frozenset[int]  # the events that were erased since the backup, and stay so
    has_erasures: bool  # since the backup, as far as is known. What other events said of those people is back
    left_behind: int  # unfinished events that only the replaced store has
    last_number: int  # that is known to have been used
    runs: int
    has_histories: bool  # with a `by`
    has_states: bool


def backup_mark(id: str) -> Declared:
    """Says that a store has gone on from this backup."""
    return Declared(f"backup {id}", "backup")


def merge(agent: str, saved: str, replaced: str | None, log: Iterable[Fields], id: str, since: int, now: int) -> Merged:
    """Changes one of the two files, which must be sound and of today's format. `log` is the audit log."""
    has_survived = replaced is not None and _has_mark(replaced, id)
    path, other = (replaced, saved) if replaced and has_survived else (saved, replaced)
    names = _names_then(saved, replaced) if replaced and not has_survived else {}
    with _opened(path, other) as work:
        mine = dict(work.run("SELECT * FROM main.settings"))
        theirs = dict(work.run("SELECT * FROM other.settings")) if other else mine
        is_stranger = theirs["identity"] != mine["identity"]
        counters = [int(each.get("events", 0)) for each in (mine, theirs)]
        runs = max(int(each.get("runs", 0)) for each in (mine, theirs)) + 1
        of_backup, of_replaced = ("other", "main") if has_survived else ("main", "other")
        pending = work.run(f"SELECT fields FROM {of_replaced}.unlogged") if other else []
        entries = chain(log, [json.loads(fields) for (fields,) in pending])
        last_logged = work.read_log(agent, entries, since)
        witness = of_replaced if other and not is_stranger else None
        has_erasures = work.find_erased(counters[1] * is_stranger, of_backup, witness)
        is_blind = not has_survived or last_logged > counters[0]  # then the store is itself an old copy
        left_behind = 0
        if has_survived:
            work.bring_back()
        else:
            left_behind = work.learn(since, runs, is_stranger, names) if other else 0
            work.erase(now)
        outdated = work.mark(is_blind, now)
        erased = frozenset(event for (event,) in work.run("SELECT event FROM erased"))
        logged = work.count(f"traces.marks WHERE trace = '{Trace.MADE}'")
        facts = outdated, logged, erased, has_erasures, left_behind, max(*counters, last_logged), runs
    with closing(SqliteStore(path)) as store:
        record = recorded(store.find)
    has_histories = record is not None and any(each.form and each.span for each in record.histories)
    return Merged(path, has_survived, is_blind, *facts, has_histories, bool(record and record.states))


def finish(agent: str, merged: Merged, project: dict[str, Merged], act: Act, since: int, now: int) -> bool:
    """Pauses the store, records its gap and moves its numbers on. Gives whether it has calls to ask about.

    `project` has all the stores that are restored together.
    """
    has_lost_sends = len(project) > 1 and any(each.is_blind or each.outdated for each in project.values())
    if has_gap := bool(merged.is_blind or merged.outdated or has_lost_sends):
        _take_traces(agent, merged.path, [each.path for each in project.values()])
    with closing(SqliteStore(merged.path)) as store:
        until = max(now, since + 1, *[int(row.value) for row in store.find(Setting, name="clock")])
        first = max(merged.last_number + 1, _first_number(since, now))
        changes: list[Change] = [Setting("events", str(first - 1)), Setting("runs", str(merged.runs))]
        changes += [Setting("clock", str(until)), new_edition()]
        name = record.agent if (record := recorded(store.find)) else agent
        if has_gap:
            gap = Gap(since, until, first, merged.is_blind, has_lost_sends or merged.is_blind, list(project))
            gap = gap._replace(survivors=[other for other, each in project.items() if each.has_survived])
            changes.append(_joined(gap, gap_in(store.find)).as_row())
            changes += [Remove(Declared, "name", reconciled_mark(other).name) for other in project]
        pause = Order(WHOLE_AGENT, act.who, until, f"it was restored from a backup of {when(since)}")
        earlier = store.find(Order, event=WHOLE_AGENT)  # whose deadlines have stood still since it began
        store.commit([*changes, pause._replace(at=earlier[0].at) if earlier else pause, act_entry(act, name, until)])
        return (stored := gap_in(store.find)) is not None and not stored.is_reconciled


def _take_traces(agent: str, path: str, project: list[str]) -> None:
    """Gives a store the marks of its own log, and those of the sends to it that the other agents' logs have."""
    for each in project:
        with closing(connect(path, "synchronous = OFF")) as database:
            _attach(database, each + _TRACES, "traces")
            with database:
                taken = "INSERT OR REPLACE INTO main.declared SELECT name, value FROM traces.marks WHERE agent = ?"
                database.execute(taken, [agent])


def _first_number(since: int, now: int) -> int:
    """It is above those of any earlier restore, of which nothing may be left. A clock that is behind cannot tell."""
    return now * _NUMBERS_PER_MS + 1 if now >= since else since * _NUMBERS_PER_MS + int.from_bytes(os.urandom(5))


def _joined(gap: Gap, earlier: Gap | None) -> Gap:
    if earlier is None:
        return gap
    if earlier.is_reconciled:
        return gap._replace(follows_a_loss=earlier.follows_a_loss or earlier.has_lost_sends)
    return gap._replace(
        since=min(gap.since, earlier.since),
        has_lost_keys=gap.has_lost_keys or earlier.has_lost_keys,
        has_lost_sends=gap.has_lost_sends or earlier.has_lost_sends,
        follows_a_loss=earlier.follows_a_loss,
        survivors=sorted({*gap.survivors, *earlier.survivors}),
    )


def _names_then(saved: str, replaced: str) -> dict[str, str]:
    """The names that the replaced store's handlers have in the backup, from before any `kavach store rename`."""
    then, now = _first_names(saved), _first_names(replaced)
    return {name: old for name, first in now.items() for old in then if then[old] == first}


def _first_names(path: str) -> dict[str, str]:
    with closing(SqliteStore(path)) as store:
        record = recorded(store.find)
    return {name: record.first_names.get(name, name) for name in record.handlers} if record else {}


def _has_mark(path: str, id: str) -> bool:
    with closing(connect(path)) as database:
        return bool(database.execute("SELECT 1 FROM declared WHERE name = ?", [backup_mark(id).name]).fetchall())


def _attach(database: sqlite3.Connection, path: str, name: str) -> None:
    database.execute(f"ATTACH ? AS {name}", [os.fsencode(os.path.abspath(path))])


@contextmanager
def _opened(path: str, other: str | None) -> Iterator["_Work"]:
    with closing(connect(path, "synchronous = OFF", "secure_delete = ON")) as database:
        if other:
            _attach(database, other, "other")
        os.close(os.open(path + _TRACES, os.O_CREAT | os.O_WRONLY, 0o600))
        _attach(database, path + _TRACES, "traces")
        with database:
            database.execute("BEGIN")
            yield _Work(database)


class _Work:
    """One transaction on the store that is to be restored. Tables of any size stay out of memory."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.create_function("hashed", 1, lambda text: hashed(text or ""))
        database.create_function("event_of", 1, lambda fields: event_of(json.loads(fields)))
        database.create_function("erased_name", 1, lambda event: erased_mark(event).name)
        database.create_function("spent_name", 1, lambda event: spent_mark(event).name)
        database.create_function("outdated_name", 1, lambda event: outdated_mark(event).name)
        self._do(_NOTES)

    def run(self, sql: str, *values: object) -> list[Any]:
        return self._database.execute(sql, values).fetchall()

    def count(self, rows: str) -> int:
        return int(self.run(f"SELECT count(*) FROM {rows}")[0][0])

    def _do(self, script: str, **values: int) -> None:
        for statement in script.split(";"):
            self._database.execute(statement, values)

    def read_log(self, agent: str, entries: Iterable[Fields], since: int) -> int:
        """Notes what was done from `since` on. Gives the highest event number."""
        last, start = 0, moment(since)
        for fields in entries:
            if fields["agent"] != agent or fields["time"] < start or (event := event_of(fields)) >= NEVER:
                continue
            last = max(last, event)
            where = fields["request"], fields["time"]
            if denial := denial_in(fields):
                self._note(Trace.DENIED, agent, denial[0], *where, denial[1])
            elif "act" in fields:
                act = fields["call"].removeprefix("operator."), event, doer_of(fields)
                self.run("INSERT INTO acts VALUES (?, ?, ?, ?)", *act, fields.get("reason", ""))
            elif "model" not in fields and not fields["verdict"].startswith(VerdictKind.REFUSED):
                self._note(Trace.MADE, agent, fields["shown"], *where)
                self._note(Trace.SENT, fields["call"].partition(".")[0], fields["shown"], *where)  # if that is an agent
        return last

    def _note(self, trace: Trace, agent: str, shown: str, request: str, time: str, who: str = "") -> None:
        mark = logged_mark(trace, shown, request, time, who)
        self.run("INSERT OR REPLACE INTO traces.marks VALUES (?, ?, ?, ?)", *mark, trace.value, agent)

    def find_erased(self, shared_numbers: int, saved: str, witness: str | None) -> bool:
        """Notes the events that have been erased since the backup, and gives whether anything has.

        `saved` and `witness` name the backup's store and the replaced one. A store that began again from nothing has
        used the `shared_numbers` for other events, so acts on those are left out.
        """
        is_logged = bool(self.count("acts WHERE name = 'erase'"))
        self.run("DELETE FROM acts WHERE event <= ?", shared_numbers)
        self.run("INSERT OR IGNORE INTO erased SELECT event FROM acts WHERE name = 'erase'")
        if witness:
            marks = f"SELECT substr(name, {len(ERASED) + 2}) FROM {witness}.declared WHERE value = ?"
            self.run(f"INSERT OR IGNORE INTO erased {marks}", ERASED)
        self.run(f"DELETE FROM erased WHERE erased_name(event) IN (SELECT name FROM {saved}.declared)")
        return is_logged or bool(self.count("erased"))

    def bring_back(self) -> None:
        self._do(_BRING_BACK)
        for table in _OF_AN_EVENT:
            self.run(f"INSERT OR IGNORE INTO main.{table} SELECT * FROM other.{table} WHERE event {_RETURNING}")

    def learn(self, since: int, run: int, is_stranger: bool, names: dict[str, str]) -> int:
        """Takes the replaced store's keys, charges, past calls and mailboxes. Counts its own unfinished events."""
        self._database.create_function("name_then", 1, lambda name: names.get(name, name))
        self._do(_LEARN, since=since, run=run)
        its_own = "1" if is_stranger else "id NOT IN (SELECT id FROM main.events)"
        return self.count(f"other.events WHERE ended IS NULL AND {its_own}")

    def erase(self, now: int) -> None:
        """An event that had not ended in the backup leaves its key, and hands its turn and its signal on."""
        rows = [EventRow(*row) for row in self.run(f"SELECT * FROM main.events WHERE ended IS NULL AND id {_ERASED}")]
        changes: list[Change] = [key_row(row._replace(ended=now)) for row in rows if row.given_key]
        changes += [LeaveLine(row.id) for row in rows]
        changes += [
            Withdraw(*each) for each in self.run(f"SELECT id, key FROM main.signal_waits WHERE event {_ERASED}")
        ]
        for sql, values in statements(changes):
            self._database.execute(sql, values)
        self._do(_ERASE)
        for table in (*_OF_AN_EVENT, "closed_requests", "holders", "notes", "orders", "signals"):
            self.run(f"DELETE FROM main.{table} WHERE event {_ERASED}")

    def mark(self, is_blind: bool, now: int) -> int:
        """Stores what the gate and a later restore need. Gives how many events are outdated."""
        if is_blind:
            self.run(f"INSERT OR IGNORE INTO outdated SELECT id FROM main.events WHERE {_CAN_RUN}")
            self._do(_CANCEL, now=now)
        self._do(_WITHHOLD, now=now)
        self.run("INSERT OR REPLACE INTO main.declared SELECT erased_name(event), ? FROM erased", ERASED)
        self.run("INSERT OR REPLACE INTO main.declared SELECT outdated_name(event), ? FROM outdated", OUTDATED)
        self.run("UPDATE main.events SET parked_until = 1 WHERE parked_until")  # what each waited for may be gone
        return self.count("outdated")
