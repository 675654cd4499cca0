"""Which edits carry totals and keys over, which are refused, and what `kavach store` does about those."""

import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from kavach.agents.stores.folder import Folder
from kavach.agents.stores.rows import Case, Declared, Key, Setting
from kavach.agents.stores.sqlite import SqliteStore
from tests.edits.project import DESK, LIMIT, Edited, commands, edited

CARRIED = {
    "a method's parameter": [("amount", "euros"), ("customer", "payee")],
    "a handler's parameter": [("who", "name"), ("id", "number")],
    "an agent's parameter": [("region", "area")],
    "the order of parameters": [
        ("customer: String, amount: Int", "amount: Int, customer: String"),
        ("who, size)", "size, who)"),
    ],
    "the layout": [("sum(amount)", "sum( (amount) )")],
    "a longer window": [("per day", "per month")],
    "a shorter window": [("per day", "per minute")],
    "a wider target": [("limit Payments.refund", "limit Payments")],
    "all at once": [("amount", "euros"), ("per day", "per week"), ("limit Payments.refund", "limit Payments")],
    "a new limit": [(LIMIT, f"{LIMIT}\nlimit Payments {{ sum(amount) <= 500 per day by region }}")],
    "a new handler": [("on claim", "on ping() -> Int { 1 }\non claim")],
    "a new agent": [("fn main", "agent Spare { on claim(id: Int) -> Int { id } }\nfn main")],
}
REFUSED = {
    "agent": ([("Desk", "Refunds")], "Desk", "Refunds"),
    "handler": ([("claim", "request")], "Desk.claim", "Desk.request"),
    "method": ([("refund", "repay")], "Desk.Payments.refund", "Desk.Payments.repay"),
    "capability": ([("Payments", "Money")], "Desk.Payments", "Desk.Money"),
    "once by": ([("once by id", "once by id + 0")], "Desk.claim once by id", "Desk.claim once by id + 0"),
    "by": (
        [("by customer", "by event.who")],
        "Desk.Payments.refund sum(amount) by customer",
        "Desk.Payments.refund sum(amount) by event.who",
    ),
    "sum": (
        [("sum(amount)", "sum(amount + 0)")],
        "Desk.Payments.refund sum(amount) by customer",
        "Desk.Payments.refund sum(amount + 0) by customer",
    ),
    "folder": ([("can Payments", 'can Payments\nsettings AgentSettings(folder: "kept")')], "Desk", "Desk"),
}


@pytest.fixture
def desk(kavach):
    project = Edited(kavach)
    assert project.claims("1,ada,60") == ["paid"]
    return project


def rows(project, table, agent="Desk"):
    with closing(SqliteStore(str(project.kavach.folder / "agents" / agent / "store.db"))) as store:
        return store.find(table)


@pytest.mark.parametrize("edit", CARRIED)
def test_an_edit_keeps_the_total_and_the_keys_and_so_does_undoing_it(desk, edit):
    desk.edit(*CARRIED[edit])
    assert desk.claims("1,ada,60", "2,ada,41", "3,ada,30") == ["paid", "refused", "paid"]
    assert Edited(desk.kavach).claims("3,ada,30", "4,ada,11", "5,ada,10") == ["paid", "refused", "paid"]


@pytest.mark.parametrize("key", ["event.who", "(region, event.who)"])
def test_a_key_may_read_renamed_parameters_of_the_handler_and_the_agent(kavach, key):
    desk = Edited(kavach, edited(DESK, ("by customer", f"by {key}")))
    desk.claims("1,ada,60")
    desk.edit(("who", "name"), ("region", "area"))
    assert desk.claims("2,ada,41", "3,ada,40") == ["refused", "paid"]


def test_a_limit_that_comes_back_has_its_total(desk):
    desk.edit((LIMIT, ""), ("amount", "euros"))
    assert desk.claims("2,bob,500") == ["paid"]
    assert Edited(desk.kavach).claims("3,ada,41", "4,bob,100") == ["refused", "paid"]


@pytest.mark.parametrize("edit", REFUSED)
def test_a_start_is_refused_until_the_store_is_renamed(desk, edit):
    (edits, old, new), [identity] = REFUSED[edit], [row for row in rows(desk, Setting) if row.name == "identity"]
    desk.edit(*edits)
    assert commands(desk.refusal())["rename"] == ["store", "rename", old, new]
    assert desk.follow("rename") == f"renamed {old} to {new}\n"
    assert desk.claims("1,ada,60", "2,ada,41", "3,ada,40") == ["paid", "refused", "paid"]
    [path] = desk.kavach.folder.glob("**/store.db")
    with closing(SqliteStore(str(path))) as store:
        assert identity in store.find(Setting)


