"""What a child gets: from its agent's `can` and rules, from each `uses`, and from its `Sandbox`."""

import json
import os
import sys

import pytest

from tests.children.running import MANIFEST, outcomes, probed
from tests.command import ROOT, Kavach
from tests.workspace.driving import drive

pytestmark = pytest.mark.sandbox

FILES = {
    "read_here": "cat notes",
    "write_here": "echo x > notes",
    "read_data": "cat data/a",
    "write_data": "echo x > data/a",
    "read_outside": "cat ../outside/a",
    "write_outside": "test -f ../outside/a && echo x > ../outside/a",
}
HERE = {"read_here", "write_here", "read_data", "write_data"}
READS, DATA = {"read_here", "read_data"}, {"read_data", "write_data"}
MARKDOWN = 'limit Fs.write_text { path.ends_with(".md") }'


@pytest.fixture
def kavach(tmp_path):
    command = Kavach(tmp_path / "desk")
    command.write({"notes": "n", "data/a": "a", "../outside/a": "o", ".env": "FROM_DOTENV=dummy-value\n"})
    return command


@pytest.mark.parametrize(
    ("rules", "parts", "expected"),
    [
        ("can Process", {}, set()),
        ("can Process, Fs", {}, HERE),
        ("can Process, Fs.read", {}, READS),
        ("can Process, Fs.write", {}, set()),
        ('can Process, Fs.read, Fs.write("data")', {}, READS | DATA),
        ('can Process, Fs("../outside")', {}, {"read_outside", "write_outside"}),
        ("can Process, Fs", {"uses": 'Fs.read("data"), Fs("../outside")'}, {"read_data"}),
        ("can Process, Fs", {"sender": 'Fs("data")'}, DATA),
        (f"can Process, Fs\n{MARKDOWN}", {}, READS),
        ('can Process, Fs\napprove Fs.remove by "owner"', {"sandbox": 'Sandbox(write: ["data"])'}, READS | DATA),
        ('can Process, Fs\nlimit Fs.read_text { path != "notes" }', {}, set()),
        ("can Process, Fs\nlimit Fs { count <= 5 per event }", {}, HERE),
        ("can Process", {"sandbox": 'Sandbox(read: ["~"], write: ["data"])'}, DATA | {"read_outside"}),
        ("can Process", {"sandbox": "Sandbox.off()"}, set(FILES)),
        ("", {}, set(FILES)),
        ("", {"sandbox": 'Sandbox(read: ["data"])'}, {"read_data"}),
    ],
)
def test_files(kavach, monkeypatch, rules, parts, expected):
    monkeypatch.setenv("HOME", str(kavach.folder.parent / "outside"))
    probes = FILES | {"write_here": "test -f notes && echo x > notes"}
    assert probed(kavach, probes, rules, **parts) == expected


@pytest.mark.parametrize(
    ("rules", "parts", "reaches"),
    [
        ("can Process, Net", {}, True),
        ("can Process, Fs", {}, False),
        ('can Process, Net("HOST")', {}, True),
        ('can Process, Net("example.com")', {}, False),
        ("can Process, Net", {"uses": 'Net("example.com")'}, False),
        ('can Process, Net\napprove Net.post by "owner"', {}, False),
        ("can Process, Net, Env\nlimit Net { tried(Env.env).is_empty() }", {}, False),
        ("can Process, Net, Fs\nlimit Fs.write { tried(Net).is_empty() }", {"declarations": "use std.http"}, False),
        ('can Process, Net\napprove Net by "owner"', {"sandbox": 'Sandbox(hosts: ["HOST"])'}, True),
        ("can Process", {"sandbox": 'Sandbox(hosts: ["*"])'}, True),
    ],
)
def test_network(kavach, loopback, rules, parts, reaches):
    parts = {name: text.replace("HOST", loopback.host) for name, text in parts.items()}
    assert bool(probed(kavach, {"fetch": loopback.fetch}, rules.replace("HOST", loopback.host), **parts)) == reaches
    assert len(loopback.visits) == reaches


