"""`write_file` replaces only what the run's model has seen whole."""

import json

import pytest

from kavach.natives.workspace.seen import Seen
from tests.ai.fake_server import FakeServer, anthropic_reply, says, sends
from tests.ai.harness import run

THREE = "one\ntwo\nthree\n"
NOTICE = "[lines 1 to 1 of 3: go on with `first_line` 2]"
END = says("done")

PROGRAM = """
use std.assistant
use std.workspace
const files = workspace.read_tools(".") + workspace.write_tools(".")
const helper = Assistant(
    model: Model(name: "m", api_url: "ADDRESS"),
    tools: files + [workspace.shell_tool(".", unattended: true, sandbox: Sandbox.off())],
    FIELDS
)
for prompt in ["Go.", "Go on."] { print(try helper.run<String>(prompt).output) }
"""


def read(path="a", **more):
    return "read_file", {"path": path, **more}


def write(content="new\n", path="a"):
    return "write_file", {"path": path, "content": content}


def edit(old="two", new="2"):
    return "edit_file", {"path": "a", "old_text": old, "new_text": new}


def shell(command):
    return "shell", {"command": command}


def replying(step):
    """A step is a call, a list of the calls of one reply, or `END`."""
    if step is END:
        return END
    calls = step if isinstance(step, list) else [step]
    content = [{"type": "tool_use", "id": "", "name": name, "input": given} for name, given in calls]
    return sends(200, anthropic_reply("", "tool_use") | {"content": content})


def last_result(server):
    parts = [part for request in server.requests for part in request.json["messages"][-1]["content"]]
    return json.dumps([part for part in parts if isinstance(part, dict) and part["type"] == "tool_result"][-1])


@pytest.fixture(scope="module")
def server():
    with FakeServer() as server:
        yield server


@pytest.fixture
def play(server, tmp_path, monkeypatch):
    """Gives what the model was last told, and what the file `a` then holds."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "link").symlink_to("a")

    def play(text, steps, fields=""):
        (tmp_path / "a").write_text(text)
        server.steps, server.requests = [*map(replying, steps), END], []
        run(PROGRAM.replace("ADDRESS", server.url).replace("FIELDS", fields))
        return last_result(server), (tmp_path / "a").read_text()

    return play


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        (THREE, [read(), write()]),
        (THREE, [read("./link"), write(path="sub/../a")]),
        (THREE, [read(first_line=3), [read(lines=2), read(first_line=2, lines=1)], write()]),
        (THREE, [read(), [edit(), edit("one")], write("first"), write()]),
        (THREE, [read(), [edit(), write()], write()]),
        (THREE, [read(), shell("touch a"), [read(), write()]]),
        (THREE, [read(), shell("rm a"), write("first"), write()]),
        ("", [write()]),
        ("new\n", [write()]),
        (f"{NOTICE}\n", [read(), write(f"{NOTICE}\nmore"), write()]),
    ],
)
def test_a_file_that_is_known_whole_is_replaced(play, text, steps):
    assert play(text, steps)[1] == "new\n"


@pytest.mark.parametrize(
    ("text", "steps", "why", "left"),
    [
        (THREE, [write()], "you have not read it", THREE),
        (THREE, [("search", {"pattern": "."}), shell("cat a"), write()], "you have not read it", THREE),
        (THREE, [read(), END, write()], "you have not read it", THREE),
        (THREE, [edit(), write()], "you have not read it", "one\n2\nthree\n"),
        (THREE, [read(lines=1), read(first_line=3), write()], "from line 2 of 3", THREE),
        (THREE, [read(), [edit(), write()]], "this same reply", "one\n2\nthree\n"),
        (THREE, [read(), [edit(THREE, ""), read(), write(path="link")]], "this same reply", ""),
        (THREE, [read(), [write("first"), write()]], "this same reply", "first"),
        (THREE, [[read(), write()]], "from line 1 of 3", THREE),
        ("x" * 45_001, [read(), write()], "from line 1 of 1", "x" * 45_001),
        (THREE, [read(), shell("echo 4 >> a"), write()], "it has changed since", THREE + "4\n"),
        (THREE, [read(), shell("echo 4 >> a"), edit(), write()], "it has changed since", "one\n2\nthree\n4\n"),
        (THREE, [read(), write("1\n"), shell("echo 4 >> a"), write()], "it has changed since", "1\n4\n"),
        (THREE, [read(lines=1), shell("echo 4 >> a"), read(first_line=2), write()], "line 1 of 4", THREE + "4\n"),
        (THREE, [read(lines=1), read(first_line=2), write(f"one\n{NOTICE}two")], "is a notice", THREE),
        (THREE, [read(lines=1), write(f"one\n{NOTICE}", path="copy")], "is a notice", THREE),
        (THREE, [read(lines=1), edit(new=NOTICE)], "is a notice", THREE),
        ("", [read(), write("[the file is empty]\nnew")], "is a notice", ""),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_any_other_is_left_and_the_model_is_told_why(play, text, steps, why, left):
    told, held = play(text, steps)
    assert why in told and held == left


def test_a_result_that_was_shortened_or_compacted_does_not_count(play):
    text, short = ("x" * 99 + "\n") * 30, "tool_defaults: ToolDefaults(max_output_chars: 2000)"
    assert "from line 1 of 30" in play(text, [read(), write()], short)[0]
    assert "is a notice" in play(text, [read(), write("[1028 characters left out]", "copy")], short)[0]
    assert play(text, [read(lines=15), read(first_line=16), write()], short)[1] == "new\n"
    crowding = [read(), shell("seq 1000"), write()]
    assert "from line 1 of 30" in play(text, crowding, "window: Window(max_chars: 10_000)")[0]


WAITS = """
use std.agents
use std.assistant
use std.cli
use std.time
use std.workspace

