"""What is due, and what an address is told, in both kinds of store and by a clock that the test sets."""

import tracemalloc
from contextlib import closing
from itertools import pairwise

import pytest

from kavach.agents.cluster.notices import SharedConnection
from kavach.agents.notices.folder import FolderConnection
from kavach.agents.notices.messages import Group, Item, Kind, message_of
from kavach.agents.notices.outbox import Outbox
from kavach.agents.notices.pace import Pace
from kavach.agents.stores import StoreError
from kavach.agents.stores.database import Database
from kavach.agents.stores.postgres import PostgresStore
from kavach.agents.stores.rows import (
    AGAIN,
    DAY_MS,
    WHOLE_AGENT,
    Answer,
    ApprovalRow,
    Case,
    Notice,
    Order,
    Remove,
    Resume,
    Update,
)
from kavach.agents.stores.sqlite import SqliteStore
from tests.cluster import servers
from tests.durability.project import until

HOUR = DAY_MS // 24


def request(event, role="finance", hours=8):
    return ApprovalRow(f"Desk-{event}-1", event, "k", "", "Desk", "", role, "", 0, hours * HOUR, name="Bank.pay")


def doubt(event, **more):
    id = f"Desk-{event}-1"
    return Case(id, event, "k", "Desk", "Bank.pay", "", "", "", "", "", "", "open", 0, asked_as=id, **more)


class Desk:
    """A store with its outbox."""

    def __init__(self, store, connection):
        self.store, self.connection, self.now = store, connection, 1
        connection.now = lambda: self.now
        assert connection.take_turn()
        self.restart(finance=2, operator=1)

    def restart(self, **roles):
        self.outbox = Outbox(self.connection, "Desk", roles)
        list(self.outbox.adopt())

    def write(self, *changes):
        self.store.commit(changes)

    def collect(self):
        list(self.outbox.collect_trouble())
        list(self.outbox.collect_requests())

    def tell(self, role="finance", address=0):
        self.collect()
        news = self.outbox.news(role, address)
        list(self.outbox.remove_told(role, address, news.batch))
        return [(group.kind, item.id) for group in news.groups for item in group.first]


@pytest.fixture
def shared():
    with closing(Database(servers.shared_postgres().new_database())) as database:
        yield PostgresStore.create(database, "desk/Desk")


@pytest.fixture
def local(tmp_path):
    SqliteStore.create(path := str(tmp_path / "store.db"))
    with closing(SqliteStore(path)) as store, closing(FolderConnection(path, 0)) as connection:
        yield Desk(store, connection)


@pytest.fixture
def desk(request, in_cluster):
    if in_cluster:
        with closing(SharedConnection(store := request.getfixturevalue("shared"), 60_000)) as connection:
            yield Desk(store, connection)
    else:
        yield request.getfixturevalue("local")


def test_a_request_is_told_when_new_and_shortly_before_it_expires(desk):
    desk.write(request(1), request(2, hours=30 * 24))
    assert desk.tell() == [("request", "Desk-1-1"), ("request", "Desk-2-1")]
    for moment, id in [(6 * HOUR, "Desk-1-1"), (29 * DAY_MS, "Desk-2-1")]:
        desk.now = moment - 1
        assert desk.tell() == []
        desk.now = moment
        assert [desk.tell(), desk.tell()] == [[("reminder", id)], []]
    assert desk.tell(address=1) == [("reminder", "Desk-2-1")]  # it was down all along


def test_nobody_is_told_of_what_was_answered_withdrawn_cancelled_or_expired_meanwhile(desk):
    desk.write(*map(request, range(1, 5)), request(5, hours=1), doubt(6))
    desk.collect()
    desk.write(Answer("Desk-1-1", "approved"), Remove(ApprovalRow, "event", 2), Order(3, "olga", 1))
    desk.write(Update(Case, {"event": 6}, {"state": "happened"}))
    desk.now = HOUR
    assert (desk.tell(), desk.tell("operator")) == ([("request", "Desk-4-1")], [])
    list(desk.outbox.remove_settled("finance", 1))
    list(desk.outbox.remove_settled())
    assert [(notice.about, notice.address) for notice in desk.store.find(Notice)] == [("Desk-4-1", 1)]


def test_a_pause_puts_the_reminder_off(desk):
    desk.write(request(1), Order(WHOLE_AGENT, "olga", HOUR))
    desk.now = 20 * HOUR
    assert [desk.tell(), desk.tell()] == [[("request", "Desk-1-1")], []]
    desk.write(Resume(21 * HOUR))
    desk.now = 26 * HOUR - 1
    assert desk.tell() == []
    desk.now += 1
    desk.collect()
    assert desk.outbox.news("finance", 0).groups == [Group("reminder", 1, [Item("Desk-1-1", "Bank.pay", 28 * HOUR)])]


