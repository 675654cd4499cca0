"""Extra headers, from a `Model` and from the vendors' variables: where they go, and that nothing shows them."""

import pytest

from kavach.ai.transport import endpoint
from kavach.ai.transport.endpoint import MissingKey
from tests.ai.harness import outcome, run
from tests.providers.fakes.base import Answer
from tests.providers.harness import ANTHROPIC, CHAT, RESPONSES, adapter, model_code, model_of, request_to, send

VALUE = "made-up/pass+0123456789"
HEADERS = f'headers: ["X-Gateway": "Bearer {VALUE}"]'


def ask(model, **options):
    return outcome(f'ask<Int>("How many?", model: {model})', **options)


def test_they_go_to_the_models_address_and_are_masked_in_its_errors(fake, serve):
    own, spare = serve(fake.fails(fake.error(500, f"bad {VALUE}"))), serve(fake.says(Answer("7")))
    model = model_code(fake, f'api_url: "{own.url}", retries: 0, {HEADERS}')
    assert 'bad <secret>")' in ask(model)
    assert ask(f"{model} with {{ fallbacks: [{model_code(fake)}] }}") == "7"
    assert ask(model, model_override=f"{fake.word}:{fake.model}") == "7"
    assert [exchange.headers["x-gateway"] for exchange in own.requests] == [f"Bearer {VALUE}"] * 2
    assert ["x-gateway" in exchange.headers for exchange in spare.requests] == [False] * 2


def test_a_printed_model_hides_them():
    assert run(f'print(Model(name: "a", {HEADERS}))').endswith("fallbacks: [], headers: <secret>)")


@pytest.mark.parametrize(
    "entry", [r'"a": "secret\r\nb: c"', r'"a: secret\nb": "c"', '"Host": "secret"', '"a": "sécret"']
)
def test_one_that_could_change_the_request_is_refused(entry, serve):
    server = serve(ANTHROPIC.says(Answer("7")))
    printed = ask(model_code(ANTHROPIC, f"headers: [{entry}]"))
    assert printed.startswith('Failed(status: 0, message: "in `headers`, ')
    assert ("cret" in printed, server.requests) == (False, [])


def test_an_echo_is_in_no_trace_and_no_file(serve, kavach):
    """The store keeps the source of a failed event, so that has the key in two parts."""
    headers = HEADERS.replace("01234", '01234" + "')
    serve(ANTHROPIC.says(Answer(f"You sent {VALUE}")))
    source = f"""
        use std.ai
        agent Desk {{
            can Ai
            model Model(name: "a", {headers})
            settings AgentSettings(audit: Audit())
            on go() -> String ! Error once by 1 {{ fail Error(try ask<String>("Hello.")) }}
        }}
        print(Desk.start().go() catch _ => "failed")
    """
    kavach.write({"kavach.toml": '[package]\nname = "desk"\n', "src/main.kav": source})
    code, _, trace = kavach("run", "--trace")
    stored = b"".join(path.read_bytes() for path in (kavach.folder / "agents").rglob("*") if path.is_file())
    assert code == 0, trace
    for written in (trace, stored.decode(errors="replace")):
        assert "You sent <secret" in written
        assert "0123456789" not in written


@pytest.mark.parametrize(
    ("headers", "named", "sent"),
    [
        ({"x-team": "a"}, None, {"authorization": "Bearer key", "x-api-key": "key"}),
        ({"authorization": "Bearer own"}, None, {"authorization": "Bearer own"}),
        ({"x-api-key": "own"}, None, {"x-api-key": "own"}),
        ({"authorization": "Bearer own"}, "ANTHROPIC_API_KEY", {"authorization": "Bearer own", "x-api-key": "key"}),
    ],
)
def test_a_header_in_the_keys_place_keeps_the_usual_key_at_home(headers, named, sent, serve, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key")
    server = serve(ANTHROPIC.says(Answer("7")))
    send(request_to(ANTHROPIC, model={"headers": tuple(headers.items()), "api_key_env": named}))
    assert {
        name: value for name, value in server.requests[0].headers.items() if "key" in name or "auth" in name
    } == sent


def test_the_variables_are_read_as_the_sdks_read_them(serve, monkeypatch):
    import anthropic
    import openai

    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", VALUE)
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: a:b \nnot a header\nx-pass:made-up-pass")
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, name.lower())
    server = serve(ANTHROPIC.fails(ANTHROPIC.error(403, f"{VALUE} made-up-pass")), RESPONSES.says(Answer("7")))
    assert send(request_to(ANTHROPIC)).message == "<secret> <secret>"
    send(request_to(RESPONSES))
    names = ("authorization", "x-api-key", "x-team", "x-pass", "openai-organization", "openai-project")
    for exchange, client in zip(server.requests, (anthropic.Anthropic(), openai.OpenAI()), strict=True):
        theirs = {name.lower(): value for name, value in (client.default_headers | client.auth_headers).items()}
        assert [exchange.headers.get(name) for name in names] == [theirs.get(name) or None for name in names]


# The tests below only work out an address, and send nothing.


@pytest.mark.parametrize(
    ("fake", "usual_address", "fields", "are_sent"),
    [
        (ANTHROPIC, "", {}, True),
        (ANTHROPIC, "https://gateway.invalid/other", {}, True),
        (ANTHROPIC, "https://elsewhere.invalid", {}, False),
        (ANTHROPIC, "", {"api_key_env": "OPENAI_API_KEY"}, False),
        (RESPONSES, "", {}, True),
        (RESPONSES, "https://elsewhere.invalid", {}, False),
        (CHAT, "", {}, False),
    ],
)
def test_the_variables_do_not_go_to_a_third_party(fake, usual_address, fields, are_sent, monkeypatch):
    for name in ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "OPENAI_ORG_ID"):
        monkeypatch.setenv(name, "x-mine: mine")
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    monkeypatch.setenv(fake.url_variable, usual_address)
    model = model_of(fake, api_url="https://gateway.invalid", headers=(("x-team", "a"),), **fields)
    assert ("mine" in str(endpoint.find(model, adapter(fake).SERVICE).headers({}))) == are_sent


def test_a_gateway_that_signs_in_by_a_header_needs_no_key(monkeypatch):
    monkeypatch.delenv(ANTHROPIC.url_variable)
    model, service = model_of(ANTHROPIC, headers=(("anthropic-beta", "a"),)), adapter(ANTHROPIC).SERVICE
    place = endpoint.find(model._replace(api_url="https://gateway.invalid"), service)
    assert place.headers({"anthropic-beta": "b"}) == {"anthropic-beta": "a,b"}
    with pytest.raises(MissingKey):
        endpoint.find(model, service)
