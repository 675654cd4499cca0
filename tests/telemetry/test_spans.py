"""What is exported, as a collector sees it."""

import json

import pytest

from tests import desk
from tests.ai.fake_server import FakeServer, fails, hangs, says
from tests.telemetry.collector import calls

KEY = "sk-ant-0123456789"
CHAT = "chat claude-haiku-5-5"
CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
CLERK = """
use std.assistant
use std.fs

type PayError = Denied(reason: String)

capability Pay {
    fn send(amount: Int) -> String ! PayError
}

type Bank: Pay {
    fn send(self, amount: Int) -> String ! PayError uses Fs {
        fs.append_text("paid.txt", "{amount}\\n") catch _ => { fail PayError.Denied("no file") }
        "receipt-{amount}"
    }
}

/// Gives the hours.
fn hours() -> String { "nine to five" }

agent Desk {
    can Ai, Pay
    limit Pay.send { amount <= 1000 }
    approve Pay.send when amount > 250 by "finance"
    on help(text: String) -> String ! Error {
        const pay = Tool.of((amount: Int) => try Pay.send(amount), name: "pay", description: "Pays.")
        (try Assistant(name: "clerk", instructions: "Be brief.", tools: [pay, hours]).run<String>(text)).output
    }
}

fn main() ! Error {
    const desk = Desk.start(Pay: Bank())
    MAIN
}
"""
HELP = 'print(try desk.help("my kettle broke"))'


@pytest.fixture
def run(kavach, monkeypatch):
    """Runs a project whose model takes these steps."""
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)

    def run(source, *steps):
        with FakeServer(*steps) as model:
            kavach.write({"kavach.toml": f'[ai]\napi_url = "{model.url}"', "src/main.kav": source})
            result = kavach("run")
        assert result.code == 0, result.err
        return result

    return run


def help_twice(run):
    asked = calls(("pay", {"amount": 40}), ("pay", {"amount": 5000}), ("made_up", {}))
    assert run(CLERK.replace("MAIN", HELP), asked, says("all settled")) == (0, "all settled\n", "")


def test_an_event_holds_its_run_which_holds_requests_and_tools_which_hold_calls(run, collector):
    help_twice(run)
    assert collector.outline() == [
        "invoke_agent Desk",
        "  invoke_agent clerk",
        f"    {CHAT}",
        "    execute_tool pay",
        "      Pay.send",
        "        Fs.append_text",
        "    execute_tool pay (failed)",
        "      Pay.send (refused)",
        "    execute_tool (not_run)",
        f"    {CHAT}",
    ]
    first, last = [span.attributes for span in collector.named(CHAT)]
    assert first["gen_ai.response.finish_reasons"] == ["tool_call"]
    assert last.items() >= {
        ("gen_ai.operation.name", "chat"),
        ("gen_ai.provider.name", "anthropic"),
        ("gen_ai.request.model", "claude-haiku-5-5"),
        ("gen_ai.usage.input_tokens", 11),
        ("gen_ai.usage.output_tokens", 7),
        ("gen_ai.agent.name", "Desk"),
        ("kavach.verdict", "allowed"),
    }
    assert collector.named("invoke_agent clerk")[0].attributes["gen_ai.agent.name"] == "clerk"
    assert [span.attributes["gen_ai.tool.call.id"] for span in collector.named("execute_tool pay")] == ["c0", "c1"]
    assert [span.attributes["kavach.verdict"] for span in collector.named("Pay.send")] == ["allowed", "refused"]


def test_metrics_count_tokens_cost_time_and_refusals(run, collector):
    help_twice(run)
    assert collector.totals("gen_ai.client.token.usage", "gen_ai.token.type") == {"input": 22, "output": 14}
    cost = sum(span.attributes["kavach.cost"] for span in collector.named(CHAT))
    assert cost > 0
    assert collector.totals("kavach.cost", "gen_ai.agent.name") == {"Desk": pytest.approx(cost)}
    assert collector.totals("kavach.refusals", "kavach.call.name") == {"Pay.send": 1}
    assert collector.totals("gen_ai.client.operation.duration", "gen_ai.operation.name", "count") == {"chat": 2}
    assert collector.totals("kavach.event.duration", "kavach.event.handler", "count") == {"help": 1}
    assert collector.totals("kavach.tool.duration", "gen_ai.tool.name", "count") == {"pay": 2, None: 1}
    assert collector.totals("kavach.call.duration", "kavach.verdict", "count") == {"allowed": 3, "refused": 1}