@pytest.mark.parametrize("edit", REFUSED)
def test_a_start_is_refused_until_what_it_would_lose_is_forgotten(desk, edit):
    desk.edit(*REFUSED[edit][0])
    desk.follow("forget")
    keeps_totals = edit in ("handler", "once by")
    assert desk.claims("2,ada,41") == ["refused" if keeps_totals else "paid"]
    [again] = desk.claims("1,bob,1")
    assert (again == "paid") == (keeps_totals or edit in ("agent", "folder"))


@pytest.mark.parametrize("edit", REFUSED)
def test_with_nothing_live_no_edit_is_refused(kavach, edit):
    desk = Edited(kavach)
    desk.claims()
    desk.edit(*REFUSED[edit][0])
    assert desk.claims("1,ada,60") == ["paid"]


def test_a_key_of_another_type_is_refused_until_the_old_keys_are_forgotten(desk):
    desk.edit(("id: Int", "id: String"), ("try Int(parts[0])", "parts[0]"))
    assert "`once by id`, whose type has changed" in (refusal := desk.refusal())
    assert commands(refusal) == {"forget": ["store", "forget", "Desk.claim"]}
    desk.follow("forget")
    assert desk.claims("1,ada,40", "2,ada,1") == ["paid", "refused"]


@pytest.mark.parametrize(("action", "second"), [("rename", "refused"), ("forget", "paid")])
def test_another_agents_folder_in_the_manifest_is_refused_until_the_store_is_moved_or_forgotten(desk, action, second):
    manifest = (desk.kavach.folder / "kavach.toml").read_text()
    desk.kavach.write({"kavach.toml": f'{manifest}[agents]\nfolder = "state"\n'})
    assert "agents/Desk has totals and keys from another `folder`" in desk.refusal()
    desk.follow(action)
    assert desk.claims("2,ada,41") == [second]
    assert desk.claims("1,bob,1")[0].startswith("failed: " if action == "rename" else "paid")
    assert (desk.kavach.folder / "state/Desk/store.db").exists()


def test_a_total_that_is_too_old_to_count_stops_nothing(desk):
    with closing(sqlite3.connect(desk.kavach.folder / "agents/Desk/store.db")) as store, store:
        store.execute("UPDATE charges SET at = at - 2 * 86400000")
    desk.edit(*REFUSED["by"][0])
    assert desk.claims("2,ada,100") == ["paid"]


def test_a_longer_window_counts_what_had_left_the_shorter(desk):
    with closing(sqlite3.connect(desk.kavach.folder / "agents/Desk/store.db")) as store, store:
        store.execute("UPDATE charges SET at = at - 2 * 86400000")
    assert desk.claims("2,ada,50") == ["paid"]
    desk.edit(("100 per day", "120 per week"))
    assert desk.claims("3,ada,11", "4,ada,10") == ["refused", "paid"]


def test_the_total_of_an_event_that_can_resume_does_not_become_a_rolling_one_in_silence(kavach):
    failing = (
        ('catch _ => "refused"', 'catch _ => "refused"\nfail PayError.Denied("no")'),
        ("String once", "String ! PayError once"),
    )
    desk = Edited(
        kavach,
        edited(DESK, ("per day", "per event"), *failing, ("Payments.refund(who", "const _ = Payments.refund(who")),
    )
    desk.claims("1,ada,60")
    desk.edit(("per event", "per day"))
    assert list(commands(desk.refusal())) == ["forget"]
    assert desk.follow("forget") == "forgot Desk.Payments.refund, and gave up 1 charge\n"
    assert desk.claims() == []


def test_going_back_to_a_name_is_a_rename_too(kavach):
    desk = Edited(kavach)
    desk.claims()
    desk.edit(("Desk", "Refunds"))
    desk.claims("1,ada,60")
    desk.edit(("Refunds", "Desk"))
    assert desk.follow("rename") == "renamed Refunds to Desk\n"
    assert desk.claims("2,ada,41") == ["refused"]


def test_several_renames_at_once_are_named_until_none_is_left(desk):
    desk.edit(("Desk", "Refunds"), ("claim", "request"), ("refund", "repay"), ("amount", "euros"))
    for _ in range(3):
        desk.follow("rename")
    assert desk.claims("1,ada,60", "2,ada,41", "3,ada,40") == ["paid", "refused", "paid"]


def test_a_freed_key_is_renamed_with_its_handler(desk):
    desk.claims("2,bob,1")
    for key in "12":
        assert desk.kavach("events", "forget", key).code == 0
    desk.edit(("claim", "request"))
    desk.follow("rename")
    assert [(key.handler, key.is_free) for key in rows(desk, Key)] == [("request", 1)] * 2


