"""Every later version must open what `with_histories` holds, whole. Never write it again.

It has the same events of `main.kav` in SQLite's format 5 and as a `pg_dump` of format 4. The team `red` has had `o1`
refunded and has found `o2`, while `order` and `team` still had other names. The calls of `blue` have been erased. The
fourth event has found `o4` for `green`, and is parked with a request.
"""

import json
import shutil
from pathlib import Path

from kavach.agents.stores.past_calls import PastCall
from kavach.agents.stores.postgres import schema_for
from tests.backups.steps import back_up, done, restore, running
from tests.cluster.conftest import project as cluster
from tests.durability.project import Project, until
from tests.edits.project import verdicts

__all__ = ["cluster"]

FIXTURE = Path(__file__).parent / "with_histories"


def install(project, as_dump):
    project.install("")
    shutil.copy(FIXTURE / "main.kav", project.folder / "src")
    if as_dump:
        project.database.run((FIXTURE / "store.sql").read_text() + f"DELETE FROM {schema_for('desk/Desk')}.versions")
    else:
        project.store.parent.mkdir(parents=True)
        shutil.copy(FIXTURE / "store.db", project.store)


def calls(project):
    """Under each key of each history."""
    uses = json.loads(done(project, "limits", "--format", "json").out)
    return [[int(total["used"]) for total in use["totals"]] for use in uses if use["unit"] == "calls"]


def test_its_histories_hold_through_an_erasure_a_restore_and_a_forget(project, in_cluster):
    install(project, in_cluster)
    back_up(project)
    with running(project):
        first = ["pay,red,kim,o1", "pay,red,kim,o2", "both,blue,kim,o3", "both,black,boss,o5"]
        run = project.start(*first, "pay,green,kim,o4", "pay,red,kim,o6")
        until(lambda: len(project.waiting()) == 2 or run.has_ended, 0.05)
        assert "lost values" in done(project, "erase", "customer=ada@example.com").err  # which the agent has read
        done(project, "approve", "Desk-4-2", "--as", "bo")
        until(lambda: len(project.unended()) == 1, 0.05)
        project.answer(project.waiting()[0], "denied")
        told = verdicts(run.end().out)
    assert told[:3] + told[4:] == ["twice", "paid", "unreadable", "twice", "unreadable"]
    before = project.rows(PastCall)
    restore(project)
    assert project.rows(PastCall) == before
    assert "gave up 2 past calls" in done(project, "store", "forget", "Desk.Shop.refund by event.team").out
    assert calls(project) == [[1, 1], [2, 2, 1, 1]]


def test_its_histories_move_to_a_cluster(cluster):
    install(cluster, as_dump=False)
    before = Project(cluster.launcher, cluster.folder).rows(PastCall)
    done(cluster, "store", "migrate")
    assert cluster.rows(PastCall) == before and calls(cluster) == [[1, 1], [2, 1, 1]]
