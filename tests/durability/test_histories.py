"""A history is the same after a restart, a fresh try or an edit, and a call is in it once."""

import os

from kavach.agents.stores.past_calls import EDITED, MOST_CALLS, PastCall
from kavach.agents.stores.rows import Entry, Remove, Setting, Update
from tests.durability.project import desk

HOUR = 3_600_000
BY = 'by: "all", within: 1.days'
# `Bank.bonus` is let through only if its argument spells out the histories.
SPELLED = """can Bank, Clock, Env, Fs
limit Bank.bonus { id == tried(Bank.pay BY).map(.id).join(",") + "/" + earlier(Bank.pay BY).map(.result).join(",") }
"""
OWN, SHARED = SPELLED.replace(" BY", ""), SPELLED.replace(" BY", f", {BY}")
ONCE = "limit Bank.pay { tried(Bank.pay BY).all(p => p.id != id) }\n"
OWN_ONCE, SHARED_ONCE = ONCE.replace(" BY", ""), ONCE.replace(" BY", f", {BY}")
EITHER = 'if id.contains("/") { try Bank.bonus(id) } else { try Bank.pay(id) }'


def test_a_replay_brings_back_each_call_that_started_in_any_task(project):
    body = """
        const _ = ["a", "no", "a"].parallel_map(id => Bank.pay(id) catch "failed")
        const _ = try Bank.pay("b")
        const late = spawn Bank.pay("late")
        while not (try fs.read_text("ledger.txt")).contains("late") { time.sleep(5.ms) }
        late.cancel()
        const _ = try Bank.mark("m")
        try Bank.bonus("a,no,b,late/r-a,r-b")
    """
    project.install(desk(body, OWN + OWN_ONCE))
    project.set("decline-no")
    project.set("hold-late")
    project.cut_off("mark m", "a")
    assert project.run("a").out == "r-a,no,b,late/r-a,r-b\n"
    assert project.rows(PastCall) == []


def test_a_step_that_is_tried_afresh_is_there_once(project):
    body = 'const _ = try Bank.pay("a")\ntry Bank.bonus("a/r-a")'
    for rules, job in ((OWN + OWN_ONCE, "first"), (SHARED + SHARED_ONCE, "second")):
        project.install(desk(body, rules, "once by id"))
        project.set("decline-a")
        assert project.run(job, job).out == "failed: Declined\n" * 2
        project.unset("decline-a")
        assert project.run(job).out == "r-a/r-a\n"


def test_a_fresh_try_that_goes_another_way_keeps_the_calls_that_it_leaves(project):
    project.install(desk('try Bank.pay("a")', OWN, "once by id"))
    project.set("decline-a")
    assert project.run("job").out == "failed: Declined\n"
    project.install(
        desk('const _ = try Bank.pay("b")\nconst _ = try Bank.mark("m")\ntry Bank.bonus("a,b/r-b")', OWN, "once by id")
    )
    project.cut_off("mark m", "job")
    assert project.run("job").out == "r-a,b/r-b\n"
    assert project.rows(Entry) == []


def test_a_call_whose_arguments_are_lost_refuses_the_rules_that_read_them(project):
    project.install(desk('try Bank.pay("a")', once="once by id"))
    project.set("decline-a")
    project.run("job")
    body = 'const _ = try Bank.pay("b")\nconst _ = try Bank.mark("m")\ntry Bank.bonus("b/r-b")'
    project.install(desk(body, OWN, "once by id"))
    project.cut_off("mark m", "job")
    assert "`tried(Bank.pay)` has a call whose `id` cannot be read" in project.run("job").out


def test_a_result_from_a_settled_doubt_is_in_earlier(project):
    body = 'const _ = try Bank.pay("a")\nconst _ = try Bank.mark("m")\ntry Bank.bonus("a/told")'
    for rules, job in ((OWN + OWN_ONCE, "first"), (SHARED + SHARED_ONCE, "second")):
        project.install(desk(body, rules))
        project.cut_off("pay a", job)
        project.set("hold-m")
        marks, run = project.effects().count("mark m"), project.start(job)
        project.answer(run.request(), "happened", "told")
        run.until(lambda marks=marks: project.effects().count("mark m") > marks).stop()
        project.unset("hold-m")
        assert project.run(job).out == "r-a/told\n"


