"""Calls of child processes that were stored before there was a `sandbox` parameter are replayed, and known again.

`before_sandboxes` is a project, with stores of two formats and a recording. In each store one event has run a process,
a shell and an MCP tool, and waits for approval. The others wait on a call in doubt. Never write them again.
"""

import shutil
import time
from pathlib import Path

import pytest

from tests.ai.fake_server import FakeServer, says

BEFORE = Path(__file__).with_name("before_sandboxes")
WRITTEN_MS = 1_798_869_963_000
SETTLED = '{"status": 0, "stdout": "settled", "stderr": ""}'


def upgraded(project, store):
    """Gives the options under which nothing in the store has expired."""
    shutil.copytree(BEFORE, project.folder, dirs_exist_ok=True)
    project.store.parent.mkdir(parents=True)
    shutil.copy(BEFORE / store, project.store)
    return {"shift_ms": WRITTEN_MS + 60_000 - time.time_ns() // 1_000_000}


@pytest.mark.parametrize("store", ["format_2.db", "format_4.db"])
def test_a_waiting_event_replays_and_its_requests_stand(project, store):
    then = upgraded(project, store)
    assert project.command("deny", "Desk-1-6", "--as", "olga", **then).end().code == 0
    code, out, err = project.run("waits", **then)
    assert (code, out.partition("(")[0]) == (0, '["first\\n", "Done.", "\\"x\\""] Denied')
    assert "warning" not in err
    in_doubt = project.waiting()[0]
    assert (in_doubt.id, in_doubt.purpose, in_doubt.call[:8]) == ("Desk-2-1", "again", "Mcp.call")


def test_the_repeat_of_a_command_in_doubt_is_known_and_gets_its_result(project):
    then = upgraded(project, "format_4.db")
    for id in ("Desk-3-2", "Desk-4-4"):
        assert project.command("settle", id, "--result", SETTLED, "--as", "olga", **then).end().code == 0
    with FakeServer(says("Done.")) as model:
        project.env = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
        assert project.run("process", "shell", **then)[:2] == (0, "settled\nDone.\n")
    assert "settled" in str(model.requests[0].json["messages"][-1])


@pytest.mark.sandbox
def test_a_recording_of_a_shell_replays(kavach):
    shutil.copytree(BEFORE, kavach.folder, dirs_exist_ok=True)
    assert kavach("run", "--replay", "recording.json", "--", "recorded") == (0, "Done.\n", "")
