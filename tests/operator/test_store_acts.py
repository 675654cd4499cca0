"""`kavach store rename` and `forget` in the audit log."""

from itertools import count

from tests.durability.project import desk
from tests.edits.project import edit, edited
from tests.operator.test_acts import acts, local, printed  # noqa: F401

PROGRAM = desk("try Bank.pay(id)", "can Bank", "once by id")


def test_each_is_logged_under_its_name_and_a_refused_one_is_not(project):
    project.install(PROGRAM)
    with project.live():
        project.run("a")
    assert project.do("store", "rename", "Desk.job", "Desk.task").code == 1
    edit(project, ("job", "task"))
    assert project.do("store", "rename", "Desk.job", "Desk.task", "--as", "ada").code == 0
    edit(project, ("task", "work"))
    assert project.do("store", "forget", "Desk.task", "--as", "bo").code == 0
    edit(project, ("Desk", "Till"))
    assert project.do("store", "rename", "Desk", "Till", "--as", "cy").code == 0
    call, *rest = printed(project, "--agent", "Till")
    assert [(entry["by"], entry["shown"]) for entry in rest] == [
        ("ada", "operator.store.rename(Desk.job, Desk.task)"),
        ("bo", "operator.store.forget(Desk.task)"),
        ("cy", "operator.store.rename(Desk, Till)"),
    ]
    assert project.audit() == [call, *rest]
    assert printed(project, "--event", "Till-1") == printed(project, "--event", "Desk-1") == [call]
    edit(project, ("Till", "Shop"))
    assert project.do("store", "forget", "Till", "--as", "di").code == 0
    last = printed(project)[-1]
    assert (last["agent"], last["by"], last["shown"]) == ("Till", "di", "operator.store.forget(Till)")


def test_a_forgotten_store_first_gives_up_the_entries_that_it_held(local):  # noqa: F811
    local.install(PROGRAM)
    local.cut_off("pay a", "a")
    edit(local, ("Desk", "Till"))
    assert local.do("events", "cancel", "Desk-1").code == 0
    assert local.do("store", "forget", "Desk").code == 0
    results = [entry["result"] for entry in local.audit()]
    assert "cut off: it may have happened" in results and "the doubt Desk-1-1" in results[-1]


def test_a_rename_that_is_killed_at_any_commit_and_given_again_is_logged_once(local):  # noqa: F811
    local.install(PROGRAM)
    local.run("a")
    names = ["Desk"]
    for point in count():
        names.append(f"Till{point}")
        local.install(edited(PROGRAM, ("Desk", names[-1])))
        code = local.command("store", "rename", *names[-2:], kill_at=point).end().code
        if code:
            local.do("store", "rename", *names[-2:])
        assert len(acts(printed(local))) == point + 1, point
        if not code:
            break
    assert point > 3 and len(acts(local.audit())) == point + 1
