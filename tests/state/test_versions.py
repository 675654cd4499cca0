"""An earlier version of the program shares its states with a later one, and neither loses what the other wrote."""

import json
import signal

import pytest

from kavach.agents.journal.outcomes import Unreadable
from kavach.agents.state.values import with_unknown_fields
from kavach.agents.stores.rows import EventRow
from kavach.agents.stores.states import StateRow
from tests.durability.project import Project, until

OLD = """
type Tier = Gold | Plain
type Line { item: String }
type Account { total: Int, lines: [Line] = [], tier: Tier = Tier.Plain }

agent Desk {
    can Bank
    state accounts: [String: Account]
    approve Bank.pay by "finance"
    on job(id: String) -> String ! Error once by id {
        const _ = try Bank.mark("old")
        if id == "waits" { const _ = try Bank.pay(id) }
        BODY
    }
}

fn main() ! Error {
    const desk = Desk.start(Bank: World())
    for id in cli.args() { print(desk.job(id) catch e => "failed: {e}") }
}
"""
NEXT = "Account(total: (old?.total ?? 0) + 1, lines: (old?.lines ?? []) + [Line(item: id)])"
ADD = f'"{{accounts.update("a", old => {NEXT})}}"'
WIDER = [("type Account {", "type Account { cap: Int = 0,"), ("item: String", "item: String, price: Int = 0")]
STORED = {"cap": 7, "total": 1, "lines": [{"item": "tea", "price": 3}], "tier": "Plain"}


@pytest.fixture
def local(launcher, tmp_path):
    yield Project(launcher, tmp_path)
    launcher.kill_all()


def later(body, edits):
    program = OLD.replace("BODY", body).replace('"old"', '"new"')
    for old, new in edits:
        assert old in program
        program = program.replace(old, new)
    return program


def finish_on_old_version(project, body, edits, stored, name="accounts"):
    """The later version has stored a value by the time that the approved event goes on."""
    project.install(OLD.replace("BODY", body))
    request = (run := project.start("waits")).request()
    run.stop(signal.SIGTERM)
    project.install(later(body, edits))
    if name != "accounts":
        assert project.do("store", "rename", "Desk.accounts", f"Desk.{name}").code == 0
    assert project.do("state", "set", f"Desk.{name}", "a", json.dumps(stored)).code == 0
    project.answer(request)
    return project.run("waits").out


def values(project):
    return {json.loads(row.key): json.loads(row.value) for row in project.rows(StateRow)}


def test_an_old_event_keeps_new_fields_also_under_a_new_name_and_in_a_copy(local):
    copy = 'accounts.set("copy", accounts.get("a") ?? Account(total: 0))'
    body = f"{copy}\n{copy}\n{ADD}"
    out = finish_on_old_version(local, body, [*WIDER, ("accounts", "ledger")], STORED, "ledger")
    assert out == 'Account(total: 2, lines: [Line(item: "tea"), Line(item: "waits")], tier: Plain)\n'
    assert values(local) == {"copy": STORED, "a": STORED | {"total": 2, "lines": [*STORED["lines"], {"item": "waits"}]}}


@pytest.mark.parametrize(
    ("body", "edits", "stored", "why"),
    [
        (ADD, [("| Plain", "| Plain | Lead")], {"total": 1, "lines": [], "tier": "Lead"}, "at `tier`"),
        (ADD.replace("(old?.lines ?? []) +", '[Line(item: "x")] +'), WIDER, STORED, "would lose `price`"),
        (
            ADD,
            [("= Tier.Plain }", "= Tier.Plain\ninvariant total < 2 }")],
            {"total": 1, "lines": [], "tier": "Gold"},
            "`total < 2`",
        ),
    ],
)
def test_an_old_event_stops_rather_than_lose_a_field_or_store_what_the_new_version_cannot_read(
    local, body, edits, stored, why
):
    out = finish_on_old_version(local, body, edits, stored)
    assert 'in the state `accounts`, the value of "a"' in out
    assert why in out
    assert (values(local), len(local.unended())) == ({"a": stored}, 1)
    assert local.do("state", "set", "Desk.accounts", "a", '{"total": 0}').code == 0
    assert local.run("waits").out.startswith("Account(total: 1,")


@pytest.mark.parametrize(("price", "out"), [(0, '[Line(item: "tea")] 6\n'), (3, "would lose `price`")])
def test_an_old_event_finds_a_key_that_has_gained_a_field_unless_it_could_not_name_it(local, price, out):
    program = OLD.replace("[String: Account]", "[Line: Int]")
    program = program.replace("BODY", '"{accounts.keys()} {accounts.update(Line(item: "tea"), n => (n ?? 0) + 1)}"')
    local.install(program)
    request = (run := local.start("waits")).request()
    run.stop(signal.SIGTERM)
    local.install(program.replace('"old"', '"new"').replace(*WIDER[1]))
    assert local.do("state", "set", "Desk.accounts", json.dumps({"item": "tea", "price": price}), "5").code == 0
    local.answer(request)
    assert out in local.run("waits").out


def test_an_old_worker_keeps_new_fields(project, in_cluster):
    """On one machine, the deploy is rolled back."""
    project.install(OLD.replace("BODY", ADD))
    if in_cluster:
        project.worker()
    project.install(later(ADD, WIDER))
    assert project.run().code == 0
    assert project.do("state", "set", "Desk.accounts", "a", json.dumps(STORED)).code == 0
    if not in_cluster:
        project.install(OLD.replace("BODY", ADD))
    assert project.run("b").code == 0
    until(lambda: not project.rows(EventRow, state="unfinished"))
    assert values(project) == {"a": STORED | {"total": 2, "lines": [*STORED["lines"], {"item": "b"}]}}


A, B, C = {"n": "a"}, {"n": "b"}, {"n": "c"}
A1, B2 = A | {"x": "1"}, B | {"x": "2"}


@pytest.mark.parametrize(
    ("stored", "known", "new", "whole"),
    [
        ([A1, B2], [A, B], [B, C, A], [B2, C, A1]),
        ([A1, B2], [A, B], [B], [B2]),
        ([A1, B2], [A, B], [A, C], [A1, C | {"x": "2"}]),
        ([A1, B2], [A, B], [B, C], None),
        ([A1, A | {"x": "2"}], [A, A], [A, A], [A1, A | {"x": "2"}]),
        ({"k": A1, "l": B2}, {"k": A, "l": B}, {"l": C, "m": A}, {"l": C | {"x": "2"}, "m": A}),
        ([[["k"], A1]], [[["k"], A]], [[["l"], B], [["k"], C]], [[["l"], B], [["k"], C | {"x": "1"}]]),
        ({"One": A1}, {"One": A}, {"Two": A}, {"Two": A}),
        (A | {"x": None}, A, B, B | {"x": None}),
    ],
)
def test_unknown_fields_stay_with_their_records(stored, known, new, whole):
    if whole is None:
        with pytest.raises(Unreadable, match="would lose `x`"):
            with_unknown_fields(new, stored, known)
    else:
        assert with_unknown_fields(new, stored, known) == whole
