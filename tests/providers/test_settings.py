"""How each provider spells a setting or a schema, and which it must refuse."""

import json

import pytest

from kavach.ai.messages import Message, Text, Thinking, ToolCall, ToolResult, assistant, user
from kavach.ai.settings import BadSetting, Settings
from kavach.ai.validation import defaults_problem, model_text_problem, verify
from kavach.net.waits import wait_asked
from tests.ai.harness import TYPES
from tests.providers.fakes.base import sse
from tests.providers.harness import (
    ANTHROPIC,
    BEDROCK,
    CHAT,
    FAKES,
    FULL,
    GEMINI,
    OLLAMA,
    RESPONSES,
    TOOLS,
    adapter,
    answer_in,
    model_of,
    read_stream,
    request_to,
    schema_of,
)

TURNS = (user("Count."), assistant("many"), user("Again."))
ADAPTIVE = {"type": "adaptive", "display": "summarized"}
BUDGET = {"type": "enabled", "budget_tokens": 2048}
THINKING = "generationConfig.thinkingConfig"
CALLED = (
    user("When?"),
    Message("assistant", (ToolCall("a", "get_time", ""), ToolCall("b", "get_time", ""))),
    Message("user", (ToolResult("a", "get_time", "noon"), ToolResult("b", "get_time", "no clock", is_error=True))),
)


def body(fake, *messages, **fields):
    path, _, sent = adapter(fake).encode(request_to(fake, *(messages or TURNS), **fields), None)
    fake.validate(path, sent)
    return sent


@pytest.mark.parametrize(
    ("fake", "model", "path", "sent"),
    [
        (ANTHROPIC, {"thinking": True}, "thinking", ADAPTIVE),
        (ANTHROPIC, {"thinking": True, "name": "claude-opus-4-6"}, "thinking", ADAPTIVE),
        (ANTHROPIC, {"thinking": True, "name": "claude-haiku-4-5-20251001"}, "thinking", BUDGET),
        (ANTHROPIC, {"thinking": True, "name": "claude-sonnet-4-20250514"}, "thinking", BUDGET),
        (ANTHROPIC, {"thinking": True, "name": "claude-3-7-sonnet-latest"}, "thinking", BUDGET),
        (ANTHROPIC, {"thinking": False}, "thinking", {"type": "disabled"}),
        (ANTHROPIC, {"thinking": False, "name": "claude-sonnet-5-5"}, "thinking", {"type": "between_tools"}),
        (ANTHROPIC, {"effort": "XHigh"}, "output_config", {"effort": "xhigh"}),
        (ANTHROPIC, {"extra": '{"metadata": {"user_id": "u"}}'}, "metadata", {"user_id": "u"}),
        (RESPONSES, {}, "store", False),
        (RESPONSES, {"thinking": True}, "reasoning", {"effort": "medium", "summary": "auto"}),
        (RESPONSES, {"thinking": False}, "reasoning", {"effort": "none"}),
        (RESPONSES, {"effort": "Max"}, "reasoning", {"effort": "max"}),
        (RESPONSES, {"extra": '{"text": {"verbosity": "low"}}'}, "text", {"verbosity": "low"}),
        (CHAT, {"thinking": False}, "reasoning_effort", "none"),
        (CHAT, {"effort": "XHigh"}, "reasoning_effort", "xhigh"),
        (GEMINI, {"thinking": True}, THINKING, {"includeThoughts": True}),
        (GEMINI, {"effort": "XHigh"}, THINKING, {"thinkingLevel": "XHIGH"}),
        (GEMINI, {"effort": "Low", "name": "gemini-2.5-pro"}, THINKING, {"thinkingBudget": 1024}),
        (GEMINI, {"thinking": False, "name": "models/gemini-2.5-flash"}, THINKING, {"thinkingBudget": 0}),
        (GEMINI, {"extra": '{"generationConfig": {"temperature": 0}}'}, "generationConfig.temperature", 0),
        (OLLAMA, {"thinking": False}, "think", False),
        (OLLAMA, {"effort": "Low"}, "think", "low"),
        (OLLAMA, {}, "truncate", False),
        (OLLAMA, {}, "shift", False),
        (OLLAMA, {"extra": '{"options": {"num_ctx": 2048}}'}, "options", {"num_predict": 4096, "num_ctx": 2048}),
        (BEDROCK, {"thinking": True}, "additionalModelRequestFields", {"thinking": ADAPTIVE}),
        (BEDROCK, {"effort": "Max"}, "outputConfig", {"effort": "max"}),
        (BEDROCK, {"extra": '{"inferenceConfig": {"topP": 1}}'}, "inferenceConfig", {"maxTokens": 4096, "topP": 1}),
    ],
)
def test_a_setting_is_spelled_as_its_provider_wants(fake, model, path, sent):
    found = body(fake, model=model)
    for name in path.split("."):
        found = found[name]
    assert found == sent


