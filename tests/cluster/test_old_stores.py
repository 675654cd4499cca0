"""Every later version must open a cluster's store that an earlier one wrote, and finish its work.

`format_1` is a `pg_dump` from just after a worker was killed in `mark cut`. Never write it again: a new format gets a
new folder.
"""

import shutil
from pathlib import Path

from kavach.agents.stores.rows import EventRow
from tests.durability.project import until

WRITTEN_MS = 1_798_753_009_000
TIMES = {"events": "began ended", "charges": "at", "entries": "at", "requests": "asked until"}


def test_a_store_of_format_1_is_finished_though_temporal_has_never_heard_of_it(project, model):
    project.install("", heartbeat=2)
    shutil.copytree(Path(__file__).parent / "format_1", project.folder, dirs_exist_ok=True)
    project.database.run((project.folder / "store.sql").read_text())
    for table, columns in TIMES.items():  # so that nothing in it has expired
        later = ", ".join(f"{column} = {column} + @.now_ms() - {WRITTEN_MS}" for column in columns.split())
        project.shared().run(f"UPDATE @.{table} SET {later}")
    before = project.ledger()
    assert project.command("approve", "Desk-3-1", "--as", "olga").end().code == 0
    project.worker()
    until(lambda: not project.rows(EventRow, state="unfinished"))
    assert sorted(project.ledger()[len(before) :]) == [before[-1], ("pay", "big", "-")]
    lines = project.run("a", "big", "b", "c", "talk2").out.splitlines()
    assert lines[:3] == ["r-a", "r-big", "r-b"] and "limit broken" in lines[3] and lines[4].startswith("saw-7")
    results = [entry["result"] for entry in project.audit() if entry["request"] in ("Desk-1-1", "Desk-4-1")]
    assert results == ['"r-a"', "cut off: it may have happened", '"r-cut"']


def test_a_store_of_a_later_format_is_refused(project):
    project.install("agent Desk { on job() { } }\nfn main() { const _ = Desk.start() }")
    project.run()
    project.shared().run("UPDATE @.store SET format = format + 1")
    for command in ("worker", "events"):
        code, _, err = project.command(command).end()
        assert code == 1 and "upgrade it" in err
