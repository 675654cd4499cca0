"""A state under each setting, in tests and dry runs, from Python, in timelines, and at an operator's command."""

import json
from decimal import Decimal

import pytest

from kavach import load
from tests.ui.test_timelines import kept

AGENT = """
type Bill { total: Decimal, note: String = "" }
pub agent Desk {
    settings AgentSettings(audit: Audit(format: AuditFormat.JsonLines))
    state paid: [String: Bill]
    on pay(who: String) -> Decimal { paid.update(who, bill => Bill(total: (bill?.total ?? 0) + 1.50)).total }
}
"""
PROGRAM = AGENT + 'fn main() ! Error { print(try Desk.start().pay("ada")) }\n'


@pytest.mark.parametrize(
    ("settings", "second"), [("", "3.00\n"), ("journal: false,", "3.00\n"), ("state: false,", "1.50\n")]
)
def test_a_state_outlasts_a_run_outside_a_project_unless_it_is_turned_off(kavach, settings, second):
    runs = [kavach.run(PROGRAM.replace("(audit", f"({settings} audit")) for _ in range(2)]
    assert [run.out for run in runs] == ["1.50\n", second]
    assert ("the state `paid` starts afresh each run" in runs[1].err) == ("state" in settings)


def test_tests_and_dry_runs_begin_empty_and_store_nothing(kavach):
    tests = [
        f'test "{n}" {{ const desk = Desk.start()\nassert (try desk.pay("ada"), try desk.pay("ada")) == (1.5, 3.0) }}'
        for n in "ab"
    ]
    assert kavach.run("\n".join([PROGRAM, *tests])).out == "1.50\n"
    assert kavach("test", "main.kav", "--crashes").code == 0
    assert kavach("run", "main.kav", "--dry-run").out == "1.50\n"
    assert kavach("run", "main.kav").out == "3.00\n"
    kavach.write({"main.kav": AGENT.replace("(audit", "(journal: false, audit") + tests[0]})
    code, out, err = kavach("test", "main.kav", "--crashes")
    assert (code, 'state.paid.update(key: "ada") would repeat' in out + err) == (1, True)


def test_python_shares_it_and_timelines_show_it(kavach):
    kavach.write({"main.kav": PROGRAM})
    kavach("run", "main.kav")
    with load(kavach.folder / "main.kav").Desk.start() as desk:
        assert desk.pay("ada") == Decimal("3.00")
    [step] = kept(kavach)[-1]["kept"]
    assert (step["name"], step["result"]) == ("state.paid.update", 'Bill(total: 1.50, note: "")')


def test_an_operator_sees_and_mends_entries_and_that_is_audited(project):
    project.install(
        AGENT + "fn main() ! Error { const desk = Desk.start()\nfor who in cli.args() { print(try desk.pay(who)) } }"
    )
    with project.live():
        assert project.run("ada", "7").code == 0
    assert project.do("state").out == "Desk.paid: [String: Bill], 2 keys\n"
    assert (
        project.do("state", "set", "Desk.paid", "ada", '{"total": 9.90}', "--as", "kim", "--reason", "twice").code == 0
    )
    assert project.do("state", "get", "Desk.paid", '"ada"').out == '{"total":9.90,"note":""}\n'
    assert project.do("state", "remove", "Desk.paid", "7", "--as", "kim").code == 0
    assert project.do("state", "list", "Desk.paid").out == '"ada": {"total":9.90,"note":""}\n'
    assert [(entry["shown"], entry["result"], entry["by"], entry["reason"]) for entry in project.audit()[2:]] == [
        (
            'operator.state.set(Desk.paid, "ada")',
            'was {"total":1.50,"note":""}, is {"total":9.90,"note":""}',
            "kim",
            "twice",
        ),
        ('operator.state.remove(Desk.paid, "7")', 'was {"total":1.50,"note":""}', "kim", ""),
    ]


def test_what_an_operator_types_wrongly_changes_nothing(kavach):
    kavach.run(PROGRAM)
    for words, why in [
        (["get", "paid", "ada"], "`paid` names no state"),
        (["get", "Desk.owed", "ada"], "the store has no state `Desk.owed`"),
        (["list", "Office.paid"], "there is no store of an agent `Office`"),
        (["remove", "Desk.paid", "bob"], "`Desk.paid` has no key bob"),
        (["set", "Desk.paid", "ada", "{"], "the value is no `Bill`"),
        (["set", "Desk.paid", "ada", '{"total": "x"}'], "at `total`"),
        (
            ["set", "Desk.paid", "ada", '{"total": 1, "notes": "x"}'],
            "the value has a field `notes`, and `Bill` has none",
        ),
        (["set", "Desk.paid", "a" * 100_000, '{"total": 1}'], "may take 100,000 bytes"),
    ]:
        code, _, err = kavach("state", *words, "main.kav")
        assert (code, why in err) == (1, True), err
    with load(kavach.folder / "main.kav").Desk.start():
        assert "is running, and could undo the change" in kavach("state", "remove", "Desk.paid", "ada", "main.kav").err
        assert json.loads(kavach("state", "get", "Desk.paid", "ada", "main.kav").out) == {"total": 1.5, "note": ""}
