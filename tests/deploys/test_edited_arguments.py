"""After an edit of a record or of parameters, what runs is what was approved, and calls in doubt are known again."""

import signal

import pytest

from tests.deploys.test_crossing import checked
from tests.durability.project import AUDITED, Project

PROGRAM = f"""
type Bill {{ id: String, unit: String = "eur" }}
capability Books {{
    fn post(bill: Bill) -> String ! BankError
    fn draft(id: String) -> Bill ! BankError
}}
type Ledger: Books {{
    fn post(self, bill: Bill) -> String ! BankError {{
        const done = try act("post", "{{bill}}".replace(" ", ""), none)
        if bill.id == "lost" {{ fail BankError.Unknown }}
        done
    }}
    fn draft(self, id: String) -> Bill ! BankError {{ Bill(id: id) }}
}}
agent Desk {{
    {AUDITED}
    can Bank, Books, Review
    approve Books.post when bill.id == "a" by "finance"
    on job(given: Bill) -> String ! Error {{ try Books.post(given) }}
}}
fn main() ! Error {{
    const desk = Desk.start(Bank: World(), Books: Ledger())
    for id in cli.args() {{ print(desk.job(Bill(id: id)) catch e => "failed: {{e}}") }}
}}
"""
KEYED = PROGRAM.replace("String ! Error {", "String ! Error once by given.id {")
RENAMED = ('unit: String = "eur"', 'ccy: String = "usd"')
CALL = "try Books.post(given)"
EUR = 'post Bill(id:"a",unit:"eur")'


@pytest.fixture
def project(launcher, tmp_path):
    yield Project(launcher, tmp_path)
    launcher.kill_all()


def gaining(program, default):
    return program.replace('"eur" }', f'"eur", via: String = "{default}" }}')


def waiting(project, program):
    project.install(program)
    request = (run := project.start("a")).request()
    run.stop(signal.SIGTERM)
    return request


@pytest.mark.parametrize(
    ("body", "edit"),
    [
        (CALL, RENAMED),
        ('const bill = try Books.draft("b")\nconst _ = try Books.post(given)\ntry Books.post(bill)', RENAMED),
        ('try Books.post(Bill(id: "a"))', ("bill: Bill)", 'bill: Bill, unit: String = "usd")')),
    ],
    ids=["argument", "result", "parameter"],
)
def test_a_value_does_not_cross_a_field_that_may_have_been_renamed(project, body, edit):
    first = KEYED.replace(CALL, body)
    second = first.replace(*edit)
    if edit is not RENAMED:
        first = first.replace("bill: Bill)", "bill: Bill, memo: String? = none)")
    project.answer(waiting(project, first))
    project.install(second)
    assert (found := checked(project))["fate"] == "stop" and "`unit`" in found["why"]
    assert "`unit`" in project.run().err and project.effects() == []


def test_a_rule_is_not_given_the_default_of_a_field_that_may_have_been_renamed(project):
    first = KEYED.replace(CALL, "try Bank.pay(given.id)").replace(
        "approve Books", 'approve Bank.pay by "x"\napprove Books'
    )
    project.answer(waiting(project, first))
    project.install(first.replace(*RENAMED).replace("pay by", 'pay when event.given.ccy == "usd" by'))
    assert (found := checked(project))["fate"] == "stop" and "reads `given`" in found["why"]


def test_a_lost_field_that_held_its_default_is_not_foretold_to_stop_the_call(project):
    project.answer(waiting(project, KEYED))
    project.install(KEYED.replace(', unit: String = "eur"', ""))
    assert ((found := checked(project))["fate"], found["warnings"]) == ("own", [])
    assert project.run().code == 0 and project.effects() == ['post Bill(id:"a")']


def test_an_approval_holds_for_the_default_that_a_field_was_added_with_and_for_no_other(project):
    request = waiting(project, KEYED)
    waiting(project, gaining(KEYED, "sepa"))
    project.answer(request)
    project.install(gaining(KEYED, "swift"))
    run = project.start("a")
    [again] = run.until(lambda: project.waiting()) and project.waiting()
    assert again.id != request.id and 'via: "swift"' in again.call and project.effects() == []
    project.answer(again)
    assert run.end().code == 0 and project.effects() == [EUR[:-1] + ',via:"swift")']
    assert project.audit()[-1]["shown"] == again.call


def test_the_log_shows_a_new_field_as_the_implementation_got_it(project):
    project.answer(waiting(project, KEYED))
    project.install(gaining(KEYED, "sepa"))
    assert project.run().code == 0
    assert [entry["shown"] for entry in project.audit()] == [
        'Books.post(bill: Bill(id: "a", unit: "eur", via: "sepa"))'
    ]


def test_values_that_have_changed_places_are_asked_about_again(project):
    first = KEYED.replace(CALL, 'try Books.post(given, "x", "y")').replace("bill: Bill)", "bill: Bill, FIELDS)")
    request = waiting(project, first.replace("FIELDS", 'payer: String = "", payee: String = ""'))
    project.answer(request)
    project.install(first.replace("FIELDS", 'payee: String = "", payer: String = ""'))
    assert 'payee: "x"' in project.start("a").request().call and project.effects() == []


def test_after_a_field_is_added_a_doubt_holds_only_an_equal_call(project):
    project.install(PROGRAM)
    project.run("lost")
    project.install(gaining(PROGRAM, "sepa"))
    assert project.run("b").code == 0 and len(project.effects()) == 2
    (run := project.start("lost")).request()
    assert project.do("settle", "Desk-1-1", "--result", '"r"', "--as", "kim").code == 0
    assert run.end().out == "r\n" and len(project.effects()) == 2
    assert [entry["by"] for entry in project.audit() if entry["call"] == "operator.settle"] == ["kim"]


