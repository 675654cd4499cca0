"""The providers' pure functions, with Anthropic's own SDK as the judge of its wire format."""

from collections.abc import Iterator
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kavach.ai.forms import Form
from kavach.ai.messages import Fault, Reply, Request, Stop, Usage, assistant, user
from kavach.ai.providers import anthropic, ollama
from kavach.ai.retries import wait_asked
from kavach.ai.settings import BadSetting, Settings
from kavach.ai.validation import defaults_problem, model_text_problem, verify
from tests.ai.fake_server import anthropic_reply, fails, ollama_reply, says
from tests.ai.harness import TYPES, Types

TURNS = (user("Count."), assistant("many"), user("Again."))


def body(provider, name="m", schema=None, **fields):
    return provider.encode(Request(Settings(name, **fields), TURNS, schema=schema), None).body


def schema_of(name, model="m", declarations=TYPES):
    return Types([name], declarations).apply(name, lambda type: Form(type).schema(Settings(model)))


@cache
def sdk_request_type():
    from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
    from pydantic import TypeAdapter

    return TypeAdapter(MessageCreateParamsNonStreaming)


def validate(request):
    def walk(node):  # lists are checked only as they are read
        if isinstance(node, dict | list | Iterator):
            for item in node.values() if isinstance(node, dict) else node:
                walk(item)

    walk(sdk_request_type().validate_python(request, extra="forbid"))


@pytest.mark.parametrize(
    ("name", "thinking", "sent"),
    [
        ("claude-haiku-5-5", True, {"type": "adaptive", "display": "summarized"}),
        ("claude-opus-4-6", True, {"type": "adaptive", "display": "summarized"}),
        ("claude-haiku-4-5-20251001", True, {"type": "enabled", "budget_tokens": 1500}),
        ("claude-sonnet-4-20250514", True, {"type": "enabled", "budget_tokens": 1500}),
        ("claude-3-7-sonnet-latest", True, {"type": "enabled", "budget_tokens": 1500}),
        ("claude-haiku-5-5", False, {"type": "disabled"}),
        ("claude-sonnet-5-5", False, {"type": "between_tools"}),
    ],
)
def test_every_setting_reaches_anthropic_as_its_sdk_types_it(name, thinking, sent):
    schema = schema_of("Invoice")
    extra = '{"metadata": {"user_id": "u"}}'
    fields = {"effort": "High", "max_tokens": 3000, "instructions": "Be brief.", "stop": ("END",), "extra": extra}
    request = body(anthropic, name, schema, thinking=thinking, **fields)
    validate(request)
    assert request == {
        "model": name,
        "max_tokens": 3000,
        "messages": [{"role": turn.role, "content": turn.text} for turn in TURNS],
        "system": "Be brief.",
        "stop_sequences": ["END"],
        "thinking": sent,
        "output_config": {"effort": "high", "format": {"type": "json_schema", "schema": schema}},
        "metadata": {"user_id": "u"},
    }


@pytest.mark.parametrize("wrong", [{"temperature": 1}, {"messages": [{"role": "robot", "content": "hi"}]}])
def test_the_sdks_types_do_reject_a_wrong_request(wrong):
    with pytest.raises(ValueError, match="validation error"):
        validate(body(anthropic) | wrong)


@pytest.mark.parametrize("name", ["Invoice", "[Action]", "Char?", "Date"])
def test_a_schema_has_only_what_the_sdk_would_send(name):
    from anthropic import transform_schema

    def without_enum_types(node):  # the SDK leaves out the `type` that an `enum` implies
        if isinstance(node, list):
            return [without_enum_types(item) for item in node]
        if not isinstance(node, dict):
            return node
        return {key: without_enum_types(item) for key, item in node.items() if key != "type" or "enum" not in node}

    schema = schema_of(name)
    assert without_enum_types(transform_schema(schema)) == without_enum_types(schema)


def test_too_many_optional_fields_fit_only_the_newest_models():
    wide = "type Wide { " + ", ".join(f"f{n}?: Int" for n in range(17)) + " }"
    assert schema_of("Wide", "claude-haiku-5-5", wide) is None
    assert len(schema_of("Wide", "claude-opus-5-6", wide)["properties"]) == 17