def test_no_grant_lifts_what_is_off_limits(kavach, own_state_folder):
    token, cache = own_state_folder / "kavach/mcp-tokens/shop", os.environ["XDG_CACHE_HOME"]
    kavach.write({"agents/.serve/tokens": "t", "src/tax.kav": "pub fn rate() -> Int { 1 }", token: "t"})
    probes = {
        "notes": "cat notes && echo x > notes",
        "keys": "grep dummy .env",
        "store": "test -s agents/Desk/store.db",
        "audit": "test -s desk.log",
        "server": "grep t agents/.serve/tokens",
        "mcp": f"grep t {token}",
        "source": "echo >> src/main.kav",
        "manifest": "echo >> kavach.toml",
        "cache": f"test -w {cache}/kavach",
        "installation": f"test -w {ROOT}/kavach/__init__.py || test -w {pytest.__file__}",
        "new": "mkdir src/tax; for file in tax/rate.kav main.test.kav kavach.toml; do echo > src/$file; done; false",
    }
    granted = json.dumps([".", "agents", "src", cache, str(own_state_folder)])
    sandbox = f"Sandbox(write: {granted} + {json.dumps([str(ROOT / 'kavach'), pytest.__path__[0]])})"
    rules = 'can Process\nsettings AgentSettings(audit: Audit(file: "desk.log"))'
    assert probed(kavach, probes, rules, sandbox=sandbox, declarations="use tax.rate") == {"notes"}
    assert sorted(path.name for path in (kavach.folder / "src").rglob("*.*")) == ["main.kav", "tax.kav"]


def test_python_that_the_program_could_import_is_not_written(kavach):
    kavach.write({"rates.py": "import helpers\n", "helpers/__init__.py": ""})
    probes = {"new": "echo > brotli.py", "imported": "echo > helpers/__init__.py", "named": "echo > data/script.py"}
    rules, python = 'can Process, Fs, Fs("data"), Fs("helpers")', 'extern python "rates.rate" fn rate() -> Int ! Error'
    assert probed(kavach, probes, rules, declarations=python) == {"named"}


def test_only_plain_variables_are_inherited(kavach, monkeypatch):
    monkeypatch.delenv("TZ", raising=False)
    kavach.write({".env": "FROM_DOTENV=dummy-value\nTZ=dummy-value\n"})
    for name in ("DATABASE_URL", "NOTIFY_OWNER", "KAVACH_TOKEN_SHOP"):
        monkeypatch.setenv(name, "dummy-value")
    ((_, variables),) = outcomes(kavach, ["env"])
    assert "PATH=" in variables
    assert "dummy-value" not in variables


@pytest.mark.parametrize(
    ("sandbox", "words"),
    [
        ('Sandbox(read: ["absent"])', "desk/absent, and there is no such file or folder"),
        ('Sandbox(write: ["report.pdf"])', "make the file first"),
        ('Sandbox(write: ["~no-such-user/out"])', "has no home folder"),
        ('Sandbox(write: [""])', "is empty"),
        ('Sandbox(write: ["notes/below"])', "which cannot be made: not a directory"),
        ('Sandbox(write: ["src/kavach.toml"])', "which no child process may write"),
        ('Sandbox(write: [".", "link"])', "link is a link out of"),
        ('Sandbox(hosts: ["https://example.com/"])', "in its `Sandbox`"),
    ],
)
def test_a_sandbox_that_cannot_be_granted(kavach, sandbox, words):
    (kavach.folder / "link").symlink_to("../outside")
    ((status, error),) = outcomes(kavach, ["true"], sandbox=sandbox)
    assert (status, error[:7]) == (-1, "Failed(")
    assert words in error


def test_a_missing_folder_to_write_is_made(kavach):
    assert outcomes(kavach, ["echo x > out/v1.2/a"], sandbox='Sandbox(write: ["out/v1.2/"])') == [(0, "")]
    assert (kavach.folder / "out/v1.2/a").read_text() == "x\n"


