import json
import sys
import time
from pathlib import Path

import pytest

from tests.locks import is_locked
from tests.mcp.web_server import WebServer


class Rough:
    """The misbehaving stdio server, which keeps its notes in the test's folder."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, habit="plain", more=""):
        args = ["-IS", str(Path(__file__).with_name("rough_server.py")), habit]
        return f'McpServer.stdio("shop", {json.dumps(sys.executable)}, {json.dumps(args)}{more})'

    def noted(self, name):
        return [word for path in self.folder.rglob(name) for word in path.read_text().split()]

    def alive(self):
        return any(map(is_locked, self.folder.rglob("started")))


@pytest.fixture
def rough(tmp_path):
    """Each test that uses it also proves that neither the server nor its child is left."""
    yield (server := Rough(tmp_path))
    for _ in range(100):
        if not server.alive():
            return
        time.sleep(0.05)
    pytest.fail("a server's process is left")


@pytest.fixture
def web():
    with WebServer() as server:
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def tokens(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "state/kavach/mcp-tokens"


@pytest.fixture
def use(kavach):
    """Runs code with `server`, `show(tool, arguments)` and `names()`, and gives the lines printed. `; ` parts them."""

    def run(server, body, *flags, warns=False):
        kavach.write({"main.kav": _PROGRAM.replace("SERVER", server).replace("BODY", body.replace("; ", "\n"))})
        code, out, err = kavach("run", *flags, "main.kav")
        assert code == 0 and (flags or warns or not err), err
        return (out + err if warns else out).splitlines()

    return run


_PROGRAM = """
use std.mcp

fn listed(server: McpServer) -> String ! McpError { (try mcp.tools(server)).map(t => t.name).join(" ") }

fn main() {
    const server = SERVER
    const show = (tool: String, arguments: Json) => {
        const result = server.call(tool, arguments) catch error => Json.Text("{error}")
        print(result.text() ?? "{result}")
    }
    const names = () => print(listed(server) catch error => "{error}")
    const _ = (show, names)
    BODY
}
"""
