"""`once by`: a key that was seen in the last 30 days does no work again."""

from kavach.agents.stores.rows import DAY_MS, Entry, EventRow
from tests.ai.fake_server import FakeServer, fails, says
from tests.durability.project import desk

STEPS = 'const first = try Bank.pay("{id}1")\nfirst + " " + try Bank.pay("{id}2")'
ONCE = desk(STEPS, once="once by id.lower()")


def test_sends_at_the_same_time_join_one_event(project):
    together = "print(try cli.args().parallel_map(id => try desk.job(id)))\nfor id in cli.args().take(0)"
    project.install(ONCE.replace("for id in cli.args()", together))
    assert project.run("a", "a") == (0, '["r-a1 r-a2", "r-a1 r-a2"]\n', "")
    assert project.effects() == ["pay a1", "pay a2"]


def test_a_key_is_kept_for_good_and_its_result_for_30_days_after_it_was_last_sent(project):
    project.install(ONCE)
    for days in (0, 1, 29, 58):
        assert project.run("a", shift_ms=days * DAY_MS) == (0, "r-a1 r-a2\n", "")
    for days in (88, 3_000):
        out = project.run("a", "other", shift_ms=days * DAY_MS).out
        assert out.startswith('failed: the event with the key "a" ran at 20') and "no longer kept" in out
    assert project.effects() == ["pay a1", "pay a2", "pay other1", "pay other2"]
    assert project.do("events", "forget", "a").out.startswith("forgot the key a, whose event ran at 20")
    assert project.run("a", shift_ms=3_000 * DAY_MS) == (0, "r-a1 r-a2\n", "")


def test_results_and_failures_leave_the_store_after_30_days(project):
    project.install(ONCE)
    project.set("decline-b2")
    project.run("a", "b")
    assert [row.state for row in project.rows(EventRow)] == ["done", "failed"]
    project.run("c", shift_ms=31 * DAY_MS)
    assert ([row.once for row in project.rows(EventRow)], project.rows(Entry)) == (['"c"'], [])


def test_the_same_key_with_other_arguments_is_an_error(project):
    project.install(ONCE)
    assert project.run("a", "A").out.splitlines()[1] == (
        'failed: the key "a" was already sent with other arguments: Desk.job(id: "a")'
    )
    assert project.effects() == ["pay a1", "pay a2"]


def test_a_failed_event_is_resumed_at_the_call_that_ended_it(project):
    project.install(ONCE)
    project.set("decline-a2")
    assert project.run("a", "a").out == "failed: Declined\n" * 2
    project.unset("decline-a2")
    assert project.run() == (0, "", "")
    assert project.run("a", "a").out == "r-a1 r-a2\n" * 2
    assert project.effects() == ["pay a1", *["pay a2"] * 3]


def test_a_failure_that_the_handler_acted_on_stands(project):
    body = 'match Bank.pay("{id}1") { ok(r) => r, err(e) => { const _ = try Bank.bonus("sorry")\nfail e } }'
    project.install(desk(body, once="once by id"))
    project.set("decline-a1")
    assert project.run("a").out == "failed: Declined\n"
    project.unset("decline-a1")
    assert project.run("a").out == "failed: Declined\n"
    assert project.effects() == ["pay a1", "bonus sorry"]


def test_a_failure_in_one_of_several_tasks_is_resumed(project):
    project.install(desk('(try [1, 2, 3].parallel_map(n => try Bank.mark("{id}{n}"))).join(" ")', once="once by id"))
    project.set("decline-a2")
    assert project.run("a").out == "failed: Declined\n"
    project.unset("decline-a2")
    assert project.run("a") == (0, "r-a1 r-a2 r-a3\n", "")


def test_resuming_a_call_in_doubt_asks_an_operator(project):
    project.install(ONCE)
    project.set("unknown-a2")
    assert project.run("a").out == "failed: Unknown\n"
    project.unset("unknown-a2")
    run = project.start("a")
    request = run.request()
    assert (request.role, project.effects()) == ("operator", ["pay a1", "pay a2"])
    project.answer(request)
    assert run.end().out == "r-a1 r-a2\n"


def test_resuming_an_ask_that_failed_asks_again(project):
    with FakeServer(fails(400), says("7")) as server:
        project.env = {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
        project.install(desk('const _ = try Bank.pay(id)\n"{try ask<Int>(id)}"', "can Ai, Bank", "once by id"))
        failed, resumed = project.run("a", "a").out.splitlines()
    assert (failed.startswith("failed: "), resumed, project.effects()) == (True, "7", ["pay a"])


def test_an_approval_does_not_pass_to_a_resumed_call_that_was_edited(project):
    program = desk("try Bank.pay(id)", 'can Bank\napprove Bank.pay by "finance"', "once by id")
    project.install(program)
    run = project.start("a")
    project.answer(run.request(), "denied")
    run.end()
    project.do("events", "retry", "Desk-1")
    run = project.start("a")
    request = run.request()
    run.stop()
    project.answer(request)
    project.install(program.replace("Bank.pay(id)", 'Bank.pay("more")'))
    assert project.start("a").request().call == 'Bank.pay(id: "more")'
    assert project.effects() == []


def test_a_key_can_be_forgotten(project):
    project.install(ONCE)
    project.run("a")
    assert project.command("events", "forget", "a").end().code == 0
    project.run("a")
    assert project.effects() == ["pay a1", "pay a2"] * 2
