"""Where nothing can confine a child, none starts. What starts none needs no sandbox."""

import pytest

from tests.children.running import outcomes, write_program
from tests.workspace.driving import drive

pytestmark = pytest.mark.usefixtures("no_bubblewrap")


def is_refusal(text):
    return "nothing ran" in text and "the sandbox needs" in text and "`sandbox: Sandbox.off()`" in text


def test_a_process_is_refused_and_is_not_in_doubt(kavach):
    first, again = outcomes(kavach, ["touch ran"] * 2, "can Process, Fs")
    assert first == again
    assert first[1].startswith("Failed(")
    assert is_refusal(first[1])
    assert not (kavach.folder / "ran").exists()
    assert "Desk" not in kavach("approvals").out


def test_a_shell_and_a_server_are_refused(kavach):
    (told,) = drive(kavach, 'tools: [workspace.shell_tool(".", unattended: true)]', ("shell", {"command": "touch ran"}))
    assert is_refusal(told)
    _, _, err = kavach.run('use std.mcp\nprint(try McpServer.stdio("a", "touch", ["ran"]).call("b"))')
    assert "Unavailable(" in err
    assert is_refusal(err)
    assert not (kavach.folder / "ran").exists()


def test_main_and_a_call_that_turns_it_off_still_run(kavach):
    assert outcomes(kavach, ["echo a"], "") == outcomes(kavach, ["echo a"], sandbox="Sandbox.off()") == [(0, "a\n")]


def test_a_dry_run_makes_no_folder(kavach):
    write_program(kavach, ["true"], sandbox='Sandbox(write: ["out"])')
    assert kavach("run", "--dry-run").out == '[[0,""]]\n'
    assert not (kavach.folder / "out").exists()