def test_a_long_list_of_records_is_known_again_after_they_gain_a_field(project):
    program = PROGRAM.replace("bill: Bill)", "bill: Bill, all: [Bill])")
    program = program.replace(CALL, 'try Books.post(given, (0..20).to_list().map(n => Bill(id: "{n}")))')
    project.install(program)
    project.run("lost")
    project.install(gaining(program, "sepa"))
    assert project.start("lost").request().asks_to_repeat


def test_calls_that_cannot_be_compared_are_foretold_and_the_answer_is_logged(project):
    project.install(PROGRAM)
    project.run("lost")
    project.install(PROGRAM.replace(*RENAMED))
    assert (found := checked(project))["fate"] == "doubt" and found["id"] == "Desk-1-1"
    request = (run := project.start("b")).request()
    assert "cannot be compared" in request.why and "Desk-1-1 is the earlier call" in project.do("approvals").out
    assert project.do("settle", request.id, "--result", '"r"', "--as", "kim").code == 0
    project.answer(run.request(2))
    assert run.end().code == 0
    [logged] = [entry for entry in project.audit() if entry["call"] == "operator.settle"]
    assert logged["by"] == "kim" and '"lost"' in logged["shown"]


@pytest.mark.parametrize("restarts", [False, True])
def test_the_retry_of_a_call_that_gave_up_waiting_for_a_doubt_is_asked_about_too(project, restarts):
    project.install(PROGRAM)
    project.run("lost")
    body = """const first = spawn Books.post(given)
        const _ = try agents.review(given, by: "boss")
        first.cancel()
        try Books.post(try agents.review(given, by: "clerk"))"""
    project.install(PROGRAM.replace(*RENAMED).replace(CALL, body))
    run = project.start("lost")

    def asked(role):
        run.until(lambda: any(request.role == role for request in project.waiting()))
        return next(request for request in project.waiting() if request.role == role)

    asked("operator")
    assert project.do("approve", asked("boss").id, "--as", "kim").code == 0
    review = asked("clerk")
    assert project.do("settle", "Desk-1-1", "--result", '"r"', "--as", "kim").code == 0
    if restarts:
        run.stop()
        run = project.start("lost")
    assert project.do("approve", review.id, "--as", "kim").code == 0
    request = asked("operator")
    assert "it may be a retry" in request.why and len(project.effects()) == 1
    assert project.do("settle", request.id, "--result", '"r"', "--as", "kim").code == 0
    assert run.end().out == "r\n" and len(project.effects()) == 1


RULES = """
    limit Books.post {
        bill.id != ""
        count <= 9 per event
        count <= 9 per day by bill.unit
        held <= 2
        held <= 1 by bill.id
    }
    limit Bank { held <= 3 }
    approve Books"""


@pytest.mark.parametrize("role", ["clerk", "finance"])
def test_the_check_tries_events_under_every_kind_of_rule_and_with_reviews(project, role):
    body = f'const _ = try Bank.mark("old")\ntry Books.post(try agents.review(given, by: "clerk", about: "{role}"))'
    program = KEYED.replace(CALL, body).replace("    approve Books", RULES)
    request = waiting(project, program)
    if role == "finance":
        project.do("approve", request.id, "--as", "bo")
        assert waiting(project, program).role == role
    for edited, fate in [(program + "// an edit\n", "new"), (program.replace('"old"', '"new"'), "own")]:
        project.install(edited)
        assert checked(project)["fate"] == fate


def test_forgetting_refuses_while_an_event_is_unfinished_and_says_what_it_gives_up(project):
    request = waiting(project, KEYED.replace('by "finance"', 'by 2 of "finance"'))
    project.do("approve", request.id, "--as", "kim")
    for name, program in [("Desk", 'print("nothing")'), ("Desk.job", KEYED.replace("job(", "work("))]:
        project.install(program)
        code, _, err = project.do("store", "forget", name)
        assert code == 1 and "Desk-1" in err and "events cancel" in err and project.unended()
    assert project.do("events", "cancel", "Desk-1").code == 0
    assert project.do("store", "forget", "Desk.job").out == "forgot Desk.job, and gave up 1 ended event and 1 key\n"
    cancel, forget = [entry for entry in project.audit() if "act" in entry]
    assert [(each["by"], each["call"]) for each in cancel["approvals"]] == [("kim", request.call)]
    assert request.call in cancel["verdict"] and forget["result"] == "gave up 1 ended event and 1 key"


def test_a_call_key_outlasts_a_field_that_is_added_with_a_default_a_rollback_and_the_loss_of_that_default(project):
    first = KEYED.replace("    fn post(bill", "    idempotent fn post(bill").replace(
        '""), none)', '""), agents.call_key())'
    )
    first = first.replace(CALL, 'const _ = try Books.post(given)\ntry Books.post(Bill(id: "a"))')
    required = first.replace('"eur" }', '"eur", via: String }').replace("Bill(id: id)", 'Bill(id: id, via: "wire")')
    required = required.replace('Bill(id: "a")', 'Bill(id: "a", via: "wire")')
    for number, program in enumerate([first, gaining(first, "wire"), first, gaining(first, "wire"), required], 1):
        project.install(program)
        (run := project.start("b")).request()
        run.stop(signal.SIGTERM)
        assert project.do("events", "drop", f"Desk-{number}").code == 0
    assert (len(project.ledger()), len({key for _, _, key in project.ledger()})) == (5, 1)