agent Worker {
    model Model(name: "m", api_url: "ADDRESS")
    settings AgentSettings(folder: "store")
    can Ai, Fs
    approve Fs.write_text when text == "first" by "owner"

    on go() -> String ! AiError {
        try ask<String>("Go.", tools: workspace.read_tools("work") + workspace.write_tools("work"))
    }
}

const work = spawn Worker.start().go()
while agents.waiting().is_empty() { time.sleep(10.ms) }
if cli.args() == ["stop"] { cli.exit(0) }
try agents.answer(agents.waiting()[0].id, approved: true, by: "kim")
print(try work.wait())
"""


def test_a_replay_knows_what_was_read_and_written(kavach):
    kavach.write({f"work/{name}": "old" for name in "abcd"})
    steps = [write(path="d"), [read(), read("b"), read("c")], write("first"), [write(path=name) for name in "abcd"]]
    with FakeServer(*map(replying, steps), END) as server:
        program = WAITS.replace("ADDRESS", server.url)
        assert kavach.run(program, "--", "stop").code == 0
        kavach.write({"work/c": "mine"})
        assert kavach.run(program)[:2] == (0, "done\n")
    assert [(kavach.folder / "work" / name).read_text() for name in "abcd"] == ["new\n", "new\n", "mine", "old"]


def test_a_journal_that_holds_the_replacing_of_an_unread_file_still_replays(kavach, monkeypatch):
    kavach.write({"work/a": "old"})
    with FakeServer(replying(write()), replying(write("first", "b")), END) as server:
        program = WAITS.replace("ADDRESS", server.url)
        with monkeypatch.context() as first_release:
            first_release.setattr(Seen, "why_not_replace", lambda *_: "")
            assert kavach.run(program, "--", "stop").code == 0
        assert kavach.run(program)[:2] == (0, "done\n")
    assert [(kavach.folder / "work" / name).read_text() for name in "ab"] == ["new\n", "first"]
