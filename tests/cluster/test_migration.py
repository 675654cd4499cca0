"""`kavach store migrate`."""

import shutil

from kavach.agents.stores.lasting import LASTING_TABLES
from kavach.agents.stores.rows import (
    WHOLE_AGENT,
    ApprovalRow,
    Charge,
    Entry,
    EventRow,
    MessageRow,
    Note,
    Notice,
    Order,
    PendingAuditRow,
    Resume,
    Setting,
    Source,
    Subject,
    Update,
)
from tests.durability.project import Project, desk, until

BODY = """
    if id.starts_with("talk") { return try ask<String>("Bank_mark {id}", tools: [Bank.mark], conversation: "ours") }
    if id == "cut" { return try Bank.mark(id) }
    try Bank.pay(id)
"""
RULES = 'can Ai, Bank\nlimit Bank.pay { count <= 3 per day }\napprove Bank.pay when id == "big" by "finance"'
PROGRAM = "use std.assistant\n" + desk(BODY, RULES, "once by id")


def on_one_machine(project, program):
    project.install(program, in_cluster=False)
    local = Project(project.launcher, project.folder)
    local.env, local.command = project.env, project.command
    return local


def test_totals_requests_events_keys_and_conversations_go_on_in_the_cluster(project, model):
    local = on_one_machine(project, PROGRAM)
    assert local.run("a", "talk1").out.startswith("r-a\nsaw-3")
    waiting = local.start("big")
    request = until(local.waiting)[0]
    waiting.stop()
    local.cut_off("mark cut", "cut")
    local.change(Note("drink", "tea"))
    before = {table: local.rows(table) for table in (EventRow, Entry, Charge, ApprovalRow, MessageRow, Note)}
    project.install(PROGRAM)
    assert "`kavach store migrate` moves it" in project.command("worker").end().err

    assert project.command("store", "migrate").end() == (
        0,
        "moved Desk: unfinished events 2, waiting requests 1, keys 4, charges to limits 1, conversations 1\n",
        "",
    )
    assert {table: project.rows(table) for table in before} == before
    assert not local.store.exists() and local.store.with_name("store.db.retired").exists()
    assert project.command("approve", request.id, "--as", "ada").end().code == 0
    project.worker()
    until(lambda: not project.rows(EventRow, state="unfinished"))
    lines = project.run("a", "big", "cut", "b", "c", "talk2").out.splitlines()
    assert lines[:4] == ["r-a", "r-big", "r-cut", "r-b"] and "limit broken" in lines[4] and lines[5].startswith("saw-7")
    assert [effect for effect in project.effects() if effect.startswith("pay")] == ["pay a", "pay big", "pay b"]
    assert len({key for _, id, key in project.ledger() if id == "cut"}) == 1
    assert [row.id for row in project.rows(EventRow)] == list(range(1, 8))
    cut = [entry["result"] for entry in local.audit() + project.audit() if "cut" in entry["shown"]]
    assert cut == ["cut off: it may have happened", '"r-cut"']
    assert [entry["shown"] for entry in project.audit() if "by" in entry].count("operator.store.migrate(Desk)") == 1
    assert "`kavach audit agents/Desk/audit.log` shows" in project.do("audit").err


def test_an_event_with_no_key_is_taken_up_by_its_send(project):
    local = on_one_machine(project, program := desk("try Bank.mark(id)"))
    local.cut_off("mark a", "a")
    project.install(program)
    assert project.command("store", "migrate").end().code == 0
    project.worker()
    assert project.run("a").out == "r-a\n"
    assert project.effects() == ["mark a", "mark a"] and project.rows(EventRow) == []


def test_a_retired_store_does_not_start_again_from_nothing(project):
    local = on_one_machine(project, program := desk("try Bank.pay(id)"))
    local.run("a")
    project.install(program)
    project.command("store", "migrate").end()
    assert project.command("store", "migrate").end() == (0, "", "No agent has a store in its folder.\n")
    project.install(program, in_cluster=False)
    code, _, err = local.run("b")
    assert code == 1 and "has moved to a cluster" in err


def test_a_move_that_was_cut_off_before_the_rename_ends_and_copies_nothing_twice(project):
    local = on_one_machine(project, program := desk("try Bank.pay(id)", once="once by id"))
    local.run("a")
    project.install(program)
    project.command("store", "migrate").end()
    project.change(Note("since", "then"))
    local.store.with_name("store.db.retired").rename(local.store)
    assert "had been moved before" in project.command("store", "migrate").end().out
    assert not local.store.exists()
    assert (len(project.rows(EventRow)), project.rows(Note)) == (1, [Note("since", "then")])


def test_a_store_in_use_on_either_side_is_left_as_it_is(project, tmp_path_factory):
    local = on_one_machine(project, program := desk("try Bank.pay(id)", once="once by id"))
    project.set("hold-a")
    running = local.start("a").until(local.effects)
    project.install(program)
    assert "another process is running the agent" in project.command("store", "migrate").end().err
    project.unset("hold-a")
    running.end()
    aside = shutil.move(project.folder / "agents", tmp_path_factory.mktemp("aside"))
    worker = project.worker()
    project.run("b")
    shutil.move(aside, project.folder)
    identity = project.rows(Setting)
    project.stop(worker)
    code, _, err = project.command("store", "migrate").end()
    assert code == 1 and "has accepted events in the cluster" in err and "effects can be repeated" in err
    assert local.store.exists() and project.rows(Setting) == identity


def test_a_parked_event_moves_with_its_source_and_with_a_pause(project):
    local = on_one_machine(project, PROGRAM)
    waiting = local.start("big")
    request = until(local.waiting)[0]
    waiting.stop()
    local.change(
        Update(EventRow, {"id": 1}, {"parked_until": request.until, "parked_as": "waiting"}),
        Order(WHOLE_AGENT, "kim", request.asked, "the bank is down"),
        Notice("n", "request", request.id, 0, "finance"),
    )
    before = {table: local.rows(table) for table in LASTING_TABLES if table not in (Setting, EventRow, PendingAuditRow)}
    assert all(before[table] for table in (Source, Subject, Order, Notice))
    project.install(PROGRAM)
    assert project.do("store", "migrate").code == 0
    assert {table: project.rows(table) for table in before} == before
    project.change(Resume(request.asked))
    project.answer(request)
    project.worker()
    assert project.run("big").out == "r-big\n"
