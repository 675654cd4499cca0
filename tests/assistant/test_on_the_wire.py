"""The loop against servers: what is sent, streams, and a restart."""

import asyncio
import json
import os
import sys

import pytest

from tests.ai.fake_server import anthropic_reply, fails, hangs, says, sends

START = """
use std.assistant
use std.json

/// Adds two whole numbers.
fn add(a: Int, b: Int) -> Int {
    print("adding")
    a + b
}
"""
SIGNED = {"type": "thinking", "thinking": "Hm.", "signature": "sig"}


def use(id="t1", **arguments):
    return {"type": "tool_use", "id": id, "name": "add", "input": arguments or {"a": 1, "b": 2}}


def replies(*blocks, stop="tool_use"):
    return sends(200, anthropic_reply("", stop) | {"content": list(blocks)})


def streams(*pieces, done=True, then=None):
    """As Ollama does. `then` is awaited after the pieces."""

    async def step(exchange):
        exchange.writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: application/x-ndjson\r\nconnection: close\r\n\r\n")
        for piece in pieces:
            exchange.writer.write(json.dumps({"message": {"content": piece}, "done": False}).encode() + b"\n")
        if then:
            await then(exchange)
        if done:
            exchange.writer.write(b'{"message": {"content": ""}, "done": true, "done_reason": "stop"}\n')
        exchange.writer.close()

    return step


def test_signed_thinking_survives_json_and_goes_only_to_its_writer(kavach, serve):
    server = serve(replies(SIGNED, use()), says("3"))
    source = """
    const run = try Assistant(tools: [add]).run<String>("Sum?")
    const history = try json.decode<[Message]>(json.stringify(run.messages))
    print(run.thinking)
    for model in [Model(name: "m"), Model.of("ollama:m")] {
        print((try Assistant(model: model).run<String>("Again?", history: history)).output)
    }
    """
    assert kavach.run(START + source) == (0, "adding\nHm.\n3\n3\n", "")
    _, second, third, other = server.requests
    assert second.json["messages"][1]["content"] == [SIGNED, use()]
    assert third.json["messages"][:3] == second.json["messages"] and third.json["cache_control"]
    assert b"sig" not in other.body and b"Hm." not in other.body


def test_a_note_comes_after_the_cache_marker_and_is_not_repeated(kavach, serve):
    server = serve(replies(use()), says("3"))
    source = (
        'print((try Assistant(tools: [add], notes: () => "Step {assistant.current().step}").run<Int>("Sum?")).output)'
    )
    assert kavach.run(START + source) == (0, "adding\n3\n", "")
    first, second = [request.json for request in server.requests]
    result, note = second["messages"][-1]["content"]
    assert "cache_control" in result and note == {"type": "text", "text": "\n\nStep 1"}
    assert second["messages"][0]["content"] == "Sum?" and first["system"] == second["system"]


def test_the_call_that_was_cut_off_does_not_run(kavach, serve):
    server = serve(replies(use(), use("t2"), stop="max_tokens"), says("3", "max_tokens"))
    done = kavach.run(START + 'print(try ask<Int>("Sum?", tools: [add]))')
    assert done.out == "adding\n" and "raise the model's `max_tokens`" in done.err
    assert [block["is_error"] for block in server.requests[1].json["messages"][-1]["content"]] == [False, True]


@pytest.mark.parametrize("again", [False, True])
def test_an_overflow_compacts_and_is_tried_once_more(kavach, serve, again):
    too_long = fails(400, "prompt is too long")
    server = serve(too_long, says("They spoke."), too_long if again else says("Fine."))
    source = """
    const history = [Message.user("x".repeat(500)), Message.assistant("y".repeat(500))]
    const window = Window(summarize: _ => try ask<String>("Sum up."))
    print(match Assistant(window: window).run<String>("Well?", history: history) { ok(r) => r.output, err(e) => "{e}" })
    """
    assert kavach.run(START + source).out == ("WindowFull: prompt is too long\n" if again else "Fine.\n")
    [message] = server.requests[2].json["messages"]
    assert message["content"].endswith("They spoke.\n\nWell?") and len(server.requests) == 3


ADDS = sends(
    200,
    {
        "message": {"content": "", "tool_calls": [{"function": {"name": "add", "arguments": {"a": 1, "b": 2}}}]},
        "done": True,
    },
)


@pytest.mark.parametrize(
    ("before", "is_structured"),
    [
        ([ADDS, says("many")], True),
        ([says("Let me add that.")], False),
        ([ADDS, says("<tool_call>add</tool_call>")], False),
        ([ADDS, says("<tool_call>add</tool_call>"), says("many")], False),
    ],
)
def test_on_ollama_tools_make_way_for_structured_output_only_once_they_have_served(
    kavach, serve, before, is_structured
):
    server = serve(*before, says('{"value": 3}'))
    assert kavach.run(START + 'print(try ask<Int>("Sum?", tools: [add]))', "--model", "ollama:m").out.endswith("3\n")
    offers = [("tools" in each.json, "format" in each.json) for each in server.requests]
    assert offers == [(True, False)] * len(before) + [(not is_structured, is_structured)]


def test_a_stop_for_tools_with_no_call_is_corrected(kavach, serve):
    server = serve(says("Let me add that.", "tool_use"), replies(use()), says("3"))
    assert kavach.run(START + 'print(try ask<String>("Sum?", tools: [add]))') == (0, "adding\n3\n", "")
    assert "No tool ran" in json.dumps(server.requests[1].json["messages"][-1]) and "tools" in server.requests[1].json


