"""The ways in which servers differ within one API: what they count, how they end, and what they want back."""

import json
import re

import pytest

from kavach.ai.messages import Fault, Message, Reply, Stop, Text, ToolCall, ToolResult, Usage, user
from kavach.ai.transcript import Transcript, body_bytes
from tests.providers.fakes import bedrock
from tests.providers.fakes.base import SIGNATURE, Answer, Error, sse, without
from tests.providers.harness import (
    ANTHROPIC,
    BEDROCK,
    CHAT,
    FULL,
    GEMINI,
    RESPONSES,
    TOOLS,
    adapter,
    answer_in,
    read_stream,
    request_to,
    send,
    settled,
)
from tests.providers.test_conformance import PDF, PICTURE, results_for

SEVEN = Answer("7")
DONE = b"data: [DONE]\n\n"
CALLED = (
    user("Hello."),
    Message("assistant", (ToolCall("toolu_01", "get_time", "{}"),)),
    Message("user", (ToolResult("toolu_01", "get_time", "noon"), Text("Go on."))),
)


def chat(message, finish="stop", **more):
    return {"choices": [{"message": message, "finish_reason": finish}], **more}


def chunk(finish=None, **delta):
    return sse({"choices": [{"delta": delta, "finish_reason": finish}]})


def sent(fake, *messages, **fields):
    path, _, body = adapter(fake).encode(request_to(fake, *messages, **fields), None)
    return path, json.loads(body_bytes(body))