def test_a_tool_outside_an_agent_is_confined_to_the_current_folder(kavach):
    tool = """
        use std.process
        fn sh(command: String) -> String ! Error { try process.run("sh", ["-c", command]).stdout }
    """
    call = "sh", {"command": "cat notes ../outside/a; grep dummy .env"}
    assert drive(kavach, "tools: [sh]", call, declarations=tool) == ["n"]


def test_an_implementation_is_not_confined(kavach):
    source = """
        use std.process
        type PeekError = Denied(reason: String)
        capability Peek { fn at(path: String) -> String ! PeekError }
        type Cat: Peek {
            fn at(self, path: String) -> String ! PeekError { process.run("cat", [path]).stdout catch _ => "" }
        }
        agent Desk {
            can Peek
            on go() -> String ! Error { try Peek.at("../outside/a") }
        }
        print(try Desk.start(Peek: Cat()).go())
    """
    assert kavach.run(source) == (0, "o\n", "")


def test_a_rule_on_files_closes_the_root_of_a_shell(kavach):
    shell = 'tools: [workspace.shell_tool("data", unattended: true%s)]'
    call = "shell", {"command": "cat a; echo x > a"}
    (told,) = drive(kavach, shell % "", call, rules=f"can Ai, Process, Fs\n{MARKDOWN}")
    assert told.startswith("a")
    assert "[sandbox: a command can write only in $TMPDIR" in told
    assert "It reaches no network]\n[exit code" in told
    rules = 'can Ai, Process, Fs\nlimit Fs.read_text { path != "data/a" }'
    assert "cannot judge what a command reads" in drive(kavach, shell % "", call, rules=rules)[0]
    assert drive(kavach, shell % ', sandbox: Sandbox(write: ["data"])', call, rules=rules) == ["a\n[exit code 0]"]


SERVER = f"""
import json, subprocess, sys
sys.path.append({str(ROOT / "tests/mcp")!r})
import rough_server

def call(name, arguments):
    return rough_server.text(subprocess.getoutput(arguments["text"]))

rough_server.call = call
for request in map(json.loads, sys.stdin):
    if "id" in request:
        print(json.dumps(rough_server.answer(request)), flush=True)
"""


def test_a_server_that_main_starts_keeps_all_but_what_is_off_limits(kavach, loopback):
    source = f"""
        use std.mcp
        use std.process
        fn at(sandbox: Sandbox?) -> McpServer {{
            McpServer.stdio("sh", "{sys.executable}", ["-IS", "server.py", "--root=../outside"], sandbox: sandbox)
        }}
        fn sh(server: McpServer, command: String) {{
            print(server.result("sh", ["text": "exec 2>/dev/null; " + command]).text catch error => "{{error}}")
        }}
        agent Desk {{
            can Mcp, Console
            on go(server: McpServer) {{
                sh(server, "cat ../outside/a agents/*/*.db; grep -r dummy .env ../outside; sh fetch.sh")
            }}
        }}
        sh(at(none), "echo started before the store was made")
        try Desk.start().go(at(none))
        sh(at(none), "echo > src/kavach.toml")
        const _ = try process.run("sh", ["-c", "cp .env saved && mv saved .env"])
        sh(at(none), "cat notes; grep dummy .env")
        sh(at(none), "cat notes; grep dummy .env")
        sh(at(Sandbox(read: [".", "{ROOT}/tests/mcp"])), "cat notes ../outside/a; grep dummy .env; sh fetch.sh")
        sh(at(Sandbox.off()), "cat .env")
    """
    kavach.write({"kavach.toml": MANIFEST, "src/main.kav": source, "server.py": SERVER, "fetch.sh": loopback.fetch})
    kavach.write({"../outside/other/.env": "KEY=dummy-value"})
    code, out, err = kavach("run")
    assert (code, err) == (0, "")
    _, in_handler, new_file, after_a_save, afresh, narrowed, unconfined = out.splitlines()
    assert in_handler.strip() == "oHTTP/1.0 204 No Content"
    assert new_file.startswith("Failed(")
    assert not (kavach.folder / "src/kavach.toml").exists()
    assert after_a_save.startswith("Unavailable(")
    assert (afresh, narrowed, unconfined) == ("n", "n", "FROM_DOTENV=dummy-value")
