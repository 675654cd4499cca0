"""Limits that workers share."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from random import Random

import pytest

from kavach.agents.cluster.leases import Leases
from kavach.agents.gate.rooms import Wanted
from kavach.agents.stores.postgres import PostgresStore
from kavach.agents.stores.rows import Charge, EventRow
from kavach.agents.stores.running import Hold, Room
from tests.ai.fake_server import FakeServer
from tests.cluster import servers
from tests.durability.project import until
from tests.durability.scenarios import program

DAY = 86_400_000
ASKING = """
agent Desk {
    model Model(name: "claude-haiku-5-5", max_tokens: 50)
    settings AgentSettings(asks_under_way: UnderWay.HOW)
    can Ai
    limit Ai { tokens <= BOUND per day }
    on job(id: String) -> String ! Error { try ask<String>("{id}") }
}"""


@pytest.fixture
def store(tmp_path):
    return PostgresStore.create(servers.shared_database(), str(tmp_path))


def weigh(store, key="", session=None):
    sql = "SELECT counted, answered FROM @.weigh('lock', '{total}', %s::bigint[], %s, %s)"
    return store.run(sql, [DAY], key, DAY, session=session)[0]


def test_sums_counts_and_keys_are_exact_across_workers(project):
    project.install(
        program("""
        agent Desk {
            can Bank
            limit Bank.pay { sum(0.1) <= 2.5 per day, count <= 20 per hour by id.len(), count <= 1 per event }
            on job(id: String) -> String ! Error {
                const first = Bank.pay(id) catch "refused"
                const second = Bank.pay(id) catch "refused"
                second
            }
        }""")
    )
    for _ in range(3):
        project.worker("--max-events", "5")
    assert project.run(*[f"{n:02}" for n in range(40)]).out == "refused\n" * 40
    assert len(project.effects()) == 20
    project.run(*[f"{n:03}" for n in range(20)], shift_ms=40 * DAY)  # whose clock counts for nothing
    assert len(set(project.effects())) == len(project.effects()) == 25


@pytest.mark.parametrize(("how", "bound", "most"), [("Average", 90, 5), ("Largest", 700, 700 // 18)])
def test_requests_under_way_on_other_workers_count(project, how, bound, most):
    async def slowly(exchange):
        await asyncio.sleep(0.05)
        exchange.say("yes")  # which uses 18 tokens

    with FakeServer(slowly) as model:
        project.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
        project.install(program(ASKING.replace("HOW", how).replace("BOUND", str(bound)), "Desk.start()"))
        for _ in range(2):
            project.worker("--max-events", "10")
        answers = project.run(*map(str, range(45))).out.splitlines()
    assert 5 <= answers.count("yes") <= most
    assert all(answer == "yes" or "limit broken" in answer for answer in answers)
    assert sum(Decimal(charge.amount) for charge in project.rows(Charge)) == 18 * answers.count("yes")
    assert project.rows(Hold) == []


def test_the_request_of_a_dead_worker_counts_and_holds_nobody_up(project):
    asked = []

    async def first_hangs(exchange):
        asked.append(exchange)
        await asyncio.sleep(3600 * (len(asked) == 1))
        exchange.say("yes")

    with FakeServer(first_hangs) as model:
        project.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
        project.install(program(ASKING.replace("HOW", "Average").replace("BOUND", "10_000"), "Desk.start()"))
        doomed, first = project.worker("--max-events", "1"), project.start("a")
        until(lambda: asked)
        project.worker("--max-events", "1")
        second = project.start("b")
        until(lambda: project.state(2) == "running")
        doomed.stop()
        assert first.end().out == second.end().out == "yes\n"
    assert sorted(charge.calls for charge in project.rows(Charge)) == [0, 1, 1]


@pytest.mark.parametrize("seed", range(3))
def test_a_large_window_keeps_its_total_in_few_rows_and_lets_nothing_out_early(store, seed):
    random, now = Random(seed), store.now()
    ages = [random.choice([random.randrange(DAY - 600_000), DAY + random.randrange(DAY)]) for _ in range(6000)]
    charges = [Charge(id, 0, "total", "", now - age, f"{random.randrange(999)}.07", 1) for id, age in enumerate(ages)]
    store.commit(
        [*charges, Charge(10**9, 0, "total", "other", now, "5", 1), Charge(10**9 + 1, 7, "total", "", now, "5", 1)]
    )
    inside = [charge for charge in charges if now - charge.at < DAY]
    expected = sum(Decimal(charge.amount) for charge in inside), len(inside)
    assert weigh(store) == weigh(store) == expected
    kept = store.find(Charge, event=0, key="")
    assert len(kept) <= 1001
    for moment in [now - random.randrange(DAY) for _ in range(20)]:
        later = [sum(charge.calls for charge in some if charge.at > moment) for some in (kept, inside)]
        earlier = sum(charge.calls for charge in inside if charge.at > moment - DAY // 1000)
        assert later[1] <= later[0] <= earlier
    assert weigh(store, "other") == (5, 1)


def test_nobody_else_weighs_a_total_until_the_transaction_ends(store):
    def reserve(id):
        with store.database.transaction() as session:
            if weigh(store, session=session)[1] < 10:
                store.run("INSERT INTO @.charges VALUES (%s, 0, 'total', '', @.now_ms(), '1', 1)", id, session=session)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(reserve, range(60)))
    assert weigh(store) == (10, 10)


HELD = """
agent Desk {
    can Bank
    limit Bank.mark { held <= 2, held <= 1 by id.len() }
    on job(id: String) -> String ! Error { if id == "free" { try Bank.pay(id) } else { try Bank.mark(id) } }
}"""


def test_workers_share_room_in_order_of_arrival_and_a_dead_one_gives_it_back(project):
    def marked():
        return [effect.removeprefix("mark ") for effect in project.effects() if effect != "pay free"]

    project.install(program(HELD), heartbeat=2)
    ids = ["a", "bb", "ccc", "dddd", "e"]
    for id in ids:
        project.set(f"hold-{id}")
    doomed, sends = project.worker("--max-events", "1"), [project.start("a")]
    until(marked)
    project.worker("--max-events", "3")
    for number, id in enumerate(ids[1:], 2):
        sends.append(project.start(id))
        until(lambda: project.state(number) == "waiting" or id in marked())  # noqa: B023
    assert project.run("free").out == "r-free\n"  # those that wait hold no worker
    assert marked() == ["a", "bb"]
    assert "  2 of 2 in flight, 2 waiting\n" in project.do("limits").out
    assert "  1 of 1 in flight, 1 waiting for 1\n" in project.do("limits", "--key", "1").out
    project.unset("hold-bb")
    until(lambda: len(marked()) == 3)
    doomed.stop()
    until(lambda: len(marked()) == 4)
    assert marked() == ["a", "bb", "ccc", "dddd"]
    for id in ("a", "ccc", "dddd", "e"):
        project.unset(f"hold-{id}")
    assert [send.end().out for send in sends] == [f"r-{id}\n" for id in ids]
    assert marked()[4:] == ["e", "a"]
    assert project.count("seats") == 0


def test_many_threads_never_pass_the_bounds_of_two_rooms_and_all_get_seats(store):
    leases, inside, seen = Leases(store), [], []

    def call(id):
        event = leases.accept(EventRow(0, "job", "", "", "", "", 0, str(id)), "v", None, False, "").event
        names, key = (event, leases.claim(event, "v", 60_000, False).fence, "/call1", id), str(Random(id).randrange(3))
        rooms = json.dumps([Wanted(*room, True, "")._asdict() for room in (("by", key, key, 1), ("all", "", "", 2))])
        until(lambda: store.run("SELECT @.take_seats(%s, %s, %s, %s, %s, 9)", *names, rooms) == [(0,)])
        inside.append(key)
        seen.append(inside[:])
        leases.renew(0, "v", 60_000, {})  # a heartbeat, which looks at every seat
        inside.remove(key)
        store.run("SELECT @.leave_seats(%s, %s, %s, %s)", *names)

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(call, range(1, 61)))
    assert len(seen) == 60
    assert all(len(set(keys)) == len(keys) <= 2 for keys in seen)
    assert store.find(Room) == []


def test_room_that_was_given_to_an_event_which_never_comes_goes_to_the_next(store):
    leases, rooms = Leases(store), json.dumps([Wanted("all", "", "", 1, True, "")._asdict()])
    events = [leases.accept(EventRow(0, "job", "", "", "", "", 0, key), "v", None, False, "").event for key in "abc"]
    names = [(event, leases.claim(event, "v", 60_000, False).fence, "/call1", event) for event in events]

    def take(who):
        return store.run("SELECT @.take_seats(%s, %s, %s, %s, %s, 9)", *who, rooms)[0][0]

    assert [take(each) for each in names] == [0, 1, 2]
    assert take((events[1], 0, "/call1", 9)) is None  # an attempt that has been replaced
    store.run("SELECT @.leave_seats(%s, %s, %s, %s)", *names[0])
    assert take(names[2]) == 1
    store.run("UPDATE @.seats SET due = 1 WHERE is_given")
    for _ in range(2):
        leases.renew(0, "v", 60_000, {})
    assert [take(names[2]), take(names[1])] == [0, 1]
    assert [wake.event for wake in leases.due()] == events[1:]
