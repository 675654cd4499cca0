"""`kavach limits`, and `held` limits as an operator meets them."""

import json
from functools import partial

import pytest

from kavach.agents.stores.rows import Case, Charge, Order
from tests.command import Kavach
from tests.durability.project import until
from tests.durability.scenarios import program

HELD = """
agent Desk {
    can Bank
    limit Bank.pay { held <= 2, count <= 100 per day by id }
    on job(id: String) -> String ! Error { try Bank.pay(id) }
}"""
KEYS = """
use std.agents
type E = Denied(reason: String)
type Tier = Gold | Plain | Custom(level: Int)
type Account { bank: String, number: Int }
capability Pay { fn send(to: String, order: Int, tier: Tier, account: Account, rush: Bool?, amount: Decimal) ! E }
type Bank: Pay {
    fn send(self, to: String, order: Int, tier: Tier, account: Account, rush: Bool?, amount: Decimal) ! E {}
}
agent Desk {
    settings AgentSettings(SETTINGS)
    can Pay
    limit Pay.send {
        amount > 0
        sum(amount) <= 10_000.50 per day by to
        count <= order per week by order
        count <= 3 per day by tier
        count <= 4 per day by account
        count <= 5 per day by rush
        count <= 6 per day by (to, order)
        sum(order.seconds) <= 2.hours per day
    }
    on pay(to: String, order: Int, tier: Tier, amount: Decimal) ! Error {
        try Pay.send(to, order, tier, Account(bank: "First, Ltd", number: 7), true, amount)
    }
}
const desk = Desk.start(Pay: Bank())
try desk.pay(" Zoë ", 1200, Tier.Gold, 1000.10)
try desk.pay("zoë", 1200, Tier.Gold, 0.20)
try desk.pay("say \\"hi\\"\\n!", 60, Tier.Custom(level: 2), 5)
"""


@pytest.fixture(scope="module")
def paid(tmp_path_factory):
    kavach = Kavach(tmp_path_factory.mktemp("paid"))
    assert kavach.run(KEYS.replace("SETTINGS", 'folder: "desk"')) == (0, "", "")
    return partial(kavach, "limits", "main.kav")


def test_each_total_stands_beside_its_bound(paid):
    blocks = paid().out.split("\n\n")
    assert blocks[0].splitlines() == [
        "Desk: limit Pay.send { sum(amount) <= 10_000.50 per day by to }",
        '  1,000.30 of 10,000.50 for "zoë"',
        '         5 of 10,000.50 for "say \\"hi\\"\\n!"',
    ]
    assert blocks[1].splitlines()[1:] == ["  2 for 1200", "  1 for 60", "  Its bound is worked out at each call."]
    assert blocks[-1].splitlines()[1] == "  41 minutes of 2 hours"
    assert json.loads(paid("--format", "json", "--key", "ZOË").out) == [
        {
            "agent": "Desk",
            "target": "Pay.send",
            "rule": "sum(amount) <= 10_000.50 per day by to",
            "measure": "sum",
            "window": "day",
            "unit": None,
            "bound": "10000.50",
            "totals": [{"key": '"zoë"', "event": None, "used": "1000.30", "waiting": 0}],
        }
    ]


@pytest.mark.parametrize(
    ("key", "spellings"),
    [
        ('"zoë"', ["Zoë", " zoe\u0308", '"Zoë"']),
        ('"say \\"hi\\"\\n!"', ['Say "hi"\n!']),
        ("1200", ["1,200", "1_200", "+01200"]),
        ("Gold", ["gold", "Tier.Gold"]),
        ("Custom(level: 2)", ["custom(2)", "Tier.Custom(level:2)"]),
        ('Account(bank: "first, ltd", number: 7)', ['"First, Ltd", 7', 'Account("First, Ltd", number: 7)']),
        ("true", ["True"]),
        ('("zoë", 1200)', ["Zoë, 1200", '("ZOË",1_200)']),
    ],
)
def test_a_key_is_found_as_it_is_listed_and_as_a_person_types_it(paid, key, spellings):
    for typed in [key, *spellings]:
        found = json.loads(paid("--format", "json", "--key", typed).out)
        assert [total["key"] for limit in found for total in limit["totals"]] == [key], typed