def test_a_handler_can_take_over_a_key_that_it_had_freed(desk):
    desk.edit(
        ("on claim", "on spare(id: Int) -> Int once by id { id }\non claim"),
        ("for word", "const _ = try desk.spare(1)\nfor word"),
    )
    desk.claims()
    assert desk.kavach("events", "forget", "1", "--of", "Desk.spare").code == 0
    renamed = Edited(desk.kavach, edited(DESK, ("claim", "spare")))
    assert desk.kavach("store", "rename", "Desk.claim", "Desk.spare").code == 0
    assert renamed.claims("1,ada,60") == ["paid"]
    assert [(key.handler, key.is_free) for key in rows(desk, Key)] == [("spare", 0)]


def test_a_doubt_follows_its_method_with_no_limit_on_it(kavach):
    desk = Edited(kavach, edited(DESK, (LIMIT, "")))
    assert "may have happened" in kavach("run", "--", "1,lost,60").err
    desk.edit(("refund", "repay"))
    assert "doubts or denials for `Payments.refund`" in desk.refusal()
    desk.follow("rename")
    assert [(case.name, case.shown.partition("(")[0]) for case in rows(desk, Case)] == [("Payments.repay",) * 2]


def test_an_agent_with_its_own_folder_is_renamed_by_its_start(kavach):
    desk = Edited(kavach, edited(DESK, *REFUSED["folder"][0]))
    desk.claims("1,ada,60")
    desk.edit(("Desk", "Refunds"))
    assert desk.claims("1,ada,60", "2,ada,41") == ["paid", "refused"]
    assert "Refunds.claim(id: 1" in desk.claims("1,bob,1")[0]


def test_other_programs_and_removed_agents_and_handlers_stop_nothing(desk):
    desk.kavach.write({"src/other.kav": edited(DESK, ("Desk", "Other"))})
    assert desk.kavach("run", "src/other.kav", "--", "1,ada,100") == (0, "paid\n", "")
    assert "still declares" in desk.kavach("store", "forget", "Other").err
    spare = "agent Spare { on claim(id: Int) -> Int once by id { id } }\nfn main"
    desk.edit(
        ("fn main", spare), ("on claim(id: Int, who", "on old(id: Int) -> Int once by id { id }\non claim(id: Int, who")
    )
    desk.edit(("for word", "const _ = try Spare.start().claim(1) + try desk.old(1)\nfor word"))
    assert desk.claims("2,ada,10") == ["paid"]
    assert Edited(desk.kavach).claims("3,ada,31") == ["refused"]
    unlike = 'agent Clerk { on greet(name: String) -> String { name } }\nprint(try Clerk.start().greet("hi"))'
    assert Edited(desk.kavach, unlike).claims() == ["hi"]


def test_a_start_with_no_edit_leaves_the_record_alone(desk):
    with closing(sqlite3.connect(desk.kavach.folder / "agents/Desk/store.db")) as store:
        store.execute("CREATE TRIGGER kept BEFORE INSERT ON declared BEGIN SELECT RAISE(ABORT, 'written'); END")
    before = rows(desk, Declared)
    assert desk.claims("2,ada,40") == ["paid"]
    assert rows(desk, Declared) == before != []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("forget Desk", "which the program still declares"),
        ("forget Desk.claim", "that the program does not still declare"),
        ("forget Desk.Payments.refund", "that the program does not still declare"),
        ("forget Nobody", "no store is named `Nobody`"),
        ("forget Desk.nothing", "has nothing of `nothing`"),
        ("rename Desk Nobody", "the program has no agent `Nobody`"),
        ("rename Desk.claim Other.claim", "in its own agent"),
        ("rename Desk", "`rename` needs OLD and NEW"),
    ],
)
def test_a_command_that_makes_no_sense_changes_nothing(desk, words, message):
    code, _, err = desk.kavach("store", *words.split())
    assert code and message in err
    assert desk.claims("1,ada,60", "2,ada,41") == ["paid", "refused"]


def test_two_stores_in_use_are_not_merged(desk):
    desk.kavach.write({"src/other.kav": edited(DESK, ("Desk", "Other"))})
    desk.kavach("run", "src/other.kav", "--", "1,ada,100")
    (desk.kavach.folder / "src/other.kav").unlink()
    assert "two stores can't be merged" in desk.kavach("store", "rename", "Other", "Desk").err


def test_a_store_is_not_renamed_under_a_running_agent(desk, monkeypatch):
    monkeypatch.setattr(Folder.__init__, "__defaults__", (0,))
    desk.edit(("Desk", "Refunds"))
    folder = Folder(str(desk.kavach.folder / "agents" / "Desk"))
    try:
        assert "another process is running the agent" in desk.kavach("store", "rename", "Desk", "Refunds").err
    finally:
        folder.release()


# `unrecorded.db` is a store of format 2. Its program was `OLD`, and its claims `1,Ada,30`, `2,ada ,30` and `3,bob,10`.
HOURLY = "limit Payments.refund { sum(amount) <= 90 per hour by customer }"
WEEKLY = "limit Payments { count <= 5 per week }"
OLD = edited(DESK, (LIMIT, f"{LIMIT}\n{HOURLY}\n{WEEKLY}"))


