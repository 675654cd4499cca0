"""What PostgreSQL is asked to do for a commit and for a claim."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from kavach.agents.cluster.leases import Leases
from kavach.agents.stores import StoreError
from kavach.agents.stores.postgres import PostgresStore, steps
from kavach.agents.stores.restored import GAP_RECORD
from kavach.agents.stores.rows import Declared, EventRow, Order, Remove
from tests.cluster import servers
from tests.durability.project import until


@pytest.fixture
def store(tmp_path):
    return PostgresStore.create(servers.shared_database(), str(tmp_path))


@pytest.fixture
def session(store):
    with closing(store.database.connect()) as session:
        yield session


def commit(store, session, *changes):
    store.run("SELECT @.apply(%s)", steps(changes), session=session)


def accept(store, key):
    return Leases(store).accept(EventRow(0, "job", "", "", "", "", 0, key), "v", None, False, "").event


def claim(store, event):
    return Leases(store).claim(event, "v", 60_000, False)


def test_a_session_prepares_each_statement_once_and_keeps_no_values(store, session):
    for n in range(20):
        commit(store, session, Declared(f"a{n}", "x"), Declared(f"b{n}", "y"), Remove(Declared, "name", f"a{n}"))
    uses = session.run("SELECT generic_plans + custom_plans FROM pg_prepared_statements WHERE from_sql")
    assert sorted(uses) == [(20,), (40,)]
    assert {row.name for row in store.find(Declared)} == {f"b{n}" for n in range(20)}
    assert session.run("SELECT current_setting('kavach.values')") == [("",)]


def test_a_prepared_statement_is_never_stale(store, session):
    other = PostgresStore.create(store.database, f"{store.name} too")
    commit(store, session, Declared("a", "mine"))
    commit(other, session, Declared("a", "other"))
    session.run("DEALLOCATE ALL")
    with pytest.raises(StoreError):
        commit(store, session, Declared("b", None))
    commit(store, session, Declared("c", "mine"))
    assert store.find(Declared) == [Declared("a", "mine"), Declared("c", "mine")]
    session.run(f"DROP SCHEMA {store.schema} CASCADE")
    commit(store := PostgresStore.create(store.database, store.name), session, Declared("d", "new"))
    assert (store.find(Declared), other.find(Declared)) == ([Declared("d", "new")], [Declared("a", "other")])


def test_a_claim_brings_what_an_attempt_first_needs(store):
    first = claim(store, accept(store, "a"))
    assert (first.has_orders, first.has_gap, [first.row]) == (False, False, store.find(EventRow))
    store.commit([Order(first.event, "olga", 1, ""), Declared(GAP_RECORD, "{}")])
    second = claim(store, accept(store, "b"))
    assert (second.has_orders, second.has_gap, second.row.once) == (True, True, "b")


def test_a_claim_that_waits_for_the_last_attempt_gets_the_row_that_it_left(store, session):
    first = claim(store, accept(store, "a"))
    session.run("BEGIN")
    last = steps([first.row._replace(note="last words")])
    store.run("SELECT @.apply_as(%s, %s, 1, 'v', %s)", first.event, first.fence, last, session=session)
    store.run("SELECT @.finish(%s, %s, 'queued', '', false, 0)", first.event, first.fence, session=session)
    with ThreadPoolExecutor() as threads:
        second = threads.submit(claim, store, first.event)
        waiting = "SELECT 1 FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))"
        until(lambda: store.run(waiting, session.connection.info.backend_pid))
        session.run("COMMIT")
        assert (second.result().fence, second.result().row.note) == (2, "last words")


def test_a_commit_that_is_sent_twice_is_made_once_and_none_under_an_old_fence(store):
    lease = claim(store, accept(store, "a"))

    def send(fence, serial, value):
        sql = "SELECT @.apply_as(%s, %s, %s, 'v', %s)"
        return store.run(sql, lease.event, fence, serial, steps([Declared("a", value)]))[0][0]

    assert [send(1, 1, "first"), send(1, 1, "again"), send(0, 2, "replaced")] == [True, True, False]
    assert store.find(Declared) == [Declared("a", "first")]
