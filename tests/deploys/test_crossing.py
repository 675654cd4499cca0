"""An event that finishes on its own version meets today's types, rules and implementations, and loses nothing."""

import json
import signal

import pytest

from kavach.agents.stores.rows import EventRow, Source, Update
from tests.ai.fake_server import FakeServer, says
from tests.durability.project import Project, desk

PROGRAM = """
type Bill { id: String, amount: Int }
type Slip { id: String }

capability Books {
    fn post(bill: Bill) -> Slip ! BankError
    fn file(slip: Slip) -> String ! BankError
}

type Ledger: Books {
    fn post(self, bill: Bill) -> Slip ! BankError {
        const _ = try act("post", "{bill}".replace(" ", ""), none)
        Slip(id: bill.id)
    }
    fn file(self, slip: Slip) -> String ! BankError { try act("file", "{slip}".replace(" ", ""), none) }
}

agent Desk(secret pin: String) {
    settings AgentSettings(audit: Audit(format: AuditFormat.JsonLines))
    can Bank, Books
    approve Bank.pay by "finance"
    on job(bill: Bill) -> Slip ! Error once by bill.id {
        const _ = try Bank.mark("old")
        const _ = try Bank.pay(bill.id)
        const slip = try Books.post(bill)
        const _ = try Books.file(slip)
        slip
    }
}

fn shown(desk: Desk, id: String) -> String ! Error { "{try desk.job(Bill(id: id, amount: 5))}" }

fn main() ! Error {
    const desk = Desk.start(pin: try env("PIN"), Bank: World(), Books: Ledger())
    for id in cli.args() { print(shown(desk, id) catch e => "failed: {e}") }
}
"""
BEFORE = ["mark old", "pay a"]
POST, FILE = 'post Bill(id:"a",amount:5)', 'file Slip(id:"a")'
NUMBERED = [("type Slip {", "type Slip { number: Int = 0,"), ("Slip(id: bill.id)", "Slip(number: 7, id: bill.id)")]
NO_FILE = [("    fn file(slip: Slip) -> String ! BankError\n", ""), ("const _ = try Books.file(slip)", "")]


@pytest.fixture
def project(launcher, tmp_path):
    project = Project(launcher, tmp_path)
    project.env["PIN"] = "pin-4711"
    yield project
    launcher.kill_all()


def approve_and_deploy(project, edits, first=PROGRAM):
    """Deploys a version on which the approved event cannot replay. Gives what `events check` says of it."""
    project.install(first)
    request = (run := project.start("a")).request()
    run.stop(signal.SIGTERM)
    project.answer(request)
    program = first.replace('"old"', '"new"')
    for old, new in edits:
        assert old in program
        program = program.replace(old, new)
    project.install(program)
    return checked(project)


def checked(project):
    code, out, _ = project.do("events", "check", "--format", "json")
    [found] = json.loads(out)
    assert code == (found["fate"] in ("stop", "may_stop"))
    return found


def test_new_fields_take_their_defaults_and_those_of_a_result_are_passed_on(project):
    bill = ("type Bill {", 'type Bill { unit: String = "eur",')
    rule = ("approve Bank", 'limit Books.post { bill.unit == "eur" and bill.amount == 5 }\napprove Bank')
    assert (found := approve_and_deploy(project, [bill, rule, *NUMBERED]))["fate"] == "own"
    assert b"pin-4711" not in b"".join(path.read_bytes() for path in project.store.parent.iterdir())
    assert project.run("a", "a") == (0, 'Slip(number: 7, id: "a")\n' * 2, "")
    assert project.effects() == [*BEFORE, 'post Bill(unit:"eur",id:"a",amount:5)', 'file Slip(number:7,id:"a")']
    last = project.audit()[-1]
    assert (last["handler_version"], project.rows(Source)) == (found["version"], [])
    assert last["version"] not in (None, found["version"])