@pytest.mark.parametrize("asked", ["", "false", "True", "SPAN_ONLY"])
def test_content_is_sent_only_when_asked_for(asked, run, collector, monkeypatch):
    monkeypatch.setenv(CONTENT, asked)
    help_twice(run)
    texts = [b"my kettle", b"all settled", b"Be brief", b"receipt-40", b"amount", b"limit broken", b"made_up", b"paid."]
    assert [text for text in texts if text in collector.bytes] == (texts if asked in ("True", "SPAN_ONLY") else [])


def test_messages_have_the_form_of_the_conventions(run, collector, monkeypatch):
    monkeypatch.setenv(CONTENT, "true")
    run(CLERK.replace("MAIN", HELP), calls(("hours", {})), says("until five"))
    last = collector.named(CHAT)[-1].attributes
    assert json.loads(last["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "my kettle broke"}]},
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "c0", "name": "hours", "arguments": "{}"}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c0", "response": "nine to five"}]},
    ]
    assert json.loads(last["gen_ai.output.messages"]) == [
        {"role": "assistant", "parts": [{"type": "text", "content": "until five"}], "finish_reason": "stop"}
    ]


@pytest.mark.parametrize(
    "main", ["try work(try fetch(URL))", "try Desk.start().go(URL)", "try work(try Desk.start().get(URL))"]
)
def test_secrets_are_never_sent(main, run, collector, monkeypatch):
    monkeypatch.setenv(CONTENT, "true")
    monkeypatch.setenv("SHOP_PIN", 'pin"word-77')
    source = """
use std.http

fn fetch(url: String) -> String ! Error uses Net {
    "{try http.get(url, headers: ["authorization": "Bearer header-4711"])}"
}

fn work(page: String) ! Error uses Ai, Env {
    const pin = try env("SHOP_PIN")
    const _ = try ask<String>("first {pin} {page}")
    const _ = ask<String>("{"x".repeat(9994)}{pin}") catch _ => ""
}

agent Desk {
    can Ai, Env, Net
    on go(url: String) ! Error { try work(try fetch(url)) }
    on get(url: String) -> String ! Error { try fetch(url) }
}

fn main() ! Error { MAIN }
"""
    with FakeServer(says("you sent header-4711")) as web:
        source = source.replace("MAIN", main.replace("URL", f'"{web.url}"'))
        run(source, says(f"echo {KEY} header-4711"), fails(400, f"bad {KEY} header-4711"))
    assert b"echo <secret> <secret>" in collector.bytes and b"first <env SHOP_PIN>" in collector.bytes
    assert [text for text in (KEY, "word-77", "xpin", "header-4711") if text.encode() in collector.bytes] == []


def test_outside_agents_concurrent_and_delegated_runs_keep_their_own_spans(run, collector):
    source = """
use std.assistant

fn main() ! Error {
    const helper = Assistant(name: "helper").as_tool(name: "consult", description: "Knows.")
    const _ = try Assistant(name: "lead", tools: [helper]).run<String>("go")
}
"""
    run(source, calls(("consult", {"task": "a"}), ("consult", {"task": "b"})), says("done"))
    consulted = ["  execute_tool consult", "    invoke_agent helper", f"      {CHAT}"]
    assert collector.outline() == ["invoke_agent lead", f"  {CHAT}", *consulted, *consulted, f"  {CHAT}"]