@pytest.mark.parametrize(
    ("fake", "model", "named"),
    [
        (ANTHROPIC, {"name": "claude-opus-5-5", "thinking": False}, "`thinking: false`"),
        (ANTHROPIC, {"name": "claude-sonnet-5-6", "thinking": False}, "`thinking: false`"),
        (ANTHROPIC, {"name": "claude-fable-5", "thinking": False}, "`thinking: false`"),
        (ANTHROPIC, {"thinking": False, "effort": "Max"}, "`effort: Effort.Max`"),
        (ANTHROPIC, {"name": "claude-haiku-4-5", "thinking": True, "max_tokens": 1024}, "`max_tokens` above 1,024"),
        (ANTHROPIC, {"extra": '{"model": "other"}'}, "replace `model`"),
        (ANTHROPIC, {"extra": '{"output_config": {"format": null}}'}, "replace `output_config.format`"),
        (RESPONSES, {"stop": ("END",)}, "no `stop`"),
        (RESPONSES, {"extra": '{"store": true}'}, "replace `store`"),
        (CHAT, {"stop": tuple("abcde")}, "at most 4 texts in `stop`"),
        (CHAT, {"extra": '{"max_completion_tokens": 9}'}, "replace `max_completion_tokens`"),
        (GEMINI, {"stop": tuple("abcdef")}, "at most 5 texts in `stop`"),
        (GEMINI, {"effort": "Max"}, "`effort: Effort.Max`"),
        (GEMINI, {"name": "gemini-2.5-flash", "effort": "XHigh"}, "`effort: Effort.XHigh`"),
        (GEMINI, {"thinking": False}, "`thinking: false`"),
        (GEMINI, {"name": "gemini-2.5-pro", "thinking": False}, "`thinking: false`"),
        (OLLAMA, {"effort": "XHigh"}, "`effort: Effort.XHigh`"),
        (OLLAMA, {"extra": '{"truncate": true}'}, "replace `truncate`"),
        (OLLAMA, {"extra": '{"options": {"num_predict": 1}}'}, "replace `options.num_predict`"),
        (BEDROCK, {"name": "amazon.nova-pro-v1:0", "thinking": True}, "`thinking` is only for Claude"),
        (BEDROCK, {"name": "global.anthropic.claude-opus-5-5", "thinking": False}, "`thinking: false`"),
        *[(fake, {"effort": "Low", "thinking": False}, "`thinking: false`") for fake in (RESPONSES, CHAT, OLLAMA)],
        *[(fake, {"extra": '{"stream": true}'}, "replace `stream`") for fake in (ANTHROPIC, RESPONSES, CHAT, OLLAMA)],
        *[(fake, {"extra": '{"n": 1e999}'}, "`extra` holds a number") for fake in FAKES],
    ],
)
def test_a_setting_that_cannot_be_honoured_is_named(fake, model, named):
    with pytest.raises(BadSetting, match=named):
        verify([Settings("first"), model_of(fake, **model)])


@pytest.mark.parametrize(("fake", "name"), [(GEMINI, "gemini-2.5-flash"), (OLLAMA, "qwen3")])
def test_a_schema_that_would_prevent_tool_calls_is_refused(fake, name):
    with pytest.raises(BadSetting, match="`structured: true`"):
        body(fake, model={"name": name}, schema={"type": "object"}, tools=TOOLS)


@pytest.mark.parametrize(("fake", "name"), [(ANTHROPIC, "claude-haiku-5-5"), (BEDROCK, "amazon.nova-pro-v1:0")])
def test_a_model_with_no_embeddings_is_named(fake, name):
    with pytest.raises(BadSetting, match="embeddings"):
        adapter(fake).embed_batch(model_of(fake, name=name))


def without_enum_types(node):  # Anthropic's SDK leaves out the `type` that an `enum` implies
    if isinstance(node, list):
        return [without_enum_types(item) for item in node]
    if not isinstance(node, dict):
        return node
    return {key: without_enum_types(item) for key, item in node.items() if key != "type" or "enum" not in node}


@pytest.mark.parametrize("name", ["Invoice", "[Action]", "Char?", "Date"])
def test_claudes_schema_has_only_what_the_sdk_would_send(name):
    from anthropic import transform_schema

    schema = schema_of(name, ANTHROPIC)
    assert without_enum_types(transform_schema(schema)) == without_enum_types(schema)
    form = body(BEDROCK, schema=schema_of(name, BEDROCK))["outputConfig"]["textFormat"]
    assert json.loads(form["structure"]["jsonSchema"]["schema"]) == schema


def test_too_many_optional_fields_fit_only_the_newest_claude():
    wide = "type Wide { " + ", ".join(f"f{n}?: Int" for n in range(17)) + " }"
    assert schema_of("Wide", ANTHROPIC, wide) is None
    assert len(schema_of("Wide", ANTHROPIC, wide, name="claude-opus-5-6")["properties"]) == 17


