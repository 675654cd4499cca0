"""What every provider does alike. Each request is held to its vendor's own types."""

import json
import subprocess
import sys
from base64 import b64encode

import pytest

from kavach.ai.messages import Attachment, EmbedRequest, Message, Stop, Text, ToolCall, ToolResult, Usage, user
from kavach.ai.settings import BadSetting
from tests.ai.fake_server import sends
from tests.ai.harness import TYPES, outcome
from tests.providers.fakes.base import SIGNATURE, Answer, vector
from tests.providers.harness import (
    ANTHROPIC,
    BEDROCK,
    FAKES,
    FULL,
    OLLAMA,
    RESPONSES,
    TOOLS,
    Heard,
    answer_in,
    either_way,
    model_code,
    model_of,
    request_to,
    schema_of,
    send,
    those,
    with_client,
)

PICTURE = Attachment("image/png", b"\x89PNG\r\n\x1a\n\xff\xfe", "cat.png")
PDF = Attachment("application/pdf", b"%PDF-1.7 \xff\xfe", "Q3 report.v2.pdf")


@pytest.fixture
def judged(fake, serve):
    """Like `serve`, and at the end every request must fit the SDK's types."""
    servers = []
    yield lambda *steps: servers.append(serve(*steps)) or servers[-1]
    for exchange in [exchange for server in servers for exchange in server.requests]:
        fake.validate(exchange.path, exchange.json)


def results_for(reply):
    calls = [part for part in reply.message.parts if isinstance(part, ToolCall)]
    results = [ToolResult(call.id, call.name, f"result {n}", is_error=n == 1) for n, call in enumerate(calls)]
    return Message("user", (*results, Text("Go on.")))


@either_way
def test_a_reply_is_read_with_its_thinking_calls_and_usage(fake, stream, judged):
    judged(fake.says(FULL))
    reply = send(request_to(fake, tools=TOOLS, stream=stream), heard := Heard())
    assert (answer_in(reply), reply.stop, reply.usage) == (FULL, Stop.TOOL_USE, Usage(*fake.usage))
    assert len({part.id for part in reply.message.parts if isinstance(part, ToolCall)} - {""}) == 2
    if stream:
        assert heard.text == {"text": FULL.text, "thinking": FULL.thinking}


@either_way
def test_every_setting_is_sent(fake, stream, judged):
    server = judged(fake.says(Answer("7")))
    stop = () if fake is RESPONSES else ("THE END",)
    model = {"effort": "High", "thinking": True, "max_tokens": 3210, "instructions": "Be brief.", "stop": stop}
    reply = send(request_to(fake, model=model, schema=schema_of("Invoice", fake), stream=stream, cache=True))
    assert (reply.message.text, reply.stop) == ("7", Stop.END)
    sent = server.requests[0].body.decode()
    assert all(word in sent for word in ("3210", "Be brief.", "quantity", *stop))
    assert '"high"' in sent.lower()


@either_way
def test_calls_results_and_signed_thinking_go_back(fake, stream, judged):
    server = judged(fake.says(FULL))
    reply = send(request_to(fake, tools=TOOLS, stream=stream))
    send(request_to(fake, user("Hello."), reply.message, results_for(reply), tools=TOOLS, cache=True))
    sent = server.requests[1].body.decode()
    assert sent.index("days") < sent.index("result 0") < sent.index("result 1") < sent.index("Go on.")
    assert sent.count(SIGNATURE) == fake.signs_thinking
    assert "error" in sent.lower()
    for call in [part for part in reply.message.parts if isinstance(part, ToolCall)]:
        assert sent.count(f'"{call.id}"') == 2


def test_a_history_from_any_other_provider_is_taken_without_its_thinking(fake, serve, judged):
    history = [user("Hello.")]
    for other in [other for other in FAKES if other is not fake]:
        serve(other.says(FULL))
        reply = send(request_to(other, *history, tools=TOOLS))
        history += [reply.message, results_for(reply)]
    odd = ToolCall("functions.get time/" + "9" * 80, "get_time", '{"cut": ')
    history += [Message("assistant", (Text(""), odd)), Message("user", (ToolResult(odd.id, odd.name, ""),))]
    server = judged(fake.says(Answer("7")))
    send(request_to(fake, *history, tools=TOOLS))
    sent = server.requests[0].body.decode()
    assert sent.count("result 1") == 5
    assert not any(secret in sent for secret in (SIGNATURE, "Let me think", "rs_1", "fc_0"))


