"""What an edit of the program does to stored histories."""

import json

import pytest

from tests.edits.project import SHOP, Edited, commands, verdicts

TRIED = "tried(Shop.refund, by: event.team, within: 1.days).all(r => r.order != order)"
EARLIER = "earlier(Shop.find, by: event.team, within: 1.days).any(f => f.result.id == order)"


class Shop(Edited):
    def jobs(self, *jobs, warns=""):
        foretold = [each["why"] for each in self.foretold() if each["fate"] == "history"] if warns else []
        code, out, err = self.kavach("run", "--", *jobs)
        assert code == 0 and [warns in why and why in err for why in foretold] == [True] * bool(warns)
        assert err.count("warning: the history") == len(foretold)
        return verdicts(out)

    def foretold(self):
        return json.loads(self.kavach("events", "check", "--format", "json").out)

    def refusal(self):
        code, out, err = self.kavach("run")
        (foretold,) = [each["why"] for each in self.foretold() if each["fate"] == "refused"]
        assert (code, out) == (1, "") and commands(foretold) == commands(err) != {}
        return err

    def is_remembered(self, **options):
        return self.jobs("pay,red,ada,o1", "pay,red,ada,o2", "pay,red,ada,o3", **options) == ["twice", "paid", "unseen"]


@pytest.fixture
def shop(kavach):
    shop = Shop(kavach, SHOP)
    assert shop.jobs("both,red,ada,o1", "see,red,ada,o2") == ["paid", "seen"]
    return shop


@pytest.mark.parametrize(
    "edit",
    [
        ("team", "group"),
        ("order", "number"),
        ("to: String", 'to: String, note: String = ""'),
        ("total: Int", 'total: Int\n    note: String = ""'),
        ("1.days", "2.hours"),
        ("r.order != order", 'r.order != order and r.to != ""'),
    ],
    ids=["by", "parameter", "new parameter", "new field", "shorter", "another field is read"],
)
def test_a_history_is_carried_over_and_back(shop, edit):
    shop.edit(edit)
    assert shop.is_remembered()
    shop.source = SHOP.replace("1.days", "1.hours")
    shop.edit()
    assert shop.jobs("pay,red,ada,o1", "pay,red,ada,o2") == ["twice", "twice"]


@pytest.mark.parametrize(
    "edit",
    [
        ("refund", "repay"),
        ("Shop", "Store"),
        ("Desk", "Refunds"),
        ("tried(Shop.refund, by: event.team", "tried(Shop.refund, by: event.team.trim()"),
    ],
    ids=["method", "capability", "agent", "by"],
)
def test_a_start_that_would_lose_a_history_is_refused_until_it_is_renamed(shop, edit):
    shop.edit(edit)
    assert "histor" in shop.refusal()
    shop.follow("rename")
    assert shop.is_remembered()


@pytest.mark.parametrize(
    ("edit", "can_rename"),
    [
        (("refund", "repay"), True),
        (("tried(Shop.refund, by: event.team", "tried(Shop.refund, by: event.team.len()"), False),
        ((TRIED, "tried(Shop.refund).is_empty()"), False),
        ((TRIED, "tried(Shop, by: event.team, within: 1.days).len() < 9"), True),
    ],
    ids=["method", "type of by", "per event", "wider"],
)
def test_or_until_it_is_given_up(shop, edit, can_rename):
    shop.edit(edit)
    assert ("rename" in commands(shop.refusal())) == can_rename
    assert "gave up 1 past call" in shop.follow("forget")
    assert shop.jobs("pay,red,ada,o1") == ["paid"]


def test_a_name_that_goes_to_another_parameter_is_followed_in_steps_and_not_guessed_at_once(shop):
    for edit in [("to", "payee"), ("order", "to")]:
        shop.edit(edit)
        shop.jobs()
    assert shop.is_remembered()
    shop.source = SHOP
    shop.edit()
    assert "cannot read 2 of the calls" in shop.refusal()


def test_an_edit_of_a_function_that_a_by_uses_is_noticed(kavach):
    shop = Shop(kavach, SHOP.replace("event.team", "plain(event.team)") + "fn plain(text: String) -> String { text }\n")
    shop.jobs("both,red,ada,o1", "see,red,ada,o2")
    shop.edit(("{ text }", "{ text.trim() }"))
    assert "code or a type that this uses has changed" in shop.refusal()
    shop.follow("rename")
    shop.follow("rename")
    assert shop.is_remembered()