def test_a_repeat_that_an_operator_allows_does_not_block_itself(project):
    project.install(desk(EITHER, SHARED + SHARED_ONCE))
    project.set("unknown-a")
    assert project.run("a").out == "failed: Unknown\n"
    project.unset("unknown-a")
    run = project.start("a", "a/r-a", "a")
    project.answer(run.request())
    paid, spelled, again = run.end().out.splitlines()
    assert (paid, spelled) == ("r-a", "r-a/r-a") and "limit broken: tried" in again


def test_an_event_on_an_earlier_version_is_judged_by_todays_histories(project):
    shop = """
    type Order { id: String MORE }
    capability Shop { fn find(id: String MORE) -> Order ! BankError }
    type Shelf: Shop { fn find(self, id: String MORE) -> Order ! BankError { Order(id: id) } }
    """

    def install(body, more, rule):
        program = desk(body, f"can Bank, Shop\n{rule}").replace("Bank: World()", "Bank: World(), Shop: Shelf()")
        project.install(shop.replace(" MORE", more) + program)

    install('const _ = try Shop.find("x")\nconst _ = try Bank.mark("m")\ntry Bank.pay("x")', "", "")
    project.cut_off("mark m", "job")
    rule = "limit Bank.pay { earlier(Shop.find).any(o => o.id == id and o.size == 3 and o.result.size == 3) }"
    install('const _ = try Shop.find("y")\ntry Bank.pay("y")', ", size: Int = 3", rule)
    assert project.run("job").out == "r-x\n"


def test_and_a_field_that_no_rule_reads_does_not_hold_it_up(project):
    shop = """
    type Order { id: String }
    capability Shop { fn find(id: String) -> Order ! BankError }
    type Shelf: Shop { fn find(self, id: String) -> Order ! BankError { Order(id: id) } }
    """
    body = 'const _ = try Shop.find("x")\nconst _ = try Bank.mark("m")\ntry Bank.pay("x")'
    program = desk(body, "can Bank, Shop\nlimit Bank.pay { earlier(Shop.find).any(o => o.result.id == id) }")
    program = shop + program.replace("Bank: World()", "Bank: World(), Shop: Shelf()")
    project.install(program)
    project.cut_off("mark m", "job")
    project.install(
        program.replace("Order { id: String", "Order { id: String, size: Int").replace("id: id)", "id: id, size: 3)")
    )
    assert project.run("job").out == "r-x\n"


def test_a_path_is_where_its_link_led_when_the_call_was_made(project):
    rules = 'can Bank, Fs\nlimit Bank.pay { tried(Fs.read_text).all(r => not r.path.starts_with("src/")) }'
    project.install(desk('const _ = try fs.read_text("link")\nconst _ = try Bank.mark("m")\ntry Bank.pay(id)', rules))
    os.symlink("src", project.folder / "door")
    (project.folder / "src" / "key").write_text("")
    os.symlink("door/key", project.folder / "link")
    project.cut_off("mark m", "a")
    project.unset("door")
    assert "limit broken: tried(Fs.read_text)" in project.run("a").out


def test_an_argument_from_a_variable_that_has_changed_is_not_taken_for_the_new_value(project):
    rules = "can Bank, Env\nlimit Bank.bonus { earlier(Bank.pay).any(p => p.id == id) }"
    body = 'const who = try env("WHO")\nconst _ = try Bank.pay(who)\nconst _ = try Bank.mark("m")\ntry Bank.bonus(who)'
    project.install(desk(body, rules))
    project.env["WHO"] = "first-payee"
    project.cut_off("mark m", "a")
    project.env["WHO"] = "other-payee"
    assert "limit broken: earlier(Bank.pay)" in project.run("a").out


def test_a_stored_history_outlasts_restarts_and_a_clock_that_is_set_back(project):
    project.install(desk(EITHER, SHARED))
    project.run("a", shift_ms=10 * HOUR)
    project.cut_off("pay b", "b", shift_ms=20 * HOUR)
    assert project.run("c", "a,b,c/r-a,r-c", shift_ms=-100 * HOUR).out == "r-c\nr-a,b,c/r-a,r-c\n"
    assert project.run("b,c/r-c", shift_ms=35 * HOUR).out == "r-b,c/r-c\n"
    assert len(project.rows(PastCall)) == 2
    project.install(desk(EITHER, SHARED.replace("1.days", "3.days")))
    assert project.run("b,c/r-c", shift_ms=60 * HOUR).out == "r-b,c/r-c\n"
    assert project.run("/", shift_ms=100 * HOUR).out == "r-/\n"
    assert project.rows(PastCall) == []