@pytest.fixture
def old(kavach):
    (folder := kavach.folder / "agents" / "Desk").mkdir(parents=True)
    shutil.copy(Path(__file__).parent / "unrecorded.db", folder / "store.db")
    with closing(sqlite3.connect(folder / "store.db")) as store, store:
        now = time.time_ns() // 1_000_000
        for sql in ("charges SET at = ?", "events SET ended = ?", "settings SET value = ? WHERE name = 'clock'"):
            store.execute(f"UPDATE {sql}", [now])
    return Edited(kavach, OLD)


@pytest.mark.parametrize("edit", [None, *[edit for edit in CARRIED if edit != "the layout"]])
def test_a_store_with_no_record_keeps_its_totals_and_keys_through_an_edit(old, edit):
    old.edit(*CARRIED.get(edit, []))
    assert old.claims("1,Ada,30", "4,ADA,31", "5,ada,20") == ["paid", "refused", "paid"]
    assert Edited(old.kavach, OLD).claims("6,ada,11", "7,ada,10", "8,eve,1") == ["refused", "paid", "refused"]


@pytest.mark.parametrize("edit", [edit for edit in REFUSED if edit != "once by"])
def test_a_store_with_no_record_is_renamed_whole(old, edit):
    old.edit(*REFUSED[edit][0])
    old.follow("rename")
    claims = old.claims("1,Ada,30", "4,ada,31", "5,ada,30", "6,eve,1", "7,eve,1")
    assert claims == ["paid", "refused", "paid", "paid", "refused"]


@pytest.mark.parametrize("key", ["(id, who)", "size", '"{id}"'])
def test_a_store_with_no_record_tells_another_once_by_from_its_keys(old, key):
    old.edit(("once by id", f"once by {key}"))
    assert f"from an earlier `once by`, and the program has `once by {key}`" in old.refusal()
    old.follow("forget")
    assert old.claims("4,ada,31", "5,ada,30") == ["refused", "paid"]


def test_a_store_with_no_record_gives_a_limit_with_no_calls_none_of_a_wider_ones(old):
    bonus = "limit Payments.bonus { count <= 3 per week }"
    old.edit(("Payments.refund(who", "Payments.bonus(who"), (WEEKLY, f"{WEEKLY}\n{bonus}"))
    assert old.claims("4,ada,1") == ["paid"]


def test_a_store_with_no_record_keeps_the_whole_total_of_a_narrowed_limit(old):
    old.edit((WEEKLY, "limit Payments.refund { count <= 4 per day }"))
    assert old.claims("4,eve,1", "5,eve,1") == ["paid", "refused"]


def test_a_store_with_no_record_lets_a_method_and_a_handler_go(old):
    source = """
        type E = Denied(reason: String)
        capability Payments { fn bonus(customer: String) ! E }
        type Bank: Payments { fn bonus(self, customer: String) ! E {} }
        agent Desk {
            can Payments
            limit Payments { count <= 4 per week }
            on reward(id: Int, who: String, size: Int) -> String { Payments.bonus(who) catch { return "refused" }
                "paid" }
        }
        const desk = Desk.start(Payments: Bank())
        for id in 1..=2 { print(try desk.reward(id, "ada", 1)) }"""
    assert Edited(old.kavach, source).claims() == ["paid", "refused"]


BORROWED = """
const PREFIX = "c"
type Ref { id: Int }
fn key(id: Int) -> String { "{PREFIX}-{id}" }
fn who_is(name: String) -> String { name.trim() }
fn main"""


@pytest.mark.parametrize("edit", [('"c"', '"d"'), ("{PREFIX}-{id}", "{id}"), ("name.trim()", "name.slice(0, 3)")])
def test_an_edit_of_code_that_a_key_uses_is_refused_until_it_is_said_to_give_the_same(kavach, edit):
    uses = ("once by id", "once by key(id)"), ("by customer", "by who_is(customer)"), ("fn main", BORROWED)
    desk = Edited(kavach, edited(DESK, *uses))
    assert desk.claims("1,ada,60") == ["paid"]
    desk.edit(edit)
    assert "that this uses has changed" in desk.refusal()
    desk.follow("rename")
    assert desk.claims("2,ada,41") == ["refused"]


def test_a_new_field_in_the_type_of_a_key_is_refused(kavach):
    desk = Edited(kavach, edited(DESK, ("once by id", "once by Ref(id: id)"), ("fn main", BORROWED)))
    assert desk.claims("1,ada,60") == ["paid"]
    desk.edit(("Ref { id: Int", "Ref { id: Int, year: Int = 2027"))
    assert commands(desk.refusal()) == {"forget": ["store", "forget", "Desk.claim"]}
