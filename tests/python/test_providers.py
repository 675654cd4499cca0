"""Providers written in Python."""

import asyncio
import os

import pytest

from kavach import Failure, register_provider
from kavach.providers import ProviderError, Reply, ToolCall, ToolResult, Usage

SOURCE = """
use std.ai
use std.assistant
const MINE = Model(name: "m", provider: Provider.Custom("mine"), instructions: "Be brief.", retries: 1)
pub fn count() -> Int ! AiError uses Ai { try ask<Int>("How many?", model: MINE) }
pub fn hurried() -> Int ! AiError uses Ai { try ask<Int>("?", model: MINE with { timeout: 10.ms, retries: 0 }) }
pub fn keyed() -> Int ! AiError uses Ai { try ask<Int>("?", model: MINE with { api_key_env: "KAVACH_TEST_KEY" }) }
pub fn streamed() -> Int ! Error uses Ai { try ai.stream<Int>("How many?", model: MINE).wait() }
pub fn vectors() -> [[Float]] ! AiError uses Ai {
    try ai.embed(["a", "bc"], Model(name: "m", provider: Provider.Custom("mine")))
}
/// Doubles a number.
fn double(n: Int) -> Int { n * 2 }
pub fn helped() -> String ! Error uses Ai {
    (try Assistant(name: "helper", model: MINE, tools: [double]).run<String>("Go.")).output
}
pub agent Counter {
    model MINE
    settings AgentSettings(audit: Audit(format: AuditFormat.JsonLines))
    can Ai
    limit Ai { tokens <= 1_000 per day }
    on count(id: Int) -> Int ! Error once by id { try ask<Int>("How many?") }
}
"""


def scripted(*steps):
    requests = []

    def provider(request):
        requests.append(request)
        step = steps[min(len(requests), len(steps)) - 1]
        if isinstance(step, Exception):
            raise step
        return step

    register_provider("mine", provider)
    return requests


def test_retries_and_reasks_apply(loaded):
    requests = scripted(ProviderError(503, "busy", retry_after=0), "many", "3")
    module = loaded(SOURCE)
    assert (module.count(), module.streamed()) == (3, 3)
    assert [len(request.messages) for request in requests[:3]] == [1, 1, 3]
    assert (requests[0].model, requests[0].instructions) == ("m", "Be brief.")


@pytest.mark.parametrize(
    ("step", "tries", "message"),
    [
        (ProviderError(429, "slow down", retry_after=0), 2, "slow down"),
        (ProviderError(400, "bad"), 1, "bad"),
        (KeyError("id"), 1, "failed: KeyError"),
        (3, 1, "must return text"),
        (Reply("3", usage=Usage(-5)), 1, "none below 0"),
    ],
)
def test_a_fault_is_an_ai_error(loaded, step, tries, message):
    requests, module = scripted(step), loaded(SOURCE)
    with pytest.raises(Failure, match=message) as raised:
        module.count()
    assert isinstance(raised.value.value, module.AiError.Failed)
    assert len(requests) == tries


def test_a_key_is_passed_and_never_shown(loaded, monkeypatch):
    monkeypatch.setenv("KAVACH_TEST_KEY", "key-123456789")
    requests = scripted(ProviderError(401, "bad key key-123456789"))
    with pytest.raises(Failure, match="bad key <secret>"):
        loaded(SOURCE).keyed()
    assert requests[0].api_key == "key-123456789"
    assert "key-123" not in repr(requests[0])


def test_an_async_provider_with_embeddings_and_a_timeout(loaded):
    class Slow:
        async def __call__(self, request):
            await asyncio.sleep(3_600)

        def embed(self, request, texts):
            return [[len(text)] for text in texts]

    register_provider("mine", Slow())
    module = loaded(SOURCE)
    assert module.vectors() == [[1.0], [2.0]]
    with pytest.raises(Failure, match="no answer in 10 ms"):
        module.hurried()


def test_tools(loaded):
    requests = scripted(Reply(tool_calls=[ToolCall("", "double", '{"n": 21}')]), "done")
    assert loaded(SOURCE).helped() == "done"
    assert [tool.name for tool in requests[0].tools] == ["double"]
    assert [part.text for part in requests[1].messages[-1].parts if isinstance(part, ToolResult)] == ["42"]


def test_limits_the_journal_and_the_audit_log_apply(loaded, tmp_path):
    requests = scripted(Reply("3", usage=Usage(input=990, output=10)))
    with loaded(SOURCE).Counter.start() as counter:
        assert [counter.count(1), counter.count(1)] == [3, 3]
        with pytest.raises(Failure, match="Denied"):
            counter.count(2)
    assert len(requests) == 1
    assert "990" in (tmp_path / "agents/Counter/audit.log").read_text()


def test_an_entry_point(kavach):
    kavach.write(
        {
            "site/seven.py": "class Seven:\n    def __call__(self, request):\n        return '7'",
            "site/seven-1.dist-info/METADATA": "Name: seven\nVersion: 1",
            "site/seven-1.dist-info/entry_points.txt": "[kavach.providers]\nseven = seven:Seven",
            "main.kav": 'print(try ask<Int>("?", model: Model(name: "m", provider: Provider.Custom("seven"))))',
        }
    )
    assert kavach.process("run", "main.kav", env=os.environ | {"PYTHONPATH": "site"}) == (0, "7\n", "")