def test_the_sdk_reads_our_fake_server(serve):
    from anthropic import Anthropic, RateLimitError

    server = serve(says("7"), fails(429, "slow down"))
    with Anthropic(base_url=server.url, api_key="k", max_retries=0, _strict_response_validation=True) as client:
        assert client.messages.create(**body(anthropic)).content[0].text == "7"
        with pytest.raises(RateLimitError, match="slow down"):
            client.messages.create(**body(anthropic))
    ours = anthropic.encode(Request(Settings("m"), TURNS), "k")
    theirs = server.requests[0]
    assert ours.path == theirs.path
    assert all(ours.headers[name] == theirs.headers[name] for name in ("anthropic-version", "authorization"))


def test_anthropics_input_count_gains_the_cached_tokens():
    usage = {"input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300, "output_tokens": 9}
    reply = anthropic.decode(
        anthropic_reply("a") | {"usage": usage | {"output_tokens_details": {"thinking_tokens": 4}}}
    )
    assert reply.usage == Usage(321, 9, 20, 300, 4)


def test_every_setting_reaches_ollama():
    extra = '{"options": {"temperature": 0, "num_ctx": 2048}, "keep_alive": "1h"}'
    fields = {"effort": "Low", "max_tokens": 9, "instructions": "Be brief.", "stop": ("END",), "extra": extra}
    assert body(ollama, schema={"type": "object"}, **fields) == {
        "model": "m",
        "messages": [{"role": "system", "content": "Be brief."}, *[{"role": t.role, "content": t.text} for t in TURNS]],
        "stream": False,
        "truncate": False,
        "shift": False,
        "options": {"num_predict": 9, "stop": ["END"], "temperature": 0, "num_ctx": 2048},
        "think": "low",
        "format": {"type": "object"},
        "keep_alive": "1h",
    }
    assert body(ollama, thinking=False)["think"] is False


def test_ollamas_replies():
    assert ollama.decode(ollama_reply("7")) == Reply(assistant("7"), Stop.END, Usage(11, 7))
    assert ollama.decode(ollama_reply("7") | {"done": False}).transient
    assert ollama.decode({"error": "runner crashed"}) == Fault(200, "runner crashed")


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (Settings("claude-opus-5-5", thinking=False), "`thinking: false`"),
        (Settings("claude-sonnet-5-6", thinking=False), "`thinking: false`"),
        (Settings("claude-fable-5", thinking=False), "`thinking: false`"),
        (Settings("claude-haiku-5-5", thinking=False, effort="Max"), "`effort: Effort.Max`"),
        (Settings("claude-haiku-4-5", thinking=True, max_tokens=1024), "`max_tokens` above 1,024"),
        (Settings("m", extra='{"model": "other"}'), "replace `model`"),
        (Settings("m", extra='{"stream": true}'), "replace `stream`"),
        (Settings("m", extra='{"output_config": {"format": null}}'), "replace `output_config.format`"),
        (Settings("m", extra='{"n": 1e999}'), "`extra` holds a number"),
        (Settings("m", provider="Ollama", effort="XHigh"), "`effort: Effort.XHigh`"),
        (Settings("m", provider="Ollama", effort="Low", thinking=False), "`thinking: false`"),
        (Settings("m", provider="Ollama", extra='{"truncate": true}'), "replace `truncate`"),
        (Settings("m", provider="Ollama", extra='{"options": {"num_predict": 1}}'), "replace `options.num_predict`"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_named(model, named):
    with pytest.raises(BadSetting, match=named):
        verify([Settings("first"), model])


def test_the_text_of_a_model_and_the_project_defaults_are_validated():
    assert model_text_problem("ollama:qwen3:8b") is None
    assert all("PROVIDER:NAME" in model_text_problem(text) for text in ("qwen3", "qwen3:8b", "ollama:", ""))
    assert "`Gemini` is not available" in model_text_problem("gemini:flash")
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


KEYS = ["type", "error", "message", "content", "text", "thinking", "stop_reason", "usage", "done", "eval_count"]
trees = st.recursive(
    st.sampled_from([None, True, False, -1, 1.5, "text", "error", "end_turn"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.sampled_from(KEYS), trees)
def test_a_reply_with_any_field_replaced_is_read_or_refused(key, tree):
    for provider, reply in ((anthropic, anthropic_reply("a")), (ollama, ollama_reply("a"))):
        outcome = provider.decode(reply | {key: tree})
        assert (
            isinstance(outcome.message.text, str) if isinstance(outcome, Reply) else isinstance(outcome, Fault | None)
        )
        assert isinstance(provider.classify(500, {key: tree}), Fault | None)