@pytest.mark.parametrize(
    ("counts", "usage"),
    [
        ({"total_tokens": 4110}, Usage(100, 4010, reasoning=4000)),
        ({"total_tokens": 114, "completion_tokens_details": {"reasoning_tokens": 4}}, Usage(100, 14, reasoning=4)),
        ({"total_tokens": 110, "completion_tokens_details": {"reasoning_tokens": 4}}, Usage(100, 10, reasoning=4)),
        ({"reasoning_tokens": 4000}, Usage(100, 4010, reasoning=4000)),
        ({"prompt_cache_hit_tokens": 64, "prompt_cache_miss_tokens": 36}, Usage(100, 10, 64)),
        ({"prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}}, Usage(100, 10, 60, 30)),
        ({"cache_read_input_tokens": 900}, Usage(1000, 10, 900)),
        ({"cache_creation_input_tokens": 50, "total_tokens": 160}, Usage(150, 10, 0, 50)),
        ({"total_tokens": 0, "prompt_tokens_details": None}, Usage(100, 10)),
    ],
)
def test_every_token_is_counted_once(counts, usage):
    counts = {"prompt_tokens": 100, "completion_tokens": 10, **counts}
    assert settled(CHAT, chat({"content": "7"}, usage=counts)).usage == usage
    assert read_stream(CHAT, [chunk("stop", content="7"), sse({"x_groq": {"usage": counts}})])[0].usage == usage


def test_gemini_counts_the_prompts_of_its_own_tools():
    counts = {"promptTokenCount": 100, "toolUsePromptTokenCount": 50, "candidatesTokenCount": 9, "totalTokenCount": 200}
    assert settled(GEMINI, GEMINI.reply(SEVEN) | {"usageMetadata": counts}).usage == Usage(150, 50, reasoning=41)


def test_reasoning_beyond_the_cap_is_no_cut_off(serve):
    counts = {"input_tokens": 10, "output_tokens": 9, "total_tokens": 5019}
    serve(RESPONSES.fails(Error(200, RESPONSES.reply(SEVEN) | {"usage": counts})))
    assert send(request_to(RESPONSES)).stop is Stop.END


@pytest.mark.parametrize(
    ("fake", "fields", "tier"),
    [
        (RESPONSES, {"service_tier": "priority"}, "priority"),
        (RESPONSES, {"service_tier": "default"}, "standard"),
        (RESPONSES, {}, ""),
        (CHAT, {"service_tier": "flex"}, "flex"),
        (ANTHROPIC, {"usage": {"speed": "fast", "service_tier": "standard"}}, "fast"),
        (ANTHROPIC, {"usage": {"speed": "standard", "service_tier": "priority"}}, "priority"),
        (ANTHROPIC, {"usage": {"service_tier": "standard"}}, ""),
        (GEMINI, {"usageMetadata": {"trafficType": "ON_DEMAND_PRIORITY"}}, "priority"),
        (GEMINI, {"usageMetadata": {"serviceTier": "flex"}}, "flex"),
        (BEDROCK, {"serviceTier": {"type": "priority"}}, "priority"),
    ],
)
def test_a_reply_names_its_tier(fake, fields, tier):
    assert settled(fake, fake.reply(SEVEN) | fields).tier == tier
    events = {
        CHAT: [sse({"choices": [], **fields}), chunk("stop", content="7")],
        RESPONSES: [sse({"type": "response.completed", "response": fake.reply(SEVEN) | fields})],
        ANTHROPIC: [*fake.events(SEVEN), sse({"type": "message_delta", "delta": {}, **fields})],
        GEMINI: [*fake.events(SEVEN), sse(fields)],
        BEDROCK: [*fake.events(SEVEN), bedrock.frame("metadata", fields)],
    }
    assert read_stream(fake, events[fake])[0].tier == tier


@pytest.mark.parametrize(
    ("fake", "body"),
    [
        (CHAT, chat({"content": "One moment."}, "tool_calls")),
        (BEDROCK, BEDROCK.reply(SEVEN) | {"stopReason": "tool_use"}),
        (ANTHROPIC, ANTHROPIC.reply(SEVEN) | {"stop_reason": "tool_use"}),
    ],
)
def test_a_stop_for_tools_with_no_call_is_no_end(fake, body):
    assert settled(fake, body).stop is Stop.TOOL_USE


@pytest.mark.parametrize(
    ("fake", "body"),
    [
        (CHAT, chat({"content": "7"}, None, usage={"completion_tokens": 9})),
        (CHAT, chat({"content": "twenty-seven bytes of words"}, "")),
        (ANTHROPIC, ANTHROPIC.reply(SEVEN) | {"stop_reason": None}),
        (RESPONSES, without(RESPONSES.reply(SEVEN), "status")),
        (GEMINI, GEMINI.reply(SEVEN) | {"candidates": [{"content": {"parts": [{"text": "7"}]}}]}),
    ],
)
def test_a_reply_with_no_stop_is_complete_unless_it_reached_the_cap(fake, body):
    assert [settled(fake, body, max_tokens=cap).stop for cap in (10, 9)] == [Stop.END, Stop.CUT_OFF]


def test_ollama_gives_an_empty_reply_no_list_over_the_messages_api():
    assert settled(ANTHROPIC, ANTHROPIC.reply(SEVEN) | {"content": None}).message.parts == ()


def piece(arguments="", name=None, **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


@pytest.mark.parametrize(
    ("fake", "events", "ending"),
    [
        (CHAT, [chunk(content="7"), DONE], Reply),
        (CHAT, [piece("{}", "f"), DONE], Reply),
        (CHAT, [chunk("", content="7")], Fault),
        (CHAT, [chunk(reasoning="so"), DONE], Fault),
        (CHAT, [piece('{"a": ', "f"), DONE], Fault),
        (CHAT, [piece("", "f"), DONE], Fault),
        (CHAT, [chunk("stop", content="1"), chunk(content="2")], Fault),
        (ANTHROPIC, [*ANTHROPIC.events(SEVEN)[:-2], ANTHROPIC.events(SEVEN)[-1]], Reply),
        (ANTHROPIC, [*ANTHROPIC.events(SEVEN)[:-3], ANTHROPIC.events(SEVEN)[-1]], Fault),
        (RESPONSES, [*RESPONSES.events(SEVEN)[:-1], DONE], Reply),
        (RESPONSES, [*RESPONSES.events(FULL)[:-2], DONE], Fault),
    ],
)
def test_a_stream_with_no_stop_is_taken_only_if_all_that_it_began_has_ended(fake, events, ending):
    assert type(read_stream(fake, events)[0]) is ending


def test_a_last_event_with_no_output_stands_for_the_items_before_it():
    last = sse({"type": "response.completed", "response": {"output": []}})
    assert answer_in(read_stream(RESPONSES, [*RESPONSES.events(FULL)[:-1], last])[0]) == FULL


A, B = '{"a": 1}', '{"a": 2}'
CALLS = {
    "whole again": ([piece("", "f", id="x"), piece(A[:3]), piece(A[3:]), piece(A, "f", id="x")], [("f", A)]),
    "again, respelt": ([piece(A, "f", id="x"), piece('{"a":1}')], [("f", A)]),
    "after an empty object": ([piece("{}", "f", id="x"), piece(A[:3]), piece(A[3:])], [("f", A)]),
    "all so far": ([piece(A[:2], "f"), piece(A[:5], "f"), piece(A, "f")], [("f", A)]),
    "two readings": ([piece(A, "f", id="x"), piece(B)], [("f", A + B)]),
    "name in each piece": ([piece(A[:3], "f", id="x"), piece(A[3:], "f")], [("f", A)]),
    "name in pieces": ([piece("", "get_", id="x"), piece("", "time"), piece(A)], [("get_time", A)]),
    "id first": ([piece(id="x"), piece(A, "f")], [("f", A)]),
    "new id in each piece": ([piece(A[:3], "f", id="x", index=0), piece(A[3:], id="y", index=0)], [("f", A)]),
    "new index in each piece": ([piece(A[:3], "f", id="x", index=0), piece(A[3:], index=1)], [("f", A)]),
    "one index": ([piece(A, "f", id="x", index=0), piece(A, "f", id="y", index=0)], [("f", A), ("f", A)]),
    "one id": ([piece(A, "f", id="x", index=0), piece(B, "f", id="x", index=1)], [("f", A), ("f", B)]),
    "one id, by turns": (
        [piece("", "f", id="x", index=0), piece("", "g", id="x", index=1), piece(A, id="x", index=0)],
        [("f", A), ("g", "")],
    ),
    "no id": ([piece(A, "f", index=0), piece(B, "f", index=0), piece("", "g")], [("f", A), ("f", B), ("g", "")]),
    "by turns": ([piece("", "f", id="x"), piece(B, "g", id="y"), piece(A, id="x")], [("f", A), ("g", B)]),
    "the old field": ([chunk(function_call={"name": "f"}), chunk(function_call={"arguments": A})], [("f", A)]),
}


@pytest.mark.parametrize("way", CALLS)
def test_each_way_to_stream_calls(way):
    events, calls = CALLS[way]
    reply, _ = read_stream(CHAT, [*events, chunk("tool_calls")])
    assert [(call.name, call.arguments) for call in reply.message.parts] == calls


@pytest.mark.parametrize(
    "thought",
    [
        {"type": "thinking", "thinking": [{"type": "text", "text": "8?"}]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "8?"}]},
        {"type": "reasoning", "text": "8?"},
    ],
)
def test_thinking_in_a_list_of_chunks_is_not_the_answer(thought):
    content = [thought, {"type": "text", "text": "7"}]
    assert answer_in(settled(CHAT, chat({"content": content}))) == Answer("7", "8?")
    assert read_stream(CHAT, [chunk("stop", content=content)])[1] == {"text": "7", "thinking": "8?"}


def test_openrouters_reasoning_details_go_back_whole():
    text, hidden = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "data": "c2ln", "index": 0}
    details = [text | {"text": "Let me", "signature": SIGNATURE}, hidden, hidden | {"data": "bW9yZQ=="}]
    pieces = [text | {"text": "Let", "signature": None}, text | {"text": " me"}, text | {"signature": SIGNATURE}]
    events = [chunk(reasoning_details=[detail]) for detail in [*pieces, *details[1:]]]
    streamed, heard = read_stream(CHAT, [*events, piece("{}", "f", id="x"), chunk("tool_calls")])
    assert heard["thinking"] == "Let me"
    for reply in (streamed, settled(CHAT, chat({"content": "7", "reasoning_details": details}))):
        assert sent(CHAT, user("Hello."), reply.message)[1]["messages"][1]["reasoning_details"] == details


