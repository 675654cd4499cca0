"""A restore repeats no effect. Each test that takes `project` runs on one machine and in a cluster."""

import shutil

import pytest

from kavach.agents.stores.rows import ApprovalRow, Charge, EventRow, Key, MessageRow, Note, Order
from tests.backups.steps import PROGRAM, acts, back_up, done, lose_everything, question, restore, resume, running
from tests.durability.project import Project, desk, until


def pay_after_a_backup(project):
    """The backup has `a` paid and `big` waiting. Then `big` is approved and paid, and `b` is too."""
    project.install(PROGRAM)
    with running(project):
        run = project.start("a", "big", "b")
        request = question(project, "finance")
        back_up(project)
        done(project, "approve", request.id, "--as", "ada")
        assert run.end().out == "r-a\nr-big\nr-b\n"
    return request


def test_with_nothing_left_an_operator_is_asked_before_any_call_that_may_have_been_made(project, in_cluster):
    approved = pay_after_a_backup(project)
    lose_everything(project)
    out = restore(project).out
    assert "paused it" in out and "forgot  the events, answers, calls" in out and "1 may have gone on" in out
    assert ("Restart each `kavach serve`" in out) == in_cluster
    assert "restored from a backup" in project.rows(Order)[0].reason
    resume(project)
    with running(project):
        run = project.start("a", "big", "b", "c", "d")
        asked = [question(project)]
        assert "may have happened after the backup" in asked[0].why and asked[0].id != approved.id
        done(project, "settle", asked[0].id, "--result", '"by hand"', "--as", "olga")
        until(lambda: '"b"' in question(project).call)
        done(project, "deny", question(project).id, "--as", "olga")
        until(lambda: '"c"' in question(project).call)
        last = question(project)
        assert f"need an answer: 1 ({last.id})" in done(project, "store", "reconciled", "Desk", "--as", "olga").out
        done(project, "approve", last.id, "--as", "olga")
        a, big, b, c, d = run.end().out.splitlines()
    assert (a, big, c, d) == ("r-a", "by hand", "r-c", "r-d") and "not approved by operator" in b
    assert project.effects() == ["pay a", "pay big", "pay b", "pay c", "pay d"]
    assert sum(charge.calls for charge in project.rows(Charge)) == 3  # a call that is let run counts
    assert sum(row.id > 10**12 for row in project.rows(EventRow)) == 3
    assert {("operator.restore", "kim"), ("operator.reconciled", "olga")} <= set(acts(project))
    assert 'Bank.pay(id: "a")' in [entry["shown"] for entry in project.audit()]


def test_a_surviving_store_keeps_its_keys_totals_and_log_and_nobody_is_asked(project):
    pay_after_a_backup(project)
    project.change(Note("drink", "poison"), MessageRow("ours", 0, "{}"))
    log = project.audit()
    out = restore(project).out
    assert "kept " in out and "asks" not in out and "the replaced store is in" in out
    assert project.rows(Note) == project.rows(MessageRow) == []
    resume(project)
    with running(project):
        *results, refused = project.run("a", "big", "b", "c").out.splitlines()
    assert results == ["r-a", "r-big", "r-b"] and "limit broken" in refused
    assert project.effects() == ["pay a", "pay big", "pay b"] and project.audit()[: len(log)] == log
    assert [act for act in acts(project) if act[1] == "kim"] == [
        ("operator.backup", "kim"),
        ("operator.restore", "kim"),
    ]


@pytest.fixture
def local(launcher, tmp_path):
    yield Project(launcher, tmp_path)
    launcher.kill_all()


def test_a_surviving_log_names_an_equal_call_also_once_the_agent_is_reconciled(local):
    pay_after_a_backup(local)
    local.store.write_bytes(b"ruined" * 1000)
    log = local.audit()
    assert "which the questions point out: 2" in restore(local).out and local.audit()[: len(log)] == log
    assert [path.read_bytes()[:6] for path in local.folder.glob("agents/.replaced/*/Desk/store.db")] == [b"ruined"]
    done(local, "store", "reconciled", "Desk")
    resume(local)
    run = local.start("c", "b")
    big, b = sorted(
        until(lambda: len(found := local.rows(ApprovalRow, role="operator")) == 2 and found), key=lambda r: r.event
    )
    assert "The audit log has an equal call: Desk-2-1 at " in big.why and "Desk-3-1" in b.why
    run.stop()
    assert local.effects()[3:] == ["pay c"]


def test_a_call_that_an_operator_lets_run_still_needs_its_approval(local):
    pay_after_a_backup(local)
    lose_everything(local)
    restore(local)
    resume(local)
    run = local.start("big")
    done(local, "approve", question(local).id, "--as", "olga")
    until(lambda: [request.role for request in local.waiting()] == ["finance"])
    run.stop()
    run = local.start("big")
    done(local, "deny", question(local, "finance").id, "--as", "ada")
    assert "not approved by finance" in run.end().out and len(local.effects()) == 3


def test_a_role_is_not_asked_until_the_operator_has_let_the_call_run(project):
    old = pay_after_a_backup(project)
    lose_everything(project)
    restore(project)
    assert old.id not in done(project, "approvals").out
    assert "is from a backup" in project.do("approve", old.id, "--as", "ada").err
    resume(project)
    with running(project):
        run = project.start("big")
        asked = question(project)
        assert project.waiting() == [asked]
        done(project, "approve", asked.id, "--as", "olga")
        again = question(project, "finance")
        assert (again.id, again.within) == (old.id, old.within) and again.until > old.until
        done(project, "approve", old.id, "--as", "ada")
        assert run.end().out == "r-big\n"