LINKED = TYPES + "type Link {\n/// What follows.\nnext?: Link\n/// The top.\ntree: Node }\ntype Chain { next?: Chain }"


@pytest.mark.parametrize("name", ["Ticket", "[Action]", "Char?", "Date", "Node", "Link"])
def test_openais_schema_is_already_what_the_sdk_calls_strict(name):
    from openai.lib._pydantic import _ensure_strict_json_schema

    schema = schema_of(name, RESPONSES, LINKED)
    copy = json.loads(json.dumps(schema))
    assert _ensure_strict_json_schema(copy, path=(), root=copy) == schema == schema_of(name, CHAT, LINKED)
    assert "Length" not in str(schema)


def test_geminis_schema_holds_itself_only_through_a_field_that_can_be_left_out():
    assert schema_of("Node", GEMINI) is None
    assert schema_of("Link", GEMINI, LINKED) is None
    assert schema_of("Chain", GEMINI, LINKED)["properties"]["next"]["anyOf"][0] == {"$ref": "#/$defs/Chain"}
    assert schema_of("Char", GEMINI)["properties"] == {"value": {"type": "string"}}


def test_gemini_is_told_that_another_providers_call_has_no_signature():
    first, second = body(GEMINI, *CALLED, tools=TOOLS)["contents"][1]["parts"]
    assert (first["thoughtSignature"], "thoughtSignature" in second) == ("skip_thought_signature_validator", False)


def test_bedrock_gets_calls_as_text_when_no_tools_are_offered():
    turns = body(BEDROCK, *CALLED, user("Sum up."))["messages"]
    assert [block["text"] for block in turns[2]["content"]] == [
        "(The tool get_time gave: noon)",
        "(The tool get_time failed: no clock)",
        "Sum up.",
    ]


def test_other_models_on_bedrock_get_no_cache_point_or_status():
    sent = json.dumps(body(BEDROCK, *CALLED, model={"name": "meta.llama4"}, tools=TOOLS, cache=True))
    assert ("cachePoint" in sent, "status" in sent, "Error: no clock" in sent) == (False, False, True)


def test_bedrocks_redacted_thinking_goes_back_whole():
    blocks = [{"reasoningContent": {"redactedContent": "aGlkZGVu"}}, {"text": "7"}]
    reply = adapter(BEDROCK).decode({"output": {"message": {"content": blocks}}, "stopReason": "end_turn"})
    assert reply.message.parts == (Thinking("", {"redactedContent": "aGlkZGVu"}, redacted=True), Text("7"))
    assert body(BEDROCK, user("Count."), reply.message)["messages"][1]["content"] == blocks


def test_a_response_goes_back_item_for_item():
    whole = RESPONSES.reply(FULL)
    sent = body(RESPONSES, adapter(RESPONSES).decode(whole).message)["input"]
    assert [item | {"status": ""} for item in sent] == [item | {"status": ""} for item in whole["output"]]


def test_chat_completions_gets_back_what_a_server_added_under_its_own_name():
    call = {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}, "extra_content": {"x": 1}}
    turn = {"role": "assistant", "content": "", "reasoning": "Hm.", "tool_calls": [call]}
    reply = adapter(CHAT).decode({"choices": [{"message": turn, "finish_reason": "stop"}]})
    assert adapter(CHAT).encode(request_to(CHAT, reply.message), None).body["messages"] == [turn]


def test_streamed_calls_that_share_an_index_are_told_apart_by_their_ids():
    calls = [{"index": 0, "id": id, "function": {"name": "f", "arguments": f'{{"n": {id}}}'}} for id in "12"]
    chunks = [sse({"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "stop"}]}) for call in calls]
    reply, _ = read_stream(CHAT, [*chunks, b"data: [DONE]\n\n"])
    assert answer_in(reply).calls == (("f", {"n": 1}), ("f", {"n": 2}))


def test_the_text_of_a_model_and_the_project_defaults_are_validated():
    assert model_text_problem("ollama:qwen3:8b") is None
    assert all("PROVIDER:NAME" in model_text_problem(text) for text in ("qwen3", "qwen3:8b", "ollama:", ""))
    assert all(model_text_problem(f"{fake.word}:{fake.model}") is None for fake in FAKES)
    assert defaults_problem({"model": "claude-opus-5-6"}) is None
    assert "needs a `model`" in defaults_problem({"provider": "ollama"})
    assert "unknown `provider`" in defaults_problem({"provider": "olama", "model": "m"})
    assert "`api_url`" in defaults_problem({"api_url": "example.com"})


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("1.5", 1.5),
        ("Thu, 01 Jan 1970 00:01:40 GMT", 40),
        ("Thu, 01 Jan 1970 00:00:01 GMT", 0),
        ("soon", None),
        ("-1", None),
        ("nan", None),
    ],
)
def test_retry_after_is_seconds_or_a_date(text, seconds):
    assert wait_asked({"retry-after": text}, now=60) == seconds
