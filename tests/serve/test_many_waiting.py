"""A server's start and an operator's commands do no work for each event that waits."""

import sqlite3
from contextlib import closing

import pytest

from kavach.agents.stores import StoreError
from kavach.agents.stores.rows import NEVER, ApprovalRow, Entry, EventRow, Note, Setting
from kavach.agents.stores.sqlite import SqliteStore
from kavach.cli.events import _listed
from kavach.host.operator.in_folder import FolderVisit
from kavach.host.operator.requests import waiting_in
from tests.desk import eventually
from tests.serve.served import Project

MANY = 30  # more than a start announces


def sql(path, statement):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(statement).fetchall()


def fill_and_stop(desk):
    with desk.serving():
        for number in range(MANY):
            assert desk.send("pay", customer=f"c{number}", amount=300).status_code == 202
        desk.child.terminate()
        assert desk.child.wait(60) == 0
    return desk.kavach.folder / "agents/Desk/store.db"


def grow_and_damage(path, table):
    """Makes the store too large for a start to check, and wipes the first page of a table or an index."""
    with closing(SqliteStore(str(path))) as store:
        store.commit([Note("padding", "x" * 5_000_000)])
    ((page,),) = sql(path, f"SELECT rootpage FROM sqlite_master WHERE name = '{table}'")
    good = path.read_bytes()
    path.write_bytes(good[: (page - 1) * 4096] + bytes(4096) + good[page * 4096 :])


def test_a_stop_parks_all_and_their_timelines_outlast_the_next_start(kavach):
    store = fill_and_stop(desk := Project(kavach))
    assert sql(store, "SELECT count(*) FROM events WHERE parked_until > 0") == [(MANY,)]
    timelines = store.with_name("timelines.db")
    with desk.serving():
        desk.send("pay", customer="new", amount=1)
        eventually(lambda: sql(timelines, "SELECT 1 FROM events WHERE state = 'done'"))
    assert sql(timelines, "SELECT count(*) FROM events WHERE ended IS NULL") == [(MANY,)]


def test_a_large_store_takes_no_commit_once_a_read_has_met_damage(tmp_path):
    SqliteStore.create(str(path := tmp_path / "store.db"))
    grow_and_damage(path, "events")
    bad = path.read_bytes()
    with pytest.raises(StoreError, match="is damaged"):
        SqliteStore(str(path))
    with closing(SqliteStore(str(path), in_a_hurry=True)) as store:
        assert store.find(Setting, name="identity")
        with pytest.raises(StoreError, match="is damaged"):
            store.find(EventRow)
        with pytest.raises(StoreError, match="is damaged"):
            store.commit([Note("later", "")])
    assert path.read_bytes() == bad


def test_a_server_that_meets_damage_says_so_and_makes_no_call(kavach):
    store = fill_and_stop(desk := Project(kavach))
    assert kavach("store", "backup", "good.backup").code == 0
    grow_and_damage(store, "sqlite_autoindex_readers_1")
    assert "store.db is damaged" in kavach("store", "backup", "bad.backup").err
    with desk.serving():
        assert desk.http.get("/healthz").status_code == 200
        assert desk.get("/events/Desk-1", "rival").status_code == 503
        assert desk.http.get("/healthz").status_code == 503
        assert desk.send("pay", customer="late", amount=1).status_code == 503
        eventually(lambda: "`Desk` can do no more: the store agents/Desk/" in (kavach.folder / "serve.log").read_text())
    assert desk.paid() == []
    assert kavach("store", "restore", "good.backup").code == 0
    assert kavach("events").out.count("  event  ") == MANY


def test_listing_events_and_requests_reads_each_a_few_times_and_by_the_page(tmp_path):
    store, steps, statements, ids = SqliteStore(), [], [], range(1, 2001)
    store.commit([EventRow(id, "pay", "", "", "Desk.pay()", "", 0, None) for id in ids])
    store.commit([ApprovalRow(f"Desk-{id}-1", id, "", "", "Desk", "", "finance", "", id, NEVER - 1) for id in ids])
    visit = FolderVisit(str(tmp_path), store, is_live=False)
    store._reader.set_progress_handler(lambda: steps.append(1), 1000)
    assert [request.id for request in visit.waiting(event=1999)] == ["Desk-1999-1"] and len(steps) <= 1
    store._reader.set_trace_callback(statements.append)
    assert [lines[-1] for lines in _listed(visit)] == [f"  waits     for finance to answer Desk-{id}-1" for id in ids]
    assert [request.event for request in waiting_in(visit)] == list(ids)
    assert len(statements) < 100 and len(steps) < 400
    store.close()


def test_what_a_start_looks_for_is_found_by_an_index():
    store, steps = SqliteStore(), []
    store.commit([EventRow(id, "pay", "", "", "", "", 0, f"key {id}", parked_until=9) for id in range(1, 2001)])
    store.commit([Entry(id, "/call1", "Bank.pay") for id in range(1, 2001)])
    store._reader.set_progress_handler(lambda: steps.append(1), 1000)  # a scan takes several steps for each row
    assert not store.without_key() + store.first(EventRow, 100, "parked_until", 1, 99, parked_as="paused")
    for equal in ({"state": "unfinished", "parked_until": 0}, {"awaits_resend": 1, "token": ""}, {"has_old_keys": 1}):
        assert not store.find(EventRow, **equal)
    assert not store.find(Entry, doubt="open") + store.find(Entry, doubt="keyed")
    assert not store.first(EventRow, 100, "parked_until", 1, 8, state="unfinished")
    assert [row.id for row in store.first(EventRow, 2, "id", 7, 9999, state="unfinished")] == [7, 8]
    assert steps == []
    assert not store.find(EventRow, token="other") and steps
    store.close()
