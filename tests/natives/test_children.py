"""What holds for every child process with no sandbox, whoever starts it."""

import os
import select
import signal
import subprocess

import pytest

FAMILY = "exec 3> alive; sleep 100 & echo started >&3; wait"
PROGRAMS = {
    "process": f'use std.process\nprint(try process.run("sh", ["-c", "{FAMILY}"]))',
    "mcp": f"""
        use std.mcp
        print(try McpServer.stdio("a", "sh", ["-c", "{FAMILY}"], sandbox: Sandbox.off()).call("any"))
    """,
    "shell": f"""
        use std.ai
        use std.assistant
        use std.workspace
        test "t" with Ai = ai.Script([ai.call("shell", ["command": "{FAMILY}"]), ai.text("")]) {{
            const shell = workspace.shell_tool(".", unattended: true, sandbox: Sandbox.off())
            const _ = try Assistant(tools: [shell]).run<String>("Go.")
        }}
    """,
}


@pytest.mark.parametrize("starter", PROGRAMS)
def test_a_signal_that_comes_while_the_child_starts_still_kills_it_and_its_own(kavach, monkeypatch, starter):
    os.mkfifo(kavach.folder / "alive")
    children = []

    def start_and_be_signalled(*words, **options):
        children.append(subprocess.Popen(*words, **options))
        assert select.select([alive], [], [], 60)[0] and alive.read() == b"started\n"
        signal.raise_signal(signal.SIGTERM)
        return children[-1]

    monkeypatch.setattr("kavach.natives.children.Popen", start_and_be_signalled)
    kavach.write({"main.kav": PROGRAMS[starter]})
    with open(os.open(kavach.folder / "alive", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as alive:
        assert kavach("test" if starter == "shell" else "run", "main.kav").code == 143
        assert select.select([alive], [], [], 20)[0] and alive.read() == b""
    assert children[0].returncode == -(signal.SIGTERM if starter == "mcp" else signal.SIGKILL)  # a server gets notice
