"""Every later version must open what `with_briefs` holds, whole. Never write it again.

It has the same events of `main.kav` in SQLite's format 7 and as a `pg_dump` of format 6. `done` was approved by two and
has run. `Émile` has 1 of 2 approvals, `check` waits for a review, and the call of `lost` is in doubt.
"""

import shutil
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from kavach.agents.answers.deadlines import FRONT, Deadlines, kind_of
from kavach.agents.stores.briefs import brief_of
from kavach.agents.stores.closed_requests import ClosedRequest
from kavach.agents.stores.postgres import PostgresStore, schema_for
from kavach.agents.stores.sqlite import SqliteStore
from kavach.data.folding import terms_of
from tests.backups.steps import back_up, done, lose_everything, restore
from tests.cluster.conftest import project as cluster
from tests.operator.test_stores_with_states import definitions_in_file, definitions_in_schema

__all__ = ["cluster"]

FIXTURE = Path(__file__).parent / "with_briefs"
LISTED = [
    ("Desk-4-1", "doubt", "Bank.pay", [["id", "lost"]]),
    ("Desk-2-1", "approval", "Bank.bonus", [["id", "Émile"]]),
    ("Desk-3-1", "review", "Review.review", [["value", "check"]]),
]


def install(project, as_dump, fixture=FIXTURE):
    project.install("")
    shutil.copy(FIXTURE / "main.kav", project.folder / "src")
    if as_dump:
        project.database.run((fixture / "store.sql").read_text() + f"DELETE FROM {schema_for('desk/Desk')}.versions")
    else:
        project.store.parent.mkdir(parents=True)
        shutil.copy(fixture / "store.db", project.store)


@contextmanager
def store_of(project, in_cluster):
    with closing(project.shared() if in_cluster else SqliteStore(str(project.store))) as store:
        yield store


def listed(store, words=""):
    """At a time when no request had run out."""
    deadlines = Deadlines(store, max([0, *[row.at for row in store.find(ClosedRequest)]]))
    rows = deadlines.in_brief([each.id for each in deadlines.found_around(FRONT, 9, terms_of(words), {}).after])
    return [(row.id, kind_of(row), brief_of(row).method, brief_of(row).values) for _, row in sorted(rows.items())]


def test_it_has_the_tables_of_a_new_store_and_its_requests_are_found_and_answered(project, in_cluster, tmp_path):
    install(project, in_cluster)
    if in_cluster:
        old, new = map(definitions_in_schema, [project.shared(), PostgresStore.create(project.database, "new")])
    else:
        SqliteStore.create(fresh := str(tmp_path / "new.db"))
        old, new = map(definitions_in_file, [str(project.store), fresh])
    assert old == new
    with store_of(project, in_cluster) as store:
        assert (listed(store), listed(store, "emile")) == (LISTED, LISTED[1:2])
        assert [(row.id, row.fate, row.text) for row in store.find(ClosedRequest)] == [("Desk-1-1", "ran", '"r-done"')]
    assert "That is 2 of 2 approvals" in done(project, "approve", "Desk-2-1", "--as", "bo").out
    with project.live():
        assert project.run("Émile").out == "r-Émile\n"


def test_its_briefs_outlast_a_restore_and_a_move_and_go_with_an_erasure(cluster):
    install(cluster, as_dump=False)
    done(cluster, "store", "migrate")
    cluster.store.with_name("store.db.retired").unlink()
    back_up(cluster)
    lose_everything(cluster)
    restore(cluster)
    sql = "SELECT id, brief <> '' FROM @.requests WHERE searched LIKE '%emile%'"
    assert cluster.shared().run(sql) == [("Desk-2-1", True)]
    done(cluster, "events", "cancel", "Desk-2")
    done(cluster, "erase", "id=Émile")
    assert cluster.shared().run(sql) == []


@pytest.mark.parametrize(
    ("fixture", "words", "row"),
    [
        ("with_versions", "half-1042", ("Desk-3-2", "approval", "Bank.pay", [["id", "half-1042"]])),
        ("first_release", "waits", ("Desk-4-1", "approval", "Bank.bonus", [["id", "waits"]])),
    ],
)
def test_a_request_of_an_earlier_format_gets_a_brief(project, in_cluster, fixture, words, row):
    install(project, in_cluster, FIXTURE.with_name(fixture))
    with store_of(project, in_cluster) as store:
        assert listed(store, words) == [row]
