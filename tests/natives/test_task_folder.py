"""A task with a folder of its own, as a resumed event has, starts every relative path there."""

import json
import sys
from pathlib import Path

import pytest

from kavach.interp.effects import Direct
from kavach.interp.machine import make
from kavach.interp.running import current
from kavach.natives.fs.guards import Protected
from kavach.natives.workspace import files, shell
from tests.interp.harness import machine_for


@pytest.fixture
def began(tmp_path, monkeypatch):
    """The task's folder. The process is in another with the same names, which must stay as it is."""
    began, away = tmp_path.resolve() / "began", tmp_path / "away"
    for folder in (began, away):
        (folder / "data").mkdir(parents=True)
        (folder / "data/a.txt").write_text(folder.name)
    (away / "data/theirs.txt").touch()
    monkeypatch.chdir(away)
    monkeypatch.setenv("PWD", str(away))
    yield began
    assert sorted(str(path.relative_to(away)) for path in away.rglob("*")) == ["data", "data/a.txt", "data/theirs.txt"]
    assert (away / "data/a.txt").read_text() == "away"


def run_in(folder, source, handler=Direct):
    """The lines of the output, then those of standard error."""
    machine = machine_for(source)

    def work():
        current().folder = str(folder)
        current().handler = handler()
        machine.evaluate(machine.program.main)

    machine.run(work)
    return (machine.console.out.getvalue() + machine.console.err.getvalue()).splitlines()


def test_files(began):
    source = """use std.fs
    try fs.create_dir("data/sub")
    try (spawn fs.write_text("data/sub/b.txt", "b")).wait()
    try fs.append_text("data/a.txt", "!")
    print(try fs.read_text("data/a.txt"))
    print(try fs.stat("data/a.txt").size)
    print(try fs.list("data"))
    print(try fs.glob("**/*.txt") + try fs.glob("data/theirs.txt"))
    print(fs.exists("data/theirs.txt"))
    try fs.remove("data/a.txt")
    print(fs.read_text("data/a.txt") catch error => "{error}")
    """
    assert run_in(began, source) == [
        "began!",
        "6",
        '["a.txt", "sub"]',
        '["data/a.txt", "data/sub/b.txt"]',
        "false",
        'NotFound(path: "data/a.txt")',
    ]
    assert (began / "data/sub/b.txt").read_text() == "b"


def test_a_grant_is_of_its_folder(began):
    source = """use std.fs
    fn read(path: String) -> String uses Fs("./data") { fs.read_text(path) catch "refused" }
    print(["data/a.txt", "../began/data/a.txt", "../away/data/a.txt"].map(read))"""
    assert run_in(began, source) == ['["began", "began", "refused"]']


def test_the_protected_paths_are_still_those_of_the_process(began):
    source = 'use std.fs\nprint(["data/a.txt", "../away/data/a.txt"].map(path => fs.read_text(path) catch "refused"))'
    assert run_in(began, source, lambda: Protected(Direct(), ["data"], [])) == ['["began", "refused"]']


def test_an_attachment(began):
    (began / "a.pdf").write_bytes(b"%PDF-1.4")
    assert run_in(began, 'use std.ai\nprint(try Attachment.file("a.pdf").size)') == ["8"]


def test_a_child_process(began):
    source = """use std.process
    print(try process.run("cat", ["data/a.txt"]).stdout)
    print(try process.run("printenv", ["PWD"]).stdout.trim())"""
    assert run_in(began, source) == ["began", str(began)]


@pytest.mark.sandbox
def test_the_natives_of_the_workspace_tools(began):
    machine = machine_for('use std.workspace\nconst _ = workspace.read_tools("data")')

    def work():
        current().folder = str(began)
        path = files.resolve("data/b.txt", "data")
        files.write_text(path, "data", "new", None)
        output = shell.run("cat", ["a.txt", "b.txt"], {}, "data", make("Duration", 60_000), None)
        return files.list_names(files.resolve("data", "data"), "data"), output.get("stdout")

    assert machine.run(work) == (["a.txt", "b.txt"], "begannew")


@pytest.mark.sandbox
def test_an_mcp_server(began):
    args = ["-IS", str(Path(__file__).parents[1] / "mcp/rough_server.py"), "plain"]
    server = f'McpServer.stdio("shop", {json.dumps(sys.executable)}, {json.dumps(args)}'
    run_in(began, f'use std.mcp\nconst _ = try mcp.tools({server}))\nconst _ = try mcp.tools({server}, cwd: "data"))')
    assert sorted(began.rglob("started")) == [began / "data/started", began / "started"]


def test_python_is_said_to_keep_the_folder_of_the_process(began):
    source = 'extern python "os.getcwd" fn here() -> String\nprint(here() == here())'
    warning = (
        f"an event that began in {began} calls Python, whose relative paths start at this process's working folder"
    )
    assert run_in(began, source) == ["true", f"warning: {warning} instead"]


@pytest.mark.parametrize(
    "call",
    [
        'fs.write_text("data/a.txt", "new")',
        'fs.create_dir("data/new")',
        'fs.create_dir("GONE/data")',
        'fs.remove("data/a.txt")',
        'fs.glob("**/*")',
        'process.run("touch", ["new"])',
    ],
)
def test_a_call_fails_if_the_folder_is_gone(call, began):
    gone = began / "gone"
    source = f"use std.fs\nuse std.process\nmatch {call} {{ ok(_) => {{ }}, err(error) => print(error) }}"
    [said] = run_in(gone, source.replace("GONE", str(gone)))
    assert f"the folder where this event began, {gone}, is gone" in said
    assert not gone.exists()