def test_refusals_by_an_assistant_and_a_model_are_counted(run, collector):
    source = """
use std.assistant

/// Gives the hours.
fn hours() -> String { "nine to five" }

const clerk = Assistant(name: "clerk", tools: [hours], permission: _ => Permission.Deny("not today"))
fn go() ! Error uses Ai { const _ = try clerk.run<String>("go") }
fn main() { go() catch _ => {} }
"""
    run(source, calls(("hours", {})), says("no", "refusal"))
    assert collector.outline()[:3:2] == ["invoke_agent clerk (RunError.Ai)", "  execute_tool hours (refused)"]
    assert collector.totals("kavach.refusals", "kavach.refused_by") == {"assistant": 1, "model": 1}


def test_a_failed_request_has_its_status(run, collector):
    run('print(ask<String>("hi") catch _ => "none")', fails(400))
    assert collector.outline() == [f"{CHAT} (400)"]
    assert collector.totals("gen_ai.client.operation.duration", "error.type", "count") == {"400": 1}


@pytest.mark.parametrize("depth", [0, 1])
def test_a_request_that_is_cut_off_still_ends(depth, run, collector):
    source = """
use std.time

fn work() uses Ai, Clock {
    const _ = spawn ask<String>("hi")
    time.sleep(20.ms)
}

agent Desk {
    can Ai, Clock
    on go() { work() }
}

fn main() ! Error { MAIN }
"""
    run(source.replace("MAIN", ["work()", "try Desk.start().go()"][depth]), hangs)
    assert "  " * depth + f"{CHAT} (cancelled)" in collector.outline()


def test_a_send_between_agents_is_one_trace(run, collector):
    source = """
agent Back {
    can Ai
    on think() -> String ! Error { try ask<String>("hi") }
}

agent Front {
    can Back
    on go() -> String ! Error { try Back.think() }
}

fn main() ! Error { print(try Front.start(Back: Back.start()).go()) }
"""
    run(source, says("yes"))
    assert collector.outline() == ["invoke_agent Front", "  Back.think", "    invoke_agent Back", f"      {CHAT}"]


def test_a_replay_sends_nothing_again(run, collector, kavach):
    waits = 'const _ = spawn desk.help("hi")\n    while agents.waiting().is_empty() { time.sleep(5.ms) }'
    source = "use std.agents\nuse std.time" + CLERK
    steps = calls(("pay", {"amount": 40})), calls(("pay", {"amount": 400}), ("hours", {}))

    def outline():
        lines = [line for line in collector.outline() if not line.startswith("Clock.sleep")]
        collector.requests.clear()
        return lines

    run(source.replace("MAIN", waits), *steps)
    assert outline() == [
        "invoke_agent Desk (suspended)",
        "  invoke_agent clerk (suspended)",
        f"    {CHAT}",
        "    execute_tool pay",
        "      Pay.send",
        "        Fs.append_text",
        f"    {CHAT}",
        "    execute_tool pay (suspended)",
        "    execute_tool hours",
    ]
    run(CLERK.replace("MAIN", ""), hangs)
    assert outline() == []

    [request] = desk.waiting(kavach)
    assert kavach("approve", request["id"], "--as", "pat").code == 0
    run(CLERK.replace("MAIN", ""), says("done"))
    assert collector.named("invoke_agent Desk")[0].attributes["kavach.resumed"] is True
    assert collector.named("Pay.send")[0].attributes["kavach.verdict"] == "approved"
    assert collector.totals("gen_ai.client.token.usage", "gen_ai.token.type") == {"input": 11, "output": 7}
    assert outline() == [
        "invoke_agent Desk",
        "  invoke_agent clerk",
        "    execute_tool pay",
        "      Pay.send",
        "        Fs.append_text",
        f"    {CHAT}",
    ]
    assert desk.paid(kavach) == [40, 400]


def test_a_call_of_a_state_has_a_span_without_its_key(kavach, collector):
    desk = "agent Desk {\nstate paid: [String: Int]\non pay(who: String) -> Int { paid.update(who, _ => 5) }\n}"
    assert kavach.run(f'{desk}\nprint(try Desk.start().pay("ada lovelace"))') == (0, "5\n", "")
    assert collector.outline() == ["invoke_agent Desk", "  state.paid.update"]
    assert b"lovelace" not in collector.bytes