def test_text_arrives_before_the_reply_ends_and_a_cancel_stops_the_request(kavach, serve):
    serve(streams("Bro", done=False), streams("He", "llo", then=hangs))
    source = """
    const running = Assistant().start<String>("Hi.")
    for event in running.events() {
        print(match event { Event.TextDelta(text) => text, _ => event.name() })
        if event == Event.TextDelta("llo") { running.cancel() }
    }
    """
    assert kavach.run(START + source, "--model", "ollama:m") == (0, "Bro\nRetrying\nHe\nllo\nFailed\n", "")


def test_in_a_handler_only_live_gets_the_pieces(kavach, serve):
    serve(streams("He", "llo", then=lambda _: asyncio.sleep(0.01)))
    source = """
    agent Desk {
        can Ai, Console
        on chat() {
            const running = Assistant(live: text => print("live {text}")).start<String>("Hi.")
            for event in running.events() { match event { Event.TextDelta(text) => print(text), _ => {} } }
        }
    }
    try Desk.start().chat()
    """
    assert kavach.run(START + source, "--model", "ollama:m") == (0, "live He\nlive llo\nHello\n", "")


def test_a_steered_run_replays_after_a_restart_and_is_stored_once(kavach, serve):
    server = serve(replies(use(), use("t2")), says("One."), says("Two."), says("Three."))
    source = """
    agent Desk {
        can Ai, Console, Clock
        settings AgentSettings(folder: "desk")
        on chat(text: String) -> String ! Error once by text {
            const tool = Tool.of(add) with { needs_approval: "boss" }
            const helper = Assistant(tools: [tool], budget: Budget(time: 1.hours))
            const running = helper.start<String>(text, conversation: "c")
            for event in running.events() {
                match event {
                    Event.ApprovalRequested(id, _, _) => try running.answer(id, true)
                    Event.TextDelta("One.") => running.steer("More.")
                    _ => {}
                }
            }
            const run = try running.wait()
            if is_first { panic("a crash") }
            run.output
        }
    }
    const desk = Desk.start()
    print(try desk.chat("Sum?"))
    print(try desk.chat("Bye."))
    """
    assert "a crash" in kavach.run(START + source.replace("is_first", "true")).err
    assert len(server.requests) == 3
    assert kavach.run(START + source.replace("is_first", "false")) == (0, "Two.\nThree.\n", "")
    assert len(server.requests) == 4 and len(server.requests[3].json["messages"]) == 7


@pytest.mark.parametrize("provider", ["anthropic", "ollama"])
def test_a_late_step_makes_as_many_python_calls_as_an_early_one(kavach, serve, provider):
    counts = [0]

    def count(frame, event, argument):
        file = frame.f_code.co_filename  # how often the transport's coroutines resume depends on timing
        counts[-1] += event == "call" and f"{os.sep}kavach{os.sep}ai{os.sep}" in file and not file.endswith("http.py")

    async def call_again(exchange):
        counts.append(0)
        call = {"function": {"name": "add", "arguments": {"a": 1, "b": 2}}}
        ollama = {"message": {"content": "", "tool_calls": [call]}, "done": True, "done_reason": "stop"}
        await (sends(200, ollama) if provider == "ollama" else replies(use("")))(exchange)

    serve(call_again)
    sys.setprofile(count)
    try:
        done = kavach.run(START + 'print(try ask<Int>("Sum?", tools: [add]))', "--model", f"{provider}:m")
    finally:
        sys.setprofile(None)
    assert "after 32 steps" in done.err
    assert 0 < min(counts[26:31]) <= max(counts[3:8])


@pytest.mark.real_model
@pytest.mark.skipif(not os.environ.get("KAVACH_TEST_OLLAMA"), reason="KAVACH_TEST_OLLAMA holds no address")
def test_a_real_model_calls_a_function_and_gets_its_result(kavach, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", os.environ["KAVACH_TEST_OLLAMA"])
    source = """
    use std.assistant

    /// Gives the door code of a room.
    fn door_code(room: String) -> Int { 48213 }

    const model = Model.of("ollama:chat") with { max_tokens: 80, timeout: 5.minutes, extra: r"{OPTIONS}" }
    const helper = Assistant(model: model, tools: [door_code], max_steps: 4)
    const run = try helper.run<String>("Use the door_code tool: what is the door code of the room Lotus?")
    print(run.messages[2].results()[0].text)
    print(run.output.replace(",", "").contains("48213"))
    """.replace('r"{OPTIONS}"', r'"\{\"options\": \{\"temperature\": 0}}"')
    assert kavach.run(source) == (0, "48213\ntrue\n", "")


def test_a_budget_counts_tries_that_broke_off_and_so_does_its_replay(kavach, serve):
    server = serve(fails(500), fails(500), replies(use()), says("Too late."))
    source = """
    agent Desk {
        can Ai, Console
        settings AgentSettings(folder: "desk")
        on chat(text: String) -> String ! Error once by text {
            const helper = Assistant(tools: [add], budget: Budget(tokens: 1_500))
            (helper.run<String>(text.repeat(3_000)) catch error => { return over("{error}") }).output
        }
    }
    fn over(why: String) -> String {
        if is_first { panic("a crash") }
        why
    }
    print(try Desk.start().chat("x"))
    """
    assert "a crash" in kavach.run(START + "const is_first = true" + source).err
    assert "the budget of 1500 `tokens` is spent" in kavach.run(START + "const is_first = false" + source).out
    assert len(server.requests) == 3
