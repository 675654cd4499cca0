"""Every later version must open what `with_versions` holds, whole. Never write it again.

It has one history in SQLite's format 4 and as a `pg_dump` of format 3, and a backup of each. The agent is paused. Its
events, by their keys: `done`; `gone` was cancelled; `half-1042` has had its bonus, and is parked with 1 of 2 approvals.
"""

import json
import shutil
from pathlib import Path

from kavach.agents.stores.postgres import schema_for
from tests.durability.project import desk

FIXTURE = Path(__file__).parent / "with_versions"
EDITED = desk("try Bank.mark(id)", 'can Bank\n    approve Bank.pay by 2 of "finance"', "once by id")


def test_its_pause_answers_sources_keys_and_subjects_are_all_there(project, in_cluster):
    project.install(EDITED)
    if in_cluster:
        project.database.run((FIXTURE / "store.sql").read_text() + f"DELETE FROM {schema_for('desk/Desk')}.versions")
    else:
        project.store.parent.mkdir(parents=True)
        shutil.copy(FIXTURE / "store.db", project.store)
    assert "That is 2 of 2 approvals" in project.do("approve", "Desk-3-2", "--as", "bo").out
    assert "(month end)" in project.do("resume", "Desk").out
    with project.live():
        assert project.run("half-1042", "done", "gone").out.startswith("r-half-1042\n")
    assert project.effects() == ["pay half-1042"]
    assert project.do("erase", "id=half-1042").out.startswith("erased 1 event: Desk-3\n")


def test_its_backup_is_restored_with_its_event_and_log(project, in_cluster):
    project.install(EDITED)
    backup = FIXTURE / ("cluster.backup" if in_cluster else "one_machine.backup")
    assert project.do("store", "restore", str(backup)).code == 0
    assert [row.shown for row in project.unended()] == ['Desk.job(id: "half-1042")']
    assert "operator.cancel" in [entry["call"] for entry in project.audit()]
    assert [each["fate"] for each in json.loads(project.do("events", "check", "--format", "json").out)] == ["own"]
