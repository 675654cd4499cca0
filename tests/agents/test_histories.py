"""Histories of requests, in a dry run and in a crash test, and what they keep in memory."""

from kavach.agents.gate.histories import stored
from kavach.agents.gate.histories.calls import Calls, Fields, Past
from kavach.agents.stores.past_calls import MOST_CALLS
from tests.agents.test_redirects import moved, run, sent
from tests.ai.fake_server import FakeServer

PAYING = """
type E = Denied(reason: String)
capability Bank { idempotent fn pay(id: String) -> String ! E }
type World: Bank { fn pay(self, id: String) -> String ! E { "paid" } }
agent Desk {
    settings AgentSettings(folder: "desk")
    can Bank
    limit Bank.pay {
        tried(Bank.pay).all(p => p.id != id)
        id == "a" or not earlier(Bank.pay, by: "all", within: 1.days).is_empty()
    }
    on job() -> [Bool] { ["b", "a", "a", "b"].map(id => match Bank.pay(id) { ok(_) => true, err(_) => false }) }
}
fn main() ! Error { print(try Desk.start(Bank: World()).job()) }
test "pays each once" with Bank = World() { assert try Desk.start().job() == [false, true, false, true] }
"""


def test_each_redirect_is_in_the_history_however_it_is_spelled(kavach):
    rule = "limit Net { tried(Net).all(r => r.url != url) }"
    with FakeServer(moved(302, "/b"), moved(302, "/%61")) as server:
        (told,) = run(kavach, rule, "get(url)", f"{server.url}/a")
    assert "limit broken: tried(Net)" in told
    assert sent(server) == ["GET /a", "GET /b"]


def test_a_dry_run_keeps_histories_and_stores_none(kavach):
    assert kavach.run(PAYING, "--dry-run").out == "[false, true, false, true]\n"
    assert kavach.run(PAYING).out == "[false, true, false, true]\n"
    assert kavach.run(PAYING).out == "[true, true, false, false]\n"


def test_a_crash_at_any_write_changes_no_verdict(kavach):
    kavach.write({"main.kav": PAYING})
    result = kavach("test", "main.kav", "--crashes")
    assert (result.code, result.err) == (0, "") and "1 passed" in result.out


def test_a_history_holds_exactly_its_limit_and_then_nothing():
    calls = Calls()
    for number in range(MOST_CALLS):
        calls.put(Past(str(number), (number, 0), 10, Fields()))
    assert not calls.is_full and len(calls.by_id) == MOST_CALLS
    calls.put(Past("one more", (MOST_CALLS, 0), 10, Fields()))
    assert calls.is_full and not calls.by_id


def test_memory_does_not_grow_with_the_number_of_keys():
    cache, windows = stored.Cache(), [stored.Window("Bank.pay", str(key), 1) for key in range(20_000)]
    for window in windows:
        cache.keep(window, Calls())
    kept = [window for window in windows if cache.get(window)]
    assert 0 < len(kept) < len(windows) and kept == windows[-len(kept) :]
