"""Against a real Ollama with a small model named `chat`. These test the wire format, never an answer's quality."""

import os
import re
import shutil

import pytest

from tests.ai.harness import outcome
from tests.command import ROOT

ADDRESS = os.environ.get("KAVACH_TEST_OLLAMA", "")
pytestmark = pytest.mark.skipif(not ADDRESS, reason="KAVACH_TEST_OLLAMA holds no address of an Ollama server")


@pytest.fixture(autouse=True)
def real_server(no_real_provider, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", ADDRESS)
    monkeypatch.setenv("KAVACH_AI_URL", ADDRESS)


def test_the_triage_example_gives_typed_results(kavach):
    shutil.copytree(ROOT / "examples" / "triage", kavach.folder / "triage", ignore=shutil.ignore_patterns("agents"))
    done = kavach("run", "--model", "ollama:chat", cwd="triage")
    assert (done.code, done.err) == (0, "")
    line = r'#\d+ Triage\(category: (Billing|Bug|Question|Other), urgent: (true|false), summary: ".*"\)\n'
    assert re.fullmatch(f"({line}){{6}}", done.out)


def test_an_answer_that_is_cut_off_fails():
    model = 'Model.of("ollama:chat") with { max_tokens: 2 }'
    assert "raise the model's `max_tokens`" in outcome(f'ask<String>("Tell a long story.", model: {model})')


def test_a_prompt_that_is_too_long_is_refused_and_not_cut():
    printed = outcome('ask<String>("7 ".repeat(20_000))', model_override="ollama:chat")
    assert printed == 'Failed(status: 400, message: "the input length exceeds the context length")'


def test_a_plain_ask_works_over_the_messages_api():
    call = 'ask<String>("Say hello.", model: Model(name: "chat", max_tokens: 300, stop: [".", "!", "?"]))'
    printed = outcome(call)
    assert printed.strip()
    assert not printed.startswith(("Failed(", "NoKey("))
