"""The one statement by which a worker commits a change: only under its fence, once, and the oldest first."""

from itertools import count

import pytest

from kavach.agents.stores.postgres import PostgresStore, steps
from kavach.agents.stores.rows import Entry, EventRow
from kavach.agents.stores.states import PAGE, StateRow, entries_of
from tests.cluster import servers

FOR_EVER = 10**9


@pytest.fixture
def store(tmp_path):
    store = PostgresStore.create(servers.shared_database(), str(tmp_path))
    store.commit([EventRow(id, "job", "{}", "{}", "Desk.job()", "", 5) for id in (1, 2)])
    store.run(
        "INSERT INTO @.leases (event, workflow, state, version, fence) SELECT id, id, 'running', '', 2 FROM @.events"
    )
    return store


def commit(store, event, serial, seen, value, since=0, claim_ms=FOR_EVER, fence=2):
    changes = steps([StateRow("n a", "n", '"a"', value, event), Entry(event, f"/call{serial}", "state.n.update")])
    given = event, fence, serial, "", changes, "n a", seen, since, claim_ms
    return store.run(f"SELECT @.apply_if({', '.join(['%s'] * 9)})", *given)[0][0]


def stored(store):
    return [row.value for row in store.find(StateRow)], [(entry.event, entry.key) for entry in store.find(Entry)]


def test_a_replaced_worker_changes_nothing_and_a_commit_that_is_sent_twice_is_made_once(store):
    assert (commit(store, 1, 1, None, "1", fence=1), stored(store)) == ("replaced", ([], []))
    assert [commit(store, 1, 1, None, "1") for _ in range(2)] == ["done", "done"]
    assert commit(store, 2, 1, "2", "3") == "changed"
    assert commit(store, 1, 2, "1", "2") == "done"
    assert commit(store, 2, 1, "2", "3") == "changed"  # a late copy, though the value is now the one that it saw
    assert stored(store) == (["2"], [(1, "/call1"), (1, "/call2")])


def test_younger_changes_wait_for_one_that_has_lost_until_its_claim_runs_out(store):
    serial = count(1, 2)
    assert commit(store, 1, next(serial), None, "1", since=20) == "done"
    assert commit(store, 2, next(serial), None, "1", since=10) == "changed"
    assert commit(store, 1, next(serial), "1", "2", since=30) == "behind"
    assert commit(store, 2, next(serial), "1", "2", since=10) == "done"
    assert commit(store, 2, next(serial), "1", "2", since=25, claim_ms=0) == "changed"  # and then its worker freezes
    assert commit(store, 1, next(serial), "2", "3", since=30) == "done"
    assert (stored(store)[0], store.run("SELECT * FROM @.state_claims")) == (["3"], [])


def test_one_state_is_read_in_pages(store):
    rows = {
        name: [StateRow(f"{name} {n:04}", name, str(n), "1") for n in range(PAGE + 1)] for name in ("a", "a'", "ab")
    }
    store.commit([row for each in rows.values() for row in each])
    assert {name: list(entries_of(store.find, name)) for name in [*rows, "b"]} == rows | {"b": []}
