import pytest

from kavach.agents.dry_run import DryRun
from kavach.interp.effects import Direct
from tests.ai.fake_server import FakeServer, anthropic_reply, says
from tests.ai.harness import run

PROGRAM = """
use std.agents
use std.assistant
use std.cli
use std.time
use std.workspace

agent Worker {
    model Model(name: "m", api_url: "ADDRESS")
    settings AgentSettings(folder: "store")
    can Ai, Fs, Process
    approve Fs.write_text by "owner"

    on go() -> String ! AiError {
        const shell = workspace.shell_tool("work", unattended: true, sandbox: Sandbox(write: ["work"]))
        try ask<String>("Go.", tools: workspace.write_tools("work") + [shell])
    }
}

const work = spawn Worker.start().go()
while agents.waiting().is_empty() { time.sleep(10.ms) }
if cli.args() == ["stop"] { cli.exit(0) }
try agents.answer(agents.waiting()[0].id, approved: true, by: "kim")
print(try work.wait())
"""


def calls(exchange):
    uses = [
        ("shell", {"command": "echo ran >> runs"}),
        ("edit_file", {"path": "link", "old_text": "old", "new_text": "new"}),
    ]
    content = [{"type": "tool_use", "id": name, "name": name, "input": given} for name, given in uses]
    exchange.send(body=anthropic_reply("", "tool_use") | {"content": content})


@pytest.mark.sandbox
def test_a_restart_writes_the_file_that_was_asked_about_and_repeats_no_command(kavach):
    kavach.write({"work/a": "old a", "work/b": "old b"})
    work = kavach.folder / "work"
    (work / "link").symlink_to("a")
    with FakeServer(calls, says("done")) as server:
        program = PROGRAM.replace("ADDRESS", server.url)
        code, _, err = kavach.run(program, "--", "stop")
        assert code == 0, err
        (work / "link").unlink()
        (work / "link").symlink_to("b")
        assert kavach.run(program)[:2] == (0, "done\n")
    assert [(work / name).read_text() for name in ("a", "b", "runs")] == ["new a", "old b", "ran\n"]


class DryButForAsks(DryRun):
    """A dry run's own model calls no tools."""

    def perform(self, call):
        return call.run() if call.capability == "Ai" else super().perform(call)


def test_a_dry_run_shows_each_effect_and_has_none(tmp_path):
    (tmp_path / "link").write_text("old")
    shown = []
    with FakeServer(calls, says("done")) as server:
        source = f"""
            use std.workspace
            const tools = workspace.write_tools("{tmp_path}") + [workspace.shell_tool("{tmp_path}", unattended: true)]
            print(try ask<String>("Go.", model: Model(name: "m", api_url: "{server.url}"), tools: tools))
        """
        assert run(source, DryButForAsks(Direct(), shown.append)) == "done"
    assert [line.partition("(")[0] for line in shown] == ["[dry run] Process.run", "[dry run] Fs.write_text"]
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"link": "old"}
