"""Every later version must open a store that an earlier one wrote, and finish its work.

`format_1` is a project that was killed in the middle of `pay c-40`, and `format_2` one that has held a conversation.
Never write them again: a new format gets a new folder.
"""

import shutil
import time
from pathlib import Path

from tests.ai.fake_server import FakeServer, says

WRITTEN_MS = 1_798_739_765_000


def test_a_store_of_format_1_is_finished(project):
    shutil.copytree(Path(__file__).parent / "format_1", project.folder, dirs_exist_ok=True)
    then = {"shift_ms": WRITTEN_MS + 60_000 - time.time_ns() // 1_000_000}  # so that nothing in it has expired
    before = project.ledger()
    (_, declined, key), (_, mark, _), _ = [line for line in before if line[0] == "mark"]
    with FakeServer(says("99")) as model:
        project.env = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
        assert project.run(**then).code == 0
        assert [(request.id, request.role, request.call) for request in project.waiting()] == [
            ("Desk-3-1", "finance", 'Bank.bonus(id: "b")'),
            ("Desk-4-5", "operator", 'Bank.pay(id: "c-40")'),
        ]
        assert project.ledger() == before
        for request in project.waiting():
            assert project.command("approve", request.id, "--as", "olga", **then).end().code == 0
        code, out, err = project.run("pay:a", "bonus:b", "claim:c", "retry:d", "pay:e", "claim:f", **then)
    assert (code, err, model.requests) == (0, "", [])
    assert out.splitlines() == [
        "r-a",
        "r-b",
        f"r-{mark} r-c-40 refused",
        "r-d",
        'failed: Denied(reason: "limit broken: count <= 2 per day")',
        'failed: Denied(reason: "limit broken: tokens <= 18 per day")',
    ]
    *recovered, retried, _, _ = project.ledger()[len(before) :]
    assert sorted(recovered) == [("bonus", "b", "-"), ("pay", "c-40", "-")]
    assert retried == ("mark", declined, key)
    results = [entry["result"] for entry in project.audit() if entry["request"] == "Desk-4-5"]
    assert results == ["cut off: it may have happened", "done", '"r-c-40"']
    assert project.unended() == []


def test_a_store_of_format_2_keeps_its_conversation_and_its_notes(project):
    shutil.copytree(Path(__file__).parent / "format_2", project.folder, dirs_exist_ok=True)
    with FakeServer(says("Tea.")) as model:
        project.env = {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
        assert project.run("What do I like?") == (0, "Tea.\n", "")
    *history, last = [str(message) for message in model.requests[0].json["messages"]]
    for message, words in zip(history, ["I like tea.", "tool_use", "tool_result", "Noted."], strict=True):
        assert words in message
    assert "What do I like?" in last
    assert "green tea" in last