SECRETS = """
type Card { name: String, secret pin: Int, invariant pin > 0 }
capability Vault { fn open(what: String, secret key: String) -> (String, Card) ! BankError }
type Safe: Vault {
    fn open(self, what: String, secret key: String) -> (String, Card) ! BankError {
        ("opened with {reveal(key)}", Card(name: "ann", pin: 7654321))
    }
}
agent Desk {
    can Bank, Vault, Env
    limit Vault.open { tried(Vault.open, by: event.user, within: 1.days).all(o => o.what != what) }
    limit Bank.pay { earlier(Vault.open, by: event.user, within: 1.days).any(o => o.result.1.name == id) }
    on job(user: String, secret key: String) -> String ! Error {
        const _ = Vault.open("box {try env("BOX")}", key) catch e => { return "{e}" }
        try Bank.pay("ann")
    }
}
fn main() ! Error { print(try Desk.start(Bank: World(), Vault: Safe()).job("ann@example.com", "key-of-the-event")) }
"""


def test_no_secret_is_stored_and_a_variable_is_known_again(project):
    project.install(SECRETS)
    project.env["BOX"] = "box-from-the-environment"
    assert project.run() == (0, "r-ann\n", "")
    stored = str(project.rows(PastCall))
    assert "opened with <secret>" in stored
    assert not any(text in stored for text in ("key-of-the-event", "7654321", "from-the-environment", "example.com"))
    assert "limit broken: tried(Vault.open" in project.run().out
    project.env["BOX"] = "another-box"
    assert "`what` cannot be read: it held a secret that is no longer known" in project.run().out


def test_a_stored_call_that_cannot_be_read_refuses_only_the_rules_that_read_it(project):
    project.install(desk(EITHER, SHARED + f"limit Bank.pay {{ tried(Bank.pay, {BY}).len() < 2 }}"))
    project.run("a")
    project.change(Update(PastCall, {"event": 1}, {"result": '{"values":{"result":5}}'}))
    unread, paid, counted = project.run("a/r-a", "b", "c").out.splitlines()
    assert "has a call whose `result` cannot be read: it is no `String`" in unread and "within 1 day" in unread
    assert paid == "r-b" and "limit broken" in counted


def test_a_full_history_refuses_until_it_has_room_and_a_running_agent_sees_it_edited(project):
    body = 'const first = Bank.pay(id) catch e => "{e}"\nconst _ = try Bank.mark("m")\n"{first} {try Bank.pay(id)}"'
    project.install(desk(body, "can Bank\n" + SHARED_ONCE))
    project.run("a")
    (row,) = project.rows(PastCall)
    project.change(*[row._replace(id=str(number), event=0) for number in range(MOST_CALLS)])
    project.set("hold-m")
    run = project.start("b").until(lambda: project.effects().count("mark m") == 2)
    project.change(Remove(PastCall, "event", 0))
    project.unset("hold-m")
    out = run.end().out
    assert "has more than 10,000 calls or 32 MB" in out and out.endswith(" r-b\n")
    project.set("hold-m")
    run = project.start("a").until(lambda: project.effects().count("mark m") == 3)
    project.change(Remove(PastCall, "event", 1), Setting(EDITED, "1"))
    project.unset("hold-m")
    out = run.end().out
    assert "limit broken" in out and out.endswith(" r-a\n")


def test_a_call_in_flight_whose_variable_has_changed_is_not_forgotten(project):
    rules = 'can Bank, Env\nlimit Bank.pay { tried(Bank.mark).all(m => m.id != "first") }'
    project.install(desk('const _ = try Bank.mark(try env("WHO"))\ntry Bank.pay(id)', rules))
    project.env["WHO"] = "first"
    project.cut_off("mark first", "a")
    project.env["WHO"] = "other"
    assert "`tried(Bank.mark)` has a call whose `id` cannot be read" in project.run("a").out


def test_a_safe_repeat_completes_though_its_rules_can_no_longer_be_judged(project):
    rules = f'can Bank\napprove Bank.mark when tried(Bank.pay, {BY}).any(p => p.id == "x") by "owner"'
    project.install(desk('const _ = try Bank.pay(id)\ntry Bank.mark("m")', rules))
    project.cut_off("mark m", "a")
    project.change(Update(PastCall, {"event": 1}, {"arguments": "damaged"}))
    repeated, new = project.run("a", "b").out.splitlines()
    assert repeated == "r-m" and "cannot be read: it is damaged" in new
