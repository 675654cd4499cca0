"""Python that raises and commands that are killed are in doubt. Each test runs on one machine and in a cluster."""

import json

import pytest

from tests.ai.fake_server import FakeServer, anthropic_reply

PYTHON = """
def pay(id):
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"pay {id}\\n")
    raise TimeoutError("read timed out")


async def pay_later(id):
    pay(id)
"""
PROGRAM = """
use std.process
use std.workspace

IDEMPOTENT extern python "till.FUNCTION" fn pay(id: String) -> String ! Error

type TillError = Failed | Denied(reason: String)
capability Till { fn refund(id: String) -> String ! TillError }

type Wrapper: Till {
    fn refund(self, id: String) -> String ! TillError { CALL catch _ => { fail TillError.Failed } }
}

fn sh(script: String, sandbox: Sandbox?) -> String ! Error {
    const output = try process.run("sh", ["-c", script], sandbox: sandbox)
    if output.status != 0 { fail Error("status {output.status}") }
    output.stdout
}

agent Desk {
    can Ai, Foreign, Process, Till
    on job(id: String) -> String ! Error once by id { BODY }
}

fn main() ! Error {
    const desk = Desk.start(Till: Wrapper())
    for id in cli.args() { print(desk.job(id) catch e => "failed: {e}") }
}
"""
SUCCESS = {"status": 0, "stdout": "deployed", "stderr": ""}
WRAPPED = "try Till.refund(id)"


def install(project, body=WRAPPED, call="pay(id)", function="pay", idempotent=False):
    source = PROGRAM.replace("IDEMPOTENT ", "idempotent " * idempotent).replace("FUNCTION", function)
    project.install(source.replace("BODY", body).replace("CALL", call))
    (project.folder / "till.py").write_text(PYTHON)


def doubts(project):
    return [each["doubt"]["call"] for each in json.loads(project.do("approvals", "--format", "json").out)]


def settle(project, request, result):
    assert request.role == "operator"
    assert project.do("settle", request.id, "--result", json.dumps(result), "--as", "olga").code == 0


@pytest.mark.parametrize("function", ["pay", "pay_later"])
@pytest.mark.parametrize(
    ("body", "call"), [(WRAPPED, "Till.refund"), ("try pay(id)", "Foreign.pay")], ids=["wrapped", "direct"]
)
def test_python_that_raised_is_not_called_again_by_a_resend(project, body, call, function):
    install(project, body, function=function)
    with project.live():
        assert project.run("a").out.startswith("failed: ")
        assert doubts(project) == [f'{call}(id: "a")']
        run = project.start("a")
        settle(project, run.request(), "ref 881")
        assert run.end().out == "ref 881\n"
    assert (project.effects(), doubts(project)) == (["pay a"], [])


def test_python_that_is_safe_to_repeat_is_called_again_unasked(project):
    install(project, "pay(id) catch _ => try pay(id)", idempotent=True)
    with project.live():
        assert "read timed out" in project.run("a").out
    assert (project.effects(), doubts(project)) == (["pay a", "pay a"], [])


def command(end, sandbox='Sandbox(write: ["ledger.txt"])'):
    return f'sh("echo pay {{id}} >> ledger.txt; {end}", {sandbox})'


def test_a_command_that_was_killed_in_an_implementation_is_not_run_again_by_a_resend(project):
    install(project, call=command("kill -KILL $$", sandbox="none"))
    with project.live():
        assert project.run("a").out == "failed: Failed\n"
        assert doubts(project) == ['Till.refund(id: "a")']
        run = project.start("a")
        settle(project, run.request(), "ref 881")
        assert run.end().out == "ref 881\n"
    assert (project.effects(), doubts(project)) == (["pay a"], [])


@pytest.mark.sandbox
def test_a_command_that_was_killed_is_not_run_again_by_a_retry(project):
    project.set("ledger.txt")
    killed = command("kill -KILL $$")
    install(project, f"{killed} catch _ => try {killed}")
    with project.live():
        run = project.start("a")
        settle(project, run.request(), SUCCESS)
        assert run.end().out == "deployed\n"
    assert (project.effects(), doubts(project)) == (["pay a"], [])


@pytest.mark.sandbox
def test_a_command_that_exited_with_a_failure_is_no_doubt(project):
    project.set("ledger.txt")
    install(project, f"{command('exit 1')} catch _ => try {command('exit 1')}")
    with project.live():
        assert project.run("a").out == "failed: status 1\n"
    assert (project.effects(), doubts(project)) == (["pay a", "pay a"], [])


async def insistent_model(exchange):
    """It runs one command twice, and answers with the second result."""
    messages = exchange.json["messages"]
    if len(messages) == 5:
        return exchange.send(200, anthropic_reply(str(messages[-1]["content"][0]["content"])))
    call = {"type": "tool_use", "id": f"t{len(messages)}", "name": "shell", "input": {"command": "sleep 600"}}
    exchange.send(200, anthropic_reply("", "tool_use") | {"content": [call]})


@pytest.mark.sandbox
def test_a_command_that_was_killed_at_its_timeout_is_not_run_again_by_a_model(project):
    install(project, 'try ask<String>("Deploy.", tools: [workspace.shell_tool(".", unattended: true, timeout: 50.ms)])')
    with FakeServer(insistent_model) as server:
        project.env |= {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "not-a-real-key"}
        with project.live():
            run = project.start("a")
            request = run.request()
            [doubt] = doubts(project)
            assert doubt.startswith("Process.run(") and "sleep 600" in doubt
            settle(project, request, SUCCESS)
            assert "deployed" in run.end().out
    assert doubts(project) == []