@pytest.mark.parametrize("format", ["Text", "JsonLines"])
def test_the_question_names_a_denial_since_the_backup_also_once_the_agent_is_reconciled(local, format):
    local.install(PROGRAM.replace("JsonLines", format))
    run = local.start("big")
    request = question(local, "finance")
    back_up(local)
    done(local, "deny", request.id, "--as", "ada", "--reason", "fraud (answered by me)")
    run.end()
    local.store.unlink()
    restore(local)
    assert "need an answer" not in done(local, "store", "reconciled", "Desk").out
    resume(local)
    local.start("big")
    why = until(local.waiting)[0].why
    assert f"An equal call was denied since: {request.id} at " in why and why.endswith("UTC, by ada")


def test_an_event_that_the_log_shows_as_cancelled_stays_cancelled(local):
    local.install(PROGRAM)
    run = local.start("big")
    question(local, "finance")
    run.stop()
    back_up(local)
    done(local, "events", "cancel", "Desk-1", "--as", "olga", "--reason", "a duplicate")
    local.store.unlink()
    restore(local)
    assert [(order.who, order.reason) for order in local.rows(Order, event=1)] == [("olga", "a duplicate")]
    resume(local)
    assert "cancelled" in local.run("big").out
    assert [row.state for row in local.rows(EventRow)] == ["cancelled"] and local.waiting() == local.effects() == []


def test_a_logged_call_is_still_asked_about_after_a_later_restore(local):
    pay_after_a_backup(local)
    local.store.unlink()
    restore(local)
    done(local, "store", "reconciled", "Desk")
    back_up(local)
    done(local, "events", "drop", "Desk-2")
    restore(local)
    resume(local)
    run = local.start("b")
    until(lambda: run.has_ended or any('"b"' in request.call for request in local.waiting()))
    assert local.effects().count("pay b") == 1


def test_a_repeat_that_was_approved_before_the_backup_is_asked_about_again(local):
    local.install(PROGRAM)
    local.cut_off("pay a", "a")
    done(local, "approve", "Desk-1-1", "--as", "olga")
    back_up(local)
    assert local.run("a").out == "r-a\n"
    lose_everything(local)
    restore(local)
    resume(local)
    run = local.start("a")
    assert question(local).id != "Desk-1-1"
    assert f"need an answer: 1 ({question(local).id})" in done(local, "store", "reconciled", "Desk").out
    done(local, "settle", question(local).id, "--result", '"r"', "--as", "olga")
    assert run.end().out == "r\n" and local.effects() == ["pay a"] * 2


def test_equal_calls_side_by_side_are_each_asked_about(local):
    local.install(desk('[1, 2].parallel_map(_ => Bank.pay(id) catch _ => "no").join(" ")', once="once by id"))
    local.run("a")
    back_up(local)
    lose_everything(local)
    restore(local)
    resume(local)
    run = local.start("b")
    first, second = until(lambda: len(found := local.waiting()) == 2 and found)
    done(local, "settle", first.id, "--result", '"by hand"', "--as", "olga")
    done(local, "approve", second.id, "--as", "olga")
    assert run.end().out == "by hand r-b\n"


def test_a_dropped_event_comes_back_and_asks(local):
    local.install(PROGRAM)
    run = local.start("big")
    question(local, "finance")
    run.stop()
    back_up(local)
    done(local, "events", "drop", "Desk-1")
    assert "1 may have gone on" in restore(local).out
    resume(local)
    run = local.start("a")
    assert question(local).event == 1 and run.end().out == "r-a\n"


def test_no_number_or_call_key_is_used_again_by_two_restores_of_one_file(local):
    local.install(desk("try Bank.mark(id)"))
    local.run("a")
    back_up(local)
    for _ in range(2):
        local.run("a")
        lose_everything(local)
        restore(local)
        resume(local)
    local.run("a")
    assert len({key for _, _, key in local.ledger()}) == 4


def test_a_store_whose_handler_was_renamed_gives_up_its_keys_under_the_old_name(local):
    local.install(PROGRAM)
    local.run("a")
    back_up(local)
    lose_everything(local)
    local.install(PROGRAM.replace("job(", "work("))
    for _ in range(2):  # the second time it replaces a store that has not gone on from the backup
        restore(local)
        done(local, "store", "rename", "Desk.job", "Desk.work")
    assert [key.handler for key in local.rows(Key)] == ["work"]


def test_a_store_that_began_again_from_nothing_gives_up_its_keys_and_charges_and_keeps_its_log(local):
    local.install(PROGRAM)
    local.run("a")
    back_up(local)
    shutil.rmtree(local.store.parent)
    local.run("b", "c")
    assert "another audit log was in place" in restore(local).out
    assert "another audit log" not in restore(local).out
    assert sum(charge.calls for charge in local.rows(Charge)) == 3
    assert '\\"a\\"' in next(local.store.parent.glob("audit.log.restored-*")).read_text()
    resume(local)
    assert "its result is no longer kept" in local.run("b").out and len(local.effects()) == 3