def said(phase, text, **more):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "role": "assistant", "status": "completed", "phase": phase, "content": content, **more}


@pytest.mark.parametrize("ids", [{"id": "msg_1"}, {}])
def test_commentary_is_not_the_answer_and_goes_back_with_its_phase(ids):
    items = [said("commentary", "8?", **ids), said("final_answer", "7", **ids)]
    events = []
    for item in items:
        events.append(sse({"type": "response.output_item.added", "item": item | {"content": []}}))
        events.append(sse({"type": "response.output_text.delta", "delta": item["content"][0]["text"]}))
    reply, heard = read_stream(RESPONSES, [*events, sse({"type": "response.completed", "response": {"output": items}})])
    assert (reply.message.text, heard) == ("7", {"text": "7", "thinking": "8?"})
    path, body = sent(RESPONSES, user("Hello."), reply.message)
    RESPONSES.validate(path, body)
    assert [(item["type"], item["phase"]) for item in body["input"][1:]] == [(i["type"], i["phase"]) for i in items]


@pytest.mark.parametrize(
    ("model", "included"),
    [
        ({}, ["reasoning.encrypted_content"]),
        ({"extra": '{"include": ["other"]}'}, ["other", "reasoning.encrypted_content"]),
        ({"name": "gpt-4.1"}, None),
    ],
)
def test_encrypted_reasoning_is_asked_for(model, included):
    assert sent(RESPONSES, model=model)[1].get("include") == included


def test_reasoning_that_the_server_cannot_know_is_not_sent_back():
    whole = RESPONSES.reply(FULL)
    del whole["output"][0]["encrypted_content"]
    reply = settled(RESPONSES, whole)
    path, body = sent(RESPONSES, user("Hello."), reply.message, results_for(reply))
    RESPONSES.validate(path, body)
    assert [item["type"] for item in body["input"][1:4]] == ["message", "function_call", "function_call"]
    assert not any("id" in item for item in body["input"])


