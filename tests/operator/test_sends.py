"""Sends that come again: from a `main` that starts over, and with a key that has lapsed."""

import time

import pytest

from kavach.agents.stores.rows import EventRow
from tests.durability.project import desk, until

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
