"""What an operator can learn of a request, while it waits and after its event has ended."""

from contextlib import closing

import pytest

from kavach.agents.stores.closed_requests import ClosedRequest
from kavach.agents.stores.rows import Expire
from kavach.host.operator.in_folder import InFolder
from kavach.host.operator.standings import standing_of
from tests.durability.project import Project, desk, until

RULES = """
    can Bank, Clock
    approve Bank.pay by "finance"
    approve Bank.pay when id == "both" by "legal"
    approve Bank.mark by "finance"
    approve Bank.bonus by "finance" within 1.ms
"""
BODY = """
    if id == "late" { return try Bank.bonus(id) }
    if id == "keyed" { return try Bank.mark(id) }
    if id == "other" { const _ = Bank.pay("first") catch "lost" }
    try Bank.pay(id)
"""


@pytest.fixture
def project(launcher, tmp_path):
    project = Project(launcher, tmp_path)
    project.install(desk(BODY, RULES, "once by id"))
    yield project
    launcher.kill_all()


def standing(project, id="Desk-1-1", asked=None):
    with closing(InFolder(str(project.store.parent))) as place, place.visit() as visit:
        found, brief = standing_of(visit, id, asked), standing_of(visit, id, asked, is_brief=True)
    assert (found is None) == (brief is None)
    return found


def told(project, id="Desk-1-1", asked=None):
    found = standing(project, id, asked)
    return found.stage, found.finding or found.summary.text, [(each.by, each.answer) for each in found.answers]


def approved(project, id):
    run = project.start(id)
    project.answer(run.request())
    return run


OLGA = [("olga", "approved")]


@pytest.mark.parametrize(
    ("file", "stage", "text"),
    [
        ("nothing", "ran", '"r-a"'),
        ("decline-a", "failed", "failed: Declined"),
        ("unknown-a", "unknown", "open"),
    ],
)
def test_the_outcome_of_an_approved_call_outlasts_its_event(project, file, stage, text):
    project.set(file)
    approved(project, "a").end()
    assert told(project) == (stage, text, OLGA)


def test_a_request_that_ran_out_is_kept_for_30_days(project):
    project.run("late")
    assert told(project) == ("expired", "", [])
    (closed,) = project.rows(ClosedRequest)
    project.change(Expire(closed.at))
    assert standing(project)
    project.change(Expire(closed.at + 1))
    assert standing(project) is None


def test_an_approval_waits_for_the_next_rule_and_learns_nothing_of_its_denial(project):
    run = approved(project, "both")
    second = run.request(2)
    assert (standing(project).stage, standing(project).then) == ("other_request", (second.id, "legal"))
    project.do("deny", second.id, "--as", "lee", "--reason", "private")
    run.end()
    assert told(project) == ("not_approved", "", OLGA)
    assert told(project, second.id) == ("denied", "", [("lee", "denied")])


@pytest.mark.parametrize(("command", "stage", "text"), [("cancel", "cancelled", "by phone"), ("drop", "dropped", "")])
def test_an_approved_call_that_was_given_up_never_ran(project, command, stage, text):
    run = project.start("a")
    request = run.request()
    run.stop()
    project.answer(request)
    assert (standing(project).stage, standing(project).hold.hindrance) == ("not_run_yet", "idle")
    assert project.do("events", command, "Desk-1", "--as", "kim", *["--reason", text] * bool(text)).code == 0
    assert told(project) == (stage, text, OLGA)


def test_a_call_that_a_crash_cut_off_is_one_question_at_every_look_until_a_repeat_waits(project):
    project.set("hold-a")
    run = approved(project, "a").until(lambda: project.effects())
    assert told(project) == ("started", "", OLGA)
    run.stop()
    project.unset("hold-a")
    assert told(project) == ("unknown", "open", OLGA)
    doubt = standing(project, standing(project).then.id).summary
    assert (doubt.kind, standing(project, doubt.id, doubt.asked).stage) == ("doubt", "open")
    run = project.start("a")
    run.request()
    older = standing(project, doubt.id, doubt.asked)
    assert (older.stage, older.then.id, standing(project, doubt.id).summary.kind) == ("doubt_only", doubt.id, "repeat")
    project.do("settle", doubt.id, "--result", '"found"', "--as", "kim")
    assert run.end().out == "found\n"
    assert told(project, doubt.id) == ("settled", '"found"', [("kim", "happened")])
    assert told(project) == ("settled", '"found"', OLGA)


def test_an_idempotent_call_that_was_cut_off_tells_of_its_repeat(project):
    project.set("hold-keyed")
    approved(project, "keyed").until(lambda: project.effects()).stop()
    project.unset("hold-keyed")
    project.run("keyed")
    assert told(project) == ("ran", '"r-keyed"', OLGA)


@pytest.mark.parametrize(
    ("words", "finding"),
    [(["settle", "--result", '"x"'], "happened"), (["approve"], "did_not_happen"), (["deny"], "forbidden")],
)
def test_the_first_approver_learns_what_the_operator_found(project, words, finding):
    project.set("unknown-a")
    approved(project, "a").end()
    doubt = standing(project).then.id
    assert project.do(words[0], doubt, *words[1:], "--as", "kim").code == 0
    assert told(project) == ("unknown", finding, OLGA)
    assert told(project, doubt)[:2] == ("doubt_only", finding)
    assert [each.by for each in standing(project, doubt).answers] == ["kim"]


def test_a_doubt_that_was_answered_under_another_request_names_that_one(project):
    project.set("unknown-first")
    run = approved(project, "other")
    waiting = run.request(2)
    doubt = standing(project).then.id
    assert standing(project, waiting.id).summary.kind == "after_doubt"
    project.do("deny", waiting.id, "--as", "kim")
    run.end()
    found = standing(project, doubt)
    assert (found.finding, found.answers, found.answered_as[0]) == ("forbidden", [], waiting.id)
    assert told(project, waiting.id)[0] == "denied"


def test_erasure_removes_an_events_requests_and_its_value_from_those_of_others(project):
    approved(project, "ada@example.com").end()
    run = project.start("b")
    project.do("deny", run.request().id, "--as", "lee", "--reason", "ask ada@example.com")
    run.end()
    until(lambda: len(project.rows(ClosedRequest)) == 2)
    project.do("erase", "id=ada@example.com", "--as", "kim")
    assert standing(project) is None
    assert standing(project, "Desk-2-1").answers[0].reason == "ask <erased>"
