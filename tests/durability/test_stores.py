"""What every store must do. To hold another kind to it, add it to `KINDS`."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kavach.agents.stores import StoreError
from kavach.agents.stores.past_calls import MOST_BYTES, PastCall
from kavach.agents.stores.postgres import PostgresStore
from kavach.agents.stores.rows import (
    Answer,
    ApprovalRow,
    Case,
    Charge,
    CompactionRow,
    Declared,
    Entry,
    EventRow,
    Expire,
    Holder,
    Key,
    MessageRow,
    NotBeginning,
    Note,
    PendingAuditRow,
    Remove,
    Setting,
    Update,
    forget_event,
)
from kavach.agents.stores.sqlite import SqliteStore
from tests.cluster import servers


def in_a_file(folder):
    SqliteStore.create(path := str(folder / "store.db"))
    return lambda: SqliteStore(path)


def in_postgres(folder):
    database = servers.shared_database()
    PostgresStore.create(database, str(folder))
    return lambda: PostgresStore(database, str(folder))


# Each makes a new store, and gives the way to open it.
KINDS = {"memory": lambda _: SqliteStore, "file": in_a_file, "postgres": in_postgres}
LASTING = [kind for kind in KINDS if kind != "memory"]


def event(id, **changes):
    return EventRow(id, "job", "{}", "{}", "Desk.job()", "digest", 5)._replace(**changes)


def request(id, event=1):
    return ApprovalRow(id, event, "/call1", "finance", "Desk", "Bank.pay()", "finance", "", 5, 2**62)


def charge(id, event=0, at=5):
    return Charge(id, event, "total", "key", at, "0.10", 1)


ROWS = [
    Setting("runs", "1"),
    event(1, once='"a"', ended=7, result="{}"),
    Entry(1, "0.1/call2", "Bank.pay", turn=3, outcome='{"ok":1}'),
    charge(2**62),
    request("Desk-1-1"),
    PendingAuditRow(2**40, 2**33, "1"),
    MessageRow("ada", 0, "{}"),
    CompactionRow("ada", 4, 2**33, 2, 90, "{}"),
    Holder("Desk-1 /talk1", "ada", 1),
    Note("drink", "tea"),
    Case("Desk-1-1", 1, "/call1", "Desk", "Bank.pay", "Bank.pay()", "a", "b", "c", "", "", "open", 2**40),
    Key("hash", "job", 1, 2**40, 0),
    Declared("limits", "[]"),
]


@pytest.fixture(params=KINDS, scope="module")
def new_store(request, tmp_path_factory):
    return lambda: closing(KINDS[request.param](tmp_path_factory.mktemp("store"))())


@pytest.fixture
def store(new_store):
    with new_store() as store:
        yield store


@pytest.fixture(params=LASTING)
def connect(request, tmp_path):
    return KINDS[request.param](tmp_path)


def holds(store, row):
    return store.find(type(row), **{row._fields[0]: row[0]}) == [row]


def test_a_new_store_holds_only_an_identity_of_its_own(store, new_store):
    assert [row.name for kind in ROWS for row in store.find(type(kind))] == ["identity"]
    with new_store() as other:
        assert other.find(Setting) != store.find(Setting)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: type(row).__name__)
def test_a_row_comes_back_and_is_replaced_by_one_with_its_key(store, row):
    store.commit([row])
    assert holds(store, row)
    store.commit([changed := row._replace(**{row._fields[-1]: row[-1] + ("1" if isinstance(row[-1], str) else 1)})])
    assert holds(store, changed)


def test_an_update_changes_only_the_rows_that_have_all_its_values(store):
    store.commit([Entry(1, "a", "x"), Entry(1, "b", "y"), Entry(2, "a", "x")])
    store.commit([Update(Entry, {"event": 1, "name": "x"}, {"name": "z\0", "at": 2**40})])
    assert store.find(Entry) == [Entry(1, "a", "z\0", at=2**40), Entry(1, "b", "y"), Entry(2, "a", "x")]


def test_any_text_comes_back(store):
    @settings(derandomize=True, database=None, deadline=None, max_examples=40)
    @given(st.text() | st.sampled_from(["007", "1e3", "' OR 1 --", "%", "\0"]))
    def check(text):
        store.commit([row := event(1, once=text, arguments=text)])
        assert store.find(EventRow, once=text) == [row]
        assert store.find(EventRow, once=text + " ") == []

    check()


def test_rows_are_found_by_all_the_values_in_the_order_of_their_keys(store):
    first, second, third = Entry(2, "a", "x"), Entry(2, "b", "y"), Entry(10, "a", "x")
    store.commit([third, second, first])
    assert store.find(Entry) == [first, second, third]
    assert store.find(Entry, name="x") == [first, third]
    assert store.find(Entry, name="x", event=2) == [first]
    assert store.find(Entry, name="X") == []


def test_changes_are_made_in_order(store):
    store.commit([event(1), Remove(EventRow, "id", 1), Remove(EventRow, "id", 2), event(2), event(2, note="last")])
    assert store.find(EventRow) == [event(2, note="last")]


@pytest.mark.parametrize("seed", range(10))
def test_a_commit_of_many_changes_leaves_what_a_commit_of_each_would(new_store, seed):
    random = Random(seed)

    def change():
        id, moment = random.randrange(1, 5), random.randrange(10)
        puts = [event(id, ended=moment), Entry(id, str(moment), "x"), charge(moment, id - 1), request(str(moment), id)]
        others = [Answer(str(moment), "approved", str(id), ""), Remove(ApprovalRow, "id", str(moment)), Expire(moment)]
        return random.choice([*puts * 5, *others, *forget_event(id)])

    changes = [change() for _ in range(100)] + [Setting(f"s{n % 70}", str(n)) for n in range(random.randrange(200))]
    with new_store() as together, closing(SqliteStore()) as apart:
        together.commit(changes)
        for each in changes:
            apart.commit([each])
        for table in (EventRow, Entry, Charge, ApprovalRow):
            assert together.find(table) == apart.find(table)
        assert set(together.find(Setting)) & set(changes) == set(apart.find(Setting)) & set(changes)


def test_a_commit_that_fails_changes_nothing_and_the_next_one_works(store):
    with pytest.raises(StoreError):
        store.commit([event(1), event(2, handler=None)])
    store.commit([event(3)])
    assert store.find(EventRow) == [event(3)]


def test_the_first_answer_wins(store):
    store.commit([request("a"), request("b"), Answer("a", "denied", "olga", "no"), Answer("gone", "approved")])
    store.commit([Answer("a", "approved", "ivan")])
    assert store.find(ApprovalRow) == [request("a")._replace(answer="denied", who="olga", reason="no"), request("b")]


def test_forgetting_an_event_leaves_other_events_and_rolling_totals(store):
    kept = [event(2), Entry(2, "a", "x"), charge(2, event=2), charge(3), request("b", event=2)]
    store.commit([event(1), Entry(1, "a", "x"), charge(1, event=1), request("a"), *kept])
    store.commit(forget_event(1))
    assert [row for table in (EventRow, Entry, Charge, ApprovalRow) for row in store.find(table)] == kept


def test_expiry_drops_only_what_ended_or_was_charged_before_the_time(store):
    kept = [event(2, ended=10), event(3), Entry(3, "a", "x"), charge(3, event=3), charge(4, at=10)]
    store.commit([event(1, ended=9), Entry(1, "a", "x"), charge(1, event=1, at=99), charge(2, at=9), *kept])
    store.commit([Expire(10)])
    assert [row for table in (EventRow, Entry, Charge) for row in store.find(table)] == kept


def test_another_thread_may_commit(store):
    with ThreadPoolExecutor(1) as thread:
        thread.submit(store.commit, [event(1)]).result()
    assert holds(store, event(1))


def test_rows_outlast_the_connection(connect):
    with closing(connect()) as store:
        store.commit(ROWS)
        identity = store.find(Setting, name="identity")
    with closing(connect()) as store:
        assert all(holds(store, row) for row in ROWS)
        assert store.find(Setting, name="identity") == identity


def test_of_many_who_answer_at_once_all_see_one_answer(connect):
    def answer(who):
        with closing(connect()) as own:
            own.commit([Answer("a", "approved", str(who))])
            return own.find(ApprovalRow)[0].who

    with closing(connect()) as store, ThreadPoolExecutor(4) as threads:
        store.commit([request("a")])
        assert set(threads.map(answer, range(8))) == {store.find(ApprovalRow)[0].who}


def test_a_reader_never_sees_half_a_commit(connect):
    with closing(connect()) as store, ThreadPoolExecutor(1) as thread:
        writing = thread.submit(lambda: [store.commit([event(n + m) for m in range(50)]) for n in range(0, 1000, 50)])
        while not writing.done():
            assert len(store.find(EventRow)) % 50 == 0
        assert len(store.find(EventRow)) == 1000


def test_rows_are_found_by_what_a_column_does_not_begin_with(store):
    store.commit([event(id, once=once) for id, once in enumerate([None, "served as 1", "sent as 1", "served"], 1)])
    assert [row.id for row in store.find(EventRow, handler="job", once=NotBeginning("served as "))] == [1, 3, 4]


def test_a_history_is_read_by_its_name_key_and_time_unless_it_is_too_large(store):
    def call(id, history="Bank.pay", key="ann", at=20, size=10):
        return PastCall(id, 1, "1-1", history, key, key, "", "", at, 0, at, at, size, "{}")

    store.commit([call("a"), call("old", at=10), call("other key", key="bob"), call("other name", history="Bank")])
    found = store.past_calls("Bank.pay", "ann", 10, "")
    assert (found.calls, found.rows) == (1, [call("a")])
    store.commit([ended := call("a")._replace(result="{}"), large := call("b", size=MOST_BYTES - 10)])
    found = store.past_calls("Bank.pay", "ann", 10, found.seen)
    assert (found.calls, sorted(found.rows)) == (2, [ended, large])
    store.commit([call("c", size=1)])
    assert store.past_calls("Bank.pay", "ann", 10, found.seen).rows is None