def test_what_comes_during_a_send_is_kept(desk):
    desk.write(request(1))
    desk.collect()
    news = desk.outbox.news("finance", 0)
    desk.write(request(2))
    desk.collect()
    list(desk.outbox.remove_told("finance", 0, news.batch))
    assert desk.tell() == [("request", "Desk-2-1")]


def test_a_doubt_is_told_once_an_operator_can_see_it_and_not_again_as_a_request(desk):
    waits = request(3, "operator")._replace(purpose=AGAIN, about="Desk-3-1")
    desk.write(doubt(1), doubt(2, quiet_until=HOUR), doubt(3, quiet_until=HOUR), waits)
    assert desk.tell("operator") == [("doubt", "Desk-1-1"), ("doubt", "Desk-3-1")]
    desk.now = HOUR
    desk.restart(operator=1)
    assert [desk.tell("operator"), desk.tell("operator")] == [[("doubt", "Desk-2-1")], []]


def test_what_is_queued_follows_an_edit_of_the_addresses(desk):
    desk.write(request(1), request(2, "legal"))
    assert desk.tell() == [("request", "Desk-1-1")]
    desk.restart(finance=1, legal=1)
    assert (desk.tell(), desk.tell("legal")) == ([("request", "Desk-1-1")], [("request", "Desk-2-1")])
    assert desk.store.find(Notice) == []


def test_a_burst_is_one_digest_and_costs_little_memory(local):
    local.restart(finance=1)
    local.write(*[request(event, hours=9_000 - event) for event in range(1, 5_001)])
    tracemalloc.start()
    local.collect()
    groups, peak = local.outbox.news("finance", 0).groups, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000
    title, body, _ = message_of(groups, "Desk", "finance", None, False, 10_000)
    assert title == "Desk: 5,000 requests wait for finance"
    assert body.startswith("Desk-5000-1: ") and body.endswith("\nAnd 4,990 more.\nSee `kavach approvals`.")
    assert message_of(groups, "Desk", "finance", None, False, 100).body == "See `kavach approvals`."


def test_a_worker_that_falls_silent_loses_its_turn_and_can_change_nothing(shared):
    with closing(SharedConnection(shared, 60_000)) as first, closing(SharedConnection(shared, 60_000)) as second:
        assert first.take_turn() and not second.take_turn()
    with closing(SharedConnection(shared, 300)) as silent, closing(SharedConnection(shared, 60_000)) as second:
        until(silent.take_turn)
        until(second.take_turn, 0.05)
        with pytest.raises(StoreError):
            silent.commit([request(1)])


def test_a_name_stays_text_and_a_paused_agent_gives_no_deadline():
    groups = [Group(Kind.REQUEST, 1, [Item("Desk-1-1", "<!channel>\n@all", HOUR)])]
    assert message_of(groups, "Desk", "finance", None, True, 1_000).body.splitlines()[:2] == [
        "Desk-1-1: __channel___all waits for finance.",
        "Desk is paused, and its deadlines stand still.",
    ]


def tries(arrives, fails=False, time_left=DAY_MS):
    """The seconds of half an hour at which an address is sent something."""
    pace, found = Pace(), []
    for now in range(1_800):
        if arrives(now):
            pace.arrived(now, time_left)
        if pace.is_due(now):
            pace.taken()
            pace.failed(now) if fails else pace.sent(now)
            found.append(now)
    return found


def gaps(moments):
    return [later - earlier for earlier, later in pairwise(moments)]


def test_the_pace_of_an_address():
    assert tries(lambda now: now in (0, 1, 2, 900)) == [3, 901]
    assert gaps(tries(lambda now: True))[-3:] == [60, 60, 60]
    assert max(gaps(tries(lambda now: True, time_left=30))) < 15
    assert gaps(tries(lambda now: now == 0, fails=True))[:11] == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]


def test_each_request_and_event_of_a_digest_has_its_own_link():
    groups = [
        Group(Kind.DOUBT, 1, [Item("Desk-1-2.2", "Bank.pay")]),
        Group(Kind.FAILED, 1, [Item("Desk-3", "job")]),
        Group(Kind.UNREAD, 1, [Item("0badcafe", "letter")]),
    ]
    assert message_of(groups, "Desk", "operator", "https://a.example/", False, 1_000).body.splitlines()[:5] == [
        "Desk-1-2.2: Bank.pay may have happened. https://a.example/#inbox/Desk-1-2.2",
        "Desk-3: job has failed. https://a.example/#events/Desk-3",
        "0badcafe: letter did not get this message.",
        "Answer at https://a.example/#inbox",
        "See why at https://a.example/#events",
    ]