@pytest.mark.parametrize("typed", ["eve", "", '"\\u{zz}"', '"\\u{ffffffffff}"', "((((", "9" * 5000, "Custom(", ","])
def test_a_key_with_no_total_is_said_to_have_none(paid, typed):
    code, out, err = paid("--key", typed)
    assert (code, out) == (1, "")
    assert "no limit has a total for" in err


def test_a_secret_key_is_found_and_not_shown(kavach):
    source = KEYS.replace("SETTINGS", 'folder: "desk"').replace("on pay(to:", "on pay(secret card: String, to:")
    source = (
        source[: source.index("try desk.pay")] + 'try desk.pay("4111-2222-3333", "4111-2222-3333", 9, Tier.Gold, 5)\n'
    )
    assert kavach.run(source + 'try desk.pay("another-card", "4111-2222-3333", 9, Tier.Gold, 2)').code == 0
    assert "4111" not in kavach("limits", "main.kav").out
    assert "7 of 10,000.50 for <secret " in kavach("limits", "main.kav", "--key", "4111-2222-3333").out


def test_it_says_what_it_cannot_show_and_makes_no_store(kavach):
    kavach.write({"new.kav": KEYS.replace("SETTINGS", 'folder: "desk"'), "memory.kav": KEYS.replace("SETTINGS", "")})
    kavach.write({"none.kav": "print(1)", "bad.kav": "print("})
    assert "  0 of 10,000.50\n" in kavach("limits", "new.kav").out
    assert "kept only in memory" in kavach("limits", "memory.kav").out
    assert "kept only in memory" in kavach("limits", "memory.kav", "--key", "a").err
    assert kavach("limits", "none.kav") == (0, "", "No agent here has a limit with a total.\n")
    assert "has a `by`" in kavach("limits", "none.kav", "--key", "a").err
    assert "none here that can be read" in kavach("limits", "bad.kav").err
    assert not (kavach.folder / "desk").exists()
    kavach.write({"desk/store.db": "not a store" * 99})
    assert kavach("limits", "new.kav")[:2] == (1, "")


def in_flight(project):
    return Kavach(project.folder)("limits").out.splitlines()[1].strip()


def test_a_call_that_gets_room_after_a_pause_does_not_start(project, in_cluster, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", project.env.get("DATABASE_URL", ""))
    project.install(program(HELD))
    with project.live():
        project.set("hold-a"), project.set("hold-b")
        project.start("a", "b", *([] if in_cluster else ["c", "d"]))
        until(lambda: len(project.effects()) == 2, 0.2)
        if in_cluster:
            project.start("c", "d")
        until(lambda: in_flight(project) == "2 of 2 in flight, 2 waiting", 0.2)
        assert '1 of 100 for "a"' in Kavach(project.folder)("limits", "--key", "A").out
        project.change(Order(0, "olga", 0))
        project.unset("hold-a"), project.unset("hold-b")
        until(lambda: in_flight(project) == "0 of 2 in flight", 0.2)
        assert len(project.effects()) == 2
        assert {charge.key for charge in project.rows(Charge)} == {'"a"', '"b"'}


@pytest.mark.parametrize("in_cluster", [False])
def test_a_crash_leaves_no_doubt_or_charge_of_a_call_that_waited_for_room(project):
    project.install(program(HELD.replace("Bank.pay(id)", "Bank.mark(id)").replace("Bank.pay {", "Bank.mark {")))
    project.set("hold-a"), project.set("hold-b")
    for _ in range(2):
        run = project.start("a", "b", "c")
        until(lambda: in_flight(project) == "2 of 2 in flight, 1 waiting", 0.2)
        run.stop()
        assert in_flight(project) == "0 of 2 in flight"
    assert {charge.key for charge in project.rows(Charge)} == {'"a"', '"b"'}
    assert not [case for case in project.rows(Case) if '"c"' in case.shown]
    assert [row.strikes for row in project.unended()] == [2, 2, 0]


def test_a_bound_that_reads_a_parameter_has_the_value_of_the_last_start(kavach):
    source = KEYS.replace("SETTINGS", 'folder: "desk"').replace("agent Desk", "agent Desk(cap: Decimal)")
    for cap in (5000, 7000):
        kavach.run(source.replace("10_000.50", "cap * 2").replace("start(", f"start({cap}, "))
        assert f' of {cap * 2:,} for "zoë"' in kavach("limits", "main.kav").out
