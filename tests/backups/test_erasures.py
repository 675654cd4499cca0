"""Whom a restore must not bring back."""

import pytest

from kavach.agents.stores.rows import EventRow, MessageRow, Note
from tests.backups.steps import back_up, done, files, restore, running
from tests.durability.project import Project, desk

ADA = "ada@example.com"


@pytest.mark.parametrize("is_store_lost", [False, True], ids=["store", "log"])
def test_an_erased_event_stays_erased_while_the_store_or_the_log_survives(project, in_cluster, is_store_lost):
    project.install(desk("try Bank.pay(id)", once="once by id"))
    with running(project):
        project.run(ADA, "bob")
    project.change(Note("mail", ADA, 1), Note("drink", "tea", 2), MessageRow("first", 0, f'"{ADA}"', 1))
    back_up(project)
    done(project, "erase", f"id={ADA}")
    if is_store_lost and in_cluster:
        project.shared().run("DELETE FROM @.declared")
    elif is_store_lost:
        project.store.unlink()
    _, out, err = restore(project)
    assert (
        "events that stay erased: 1" in out and "Run `kavach erase` again" in err and ("asks" in out) == is_store_lost
    )
    assert [row.id for row in project.rows(EventRow)] == [2] and ADA not in str(project.audit())
    assert (project.rows(Note), project.rows(MessageRow)) == ([Note("drink", "tea", 2)], [])
    if in_cluster:
        assert not project.count("timelines WHERE id = 1")
    else:
        assert [path for path, content in files(project).items() if content and ADA.encode() in content] == []


def test_the_backups_log_comes_back_without_the_values_of_an_erased_event(launcher, tmp_path):
    (project := Project(launcher, tmp_path)).install(desk("try Bank.pay(id)"))
    project.run(ADA, "bob")
    back_up(project)
    done(project, "erase", f"id={ADA}")
    project.store.with_name("audit.log").unlink()
    restore(project)
    assert ADA not in str(log := project.audit()) and [entry["request"] for entry in log] == [
        "Desk-1-1",
        "Desk-2-1",
        "Desk",
    ]