PROFILE = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc123"


@pytest.mark.parametrize(
    ("fake", "words", "refused"),
    [
        (RESPONSES, "Encrypted content is not supported with this model.", b'"include"'),
        (RESPONSES, "The encrypted content for item rs_1 could not be verified.", SIGNATURE.encode()),
        (CHAT, "Tool call id was call_0 but must be a-z, A-Z, 0-9, with a length of 9.", b"call_0"),
        (CHAT, "Unknown parameter: 'stream_options'.", b"stream_options"),
        (BEDROCK, "extraneous key [cachePoint] is not permitted", b"cachePoint"),
        (BEDROCK, "You invoked an unsupported model or your request did not allow prompt caching.", b"cachePoint"),
        (BEDROCK, "adaptive thinking is not supported on this model", b"adaptive"),
    ],
)
def test_what_a_server_refuses_is_left_out_of_the_resend(fake, words, refused, serve):
    server = serve(fake.says(FULL), fake.fails(fake.error(400, words)), fake.says(SEVEN))
    fields = {"model": {"name": PROFILE if fake is BEDROCK else "m", "thinking": True}, "tools": TOOLS, "cache": True}
    reply = send(request_to(fake, **fields))
    again = request_to(fake, user("Hello."), reply.message, results_for(reply), stream=True, **fields)
    assert send(again).message.text == "7"
    assert [refused in exchange.body for exchange in server.requests[1:]] == [True, False]


def test_no_user_turn_follows_a_tools_turn():
    earlier = Transcript()
    for message in CALLED:
        earlier.add(message)
    last = CALLED[1], CALLED[2]._replace(parts=CALLED[2].parts[:1]), user("And now?")
    path, body = sent(CHAT, *CALLED, *last, prefix=earlier.prefix())
    CHAT.validate(path, body)
    assert [turn["role"] for turn in body["messages"]] == ["user", *["assistant", "tool", "assistant", "user"] * 2]


def test_mistral_gets_ids_of_nine_letters_and_digits():
    _, call, result, *_ = sent(CHAT, *CALLED, model={"name": "mistral-large-latest"})[1]["messages"]
    assert call["tool_calls"][0]["id"] == result["tool_call_id"]
    assert re.fullmatch("[A-Za-z0-9]{9}", result["tool_call_id"])


@pytest.mark.parametrize(
    ("name", "messages", "blocks"),
    [
        ("us.amazon.nova-pro-v1:0", CALLED[:1], ["text", "cachePoint"]),
        ("us.amazon.nova-pro-v1:0", CALLED, ["toolResult", "text"]),
        ("us.amazon.nova-pro-v1:0", [Message("user", (PICTURE,))], ["image"]),
        (BEDROCK.model, [Message("user", (PDF,))], ["document"]),
        (PROFILE, CALLED, ["toolResult", "text", "cachePoint"]),
        (PROFILE.partition("application")[0] + "inference-profile/us.meta.llama4", CALLED[:1], ["text"]),
    ],
)
def test_a_cache_point_goes_only_where_the_model_takes_one(name, messages, blocks):
    path, body = sent(BEDROCK, *messages, model={"name": name}, tools=TOOLS, cache=True)
    BEDROCK.validate(path, body)
    assert [kind for block in body["messages"][-1]["content"] for kind in block] == blocks


@pytest.mark.parametrize(("calls", "marked"), [(3, [2]), (12, [0, 2])])
def test_a_step_that_is_longer_than_bedrock_looks_back_also_marks_where_it_began(calls, marked):
    asked = Message("assistant", tuple([CALLED[1].parts[-1]._replace(id=f"t{n}") for n in range(calls)]))
    given = Message("user", tuple([CALLED[2].parts[0]._replace(call_id=f"t{n}") for n in range(calls)]))
    earlier = Transcript()
    earlier.add(user("Go."))
    earlier.add(asked)
    path, body = sent(BEDROCK, user("Go."), asked, given, tools=TOOLS, cache=True, prefix=earlier.prefix())
    BEDROCK.validate(path, body)
    assert [at for at, turn in enumerate(body["messages"]) if "cachePoint" in turn["content"][-1]] == marked


def test_tokens_are_counted_for_the_model_that_an_arn_names():
    named = PROFILE.partition("application")[0] + "inference-profile/us.anthropic.claude-x"
    hidden, shown = [
        adapter(BEDROCK).encode_count(request_to(BEDROCK, model={"name": n}), None) for n in (PROFILE, named)
    ]
    assert (hidden, shown.path) == (None, "/model/anthropic.claude-x/count-tokens")
