"""What happens around a running command: a link is swapped in, or the terminal closes."""

import signal
import subprocess
import sys
import threading
import time

import pytest

from kavach.natives.fs import guards
from kavach.natives.fs.reaching import judged_by
from kavach.natives.workspace import files, root
from tests.children.running import outcomes, write_program
from tests.workspace.driving import drive

CALLS = [
    *('read_text("data/d/file")', 'read_bytes("data/d/file")', 'list("data/d")', 'stat("data/d/file")'),
    *('write_text("data/d/file", "x")', 'write_text("data/d/new", "x")', 'remove("data/d/file")'),
    *('append_text("data/d/file", "x")', 'append_text("data/d/new", "x")', 'create_dir("data/d/a/b")'),
]


@pytest.fixture
def outside(kavach):
    """The folder to which `data/d` leads once it has been swapped. The test must leave it as it was."""
    if sys.platform != "linux":
        pytest.skip("only Linux runs confined children")
    kavach.write({"data/d/file": "inside", "outside/file": "dummy-diary"})
    yield kavach.folder / "outside"
    assert {each.name: each.read_text() for each in (kavach.folder / "outside").iterdir()} == {"file": "dummy-diary"}


def swap_after_the_check(monkeypatch, module, outside, turn=1):
    turns = iter(range(1, 100))

    def swapping(allows):
        if next(turns) == turn:
            (folder := outside.parent / "data/d").rename(outside.parent / "data/old")
            folder.symlink_to(outside)
        return judged_by(allows)

    monkeypatch.setattr(module, "judged_by", swapping)


@pytest.mark.parametrize("call", CALLS)
def test_a_link_that_comes_after_the_guard_has_looked_is_not_followed(kavach, monkeypatch, outside, call):
    swap_after_the_check(monkeypatch, guards, outside)
    work = f'fn work() ! Error uses Fs("data") {{ const _ = try fs.{call} }}'
    assert kavach.run(f"use std.fs\n{work}\nwork() catch error => print(error)").out.startswith("Denied(")


@pytest.mark.parametrize(("path", "turn"), [(None, 1), ("d/a/new", 1), ("d/new", 2)], ids=["read", "folders", "write"])
def test_nor_by_a_workspace_tool(kavach, monkeypatch, outside, path, turn):
    swap_after_the_check(monkeypatch, files, outside, turn)
    call = ("write_file", {"path": path, "content": "x"}) if path else ("read_file", {"path": "d/file"})
    (told,) = drive(kavach, 'tools: workspace.read_tools("data") + workspace.write_tools("data")', call)
    assert "dummy-diary" not in told and (kavach.folder / "data/d").is_symlink()


@pytest.mark.parametrize(("tool", "given", "turn"), [("search", {"pattern": "."}, 2), ("list_dir", {"path": "d"}, 1)])
def test_nor_by_a_walk_through_a_workspace(kavach, monkeypatch, outside, tool, given, turn):
    swap_after_the_check(monkeypatch, root, outside, turn)
    (told,) = drive(kavach, 'tools: workspace.read_tools("data")', (tool, given))
    assert told == "[no line matches]" if tool == "search" else "is protected" in told
    assert (kavach.folder / "data/d").is_symlink()


@pytest.mark.sandbox
def test_a_closed_terminal_lets_the_sandbox_undo_and_tell_the_user(kavach):
    write_program(kavach, ["echo A=1 > .env; sleep 100"], 'can Process, Fs(".")')
    command = ["env", "--default-signal=HUP", sys.executable, "-m", "kavach", "run"]
    with subprocess.Popen(command, cwd=kavach.folder, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
        while not (kavach.folder / ".env").exists() and run.poll() is None:
            time.sleep(0.01)
        run.send_signal(signal.SIGHUP)
        warnings = run.communicate()[1].decode()
    assert (run.returncode, (kavach.folder / ".env").exists()) == (129, False)
    assert f"warning: `{kavach.folder}/.env` was written while a command ran" in warnings


@pytest.mark.sandbox
@pytest.mark.parametrize("is_shell", [False, True], ids=["process", "shell"])
def test_a_call_says_that_a_save_killed_its_command_and_drops_the_output(kavach, is_shell):
    kavach.write({".env": "A=1\n", "saved": "A=2\n"})
    command = "echo early; touch started; sleep 100"

    def save():
        while not (kavach.folder / "started").exists():
            time.sleep(0.01)
        (kavach.folder / "saved").replace(kavach.folder / ".env")

    threading.Thread(target=save, daemon=True).start()
    if is_shell:
        (told,) = drive(kavach, 'tools: [workspace.shell_tool(".", unattended: true)]', ("shell", {"command": command}))
    else:
        ((_, told),) = outcomes(kavach, [command], 'can Process, Fs(".")')
    assert f"killed, as the protected file `{kavach.folder}/.env` was replaced" in told and "early" not in told
