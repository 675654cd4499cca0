"""Sends that come again: from a `main` that starts over, and with a key that has lapsed."""

import time

import pytest

from kavach.agents.stores.rows import EventRow
from tests.durability.project import desk, until
from tests.edits.project import commands, edit

PAY = "try Bank.pay(id)"
QUITS = 'for id in cli.args() {\nif id == "quit" and fs.exists("quit") { cli.exit(3) }\n'


@pytest.fixture
def unfinished(project):
    """A run has paid `a` twice and `b` once, and has ended before `c`."""
    body = f'if id == "quit" {{ return "nothing" }}\n{PAY}'
    project.install(desk(body).replace("for id in cli.args() {", QUITS))
    project.set("quit")
    with project.live():
        assert project.run(*SENDS).code == 3
        project.unset("quit")
        yield project


SENDS = ("a", "a", "b", "quit", "c")


def test_a_run_stops_at_a_send_that_the_last_one_made_if_that_did_not_finish(unfinished):
    for _ in range(2):
        code, out, err = unfinished.run(*SENDS)
        assert (code, out) == (1, "") and 'had already sent Desk.job(id: "a")' in err and "--resume" in err
    assert unfinished.effects() == ["pay a", "pay a", "pay b"]


@pytest.mark.parametrize(("flag", "more"), [("--resume", "c"), ("--fresh", "aabc")])
def test_a_flag_says_how_to_go_on_and_a_run_that_finishes_leaves_nothing(unfinished, flag, more):
    assert unfinished.do("run", flag, "--", *SENDS) == (0, "r-a\nr-a\nr-b\nnothing\nr-c\n", "")
    assert unfinished.effects()[3:] == [f"pay {id}" for id in more]
    until(lambda: not unfinished.rows(EventRow))
    assert unfinished.run("a") == (0, "r-a\n", "")


def test_an_event_with_no_effect_is_simply_sent_again(project):
    project.install(desk('"seen {id}"').replace("for id in cli.args() {", QUITS))
    project.set("quit")
    with project.live():
        assert [project.run("a", "quit")[:2] for _ in range(2)] == [(3, "seen a\n")] * 2


def test_a_key_with_a_within_lapses_and_then_has_call_keys_of_its_own(project):
    program = desk("try Bank.mark(id)", once="once by id within 1.days")
    project.install(program)
    with project.live():
        assert project.run("a", "a").out == "r-a\nr-a\n" and project.effects() == ["mark a"]
    project.install(program.replace("1.days", "1.ms"))
    time.sleep(0.01)
    with project.live():
        project.run("a")
    assert len({key for _, _, key in project.ledger()}) == 2


def test_secret_arguments_are_wiped_when_an_event_fails_and_a_resend_still_resumes_it(project):
    program = desk(f'const _ = try Bank.bonus("first")\n{PAY}', once="once by id")
    program = program.replace("job(id: String)", "job(id: String, secret card: String)")
    project.install(program.replace("job(id)", 'job(id, "4111" + "111111111111")'))
    project.set("decline-a")
    with project.live():
        assert project.run("a").out == "failed: Declined\n"
        assert "4111111111111111" not in str(project.rows(EventRow))
        assert "when it is next sent" in project.do("events", "retry", "Desk-1").out
        project.unset("decline-a")
        assert project.run("a").out == "r-a\n"
    assert project.effects() == ["bonus first", "pay a", "pay a"]


GAINS_KEY = "on job(id: String) -> String ! Error", "on job(id: String) -> String ! Error once by id"
GAINS_PARAMETER = ("job(id: String", "job(id: String, _tries: Int"), ("desk.job(id", "desk.job(id, 1")


@pytest.fixture
def stopped(project):
    """A run has paid `a`, and has ended before its next send. No process is left."""
    project.install(desk(PAY).replace("for id in cli.args() {", QUITS))
    project.set("quit")
    with project.live():
        assert project.run("a", "quit").code == 3
    return project


def test_a_new_parameter_with_a_default_leaves_the_last_runs_sends_known(stopped):
    edit(stopped, ("job(id: String", "job(id: String, _tries: Int = 1"))
    with stopped.live():
        assert "had already sent" in stopped.run("a").err
        assert stopped.do("run", "--resume", "--", "a").out == "r-a\n"
    assert stopped.effects() == ["pay a"]


@pytest.mark.parametrize("edits", [[GAINS_KEY], GAINS_PARAMETER], ids=["key", "parameter"])
def test_an_edit_that_hides_the_last_runs_sends_is_refused_until_they_are_given_up(stopped, edits):
    edit(stopped, *edits)
    code, _, err = stopped.do("run", "--resume", "--", "a")
    assert (code, stopped.effects()) == (1, ["pay a"]) and 'had sent Desk.job(id: "a")' in err
    assert stopped.do(*commands(err)["forget"]).code == 0
    with stopped.live():
        assert stopped.run("a").out == "r-a\n"
    assert stopped.effects() == ["pay a"] * 2


def test_a_fresh_run_needs_none_of_the_last_ones_sends(stopped):
    edit(stopped, GAINS_KEY)
    assert stopped.do("run", "--fresh") == (0, "", "")


@pytest.mark.parametrize("edits", [[GAINS_KEY], GAINS_PARAMETER], ids=["key", "parameter"])
def test_an_edit_that_hides_an_unfinished_event_from_its_send_is_refused(project, edits):
    project.install(desk("try Bank.pay(id) + try Bank.bonus(id)", 'can Bank\napprove Bank.bonus by "finance"'))
    with project.live():
        project.start("a").request()
    edit(project, *edits)
    assert "so it would run twice" in project.run("a").err
    assert project.effects() == ["pay a"]


def test_taking_a_once_by_away_is_refused_while_it_has_keys(project):
    project.install(desk(PAY, once="once by id"))
    with project.live():
        project.run("a")
    project.install(desk(PAY))
    code, _, err = project.run("a")
    assert (code, project.effects()) == (1, ["pay a"]) and "from `once by id`, which is gone" in err
    assert project.do(*commands(err)["forget"]).code == 0
    with project.live():
        assert project.run("a").out == "r-a\n"


def test_another_agents_send_finds_its_event_after_the_handler_gains_a_key(project):
    both = "on both(id: String) -> String ! Error"
    billing = f"""agent Billing {{ can Bank\napprove Bank.bonus by "finance"
        {both} {{ try Bank.pay(id) + try Bank.bonus(id) }} }}"""
    program = desk("try Billing.both(id)", "can Billing", "once by id")
    project.install(billing + program.replace("Bank: World()", "Billing: Billing.start(Bank: World())"))
    with project.live():
        project.start("a")
        [request] = until(project.waiting)
    edit(project, (both, f"{both} once by id"))
    project.answer(request)
    with project.live():
        assert project.run("a").out == "r-ar-a\n"
    assert project.effects() == ["pay a", "bonus a"]