def test_fields_that_no_rule_reads_may_be_added_or_change_their_type(shop):
    shop.edit(("total: Int", "total: [Int]\n    note: String\n    invariant note.len() > total.len()"))
    shop.edit(("total: 50", 'total: [50], note: "new"'))
    assert shop.is_remembered()


READING = """
type Box { order: Order }
const HELD = Order(id: "o2", total: 50, note: "held")
fn is_held(order: Order) -> Bool { order.note == "held" }
fn differ<T>(one: T, other: T) -> Bool { "{one}" != "{other}" }
"""


def test_but_a_rule_may_not_begin_to_read_one_in_any_way(shop):
    shop.edit(("total: Int", "total: Int\n    note: String\n    invariant note.len() > 0"))
    shop.edit(("total: 50", 'total: 50, note: "new"'))
    assert shop.jobs() == []
    source = shop.source + READING
    for test in [
        'f.result.note != "held"',
        "not is_held(f.result)",
        'not "{f.result}".contains("held")',
        "not [Box(order: f.result)].contains(Box(order: HELD))",
        "differ(f.result, HELD)",
        "(f.result with { total: 1 }).total == 1",
    ]:
        shop.source = source
        shop.edit(("f.result.id == order", f"f.result.id == order and {test}"))
        assert "expected a field `note`" in shop.kavach("run").err, test


def test_calls_whose_results_no_longer_fit_must_be_given_up_and_the_rest_stay(shop):
    shop.edit(("total: Int", "total: [Int]"), ("total: 50", "total: [50]"))
    shop.edit(("f.result.id == order", "f.result.id == order and f.result.total.len() > 0"))
    assert "cannot read 2 of the calls in its store's history of `Shop.find by event.team`" in shop.refusal()
    assert "gave up 2 past calls" in shop.follow("forget")
    assert shop.jobs("both,red,ada,o1", "pay,red,ada,o2", "both,red,ada,o2") == ["twice", "unseen", "paid"]


def test_a_longer_within_finds_the_calls_that_are_kept_and_says_what_it_lacks(shop):
    shop.edit((TRIED, TRIED.replace("1.days", "7.days")))
    assert shop.is_remembered(warns="now reaches back 7 days, but was kept for only 1 day")
    assert shop.jobs() == []


def test_a_rule_that_is_put_back_finds_its_calls_and_says_what_it_lacks(shop):
    shop.edit((TRIED, 'order != "none"'))
    assert shop.jobs("pay,red,ada,o1", warns="no rule reads it any more") == ["paid"]
    shop.edit(('order != "none"', TRIED))
    assert shop.is_remembered(warns="lacks the calls that were made while no rule read it")


def test_a_first_earlier_says_that_it_lacks_the_calls_so_far(shop):
    shop.edit((TRIED, TRIED.replace("tried", "earlier").replace("all(r => r.order != order)", "len() < 5")))
    shop.jobs(warns="has kept no results so far")


def test_an_unfinished_events_own_history_is_not_replaced_by_an_empty_one(kavach):
    shop = Shop(kavach, "use std.time\n" + SHOP.replace(EARLIER, "tried(Shop.find).is_empty()"))
    shop.edit(("can Shop", "can Shop, Clock"), ('{ "seen" }', '{ time.sleep(1.hours)\n"" }'))
    shop.edit(("print(desk.job(words[0], words[1], words[2], words[3])", "print(brief(desk, words)"))
    shop.source += """
fn brief(desk: Desk, words: [String]) -> String ! Error {
    try (spawn desk.job(words[0], words[1], words[2], words[3]) within 300.ms).wait()
}"""
    shop.edit()
    shop.jobs("see,red,ada,o1")
    shop.edit(("tried(Shop.find)", "tried(Shop.find, by: event.team, within: 1.days)"))
    assert "`Shop.find per event`, which cannot be carried over" in shop.refusal()
    shop.follow("forget")
    assert shop.kavach("events", "check").code == 0