def test_an_image_is_sent(fake, judged):
    server = judged(fake.says(Answer("a cat")))
    send(request_to(fake, Message("user", (PICTURE, Text("What is this?")))))
    assert b64encode(PICTURE.content) in server.requests[0].body


@those(lambda fake: fake.takes_pdfs)
def test_pdfs_are_sent(fake, judged):
    server = judged(fake.says(Answer("reports")))
    send(request_to(fake, Message("user", (PDF, PDF._replace(name=""), Text("What are these?")))))
    assert server.requests[0].body.count(b64encode(PDF.content)) == 2


def test_ollama_names_a_pdf_that_it_cannot_take():
    with pytest.raises(BadSetting, match="no PDF in `attachments`"):
        send(request_to(OLLAMA, Message("user", (PDF, Text("What is this?")))))


@those(lambda fake: fake in (ANTHROPIC, BEDROCK))  # the others cache by themselves
def test_cache_markers_are_set_only_when_a_later_request_will_gain(fake, judged):
    server = judged(fake.says(Answer("7")))
    for cache in (False, True):
        send(request_to(fake, cache=cache))
    assert [b"cache" in exchange.body for exchange in server.requests] == [False, True]


@those(lambda fake: fake.counts)
def test_tokens_are_counted_with_the_instructions_and_tools(fake, judged):
    server = judged(sends(200, fake.counted(4242)))
    request = request_to(fake, model={"instructions": "Be brief.", "thinking": True}, tools=TOOLS)
    assert with_client(lambda client: client.count(request)) == 4242
    assert all(word in server.requests[0].body for word in (b"Be brief.", b"get_weather", b"Hello."))


@those(lambda fake: not fake.counts)
def test_tokens_are_estimated_with_no_endpoint_for_it(fake):
    assert 200 < with_client(lambda client: client.count(request_to(fake, user("word " * 300)))) < 600


@those(lambda fake: fake.embedding_model)
def test_embeddings_come_in_the_order_of_their_texts(fake, judged):
    judged(fake.embeds)
    model = f'Model.of("{fake.word}:{fake.embedding_model}")'
    printed = outcome(f'ai.embed(["a", "bcd", "ef"], model: {model})', "use std.ai")
    assert json.loads(printed) == [vector("a"), vector("bcd"), vector("ef")]


@those(lambda fake: fake is BEDROCK)
def test_cohere_takes_a_batch_that_it_may_not_cut(fake, judged):
    server = judged(fake.embeds)
    request = EmbedRequest(model_of(fake, name="cohere.embed-v4:0"), ("a", "bcd"))
    assert with_client(lambda client: client.embed(request)).vectors == [vector("a"), vector("bcd")]
    assert server.requests[0].json == {"texts": ["a", "bcd"], "truncate": "NONE", "input_type": "search_document"}


def test_a_program_asks_again_in_structured_mode(fake, judged):
    server = judged(fake.says(Answer("no idea")), fake.says(Answer('{"value": [{"name": "Ada", "phone": null}]}')))
    printed = outcome(f'ask<[Contact]>("Who?", model: {model_code(fake)})', TYPES)
    assert printed.startswith('[Contact(name: "Ada"')
    assert [b"properties" in exchange.body for exchange in server.requests] == [fake is OLLAMA, True]


def test_a_program_streams_a_typed_answer(fake, judged):
    server = judged(fake.says(Answer('{"name": "Zoë", "city": "Köln"}')))
    before = f'use std.ai\n{TYPES}\nconst asking = ai.stream<Person>("Who?", model: {model_code(fake)})'
    assert outcome("asking.wait()", before) == 'Person(name: "Zoë", city: "Köln")'
    assert fake.is_stream(server.requests[0])


def test_a_program_imports_only_its_own_provider(fake, serve, kavach, monkeypatch):
    serve(fake.says(Answer("7")))
    monkeypatch.setenv(fake.key_variable, "key")
    kavach.write({"main.kav": 'print(try ask<Int>("How many?"))'})
    script = "import sys; from kavach.cli.commands import execute; execute(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "run", "main.kav", "--model", f"{fake.word}:{fake.model}"]
    seven, *modules = subprocess.check_output(command, cwd=kavach.folder, text=True).split()
    assert seven == "7"
    assert [other for other in FAKES if f"kavach.ai.providers.{other.word}" in modules] == [fake]
    assert not {"anthropic", "openai", "google.genai", "ollama", "botocore"} & set(modules)
