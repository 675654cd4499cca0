"""The fake servers are faithful: each vendor's SDK reads them, and rejects a wrong request."""

import pytest

from tests.ai.fake_server import sends
from tests.providers.fakes.base import vector
from tests.providers.harness import FULL, OLLAMA, adapter, either_way, request_to, send, those


@either_way
def test_the_sdk_reads_a_reply_and_calls_where_we_do(fake, stream, serve, monkeypatch):
    # The SDKs for Gemini and Ollama split streams at these too.
    answer = FULL._replace(text=FULL.text.translate(dict.fromkeys(map(ord, "\u2028\u2029\x85"))))
    server = serve(fake.says(answer))
    assert fake.read(server.url, stream) == answer
    monkeypatch.setenv(fake.key_variable, "key")
    send(request_to(fake, stream=stream))
    theirs, ours = server.requests
    assert ours.path == theirs.path
    for name in ("anthropic-version", *[fake.key_header] * fake.sdk_sends_key):
        assert ours.headers.get(name) == theirs.headers.get(name)


def test_the_sdk_reads_an_error(fake, serve):
    server = serve(fake.fails(fake.error(429, "slow down")))
    with pytest.raises(Exception, match="slow down") as caught:
        fake.read(server.url, stream=False)
    assert type(caught.value).__name__ in ("RateLimitError", "ClientError", "ResponseError", "ThrottlingException")


@those(lambda fake: fake.word != "openai")  # whose SDK hands on `response.failed` as any other event
def test_the_sdk_reads_an_error_inside_a_stream(fake, serve):
    server = serve(fake.streams([fake.events(FULL)[0], fake.overload("too busy")]))
    with pytest.raises(Exception, match="too busy"):
        fake.read(server.url, stream=True)


@those(lambda fake: fake.counts)
def test_the_sdk_reads_a_count(fake, serve):
    assert fake.read_count(serve(sends(200, fake.counted(42))).url) == 42


@those(lambda fake: fake.embedding_model)
def test_the_sdk_reads_embeddings(fake, serve):
    assert fake.read_embeddings(serve(fake.embeds).url, ["a", "bcd"]) == [vector("a"), vector("bcd")]


@pytest.mark.parametrize("mistake", ["field", "nested field", "role"])
def test_the_sdks_types_reject_a_wrong_request(fake, mistake):
    path, _, body = adapter(fake).encode(request_to(fake), None)
    fake.validate(path, body)
    [turn] = body.get("messages") or body.get("input") or body["contents"]
    if mistake == "role":
        turn["role"] = 7 if fake is OLLAMA or fake.word == "gemini" else "robot"  # those two take any text
    else:
        (body if mistake == "field" else turn)["colour"] = "red"
    with pytest.raises(Exception, match=r"colour|role|robot"):
        fake.validate(path, body)
