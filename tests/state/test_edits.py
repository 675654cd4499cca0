"""What a start makes of stored entries after an edit of their state."""

import json

import pytest

from kavach.agents.edits import states

PROGRAM = """use std.cli
type Tier = Gold | Plain
type Who { name: String, branch: Int = 1 }
type Account { total: Int, tier: Tier = Tier.Gold, note: String = "" }
agent Desk {
    state accounts: [Who: Account]
    on add(name: String) -> String {
        "{accounts.update(Who(name: name), old => (old ?? Account(total: 0)) with { total: (old?.total ?? 0) + 1 })}"
    }
}
const desk = Desk.start()
for name in cli.args() { print(try desk.add(name)) }
"""
GONE = """agent Desk {
    settings AgentSettings(folder: "agents/Desk")
    on add(name: String) -> String { name }
}
const _ = Desk.start()
"""
ADA = '{"name":"ada","branch":1}'


def edited(*edits):
    program = PROGRAM
    for old, new in edits:
        assert old in program
        program = program.replace(old, new)
    return program


@pytest.fixture
def run(kavach):
    def run(program, *names):
        return kavach.run(program, "--", *names)

    assert run(PROGRAM, "ada", "ada", "bob").code == 0
    return run


def test_a_new_field_with_a_default_fits_in_a_value_and_in_a_key(run):
    program = edited(("Account {", "Account { cap: Int = 9,"), ("Who {", 'Who { land: String = "de", desk: Int?,'))
    assert run(program, "ada") == (0, 'Account(cap: 9, total: 3, tier: Gold, note: "")\n', "")


def test_fields_may_change_places_and_an_int_may_become_a_decimal(run):
    who = "name: String, branch: Int = 1", "branch: Decimal = 1.0, name: String"
    assert run(edited(who, ("total: Int", "total: Decimal")), "ada").out.startswith("Account(total: 3,")


def test_entries_are_read_at_a_start_only_if_their_type_has_changed(run, monkeypatch):
    read, entries_of = [], states.entries_of
    monkeypatch.setattr(states, "entries_of", lambda find, name: read.append(name) or entries_of(find, name))
    assert (run(edited(("+ 1", "+ 2")), "ada").code, read) == (0, [])
    for _ in range(2):
        assert (run(edited(("Gold | Plain", "Gold | Plain | Lead"))).code, read) == (0, ["accounts"])


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        (
            [("Account {", "Account { cap: Int,"), ("(total: 0", "(cap: 1, total: 0")],
            "expected a field `cap`, and 1 more",
        ),
        ([('note: String = ""', "note: Int = 0")], "at `note`"),
        ([("note:", "memo:")], "expected a field `memo` where it has `note`"),
        ([("Gold", "Silver")], "at `tier`"),
        (
            [('= "" }', '= ""\ninvariant total < 2 }')],
            f"the value of {ADA} is no `Account`: expected a value where `total < 2`",
        ),
        ([("branch: Int = 1", "branch: Int = 2")], "would not be found as a `Who`"),
        ([("[Who:", "[String:"), ("Who(name: name)", "name")], "is no `String`"),
    ],
)
def test_entries_that_do_not_fit_refuse_the_start_and_are_kept(kavach, run, edits, words):
    code, out, err = run(edited(*edits), "ada")
    assert (code, out) == (1, "")
    assert err.startswith("error: agent `Desk` cannot start: in the state `accounts`, the ")
    assert words in err
    assert "`kavach store forget Desk.accounts " in err
    checked = kavach("events", "check", "main.kav")
    assert (checked.code, words in checked.out + checked.err) == (1, True)
    assert "total: 3" in run(PROGRAM, "ada").out


def test_an_entry_that_does_not_fit_can_be_mended_or_given_up(kavach, run):
    assert run(PROGRAM, "eve", "eve").code == 0
    program = edited(('= "" }', '= ""\ninvariant total < 2 }'))
    assert run(program).code == 1
    assert kavach("state", "set", "Desk.accounts", '{"name": "eve"}', '{"total": 0}', "main.kav").code == 0
    assert (
        kavach("store", "forget", "Desk.accounts", "main.kav").out
        == "forgot Desk.accounts, and gave up 1 stored value\n"
    )
    assert "each of its entries fits" in kavach("store", "forget", "Desk.accounts", "main.kav").err
    assert (run(program).code, kavach("state", "main.kav").out) == (0, "Desk.accounts: [Who: Account], 2 keys\n")


def test_a_field_that_is_removed_stays_in_the_store_and_another_can_be_added_later(kavach, run):
    kavach("state", "set", "Desk.accounts", ADA, '{"total": 5, "note": "vip"}', "main.kav")
    warning = "warning: the state `Desk.accounts` still stores `note`, which its type has lost\n"
    assert run(edited((', note: String = ""', "")), "ada") == (0, "Account(total: 6, tier: Gold)\n", warning)
    assert run(edited(("note:", "memo:")), "ada") == (0, 'Account(total: 7, tier: Gold, memo: "")\n', "")
    assert run(edited(("note:", 'memo: String = "", note:')), "ada").out.endswith('note: "vip")\n')


def test_a_renamed_state_refuses_the_start_until_it_is_carried_over(kavach, run):
    code, _, err = run(renamed := edited(("accounts", "ledger")), "ada")
    assert (code, "`kavach store rename Desk.accounts Desk.ledger " in err) == (1, True)
    assert "has no state `Desk.books`" in kavach("store", "rename", "Desk.accounts", "Desk.books", "main.kav").err
    assert kavach("store", "rename", "Desk.accounts", "Desk.ledger", "main.kav").code == 0
    assert "total: 3" in run(renamed, "ada").out
    assert "total: 4" in run(PROGRAM, "ada").out  # the deploy is rolled back
    assert "total: 5" in run(renamed, "ada").out
    both = edited(("    on add", "    state ledger: [Who: Account]\n    on add"))
    assert "total: 1" in run(both, "ada").out
    assert sorted(kavach("state", "main.kav").out.split("\n"))[1:] == [
        "Desk.accounts: [Who: Account], 1 key",
        "Desk.ledger: [Who: Account], 2 keys",
    ]


def test_a_removed_state_is_kept_until_it_is_forgotten(kavach, run):
    warning = "warning: the state `Desk.accounts` is no longer declared, and its entries are kept\n"
    kavach.write({"main.kav": GONE})
    [item] = json.loads(kavach("events", "check", "main.kav", "--format", "json").out)
    assert (item["fate"], item["why"] in warning) == ("state", True)
    assert (run(GONE), run(GONE)) == ((0, "", warning), (0, "", ""))
    assert kavach("state", "main.kav").out == "Desk.accounts: [Who: Account], 2 keys, no longer declared\n"
    assert "`accounts`, which is gone, and `ledger` is new" in run(edited(("accounts", "ledger"))).err
    assert "total: 3" in run(PROGRAM, "ada").out
    run(GONE)
    assert kavach("store", "forget", "Desk.accounts", "main.kav").out.endswith("gave up 2 stored values\n")
    assert "total: 1" in run(PROGRAM, "ada").out


def test_a_renamed_agent_does_not_leave_its_state_behind(kavach, run):
    code, _, err = run(renamed := edited(("Desk", "Office")), "ada")
    assert (code, "has state of agent `Desk`, which is gone" in err) == (1, True)
    assert kavach("store", "rename", "Desk", "Office", "main.kav").code == 0
    assert "total: 3" in run(renamed, "ada").out
