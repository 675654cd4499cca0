"""Streams, attachments, embeddings, counts and traces, against a fake server."""

import asyncio
import json
import os

import pytest

from kavach.ai.messages import Request, Stop, Thinking, user
from kavach.ai.settings import Settings
from kavach.ai.transport.client import REPLY_LIMIT, Client
from kavach.ai.tries import Tries
from kavach.interp.machine import Machine
from kavach.natives.registry import StandardLibrary
from tests.ai.fake_server import anthropic_error, anthropic_reply, fails, says, sends
from tests.ai.harness import checked, outcome, run
from tests.command import ROOT

HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nretry-after: 0\r\nconnection: close\r\n\r\n"
END = [
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}},
    {"type": "message_stop"},
]
SHOW = """
use std.ai
const answer = ai.stream<[String]>("List them.", model: Model(name: "m", {}))
for partial in answer.partials() {{ print(partial) }}
print(match answer.wait() {{ ok(value) => "{{value}}", err(error) => "{{error}}" }})
"""
PNG = b"\x89PNG\r\n\x1a\nPIXELS"


def events(*items):
    return "".join(f"event: {item['type']}\ndata: {json.dumps(item)}\n\n" for item in items).encode()


def piece(text):
    return {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}


START = events(
    {"type": "message_start", "message": {"usage": {"input_tokens": 11}}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
)


def streams(*texts, last=END):
    async def step(exchange):
        exchange.writer.write(HEAD + START + events(*map(piece, texts), *last))
        exchange.writer.close()

    return step


def test_a_partial_comes_while_the_reply_is_unfinished(serve):
    """The server goes on only once the program, having seen the partial, makes a second request."""
    seen = asyncio.Event()

    async def pauses(exchange):
        exchange.writer.write(HEAD + START + events(piece('["a", "b')))
        await seen.wait()
        exchange.writer.write(events(piece('c"]'), *END))
        exchange.writer.close()

    async def releases(exchange):
        seen.set()
        exchange.say("ok")

    serve(pauses, releases)
    source = SHOW.format("retries: 0, timeout: 20.seconds").replace(
        "print(partial)", 'print(partial)\nconst _ = try ask<String>("Go on.")'
    )
    assert run(source) == '["a","b"]\n["a","bc"]\n["a", "bc"]'


@pytest.mark.parametrize(
    "last", [[], END[1:], [anthropic_error("busy", "overloaded_error")], [{"type": "content_block_delta"}, *END]]
)
def test_a_broken_stream_is_never_a_success_and_a_resend_discards_it(serve, last):
    serve(streams('["old"]', last=last))
    assert run(SHOW.format("retries: 0")).splitlines()[-1].startswith("Failed(")
    serve(streams('["old"]', last=last), streams('["ne', 'w"]'))
    assert run(SHOW.format("retries: 1")).splitlines()[-2:] == ['["new"]', '["new"]']


def test_a_streamed_misfit_is_asked_again_and_unwrapped(serve):
    serve(streams("[[1]]"), streams('{"value": ["a"]}'))
    assert run(SHOW.format("") + "print(ai.spent().total_tokens)").splitlines()[-3:] == ['["a"]', '["a"]', "36"]


def test_a_stream_has_the_size_limit_of_a_reply(serve):
    serve(streams("a" * REPLY_LIMIT))
    assert "larger than the limit of 32 MB" in run(SHOW.format(""))


def test_a_whole_reply_to_a_request_for_a_stream_is_read(serve):
    serve(says('["a"]'))
    assert run(SHOW.format("")) == '["a"]\n["a"]'


def test_a_fallback_on_another_provider_gets_no_key_of_the_first(serve, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "first-providers-key")
    server = serve(fails(529), says('{"value": ["a"]}'))
    assert run(SHOW.format('retries: 0, fallbacks: [Model.of("ollama:m")]')) == '["a"]\n["a"]'
    assert ["first-providers-key" in str(request.headers) for request in server.requests] == [True, False]


@pytest.mark.parametrize(("named", "sent"), [("", None), (', api_key_env: "OPENAI_API_KEY"', "Bearer openais-own-key")])
def test_openais_key_goes_to_a_compatible_fallback_only_by_name(serve, monkeypatch, named, sent):
    first, second = serve(fails(503)), serve(fails(400))
    monkeypatch.setenv("OPENAI_API_KEY", "openais-own-key")
    spare = f'Model(name: "b", provider: Provider.OpenAiCompatible, api_url: "{second.url}"{named})'
    model = f'Model(name: "a", provider: Provider.OpenAi, api_url: "{first.url}", retries: 0, fallbacks: [{spare}])'
    outcome(f'ask<String>("Hi", model: {model})')
    assert second.requests[0].headers.get("authorization") == sent


def test_signed_thinking_goes_back_to_its_writer_alone_and_is_unbound_on_request(serve):
    blocks = [
        {"type": "thinking", "thinking": "hm", "signature": "sig"},
        {"type": "tool_use", "id": "t", "name": "add", "input": {"a": 1}},
    ]
    other = serve(says("ok"))
    bound = fails(400, "this block is bound to a different conversation")
    server = serve(sends(200, anthropic_reply("", "tool_use") | {"content": blocks}), bound, says("ok"))
    model = Settings("claude-haiku-5-5", retries=0)

    def converse():
        client = Client(Tries())
        reply = client.send(Request(model, (user("Add."),)))
        for each in (model, model, model._replace(api_url=other.url)):
            assert client.send(Request(each, (user("Add."), reply.message, user("More.")))).message.text == "ok"
        return reply

    reply = Machine(checked("print(1)"), StandardLibrary()).run(converse)
    assert (reply.stop, reply.message.parts[0]) == (
        Stop.TOOL_USE,
        Thinking("hm", {"signature": "sig"}, f"Anthropic {server.url}"),
    )
    assert ["anthropic-beta" in request.headers for request in server.requests] == [False, False, True, True]
    assert server.requests[3].json["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert server.requests[3].json["messages"][1]["content"] == blocks
    assert other.requests[0].json["messages"][1]["content"] == blocks[1:]


def test_embeddings_are_batched_in_order_whatever_the_model_flag_says(serve):
    async def embeds(exchange):
        exchange.send(200, {"embeddings": [[int(text)] for text in exchange.json["input"]]})

    server = serve(embeds)
    call = 'ai.embed((0..150).map(n => "{n}"), model: Model.of("ollama:e"))'
    assert outcome(call, "use std.ai", model_override="anthropic:chat") == str([[float(n)] for n in range(150)])
    assert sorted((r.json["model"], r.json["truncate"], len(r.json["input"])) for r in server.requests) == [
        ("e", False, 22),
        ("e", False, 64),
        ("e", False, 64),
    ]


@pytest.mark.parametrize("vectors", ["[[1]]", "[[1], [1, 2]]", "[[1], [NaN]]", '[[1], ["1"]]', "[[], []]", "[1, 2]"])
def test_vectors_that_do_not_match_the_texts_fail(serve, vectors):
    serve(sends(200, f'{{"embeddings": {vectors}}}'))
    assert outcome('ai.embed(["a", "b"], model: Model.of("ollama:e"))', "use std.ai").startswith("Failed(status: 200")


@pytest.mark.parametrize(
    ("step", "printed"),
    [
        (sends(200, {"input_tokens": 42}), "42"),
        (sends(404, "404 page not found"), "5"),
        (fails(404, "no such model"), 'Failed(status: 404, message: "no such model")'),
    ],
)
def test_tokens_are_counted_by_a_server_that_can(serve, step, printed):
    serve(step)
    assert outcome('ai.count_tokens("twelve bytes")', "use std.ai") == printed


DURABLE = """
use std.ai

agent Reader {
    can Ai, Fs.read, Console
    settings AgentSettings(folder: "state", audit: Audit(file: "audit.log"))

    on read() ! Error {
        const scan = Attachment.bytes(("GIF89a" + "CONTENT").bytes())
        const answer = ai.stream<[String]>("List them.", attachments: [try Attachment.file("a.png"), scan])
        let seen = 0
        for _ in answer.partials() { seen += 1 }
        const vectors = try ai.embed(["a"], model: Model.of("ollama:e"))
        const last = try ask<String>("{seen} {try answer.wait()} {vectors} {ai.spent().total_tokens}")
        print(last)
    }
}

try Reader.start().read()
"""


def killed_at_the_last_ask(kavach, serve):
    async def kills(exchange):
        child.kill()

    server = serve(streams('["a", ', '"b"]'), sends(200, {"embeddings": [[0.1, 1e-30]]}), kills, says("done"))
    kavach.write({"main.kav": DURABLE, "a.png": PNG})
    with kavach.start("run", "main.kav") as child:
        assert child.communicate(timeout=120) == ("", "")
    return server


def test_a_handler_replays_its_stream_and_embeddings_exactly(kavach, serve):
    server = killed_at_the_last_ask(kavach, serve)
    assert kavach("run", "main.kav").out == "done\n"
    assert [request.json["messages"][0]["content"] for request in server.requests[2:]] == [
        '1 ["a", "b"] [[0.1, 1e-30]] 19'
    ] * 2
    assert server.requests[0].json["messages"][0]["content"][0]["source"]["media_type"] == "image/png"
    audit = (kavach.folder / "audit.log").read_text()
    assert "a.png (image/png, 14 bytes, SHA-256 " in audit
    assert not any(trace in audit for trace in ("PIXELS", b"PIXELS".hex(), "CONTENT"))


def test_a_replay_notices_another_attachment(kavach, serve):
    server = killed_at_the_last_ask(kavach, serve)
    kavach.write({"main.kav": DURABLE.replace("CONTENT", "CHANGED")})
    assert "it now calls Ai.ask(" in kavach("events", "check", "main.kav").out
    assert len(server.requests) == 3


def test_a_file_over_the_limit_is_refused(kavach):
    kavach.write({"a.png": PNG})
    os.truncate(kavach.folder / "a.png", 20_000_001)
    assert "limit of 20 MB" in kavach.run('use std.ai\nprint(try Attachment.file("a.png"))').err


def test_a_trace_shows_calls_resends_refusals_and_totals_but_no_secret(kavach, serve, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-models-key")
    monkeypatch.setenv("TOKEN", "the-programs-token")
    serve(fails(529, "busy, the-models-key"), says("the-models-key\x1b[2J"))
    source = """
agent Asker {
    can Ai, Env
    limit Ai { count <= 1 per event }
    on go() ! Error { for _ in 0..2 { const _ = try ask<String>("Hi {reveal(try env("TOKEN"))}") } }
}
Asker.start().go() catch ()
"""
    done = kavach.run(source, "--trace")
    assert (done.code, done.out) == (0, "")
    lines = [line.removeprefix("[trace] ") for line in done.err.splitlines() if "Env.env" not in line]
    assert lines[0] == "claude-haiku-5-5 is asked again after status 529: busy, <secret>"
    assert lines[1].startswith(
        'claude-haiku-5-5: Ai.ask(prompt: "Hi <env TOKEN>") -> "<secret>\\u{1B}[2J" (11 tokens in, 7 out, '
    )
    assert lines[2].endswith("-> refused: limit broken: count <= 1 per event")
    assert lines[3].startswith("total: 1 model request, 11 tokens in, 7 out, ")
    assert 'Env.env(name: "TOKEN") -> "<env TOKEN>"' in done.err


def imported(kavach, source):
    kavach.write({"main.kav": source})
    lines = kavach.process("run", "main.kav", env=os.environ | {"PYTHONVERBOSE": "1"}).err.splitlines()
    return {line.split("'")[1] for line in lines if line.startswith("import '")}


def test_a_program_loads_only_the_provider_that_it_uses(kavach, serve):
    serve(says("7"))
    modules = imported(kavach, 'print(try ask<String>("Hi", model: Model.of("ollama:m")))')
    assert {name.rpartition(".")[2] for name in modules if name.startswith("kavach.ai.providers.")} == {
        "service",
        "ollama",
        "errors",
        "tool_schemas",
        "wire",
    }
    assert not modules & {"botocore", "kavach.ai.transport.aws", "genai_prices", "httpx"}


def test_a_program_that_asks_nothing_loads_nothing_for_models(kavach):
    modules = imported(kavach, "print(1)")
    assert "kavach.cli.run" in modules
    assert not {name for name in modules if name.startswith(("kavach.ai.", "httpx"))}
    assert not {"std.ai.embed", "std.fs.read_text"} & checked("print(1)").library_functions.keys()


@pytest.mark.real_model
@pytest.mark.skipif("KAVACH_TEST_OLLAMA" not in os.environ, reason="KAVACH_TEST_OLLAMA holds no address of a server")
def test_the_search_example_finds_by_meaning_on_a_real_server(kavach, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", os.environ["KAVACH_TEST_OLLAMA"])
    example = ROOT / "examples" / "search"
    kavach.write({"help.csv": (example / "help.csv").read_bytes()})
    source = (example / "src" / "main.kav").read_text().replace('"all-minilm"', '"embed"')
    assert " Delivery: " in kavach.run(source, "--", "my package has not arrived").out.splitlines()[0]