@pytest.mark.parametrize(
    ("calls", "fate"),
    [
        ("const _ = try Books.post(bill)\nconst _ = try Bank.pay(bill.id)", "own"),
        ("for _ in 0..2 { const _ = try Books.post(bill)\nconst _ = try Bank.pay(bill.id) }", "may_stop"),
        ("try both(bill)\ntry both(bill)", "may_stop"),
    ],
)
def test_the_check_counts_on_another_call_of_a_method_only_if_one_can_come(project, calls, fate):
    first = PROGRAM.replace("const _ = try Bank.pay(bill.id)", calls).replace(
        "try Books.post(bill)\n        const _ = try Books.file", "Slip(id: bill.id)\nconst _ = try Books.file"
    )
    first = first.replace("    approve Bank", "    limit Bank.pay { held <= 1 }\n    approve Bank")
    first += "fn both(bill: Bill) ! Error { const _ = try Books.post(bill)\nconst _ = try Bank.pay(bill.id) }"
    edits = [("type Bill {", "type Bill { unit: String,"), ("Bill(id: id,", 'Bill(unit: "eur", id: id,')]
    assert approve_and_deploy(project, edits, first)["fate"] == fate


def test_a_result_that_the_handler_has_changed_does_not_go_on_without_its_new_field(project):
    approve_and_deploy(project, NUMBERED, PROGRAM.replace("Books.file(slip)", 'Books.file(slip with { id: "b" })'))
    assert "it has no `number`, which an earlier result had" in project.run("a").out
    assert project.effects() == [*BEFORE, POST]


@pytest.mark.parametrize(
    ("edits", "why", "done"),
    [
        (NO_FILE, "`Books.file` is gone", [POST]),
        ([(", amount: Int }", " }"), (", amount: 5", "")], "`bill.amount` would be lost", []),
        ([("amount: Int }", "amount: Int, due: Int }"), ("amount: 5", "amount: 5, due: 1")], "a field `due`", []),
    ],
    ids=["method gone", "field gone", "field needed"],
)
def test_a_call_that_cannot_cross_stops_the_event_until_a_rollback(project, edits, why, done):
    found = approve_and_deploy(project, edits)
    assert found["fate"] == "may_stop" and " stop it, as" in found["warnings"][0]
    assert why in project.run().err and why in project.do("events").out
    assert (found := checked(project))["fate"] == "stop" and why in found["why"]
    assert project.effects() == BEFORE + done
    project.install(PROGRAM)
    assert project.run("a") == (0, 'Slip(id: "a")\n', "")
    assert project.effects() == [*BEFORE, POST, FILE]


def test_the_newest_rules_and_can_apply_but_not_to_what_has_happened(project):
    narrower = [("can Bank, Books", "can Bank.pay, Books.post"), ('const _ = try Bank.mark("new")', ""), NO_FILE[1]]
    rule = ("approve Bank", 'approve Books.post when event.bill.amount == 5 by "legal"\napprove Bank')
    found = approve_and_deploy(project, [*narrower, rule])
    assert (found["fate"], found["warnings"]) == ("own", ["a call of `Books.file` would be refused, as `can` lacks it"])
    request = (run := project.start("a")).request()
    assert request.role == "legal"
    project.answer(request)
    assert "may not use `Books.file`" in run.end().out
    assert project.effects() == [*BEFORE, POST]


def test_an_event_goes_on_under_the_names_that_a_rename_has_given(project):
    project.install(PROGRAM)
    request = (run := project.start("a")).request()
    run.stop()
    project.answer(request)
    project.install(PROGRAM.replace('"old"', '"new"').replace("job(", "work("))
    code, _, err = project.do("events", "check")
    assert code == 1 and "agent `Desk` would not start" in err and "store rename Desk.job Desk.work" in err
    assert project.do("store", "rename", "Desk.job", "Desk.work").code == 0
    assert checked(project)["fate"] == "own"
    assert project.run("a") == (0, 'Slip(id: "a")\n', "")
    assert project.effects() == [*BEFORE, POST, FILE]


def test_the_modules_that_an_old_version_imports_are_kept_with_it(project):
    (project.folder / "src").mkdir()
    (words := project.folder / "src/words.kav").write_text('pub fn first() -> String { "old" }')
    project.install("use words\n" + PROGRAM.replace('"old"', "words.first()"))
    request = (run := project.start("a")).request()
    run.stop()
    project.answer(request)
    words.unlink()
    project.install(PROGRAM.replace('"old"', '"new"'))
    assert project.run("a") == (0, 'Slip(id: "a")\n', "")
    assert project.effects() == [*BEFORE, POST, FILE]


