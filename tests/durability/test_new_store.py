"""A new SQLite store is copied from cached pages."""

import os
import sqlite3
from contextlib import closing

from kavach.agents.stores import sqlite
from kavach.agents.stores.rows import Setting
from kavach.agents.stores.sqlite import SqliteStore


def contents(database):
    marks = [database.execute(f"PRAGMA {name}").fetchone() for name in ("application_id", "user_version", "page_size")]
    return marks, list(database.iterdump())


def test_it_is_the_first_format_after_every_upgrade_with_an_identity_of_its_own(tmp_path):
    identities = set()
    for name in "ab":
        SqliteStore.create(path := str(tmp_path / name))
        with closing(sqlite3.connect(path)) as made, closing(sqlite3.connect(":memory:", isolation_level=None)) as old:
            identities.add(identity := made.execute("SELECT * FROM settings").fetchone())
            old.executescript(sqlite._SCHEMA)
            old.execute("INSERT INTO settings VALUES (?, ?)", identity)
            sqlite._upgrade(old)
            assert contents(made) == contents(old)
            assert made.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert len(identities) == 2


def test_upgrades_run_again_only_when_their_statements_change(monkeypatch):
    SqliteStore().close()
    upgraded, upgrade = [], sqlite._upgrade
    monkeypatch.setattr(sqlite, "_upgrade", lambda database: upgraded.append(upgrade(database)))
    SqliteStore().close()
    assert not upgraded
    monkeypatch.setitem(sqlite._UPGRADES, 1, (*sqlite._UPGRADES[1], "INSERT INTO settings VALUES ('added', 1)"))
    with closing(SqliteStore()) as store:
        assert store.find(Setting, name="added")


def test_it_is_on_the_disk_before_it_has_its_name(tmp_path, monkeypatch):
    path, flushed = tmp_path / "store.db", []
    monkeypatch.setattr(sqlite, "flush_to_disk", lambda what: flushed.append((what, sorted(os.listdir(tmp_path)))))
    SqliteStore.create(str(path))
    assert flushed == [(f"{path}.new", ["store.db.new"]), (str(tmp_path), ["store.db"])]
