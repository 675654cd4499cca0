"""A tool keeps the folders and hosts of the function that made it, wherever it is called."""

import pytest

from tests.workspace.driving import drive

MAKER = """
fn page(_request: http.Request) -> http.Response {
    http.Response(status: 200, headers: ["content-type": "text/plain"], body: "page".bytes())
}
fn docs() -> [Tool] uses Net("docs.example.com"), Fs.read("data") { [workspace.web_tool()] + workspace.read_tools(".") }
"""


@pytest.mark.parametrize("rules", [None, "can Ai, Net, Fs"], ids=["outside", "handler"])
def test_the_web_and_file_tools(kavach, rules):
    kavach.write({"data/a.txt": "inside", "b.txt": "outside"})
    calls = [("fetch_webpage", {"url": f"https://{name}.example.com/"}) for name in ("docs", "other")]
    calls += [("read_file", {"path": path}) for path in ("data/a.txt", "b.txt")]
    near, far, inside, outside = drive(kavach, "tools: docs()", *calls, rules=rules, net="page", declarations=MAKER)
    assert (near, inside) == ("page", "inside")
    assert "not among the hosts that `uses` allows: docs.example.com" in far and "`b.txt` is protected" in outside


@pytest.mark.sandbox
def test_the_shell_tool(kavach):
    kavach.write({"data/a.txt": "inside", "b.txt": "outside"})
    maker = 'fn shell() -> Tool uses Process, Fs("data") { workspace.shell_tool(".", unattended: true) }'
    call = "shell", {"command": "cat data/a.txt b.txt"}
    [told] = drive(kavach, "tools: [shell()]", call, rules="can Ai, Process, Fs", declarations=maker)
    assert "inside" in told and "outside" not in told.partition("[sandbox")[0]
