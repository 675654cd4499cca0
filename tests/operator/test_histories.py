"""Stored histories in what an operator does. `test_stores_with_histories.py` does the same in a cluster."""

import json
import shutil
from contextlib import closing
from unittest.mock import patch

import pytest

from kavach.agents.stores import past_calls
from kavach.agents.stores.past_calls import PastCall
from kavach.agents.stores.rows import KEPT_FOR_MS, Expire
from kavach.agents.stores.sqlite import SqliteStore
from tests.edits.project import SHOP, Edited, commands, verdicts

ADA, KIM = "ada@example.com", "kim@example.com"
REFUNDS = "Desk.Shop.refund by event.team"


class Shop(Edited):
    def jobs(self, *jobs):
        return verdicts(self.do("run", "--", *jobs).out)

    def do(self, *words):
        result = self.kavach(*words)
        assert result.code == 0, result
        return result

    def restore(self):
        result = self.do("store", "restore", "b.backup")
        self.do("resume", "Desk")
        self.kavach("store", "reconciled", "Desk")
        return result

    def store(self):
        return closing(SqliteStore(str(self.kavach.folder / "agents" / "Desk" / "store.db")))


@pytest.fixture
def shop(kavach):
    return Shop(kavach, SHOP)


def test_erasure_takes_values_out_and_permits_nothing(shop):
    assert shop.jobs(f"both,red,{ADA},order-7", f"see,red,{KIM},o2", f"both,blue,{KIM},o3") == ["paid", "seen", "paid"]
    _, out, err = shop.do("erase", f"customer={ADA}")
    assert "found the value nowhere" in out and f"1 call in the history `{REFUNDS}` lost values" in err
    with shop.store() as store:
        assert "order-7" not in str(store.find(PastCall))
    assert shop.jobs(f"both,red,{KIM},order-7", f"both,blue,{KIM},o3") == ["unreadable", "twice"]
    for line in err.splitlines():
        assert "gave up 1 past call" in shop.do(*commands(line)["forget"]).out
    assert shop.jobs(f"pay,red,{KIM},o2", f"pay,red,{KIM},o2") == ["paid", "twice"]


def test_an_erased_call_still_counts_and_does_not_hold_up_an_edit(shop):
    shop.edit(("all(r => r.order != order)", "is_empty()"), ("any(f => f.result.id == order)", "len() > 0"))
    shop.jobs(f"both,red,{ADA},o1")
    shop.do("erase", f"customer={ADA}")
    assert shop.jobs(f"both,red,{KIM},o2") == ["twice"]
    shop.edit(("is_empty()", "all(r => r.order != order)"))
    assert shop.jobs(f"both,red,{KIM},o2") == ["unreadable"]


def test_another_events_call_loses_only_the_field_that_has_the_value(shop):
    shop.edit(("Shop.refund(item, customer)", 'Shop.refund(item, "ada" + "@example.com")'))
    shop.jobs(f"see,blue,{ADA},o9", f"both,red,{KIM},o1", f"see,{ADA},{KIM},order-8")
    assert "found the value nowhere" in shop.do("erase", f"customer={ADA}").out
    assert shop.jobs(f"pay,red,{KIM},o1", f"both,red,{KIM},o2") == ["twice", "paid"]
    with shop.store() as store:
        assert "order-8" not in str(store.find(PastCall))


def test_a_restore_over_a_surviving_store_rolls_nothing_back(shop):
    shop.jobs("both,red,ada,o1")
    shop.do("store", "backup", "b.backup")
    shop.jobs("both,red,ada,o2")
    assert "and its histories" in shop.restore().out
    assert shop.jobs("pay,red,ada,o1", "pay,red,ada,o2") == ["twice", "twice"]


def test_a_restore_joins_the_calls_of_the_backup_and_of_a_store_that_began_again(shop):
    shop.jobs("both,red,ada,o1")
    shop.do("store", "backup", "b.backup")
    shutil.rmtree(shop.kavach.folder / "agents")
    shop.jobs("both,red,ada,o2")
    assert "may lack calls since the backup" in shop.restore().err
    assert shop.jobs("pay,red,ada,o1", "pay,red,ada,o2", "both,red,ada,o3") == ["twice", "twice", "paid"]


def test_a_restore_does_not_bring_back_what_the_log_shows_to_be_erased(shop):
    shop.edit(("can Shop", "settings AgentSettings(audit: Audit())\n    can Shop"))
    shop.jobs(f"both,red,{ADA},order-7")
    shop.do("store", "backup", "b.backup")
    shop.do("erase", f"customer={ADA}")
    (shop.kavach.folder / "agents" / "Desk" / "store.db").unlink()
    shop.restore()
    with shop.store() as store:
        assert len(rows := store.find(PastCall)) == 2 and "order-7" not in str(rows)
    assert shop.jobs(f"both,red,{KIM},order-7") == ["unreadable"]


def test_limits_shows_a_constant_key_as_it_is(shop):
    shop.edit(("Shop.refund, by: event.team", 'Shop.refund, by: "all"'))
    shop.jobs("both,red,ada,o1", "both,blue,ada,o2")
    for words in ([], ["--key", "all"]):
        assert '  2 of 10,000 for "all"\n' in shop.do("limits", *words).out


def test_limits_shows_each_history_and_a_full_one_can_be_given_up(shop):
    shop.jobs("both,red,ada,o1", "both,Red,ada,o2", *[f"see,team{n},ada,o1" for n in range(6)])
    text = shop.do("limits").out
    assert "Desk: calls in the history Shop.refund by event.team\n  2 of 10,000 for <secret " in text
    assert " of 32,000,000 for <secret " in text and "and 2 more keys" in text
    uses = json.loads(shop.do("limits", "--key", "team3", "--format", "json").out)
    assert [(use["rule"], use["unit"]) for use in uses] == [("Shop.find by event.team", u) for u in ("calls", "bytes")]
    with patch.object(past_calls, "MOST_CALLS", 1):
        out = shop.do("run", "--", "pay,red,ada,o3").out
        assert verdicts(out) == ["full"] and "kavach store forget" in out and REFUNDS in out
    assert "each call in" in shop.kavach("store", "forget", REFUNDS).err
    assert "no call under that key" in shop.kavach("store", "forget", REFUNDS, "--key", "blue").err
    assert "gave up 2 past calls" in shop.do("store", "forget", REFUNDS, "--key", "red").out
    assert shop.jobs("pay,red,ada,o1") == ["paid"]


@pytest.mark.parametrize("action", ["cancel", "drop", "forget", "expire"])
def test_a_call_outlasts_its_event(shop, action):
    ending = 'if task == "see" { "seen" } else { try Shop.refund(item, customer) }'
    stuck = 'const paid = try Shop.refund(item, customer)\nif task == "stuck" { panic("stuck") }\npaid'
    shop.edit((ending, stuck), ("-> String ! Error {", "-> String ! Error once by task {"), ("1.days", "90.days"))
    shop.kavach("run", "--", f"{'stuck' if action in ('cancel', 'drop') else 'both'},red,ada,o1")
    if action == "expire":
        with shop.store() as store:
            store.commit([Expire(store.find(PastCall)[0].at + KEPT_FOR_MS)])
    else:
        shop.do("events", action, "both" if action == "forget" else "Desk-1")
    assert shop.jobs("pay,red,ada,o1") == ["twice"]