def test_a_resend_is_known_again_after_its_record_has_gained_a_field(project):
    project.install(program := PROGRAM.replace('approve Bank.pay by "finance"', ""))
    assert project.run("a").code == 0
    for field in ('unit: String = "eur"', "memo: String?"):
        project.install(program := program.replace("Bill { id: String,", f"Bill {{ id: String, {field},"))
        assert project.run("a") == (0, 'Slip(id: "a")\n', "")
    project.install(program.replace("amount: 5", 'amount: 5, unit: "yen"'))
    assert "already sent with other arguments" in project.run("a").out
    assert project.effects() == [*BEFORE, POST, FILE]


def test_an_event_of_an_older_store_is_taken_up_if_it_replays(project):
    approve_and_deploy(project, [])
    project.change(Update(EventRow, {"id": 1}, {"program": ""}))
    assert (found := checked(project))["fate"] == "stop" and found["version"] is None
    project.install(PROGRAM + "// an edit\n")
    assert checked(project)["fate"] == "new"
    assert project.run("a") == (0, 'Slip(id: "a")\n', "")


def test_a_damaged_source_is_not_run(project):
    version = approve_and_deploy(project, [])["version"]
    [source] = project.rows(Source, version=version)
    project.change(source._replace(files=source.files.replace("Books.post(bill)", "Books.post(Bill(bill.id, 9))")))
    assert "the store's copy of its source is damaged" in project.run("a").out
    assert project.effects() == ["mark old"]


def test_the_check_writes_nothing_and_names_an_agent_that_is_gone(project):
    approve_and_deploy(project, [])
    before = project.store.read_bytes()
    code, out, err = project.do("events", "check")
    assert (code, err) == (0, "Of the unfinished events, 1 would finish on an earlier version.\n")
    assert 'The journal has Bank.mark(id: "old"), and it now calls Bank.mark(id: "new")' in out
    assert project.store.read_bytes() == before and project.effects() == ["mark old"]
    project.install('print("nothing")')
    assert (found := checked(project))["fate"] == "stop" and "No agent of the program" in found["why"]


ASKING = """
const FAST = Model(name: "claude-haiku-5-5", api_url: "ADDRESS")

agent Desk {
    can Ai, Bank
    approve Bank.pay by "finance"
    on job(id: String) -> String ! Error once by id { BODY }
}

fn main() ! Error {
    const desk = Desk.start(Bank: World())
    for id in cli.args() { print(desk.job(id) catch e => "failed: {e}") }
}
"""


def test_old_code_asks_at_todays_address_with_a_part_of_the_library_that_only_it_uses(project):
    old = 'const paid = try Bank.pay(id)\ntry ask<String>(paid, model: FAST, tools: [Bank.mark], conversation: "c")'
    project.env["ANTHROPIC_API_KEY"] = "not-a-real-key"
    with FakeServer(says("retired")) as retired, FakeServer(says("today")) as today:
        project.install(ASKING.replace("BODY", old).replace("ADDRESS", retired.url))
        request = (run := project.start("a")).request()
        run.stop()
        project.answer(request)
        new = "const _ = try Bank.bonus(id)\ntry ask<String>(try Bank.pay(id), model: FAST)"
        project.install(ASKING.replace("BODY", new).replace("ADDRESS", today.url))
        assert project.run("a") == (0, "today\n", "")
    assert project.effects() == ["pay a"] and not retired.requests


def test_a_result_that_no_longer_fits_is_foretold_and_is_no_failure_to_try_again(project):
    first = PROGRAM.replace("-> Slip ! Error once", "-> Bill ! Error once").replace("        slip\n", "        bill\n")
    found = approve_and_deploy(
        project, [("-> Bill ! Error", "-> Int ! Error"), ("        bill\n", "        1\n")], first
    )
    assert found["fate"] == "may_stop" and "its sender could not read its result" in found["warnings"][0]
    assert project.run("a", "a").out.count("has ended, but its result cannot be read") == 2
    assert project.effects() == [*BEFORE, POST, FILE]


def test_a_call_that_takes_the_place_of_an_approved_one_after_the_replay_is_asked_about_anew(project):
    body = "try (spawn Bank.pay(id)).wait()"
    project.install(program := desk(body, 'can Bank\napprove Bank.pay by "finance"', "once by id"))
    request = (run := project.start("a")).request()
    run.stop()
    project.answer(request)
    project.install(program.replace(body, 'const _ = try Bank.mark(id)\ntry (spawn Bank.pay("other")).wait()'))
    assert checked(project)["fate"] == "new"
    again = (run := project.start("a")).request()
    assert again.id != request.id and "other" in again.call and project.effects() == ["mark a"]
