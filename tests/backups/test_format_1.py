"""Backups in format 1, which later releases must restore. Each has `a` paid, `big` waiting, and a note."""

from pathlib import Path

from kavach.agents.stores.rows import Note
from tests.backups.steps import PROGRAM, done, question, restore, resume, running


def test_a_backup_in_format_1_is_restored_and_goes_on(project, in_cluster):
    project.install(PROGRAM)
    restore(
        project, str(Path(__file__).parent / "format_1" / ("cluster.backup" if in_cluster else "one_machine.backup"))
    )
    assert project.rows(Note) == [Note("drink", "tea")] and project.audit()[0]["result"] == '"r-a"'
    if in_cluster:
        assert project.count("timelines WHERE arguments = ''") and project.count("timeline_steps WHERE revision = 1")
    resume(project)
    with running(project):
        run = project.start("big")
        done(project, "settle", question(project).id, "--result", '"by hand"', "--as", "olga")
        assert run.end().out == "by hand\n" and project.effects() == []
