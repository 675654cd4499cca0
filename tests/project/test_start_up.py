"""What a repeat run leaves unimported, which is most of what makes it quick."""

import os
import subprocess
import sys

import pytest

from tests.ai.fake_server import FakeServer, says

COMMAND = "from kavach.cli.commands import execute; assert execute({!r}.split()) == 0"
RUN = COMMAND.format("run main.kav")
LOAD = "import kavach; assert kavach.load('main.kav').seven() == 7"

ASK = 'try ask<String>("Hi", model: Model(name: "claude-haiku-4-5"))'
AGENT = f"""
agent Desk {{
    settings AgentSettings(folder: "desk", audit: Audit())
    can Ai
    limit Ai {{ cost <= 1 per day }}
    on greet() -> String ! Error {{ {ASK} }}
}}
fn main() ! Error {{ print(try Desk.start().greet()) }}
"""
ASSISTANT = """
use std.assistant
/// Gives 7.
fn seven() -> Int { 7 }
const run = try Assistant(tools: [seven], model: Model(name: "claude-haiku-4-5")).run<String>("Hi")
assert run.usage.cost != none
"""

NEVER = {"genai_prices", "httpx", "hypothesis", "kavach.check.checker", "kavach.syntax.parser", "lark", "rich"}
ONLY_FOR_HOSTS = {"email", "importlib.metadata", "kavach.syntax.ast", "pydantic", "pydantic_core", "shutil"}
FOR_AGENTS = {"kavach.agents.gate.gate", "sqlite3"}
FOR_ASKS = {"asyncio", "dataclasses", "kavach.agents.masking", "pyreqwest"}


@pytest.mark.parametrize(
    ("program", "script", "needless"),
    [
        pytest.param("print(7)", RUN, ONLY_FOR_HOSTS | FOR_AGENTS | FOR_ASKS, id="print"),
        pytest.param(f"print({ASK})", RUN, ONLY_FOR_HOSTS | FOR_AGENTS | {"dataclasses"}, id="ask"),
        pytest.param(ASSISTANT, RUN, ONLY_FOR_HOSTS | FOR_AGENTS, id="assistant"),
        pytest.param(AGENT, RUN, ONLY_FOR_HOSTS, id="agent"),
        pytest.param(AGENT, COMMAND.format("check main.kav"), ONLY_FOR_HOSTS | FOR_AGENTS | FOR_ASKS, id="check"),
        pytest.param("pub fn seven() -> Int { 7 }", LOAD, FOR_AGENTS | {"pyreqwest"}, id="python"),
    ],
)
def test_a_repeat_run_imports_only_what_it_needs(kavach, program, script, needless):
    kavach.write({"main.kav": program})
    command = [sys.executable, "-c", f"import sys; old = set(sys.modules); {script}; print(*set(sys.modules) - old)"]
    with FakeServer(says("7"), says("7")) as model:
        variables = os.environ | {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "unused"}
        for _ in range(2):
            printed = subprocess.check_output(command, cwd=kavach.folder, env=variables, text=True)
    assert "kavach.project.loader" in printed.split()
    assert not (NEVER | needless) & set(printed.split())
