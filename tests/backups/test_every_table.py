"""No table or column, today's or a later one, is left out of a backup or of a move to a cluster."""

import sqlite3
from contextlib import closing
from typing import get_type_hints

import pytest

from kavach.agents.audit.acts import Act
from kavach.agents.cluster.migration import migrate
from kavach.agents.settings import Deployment, settings_of
from kavach.agents.stores.database import Database
from kavach.agents.stores.lasting import LASTING_TABLES
from kavach.agents.stores.postgres import PostgresStore
from kavach.agents.stores.rows import TABLES, EventRow, PendingAuditRow, Setting
from kavach.agents.stores.sqlite import FILE_NAME, SqliteStore
from kavach.host.operator.backups import in_cluster
from kavach.host.operator.backups.archive import Manifest
from kavach.host.operator.backups.copies import Located
from tests.cluster import servers

LASTING = {TABLES[table]: table for table in LASTING_TABLES}
# Add a table here only if nothing is lost when it comes back empty, or if a backup copies it in another way.
NOT_LASTING_IN_A_FILE = {"parked_senders", "rooms", "woken", "sqlite_sequence"}
NOT_LASTING_IN_A_CLUSTER = {"audit", "leases", "timeline_spend", "timeline_steps", "timelines"}  # which are copied
NOT_LASTING_IN_A_CLUSTER |= {"dropped", "holds", "news", "seats", "store", "versions", "waiters", "wakes"}
NOT_LASTING_IN_A_CLUSTER |= {"state_claims", "timeline_trims"}
WORKED_OUT_IN_A_CLUSTER = {"charges": {"bucket", "value"}, "holders": {"place"}, "past_calls": {"written"}}


def sample(table):
    """Each column has a value of its own, and every row belongs to the unfinished event 1."""
    types = get_type_hints(table).items()
    row = table(*[place if "int" in str(type) else str(place) for place, (_, type) in enumerate(types, 1)])
    if table is EventRow:
        return row._replace(state="unfinished", ended=None, awaits_resend=0, parked_until=0, parked_as="")
    return row._replace(event=1) if "event" in table._fields else row


SAMPLES = [sample(table) for table in LASTING_TABLES if table not in (Setting, PendingAuditRow)]


def missing(store):
    return [row for row in SAMPLES if row not in store.find(type(row))]


@pytest.fixture
def database():
    with closing(Database(servers.shared_postgres().new_database())) as database:
        yield database


def test_each_table_of_a_file_lasts_with_all_its_columns(tmp_path):
    SqliteStore.create(path := str(tmp_path / FILE_NAME))
    with closing(sqlite3.connect(path)) as file:
        names = {name for (name,) in file.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")}
        assert names - NOT_LASTING_IN_A_FILE == LASTING.keys()
        for name, table in LASTING.items():
            assert tuple(column[1] for column in file.execute(f"PRAGMA table_info({name})")) == table._fields


def test_each_table_of_a_cluster_lasts_with_all_its_columns(database):
    store, columns = PostgresStore.create(database, "desk/Desk"), {}
    tables = "information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)"
    sql = f"SELECT table_name::text, column_name::text FROM {tables} WHERE table_schema = %s AND table_type <> 'VIEW'"
    for name, column in store.run(sql, store.schema):
        columns.setdefault(name, set()).add(column)
    assert columns.keys() - NOT_LASTING_IN_A_CLUSTER == LASTING.keys()
    others = {name: columns[name] - {*table._fields} for name, table in LASTING.items()}
    assert {name: more for name, more in others.items() if more} == WORKED_OUT_IN_A_CLUSTER


def test_a_row_of_each_table_moves_to_a_cluster_and_comes_back_from_its_backup(database, tmp_path):
    settings = settings_of("Desk", {"folder": str(tmp_path)}, Deployment())._replace(shared_as="desk/Desk")
    SqliteStore.create(path := str(tmp_path / FILE_NAME))
    with closing(SqliteStore(path)) as store:
        store.commit(SAMPLES)
    migrate(settings, database, lambda *_: None)
    moved = PostgresStore(database, "desk/Desk")
    assert missing(moved) == []
    agents, scratch = [Located("Desk", "desk/Desk")], str(tmp_path)
    in_cluster.copy_all(database, agents, scratch)
    database.run(f"DROP SCHEMA {moved.schema} CASCADE")
    in_cluster.restore_all(database, agents, Manifest("1", 0, "desk", True, []), scratch, Act("kim", "restore"), 1)
    assert missing(PostgresStore(database, "desk/Desk")) == []
